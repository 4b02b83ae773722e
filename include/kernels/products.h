/* Elements times their weights. An element whose weight is 0, or that is an omitted NaN, gives 0. */
#pragma once

#include "common.h"
#include "region_kernels.h"

/* Taps that one pass over a line adds. Each is two streams, which may all fall into one set of L1. */
#define TAPS_AT_ONCE 4

/* What a loop is specialised for. */
typedef struct {
    fp_type type;
    bool has_one_weight, omits_nan;
} multiplier;

INLINE vec weights_at(multiplier k, const char *weights, int64_t i, vec x) {
    const fp_type t = k.type;
    const vec given = k.has_one_weight ? v_splat(t, read_bits(size_of(t), weights)) : v_load(weights + i * size_of(t));
    return k.omits_nan ? v_and(given, v_mask_bits(t, v_equal(t, x, x))) : given;
}

INLINE vec product_of(fp_type t, vec weights, vec x) {
    return v_mul(t, weights, v_and_not(x, v_mask_bits(t, v_equal(t, weights, v_zero()))));
}

/* The top bit of a lane is set if its weight is negative where `signs` has that bit, too heavy, or NaN. */
INLINE vec flag_bad_weights(fp_type t, vec weights, vec signs) {
    const fp_type bits = unsigned_of(size_of(t));
    const vec to_carry = v_splat(t, sign_bit(t) - float_bits(t, HEAVIEST_WEIGHT(t)));
    return v_or(v_and(weights, signs), v_add(bits, v_abs(t, weights), to_carry));
}

/* Adds those of its taps to a line's results. Returns flags for their weights, as `flag_bad_weights` does. */
INLINE vec add_taps(multiplier k, const multiplying *m, int64_t line, range taps, const ptrdiff_t ahead[2]) {
    const fp_type t = k.type;
    const int size = size_of(t);
    const vec signs = v_splat(t, m->takes_negative ? 0 : sign_bit(t));
    const char *const weights = m->weights + line * m->weight_step;
    /* The last vector may overlap the one before, so what it adds to is loaded first. */
    const ptrdiff_t last_place = ((line + 1) * m->run - lanes_of(t)) * size;
    const vec last_sum = taps.first && m->sums ? v_load(m->sums + last_place) : v_splat(t, sign_bit(t));
    const vec last_total = taps.first && m->totals ? v_load(m->totals + last_place) : v_zero();
    vec bad = v_zero();
    FOR_VECTORS (i, m->run, lanes_of(t)) {
        const char *const values = m->values + line * m->value_step + i * size;
        const ptrdiff_t place = (line * m->run + i) * size;
        const bool is_stored = taps.first && place != last_place;
        vec sum = is_stored && m->sums ? v_load(m->sums + place) : last_sum;
        vec total = is_stored && m->totals ? v_load(m->totals + place) : last_total;
        for (int64_t j = taps.first; j < taps.last; j++) {
            prefetch(values + j * m->value_tap, ahead[0]);
            if (!k.has_one_weight) prefetch(weights + j * m->weight_tap + i * size, ahead[1]);
            const vec x = v_load(values + j * m->value_tap);
            const vec own = weights_at(k, weights + j * m->weight_tap, i, x);
            bad = v_or(bad, flag_bad_weights(t, own, signs));
            sum = v_add(t, sum, product_of(t, own, x));
            total = v_add(t, total, own);
        }
        if (m->sums) v_store(m->sums + place, sum);
        if (m->totals) v_store(m->totals + place, total);
    }
    return bad;
}

INLINE bool multiply_lines(multiplier k, bool has_one_tap, multiplying m) {
    const int size = size_of(k.type);
    const int64_t taps = has_one_tap ? 1 : m.taps;
    /* Behind a short run lies a gap, and behind one of several taps the next, which is being read already. */
    const bool streams = has_one_tap && m.run * size >= STREAM_AHEAD;
    const int64_t lines = ceil_div(STREAM_AHEAD, m.run * taps * size);
    const ptrdiff_t ahead[] = {streams ? STREAM_AHEAD : lines * m.value_step,
                               streams ? STREAM_AHEAD : lines * m.weight_step};
    vec bad = v_zero();
    for (int64_t line = 0; line < m.lines; line++)
        for (int64_t j = 0; j < taps; j += TAPS_AT_ONCE)
            bad = v_or(bad, add_taps(k, &m, line, (range){j, min(j + TAPS_AT_ONCE, taps)}, ahead));
    return m_any(v_greater(signed_of(size), v_zero(), bad));
}

INLINE bool multiply_with(multiplier k, const multiplying *m) {
    return m->taps == 1 ? multiply_lines(k, true, *m) : multiply_lines(k, false, *m);
}

INLINE bool multiply(fp_type t, const multiplying *m) {
    assert(m->run >= lanes_of(t) && m->taps >= 1);
    if (m->has_one_weight && m->omits_nan) return multiply_with((multiplier){t, true, true}, m);
    if (m->has_one_weight) return multiply_with((multiplier){t, true, false}, m);
    if (m->omits_nan) return multiply_with((multiplier){t, false, true}, m);
    return multiply_with((multiplier){t, false, false}, m);
}

/* The lanes whose product can't be trusted. Comparisons with NaN are false. */
INLINE mask are_doubtful(fp_type t, const multiplying *m, vec weights, vec x, vec products) {
    const vec heaviest = v_float(t, HEAVIEST_WEIGHT(t));
    const vec least_normal = v_splat(t, fraction_mask(t) + 1);
    const vec as_unsigned = m->takes_negative ? v_abs(t, weights) : weights;
    const mask is_usable = m_and(v_greater(t, as_unsigned, v_zero()), v_greater(t, heaviest, as_unsigned));
    const mask has_lost_digits = m_and_not(v_greater(t, least_normal, v_abs(t, products)), v_equal(t, x, v_zero()));
    const mask all = v_equal(t, v_zero(), v_zero());
    return m_and_not(m_or(m_and_not(all, is_usable), has_lost_digits), v_equal(t, weights, v_zero()));
}

INLINE bool multiply_carefully(fp_type t, const multiplying *given) {
    const multiplying m = *given;
    const multiplier k = {t, m.has_one_weight, m.omits_nan};
    const int size = size_of(t);
    mask any = m_none();
    assert(m.run >= lanes_of(t) && m.taps >= 1);
    for (int64_t line = 0; line < m.lines; line++) {
        FOR_VECTORS (i, m.run, lanes_of(t)) {
            vec sum = v_splat(t, sign_bit(t));
            for (int64_t j = 0; j < m.taps; j++) {
                const vec x = v_load(m.values + line * m.value_step + j * m.value_tap + i * size);
                const vec own = weights_at(k, m.weights + line * m.weight_step + j * m.weight_tap, i, x);
                const vec products = product_of(t, own, x);
                const mask doubtful = are_doubtful(t, &m, own, x, products);
                any = m_or(any, doubtful);
                sum = v_add(t, sum, v_select(t, doubtful, v_float(t, NAN), products));
            }
            v_store(m.sums + (line * m.run + i) * size, sum);
        }
    }
    return m_any(any);
}
