/* The mean as moments hold it, in float64. With `centre_residual` it has the digits that are needed to merge the
 * deviations of a Dask array's chunks. Neither is finite if a tap is extreme. */
#include "engine/moments.h"
#include "engine/states.h"

static state choose(output_plan *o, const call_facts *f) { return moment_state(o, f, false); }

/* Beside a deviation, the last pass finishes neither, and so hands on its moments. */
static void finish(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)o;
    (void)slices;
    assert(holds_moments(state->values));
    deliver(w, out, plane_of(state->values, MEAN_PLANE));
}

STATISTIC(centre, .choose = choose, .finish = finish);
