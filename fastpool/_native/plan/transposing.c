/* Short rows leave vectors part empty. With an axis of planes moved behind the others, as if it were channels, each
 * lane has a plane instead. This prices both orders. */
#include "engine/planner.h"

/* The cost of all of a plan's passes. Runs shorter than a vector stay apart in later passes, until they are copied one
 * by one. */
static double passes_cost(const state_plan *plan) {
    slice slices[plan->rank];
    pass p = whole_pass(plan, slices, false);
    double extents[plan->rank];
    double total = 0;
    FOR_AXES (a, plan) extents[a] = (double)plan->axis[a].window.length;
    int apart = 0;
    for (const planned_pass *one = plan->pass; one < plan->pass + plan->passes; one++) {
        const double inputs = product(extents, 0, apart);
        FOR_EACH (a, one->axes) extents[a] = (double)plan->axis[a].window.count;
        if (apart && pays_to_close_up(inputs, product(extents, 0, apart))) {
            total += SHORT_RUN_COPY * inputs;
            apart = 0;
        }
        p.axes = one->axes;
        const int last = last_of(one->axes);
        const int inner = one->method->along_row ? last : (int)max(last + 1, apart);
        const double lines = product(extents, 0, inner);
        const double run = product(extents, inner, plan->rank);
        const double each = one->method->along_row ? cost_of(one->method, &p, (double)p.pixel)
                                                   : cost_of(one->method, &p, run) / extents[last];
        total += lines * (LINE + each * PASS_SCALE * (plan->kernels->vector_bytes == WIDE_BYTES ? WIDE_VECTOR : 1));
        apart = !one->needs.packs && run < p.lanes ? inner : 0;
    }
    return total + (apart ? SHORT_RUN_COPY * product(extents, 0, apart) : 0);
}

static double plane_size(const state_plan *plan, int first, int end) {
    double size = 1;
    for (int a = first; a < end; a++) size *= (double)max(plan->axis[a].window.length, plan->axis[a].window.count);
    return size;
}

/* Of a transposed plan: the planes that fill whole vectors, and the bytes that one of them takes. */
int64_t min_plane_group(const state_plan *plan, double *plane_bytes) {
    const int size = size_of(plan->state.acc);
    *plane_bytes = plane_size(plan, 0, plan->rank - 1) * size * (plan->state.kind == ARGMAX ? 2 : 1);
    return max(PLANE_GROUP / size, plan->kernels->vector_bytes / size_of(plan->source_type));
}

static double transposed_cost(const state_plan *plan) {
    const int size = size_of(plan->source_type);
    const int acc_size = size_of(plan->state.acc);
    const bool indices = plan->state.kind == ARGMAX;
    double inputs = 1;
    double outputs = 1;
    double plane_bytes;
    FOR_AXES (a, plan) {
        inputs *= (double)plan->axis[a].window.length;
        outputs *= (double)plan->axis[a].window.count;
    }
    const double copying = (inputs + outputs) * size * TRANSPOSED_BYTE + inputs * TRANSPOSED_INPUT +
                           outputs * (TRANSPOSED_RESULT + indices * TRANSPOSED_INDEX) +
                           plan->axis[plan->rank - 1].window.count * TRANSPOSED_PLANE;
    const double widened = acc_size > size && !indices ? inputs * acc_size : 0;
    const int64_t planes = min(min_plane_group(plan, &plane_bytes), plan->axis[plan->rank - 1].window.count);
    return (passes_cost(plan) + copying + widened * WIDENED_BYTE) * (1 + planes * plane_bytes / CROWDED_GROUP);
}

/* Whether what the windows reach of a plane has no gaps. */
static bool reads_one_run(const state_plan *plan, int first) {
    for (int a = first + 1; a < plan->rank; a++) {
        const fp_window *v = &plan->axis[a].window;
        if (v->kind == FP_REGULAR && overhang(v) < 0) return false;
    }
    return is_contiguous(plan, plan->source, first);
}

/* The axis in front of the pooled ones that has the most planes. */
static int most_planes(const state_plan *plan) {
    int best = 0;
    for (int a = 1; a < first_of(plan->pooled); a++)
        if (plan->axis[a].window.count > plan->axis[best].window.count) best = a;
    return best;
}

static bool can_transpose(const fp_plan *call) {
    const state_plan *const plan = call->states;
    const int first = first_of(plan->pooled);
    if (!first || plan->axis[first].window.kind == FP_FRACTIONAL || !is_allowed(plan, ID_transpose)) return false;
    FOR_STATES (s, call)
        if (s->state.keeps_order) return false;
    return plane_size(plan, first, plan->rank) <= MAX_PLANE;
}

/* One side of the copy must fill a vector, and a plane with gaps may not. */
static bool has_planes_enough(const state_plan *plan, int planes) {
    const int least_bytes = reads_one_run(plan, first_of(plan->pooled)) ? MIN_PLANES : plan->kernels->vector_bytes;
    return plan->axis[planes].window.count >= least_bytes / size_of(plan->source_type);
}

/* The first state decides for all. Only it has passes yet, and `unfused` is what it was before it got them. */
void consider_transposing(fp_plan *call, const state *unfused) {
    if (!can_transpose(call)) return;
    state_plan *const plan = call->states;
    const int planes = most_planes(plan);
    const bool forced = is_forced(plan, ID_transpose);
    if (!forced && !has_planes_enough(plan, planes)) return;

    plan_axis axes[plan->rank];
    planned_pass passes[plan->rank];
    state_plan moved = *plan;
    moved.state = *unfused;
    moved.axis = memcpy(axes, plan->axis, sizeof axes);
    moved.pass = passes;
    moved.transposed = true;
    move_axis_last(&moved, planes);
    choose_passes(&moved);
    if (!forced && TRANSPOSE_MARGIN * transposed_cost(&moved) >= passes_cost(plan)) return;

    moved.axis = memcpy(plan->axis, axes, sizeof axes);
    moved.pass = memcpy(plan->pass, passes, moved.passes * sizeof *passes);
    *plan = moved;
    for (state_plan *other = plan->next; other; other = other->next) {
        other->transposed = true;
        move_axis_last(other, planes);
    }
}
