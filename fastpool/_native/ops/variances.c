/* Tiles of variances and deviations. */
#include "engine/moments.h"
#include "engine/ops.h"

/* Brings float64's largest values among the ordinary ones, as its reciprocal does the least. */
#define SHRINK 0x1p-600

typedef struct {
    double scale;
    bool extremes; /* whether some value isn't ordinary */
} scaling;

static bool has_extremes(worker *w, box b) {
    int64_t run, *at = origin(w);
    int outer = run_of(w, b, 0, &run);
    if (8 * run < w->vector_bytes) outer = run_of(w, b = gathered(w, b), 0, &run);
    do
        if (w->kernels->moments->has_extremes(address(b, at, outer), run)) return true;
    while (advance(at, b.dim, outer));
    return false;
}

/* Floats in which only what is missing is NaN, if anything is. An infinity stands for a NaN that propagates. */
static box fetch_samples(worker *w, const reduction *r, const slice *slices) {
    const fp_reduction *asked = &w->plan->reduction;
    scaling *how = r->context;
    const box data = input_box(w, FP_FIRST, slices, INPUTS);
    box b = as_floats(w, data);
    if (is_masked(w) || asked->has_nodata) {
        const operands nans = {.in = {b}, .bits = highest_bits(b.type), .reduction = &(fp_reduction){.omit_nan = true}};
        if (is_float(data.type) && !asked->omit_nan) b = mapped(w, MAP_NEUTRALIZE, b.type, nans);
        b = filled(w, b, valid_flags(w, slices, data), float_bits(b.type, NAN));
    }
    if (how->scale != 1) {
        b = gathered(w, b);
        for (int64_t i = 0, count = volume(w, b.dim, 0); i < count; i++) ((double *)b.data)[i] *= how->scale;
    } else if (data.type == FP_F64) {
        how->extremes = how->extremes || has_extremes(w, b);
    }
    if (may_miss(w)) b.type = b.type == FP_F32 ? FP_F32_NAN_AS_0 : FP_F64_NAN_AS_0;
    return b;
}

static box finished(worker *w, box results, fp_type type) {
    if (!results.twin) return results;
    const box values = new_box(w, results.dim, type);
    return combine_moments(w, values, results, NULL), values;
}

static bool is_doubtful(double result, double scale) {
    return scale < 1 ? !(result < INFINITY) : result < LEAST_ORDINARY;
}

/* Takes the results again whose squares may have overflowed, or with the other scale, underflowed. */
static void rescale(worker *w, slice *slices, box results, double scale) {
    const fp_reduction *asked = &w->plan->reduction;
    const int64_t count = volume(w, results.dim, 0);
    double *const found = (double *)results.data;
    bool any = false;
    for (int64_t i = 0; i < count; i++) any |= is_doubtful(found[i], scale);
    if (!any) return;
    const scratch_mark mark = w->scratch;
    const reduction r = {MOMENTS, OP_SUM, FP_F64, fetch_samples, .context = &(scaling){scale, false}};
    const box moments = reduce_alone(w, &r, slices);
    const double *counts = (const double *)(moments.twin + plane_step(moments));
    const double *scaled = (const double *)finished(w, moments, FP_F64).data;
    for (int64_t i = 0; i < count; i++)
        if (is_doubtful(found[i], scale) && counts[i] >= (double)asked->min_count && scaled[i] < INFINITY)
            found[i] = scaled[i] / scale / (asked->family == FP_VARIANCE ? scale : 1);
    ran(w, ID_scaled_moments), w->scratch = mark;
}

void variance_tile(worker *w, slice *slices) {
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS);
    const bool wide = w->plan->operand[FP_FIRST].type == FP_F64;
    const box target = results_for(w, out, wide || out.type == FP_F64 ? FP_F64 : FP_F32);
    scaling how = {1, wide && w->call->phase == FP_MERGE_PARTS}; /* parts don't say what they met */
    const reduction r = {MOMENTS, OP_SUM, FP_F64, fetch_samples, .context = &how};
    box results = reduce(w, &r, slices, &target);
    if (only_reducing(w)) return;
    results = finished(w, results, target.type);
    if (how.extremes) {
        results = gathered(w, results);
        rescale(w, slices, results, SHRINK), rescale(w, slices, results, 1 / SHRINK);
    }
    deliver(w, out, results);
}
