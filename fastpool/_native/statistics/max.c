/* The largest of the valid taps. */
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) {
    return extreme_state(o, f, OP_MAX, asks_for(f, NUMBER_OF_argmax));
}

STATISTIC(max, .facts.result = FP_GIVES_ELEMENT, .choose = choose, .ignores_repeats = true);
