/* Arithmetic on floats whose exponent is kept apart, so that nothing overflows or underflows before it is narrowed. */
#include "engine/wide_floats.h"

#define FAR_EXPONENT 0x1p44 /* beyond any that a result's sign depends on: see LEAST_TELLING_P */
#define PAST_ANY_RANGE (1 << 20)

real times_two_to(real x, int64_t exponent) {
    return ldexp(x, (int)max(min(exponent, PAST_ANY_RANGE), -PAST_ANY_RANGE));
}

wide wide_scaled(real x, int64_t exponent) {
    int own = 0;
    const real fraction = isfinite(x) ? frexp(x, &own) : x;
    return (wide){fraction, exponent + own};
}

wide wide_of(real x) { return wide_scaled(x, 0); }

double narrowed(wide x) { return (double)times_two_to(x.fraction, x.exponent); }

wide wide_sum(wide a, wide b) {
    if (a.fraction == 0) return b;
    if (b.fraction == 0) return a;
    const int64_t exponent = max(a.exponent, b.exponent);
    const real sum = times_two_to(a.fraction, a.exponent - exponent) + times_two_to(b.fraction, b.exponent - exponent);
    return wide_scaled(sum, exponent);
}

wide wide_product(wide a, wide b) { return wide_scaled(a.fraction * b.fraction, a.exponent + b.exponent); }

wide wide_quotient(wide a, wide b) { return wide_scaled(a.fraction / b.fraction, a.exponent - b.exponent); }

wide wide_root(wide x) {
    const int odd = x.exponent & 1;
    return wide_scaled(sqrt(ldexp(x.fraction, odd)), (x.exponent - odd) / 2);
}

static wide two_to_the(real logarithm) {
    if (!isfinite(logarithm)) return wide_of(exp2(logarithm));
    if (fabs(logarithm) > FAR_EXPONENT) logarithm = copysign(FAR_EXPONENT, logarithm);
    const int64_t whole = (int64_t)(double)logarithm;
    return wide_scaled(exp2(logarithm - whole), whole);
}

wide wide_power(wide x, real power) {
    if (x.fraction == 0 || !isfinite(x.fraction)) return wide_of(pow(x.fraction, power));
    const real magnitude = fabs(x.fraction);
    /* Between 1 and 2, the two parts of the logarithm would cancel. */
    const real logarithm = x.exponent == 1 ? log2(2 * magnitude) : x.exponent + log2(magnitude);
    wide result = two_to_the(power * logarithm);
    if (x.fraction < 0) result.fraction *= pow((real)-1, power);
    return result;
}

wide ratio_power(real part, real whole, real power) {
    const bool is_difference_exact = part >= whole / 2 && part / 2 <= whole;
    if (is_difference_exact) return two_to_the(power * (log1p((part - whole) / whole) / log((real)2)));
    return wide_power(wide_quotient(wide_of(part), wide_of(whole)), power);
}
