/* The smallest of the valid taps. */
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) {
    return extreme_state(o, f, OP_MIN, asks_for(f, NUMBER_OF_argmin));
}

STATISTIC(min, .facts.result = FP_GIVES_ELEMENT, .choose = choose, .ignores_repeats = true);
