/* What tells an index outside its window. A scatter follows it, but very many in one cell need a wider sum.
 *
 * An index less the position of its window's corner must be the offset of a tap. That needs no coordinates, so a vector
 * of indices takes a few subtractions. In return a few places beside a window pass too: see `most_unnoticed`. */
#include "engine/index_blocks.h"

#define AXIS_STEPS 64    /* enough to halve any count of taps down to one */
#define UNWRAPPED 0x1p30 /* positions whose sums and differences stay apart modulo 2**32 */

/* The taps that are allowed along an axis. Adaptive windows get one more, since `start_of` a sum of two outputs may be
 * one more than the sum of theirs. Of a window that isn't known, all that its place allows. */
static int64_t allowed_taps(const fp_window *v) {
    if (v->kind == FP_ADAPTIVE) return max_taps(v) + 1;
    return v->kind == FP_FRACTIONAL ? v->length - v->count + 1 : v->kernel;
}

static int64_t start_of(const fp_window *v, int64_t output) {
    if (v->kind == FP_ADAPTIVE) return taps_of(&(slice){.window = v, .high = v->length}, output).first;
    return v->kind == FP_FRACTIONAL ? output : output * v->stride - v->before;
}

/* A tap in the padding has the position of a place at the other end of the axis, so windows lie as if on a ring.
 * Adaptive ones go round it evenly. Regular ones leave a seam, and some may start a second lap. */
double most_unnoticed(const fp_window *v) {
    const double taps = (double)allowed_taps(v);
    if (v->kind == FP_FRACTIONAL) return fmin(taps, (double)v->count);
    if (v->kind == FP_ADAPTIVE) return ceil((taps + 1) / inputs_per_output(v));
    const double seams = (double)ceil_div(span_of(v), v->length);
    const double in_first_lap = fmin(taps, (double)ceil_div(span_of(v), v->stride) + seams);
    const double later_windows = (double)max(v->count - ceil_div(v->length, v->stride), 0);
    return in_first_lap + later_windows * seams;
}

/* What an axis adds to the position of a corner, modulo 2**32. Channels add nothing. */
static uint32_t corner_along(const worker *w, int a, int64_t output) {
    if (a > w->plan->row) return 0;
    const plan_axis *const axis = &w->plan->axis[a];
    return (uint32_t)start_of(&axis->forward, output) * (uint32_t)axis->weight;
}

/* The positions from a window's first allowed tap to its last. */
static double reach_of_taps(const state_plan *plan) {
    double reach = 1;
    FOR_EACH (a, plan->pooled) {
        const fp_window *const v = &plan->axis[a].forward;
        reach += (double)(allowed_taps(v) - 1) * (double)v->dilation * (double)plan->axis[a].weight;
    }
    return reach;
}

/* Whether all of those may pass, which needs no steps. Whole rows of values can then meet, so rows must be short. */
static bool may_allow_reach(const state_plan *plan) {
    const int outermost = first_of(plan->pooled);
    const plan_axis *const rows = &plan->axis[outermost];
    if (rows->forward.kind != FP_REGULAR || (double)rows->forward.length * (double)rows->weight > UNWRAPPED)
        return false;
    double meeting = ceil(reach_of_taps(plan) / (double)rows->forward.stride / (double)rows->weight);
    for (int a = outermost + 1; a <= plan->row; a++) meeting *= (double)plan->axis[a].forward.count;
    return meeting <= plan->state.stray_limit && reach_of_taps(plan) <= UNWRAPPED;
}

/* Each step halves the taps that are left, from the outermost axis on. Those of an undilated row are the rest. */
tap_offsets list_tap_offsets(worker *w) {
    const state_plan *const plan = w->plan;
    if (may_allow_reach(plan)) return (tap_offsets){.most_rest = (uint32_t)reach_of_taps(plan) - 1};
    uint32_t *const steps = TAKE(w, uint32_t, AXIS_STEPS * w->rank);
    tap_offsets offsets = {.steps = steps};
    for (int a = first_of(plan->pooled); a <= plan->row; a++) {
        const fp_window *const v = &plan->axis[a].forward;
        const uint32_t apart = (uint32_t)v->dilation * (uint32_t)plan->axis[a].weight;
        if (a == plan->row && v->dilation == 1) {
            offsets.most_rest = (uint32_t)min(allowed_taps(v) - 1, UINT32_MAX);
            break;
        }
        for (int64_t left = allowed_taps(v); left > 1; left -= left / 2)
            steps[offsets.step_count++] = (uint32_t)(left / 2) * apart;
    }
    return offsets;
}

/* Repeats the first `listed` corners for more outputs of an axis. */
static void extend_corners(const worker *w, uint32_t *corners, int64_t listed, int a, int64_t outputs) {
    const uint32_t origin = corner_along(w, a, 0);
    for (int64_t output = 1; output < outputs; output++) {
        const uint32_t shift = corner_along(w, a, output) - origin;
        uint32_t *const copy = corners + output * listed;
        for (int64_t i = 0; i < listed; i++) copy[i] = corners[i] + shift;
    }
}

const uint32_t *list_corners(worker *w, const index_blocks *blocks) {
    uint32_t *const corners = TAKE(w, uint32_t, blocks->height * blocks->behind);
    corners[0] = 0;
    int64_t listed = 1;
    for (int a = w->rank - 1; a >= blocks->axis; a--) {
        const int64_t outputs = a == blocks->axis ? blocks->height : blocks->extents[a].extent;
        extend_corners(w, corners, listed, a, outputs);
        listed *= outputs;
    }
    return corners;
}

uint32_t corner_at(const worker *w, const index_blocks *blocks, const int64_t *at) {
    uint32_t corner = 0;
    for (int a = first_of(w->plan->pooled); a <= w->plan->row; a++)
        corner += corner_along(w, a, blocks->slices[a].low + at[a]);
    return corner;
}
