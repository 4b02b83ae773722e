/* Quantiles and modes by a sorting network along a row of narrow pixels, which is first split into phases. */
#include "engine/method.h"

static double all_taps(const pass *p) { return taps_along(p, outer_axes(p)) * p->row.taps; }
static bool fits(const pass *p) { return has_short_margins(p) && fits_network(p, all_taps(p)); }

static bool pays(const pass *p) { return has_narrow_pixels(p) && last_window(p)->count > 1; }

static double cost(const pass *p, double behind) {
    const double splitting =
        p->row.stride > 1 ? all_taps(p) / p->row.taps * min(p->row.taps, p->row.stride) / p->lanes : 0;
    return network_cost(p, all_taps(p), behind * last_window(p)->count) + splitting;
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    (void)to;
    sweeper s = {ID_sort_polyphase, p, src, .axes = outer_axes(p)};
    split_phases(w, &s);
    return sweep_network(w, &s);
}

METHOD(sort_polyphase, SORTED, .along_row = true, .applies = fits, .fallback = &sort_direct_method, .pays = pays,
       .cost = cost, .needs = polyphase_needs);
