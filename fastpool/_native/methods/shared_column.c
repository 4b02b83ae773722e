/* 3x3 windows of wide pixels at stride 2. Each keeps the column of taps that it shares with the next. */
#include "engine/method.h"

static bool fits(const pass *p) {
    if (!takes_row(p) || count_of(p->axes) != 2 || last_window(p)->kind != FP_REGULAR) return false;
    const fp_window *above = p->slices[first_of(p->axes)].window;
    return above->kind == FP_REGULAR && max_taps(above) == 3 && p->row.taps == 3 &&
           p->row.stride == 2 * p->row.dilation;
}

/* Windows at the edges have fewer taps. */
static void visit(worker *w, const sweeper *p, sweep *s) {
    if (s->taps != 9 || s->offsets[2] - s->offsets[0] != s->inner.src) return visit_direct(w, p, s);
    ran(w, ID_shared_column);
    last_kernels(p)->shared_column(s, take(w, s->run * p->pass->size + w->vector_bytes));
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    return run_sweeps(w, &(sweeper){ID_direct, p, src, .visit = visit, .axes = p->axes}, to);
}

/* A mean without NaN keeps to `direct`, which counts too. */
static bool joins(const pass *p, const method *outer, const method *inner) {
    (void)outer, (void)inner;
    return !has_narrow_pixels(p) && p->slices[first_of(p->axes)].window->stride > 1 && last_window(p)->count > 3 &&
           !omits_nan(p->plan->state.source) && !counts_numbers(p->plan->state.source);
}

static double cost(const pass *p, double behind) { return direct_cost(p, behind, 6); }
static needs asks(const pass *p) { return (void)p, (needs){.free_halo_from = 1}; }

METHOD(shared_column, VALUES, .widens = true, .goes_first = true, .has_epilogue = true, .applies = fits,
       .fallback = &direct_method, .cost = cost, .joins = joins, .needs = asks);
