/* The operations whose intrinsics differ only by name between x86's vector sizes. The includer picks the size.
 * X is an intrinsic's name, and WHOLE that of one on a whole register. BLOCKS_BEFORE is the last 16 bytes of a, then
 * all but the last 16 of b, and BLOCKS_AFTER is the reverse. OUT_OF_ORDER undoes v_in_order. */
#pragma once

#include <immintrin.h>

#include "types.h"

#if VECTOR_BYTES == 64
typedef __m512i vec;
typedef __m512 floats;
typedef __m512d doubles;
#define X(name) _mm512_##name
#define WHOLE(name) _mm512_##name##_si512
#define SPLAT_64 _mm512_set1_epi64
#define BLOCKS_BEFORE(a, b) _mm512_permutex2var_epi64(a, _mm512_set_epi64(13, 12, 11, 10, 9, 8, 7, 6), b)
#define BLOCKS_AFTER(a, b) _mm512_alignr_epi32(b, a, 4)
#define OUT_OF_ORDER(v) _mm512_permutexvar_epi64(_mm512_set_epi64(7, 3, 6, 2, 5, 1, 4, 0), v)
#define LOAD_HALF(p) _mm256_loadu_si256((const void *)(p))
#elif VECTOR_BYTES == 32
typedef __m256i vec;
typedef __m256 floats;
typedef __m256d doubles;
#define X(name) _mm256_##name
#define WHOLE(name) _mm256_##name##_si256
#define SPLAT_64 _mm256_set1_epi64x
#define BLOCKS_BEFORE(a, b) _mm256_permute2x128_si256(a, b, 0x21)
#define BLOCKS_AFTER(a, b) BLOCKS_BEFORE(a, b)
#define OUT_OF_ORDER(v) _mm256_permute4x64_epi64(v, 0xd8)
#define LOAD_HALF(p) load_up_to_16(p, 16)
#define COMPARE_FLOATS(name, predicate)                                                                                \
    (t == FP_F32 ? (vec)_mm256_cmp_ps((floats)a, (floats)b, predicate)                                                 \
                 : (vec)_mm256_cmp_pd((doubles)a, (doubles)b, predicate))
#else
#define VECTOR_BYTES 16
typedef __m128i vec;
typedef __m128 floats;
typedef __m128d doubles;
#define X(name) _mm_##name
#define WHOLE(name) _mm_##name##_si128
#define SPLAT_64 _mm_set1_epi64x
#define BLOCKS_BEFORE(a, b) (a)
#define BLOCKS_AFTER(a, b) (b)
#define OUT_OF_ORDER(v) (v)
#define LOAD_HALF(p) load_up_to_16(p, 8)
#define COMPARE_FLOATS(name, predicate) BY_FLOAT(name)
#endif

