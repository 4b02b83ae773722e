/* The last valid tap, in the order of indices. */
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) {
    (void)o;
    return position_state(f, OP_MAX);
}

STATISTIC(last, .facts.result = FP_GIVES_ELEMENT, .facts.uses_positions = true, .choose = choose,
          .finish = gather_elements);
