/* One geometry for every call: the arrays' axes in memory order, with neighbours merged where they can be. */
#include "engine/planner.h"

#define REPEATED_PIXEL 4 /* elements that fit any vector, so that a gradient can repeat them along a row */

static fp_window regular(int64_t length, int64_t kernel) {
    return (fp_window){FP_REGULAR, length, length / kernel, kernel, kernel, 1, 0, 0};
}
static fp_window unpooled(fp_window_kind kind, int64_t length, int64_t count) {
    return (fp_window){kind, length, count, 1, 1, 1, 0, 0};
}

static bool has_indices(const fp_request *request) {
    const fp_family family = request->reduction.family;
    return family == FP_SPREAD ? request->type[FP_SECOND] != FP_TYPES
                               : (family == FP_MAX || family == FP_MIN) && request->type[FP_BESIDE] != FP_TYPES;
}

/* A border can't change an extreme if it only repeats taps that each of its windows holds already. */
static bool needs_border(const fp_request *request, int axis) {
    const fp_reduction *r = &request->reduction;
    const fp_border mode = request->axis[axis].border;
    const fp_window *v = &request->axis[axis].window;
    if (!mode) return false;
    const bool extreme = (r->family == FP_MAX || r->family == FP_MIN) && !has_indices(request) && r->min_count <= 1;
    if (!extreme || mode == FP_CONSTANT || mode == FP_WRAP || v->dilation > 1) return true;
    const int64_t first_holds = v->kernel - v->before, last_holds = v->length + v->before - (v->count - 1) * v->stride;
    return first_holds <= v->before || last_holds <= v->after;
}

/* A border makes its axis longer. Unpooling takes any windows, and those that can't have pooled its result say nothing
 * of where its indices point. */
fp_window known_window(const fp_request *request, int axis) {
    fp_window v = request->axis[axis].window;
    if (needs_border(request, axis)) v.length += v.before + v.after, v.before = v.after = 0;
    if (v.kind != FP_REGULAR || request->reduction.family != FP_SCATTER_PUT) return v;
    const double last = (v.count - 1.0) * v.stride - v.before;
    const bool pooled = v.before < v.kernel && last < v.length && last + v.stride + v.kernel > v.length;
    return pooled ? v : unpooled(FP_FRACTIONAL, v.length, v.count);
}

/* The memory order of the array that has the windows' taps. */
void order_of(const fp_request *request, int *order) {
    int64_t shape[request->rank], strides[request->rank];
    FOR_AXES (a, request) {
        shape[a] = request->axis[a].window.length;
        strides[a] = request->axis[a].stride[request->reduction.backward ? FP_RESULT : FP_FIRST];
    }
    fp_memory_order(request->rank, shape, strides, order);
}

/* Moves the axes that aren't pooled, of the first `count`, in front of those that are. */
static void planes_first(const fp_request *request, int *order, int count) {
    for (int i = 0, planes = 0; i < count; i++) {
        const int a = order[i];
        if (request->axis[a].window.kind != FP_KEPT) continue;
        memmove(order + planes + 1, order + planes, (i - planes) * sizeof(int));
        order[planes++] = a;
    }
}

/* Images, then their rows and columns. Channels go before those, unless they lie behind them or this is a gradient. */
static void order_for_rois(const fp_request *request, int *order) {
    const int channels = request->axis[1].window.kind == FP_KEPT ? 1 : 3, rows = channels == 1 ? 2 : 1;
    const int64_t column_step = llabs(request->axis[rows + 1].stride[FP_FIRST]);
    const bool last =
        request->reduction.backward || !column_step || llabs(request->axis[channels].stride[FP_FIRST]) < column_step;
    order[0] = 0, order[last ? 3 : 1] = channels, order[2 - last] = rows, order[3 - last] = rows + 1;
}

/* Fractional windows differ from plane to plane. Ids and indices are followed through whole planes, the indices in
 * row-major order. */
static void choose_order(const fp_request *request, bool indexed, int *order) {
    if (request->axis->window.kind == FP_ROIS) return order_for_rois(request, order);
    order_of(request, order);
    int end = 0;
    bool fractional = false, grouped = false;
    FOR_AXES (i, request) {
        const fp_window *v = &request->axis[order[i]].window;
        end = v->kind == FP_KEPT ? end : i + 1, fractional |= v->kind == FP_FRACTIONAL, grouped |= has_groups(v);
    }
    if (indexed || fractional || grouped) planes_first(request, order, indexed || grouped ? end : request->rank);
    indexed |= grouped && has_indices(request);
    for (int a = request->rank - 1; indexed && a >= 0; a--)
        if (request->axis[a].window.kind != FP_KEPT) order[--end] = a;
}

