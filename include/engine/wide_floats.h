/* Floats whose exponent is kept apart. A long double adds precision, but may have no more range than a double. */
#pragma once

#include <tgmath.h>

#include "types.h"

#ifndef FP_CAREFUL_FLOAT
#define FP_CAREFUL_FLOAT long double
#endif
typedef FP_CAREFUL_FLOAT real;

/* fraction * 2 ** exponent. A fraction that is 0 or isn't finite has any exponent. */
typedef struct {
    real fraction;
    int64_t exponent;
} wide;

real times_two_to(real x, int64_t exponent);
wide wide_scaled(real x, int64_t exponent);
wide wide_of(real x);
double narrowed(wide x);
wide wide_sum(wide a, wide b);
wide wide_product(wide a, wide b);
wide wide_quotient(wide a, wide b);
wide wide_root(wide x);
/* As C's pow has it. */
wide wide_power(wide x, real power);
/* (part / whole) ** power, for positive numbers. No power magnifies the rounding of a ratio that is near 1. */
wide ratio_power(real part, real whole, real power);
