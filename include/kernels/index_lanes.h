/* Indices and ids in the lanes of a vector. */
#pragma once

#include "common.h"

/* An index that doesn't fit the lanes becomes negative. */
INLINE vec load_indices(fp_type t, int index_size, const char *p) {
    if (index_size == size_of(t)) return v_load(p);
    if (index_size == 4) return v_load_widened(FP_I32, 8, p);
    vec a = v_load(p);
    vec b = v_load(p + VECTOR_BYTES);
    V_HOLD(a);
    V_HOLD(b);
    const mask fits = v_equal(t, v_odds(FP_U32, a, b), v_zero());
    return v_in_order(v_select(t, fits, v_evens(FP_U32, a, b), v_splat(t, UINT64_MAX)));
}

/* Of unsigned words. */
INLINE bool is_at_most(vec words, vec most) {
    return m_bits(FP_I32, v_equal(FP_I32, v_max(FP_U32, words, most), most)) == (1u << lanes_of(FP_I32)) - 1;
}
