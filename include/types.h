/* Facts about the element types, and unaligned access to single elements. */
#ifndef FASTPOOL_TYPES_H
#define FASTPOOL_TYPES_H

#include <math.h>
#include <string.h>

#include "fastpool.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fastpool needs a little-endian CPU"
#endif

/* Inlined always, so that arguments which are constants select code at compile time. */
#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

INLINE int size_of(fp_type t) {
    return t <= FP_I8                           ? 1
           : t <= FP_I16                        ? 2
           : t <= FP_I32                        ? 4
           : t <= FP_I64                        ? 8
           : t <= FP_BF16 || t >= FP_F16_BITS   ? 2
           : t == FP_F32 || t == FP_F32_SQUARED ? 4
                                                : 8;
}
INLINE bool is_float(fp_type t) { return t >= FP_F16; }
INLINE bool is_half(fp_type t) { return t == FP_F16 || t == FP_BF16; }
INLINE bool is_signed(fp_type t) { return t == FP_I8 || t == FP_I16 || t == FP_I32 || t == FP_I64; }
INLINE fp_type signed_of(int size) { return size == 1 ? FP_I8 : size == 2 ? FP_I16 : size == 4 ? FP_I32 : FP_I64; }
INLINE fp_type unsigned_of(int size) { return size == 1 ? FP_U8 : size == 2 ? FP_U16 : size == 4 ? FP_U32 : FP_U64; }
INLINE int fraction_bits(fp_type t) {
    return t == FP_F16 || t == FP_F16_BITS ? 10 : size_of(t) == 2 ? 7 : t == FP_F32 ? 23 : 52;
}

INLINE uint64_t sign_bit(fp_type t) { return (uint64_t)1 << (8 * size_of(t) - 1); }
INLINE uint64_t all_bits(fp_type t) { return sign_bit(t) | (sign_bit(t) - 1); }
INLINE uint64_t fraction_mask(fp_type t) { return ((uint64_t)1 << fraction_bits(t)) - 1; }
/* The bits of the greatest and the least value: infinities, for floats. */
INLINE uint64_t highest_bits(fp_type t) {
    return is_float(t) ? (sign_bit(t) - 1) & ~fraction_mask(t) : is_signed(t) ? sign_bit(t) - 1 : all_bits(t);
}
INLINE uint64_t lowest_bits(fp_type t) {
    return is_float(t) ? sign_bit(t) | highest_bits(t) : is_signed(t) ? sign_bit(t) : 0;
}

typedef enum { OP_MAX, OP_MIN, OP_SUM, OPS } reduce_op;

/* The bits of the value that changes no result. */
INLINE uint64_t neutral_bits(reduce_op op, fp_type t) {
    return op == OP_SUM ? 0 : op == OP_MAX ? lowest_bits(t) : highest_bits(t);
}

INLINE uint64_t read_bits(int size, const void *p) {
    uint8_t b8;
    uint16_t b16;
    uint32_t b32;
    uint64_t b64;
    switch (size) {
    case 1: return memcpy(&b8, p, 1), b8;
    case 2: return memcpy(&b16, p, 2), b16;
    case 4: return memcpy(&b32, p, 4), b32;
    default: return memcpy(&b64, p, 8), b64;
    }
}

INLINE void write_bits(int size, void *p, uint64_t bits) {
    switch (size) {
    case 1: memcpy(p, &bits, 1); break;
    case 2: memcpy(p, &bits, 2); break;
    case 4: memcpy(p, &bits, 4); break;
    default: memcpy(p, &bits, 8);
    }
}

INLINE int64_t read_signed(int size, const void *p) {
    const uint64_t bits = read_bits(size, p);
    return size == 1 ? (int8_t)bits : size == 2 ? (int16_t)bits : size == 4 ? (int32_t)bits : (int64_t)bits;
}

/* For FP_F32 and FP_F64. */
INLINE uint64_t real_bits(fp_type t, double value) {
    const float narrow = (float)value;
    return t == FP_F32 ? read_bits(4, &narrow) : read_bits(8, &value);
}

INLINE double read_real(fp_type t, const void *p) {
    float narrow;
    double wide;
    return t == FP_F32 ? (memcpy(&narrow, p, 4), narrow) : (memcpy(&wide, p, 8), wide);
}

/* For FP_F16 and FP_BF16. */
INLINE double half_value(fp_type t, uint64_t bits) {
    const uint32_t magnitude = bits & 0x7fff,
                   widened = t == FP_BF16 ? magnitude << 16 : magnitude << 13 | (magnitude >= 0x7c00 ? 0x7f800000 : 0);
    const double value = t == FP_BF16        ? read_real(FP_F32, &widened)
                         : magnitude < 0x400 ? magnitude * 0x1p-24
                                             : read_real(FP_F32, &widened) * 0x1p112;
    return bits >> 15 ? -value : value;
}

/* A hint, which reads nothing, so the address may lie anywhere. */
INLINE void prefetch(const void *p, ptrdiff_t ahead) { __builtin_prefetch((const void *)((uintptr_t)p + ahead)); }

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }

#endif
