/* Moments of taps that have weights, and the variances that they give. A tap whose weight or value is extreme enters
 * as NaN, so its windows are taken again: each with the weights at a scale that suits its heaviest. */
#include "engine/moments.h"
#include "engine/states.h"

#define WEIGHT_BITS 60 /* ordinary weights lie within so many bits of 1 */
#define HEAVIEST 0x1p60
#define CAPPED 0x1p160     /* what heavier weights become in a lower band */
#define LEAST_DIVISOR 0x1p-300 /* below it, the weights beside the heaviest may have lost their digits */
#define WEIGHT_BANDS 9 /* of twice so many bits, on each side of the ordinary one */

typedef struct {
    int band;     /* weights are scaled from it to the ordinary one */
    double scale; /* of the values */
    double lightest; /* of the weights that have been fetched, before their scaling */
} scaling;

static int band_of(double weight) { return (int)floor_div(ilogb(weight) + WEIGHT_BITS, 2 * WEIGHT_BITS); }

/* Each element as the moments of itself. */
static box single_moments(worker *w, const reduction *r, const slice *slices) {
    const box elements = source_box(w, slices);
    const bool are_wide_integers = elements.type == FP_I64 || elements.type == FP_U64;
    const box moments = are_wide_integers ? split_integers(w, NULL, contiguous(w, elements, 0)) : new_moments(w, elements.dim);
    if (!are_wide_integers) {
        deliver(w, plane_of(moments, MEAN_PLANE), as_floats(w, elements));
        fill_scratch(w, plane_of(moments, SQUARES_PLANE), 0);
        fill_scratch(w, plane_of(moments, RESIDUAL_PLANE), 0);
    }
    fill_scratch(w, plane_of(moments, PAIRS_PLANE), 0);
    deliver(w, plane_of(moments, COUNT_PLANE), valid_weights(w, r, slices));
    return moments;
}

static bool is_ordinary(double value, double weight) {
    const double magnitude = fabs(value);
    const bool is_extreme = (magnitude > 0 && magnitude < LEAST_ORDINARY) || magnitude > MOST_ORDINARY;
    return !is_extreme && weight >= 1 / HEAVIEST && weight < HEAVIEST;
}

static box fetch_ordinary(worker *w, const reduction *r, const slice *slices) {
    const box moments = single_moments(w, r, slices);
    double *const values = plane_data(moments, MEAN_PLANE);
    double *const weights = plane_data(moments, COUNT_PLANE);
    double *const residuals = plane_data(moments, RESIDUAL_PLANE);
    const int64_t count = volume(w, moments.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        if (weights[i] == 0) {
            values[i] = 0;
            residuals[i] = 0;
        } else if (RARELY(!is_ordinary(values[i], weights[i]))) {
            w->has_doubts = true;
            w->has_suspect_weights |= !(weights[i] > 0 && weights[i] < INFINITY);
            values[i] = NAN;
            weights[i] = 1;
        }
    }
    spend(w, count);
    return moments;
}

/* The context is a scaling. */
static box fetch_scaled(worker *w, const reduction *r, const slice *slices) {
    scaling *const by = r->context;
    const box moments = single_moments(w, r, slices);
    double *const values = plane_data(moments, MEAN_PLANE);
    double *const weights = plane_data(moments, COUNT_PLANE);
    double *const residuals = plane_data(moments, RESIDUAL_PLANE);
    const int64_t count = volume(w, moments.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const double weight = by->band ? ldexp(weights[i], -2 * WEIGHT_BITS * by->band) : weights[i];
        const bool counts = weights[i] > 0;
        if (counts && weights[i] < by->lightest) by->lightest = weights[i];
        values[i] = !counts ? 0 : isinf(values[i]) ? NAN : values[i] * by->scale;
        residuals[i] = counts ? residuals[i] * by->scale : 0;
        weights[i] = !counts ? 0 : weight < CAPPED ? weight : CAPPED;
    }
    spend(w, 2 * count);
    return moments;
}

