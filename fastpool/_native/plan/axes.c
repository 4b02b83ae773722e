/* One geometry for every call: the arrays' axes in memory order, with neighbours merged where they can be. */
#include "engine/planner.h"
#include "engine/window_kind.h"

/* Lists the axes from outermost to innermost in an array that has the windows' taps. */
void order_in_memory(const fp_request *request, int array, int *order) {
    int64_t shape[request->rank];
    int64_t strides[request->rank];
    FOR_AXES (a, request) {
        shape[a] = request->axis[a].window.length;
        strides[a] = stride_of(request, array, a);
    }
    fp_memory_order(request->rank, shape, strides, order);
}

static bool is_pooled(const fp_request *request, int a) { return request->axis[a].window.kind != FP_KEPT; }

/* The place in the order that is behind the last pooled axis. */
int end_of_pooled(const fp_request *request, const int *order) {
    int end = request->rank;
    while (end > 0 && !is_pooled(request, order[end - 1])) end--;
    return end;
}

/* Moves the axes that aren't pooled, of the first `count`, in front of those that are. */
void put_planes_first(const fp_request *request, int *order, int count) {
    int planes = 0;
    for (int i = 0; i < count; i++) {
        const int a = order[i];
        if (is_pooled(request, a)) continue;
        memmove(order + planes + 1, order + planes, (i - planes) * sizeof(int));
        order[planes++] = a;
    }
}

/* For pooled axes that stand side by side, up to `end`. */
void put_pooled_in_logical_order(const fp_request *request, int *order, int end) {
    for (int a = request->rank - 1; a >= 0; a--)
        if (is_pooled(request, a)) order[--end] = a;
}

/* Whether two axes step through every array as one. Of a whole axis, only the long side steps. */
bool follows(const plan_axis *outer, const plan_axis *inner, int arrays) {
    const uint64_t length = inner->window.length;
    bool same = (uint64_t)outer->weight == inner->weight * length;
    for (int array = 0; array < arrays; array++) same &= (uint64_t)outer->step[array] == inner->step[array] * length;
    return same;
}

static void find_pooled(state_plan *plan) {
    plan->pooled = 0;
    plan->bordered = 0;
    FOR_AXES (a, plan) {
        if (plan->axis[a].window.kind != FP_KEPT) plan->pooled |= BIT(a);
        if (plan->axis[a].border.mode) plan->bordered |= BIT(a);
    }
    plan->row = plan->pooled ? last_of(plan->pooled) : 0;
}

void remove_axis(state_plan *plan, int axis) {
    plan->rank--;
    memmove(plan->axis + axis, plan->axis + axis + 1, (plan->rank - axis) * sizeof(plan_axis));
    find_pooled(plan);
}

void move_axis_last(state_plan *plan, int axis) {
    const plan_axis moved = plan->axis[axis];
    memmove(plan->axis + axis, plan->axis + axis + 1, (plan->rank - 1 - axis) * sizeof(plan_axis));
    plan->axis[plan->rank - 1] = moved;
    find_pooled(plan);
}

/* The same windows in their plainest terms. An axis that counts in a position, or has a border, `stays` pooled. */
static fp_window simplified(fp_window v, bool stays) {
    if (v.kind != FP_REGULAR) return v;
    if (v.count == 1) v.stride = min(span_of(&v), v.length);
    const bool changes_nothing = v.kernel == 1 && v.stride == 1 && v.count == v.length;
    return changes_nothing && !stays ? plain_window(FP_KEPT, v.length, v.count) : v;
}

/* Of an axis in a row-major position within the pooled axes. */
static int64_t weight_of(const call_facts *f, int a) {
    int64_t weight = 1;
    for (int later = a + 1; later < f->request->rank; later++)
        if (f->axis[later].kind != FP_KEPT) weight *= f->axis[later].length;
    return weight;
}

static int64_t sample_offset(const call_facts *f, int a) {
    int64_t earlier = 0;
    for (int other = 0; other < a; other++) earlier += f->axis[other].kind == FP_FRACTIONAL;
    return earlier * size_of(type_of_input(f, FP_SAMPLES));
}

