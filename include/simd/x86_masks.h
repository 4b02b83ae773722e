/* Masks before AVX-512: vectors whose lanes are all ones or all zeros. The includer defines COMPARE_FLOATS. */

typedef vec mask;

#define COMPARE_INTEGERS(name)                                                                                         \
    (size_of(t) == 1   ? X(name##_epi8)(a, b)                                                                          \
     : size_of(t) == 2 ? X(name##_epi16)(a, b)                                                                         \
     : size_of(t) == 4 ? X(name##_epi32)(a, b)                                                                         \
                       : X(name##_epi64)(a, b))

INLINE mask v_equal(fp_type t, vec a, vec b) {
    return is_float(t) ? COMPARE_FLOATS(cmpeq, _CMP_EQ_OQ) : COMPARE_INTEGERS(cmpeq);
}
INLINE mask v_greater(fp_type t, vec a, vec b) {
    return is_float(t) ? COMPARE_FLOATS(cmpgt, _CMP_GT_OQ) : COMPARE_INTEGERS(cmpgt);
}
INLINE mask v_either_nan(fp_type t, vec a, vec b) { return COMPARE_FLOATS(cmpunord, _CMP_UNORD_Q); }
INLINE mask m_and(mask a, mask b) { return v_and(a, b); }
INLINE mask m_or(mask a, mask b) { return v_or(a, b); }
INLINE mask m_and_not(mask a, mask b) { return v_and_not(a, b); }
INLINE mask m_none(void) { return WHOLE(setzero)(); }
INLINE bool m_any(mask m) { return X(movemask_epi8)(m) != 0; }
INLINE vec v_mask_bits(fp_type t, mask m) { return (void)t, m; }
INLINE vec v_select(fp_type t, mask m, vec yes, vec no) {
    return size_of(t) < 4 ? X(blendv_epi8)(no, yes, m) : (vec)X(blendv_ps)((floats)no, (floats)yes, (floats)m);
}
INLINE vec v_keep_nan(fp_type t, vec v, vec a, vec b) { return v_or(v, v_either_nan(t, a, b)); }

INLINE mask greater_64(fp_type t, vec a, vec b) {
    const vec flip = v_splat(t, is_signed(t) ? 0 : sign_bit(t));
    return v_greater(FP_I64, v_xor(a, flip), v_xor(b, flip));
}
INLINE vec max_64(fp_type t, vec a, vec b) { return v_select(t, greater_64(t, a, b), a, b); }
INLINE vec min_64(fp_type t, vec a, vec b) { return v_select(t, greater_64(t, a, b), b, a); }
