/* The tiles of a plan that follows indices: groups of planes; or bands of one, for the sake of threads or of scratch;
 * or else some channels. See engine/bands.h. */
#include "engine/planner.h"

/* In rows of the result: the step and the span of a row of values, and what neighbouring bands share. */
typedef struct {
    fp_window rows; /* which rows of values reach each row of the result */
    int64_t step, span, shared;
} banding;

static banding banding_of(const fp_window *v) {
    if (v->kind == FP_ADAPTIVE) return (banding){adjoint_of(*v), 1, ceil_div(v->length, v->count) + 1, 1};
    const fp_window rows = {FP_ADJOINT, v->count, v->length, span_of(v), v->stride, 1, v->before, 0};
    return (banding){rows, v->stride, rows.kernel, max(rows.kernel - v->stride, v->before % v->stride)};
}

/* For about `count` bands. Beyond the `fewest`, there are only as many as pay. */
static int64_t band_height(banding b, int64_t count, int64_t fewest, bool sparse) {
    count = min(count, max(fewest, b.rows.count / max(1, BAND_OVERLAPS * b.shared)));
    const int64_t height = ceil_div(b.rows.count, count + (count > 1 ? count % 2 : 0));
    /* Two bands may share any rows, which costs little if the values are few. */
    if (sparse && b.span > height) return min(b.span, ceil_div(b.rows.count, 2));
    return ceil_div(max(b.span, height), b.step) * b.step;
}

static double tile_bytes(const state_plan *plan) {
    double bytes = (double)max(size_of(plan->state.acc), 4);
    FOR_AXES (a, plan) bytes *= (double)max(plan->axis[a].tile, inputs_of(&plan->axis[a].window, plan->axis[a].tile));
    return bytes;
}

static void shrink(plan_axis *axis, double times) { axis->tile = (int64_t)ceil(axis->tile / times); }

double cut_bands(state_plan *plan) {
    const budget limits = budget_of(&plan->tuning);
    const int first = first_of(plan->pooled);
    const bool scatters = plan->backward, holds_tiles = plan->copies || !scatters || plan->state.compensated;
    double cells = 1, values = 1;
    FOR_AXES (a, plan) {
        plan->axis[a].tile = plan->axis[a].window.count;
        cells *= (double)plan->axis[a].forward.length, values *= (double)plan->axis[a].forward.count;
    }
    const double work = cells * size_of(plan->source_type) + values * ELEMENT_WORK;
    const int wanted = tiles_for(limits, fmax(work, 3 * tile_bytes(plan)));
    const double limit = fmin(holds_tiles ? limits.near : limits.far, floor(tile_bytes(plan) / wanted));
    for (int a = 0; a < first; a++)
        shrink(&plan->axis[a], exp2(ceil(log2(fmax(1, tile_bytes(plan) / fmax(limit, 1))))));

    plan_axis *rows = &plan->axis[first];
    const int64_t planes = tile_count(plan),
                  for_scratch = holds_tiles ? (int64_t)fmin(tile_bytes(plan) / limits.far, 0x1p62) : 1;
    const int64_t count =
        max(for_scratch, wanted > 1 && (planes == 1 || planes == 3) ? max(2, wanted / 2 / planes) : 1);
    if (count > 1 && scatters && rows->forward.kind != FP_FRACTIONAL && !plan->strays && !plan->state.compensated) {
        const banding b = banding_of(&rows->forward);
        const int64_t height =
            band_height(b, count, max(for_scratch, 1 + (planes == 1)), cells >= SPARSE_CELLS * values);
        const double shared =
            fmin(1, (ceil_div(b.rows.count, height) - 1.0) * ceil_div(b.shared, b.step) / b.rows.length);
        const double saved = planes == 1 ? work : work / 2; /* at best, and less where threads have planes to share */
        if (height < b.rows.count &&
            (shared * values * SHARED_WORK < saved || (holds_tiles && tile_bytes(plan) > limits.most)))
            rows->window = b.rows, rows->tile = height;
    }
    for (int a = plan->row + 1; holds_tiles && a < plan->rank; a++)
        shrink(&plan->axis[a], ceil(tile_bytes(plan) / limits.most));
    return work;
}
