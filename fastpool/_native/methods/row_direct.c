/* Short windows along a row of narrow pixels. Every tap is loaded at every pixel, and a shuffle applies the stride. */
#include "engine/method.h"

/* The kernels of long windows load only the accumulator's type. */
static bool needs_copy(const pass *p, format source) {
    return p->row.lead || p->row.trail || (p->row.taps > DIRECT_TAPS && source != (format)p->acc);
}

/* The source as rows with the margins that the row's windows need. If that takes a copy, the copy reduces the pass's
 * outer axes, which the pass then loses. Long windows that need no margins are still read past both ends. */
box with_margins(worker *w, pass *p, box src) {
    if (src.margins) return src;
    src = contiguous(w, src, w->plan->row);
    if (!needs_copy(p, src.type)) return p->row.taps > DIRECT_TAPS ? with_room(w, src, true, true) : src;
    const destination wanted = margins_for(p);
    p->axes = outer_axes(p);
    src = direct_method.run(w, p, src, &wanted);
    p->axes = BIT(w->plan->row);
    return src;
}

static box run(worker *w, const pass *given, box src, const destination *to) {
    pass p = *given;
    src = with_margins(w, &p, src);
    return sweep_pixels(w, &(sweeper){ID_row_direct, &p, src, .visit = visit_direct, .axes = outer_axes(&p)},
                        (int)p.row.taps, to);
}

static bool fits(const pass *p) { return has_short_margins(p) && p->row.taps <= DIRECT_TAPS; }

/* Longer windows are built up in levels. */
double loads_for(double taps) { return taps <= DIRECT_TAPS ? taps : 3 * log2(taps); }

/* With so many loads for each pixel. Copies of a long window leave L2, but only with a stride do others hold less. */
double every_pixel_cost(const pass *p, double behind, double loads) {
    const fp_window *v = last_window(p);
    const double pixels = (v->count - 1.0) * v->stride + 1, bytes = behind * p->size, per_lane = behind / p->lanes;
    const double reducing =
        vectors_for(p, pixels * behind) * (loads * scratch_load_cost(p) + 0.5) + reach_of(p->row) * per_lane;
    const double kept_at_once = 1 + floor(fmax(0, BLOCK_BYTES - bytes) / (v->stride * bytes));
    const double picking = v->stride == 1 ? 0 : 2.5 + v->count * vectors_for(p, behind) * 1.2 / kept_at_once;
    const double spilling = v->stride > 1 && reach_of(p->row) * bytes > L2_CACHE / 2 ? 4 : 1;
    return spilling * (reducing + picking + is_clipped(v) * (11 + v->length * per_lane)) *
           fmax(1, taps_along(p, outer_axes(p)) / 2);
}

static double cost(const pass *p, double behind) { return every_pixel_cost(p, behind, p->row.taps); }

/* Margins need a copy of the row, which may as well be the pass before. */
static bool joins(const pass *p, const method *outer, const method *inner) {
    const double taps = taps_along(p, outer_axes(p)), apart = taps + p->row.taps + PASS;
    return inner == &row_direct_method && outer->mergeable && !is_clipped(last_window(p)) &&
           taps * p->row.taps <= apart && apart <= DIRECT_TAPS;
}

needs every_pixel_needs(const pass *p) {
    const bool copies = needs_copy(p, p->plan->state.source);
    return (needs){.pads_rows = true,
                   .copies = copies,
                   .flat = p->row.taps > DIRECT_TAPS,
                   .unstrided = p->row.stride > 1,
                   .one_call = !copies && taps_along(p, p->axes) <= DIRECT_TAPS,
                   .row_copies = p->row.taps > DIRECT_TAPS ? 1 + log2(p->row.taps) / 2 : 0};
}

METHOD(row_direct, VALUES, .along_row = true, .widens = true, .wants_margins = true, .has_epilogue = true,
       .applies = fits, .fallback = &direct_method, .cost = cost, .joins = joins, .needs = every_pixel_needs);
