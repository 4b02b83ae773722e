/* One quantile of the valid taps. Several are an output each. */
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) { return quantile_state(o, f, &o->asked->quantile); }

STATISTIC(quantile, .facts.result = FP_GIVES_CENTRE, .facts.takes_quantile = true, .facts.sorts = true,
          .choose = choose, .finish = finish_quantile);
