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

/* The accumulator suits as many values as windows can share a cell. Only strays bring more together. */
static reduced add_at_indices(worker *w, slice *slices) {
    const state_plan *const plan = w->plan;
    follow_indices(w, slices);
    if (!plan->strays && !plan->state.compensated)
        look_for_strays(w, slices, (int64_t)longest_chain(plan->source_type, plan->state.acc));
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

static state choose_sums(output_plan *o, const call_facts *f) {
    state s = choose_copies(o, f);
    s.overwrites = false;
    s.reduce = add_at_indices;
    s.meeting = f->request->strays ? f->plane / f->inputs_per_output : f->meeting;
    s.acc = f->data == FP_F64 || s.meeting > F32_CHAIN ? FP_F64 : FP_F32;
    s.compensated = s.meeting > longest_chain(f->data, s.acc);
    o->redo = redo_additions;
    return s;
}

STATISTIC(max_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_sums);
STATISTIC(unpool, .facts.backward = true, .choose = choose_copies, .takes_any_windows = true);
STATISTIC(unpool_gradient, .source = FP_GRADIENT, .choose = choose_copies);
