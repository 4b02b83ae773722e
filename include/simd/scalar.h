/* The vector layer in plain C. It defines what each operation means: every other header here has the same ones.
 *
 * A `vec` is VECTOR_BYTES of bits. Operations take the lanes' type as a first argument, which must be a constant.
 * A `mask` has a truth value per lane, and serves only lanes of the size that it was made from. */
#pragma once

#include "types.h"

#define VECTOR_BYTES 16

typedef union {
    uint8_t u8[16];
    int8_t i8[16];
    uint16_t u16[8];
    int16_t i16[8];
    uint32_t u32[4];
    int32_t i32[4];
    uint64_t u64[2];
    int64_t i64[2];
    float f32[4];
    double f64[2];
} vec;
typedef vec mask;

#define LANE_COUNT(field) ((int)(sizeof(vec) / sizeof(((vec *)0)->field[0])))
/* Defines name##_##in, which puts an expression of the lanes x and y into the field `out`.
 * Inlining these would triple the build time for the sake of a fallback. */
#define LANEWISE(name, in, out, expression)                                                                            \
    static __attribute__((noinline, unused)) vec name##_##in(vec a, vec b) {                                           \
        vec result;                                                                                                    \
        for (int i = 0; i < LANE_COUNT(in); i++) {                                                                     \
            const __typeof__(a.in[0]) x = a.in[i], y = b.in[i];                                                        \
            result.out[i] = (expression);                                                                              \
        }                                                                                                              \
        return result;                                                                                                 \
    }
#define ORDERED(in)                                                                                                    \
    LANEWISE(max, in, in, x > y ? x : y)                                                                               \
    LANEWISE(min, in, in, x < y ? x : y)
#define ARITHMETIC(in)                                                                                                 \
    LANEWISE(add, in, in, x + y)                                                                                       \
    LANEWISE(sub, in, in, x - y)
#define COMPARED(in, out)                                                                                              \
    LANEWISE(eq, in, out, x == y ? -1 : 0)                                                                             \
    LANEWISE(gt, in, out, x > y ? -1 : 0)
#define INTEGERS(u, i) ORDERED(u) ORDERED(i) ARITHMETIC(u) COMPARED(i, i)
#define FLOATS(f, i)                                                                                                   \
    ORDERED(f)                                                                                                         \
    ARITHMETIC(f)                                                                                                      \
    COMPARED(f, i)                                                                                                     \
    LANEWISE(mul, f, f, (x * y))                                                                                       \
    LANEWISE(div, f, f, x / y)                                                                                         \
    LANEWISE(unordered, f, i, x != x || y != y ? -1 : 0)
// clang-format off
INTEGERS(u8, i8) INTEGERS(u16, i16) INTEGERS(u32, i32) INTEGERS(u64, i64) FLOATS(f32, i32) FLOATS(f64, i64)
LANEWISE(mul, u16, u16, (uint32_t)x * y)
LANEWISE(mul, u32, u32, x * y)
LANEWISE(mulhi, u16, u16, (uint32_t)x * y >> 16)
// clang-format on

