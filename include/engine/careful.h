/* Results that are computed one at a time: the operators' last resort, which serves any data. A long double adds
 * precision, but may have no more range than a double, so the range comes from an exponent that is kept apart. */
#pragma once

#include <tgmath.h>

#include "engine/operators.h"

#ifndef FP_CAREFUL_FLOAT
#define FP_CAREFUL_FLOAT long double
#endif
typedef FP_CAREFUL_FLOAT real;

/* fraction * 2 ** exponent. A fraction that is 0 or isn't finite has any exponent. */
typedef struct {
    real fraction;
    int exponent;
} wide;

/* wide_floats.c */
wide wide_of(real x);
double narrowed(wide x);
wide wide_sum(wide a, wide b);
wide wide_product(wide a, wide b);
wide wide_quotient(wide a, wide b);
/* As C's pow has it. */
wide wide_power(wide x, real power);
/* (part / whole) ** power, for positive numbers. No power magnifies the rounding of a ratio that is near 1. */
wide ratio_power(real part, real whole, real power);

/* careful.c */
real element_of(worker *w, box b, const int64_t *at);

/* The sum of some magnitudes to a power, as largest ** power * ratios. */
typedef struct {
    real largest; /* NaN if any is */
    real ratios;  /* 1 if the largest is 0 or isn't finite */
} power_sum;

/* Of the data in the window of one of the slices' outputs. */
power_sum sum_of_powers(worker *w, const slice *slices, const int64_t *output, double power);
