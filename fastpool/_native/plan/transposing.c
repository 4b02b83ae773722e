/* Short rows leave vectors part empty. With an axis of planes moved behind the others, as if it were channels, each
 * lane has a plane instead. This prices both orders. */
#include "engine/planner.h"

/* Runs shorter than a vector stay apart in later passes, until they are copied one by one. */
static double passes_cost(const fp_plan *plan) {
    slice slices[plan->rank];
    pass p = whole_pass(plan, slices, false);
    double extents[plan->rank], total = 0;
    FOR_AXES (a, plan) extents[a] = (double)plan->axis[a].window.length;
    int apart = 0;
    for (const planned_pass *one = plan->pass; one < plan->pass + plan->passes; one++) {
        const double inputs = product(extents, 0, apart);
        FOR_EACH (a, one->axes) extents[a] = (double)plan->axis[a].window.count;
        if (apart && pays_to_close_up(inputs, product(extents, 0, apart))) total += SHORT_RUN_COPY * inputs, apart = 0;
        const int last = last_of(p.axes = one->axes), inner = one->method->along_row ? last : (int)max(last + 1, apart);
        const double lines = product(extents, 0, inner), run = product(extents, inner, plan->rank);
        const double each = one->method->along_row ? cost_of(one->method, &p, (double)p.pixel)
                                                   : cost_of(one->method, &p, run) / extents[last];
        total += lines * (LINE + each * PASS_SCALE * (plan->kernels->vector_bytes == WIDE_BYTES ? WIDE_VECTOR : 1));
        apart = !one->needs.packs && run < p.lanes ? inner : 0;
    }
    return total + (apart ? SHORT_RUN_COPY * product(extents, 0, apart) : 0);
}

static double plane_size(const fp_plan *plan, int first, int end) {
    double size = 1;
    for (int a = first; a < end; a++) size *= (double)max(plan->axis[a].window.length, plan->axis[a].window.count);
    return size;
}

/* Of a transposed plan: the planes that fill whole vectors, and the bytes that one of them takes. */
int64_t min_plane_group(const fp_plan *plan, double *plane_bytes) {
    const int size = size_of(plan->numerics.acc);
    *plane_bytes = plane_size(plan, 0, plan->rank - 1) * size * (plan->numerics.kind == ARGMAX ? 2 : 1);
    return max(PLANE_GROUP / size, plan->kernels->vector_bytes / size_of(plan->operand[FP_FIRST].type));
}

static double transposed_cost(const fp_plan *plan) {
    const int size = size_of(plan->operand[FP_FIRST].type), acc_size = size_of(plan->numerics.acc);
    const bool indices = plan->numerics.kind == ARGMAX;
    double inputs = 1, outputs = 1, plane_bytes;
    FOR_AXES (a, plan) inputs *= (double)plan->axis[a].window.length, outputs *= (double)plan->axis[a].window.count;
    const double copying = (inputs + outputs) * size * TRANSPOSED_BYTE + inputs * TRANSPOSED_INPUT +
                           outputs * (TRANSPOSED_RESULT + indices * TRANSPOSED_INDEX) +
                           plan->axis[plan->rank - 1].window.count * TRANSPOSED_PLANE;
    const double widened = acc_size > size && !indices ? inputs * acc_size : 0;
    const int64_t planes = min(min_plane_group(plan, &plane_bytes), plan->axis[plan->rank - 1].window.count);
    return (passes_cost(plan) + copying + widened * WIDENED_BYTE) * (1 + planes * plane_bytes / CROWDED_GROUP);
}

/* Whether what the windows reach of a plane has no gaps. */
static bool reads_one_run(const fp_plan *plan, int first) {
    for (int a = first + 1; a < plan->rank; a++) {
        const fp_window *v = &plan->axis[a].window;
        if (v->kind == FP_REGULAR && overhang(v) < 0) return false;
    }
    return is_contiguous(plan, FP_FIRST, first);
}

/* `chosen` are the numerics from before the plan had passes. */
void consider_transposing(fp_plan *plan, const numerics *chosen) {
    const int first = first_of(plan->pooled);
    const fp_family family = plan->reduction.family;
    if (!first || !(is_plain(family) || family == FP_NORM) || plan->axis[first].window.kind == FP_FRACTIONAL ||
        !is_allowed(plan, ID_transpose))
        return;
    int planes = 0;
    for (int a = 1; a < first; a++) planes = plan->axis[a].window.count > plan->axis[planes].window.count ? a : planes;
    const bool forced = is_forced(plan, ID_transpose);
    /* One side of the copy must fill a vector, and a plane with gaps may not. */
    const int least = reads_one_run(plan, first) ? MIN_PLANES : plan->kernels->vector_bytes;
    const bool few = plan->axis[planes].window.count < least / size_of(plan->operand[FP_FIRST].type);
    if (plane_size(plan, first, plan->rank) > MAX_PLANE || (few && !forced)) return;

    plan_axis axes[plan->rank];
    planned_pass passes[plan->rank];
    fp_plan moved = *plan;
    moved.axis = memcpy(axes, plan->axis, sizeof axes), moved.pass = passes, moved.numerics = *chosen,
    moved.transposed = true;
    move_axis_last(&moved, planes);
    choose_passes(&moved);
    if (!forced && TRANSPOSE_MARGIN * transposed_cost(&moved) >= passes_cost(plan)) return;
    moved.axis = memcpy(plan->axis, axes, sizeof axes),
    moved.pass = memcpy(plan->pass, passes, moved.passes * sizeof *passes);
    *plan = moved;
}
