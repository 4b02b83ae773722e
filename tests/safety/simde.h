/* AVX-512 through SIMDe. What SIMDe 0.7 lacks is made here from two halves of AVX2. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define V_HOLD(v) (void)(v) /* no register holds such a vector */

typedef union {
    simde__m512i whole;
    __m256i half[2];
} halves;

#define LOW(v) ((halves){(simde__m512i)(v)}).half[0]
#define HIGH(v) ((halves){(simde__m512i)(v)}).half[1]
#define JOINED(low, high) ((halves){.half = {(__m256i)(low), (__m256i)(high)}}).whole

/* From half a vector, and from `bytes` times two. */
#define FROM_HALF(name, v)                                                                                             \
    JOINED(_mm256_##name(_mm256_castsi256_si128(v)), _mm256_##name(_mm256_extracti128_si256(v, 1)))
#define FROM_LESS(name, v, bytes) JOINED(_mm256_##name(v), _mm256_##name(_mm_srli_si128(v, bytes)))

static inline simde__mmask32 mask_of_words(__m256i low, __m256i high) {
    return (simde__mmask32)_mm256_movemask_epi8(_mm256_permute4x64_epi64(_mm256_packs_epi16(low, high), 0xd8));
}
#define COMPARED(name, a, b) mask_of_words(_mm256_##name(LOW(a), LOW(b)), _mm256_##name(HIGH(a), HIGH(b)))

#define _mm512_cmpeq_epi16_mask(a, b) COMPARED(cmpeq_epi16, a, b)
#define _mm512_cmpgt_epi16_mask(a, b) COMPARED(cmpgt_epi16, a, b)
#define _mm512_cvtepu8_epi16(v) FROM_HALF(cvtepu8_epi16, v)
#define _mm512_cvtepi16_epi32(v) FROM_HALF(cvtepi16_epi32, v)
#define _mm512_cvtepu16_epi32(v) FROM_HALF(cvtepu16_epi32, v)
#define _mm512_cvtepi32_epi64(v) FROM_HALF(cvtepi32_epi64, v)
#define _mm512_cvtepu32_epi64(v) FROM_HALF(cvtepu32_epi64, v)
#define _mm512_cvtepi8_epi32(v) FROM_LESS(cvtepi8_epi32, v, 8)
#define _mm512_cvtepu8_epi32(v) FROM_LESS(cvtepu8_epi32, v, 8)
#define _mm512_cvtepi16_epi64(v) FROM_LESS(cvtepi16_epi64, v, 8)
#define _mm512_cvtepu16_epi64(v) FROM_LESS(cvtepu16_epi64, v, 8)
#define _mm512_cvtepi8_epi64(v) FROM_LESS(cvtepi8_epi64, v, 4)
#define _mm512_cvtepu8_epi64(v) FROM_LESS(cvtepu8_epi64, v, 4)
#define _mm512_cvtph_ps(v) FROM_HALF(cvtph_ps, v)
#define _mm512_cvtps_pd(v)                                                                                             \
    JOINED(_mm256_cvtps_pd(_mm256_castps256_ps128(v)), _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1)))
#define _mm512_cvtpd_ps(v) _mm256_set_m128(_mm256_cvtpd_ps((__m256d)HIGH(v)), _mm256_cvtpd_ps((__m256d)LOW(v)))
#define _mm512_cvtps_ph(v, mode)                                                                                       \
    _mm256_set_m128i(_mm256_cvtps_ph((__m256)HIGH(v), mode), _mm256_cvtps_ph((__m256)LOW(v), mode))
#define _mm512_mulhi_epu16(a, b) JOINED(_mm256_mulhi_epu16(LOW(a), LOW(b)), _mm256_mulhi_epu16(HIGH(a), HIGH(b)))
#define _mm512_rsqrt14_ps(v) JOINED(_mm256_rsqrt_ps((__m256)LOW(v)), _mm256_rsqrt_ps((__m256)HIGH(v)))
#define _mm512_srai_epi32(v, bits) JOINED(_mm256_srai_epi32(LOW(v), bits), _mm256_srai_epi32(HIGH(v), bits))
#define _mm512_alignr_epi8(a, b, n)                                                                                    \
    JOINED(_mm256_alignr_epi8(LOW(a), LOW(b), n), _mm256_alignr_epi8(HIGH(a), HIGH(b), n))

static inline simde__m512i lanes_from(simde__m512i high, simde__m512i low, int first) {
    const simde__m512i both[2] = {low, high};
    return simde_mm512_loadu_si512((const int32_t *)both + first);
}
#define _mm512_alignr_epi32 lanes_from
