/* The mean as moments hold it, in float64. With `centre_residual` it has the digits that are needed to merge the
 * deviations of a Dask array's chunks. It takes no detour, so it may not be finite where a tap or a weight is extreme.
 */
#include "engine/moments.h"
#include "engine/states.h"

/* Beside a deviation, which must be an output too, the last pass finishes neither, and hands on its moments. */
static void finish(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)o;
    (void)slices;
    assert(holds_moments(state->values));
    deliver(w, out, plane_of(state->values, MEAN_PLANE));
}

static state choose(output_plan *o, const call_facts *f) {
    const state moments = moment_state(o, f, false);
    o->finish = finish;
    o->redo = NULL;
    return moments;
}

STATISTIC(centre, .choose = choose, .finish = finish);
