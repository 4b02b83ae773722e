/* Whether a window has too few valid taps: the mask of a masked result. It is 0 everywhere, with a fill of 1. */
#include "engine/states.h"

static void finish(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)o;
    (void)slices;
    (void)state;
    fill_box(w, out, 0);
}

STATISTIC(falls_short, .finish = finish, .ignores_repeats = true, .takes_negative_weights = true);
