/* The exact mean less `centre`, which must be an output too. */
#include "engine/moments.h"
#include "engine/states.h"

static void finish(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)o;
    (void)slices;
    if (state->values.planes > RESIDUAL_PLANE)
        deliver(w, out, plane_of(state->values, RESIDUAL_PLANE));
    else
        fill_box(w, out, 0);
}

static state choose(output_plan *o, const call_facts *f) {
    const state moments = centre_statistic.choose(o, f);
    o->finish = finish;
    return moments;
}

STATISTIC(centre_residual, .choose = choose, .finish = finish);