/* The same windows in their plainest terms. An axis that counts in an index, or has a border, `stays` pooled. */
static fp_window simplified(fp_window v, bool stays) {
    if (v.kind != FP_REGULAR) return v;
    if (v.count == 1) v.stride = min(span_of(&v), v.length);
    return v.kernel == 1 && v.stride == 1 && v.count == v.length && !stays ? unpooled(FP_KEPT, v.length, v.count) : v;
}

/* Whether the two axes step through every operand as one. Of a whole axis, only the long side steps. */
static bool follows(const plan_axis *outer, const plan_axis *inner) {
    const uint64_t length = inner->window.length;
    bool same = (uint64_t)outer->weight == inner->weight * length;
    for (int slot = 0; slot < FP_OPERANDS; slot++) same &= (uint64_t)outer->step[slot] == inner->step[slot] * length;
    return same;
}

static void find_pooled(fp_plan *plan) {
    plan->pooled = plan->bordered = 0;
    FOR_AXES (a, plan) plan->bordered |= plan->axis[a].border.mode ? BIT(a) : 0;
    FOR_AXES (a, plan) plan->pooled |= plan->axis[a].window.kind == FP_KEPT ? 0 : BIT(a);
    plan->row = plan->pooled ? last_of(plan->pooled) : 0;
}

void move_axis_last(fp_plan *plan, int axis) {
    const plan_axis moved = plan->axis[axis];
    memmove(plan->axis + axis, plan->axis + axis + 1, (plan->rank - 1 - axis) * sizeof(plan_axis));
    plan->axis[plan->rank - 1] = moved;
    find_pooled(plan);
}

static void add_axis(fp_plan *plan, const fp_request *request, int a) {
    const bool indexed = plan->numerics.kind == INDEXED, weighted = indexed || has_indices(request);
    const fp_window v = known_window(request, a);
    if (v.length == 1 && v.count == 1 && !has_regions(&v)) return;
    plan_axis *axis = &plan->axis[plan->rank];
    axis->weight = weighted && v.kind != FP_KEPT, axis->sample = 0, axis->piece = INT64_MAX;
    const fp_dimension *given = &request->axis[a];
    const bool padded = given->border && v.length > given->window.length;
    axis->border = padded ? (border){given->border, given->window.before, given->window.length} : (border){0};
    axis->forward = axis->window = indexed ? v : simplified(v, weighted || padded);
    if (indexed && v.kind != FP_KEPT) axis->window = unpooled(FP_ADAPTIVE, v.length, v.count);
    memcpy(axis->step, given->stride, sizeof axis->step);
    FOR_AXES (b, request) {
        const fp_window *other = &request->axis[b].window;
        if (b > a && other->kind != FP_KEPT) axis->weight *= other->length;
        if (b < a && other->kind == FP_FRACTIONAL) axis->sample += size_of(request->type[FP_SECOND]);
    }
    if (!plan->rank++ || axis->window.kind != FP_KEPT || axis[-1].window.kind != FP_KEPT || !follows(axis - 1, axis))
        return;
    const int64_t length = axis[-1].window.length * v.length;
    axis->forward = axis->window = unpooled(FP_KEPT, length, length);
    axis[-1] = *axis, plan->rank--;
}

static bool is_whole(const plan_axis *axis) {
    const fp_window *v = &axis->window;
    return !axis->border.mode && v->kind == FP_REGULAR && v->count == 1 && v->kernel == v->length && v->dilation == 1 &&
           !v->before;
}

/* Global pooling of contiguous planes is one long window, but for narrow pixels, which need rows as their runs. */
static void merge_whole_planes(fp_plan *plan) {
    const double pixel = elements_behind(plan, plan->row);
    if (pixel > (plan->reduction.backward ? REPEATED_PIXEL : 1) && pixel < WIDE_PIXEL) return;
    for (plan_axis *row = &plan->axis[plan->row];
         row > plan->axis && is_whole(row - 1) && is_whole(row) && follows(row - 1, row); row--) {
        const int64_t length = row[-1].window.length * row->window.length;
        row->forward = row->window = regular(length, length);
        memmove(row - 1, row, (plan->axis + plan->rank-- - row) * sizeof(plan_axis));
    }
    find_pooled(plan);
}

