/* Maxima with indices along a row of narrow pixels, which is first split into phases so that its stride becomes 1. */
#include "engine/method.h"

#define MOST_PHASES 64 /* each is padded to whole vectors, so more would leave a tile too few windows to fill one */

static bool pays(const pass *p) { return has_narrow_pixels(p) && min(p->row.taps, p->row.stride) <= MOST_PHASES; }

static box run(worker *w, const pass *p, box src, const destination *to) {
    sweeper s = {.id = ID_argmax_polyphase, .pass = p, .src = src, .axes = outer_axes(p)};
    split_phases(w, &s);
    return sweep_argmax(w, &s, (argmax_args){0}, to);
}

static double cost(const pass *p, double behind) {
    const double count = last_window(p)->count, vectors = vectors_for(p, count * behind);
    const double splitting = 16 + (p->row.stride <= 2 ? 2 * vectors : 0.6 * count);
    return taps_along(p, outer_axes(p)) *
           (p->row.taps * vectors * (CONTEST + 1) + min(p->row.taps, p->row.stride) * splitting);
}

METHOD(argmax_polyphase, ARGMAX, .along_row = true, .widens = true, .applies = has_short_margins,
       .fallback = &argmax_direct_method, .pays = pays, .cost = cost, .needs = polyphase_needs);
