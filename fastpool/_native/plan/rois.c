/* Cuts the pooling of regions of interest into tiles, and its gradient. */
#include "engine/planner.h"

#define BIN_WORK 16       /* times a result's bytes, for the pixels that its bin reads */
#define FEWEST_CHANNELS 8 /* that are cut no further while bins can be */
#define WHOLE_PLANES 8    /* times the most scratch, beyond which a gradient takes fewer even than those */

/* Of one region, or of one image of a gradient. */
static double plane_bytes(const state_plan *plan, int size) {
    double bytes = size;
    for (int a = 1; a < plan->rank; a++) bytes *= (double)plan->axis[a].tile;
    return bytes;
}

static bool bisect(plan_axis *axis, int64_t least) {
    return axis && axis->tile >= 2 * least && (axis->tile = round_up(ceil_div(axis->tile, 2), least));
}

double cut_rois(state_plan *plan) {
    const budget b = budget_of(&plan->tuning);
    const bool backward = plan->backward;
    const int size = backward ? 8 : size_of(plan->state.acc);
    const uint64_t sides = plan->pooled ^ 1;
    plan_axis *const images = plan->axis, *channels = NULL;
    double results = 1, inputs = 1;
    FOR_AXES (a, plan) {
        plan_axis *const axis = &plan->axis[a];
        axis->tile = axis->window.count, results *= (double)axis->forward.count, inputs *= (double)axis->forward.length;
        if (axis->window.kind == FP_KEPT) channels = axis;
    }
    plan->staged = plan->operand[plan->source].swapped;
    plan->copies = backward || plan->staged;
    const double work = (results * BIN_WORK + inputs * backward) * size;
    const int wanted = tiles_for(b, work);
    while (images->tile > 1 && (backward || tile_count(plan) < 2 * wanted)) bisect(images, 1);
    for (;;) {
        const double bytes = plane_bytes(plan, size);
        if (bytes <= (backward ? b.most : b.near / 4) && tile_count(plan) >= wanted) break;
        if (bisect(channels, backward && bytes > WHOLE_PLANES * b.most ? 1 : FEWEST_CHANNELS)) continue;
        if (backward || !(bisect(&plan->axis[first_of(sides)], 1) || bisect(&plan->axis[last_of(sides)], 1))) break;
    }
    return work;
}
