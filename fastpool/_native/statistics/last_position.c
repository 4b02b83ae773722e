/* The position of a group's last valid tap, by which the chunks of a Dask array agree on whose is the last. */
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) { return last_statistic.choose(o, f); }

STATISTIC(last_position, .facts.result = FP_GIVES_POSITION, .facts.uses_positions = true, .choose = choose);
