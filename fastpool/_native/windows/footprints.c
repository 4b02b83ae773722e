/* Footprints: windows of any shape. They are cut into tiles and pieces as their bounding boxes would be, but each is
 * walked in one pass over all pooled axes. */
#include "engine/footprints.h"

#include "engine/boxed.h"

#define ROW_SPANS 4

static bool takes(const fp_request *request) { return request->storage[FP_FOOTPRINT].type != FP_TYPES; }

/* All that the cutting of tiles asks of a pass's method. */
static const method merging = {.id = ID_footprint_runs};
static const method ranking = {.id = ID_footprint_runs, .fetches = true};

static void plan_pass(state_plan *plan) {
    choose_wide_kernels(plan);
    const needs asked = {.flat = true, .row_spans = plan->state.kind == SORTED ? 0 : ROW_SPANS};
    plan->passes = 1;
    *plan->pass = (planned_pass){plan->state.kind == SORTED ? &ranking : &merging, plan->pooled, asked};
    plan->copies = true;
}

static double plan_footprints(fp_plan *plan) {
    FOR_STATES (s, plan) plan_pass(s);
    return cut_tiles(plan);
}

static void plan_fallback(state_plan *plan) {
    plan_pass(plan);
    cut_fallback(plan);
}

static box walk(worker *w, const reduction *r, slice *slices, const destination *to, bool partial) {
    if (r->kind != SORTED) return walk_pieces(w, r, slices, to, partial, merge_footprints);
    const slice *const closed = close_up_borders(w, slices);
    return rank_footprints(w, closed, r->fetch(w, r, closed));
}

static int64_t uniform_footprint_taps(const worker *w, const slice *slices) {
    return uniform_taps(slices, w->rank) ? w->call_plan->footprint_taps : 0;
}

const window_kind footprints_kind = {.takes = takes,
                                     .may_be_empty = true,
                                     .plan = plan_footprints,
                                     .plan_fallback = plan_fallback,
                                     .walk = walk,
                                     .count_taps = count_footprint_taps,
                                     .uniform_taps = uniform_footprint_taps,
                                     .fewest_taps = fewest_footprint_taps};
