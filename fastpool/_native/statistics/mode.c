/* The most frequent of the valid taps. Ties go to the smallest. */
#include "engine/states.h"

static void finish(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)slices;
    deliver_keys(w, out, plane_of(state->values, o->key_plane));
}

STATISTIC(mode, .facts.result = FP_GIVES_ELEMENT, .facts.sorts = true, .choose = sorted_state, .finish = finish);
