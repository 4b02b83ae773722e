/* Three taps at stride 2 along a row of single elements. The odd lanes are carried into the next window, and padding is
 * masked, so it needs no margins. */
#include "engine/method.h"

static bool fits(const pass *p) {
    return takes_every_other(p) && p->row.taps == 3 && p->row.lead <= 1 && p->row.trail <= 2 &&
           taps_along(p, outer_axes(p)) <= SHARED_TAPS;
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    if (!s->taps) return visit_direct(w, p, s);
    last_kernels(p)->shared_tap(s, (row_ends){(int)p->pass->row.lead, (int)p->pass->row.trail});
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    const ptrdiff_t first_pair = (p->row.start + 1) * size_of(src.type);
    sweeper s = {ID_shared_tap, p, with_room(w, src, false, p->row.trail), .visit = visit, .axes = outer_axes(p)};
    s.row_run = last_slice(p)->count, s.row_taps = 1, s.row_offsets = &first_pair;
    return run_sweeps(w, &s, to);
}

static bool joins(const pass *p, const method *outer, const method *inner) {
    return inner == &shared_tap_method && outer->mergeable &&
           inputs_per_output(p->slices[first_of(p->axes)].window) >= 1;
}

static needs asks(const pass *p) { return (needs){.free_halo_from = 1, .room_after = is_clipped(last_window(p))}; }

METHOD(shared_tap, VALUES, .along_row = true, .widens = true, .goes_first = true, .has_epilogue = true, .applies = fits,
       .fallback = &row_direct_method, .cost = row_results_cost, .joins = joins, .needs = asks);