#define PS(name, a, b) (vec) X(name##_ps)((floats)(a), (floats)(b))
#define PD(name, a, b) (vec) X(name##_pd)((doubles)(a), (doubles)(b))
#define BY_FLOAT(name) (t == FP_F32 ? PS(name, a, b) : PD(name, a, b))
#define BY_SIZE(name)                                                                                                  \
    (is_float(t)       ? BY_FLOAT(name)                                                                                \
     : size_of(t) == 1 ? X(name##_epi8)(a, b)                                                                          \
     : size_of(t) == 2 ? X(name##_epi16)(a, b)                                                                         \
     : size_of(t) == 4 ? X(name##_epi32)(a, b)                                                                         \
                       : X(name##_epi64)(a, b))
#define BY_ORDER(name)                                                                                                 \
    (is_float(t)   ? BY_FLOAT(name)                                                                                    \
     : t == FP_U8  ? X(name##_epu8)(a, b)                                                                              \
     : t == FP_I8  ? X(name##_epi8)(a, b)                                                                              \
     : t == FP_U16 ? X(name##_epu16)(a, b)                                                                             \
     : t == FP_I16 ? X(name##_epi16)(a, b)                                                                             \
     : t == FP_U32 ? X(name##_epu32)(a, b)                                                                             \
     : t == FP_I32 ? X(name##_epi32)(a, b)                                                                             \
                   : name##_64(t, a, b))

INLINE vec max_64(fp_type t, vec a, vec b);
INLINE vec min_64(fp_type t, vec a, vec b);

INLINE vec v_load(const void *p) { return WHOLE(loadu)(p); }
INLINE void v_store(void *p, vec v) { WHOLE(storeu)(p, v); }
INLINE vec v_splat(fp_type t, uint64_t bits) {
    return size_of(t) == 1   ? X(set1_epi8)((char)bits)
           : size_of(t) == 2 ? X(set1_epi16)((short)bits)
           : size_of(t) == 4 ? X(set1_epi32)((int)bits)
                             : SPLAT_64((long long)bits);
}

#ifndef V_HOLD
#define V_HOLD(v) __asm__("" : "+v"(v))
#endif

INLINE __m128i load_up_to_16(const char *p, int bytes) {
    return bytes >= 16  ? _mm_loadu_si128((const void *)p)
           : bytes == 8 ? _mm_cvtsi64_si128((long long)read_bits(8, p))
                        : _mm_cvtsi32_si128((int)read_bits(bytes, p));
}
INLINE void store_up_to_16(void *p, __m128i v, int bytes) {
    if (bytes >= 16)
        _mm_storeu_si128(p, v);
    else
        write_bits(bytes, p, (uint64_t)_mm_cvtsi128_si64(v));
}

INLINE vec v_and(vec a, vec b) { return WHOLE (and)(a, b); }
INLINE vec v_or(vec a, vec b) { return WHOLE(or)(a, b); }
INLINE vec v_xor(vec a, vec b) { return WHOLE(xor)(a, b); }
INLINE vec v_and_not(vec a, vec b) { return WHOLE(andnot)(b, a); }
INLINE vec v_shift_left(fp_type t, vec a, int bits) {
    return size_of(t) == 2 ? X(slli_epi16)(a, bits) : size_of(t) == 4 ? X(slli_epi32)(a, bits) : X(slli_epi64)(a, bits);
}
INLINE vec v_shift_right(fp_type t, vec a, int bits) {
    if (is_signed(t)) return t == FP_I16 ? X(srai_epi16)(a, bits) : X(srai_epi32)(a, bits);
    return size_of(t) == 2 ? X(srli_epi16)(a, bits) : size_of(t) == 4 ? X(srli_epi32)(a, bits) : X(srli_epi64)(a, bits);
}

INLINE vec v_add(fp_type t, vec a, vec b) { return BY_SIZE(add); }
INLINE vec v_sub(fp_type t, vec a, vec b) { return BY_SIZE(sub); }
INLINE vec v_mul(fp_type t, vec a, vec b) {
    if (is_float(t)) return BY_FLOAT(mul);
    return size_of(t) == 2 ? X(mullo_epi16)(a, b) : X(mullo_epi32)(a, b);
}
INLINE vec v_mulhi_u16(vec a, vec b) { return X(mulhi_epu16)(a, b); }
INLINE vec v_div(fp_type t, vec a, vec b) { return BY_FLOAT(div); }
INLINE vec v_sqrt(fp_type t, vec a) { return t == FP_F32 ? (vec)X(sqrt_ps)((floats)a) : (vec)X(sqrt_pd)((doubles)a); }
INLINE vec v_max(fp_type t, vec a, vec b) { return BY_ORDER(max); }
INLINE vec v_max_else_second(fp_type t, vec a, vec b) { return v_max(t, a, b); }
INLINE vec v_min(fp_type t, vec a, vec b) { return BY_ORDER(min); }

/* These stay within 16-byte blocks, which is what v_in_order mends. */
INLINE vec v_evens(fp_type t, vec a, vec b) {
    const vec low = v_splat(unsigned_of(2 * size_of(t)), all_bits(t));
    return size_of(t) == 1   ? X(packus_epi16)(v_and(a, low), v_and(b, low))
           : size_of(t) == 2 ? X(packus_epi32)(v_and(a, low), v_and(b, low))
           : size_of(t) == 4 ? (vec)X(shuffle_ps)((floats)a, (floats)b, 0x88)
                             : X(unpacklo_epi64)(a, b);
}
INLINE vec v_odds(fp_type t, vec a, vec b) {
    return size_of(t) == 1   ? X(packus_epi16)(X(srli_epi16)(a, 8), X(srli_epi16)(b, 8))
           : size_of(t) == 2 ? X(packus_epi32)(X(srli_epi32)(a, 16), X(srli_epi32)(b, 16))
           : size_of(t) == 4 ? (vec)X(shuffle_ps)((floats)a, (floats)b, 0xdd)
                             : X(unpackhi_epi64)(a, b);
}
#define UNPACK(side)                                                                                                   \
    (size_of(t) == 1   ? X(unpack##side##_epi8)(a, b)                                                                  \
     : size_of(t) == 2 ? X(unpack##side##_epi16)(a, b)                                                                 \
     : size_of(t) == 4 ? X(unpack##side##_epi32)(a, b)                                                                 \
                       : X(unpack##side##_epi64)(a, b))
INLINE vec v_zip_blocks(fp_type t, vec a, vec b, int half) { return half ? UNPACK(hi) : UNPACK(lo); }
INLINE vec v_zip(fp_type t, vec a, vec b, int half) { return v_zip_blocks(t, OUT_OF_ORDER(a), OUT_OF_ORDER(b), half); }
INLINE vec v_shift_in(int bytes, vec a, vec b) {
#if VECTOR_BYTES == 64
    if (bytes >= 4)
        return bytes == 4    ? X(alignr_epi32)(b, a, 15)
               : bytes == 8  ? X(alignr_epi32)(b, a, 14)
               : bytes == 16 ? X(alignr_epi32)(b, a, 12)
                             : X(alignr_epi32)(b, a, 8);
#endif
    const vec before = BLOCKS_BEFORE(a, b);
    return bytes == 1   ? X(alignr_epi8)(b, before, 15)
           : bytes == 2 ? X(alignr_epi8)(b, before, 14)
           : bytes == 4 ? X(alignr_epi8)(b, before, 12)
           : bytes == 8 ? X(alignr_epi8)(b, before, 8)
                        : before;
}
INLINE vec v_shift_out(int bytes, vec a, vec b) {
#if VECTOR_BYTES == 64
    if (bytes >= 4)
        return bytes == 4    ? X(alignr_epi32)(b, a, 1)
               : bytes == 8  ? X(alignr_epi32)(b, a, 2)
               : bytes == 16 ? X(alignr_epi32)(b, a, 4)
                             : X(alignr_epi32)(b, a, 8);
#endif
    const vec after = BLOCKS_AFTER(a, b);
    return bytes == 1   ? X(alignr_epi8)(after, a, 1)
           : bytes == 2 ? X(alignr_epi8)(after, a, 2)
           : bytes == 4 ? X(alignr_epi8)(after, a, 4)
           : bytes == 8 ? X(alignr_epi8)(after, a, 8)
                        : after;
}
INLINE vec v_look_up(vec table, vec indices) {
#if VECTOR_BYTES == 64
    return _mm512_permutexvar_epi32(indices, table);
#elif VECTOR_BYTES == 32
    return _mm256_permutevar8x32_epi32(table, indices);
#else
    const vec firsts = X(mullo_epi32)(v_and(indices, v_splat(FP_U32, 3)), v_splat(FP_U32, 0x04040404));
    return X(shuffle_epi8)(table, v_or(firsts, v_splat(FP_U32, 0x03020100)));
#endif
}
INLINE void shuffle_16_bytes(char *dst, const char *src, const uint8_t *choice) {
    store_up_to_16(dst, _mm_shuffle_epi8(load_up_to_16(src, 16), load_up_to_16((const char *)choice, 16)), 16);
}

#define WIDEN(from_bits, to_bits, low)                                                                                 \
    if (size_of(from) * 8 == from_bits && to_size * 8 == to_bits)                                                      \
    return is_signed(from) ? X(cvtepi##from_bits##_epi##to_bits)(low) : X(cvtepu##from_bits##_epi##to_bits)(low)

INLINE vec v_load_widened(fp_type from, int to_size, const char *p) {
    WIDEN(8, 16, LOAD_HALF(p));
    WIDEN(16, 32, LOAD_HALF(p));
    WIDEN(32, 64, LOAD_HALF(p));
    WIDEN(8, 32, load_up_to_16(p, VECTOR_BYTES / 4));
    WIDEN(16, 64, load_up_to_16(p, VECTOR_BYTES / 4));
    WIDEN(8, 64, load_up_to_16(p, VECTOR_BYTES / 8));
    __builtin_unreachable();
}

#if VECTOR_BYTES < 64
/* Masks before AVX-512 are vectors whose lanes are all ones or all zeros. */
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
INLINE int m_count(fp_type t, mask m) { return __builtin_popcount(X(movemask_epi8)(m)) >> __builtin_ctz(size_of(t)); }
INLINE uint64_t m_bits(fp_type t, mask m) {
    if (size_of(t) >= 4) return size_of(t) == 4 ? X(movemask_ps)((floats)m) : X(movemask_pd)((doubles)m);
    if (size_of(t) == 1) return (uint32_t)X(movemask_epi8)(m);
    const uint32_t bits = X(movemask_epi8)(X(packs_epi16)(m, m_none())); /* which fill half of each block */
    return (bits | bits >> 8) & 0xffff;
}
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
#endif