static void add_axis(state_plan *plan, const call_facts *f, int a, bool uses_positions, int64_t *steps) {
    const fp_window v = f->axis[a];
    const fp_axis *const given = &f->request->axis[a];
    const bool has_border = given->border && v.length > given->window.length;
    plan_axis *const axis = &plan->axis[plan->rank++];
    axis->border = has_border ? (border){given->border, given->window.before, given->window.length} : (border){0};
    axis->step = steps + a * f->request->arrays;
    axis->weight = uses_positions && v.kind != FP_KEPT ? weight_of(f, a) : 0;
    axis->sample = v.kind == FP_FRACTIONAL ? sample_offset(f, a) : 0;
    axis->piece = INT64_MAX;
    if (plan->state.kind == INDEXED) { /* An index may point anywhere along its axes. */
        axis->forward = v;
        axis->window = v.kind == FP_KEPT ? v : plain_window(FP_ADAPTIVE, v.length, v.count);
    } else {
        axis->window = simplified(v, uses_positions || has_border);
        axis->forward = axis->window;
    }
}

/* Makes one axis of the last two, if neither is pooled and they follow each other. */
static void merge_kept_axes(state_plan *plan, int arrays) {
    if (plan->rank < 2) return;
    plan_axis *const inner = &plan->axis[plan->rank - 1];
    plan_axis *const outer = inner - 1;
    if (inner->window.kind != FP_KEPT || outer->window.kind != FP_KEPT || !follows(outer, inner, arrays)) return;
    const int64_t length = outer->window.length * inner->window.length;
    *outer = *inner;
    outer->window = plain_window(FP_KEPT, length, length);
    outer->forward = outer->window;
    plan->rank--;
}

/* A plan needs a pooled axis, so this gives it one of length 1. Indices need it behind their planes. */
static void add_stand_in_axis(state_plan *plan, bool uses_positions, int64_t *zero_steps) {
    const int a = plan->state.kind == INDEXED ? plan->rank : 0;
    memmove(plan->axis + a + 1, plan->axis + a, (plan->rank - a) * sizeof(plan_axis));
    const fp_window single = plain_window(FP_REGULAR, 1, 1);
    plan->axis[a] = (plan_axis){single, single, .step = zero_steps, .weight = uses_positions, .piece = INT64_MAX};
    plan->rank++;
    find_pooled(plan);
}

/* Axes of length 1 are left out. `steps` is a copy of the request's strides, with one more axis of zeros. */
void arrange_axes(state_plan *plan, const call_facts *f, bool uses_positions, int64_t *steps) {
    const fp_request *const request = f->request;
    int order[request->rank];
    order_in_memory(request, f->backward ? FP_INPUTS : f->source, order);
    if (f->windows->order_axes) f->windows->order_axes(f, uses_positions, order);
    FOR_AXES (i, request) {
        const fp_window *const v = &f->axis[order[i]];
        const bool has_cells = stride_of(request, FP_FOOTPRINT, order[i]) != 0;
        if (v->length == 1 && v->count == 1 && !has_regions(v) && !has_cells) continue;
        add_axis(plan, f, order[i], uses_positions, steps);
        merge_kept_axes(plan, request->arrays);
    }
    find_pooled(plan);
    if (!plan->pooled) add_stand_in_axis(plan, uses_positions, steps + request->rank * request->arrays);
    if (f->windows->merge_axes) f->windows->merge_axes(plan, f);
    if (f->backward)
        FOR_AXES (a, plan) plan->axis[a].window = adjoint_of(plan->axis[a].window);
}

/* The pass over all pooled axes, of the whole array or of its first tile. `slices` has room for the plan's rank. */
pass whole_pass(const state_plan *plan, slice *slices, bool one_tile) {
    FOR_AXES (a, plan) {
        const fp_window *v = &plan->axis[a].window;
        slices[a] = (slice){.window = v, .count = v->count, .high = v->length};
        if (plan->pooled & BIT(a) || one_tile) aim(&slices[a], 0, one_tile ? plan->axis[a].tile : v->count);
    }
    return pass_over(plan, slices, plan->pooled, plan->state.op, plan->state.acc);
}