/* Gives the groups to the row, and merges the axes of ids through which all arrays step as through one. */
static void merge_ids(fp_plan *plan) {
    const bool backward = plan->reduction.backward;
    const uint64_t by_group = backward ? BIT(FP_FIRST) | BIT(FP_SECOND) : BIT(FP_RESULT) | BIT(FP_BESIDE);
    plan_axis *const first = &plan->axis[first_of(plan->pooled)], *inner = &plan->axis[plan->row], groups = *inner;
    for (plan_axis *axis = first; axis <= inner; axis->window.count = 1, axis++) {
        if (axis->window.count > 1) groups = *axis;
        FOR_EACH (slot, by_group) axis->step[slot] = 0;
    }
    for (; inner > first; inner--) {
        plan_axis *const outer = inner - 1;
        if (outer->window.length > 1 && inner->window.length > 1 && !follows(outer, inner)) continue;
        const int64_t length = outer->window.length * inner->window.length;
        if (inner->window.length > 1) *outer = *inner;
        outer->window.length = outer->window.kernel = length;
        memmove(inner, inner + 1, (plan->axis + --plan->rank - inner) * sizeof(plan_axis));
    }
    find_pooled(plan), plan->grouped = true;
    plan->axis[plan->row].window.count = groups.window.count;
    FOR_EACH (slot, by_group) plan->axis[plan->row].step[slot] = groups.step[slot];
    FOR_EACH (a, plan->pooled) plan->axis[a].forward = plan->axis[a].window;
}

static int64_t extent_in(const fp_plan *plan, fp_slot slot, int a) {
    const bool inputs = slot == FP_FIRST ||
                        (slot == FP_SECOND && plan->reduction.backward && plan->reduction.family != FP_ROI_POOL) ||
                        (slot < FP_RESULT && plan->reduction.masked);
    const plan_axis *axis = &plan->axis[a];
    return !inputs ? axis->window.count : axis->border.mode ? axis->border.length : axis->window.length;
}

/* Whether an operand's elements follow each other without gaps along the axes from that one on. */
bool is_contiguous(const fp_plan *plan, fp_slot slot, int from_axis) {
    uint64_t bytes = size_of(plan->operand[slot].type);
    for (int a = plan->rank - 1; a >= from_axis; bytes *= extent_in(plan, slot, a--))
        if (extent_in(plan, slot, a) > 1 && (uint64_t)plan->axis[a].step[slot] != bytes) return false;
    return true;
}

/* An input's size if it fills that many bytes from its first element on, in any order of its axes; else 0. */
static int64_t bytes_without_gaps(const fp_plan *plan, fp_slot slot) {
    int64_t bytes = size_of(plan->operand[slot].type);
    uint64_t left = 0;
    FOR_AXES (a, plan) left |= extent_in(plan, slot, a) > 1 ? BIT(a) : 0;
    for (uint64_t before = 0; left != before;) {
        before = left;
        FOR_EACH (a, before)
            if (plan->axis[a].step[slot] == bytes) bytes *= extent_in(plan, slot, a), left ^= BIT(a);
    }
    return left ? 0 : bytes;
}

static void describe_operands(fp_plan *plan, const fp_request *request) {
    /* Any byte but 0 is true, which only copies and plain extremes can ignore. */
    const numerics *n = &plan->numerics;
    const bool as_bytes = n->kind == INDEXED || (n->kind == VALUES && n->op != OP_SUM && !plan->reduction.has_nodata);
    for (fp_slot slot = 0; slot < FP_OPERANDS; slot++) {
        const fp_type type = request->type[slot];
        const bool input = slot < FP_RESULT && type != FP_TYPES;
        plan->operand[slot] =
            (operand){input && !as_bytes ? type : stored_type(type), request->swapped[slot], false, 0};
        if (input && slot != FP_REGIONS) plan->operand[slot].bytes = bytes_without_gaps(plan, slot);
    }
}

/* Axes of length 1 are left out, but one axis is always pooled. */
void arrange_axes(fp_plan *plan, const fp_request *request) {
    const bool indexed = plan->numerics.kind == INDEXED;
    int order[request->rank];
    choose_order(request, indexed, order);
    FOR_AXES (i, request) add_axis(plan, request, order[i]);
    find_pooled(plan);
    if (!plan->pooled) {
        plan->axis[plan->rank++] = (plan_axis){regular(1, 1), regular(1, 1),
                                               .weight = indexed || plan->numerics.kind == ARGMAX, .piece = INT64_MAX};
        for (int moves = indexed ? 0 : plan->rank - 1; moves; moves--) move_axis_last(plan, 0);
        find_pooled(plan);
    }
    has_groups(&plan->axis[plan->row].window) ? merge_ids(plan) : merge_whole_planes(plan);
    if (plan->reduction.backward)
        FOR_AXES (a, plan) plan->axis[a].window = adjoint_of(plan->axis[a].window);
    describe_operands(plan, request);
}

/* The pass over all pooled axes, of the whole array or of its first tile. `slices` has room for the plan's rank. */
pass whole_pass(const fp_plan *plan, slice *slices, bool one_tile) {
    FOR_AXES (a, plan) {
        const fp_window *v = &plan->axis[a].window;
        slices[a] = (slice){.window = v, .count = v->count, .high = v->length};
        if (plan->pooled & BIT(a) || one_tile) aim(&slices[a], 0, one_tile ? plan->axis[a].tile : v->count);
    }
    return pass_over(plan, slices, plan->pooled, plan->numerics.op, plan->numerics.acc);
}
