/* The fallback of variances with weights. The weights are cut into bands of magnitude. Each band has moments of its
 * own, at scales that keep those in range, and a window's are then merged in floats without a limit to theirs. */
#include "engine/moments.h"
#include "engine/states.h"
#include "engine/wide_floats.h"

#define BAND_BITS (2 * ORDINARY_WEIGHT_BITS)
#define SIDE_BANDS 9           /* on each side of the ordinary one */
#define VALUE_BITS 600         /* by which extreme values are moved */
#define LEAST_SQUARES 0x1p-700 /* below it, some may have underflowed */

typedef struct {
    int band;
    int shift; /* bits, of the values */
    /* What the fetches have met. */
    uint32_t bands;
    bool has_extremes;
} scaling;

static int band_of(double weight) { return (int)floor_div(ilogb(weight) + ORDINARY_WEIGHT_BITS, BAND_BITS); }

/* The context is a scaling. */
static box fetch_band(worker *w, const reduction *r, const slice *slices) {
    scaling *const by = r->context;
    const box moments = single_moments(w, r, slices);
    double *const values = plane_data(moments, MEAN_PLANE);
    double *const weights = plane_data(moments, COUNT_PLANE);
    double *const residuals = plane_data(moments, RESIDUAL_PLANE);
    const double scale = ldexp(1.0, by->shift);
    const int64_t count = volume(w, moments.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const bool is_valid = weights[i] > 0 && weights[i] < INFINITY;
        const int band = is_valid ? band_of(weights[i]) : 0;
        const bool counts = is_valid && band == by->band;
        by->bands |= 1u << (band + SIDE_BANDS);
        by->has_extremes |= counts && is_extreme(values[i]);
        values[i] = !counts ? 0 : isinf(values[i] * scale) ? NAN : values[i] * scale;
        residuals[i] = counts ? residuals[i] * scale : 0;
        weights[i] = counts ? ldexp(weights[i], -BAND_BITS * band) : 0;
        spend(w, 4);
    }
    return moments;
}

static box band_moments(worker *w, slice *slices, scaling *by, int shift) {
    by->shift = shift;
    const reduction r = {MOMENTS, OP_SUM, FP_F64, fetch_band, .context = by};
    return reduce_alone(w, &r, slices);
}

typedef struct {
    wide weight, squares, pairs;
    double mean, residual;
} wide_moments;

static wide_moments unscaled(box moments, int64_t i, int band, int shift) {
    const int weight_bits = BAND_BITS * band;
    return (wide_moments){wide_scaled(plane_data(moments, COUNT_PLANE)[i], weight_bits),
                          wide_scaled(plane_data(moments, SQUARES_PLANE)[i], weight_bits - 2 * shift),
                          wide_scaled(plane_data(moments, PAIRS_PLANE)[i], 2 * weight_bits),
                          ldexp(plane_data(moments, MEAN_PLANE)[i], -shift),
                          ldexp(plane_data(moments, RESIDUAL_PLANE)[i], -shift)};
}

/* As `weighted_join` in kernels/moments.h. */
static wide_moments merged(wide_moments a, wide_moments b) {
    if (a.weight.fraction == 0) return b;
    if (b.weight.fraction == 0) return a;
    if (narrowed(wide_quotient(b.weight, a.weight)) > 1) return merged(b, a);
    const wide between_means = wide_sum(wide_of(b.mean), wide_of(-a.mean));
    const wide distance = wide_sum(between_means, wide_of(b.residual - a.residual));
    const wide weight = wide_sum(a.weight, b.weight);
    const wide step = wide_product(distance, wide_quotient(b.weight, weight));
    const wide between = wide_product(wide_product(step, a.weight), distance);
    const double shift = a.residual + narrowed(step);
    const double mean = a.mean + shift;
    return (wide_moments){weight, wide_sum(wide_sum(a.squares, b.squares), between),
                          wide_sum(wide_sum(a.pairs, b.pairs), wide_product(a.weight, b.weight)), mean,
                          shift - (mean - a.mean)};
}

/* Each window takes the band's moments at the scale that holds its squares. */
static void merge_band(worker *w, slice *slices, scaling *by, wide_moments *total) {
    by->has_extremes = false;
    const box plain = band_moments(w, slices, by, 0);
    const box shrunk = by->has_extremes ? band_moments(w, slices, by, -VALUE_BITS) : plain;
    const box grown = by->has_extremes ? band_moments(w, slices, by, VALUE_BITS) : plain;
    const int64_t count = volume(w, plain.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        spend(w, 32);
        if (plane_data(plain, COUNT_PLANE)[i] == 0) continue;
        const double squares = plane_data(plain, SQUARES_PLANE)[i];
        const bool shrinks = by->has_extremes && !(squares < INFINITY);
        const bool grows =
            by->has_extremes && squares < LEAST_SQUARES && plane_data(grown, SQUARES_PLANE)[i] < INFINITY;
        const box own = shrinks ? shrunk : grows ? grown : plain;
        total[i] = merged(total[i], unscaled(own, i, by->band, shrinks ? -VALUE_BITS : grows ? VALUE_BITS : 0));
    }
}

static double variance_of(wide_moments m, variance_rule rule) {
    const wide of_pairs = wide_product(wide_of(2 * rule.ddof), wide_quotient(m.pairs, m.weight));
    const wide divisor = wide_sum(wide_product(m.weight, wide_of(1 - rule.ddof)), of_pairs);
    if (!(divisor.fraction > 0)) return NAN;
    const wide variance = wide_quotient(m.squares, divisor);
    return narrowed(rule.takes_root ? wide_root(variance) : variance);
}

void redo_weighted_variances(worker *w, const output_plan *o, slice *slices, box results) {
    const int64_t count = volume(w, results.dim, 0);
    wide_moments *const total = memset(TAKE(w, wide_moments, count), 0, count * sizeof(wide_moments));
    const scratch_mark mark = w->scratch;
    scaling by = {0};
    merge_band(w, slices, &by, total); /* which finds out about the others */
    for (by.band = -SIDE_BANDS; by.band <= SIDE_BANDS; by.band++) {
        w->scratch = mark;
        if (by.band && by.bands >> (by.band + SIDE_BANDS) & 1) merge_band(w, slices, &by, total);
    }
    const box variances = new_box(w, results.dim, FP_F64);
    for (int64_t i = 0; i < count; i++) {
        ((double *)variances.data)[i] = variance_of(total[i], o->variance);
        spend(w, 16);
    }
    ran(w, ID_scaled_moments);
    deliver(w, results, variances);
}
