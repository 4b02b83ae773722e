/* Cuts windows by time into tiles for the threads. Only the times tell how long the windows are, so each tile is cut
 * further when it runs: see windows/spans.c. */
#include "engine/planner.h"

#define WIDEST_PIXEL 64       /* elements: wider rows would leave a region that fits the cache too few of them */
#define MOST_PLANES_AT_ONCE 8 /* long series that share the search for their windows' ends */
#define ENDS_WORK 64          /* bytes that take as long to move as a window's ends take to find */
#define RANK_WORK 512         /* and as its quantile or mode takes */

/* Halves the tile along the outermost of these axes, until they have at most so many elements. */
static void shrink_to(state_plan *plan, int first, int end, double most) {
    for (int a = first; a < end; a++)
        while (plan->axis[a].tile > 1 && tile_volume(plan, first, end) > most)
            plan->axis[a].tile = ceil_div(plan->axis[a].tile, 2);
}

/* Halves of a last axis are rounded up to whole cache lines, where that leaves them smaller than it. */
static void align_pixels(state_plan *plan) {
    plan_axis *const last = &plan->axis[plan->rank - 1];
    if (plan->row < plan->rank - 1) last->tile = min(last->window.count, round_up(last->tile, 16));
}

double cut_spans(fp_plan *call) {
    state_plan *const plan = call->states;
    const budget b = budget_of(&plan->tuning);
    plan_axis *const row = &plan->axis[plan->row];
    const double places = (double)row->window.length + (double)row->window.count;
    FOR_AXES (a, plan) plan->axis[a].tile = plan->axis[a].window.count;
    const double columns = tile_volume(plan, 0, plan->rank) / (double)row->tile;
    double work = ENDS_WORK * (double)row->window.count;
    FOR_STATES (s, call) work += columns * places * (s->state.kind == SORTED ? RANK_WORK : 4 * size_of(s->state.acc));

    shrink_to(plan, plan->row + 1, plan->rank, plan->tuning.small_tiles ? 2 : WIDEST_PIXEL);
    if (!plan->tuning.small_tiles) align_pixels(plan);
    const double pixel = tile_volume(plan, plan->row + 1, plan->rank);
    shrink_to(plan, 0, plan->row, fmax(MOST_PLANES_AT_ONCE, b.near / (16 * places)) / pixel);
    const int wanted = tiles_for(b, work);
    while (row->tile > 1 && tile_count(plan) < wanted) row->tile = ceil_div(row->tile, 2);
    FOR_STATES (s, call)
        FOR_AXES (a, s) s->axis[a].tile = plan->axis[a].tile;
    return work;
}
