/* The position of the smallest valid tap. Of equal ones the first wins, and of NaNs the last. */
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) {
    (void)o;
    return argmax_state(f, OP_MIN);
}

STATISTIC(argmin, .facts.result = FP_GIVES_POSITION, .facts.uses_positions = true, .choose = choose,
          .finish = deliver_indices);