#define BY_FLOAT(name) (t == FP_F32 ? name##_f32 : name##_f64)(a, b)
#define BY_SIZE(name, kind)                                                                                            \
    (is_float(t)       ? BY_FLOAT(name)                                                                                \
     : size_of(t) == 1 ? name##_##kind##8(a, b)                                                                        \
     : size_of(t) == 2 ? name##_##kind##16(a, b)                                                                       \
     : size_of(t) == 4 ? name##_##kind##32(a, b)                                                                       \
                       : name##_##kind##64(a, b))

    /* Memory, at any alignment. */
    INLINE vec v_load(const void *p) {
    vec v;
    return memcpy(&v, p, sizeof v), v;
}
INLINE void v_store(void *p, vec v) { memcpy(p, &v, sizeof v); }
/* Stores the first `bytes`: a constant half, quarter or eighth of a vector. */
INLINE void v_store_low(void *p, vec v, int bytes) { memcpy(p, &v, bytes); }
/* Each block of the vector lies `step` bytes after the one before. */
INLINE vec v_load_blocks(const char *p, ptrdiff_t step) { return (void)step, v_load(p); }
INLINE void v_store_blocks(char *p, ptrdiff_t step, vec v) { (void)step, v_store(p, v); }
/* The low bits of `bits` in every lane. */
INLINE vec v_splat(fp_type t, uint64_t bits) {
    const uint64_t repeated = (bits & all_bits(t)) * (UINT64_MAX / all_bits(t));
    return (vec){.u64 = {repeated, repeated}};
}

/* Asks that a loaded variable stay in its register, where the compiler would load it again for each use. */
#define V_HOLD(v) (void)(v)

/* Bits. */
INLINE vec v_and(vec a, vec b) { return (vec){.u64 = {a.u64[0] & b.u64[0], a.u64[1] & b.u64[1]}}; }
INLINE vec v_or(vec a, vec b) { return (vec){.u64 = {a.u64[0] | b.u64[0], a.u64[1] | b.u64[1]}}; }
INLINE vec v_xor(vec a, vec b) { return (vec){.u64 = {a.u64[0] ^ b.u64[0], a.u64[1] ^ b.u64[1]}}; }
INLINE vec v_and_not(vec a, vec b) { return (vec){.u64 = {a.u64[0] & ~b.u64[0], a.u64[1] & ~b.u64[1]}}; }
/* Shifts of 16-, 32- and 64-bit lanes. To the right, FP_I16 and FP_I32 keep their sign; FP_I64 isn't served. */
INLINE vec v_shift_left(fp_type t, vec a, int bits) {
    const vec shifted = {.u64 = {a.u64[0] << bits, a.u64[1] << bits}};
    return v_and(shifted, v_splat(t, all_bits(t) << bits));
}
INLINE vec v_shift_right(fp_type t, vec a, int bits) {
    if (t == FP_I16)
        for (int i = 0; i < 8; i++) a.i16[i] >>= bits;
    else if (t == FP_I32)
        for (int i = 0; i < 4; i++) a.i32[i] >>= bits;
    else
        a = v_and((vec){.u64 = {a.u64[0] >> bits, a.u64[1] >> bits}}, v_splat(t, all_bits(t) >> bits));
    return a;
}

/* Masks. Integers compare as signed. A float comparison with NaN is false. */
INLINE mask v_equal(fp_type t, vec a, vec b) { return BY_SIZE(eq, i); }
INLINE mask v_greater(fp_type t, vec a, vec b) { return BY_SIZE(gt, i); }
INLINE mask v_either_nan(fp_type t, vec a, vec b) { return BY_FLOAT(unordered); }
INLINE mask m_and(mask a, mask b) { return v_and(a, b); }
INLINE mask m_or(mask a, mask b) { return v_or(a, b); }
INLINE mask m_and_not(mask a, mask b) { return v_and_not(a, b); }
INLINE mask m_none(void) { return v_splat(FP_U64, 0); }
INLINE bool m_any(mask m) { return m.u64[0] | m.u64[1]; }
/* The lanes that are true. */
INLINE int m_count(fp_type t, mask m) {
    return (__builtin_popcountll(m.u64[0]) + __builtin_popcountll(m.u64[1])) / 8 / size_of(t);
}
/* A bit for each lane, from the lowest. */
INLINE uint64_t m_bits(fp_type t, mask m) {
    uint64_t bits = 0;
    for (int i = 0; i < 16 / size_of(t); i++) bits |= (uint64_t)(m.u8[i * size_of(t)] & 1) << i;
    return bits;
}
/* All bits set in the lanes that are true, and none in the others. */
INLINE vec v_mask_bits(fp_type t, mask m) { return (void)t, m; }
INLINE vec v_select(fp_type t, mask m, vec yes, vec no) { return (void)t, v_or(v_and(m, yes), v_and_not(no, m)); }

/* Arithmetic. Integers wrap. Only those of 16 and 32 bits multiply. */
INLINE vec v_add(fp_type t, vec a, vec b) { return BY_SIZE(add, u); }
INLINE vec v_sub(fp_type t, vec a, vec b) { return BY_SIZE(sub, u); }
INLINE vec v_mul(fp_type t, vec a, vec b) {
    if (is_float(t)) return BY_FLOAT(mul);
    return size_of(t) == 2 ? mul_u16(a, b) : mul_u32(a, b);
}
INLINE vec v_mulhi_u16(vec a, vec b) { return mulhi_u16(a, b); }
INLINE vec v_div(fp_type t, vec a, vec b) { return BY_FLOAT(div); }
/* a * b + c, rounded once or twice. */
INLINE vec v_mul_add(fp_type t, vec a, vec b, vec c) { return v_add(t, v_mul(t, a, b), c); }
static __attribute__((noinline)) vec v_sqrt(fp_type t, vec a) {
    if (t == FP_F32)
        for (int i = 0; i < 4; i++) a.f32[i] = sqrtf(a.f32[i]);
    else
        for (int i = 0; i < 2; i++) a.f64[i] = sqrt(a.f64[i]);
    return a;
}
/* 1 / sqrt(a) to 11 bits, for positive normal float32. */
INLINE vec v_rough_rsqrt(vec a) { return v_div(FP_F32, v_splat(FP_F32, float_bits(FP_F32, 1)), v_sqrt(FP_F32, a)); }

/* Order. Floats give NaN if `b` is NaN, either argument if only `a` is, and either of two zeros. */
INLINE vec v_max(fp_type t, vec a, vec b) { return is_signed(t) ? BY_SIZE(max, i) : BY_SIZE(max, u); }
INLINE vec v_min(fp_type t, vec a, vec b) { return is_signed(t) ? BY_SIZE(min, i) : BY_SIZE(min, u); }
/* a where it is the greater, and else b, bit for bit. */
INLINE vec v_max_else_second(fp_type t, vec a, vec b) { return v_max(t, a, b); }
/* Given `v`, made by v_max or v_min from a, b and maybe more: NaN wherever a or b is. */
INLINE vec v_keep_nan(fp_type t, vec v, vec a, vec b) { return v_or(v, v_either_nan(t, a, b)); }

/* The even or the odd lanes of a, then of b, in an order of the instruction set's own that is the same for both and
 * for all types. v_in_order then sorts them, so lanewise work on evens and odds pays for that only once. */
INLINE vec every_other(int size, vec a, vec b, int first) {
    vec result;
    for (int i = 0; i < 8; i += size) {
        memcpy(result.u8 + i, a.u8 + 2 * i + first * size, size);
        memcpy(result.u8 + 8 + i, b.u8 + 2 * i + first * size, size);
    }
    return result;
}
INLINE vec v_evens(fp_type t, vec a, vec b) { return every_other(size_of(t), a, b, 0); }
INLINE vec v_odds(fp_type t, vec a, vec b) { return every_other(size_of(t), a, b, 1); }
INLINE vec v_in_order(vec v) { return v; }
/* Lanes of a and b in turn: those of their first halves, or with `half` 1, of their second. */
INLINE vec v_zip(fp_type t, vec a, vec b, int half) {
    vec result;
    for (int i = 0; i < 8; i += size_of(t)) {
        memcpy(result.u8 + 2 * i, a.u8 + 8 * half + i, size_of(t));
        memcpy(result.u8 + 2 * i + size_of(t), b.u8 + 8 * half + i, size_of(t));
    }
    return result;
}
/* The same within each block. */
INLINE vec v_zip_blocks(fp_type t, vec a, vec b, int half) { return v_zip(t, a, b, half); }
/* The last `bytes` of a, a constant power of two up to half a vector, then all but as many of b. */
INLINE vec v_shift_in(int bytes, vec a, vec b) {
    const vec both[2] = {a, b};
    return v_load((const char *)both + VECTOR_BYTES - bytes);
}
/* The reverse: all but the first `bytes` of a, then as many of b. */
INLINE vec v_shift_out(int bytes, vec a, vec b) {
    const vec both[2] = {a, b};
    return v_load((const char *)both + bytes);
}
/* Each lane of 32 bits takes that of `table` which its index names, modulo the count of lanes. */
INLINE vec v_look_up(vec table, vec indices) {
    for (int i = 0; i < 4; i++) indices.u32[i] = table.u32[indices.u32[i] % 4];
    return indices;
}
/* Sixteen bytes, whatever the vector's size: dst[i] = src[choice[i]], or 0 where choice[i] is 0x80. */
static inline void shuffle_16_bytes(char *dst, const char *src, const uint8_t *choice) {
    char result[16];
    for (int i = 0; i < 16; i++) result[i] = choice[i] & 0x80 ? 0 : src[choice[i]];
    memcpy(dst, result, 16);
}

/* Conversions. Each loads or stores only as many elements as a vector has of the wider type. */
INLINE vec v_load_widened(fp_type from, int to_size, const char *p) {
    const int size = size_of(from);
    vec result;
    for (int i = 0; i < 16 / to_size; i++)
        write_bits(to_size, result.u8 + i * to_size,
                   is_signed(from) ? (uint64_t)read_signed(size, p + i * size) : read_bits(size, p + i * size));
    return result;
}
INLINE vec v_load_f32_as_f64(const char *p) { return (vec){.f64 = {read_float(FP_F32, p), read_float(FP_F32, p + 4)}}; }
INLINE void v_store_f64_as_f32(char *p, vec v) {
    for (int i = 0; i < 2; i++) write_bits(4, p + 4 * i, float_bits(FP_F32, v.f64[i]));
}
/* v_load_f16_as_f32, and v_store_f32_as_f16, which rounds to the nearest even, are left to vector.h. */
#define SOFT_F16
