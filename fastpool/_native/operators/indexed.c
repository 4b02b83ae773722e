/* Values that follow indices: the gradient of maxima, unpooling, and its gradient. */
#include "engine/method.h"
#include "engine/operators.h"

/* The most additions in a row that keep the error bound of float32, of float64, and of float32 summed in float64. */
#define F32_CHAIN 160
#define F64_CHAIN 800
#define WIDENED_CHAIN (F64_CHAIN * 0x1p27)

static reduced follow_indices(worker *w, slice *slices) {
    const box out = result_box(w, slices);
    const pass p = pass_over(w->plan, slices, w->plan->pooled, w->plan->state.op, w->plan->state.acc);
    const slice *const rows = &slices[first_of(p.axes)];
    if (rows->low >= rows->high) {
        fill_box(w, out, 0);
        return delivered;
    }
    const box values = source_box(w, slices);
    deliver(w, out, run_method(w, w->plan->pass->method, &p, values, &(destination){.target = &out}));
    return delivered;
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
    s.meeting = f->meeting;
    s.acc = f->data == FP_F64 || f->meeting > F32_CHAIN ? FP_F64 : FP_F32;
    s.compensated = f->meeting > (f->data == FP_F64 ? F64_CHAIN : WIDENED_CHAIN);
    return s;
}

STATISTIC(max_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_sums);
STATISTIC(unpool, .facts.backward = true, .choose = choose_copies, .takes_any_windows = true);
STATISTIC(unpool_gradient, .source = FP_GRADIENT, .choose = choose_copies);