/* With W for the weights' sum, the sum of their squares is W * W - 2 * pairs. */
INLINE double divisor_at(box moments, double ddof, int64_t i) {
    const double weight = plane_data(moments, COUNT_PLANE)[i];
    return weight * (1 - ddof) + 2 * ddof * (plane_data(moments, PAIRS_PLANE)[i] / weight);
}

static box weighted_variances(worker *w, box moments, variance_rule rule) {
    const double *const squares = plane_data(moments, SQUARES_PLANE);
    const box results = new_box(w, moments.dim, FP_F64);
    const int64_t count = volume(w, results.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const double divisor = divisor_at(moments, rule.ddof, i);
        const double variance = squares[i] / divisor;
        ((double *)results.data)[i] = !(divisor > 0) ? NAN : rule.takes_root ? sqrt(variance) : variance;
    }
    spend(w, count);
    return results;
}

static void finish(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)slices;
    deliver(w, out, weighted_variances(w, state->values, o->variance));
}

static box scaled_moments(worker *w, slice *slices, scaling *by) {
    const reduction r = {MOMENTS, OP_SUM, FP_F64, fetch_scaled, .context = by};
    return reduce_alone(w, &r, slices);
}

/* The context has the band. */
static box variances_at_scale(worker *w, const output_plan *o, slice *slices, double scale, void *context) {
    scaling by = {*(const int *)context, scale, INFINITY};
    return weighted_variances(w, scaled_moments(w, slices, &by), o->variance);
}

/* The band of each window's heaviest weight. */
static int8_t *bands_of(worker *w, slice *slices, int64_t count) {
    const state heaviest = {VALUES, OP_MAX, FP_F64, .source = FP_F64, .enter = valid_weights};
    const char *const weights = contiguous(w, reduce_fallback(w, &heaviest, NULL, slices), 0).data;
    int8_t *const bands = TAKE(w, int8_t, count);
    for (int64_t i = 0; i < count; i++) {
        const double weight = read_float(FP_F64, weights + 8 * i);
        bands[i] = (int8_t)(weight > 0 && weight < INFINITY ? band_of(weight) : 0);
    }
    return bands;
}

/* Writes the variances of the band's windows. With a `ddof` of 1, a weight that dwarfs the others drops out of the
 * result, and they decide it. Such a window moves on to the next lower band. */
static void redo_band(worker *w, const output_plan *o, slice *slices, int band, int8_t *bands, box variances) {
    scaling by = {band, 1, INFINITY};
    const box moments = scaled_moments(w, slices, &by);
    const box own = weighted_variances(w, moments, o->variance);
    if (w->plan->source_type == FP_F64) mend_extreme_variances(w, o, slices, own, variances_at_scale, &band);
    const bool has_lower_band = o->variance.ddof == 1 && by.lightest < INFINITY && band_of(by.lightest) < band;
    const int64_t count = volume(w, own.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        if (bands[i] != band) continue;
        ((double *)variances.data)[i] = ((const double *)own.data)[i];
        if (has_lower_band && divisor_at(moments, 1, i) < LEAST_DIVISOR) bands[i]--;
    }
}

static void redo(worker *w, const output_plan *o, slice *slices, box results) {
    const int64_t count = volume(w, results.dim, 0);
    int8_t *const bands = bands_of(w, slices, count);
    const box variances = new_box(w, results.dim, FP_F64);
    const scratch_mark mark = w->scratch;
    for (int band = WEIGHT_BANDS; band >= -WEIGHT_BANDS; band--) {
        if (memchr(bands, band, count)) redo_band(w, o, slices, band, bands, variances);
        w->scratch = mark;
    }
    deliver(w, results, variances);
}

/* Up to a `ddof` of 1, the divisor is positive just where the taps are more than that. */
state weighted_moment_state(output_plan *o) {
    o->finish = finish;
    o->redo = redo;
    if (o->variance.ddof > 1) o->nan_below = 0;
    return (state){MOMENTS,
                   OP_SUM,
                   FP_F64,
                   .source = FP_F64,
                   .enter = fetch_ordinary,
                   .maps_results = true,
                   .keeps_order = true,
                   .has_residuals = true,
                   .has_pairs = true};
}
