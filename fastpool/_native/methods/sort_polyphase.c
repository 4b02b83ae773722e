/* Medians and modes by a sorting network along a row of narrow pixels, which is first split into phases. */
#include "engine/method.h"

static double all_taps(const pass *p) { return taps_along(p, outer_axes(p)) * p->row.taps; }
static bool fits(const pass *p) { return has_short_margins(p) && fits_network(p, all_taps(p)); }

static bool pays(const pass *p) {
    const int64_t count = last_window(p)->count;
    return has_narrow_pixels(p) && count > 1 && fills_network(all_taps(p), p->pixel * count);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    sweeper s = {ID_sort_polyphase, p, src, .visit = visit_sort, .axes = outer_axes(p), .twins = true};
    split_phases(w, &s);
    return run_sweeps(w, &s, to);
}

METHOD(sort_polyphase, SORTED, .along_row = true, .applies = fits, .pays = pays, .needs = polyphase_needs);
