/* The fallback of sums with weights. A product of two float64s has twice their range, so the products are cut into
 * three bands of magnitude. Each band is summed apart, at a scale that keeps it in range. */
#include "engine/states.h"

#define BAND_EDGE 0x1p900 /* and its reciprocal, between which products keep their scale */
#define BAND_SHIFT 1500   /* bits by which the others are moved */

enum { LOW_BAND, MIDDLE_BAND, HIGH_BAND };

typedef struct {
    weight_factor factor;
    int band;
    bool has_terms[BANDS]; /* as far as they are known */
} banding;

static int band_of(double weight, double factor) {
    if (weight == 0 || factor == 0 || !isfinite(weight) || !isfinite(factor)) return MIDDLE_BAND;
    const double product = fabs(weight * factor);
    return product > BAND_EDGE ? HIGH_BAND : product < 1 / BAND_EDGE ? LOW_BAND : MIDDLE_BAND;
}

static int exponent_of(int band) { return (band - MIDDLE_BAND) * BAND_SHIFT; }

static double scaled_product(double weight, double factor, int band) {
    if (band == MIDDLE_BAND) return weight == 0 ? 0 : weight * factor;
    int exponents[2];
    const double fraction = frexp(weight, &exponents[0]) * frexp(factor, &exponents[1]);
    return ldexp(fraction, exponents[0] + exponents[1] - exponent_of(band));
}

static box fetch_band(worker *w, const reduction *r, const slice *slices) {
    banding *const job = r->context;
    const box terms = gathered(w, valid_weights(w, r, slices));
    double *const term = (double *)terms.data;
    const double *factors = term;
    if (job->factor == TIMES_VALUE) factors = (const double *)new_floats(w, source_box(w, slices), FP_F64).data;
    const int64_t count = volume(w, terms.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const double factor = job->factor == TIMES_ONE ? 1 : factors[i];
        const int band = band_of(term[i], factor);
        job->has_terms[band] = true;
        term[i] = band == job->band ? scaled_product(term[i], factor, band) : 0;
        spend(w, 1);
    }
    return terms;
}

banded_sums sum_in_bands(worker *w, slice *slices, weight_factor factor) {
    const bool are_shared = w->call_plan->windows->weighs_taps;
    const state s = {VALUES, OP_SUM, FP_F64, .source = FP_F64, .enter = fetch_band, .weighted = are_shared};
    static const int order[BANDS] = {MIDDLE_BAND, LOW_BAND, HIGH_BAND}; /* the first finds out about the others */
    banding job = {factor, .has_terms[MIDDLE_BAND] = true};
    banded_sums sums = {0};
    for (int i = 0; i < BANDS; i++) {
        job.band = order[i];
        if (!job.has_terms[job.band]) continue;
        sums.band[job.band] = (const double *)contiguous(w, reduce_fallback(w, &s, &job, slices), 0).data;
    }
    ran(w, ID_banded_sums);
    return sums;
}

scaled_number banded_sum_at(banded_sums sums, int64_t i) {
    int band = HIGH_BAND;
    while (band > LOW_BAND && !(sums.band[band] && sums.band[band][i] != 0)) band--;
    double sum = sums.band[band] ? sums.band[band][i] : 0;
    if (band > LOW_BAND && sums.band[band - 1]) sum += ldexp(sums.band[band - 1][i], -BAND_SHIFT);
    int exponent = 0;
    const double fraction = isfinite(sum) ? frexp(sum, &exponent) : sum;
    return (scaled_number){fraction, exponent + exponent_of(band)};
}
