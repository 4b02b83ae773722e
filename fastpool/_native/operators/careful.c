/* What the careful ways share: reading elements, summing a window's powers, and visiting a tile's results. */
#include "engine/careful.h"

real element_of(worker *w, box b, const int64_t *at) {
    spend(w, CAREFUL_TAP / 2);
    const int size = size_of(b.type);
    uint64_t bits = read_bits(size, address(b, at, w->rank));
    if (b.swapped) bits = swapped_bits(size, bits);
    return is_half(b.type) ? half_value(b.type, bits) : read_float(b.type, &bits);
}

/* For a ratio of at most 1. */
static real term_of(real part, real whole, double power) {
    if (power == 2) return part / whole * (part / whole);
    const wide term = ratio_power(part, whole, power);
    return times_two_to(term.fraction, term.exponent);
}

power_sum sum_of_powers(worker *w, const slice *slices, const int64_t *output, double power) {
    const box taps = window_of(w, operand_box(w, FP_DATA, slices, INPUTS), slices, output);
    int64_t *const at = origin(w);
    real largest = 0;
    do {
        const real magnitude = fabs(element_of(w, taps, at));
        if (magnitude > largest || isnan(magnitude)) largest = magnitude;
    } while (advance(at, taps.dim, w->rank));
    if (largest == 0 || !isfinite(largest)) return (power_sum){largest, 1};

    const real negligible = largest * exp2(-128 / power);
    real sum = 0;
    real lost = 0;
    do { /* Kahan's summation */
        const real magnitude = fabs(element_of(w, taps, at));
        if (magnitude < negligible) continue;
        const real term = term_of(magnitude, largest, power) - lost;
        const real next = sum + term;
        lost = next - sum - term;
        sum = next;
    } while (advance(at, taps.dim, w->rank));
    return (power_sum){largest, sum};
}

void redo_carefully(worker *w, const slice *slices, box results, const double *wanted, careful_result *one,
                    void *context) {
    int64_t *const at = origin(w);
    const scratch_mark mark = w->scratch;
    int64_t i = -1;
    do {
        i++;
        if (wanted && wanted[i] == 0) continue;
        ran(w, ID_careful_norm);
        const double result = one(w, slices, at, context);
        write_bits(size_of(results.type), address(results, at, w->rank), float_bits(results.type, result));
        w->scratch = mark;
    } while (advance(at, results.dim, w->rank));
}
