/* Loads every tap, at fixed offsets. Vectors run along the axes behind the pass's, so it suits outer axes and rows of
 * wide pixels. It serves any windows, and is the last resort of the others. */
#include "engine/method.h"

/* Several axes whose taps take more than one call go over the result again, so they must save more. */
#define EXTENDED_TAPS (DIRECT_TAPS + 2 * EXTEND_TAPS)
#define EXTENDED_SHARE 0.55
#define SECTION 100.0 /* cycles to find a section and to set up its sweep, which the lines of a tile share */

/* Any number of taps: one call takes the odd ones, and then groups extend its result. The last has the epilogue. */
void apply_direct(const reducer *kernels, sweep *s) {
    const reducer *const last = s->epilogue ? s->epilogue->kernels : kernels;
    int left = s->taps > DIRECT_TAPS ? (s->taps - 2) / EXTEND_TAPS * EXTEND_TAPS : 0;
    s->taps -= left;
    (left ? kernels : last)->direct(s);
    for (s->offsets += s->taps; left; s->offsets += EXTEND_TAPS) {
        left -= EXTEND_TAPS;
        (left ? kernels : last)->extend(s);
    }
}

void visit_direct(worker *w, const sweeper *p, sweep *s) {
    (void)w;
    apply_direct(sweep_kernels(p), s);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    if (!p->axes) report_copy(w, src);
    return run_sweeps(
        w, &(sweeper){p->axes ? ID_direct : ID_margin_copy, p, src, .visit = visit_direct, .axes = p->axes}, to);
}

/* With so many loads for each result. Edges and irregular windows are a call each. */
double direct_cost(const pass *p, double behind, double loads) {
    const fp_window *v = last_window(p);
    const double calls =
        v->kind == FP_REGULAR ? fmin(v->count, (double)is_clipped(v) * span_of(v) / v->stride) : v->count;
    const bool is_irregular = v->kind == FP_ADAPTIVE || v->kind == FP_FRACTIONAL;
    const double each_call = 2 + is_irregular * SECTION / fmin(lines_before(p), SECTION);
    return v->count * (vectors_for(p, behind) * (loads * load_cost(p) + 1) + 1.8 * (behind < p->lanes)) +
           each_call * calls;
}

/* A long window's taps are listed, and taken in pieces. The lines of a tile share that work. */
double listing_cost(const pass *p, double behind, double per_tap) {
    const fp_window *v = last_window(p);
    const double taps = taps_along(p, p->axes),
                 listed = taps * (taps > DIRECT_PIECE || v->kind == FP_ADAPTIVE ? v->count : 1);
    const double sharers = fmin(lines_before(p), 1 + L2_CACHE / 8 / (listed * behind));
    return taps > DIRECT_TAPS ? per_tap * listed / sharers : 0;
}

static double cost(const pass *p, double behind) {
    return direct_cost(p, behind, taps_along(p, p->axes)) + listing_cost(p, behind, 4.6);
}

/* Whether loading every tap of both sets of axes takes at most that share of the loads and stores of reducing the first
 * at each input of the second. */
bool pays_to_fuse(const pass *p, uint64_t first, uint64_t second, int most_taps, double share) {
    const double first_taps = taps_along(p, first), second_taps = taps_along(p, second);
    double apart = first_taps + PASS;
    FOR_EACH (a, second) {
        /* The phases of an adjoint would write short runs far apart. */
        if (p->slices[a].window->kind == FP_ADJOINT && elements_behind(p->plan, a) < WIDE_PIXEL) return false;
        apart *= inputs_per_output(p->slices[a].window);
    }
    return first_taps * second_taps <= fmin(most_taps, share * (apart + second_taps));
}

static bool joins(const pass *p, const method *outer, const method *inner) {
    const uint64_t first = BIT(first_of(p->axes));
    const bool shares_loads = outer == inner && outer != &direct_method;
    if (!outer->mergeable || !inner->mergeable || shares_loads || (takes_row(p) && has_narrow_pixels(p))) return false;
    return pays_to_fuse(p, first, p->axes ^ first, DIRECT_TAPS, 1) ||
           (!has_narrow_pixels(p) && pays_to_fuse(p, first, p->axes ^ first, EXTENDED_TAPS, EXTENDED_SHARE));
}

needs direct_needs(const pass *p) {
    return (needs){.piece_taps = DIRECT_PIECE, .free_halo_from = 1, .one_call = taps_along(p, p->axes) <= DIRECT_TAPS};
}

METHOD(direct, VALUES, .widens = true, .mergeable = true, .has_epilogue = true, .cost = cost, .joins = joins,
       .needs = direct_needs);
