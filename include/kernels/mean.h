/* Means of 2, 4 or 8 integers of 8 or 16 bits, rounded half to even, in one pass.
 *
 * Nothing is widened. Elements are added in pairs, as lanes of twice their size. The odd ones are also added alone, and
 * the difference is the sum of the even ones. Signed elements are raised to be unsigned. */
#pragma once

#include "common.h"

typedef struct {
    vec evens, odds;
} paired_sums;

/* Integers over 2 ** bits, rounded half to even. */
INLINE vec shifted_to_even(fp_type t, vec sum, int bits) {
    const vec odd = v_and(v_shift_right(t, sum, bits), v_splat(t, 1));
    return v_shift_right(t, v_add(t, v_add(t, sum, v_splat(t, ((uint64_t)1 << (bits - 1)) - 1)), odd), bits);
}

INLINE vec raised(fp_type t, vec v) { return is_signed(t) ? v_xor(v, v_splat(t, sign_bit(t))) : v; }

INLINE paired_sums sum_pairs(fp_type t, int taps, const char *p, const ptrdiff_t *offsets) {
    const fp_type pair = unsigned_of(2 * size_of(t));
    vec both = v_zero(), odds = v_zero();
    UNROLLED for (int j = 0; j < taps; j++) {
        vec v = raised(t, v_load(p + offsets[j]));
        V_HOLD(v);
        both = v_add(pair, both, v), odds = v_add(pair, odds, v_shift_right(pair, v, 8 * size_of(t)));
    }
    return (paired_sums){v_sub(pair, both, v_shift_left(pair, odds, 8 * size_of(t))), odds};
}

/* With `paired`, each tap stands for two neighbours, and results are two elements apart. */
INLINE vec mean_vector(fp_type t, bool paired, int taps, const char *p, const ptrdiff_t *offsets) {
    const fp_type pair = unsigned_of(2 * size_of(t));
    const int bits = __builtin_ctz(taps) + paired;
    const paired_sums a = sum_pairs(t, taps, p, offsets);
    if (!paired)
        return v_or(shifted_to_even(pair, a.evens, bits),
                    v_shift_left(pair, shifted_to_even(pair, a.odds, bits), 8 * size_of(t)));
    const paired_sums b = sum_pairs(t, taps, p + VECTOR_BYTES, offsets);
    return v_in_order(v_evens(unsigned_of(size_of(t)), shifted_to_even(pair, v_add(pair, a.evens, a.odds), bits),
                              shifted_to_even(pair, v_add(pair, b.evens, b.odds), bits)));
}

INLINE void mean_of(fp_type t, bool paired, int taps, sweep s) {
    ptrdiff_t offsets[DIRECT_TAPS];
    UNROLLED for (int j = 0; j < taps; j++) offsets[j] = s.offsets[j] - s.offsets[0];
    s.src += s.offsets[0];
    const ptrdiff_t ahead = lines_ahead(&s);
    FOR_LINES (at, s) {
        FOR_VECTORS (i, s.run * size_of(t), VECTOR_BYTES) {
            const char *src = at.src + (paired ? 2 * i : i);
            __asm__("" : "+r"(src));
            UNROLLED for (int j = 0; j < taps; j++) if (paired || j == 0 || j == taps - 1)
                prefetch_lines(src + offsets[j], ahead, VECTOR_BYTES << paired);
            v_store(at.dst + i, raised(t, mean_vector(t, paired, taps, src, offsets)));
        }
    }
}

/* Takes the place of `direct`, or of `pairwise`. */
INLINE void mean(fp_type t, bool paired, const sweep *s) {
    switch (paired ? 2 * s->taps : s->taps) {
    case 2: mean_of(t, paired, 2 >> paired, *s); break;
    case 4: mean_of(t, paired, 4 >> paired, *s); break;
    case 8: mean_of(t, paired, 8 >> paired, *s); break;
    default: assert(false);
    }
}
