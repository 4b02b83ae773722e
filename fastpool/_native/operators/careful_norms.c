/* Lp norms and their gradient, one result at a time, for any data and any p. */
#include "engine/careful.h"

/* Below this p, a window with several taps that aren't 0 gives infinite gradients. Where such windows meet, the sign
 * follows from their counts of those taps and then from their geometric means, which a smaller p would round away. */
#define LEAST_TELLING_P 0x1p-32

double careful_norm(worker *w, const slice *slices, const int64_t *output, void *context) {
    (void)context;
    const double p = asked_of(w)->norm_type;
    const power_sum sum = sum_of_powers(w, slices, output, p);
    if (sum.ratios == 1) return (double)sum.largest; /* also where 1 / p overflows */
    return narrowed(wide_product(wide_of(sum.largest), wide_power(wide_of(sum.ratios), 1 / (real)p)));
}

/* gradient * (largest / norm) ** (p - 1), without the norm. */
static wide peak_gradient(worker *w, const slice *slices, const int64_t *output) {
    const double p = fmax(asked_of(w)->norm_type, LEAST_TELLING_P);
    const real gradient = element_of(w, operand_box(w, FP_GRADIENT, slices, OUTPUTS), output);
    const power_sum sum = sum_of_powers(w, slices, output, p);
    if (sum.ratios == 1 || gradient == 0) return wide_of(gradient);
    return wide_product(wide_of(gradient), wide_power(wide_of(sum.ratios), (1 - (real)p) / p));
}

double careful_peak_gradient(worker *w, const slice *slices, const int64_t *output, void *context) {
    (void)context;
    return narrowed(peak_gradient(w, slices, output));
}

double careful_peak_fraction(worker *w, const slice *slices, const int64_t *output, void *context) {
    (void)context;
    return (double)peak_gradient(w, slices, output).fraction;
}

double careful_peak_exponent(worker *w, const slice *slices, const int64_t *output, void *context) {
    (void)context;
    return (double)peak_gradient(w, slices, output).exponent;
}

/* The sum over the windows that hold x of gradient * sign(x) * (|x| / norm) ** (p - 1). */
double careful_gradient(worker *w, const slice *slices, const int64_t *output, void *context) {
    (void)context;
    const real power = (real)asked_of(w)->norm_type - 1;
    const real x = element_of(w, operand_box(w, FP_DATA, slices, OUTPUTS), output);
    const box gradients = window_of(w, operand_box(w, FP_GRADIENT, slices, INPUTS), slices, output);
    const box norms = window_of(w, operand_box(w, FP_NORMS, slices, INPUTS), slices, output);
    const bool has_exponents = has_input(w->plan, FP_EXPONENTS);
    box exponents = {0};
    if (has_exponents) exponents = window_of(w, operand_box(w, FP_EXPONENTS, slices, INPUTS), slices, output);
    if (x == 0 || !volume(w, norms.dim, 0)) return 0;
    int64_t *const at = origin(w);
    wide sum = wide_of(0);
    do {
        const wide slope = ratio_power(fabs(x), element_of(w, norms, at), power);
        const int64_t exponent = has_exponents ? (int64_t)element_of(w, exponents, at) : 0;
        sum = wide_sum(sum, wide_product(wide_scaled(element_of(w, gradients, at), exponent), slope));
    } while (advance(at, norms.dim, w->rank));
    return x < 0 ? -narrowed(sum) : narrowed(sum);
}
