/* Long windows along a row of single elements, at a cost that doesn't grow with them. See kernels/scan.h. */
#include "engine/method.h"

#define NARROW_SHIFTS 4 /* loads that a scan costs more where shifting lanes takes two shuffles */

static void visit(worker *w, const sweeper *p, sweep *s) {
    const int64_t taps = p->pass->row.taps;
    const int doublings = last_of(p->pass->lanes);
    spend(w, s->outer.count * s->inner.count * (2 * max(doublings, 1) * s->run + taps) / p->pass->lanes);
    s->src += s->offsets[0];
    last_kernels(p)->scan(s, taps);
}

static bool needs_copy(const pass *p, format source) {
    return p->row.lead || p->row.trail || (source != (format)p->acc && !omits_nan(source));
}

static box run(worker *w, const pass *given, box src, const destination *to) {
    pass p = *given;
    src = needs_copy(&p, src.type) ? with_margins(w, &p, src) : contiguous(w, src, w->plan->row);
    return sweep_pixels(w, &(sweeper){ID_row_scan, &p, src, .visit = visit}, 1, to);
}

static bool fits(const pass *p) {
    return has_adjacent_taps(p) && has_short_margins(p) && p->size > 1 && p->row.taps > max(p->lanes, DIRECT_TAPS);
}

/* Two scans of each vector, and about two more for each block. An extreme of floats also tests for NaN. */
static double cost(const pass *p, double behind) {
    const double doubling = p->op != OP_SUM && is_float(p->acc) ? 3 : 1.5;
    const double scans = 2 + 2.0 / (double)((p->row.taps - 1) / p->lanes);
    const double shifts = p->lanes * p->size == WIDE_BYTES / 2 ? NARROW_SHIFTS : 0;
    return every_pixel_cost(p, behind, scans * (doubling * log2(p->lanes) + shifts));
}

static bool pays_wide(const pass *p) { return p->row.stride <= 2; }

static needs asks(const pass *p) {
    return (needs){.pads_rows = true,
                   .copies = needs_copy(p, p->plan->state.source),
                   .flat = true,
                   .unstrided = p->row.stride > 1};
}

METHOD(row_scan, VALUES, .along_row = true, .widens = true, .wants_margins = true, .has_epilogue = true,
       .applies = fits, .fallback = &row_levels_method, .pays = has_several_windows, .cost = cost,
       .pays_wide = pays_wide, .needs = asks);
