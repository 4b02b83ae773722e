/* The variance of the valid taps. */
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) { return moment_state(o, f, false); }

STATISTIC(var, .facts.result = FP_GIVES_FLOAT, .facts.takes_ddof = true, .choose = choose, .finish = finish_moments);
