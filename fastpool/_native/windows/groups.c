/* Groups: windows that offsets or ids name. */
#include "engine/cells.h"
#include "engine/deals.h"
#include "engine/planner.h"

static bool takes(const fp_request *request) {
    FOR_AXES (a, request)
        if (has_groups(&request->axis[a].window)) return true;
    return false;
}

/* Ids are followed through whole planes; and where positions matter, in their order. */
static void order_axes(const call_facts *f, bool uses_positions, int *order) {
    const int end = end_of_pooled(f->request, order);
    put_planes_first(f->request, order, end);
    if (uses_positions) put_pooled_in_logical_order(f->request, order, end);
}

/* Whether an array has an entry for each group, and not for each element. */
static bool is_by_group(const state_plan *plan, int array) {
    return plan->backward ? array == FP_GRADIENT || array == FP_INDICES : array >= FP_INPUTS;
}

/* Makes one axis of each two through which all arrays step as through one. */
static void merge_ids(state_plan *plan, int arrays) {
    for (int a = plan->row; a > first_of(plan->pooled); a--) {
        const plan_axis *const inner = &plan->axis[a];
        plan_axis *const outer = &plan->axis[a - 1];
        if (outer->window.length > 1 && inner->window.length > 1 && !follows(outer, inner, arrays)) continue;
        const int64_t length = outer->window.length * inner->window.length;
        if (inner->window.length > 1) *outer = *inner;
        outer->window.length = length;
        outer->window.kernel = length;
        remove_axis(plan, a);
    }
}

/* The caller's first pooled axis has all the groups. In a plan the row has them, which leaves the others free to merge.
 */
static void merge_axes(state_plan *plan, const call_facts *f) {
    const int arrays = f->request->arrays;
    int with_groups = 0;
    while (!has_groups(&f->axis[with_groups])) with_groups++;
    FOR_EACH (a, plan->pooled) {
        plan->axis[a].window.count = 1;
        for (int array = 0; array < arrays; array++)
            if (is_by_group(plan, array)) plan->axis[a].step[array] = 0;
    }
    merge_ids(plan, arrays);
    plan_axis *const row = &plan->axis[plan->row];
    row->window.count = f->axis[with_groups].count;
    for (int array = 0; array < arrays; array++)
        if (is_by_group(plan, array)) row->step[array] = stride_of(f->request, array, with_groups);
    FOR_EACH (a, plan->pooled) plan->axis[a].forward = plan->axis[a].window;
}

static double plan_groups(fp_plan *plan) {
    FOR_STATES (s, plan) {
        const bool has_wide_rows = elements_behind(s, s->row) * size_of(s->state.acc) >= 4 * WIDE_BYTES;
        if (has_wide_rows || s->state.kind == SORTED)
            choose_wide_kernels(s);
        else
            choose_narrow_kernels(s);
    }
    return cut_groups(plan);
}

/* The same cuts serve any state. */
static void plan_fallback(state_plan *plan) { plan->copies = true; }

static void cut_tile(worker *w, slice *slices, region_visitor *visit) {
    if (!deals(w->call_plan))
        visit(w, slices);
    else if (only_reducing(w))
        deal_part(w, slices);
    else
        reduce_dealt_portion(w, slices, visit);
}

/* Offsets say which inputs belong to other tiles. With ids, a tile needs them all. */
static slice *find_inputs(worker *w, slice *slices) {
    if (w->plan->backward) return slices;
    slice *const groups = &slices[w->plan->row];
    if (groups->window->kind == FP_OFFSETS) {
        const int64_t *const offsets = (const int64_t *)w->call->data[FP_REGIONS];
        groups->low = offsets[groups->first];
        groups->high = offsets[groups->first + groups->count];
    }
    start_sizes(w, slices);
    start_valid_rows(w, slices);
    return slices;
}

/* A fetch that isn't the state's own makes something of the rows. A tile's first walk may count them too. */
static bool copies_rows(const worker *w, const reduction *r) {
    const bool counts_too = w->valid_rows && !w->has_valid_rows;
    return w->plan->copies || r->fetch != planned_reduction(w).fetch || (counts_too && w->call_plan->counts->copies);
}

static box walk(worker *w, const reduction *r, slice *slices, const destination *to, bool partial) {
    (void)partial;
    w->walk_copies = copies_rows(w, r);
    if (!r->fetch) return count_rows(w, slices, r->acc);
    if (r->kind == SORTED) return rank_groups(w, slices);
    if (r->kind != MOMENTS) return merge_groups(w, r, slices, to);
    if (w->plan->state.has_pairs) return weighted_group_moments(w, r, slices);
    const bool has_single_elements = volume(w, dims_of(w, slices, OUTPUTS), w->plan->row + 1) == 1;
    return has_single_elements ? running_group_moments(w, r, slices, to) : pixel_group_moments(w, r, slices, to);
}

const window_kind groups_kind = {.takes = takes,
                                 .loads_taps_once = true,
                                 .may_be_empty = true,
                                 .order_axes = order_axes,
                                 .merge_axes = merge_axes,
                                 .plan = plan_groups,
                                 .plan_fallback = plan_fallback,
                                 .cut_tile = cut_tile,
                                 .find_inputs = find_inputs,
                                 .walk = walk,
                                 .fewest_taps = smallest_group};
