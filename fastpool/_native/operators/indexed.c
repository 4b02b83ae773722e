/* Values that follow indices: the gradient of maxima, unpooling, and its gradient. */
#include "engine/bands.h"
#include "engine/method.h"
#include "engine/operators.h"

/* The most additions in a row that keep the error bound of float32, of float64, and of float32 summed in float64. */
#define F32_CHAIN 160
#define F64_CHAIN 800
#define WIDENED_CHAIN (F64_CHAIN * 0x1p27)

/* The most values that may meet in a cell, if they are simply added. */
static double longest_chain(fp_type data, fp_type acc) {
    return acc == FP_F32 ? F32_CHAIN : data == FP_F64 ? F64_CHAIN : WIDENED_CHAIN;
}

static reduced follow_indices(worker *w, slice *slices) {
    const box out = result_box(w, slices);
    if (!have_inputs(w, slices)) {
        fill_box(w, out, 0);
        return delivered;
    }
    const pass p = pass_over(w->plan, slices, w->plan->pooled, w->plan->state.op, w->plan->state.acc);
    const box values = source_box(w, slices);
    deliver(w, out, run_method(w, w->plan->pass->method, &p, values, &(destination){.target = &out}));
    return delivered;
}

/* One value at a time, shrunk, and with each addition's error kept. Indices into other bands are passed over. */
static void redo_additions(worker *w, const output_plan *o, slice *slices, box results) {
    (void)o;
    const int first = first_of(w->plan->pooled);
    const box values = shrunk_floats(w, source_box(w, slices));
    const box indices = contiguous(w, converted(w, signed_indices(w, slices, INPUTS), FP_I64), 0);
    const int64_t channels = volume(w, results.dim, w->plan->row + 1);
    const int64_t plane_values = volume(w, values.dim, first);
    const int64_t places = volume(w, results.dim, first) / channels;
    const int64_t start = slices[first].first * (places / slices[first].count);

    const box sums = new_box(w, results.dim, FP_F64);
    const int64_t cells = volume(w, sums.dim, 0);
    double *const totals = memset(sums.data, 0, 8 * cells);
    double *const errors = memset(TAKE(w, double, cells), 0, 8 * cells);
    const int64_t count = volume(w, values.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t place = read_bits(8, indices.data + 8 * i) - start;
        if (place >= (uint64_t)places) continue;
        const int64_t cell = (i / plane_values * places + (int64_t)place) * channels + i % channels;
        add_compensated(&totals[cell], &errors[cell], ((const double *)values.data)[i]);
        spend(w, 1);
    }
    for (int64_t cell = 0; cell < cells; cell++) totals[cell] += errors[cell];
    ran(w, ID_shrunk_sums);
    deliver_grown(w, results, sums, (operands){.number = 1});
}

static state choose_copies(output_plan *o, const call_facts *f) {
    (void)o;
    state s = {INDEXED, OP_SUM, f->data, .source = f->data, .reduce = follow_indices, .uses_positions = true};
    s.overwrites = true;
    return s;
}

/* The most values that can meet in a cell, unless a stray is found among their indices. */
static double most_without_strays(const call_facts *f) {
    double most = ceil(f->plane / 0x1p32);
    FOR_AXES (a, f->request)
        if (f->axis[a].kind != FP_KEPT) most *= most_unnoticed(&f->axis[a]);
    return most;
}

/* The accumulator suits as many values as windows can bring together. After a stray, it suits all of a plane's. */
static state choose_sums(output_plan *o, const call_facts *f) {
    const double in_plane = f->plane / f->inputs_per_output;
    const double most = f->request->strays ? in_plane : fmin(in_plane, most_without_strays(f));
    state s = choose_copies(o, f);
    s.overwrites = false;
    s.meeting = f->request->strays ? in_plane : f->meeting;
    s.acc = f->data == FP_F64 || most > F32_CHAIN ? FP_F64 : FP_F32;
    const double chain = longest_chain(f->data, s.acc);
    s.compensated = most > chain;
    s.stray_limit = !s.compensated && in_plane > chain ? chain : 0;
    o->redo = redo_additions;
    return s;
}

STATISTIC(max_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_sums);
STATISTIC(unpool, .facts.backward = true, .choose = choose_copies, .takes_any_windows = true);
STATISTIC(unpool_gradient, .source = FP_GRADIENT, .choose = choose_copies);
