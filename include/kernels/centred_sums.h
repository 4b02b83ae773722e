/* What the kernels of moments share: sums of distances from a centre, and the test for values whose squares may leave
 * float64's range. */
#pragma once

#include "combine.h"
#include "moment_kernels.h"

INLINE vec plus(vec a, vec b) { return v_add(FP_F64, a, b); }
INLINE vec minus(vec a, vec b) { return v_sub(FP_F64, a, b); }
INLINE vec times(vec a, vec b) { return v_mul(FP_F64, a, b); }
INLINE vec times_plus(vec a, vec b, vec c) { return v_mul_add(FP_F64, a, b, c); }
INLINE vec number(double value) { return v_float(FP_F64, value); }

/* With weights the centre is the mean, and `sum` is its residual. */
typedef struct {
    vec count, centre, sum, squares;
    vec pairs; /* only with weights */
} centred_sums;

INLINE void move_centre(centred_sums *s, vec centre) {
    const vec back = minus(s->centre, centre);
    const vec sum = times_plus(s->count, back, s->sum);
    s->squares = times_plus(back, plus(s->sum, sum), s->squares);
    s->sum = sum;
    s->centre = centre;
}

INLINE vec mean_distance(centred_sums s) { return v_div(FP_F64, s.sum, v_max(FP_F64, number(1), s.count)); }

/* Orders magnitudes by the high words of their bits. Less 1, a zero wraps round to the highest; and with one more in
 * its exponent, what isn't finite turns negative. */
typedef struct {
    vec least, most;
} magnitude_range;

#define EXPONENT_STEP ((uint64_t)1 << 52)

INLINE magnitude_range empty_range(void) { return (magnitude_range){v_splat(FP_U64, UINT64_MAX), v_zero()}; }

INLINE void extend_range(magnitude_range *seen, vec values) {
    const vec magnitudes = v_and(values, v_splat(FP_U64, INT64_MAX));
    seen->least = v_min(FP_U32, seen->least, v_sub(FP_U64, magnitudes, v_splat(FP_U64, 1)));
    seen->most = v_max(FP_I32, seen->most, v_add(FP_U64, magnitudes, v_splat(FP_U64, EXPONENT_STEP)));
}

/* The two limits of the ordinary values count as extreme. */
INLINE bool holds_extremes(magnitude_range seen) {
    const vec below = v_splat(FP_U32, float_bits(FP_F64, LEAST_ORDINARY) >> 32);
    const vec above = v_splat(FP_U32, ((float_bits(FP_F64, MOST_ORDINARY) + EXPONENT_STEP) >> 32) - 1);
    const mask are_tiny = v_greater(FP_I32, below, v_min(FP_U32, v_odds(FP_U32, seen.least, seen.least), below));
    return m_any(m_or(are_tiny, v_greater(FP_I32, v_odds(FP_U32, seen.most, seen.most), above)));
}
