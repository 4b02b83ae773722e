/* Elements times their weights. An element whose weight is 0, or that is an omitted NaN, gives 0. */
#pragma once

#include "common.h"
#include "region_kernels.h"

INLINE vec weights_at(fp_type t, bool has_one_weight, const char *weights, int64_t i) {
    return has_one_weight ? v_splat(t, read_bits(size_of(t), weights)) : v_load(weights + i * size_of(t));
}

INLINE vec unless_omitted(fp_type t, bool omits_nan, vec weights, vec x) {
    return omits_nan ? v_and(weights, v_mask_bits(t, v_equal(t, x, x))) : weights;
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

INLINE bool multiply_lines(fp_type t, bool gives_weights, bool has_one_weight, bool omits_nan, multiplying m) {
    const int size = size_of(t);
    mask any = m_none();
    for (int64_t line = 0; line < m.lines; line++) {
        const char *const values = m.values + line * m.value_step;
        const char *const weights = m.weights + line * m.weight_step;
        char *const dst = m.dst + line * m.run * size;
        FOR_VECTORS (i, m.run, lanes_of(t)) {
            const vec x = v_load(values + i * size);
            const vec own = unless_omitted(t, omits_nan, weights_at(t, has_one_weight, weights, i), x);
            if (gives_weights) {
                v_store(dst + i * size, own);
                continue;
            }
            prefetch(values + i * size, STREAM_AHEAD);
            if (!has_one_weight) prefetch(weights + i * size, STREAM_AHEAD);
            const vec products = v_mul(t, own, v_select(t, v_equal(t, own, v_zero()), v_zero(), x));
            const mask doubtful = are_doubtful(t, &m, own, x, products);
            any = m_or(any, doubtful);
            v_store(dst + i * size, v_select(t, doubtful, v_float(t, NAN), products));
        }
    }
    return m_any(any);
}

INLINE bool multiply(fp_type t, const multiplying *m) {
    assert(m->run >= lanes_of(t));
    if (m->has_one_weight)
        return m->omits_nan ? multiply_lines(t, false, true, true, *m) : multiply_lines(t, false, true, false, *m);
    return m->omits_nan ? multiply_lines(t, false, false, true, *m) : multiply_lines(t, false, false, false, *m);
}

INLINE bool keep_weights(fp_type t, const multiplying *m) {
    assert(m->run >= lanes_of(t));
    if (m->has_one_weight)
        return m->omits_nan ? multiply_lines(t, true, true, true, *m) : multiply_lines(t, true, true, false, *m);
    return m->omits_nan ? multiply_lines(t, true, false, true, *m) : multiply_lines(t, true, false, false, *m);
}
