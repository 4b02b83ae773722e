/* Lp norms and their gradient, one result at a time: the last resort, which serves any data and any p. A long double
 * adds precision, but may have no more range than a double. */
#include <float.h>
#include <tgmath.h>

#include "engine/operators.h"

#ifndef FP_CAREFUL_FLOAT
#define FP_CAREFUL_FLOAT long double
#endif
typedef FP_CAREFUL_FLOAT real;

/* (part / whole) ** power, also where that ratio would underflow. */
static real ratio_power(real part, real whole, real power) {
    return part / whole >= DBL_MIN ? pow(part / whole, power) : pow(sqrt(sqrt(part)) / sqrt(sqrt(whole)), 4 * power);
}

static real element_of(worker *w, box b, const int64_t *at) {
    spend(w, CAREFUL_TAP / 2);
    const int size = size_of(b.type);
    uint64_t bits = read_bits(size, address(b, at, w->rank));
    if (b.swapped) bits = swapped_bits(size, bits);
    return is_half(b.type) ? half_value(b.type, bits) : read_float(b.type, &bits);
}

/* One window's norm. It is scaled by the largest magnitude, so that only the result itself can overflow. */
double careful_norm(worker *w, const slice *slices, const int64_t *output) {
    const box taps = window_of(w, operand_box(w, FP_DATA, slices, INPUTS), slices, output);
    int64_t *at = origin(w);
    real largest = 0;
    real sum = 0;
    real lost = 0;
    do {
        const real magnitude = fabs(element_of(w, taps, at));
        if (magnitude > largest || isnan(magnitude)) largest = magnitude;
    } while (advance(at, taps.dim, w->rank));
    if (largest == 0 || !isfinite(largest)) return largest;
    const real negligible = largest * exp2(-128 / asked_of(w)->norm_type);
    do { /* Kahan's summation */
        if (fabs(element_of(w, taps, at)) < negligible) continue;
        const real term = ratio_power(fabs(element_of(w, taps, at)), largest, asked_of(w)->norm_type) - lost;
        const real next = sum + term;
        lost = next - sum - term;
        sum = next;
    } while (advance(at, taps.dim, w->rank));
    const real root = pow(sum, 1 / (4 * (real)asked_of(w)->norm_type)); /* whose fourth power alone may overflow */
    return (double)(largest * root * root * root * root);
}

/* The sum over the windows that hold x of gradient * sign(x) * (|x| / norm) ** (p - 1). */
double careful_gradient(worker *w, const slice *slices, const int64_t *output) {
    const real x = element_of(w, operand_box(w, FP_DATA, slices, OUTPUTS), output);
    const box gradients = window_of(w, operand_box(w, FP_GRADIENT, slices, INPUTS), slices, output);
    const box norms = window_of(w, operand_box(w, FP_NORMS, slices, INPUTS), slices, output);
    if (x == 0 || !volume(w, norms.dim, 0)) return 0;
    int64_t *at = origin(w);
    real sum = 0;
    do
        sum += element_of(w, gradients, at) *
               ratio_power(fabs(x), element_of(w, norms, at), (real)asked_of(w)->norm_type - 1);
    while (advance(at, norms.dim, w->rank));
    return x < 0 ? -sum : sum;
}

/* Writes the results for which `wanted` isn't 0, in row-major order; or all, if it is NULL. */
void redo_carefully(worker *w, const slice *slices, box results, const double *wanted, careful_result *one) {
    int64_t *at = origin(w);
    const scratch_mark mark = w->scratch;
    int64_t i = -1;
    do {
        i++;
        if (wanted && wanted[i] == 0) continue;
        ran(w, ID_careful_norm);
        write_bits(size_of(results.type), address(results, at, w->rank), float_bits(results.type, one(w, slices, at)));
        w->scratch = mark;
    } while (advance(at, results.dim, w->rank));
}
