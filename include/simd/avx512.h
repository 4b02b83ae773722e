/* The vector layer for AVX-512 F, BW, VL and DQ. scalar.h documents the operations. */
#pragma once

#define VECTOR_BYTES 64
#include "x86.h"

/* A field per lane size, the others being constant zeros: one common type would leave the mask registers. */
typedef struct {
    __mmask64 of8;
    __mmask32 of16;
    __mmask16 of32;
    __mmask8 of64;
} mask;

#define COMPARE_FLOATS(predicate)                                                                                      \
    (t == FP_F32 ? (mask){.of32 = _mm512_cmp_ps_mask((floats)a, (floats)b, predicate)}                                 \
                 : (mask){.of64 = _mm512_cmp_pd_mask((doubles)a, (doubles)b, predicate)})
#define COMPARE_INTEGERS(name)                                                                                         \
    (size_of(t) == 1   ? (mask){.of8 = X(name##_epi8_mask)(a, b)}                                                      \
     : size_of(t) == 2 ? (mask){.of16 = X(name##_epi16_mask)(a, b)}                                                    \
     : size_of(t) == 4 ? (mask){.of32 = X(name##_epi32_mask)(a, b)}                                                    \
                       : (mask){.of64 = X(name##_epi64_mask)(a, b)})
#define FIELDWISE(op)                                                                                                  \
    (mask) { a.of8 op b.of8, a.of16 op b.of16, a.of32 op b.of32, a.of64 op b.of64 }

INLINE mask v_equal(fp_type t, vec a, vec b) {
    return is_float(t) ? COMPARE_FLOATS(_CMP_EQ_OQ) : COMPARE_INTEGERS(cmpeq);
}
INLINE mask v_greater(fp_type t, vec a, vec b) {
    return is_float(t) ? COMPARE_FLOATS(_CMP_GT_OQ) : COMPARE_INTEGERS(cmpgt);
}
INLINE mask v_either_nan(fp_type t, vec a, vec b) { return COMPARE_FLOATS(_CMP_UNORD_Q); }
INLINE mask m_and(mask a, mask b) { return FIELDWISE(&); }
INLINE mask m_or(mask a, mask b) { return FIELDWISE(|); }
INLINE mask m_and_not(mask a, mask b) { return FIELDWISE(&~); }
INLINE mask m_none(void) { return (mask){0, 0, 0, 0}; }
/* With `||`, GCC packs the fields into one word in order to test them. */
INLINE bool m_any(mask m) { return (m.of8 | m.of16 | m.of32 | m.of64) != 0; }
INLINE int m_count(fp_type t, mask m) { return (void)t, __builtin_popcountll(m.of8 | m.of16 | m.of32 | m.of64); }
INLINE uint64_t m_bits(fp_type t, mask m) { return (void)t, m.of8 | m.of16 | m.of32 | m.of64; }
INLINE vec v_select(fp_type t, mask m, vec yes, vec no) {
    return size_of(t) == 1   ? _mm512_mask_blend_epi8(m.of8, no, yes)
           : size_of(t) == 2 ? _mm512_mask_blend_epi16(m.of16, no, yes)
           : size_of(t) == 4 ? (vec)_mm512_mask_blend_ps(m.of32, (floats)no, (floats)yes)
                             : (vec)_mm512_mask_blend_pd(m.of64, (doubles)no, (doubles)yes);
}
INLINE vec v_mask_bits(fp_type t, mask m) { return v_select(t, m, v_splat(t, UINT64_MAX), v_splat(t, 0)); }
INLINE vec v_keep_nan(fp_type t, vec v, vec a, vec b) {
    return v_select(t, v_either_nan(t, a, b), v_splat(t, all_bits(t)), v);
}

INLINE vec max_64(fp_type t, vec a, vec b) { return t == FP_I64 ? _mm512_max_epi64(a, b) : _mm512_max_epu64(a, b); }
INLINE vec min_64(fp_type t, vec a, vec b) { return t == FP_I64 ? _mm512_min_epi64(a, b) : _mm512_min_epu64(a, b); }

INLINE void v_store_low(void *p, vec v, int bytes) {
    if (bytes == 32)
        _mm256_storeu_si256(p, _mm512_castsi512_si256(v));
    else
        store_up_to_16(p, _mm512_castsi512_si128(v), bytes);
}
INLINE vec v_load_blocks(const char *p, ptrdiff_t step) {
    vec v = _mm512_castsi128_si512(load_up_to_16(p, 16));
    v = _mm512_inserti32x4(v, load_up_to_16(p + step, 16), 1);
    v = _mm512_inserti32x4(v, load_up_to_16(p + 2 * step, 16), 2);
    return _mm512_inserti32x4(v, load_up_to_16(p + 3 * step, 16), 3);
}
INLINE void v_store_blocks(char *p, ptrdiff_t step, vec v) {
    v_store_low(p, v, 16), store_up_to_16(p + step, _mm512_extracti32x4_epi32(v, 1), 16);
    store_up_to_16(p + 2 * step, _mm512_extracti32x4_epi32(v, 2), 16);
    store_up_to_16(p + 3 * step, _mm512_extracti32x4_epi32(v, 3), 16);
}
INLINE vec v_mul_add(fp_type t, vec a, vec b, vec c) {
    return t == FP_F32 ? (vec)_mm512_fmadd_ps((floats)a, (floats)b, (floats)c)
                       : (vec)_mm512_fmadd_pd((doubles)a, (doubles)b, (doubles)c);
}
INLINE vec v_rough_rsqrt(vec a) { return (vec)_mm512_rsqrt14_ps((floats)a); }
INLINE vec v_in_order(vec v) { return _mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), v); }
INLINE vec v_load_f32_as_f64(const char *p) { return (vec)_mm512_cvtps_pd((__m256)LOAD_HALF(p)); }
INLINE void v_store_f64_as_f32(char *p, vec v) { _mm256_storeu_si256((void *)p, (__m256i)_mm512_cvtpd_ps((doubles)v)); }
INLINE vec v_load_f16_as_f32(const char *p) { return (vec)_mm512_cvtph_ps(LOAD_HALF(p)); }
INLINE void v_store_f32_as_f16(char *p, vec v) {
    _mm256_storeu_si256((void *)p, _mm512_cvtps_ph((floats)v, _MM_FROUND_TO_NEAREST_INT));
}
