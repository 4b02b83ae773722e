/* The vector layer for AVX2 with FMA and F16C. scalar.h documents the operations. */
#pragma once

#define VECTOR_BYTES 32
#include "x86.h"

INLINE void v_store_low(void *p, vec v, int bytes) { store_up_to_16(p, _mm256_castsi256_si128(v), bytes); }
INLINE vec v_load_blocks(const char *p, ptrdiff_t step) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(LOAD_HALF(p)), LOAD_HALF(p + step), 1);
}
INLINE void v_store_blocks(char *p, ptrdiff_t step, vec v) {
    v_store_low(p, v, 16), store_up_to_16(p + step, _mm256_extracti128_si256(v, 1), 16);
}
INLINE vec v_mul_add(fp_type t, vec a, vec b, vec c) {
    return t == FP_F32 ? (vec)_mm256_fmadd_ps((floats)a, (floats)b, (floats)c)
                       : (vec)_mm256_fmadd_pd((doubles)a, (doubles)b, (doubles)c);
}
INLINE vec v_rough_rsqrt(vec a) { return (vec)_mm256_rsqrt_ps((floats)a); }
INLINE vec v_in_order(vec v) { return _mm256_permute4x64_epi64(v, 0xd8); }
INLINE vec v_load_f32_as_f64(const char *p) { return (vec)_mm256_cvtps_pd((__m128)LOAD_HALF(p)); }
INLINE void v_store_f64_as_f32(char *p, vec v) { store_up_to_16(p, (__m128i)_mm256_cvtpd_ps((doubles)v), 16); }
INLINE vec v_load_f16_as_f32(const char *p) { return (vec)_mm256_cvtph_ps(LOAD_HALF(p)); }
INLINE void v_store_f32_as_f16(char *p, vec v) {
    store_up_to_16(p, _mm256_cvtps_ph((floats)v, _MM_FROUND_TO_NEAREST_INT), 16);
}
