/* The vector layer for AArch64's NEON. scalar.h documents the operations. */
#pragma once

#include <arm_neon.h>

#include "types.h"

#define VECTOR_BYTES 16
typedef uint8x16_t vec;
typedef vec mask;

#define u8_lanes uint8x16_t
#define s8_lanes int8x16_t
#define u16_lanes uint16x8_t
#define s16_lanes int16x8_t
#define u32_lanes uint32x4_t
#define s32_lanes int32x4_t
#define u64_lanes uint64x2_t
#define s64_lanes int64x2_t
#define f32_lanes float32x4_t
#define f64_lanes float64x2_t
#define ON(name, lanes) (vec) name##_##lanes((lanes##_lanes)a, (lanes##_lanes)b)
#define BY_FLOAT(name) (t == FP_F32 ? ON(name, f32) : ON(name, f64))
#define UP_TO_32(name, kind)                                                                                           \
    (size_of(t) == 1 ? ON(name, kind##8) : size_of(t) == 2 ? ON(name, kind##16) : ON(name, kind##32))
#define BY_SIZE(name, kind) (size_of(t) == 8 ? ON(name, kind##64) : UP_TO_32(name, kind))

INLINE vec v_load(const void *p) { return vld1q_u8(p); }
INLINE void v_store(void *p, vec v) { vst1q_u8(p, v); }
INLINE void v_store_low(void *p, vec v, int bytes) { write_bits(bytes, p, vgetq_lane_u64((uint64x2_t)v, 0)); }
INLINE vec v_load_blocks(const char *p, ptrdiff_t step) { return (void)step, v_load(p); }
INLINE void v_store_blocks(char *p, ptrdiff_t step, vec v) { (void)step, v_store(p, v); }
INLINE vec load_low(const char *p, int bytes) { return vcombine_u8(vcreate_u8(read_bits(bytes, p)), vcreate_u8(0)); }
INLINE vec v_splat(fp_type t, uint64_t bits) {
    return size_of(t) == 1   ? vdupq_n_u8((uint8_t)bits)
           : size_of(t) == 2 ? (vec)vdupq_n_u16((uint16_t)bits)
           : size_of(t) == 4 ? (vec)vdupq_n_u32((uint32_t)bits)
                             : (vec)vdupq_n_u64(bits);
}

#define V_HOLD(v) (void)(v)

INLINE vec v_and(vec a, vec b) { return vandq_u8(a, b); }
INLINE vec v_or(vec a, vec b) { return vorrq_u8(a, b); }
INLINE vec v_xor(vec a, vec b) { return veorq_u8(a, b); }
INLINE vec v_and_not(vec a, vec b) { return vbicq_u8(a, b); }
/* A negative count shifts to the right. */
INLINE vec v_shift_left(fp_type t, vec a, int bits) {
    const vec b = v_splat(t, (uint64_t)bits);
    if (is_signed(t)) return BY_SIZE(vshlq, s);
    return size_of(t) == 2   ? (vec)vshlq_u16((uint16x8_t)a, (int16x8_t)b)
           : size_of(t) == 4 ? (vec)vshlq_u32((uint32x4_t)a, (int32x4_t)b)
                             : (vec)vshlq_u64((uint64x2_t)a, (int64x2_t)b);
}
INLINE vec v_shift_right(fp_type t, vec a, int bits) { return v_shift_left(t, a, -bits); }

INLINE mask v_equal(fp_type t, vec a, vec b) { return is_float(t) ? BY_FLOAT(vceqq) : BY_SIZE(vceqq, s); }
INLINE mask v_greater(fp_type t, vec a, vec b) { return is_float(t) ? BY_FLOAT(vcgtq) : BY_SIZE(vcgtq, s); }
INLINE mask v_either_nan(fp_type t, vec a, vec b) { return vmvnq_u8(v_and(v_equal(t, a, a), v_equal(t, b, b))); }
INLINE mask m_and(mask a, mask b) { return v_and(a, b); }
INLINE mask m_or(mask a, mask b) { return v_or(a, b); }
INLINE mask m_and_not(mask a, mask b) { return v_and_not(a, b); }
INLINE mask m_none(void) { return vdupq_n_u8(0); }
INLINE bool m_any(mask m) { return vmaxvq_u32((uint32x4_t)m) != 0; }
INLINE int m_count(fp_type t, mask m) { return vaddvq_u8(vshrq_n_u8(m, 7)) / size_of(t); }
INLINE uint64_t m_bits(fp_type t, mask m) {
    const uint8x16_t bits = vandq_u8(m, (uint8x16_t){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128});
    return size_of(t) == 1   ? vaddv_u8(vget_low_u8(bits)) | (uint64_t)vaddv_u8(vget_high_u8(bits)) << 8
           : size_of(t) == 2 ? vaddvq_u16(vandq_u16((uint16x8_t)m, (uint16x8_t){1, 2, 4, 8, 16, 32, 64, 128}))
           : size_of(t) == 4 ? vaddvq_u32(vandq_u32((uint32x4_t)m, (uint32x4_t){1, 2, 4, 8}))
                             : vaddvq_u64(vandq_u64((uint64x2_t)m, (uint64x2_t){1, 2}));
}
INLINE vec v_mask_bits(fp_type t, mask m) { return (void)t, m; }
INLINE vec v_select(fp_type t, mask m, vec yes, vec no) { return (void)t, vbslq_u8(m, yes, no); }

INLINE vec v_add(fp_type t, vec a, vec b) { return is_float(t) ? BY_FLOAT(vaddq) : BY_SIZE(vaddq, u); }
INLINE vec v_sub(fp_type t, vec a, vec b) { return is_float(t) ? BY_FLOAT(vsubq) : BY_SIZE(vsubq, u); }
INLINE vec v_mul(fp_type t, vec a, vec b) {
    if (is_float(t)) return BY_FLOAT(vmulq);
    return size_of(t) == 2 ? ON(vmulq, u16) : ON(vmulq, u32);
}
INLINE vec v_mulhi_u16(vec a, vec b) {
    const uint16x8_t x = (uint16x8_t)a, y = (uint16x8_t)b;
    return (vec)vuzp2q_u16((uint16x8_t)vmull_u16(vget_low_u16(x), vget_low_u16(y)), (uint16x8_t)vmull_high_u16(x, y));
}
INLINE vec v_div(fp_type t, vec a, vec b) { return BY_FLOAT(vdivq); }
INLINE vec v_mul_add(fp_type t, vec a, vec b, vec c) {
    return t == FP_F32 ? (vec)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b)
                       : (vec)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
}
INLINE vec v_sqrt(fp_type t, vec a) {
    return t == FP_F32 ? (vec)vsqrtq_f32((float32x4_t)a) : (vec)vsqrtq_f64((float64x2_t)a);
}
INLINE vec v_rough_rsqrt(vec a) {
    const float32x4_t x = (float32x4_t)a, eight_bits = vrsqrteq_f32(x);
    return (vec)vmulq_f32(eight_bits, vrsqrtsq_f32(vmulq_f32(x, eight_bits), eight_bits));
}

#define BY_ORDER(name, if_greater, otherwise)                                                                          \
    (is_float(t)       ? BY_FLOAT(name)                                                                                \
     : size_of(t) == 8 ? vbslq_u8(t == FP_I64 ? ON(vcgtq, s64) : ON(vcgtq, u64), if_greater, otherwise)                \
     : is_signed(t)    ? UP_TO_32(name, s)                                                                             \
                       : UP_TO_32(name, u))
INLINE vec v_max(fp_type t, vec a, vec b) { return BY_ORDER(vmaxq, a, b); }
INLINE vec v_max_else_second(fp_type t, vec a, vec b) {
    return is_float(t) ? vbslq_u8(v_greater(t, a, b), a, b) : v_max(t, a, b);
}
INLINE vec v_min(fp_type t, vec a, vec b) { return BY_ORDER(vminq, b, a); }
/* NEON's own maximum and minimum have kept it already. */
INLINE vec v_keep_nan(fp_type t, vec v, vec a, vec b) { return (void)t, (void)a, (void)b, v; }

INLINE vec v_evens(fp_type t, vec a, vec b) { return BY_SIZE(vuzp1q, u); }
INLINE vec v_odds(fp_type t, vec a, vec b) { return BY_SIZE(vuzp2q, u); }
INLINE vec v_in_order(vec v) { return v; }
INLINE vec v_zip(fp_type t, vec a, vec b, int half) { return half ? BY_SIZE(vzip2q, u) : BY_SIZE(vzip1q, u); }
INLINE vec v_zip_blocks(fp_type t, vec a, vec b, int half) { return v_zip(t, a, b, half); }
INLINE vec v_shift_in(int bytes, vec a, vec b) {
    return bytes == 1   ? vextq_u8(a, b, 15)
           : bytes == 2 ? vextq_u8(a, b, 14)
           : bytes == 4 ? vextq_u8(a, b, 12)
           : bytes == 8 ? vextq_u8(a, b, 8)
                        : a;
}
INLINE vec v_shift_out(int bytes, vec a, vec b) {
    return bytes == 1   ? vextq_u8(a, b, 1)
           : bytes == 2 ? vextq_u8(a, b, 2)
           : bytes == 4 ? vextq_u8(a, b, 4)
           : bytes == 8 ? vextq_u8(a, b, 8)
                        : b;
}
INLINE vec v_look_up(vec table, vec indices) {
    const uint32x4_t lanes = vandq_u32(vreinterpretq_u32_u8(indices), vdupq_n_u32(3));
    return vqtbl1q_u8(table, vreinterpretq_u8_u32(vmlaq_n_u32(vdupq_n_u32(0x03020100), lanes, 0x04040404)));
}
INLINE void shuffle_16_bytes(char *dst, const char *src, const uint8_t *choice) {
    v_store(dst, vqtbl1q_u8(v_load(src), v_load(choice)));
}

#define DOUBLED(bits)                                                                                                  \
    (is_signed(from) ? (vec)vmovl_s##bits(vget_low_s##bits((s##bits##_lanes)v))                                        \
                     : (vec)vmovl_u##bits(vget_low_u##bits((u##bits##_lanes)v)))
INLINE vec v_load_widened(fp_type from, int to_size, const char *p) {
    vec v = load_low(p, VECTOR_BYTES * size_of(from) / to_size);
    if (size_of(from) == 1) v = DOUBLED(8);
    if (size_of(from) <= 2 && to_size > 2) v = DOUBLED(16);
    return to_size > 4 ? DOUBLED(32) : v;
}
INLINE vec v_load_f32_as_f64(const char *p) { return (vec)vcvt_f64_f32(vcreate_f32(read_bits(8, p))); }
INLINE void v_store_f64_as_f32(char *p, vec v) { vst1_u8((uint8_t *)p, (uint8x8_t)vcvt_f32_f64((float64x2_t)v)); }
INLINE vec v_load_f16_as_f32(const char *p) { return (vec)vcvt_f32_f16((float16x4_t)vld1_u8((const uint8_t *)p)); }
INLINE void v_store_f32_as_f16(char *p, vec v) { vst1_u8((uint8_t *)p, (uint8x8_t)vcvt_f16_f32((float32x4_t)v)); }
