/* The middle one of the valid taps, or the mean of the middle two. */
#include "engine/states.h"

static const fp_quantile middle = {0.5, FP_MIDPOINT};

static state choose(output_plan *o, const call_facts *f) { return quantile_state(o, f, &middle); }

STATISTIC(median, .facts.result = FP_GIVES_CENTRE, .facts.sorts = true, .choose = choose, .finish = finish_quantile);
