/* The sum of the valid taps. */
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) {
    if (f->has_weights) return product_state(o, f, false);
    o->division = (division){FP_BY_CONSTANT, .divisor = 1};
    return sum_state(o, f);
}

STATISTIC(sum, .facts.result = FP_GIVES_TOTAL, .facts.allows_empty = true, .choose = choose, .finish = divide_sums,
          .takes_negative_weights = true);
