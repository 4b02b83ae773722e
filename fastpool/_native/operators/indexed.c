/* Values that follow indices: the gradient of maxima, unpooling, and its gradient. */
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

/* The accumulator suits as many values as windows can share a cell. Only strays bring more together. */
static reduced add_at_indices(worker *w, slice *slices) {
    const state_plan *const plan = w->plan;
    follow_indices(w, slices);
    if (!plan->strays && !plan->state.compensated)
        look_for_strays(w, slices, (int64_t)longest_chain(plan->source_type, plan->state.acc));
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
    s.reduce = add_at_indices;
    s.meeting = f->request->strays ? f->plane / f->inputs_per_output : f->meeting;
    s.acc = f->data == FP_F64 || s.meeting > F32_CHAIN ? FP_F64 : FP_F32;
    s.compensated = s.meeting > longest_chain(f->data, s.acc);
    return s;
}

STATISTIC(max_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_sums);
STATISTIC(unpool, .facts.backward = true, .choose = choose_copies, .takes_any_windows = true);
STATISTIC(unpool_gradient, .source = FP_GRADIENT, .choose = choose_copies);
