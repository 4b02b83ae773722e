/* A row of single elements at stride 2: even and odd lanes are combined. */
#include "engine/method.h"

/* Taps go in pairs. Of an odd count, the first pair overlaps the next; a sum then masks the tap that they share, which
 * it can do for only one pair. */
static int pair_count(const pass *p) { return (int)(p->row.taps + 1) / 2; }
static bool masks_a_tap(const pass *p) { return p->op == OP_SUM && p->row.taps % 2; }

static bool fits(const pass *p) {
    return takes_every_other(p) && p->row.taps > 1 && p->row.taps <= 2 * PAIRWISE_TAPS &&
           taps_along(p, outer_axes(p)) * pair_count(p) <= PAIRWISE_TAPS && !(masks_a_tap(p) && outer_axes(p));
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    (void)w;
    s->lone_first = masks_a_tap(p->pass);
    (s->taps ? last_kernels(p)->pairwise : last_kernels(p)->direct)(s);
}

static box run(worker *w, const pass *given, box src, const destination *to) {
    pass p = *given;
    src = with_margins(w, &p, src);
    ptrdiff_t offsets[PAIRWISE_TAPS];
    for (int j = 0; j < pair_count(&p); j++)
        offsets[j] = (p.row.start + max(0, 2 * j - p.row.taps % 2)) * size_of(src.type);
    sweeper s = {ID_pairwise, &p, src, .visit = visit, .axes = outer_axes(&p)};
    s.row_run = last_slice(&p)->count, s.row_taps = pair_count(&p), s.row_offsets = offsets;
    return run_sweeps(w, &s, to);
}

static bool joins(const pass *p, const method *outer, const method *inner) {
    return inner == &pairwise_method && outer->mergeable && !is_clipped(last_window(p)) && p->row.taps % 2 == 0;
}

static needs asks(const pass *p) {
    const bool copies = margins_for(p).margins;
    return (needs){.pads_rows = true, .copies = copies, .one_call = !copies};
}

METHOD(pairwise, VALUES, .along_row = true, .widens = true, .wants_margins = true, .has_epilogue = true,
       .applies = fits, .fallback = &row_direct_method, .cost = row_results_cost, .joins = joins, .needs = asks);
