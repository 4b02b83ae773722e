/* Moments of taps that have weights, and the variances that they give. A tap whose weight or value is extreme enters
 * as NaN, so its windows are taken again: see banded_moments.c. */
#include "engine/moments.h"
#include "engine/states.h"

#define HEAVIEST ((double)BIT(ORDINARY_WEIGHT_BITS))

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
        } else if (RARELY(is_extreme(values[i]) || !(weights[i] >= 1 / HEAVIEST && weights[i] < HEAVIEST))) {
            w->has_doubts = true;
            w->has_suspect_weights |= !(weights[i] > 0 && weights[i] < INFINITY);
            values[i] = NAN;
            weights[i] = 1;
        }
    }
    spend(w, count);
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

/* Up to a `ddof` of 1, the divisor is positive just where the taps are more than that. */
state weighted_moment_state(output_plan *o) {
    o->finish = finish;
    o->redo = redo_weighted_variances;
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
