/* The mean of the valid taps; or in average pooling, their sum over another divisor. */
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) {
    o->nan_below = 1; /* 0 / 0 */
    if (f->has_weights) return product_state(o, f, true);
    if (f->windows->weighs_taps) {
        o->finish = divide_by_weights;
        return weighted_sum_state(o, f);
    }
    o->division = simplest_division(&o->asked->mean, f);
    o->division.zero_point = o->asked->mean.zero_point;
    const state sums = sum_state(o, f);
    /* A mean of integers stays exact. */
    const bool has_moments = asks_for(f, NUMBER_OF_var) || asks_for(f, NUMBER_OF_std);
    return has_moments && is_float(f->data) ? mean_moment_state(o, f) : sums;
}

STATISTIC(mean, .facts.result = FP_GIVES_CENTRE, .choose = choose, .finish = divide_sums);
