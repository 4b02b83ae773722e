/* The count of each window's valid taps. Means divide by it, quantiles interpolate by it, and it decides which windows
 * fall short. So it is worked out when a tile's first output asks, and kept for the others. */
#include "engine/states.h"
#include "engine/thresholds.h"

static box given_counts(worker *w, const reduction *r, const slice *slices) {
    (void)r;
    return contiguous(w, input_box(w, FP_COUNTS, slices, INPUTS), 0);
}

/* Whether loads can turn floats into 1 and NaN into 0 as they go. Longer windows gain more from narrow counts, and so
 * does comparing them. */
static bool counts_in_loads(const call_facts *f, bool is_compared) {
    const bool only_nan = f->missing.omit_nan && !f->missing.has_nodata && !f->masked;
    const bool has_few_loads = f->longest <= DIRECT_TAPS || f->windows->loads_taps_once;
    const bool is_exact = f->taps < EXACT_IN_F32;
    return only_nan && (f->data == FP_F32 || f->data == FP_F64) && has_few_loads && is_exact && !is_compared;
}

static reduced reduce_counts(worker *w, slice *slices) {
    reduction r = planned_reduction(w);
    if (!may_miss(w)) r.fetch = NULL;
    return (reduced){.values = reduce(w, &r, slices, &anywhere)};
}

state count_state(const call_facts *f, bool is_compared) {
    state s = {VALUES, OP_SUM, .source = FP_U8, .enter = valid_flags};
    s.acc = f->taps < 0x1p15 ? FP_I16 : f->taps < 0x1p31 ? FP_I32 : FP_I64;
    if (type_of_input(f, FP_COUNTS) != FP_TYPES) {
        s.acc = FP_I64;
        s.source = type_of_input(f, FP_COUNTS);
        s.enter = given_counts;
    } else if (counts_in_loads(f, is_compared)) {
        s.acc = f->data;
        s.source = f->data == FP_F32 ? FP_F32_COUNTED : FP_F64_COUNTED;
        s.enter = NULL;
    }
    s.reduce = reduce_counts;
    return s;
}

box valid_counts(worker *w, slice *slices, fp_type widest_float) {
    if (!counts_take_a_walk(w)) return w->call_plan->windows->count_taps(w, slices, widest_float);
    if (!w->known.counts.data) {
        const state_plan *const asker = w->plan;
        enter_state(w, w->call_plan->counts);
        w->known.counts = reduce_counts(w, slices).values;
        w->known.updates++;
        enter_state(w, asker);
    }
    return w->known.counts;
}
