/* Cuts the pooling of regions of interest into tiles, and its gradient. */
#include "engine/planner.h"

#define BIN_WORK 16       /* times a result's bytes, for the pixels that its bin reads */
#define FEWEST_CHANNELS 8 /* that are cut no further while bins can be */
#define MOST_BANDS 16     /* that are cut only to share the work */
#define LOWEST_BAND 32    /* rows of a gradient; each band looks at every region, and neighbours share some */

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
        if (bisect(channels, FEWEST_CHANNELS)) continue;
        plan_axis *const rows = &plan->axis[first_of(sides)];
        if (backward && (bytes > b.most || tile_count(plan) < min(wanted, MOST_BANDS)) &&
            bisect(rows, plan->tuning.small_tiles ? 1 : LOWEST_BAND))
            continue;
        if (backward && !(bytes > b.most && bisect(channels, 1))) break;
        if (!backward && !bisect(rows, 1) && !bisect(&plan->axis[last_of(sides)], 1)) break;
    }
    return work;
}
