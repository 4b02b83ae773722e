/* The position of a group's first valid tap, by which the chunks of a Dask array agree on whose is the first. */
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) { return first_statistic.choose(o, f); }

STATISTIC(first_position, .facts.result = FP_GIVES_POSITION, .facts.uses_positions = true, .choose = choose);
