/* Facts about the element types, and unaligned access to single elements. */
#pragma once

#include <assert.h>
#include <math.h>
#include <string.h>

#include "fastpool.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fastpool needs a little-endian CPU"
#endif

/* Inlined always, so that arguments which are constants select code at compile time. */
#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* How stored elements are loaded: as their type, or through one of these views of a float type. */
typedef int format;
enum {
    FP_F32_SQUARED = FP_TYPES, /* their squares */
    FP_F64_SQUARED,
    FP_F16_SQUARED, /* in float32 */
    FP_BF16_SQUARED,
    FP_F32_NAN_AS_0,
    FP_F64_NAN_AS_0,
    FP_F32_COUNTED, /* 0 for NaN, and 1 for a number */
    FP_F64_COUNTED,
    FP_F16_BITS, /* float32s of the same order, which give the same bits back */
    FP_BF16_BITS,
    FORMATS
};

typedef struct {
    int size, fraction_bits;
    bool is_signed, is_half;
    uint64_t sign_bit, lowest, highest; /* the last two are infinities, for floats */
} type_facts;

#define SIGN_OF(size) ((uint64_t)1 << (8 * size - 1))
#define UNSIGNED_FACTS(size) {size, 0, false, false, SIGN_OF(size), 0, 2 * SIGN_OF(size) - 1}
#define SIGNED_FACTS(size) {size, 0, true, false, SIGN_OF(size), SIGN_OF(size), SIGN_OF(size) - 1}
#define FLOAT_FACTS(size, fraction, is_half)                                                                           \
    {size,                                                                                                             \
     fraction,                                                                                                         \
     false,                                                                                                            \
     is_half,                                                                                                          \
     SIGN_OF(size),                                                                                                    \
     2 * SIGN_OF(size) - (1ull << fraction),                                                                           \
     SIGN_OF(size) - (1ull << fraction)}

static const type_facts FACTS[FORMATS] = {
    [FP_BOOL] = UNSIGNED_FACTS(1),
    [FP_U8] = UNSIGNED_FACTS(1),
    [FP_I8] = SIGNED_FACTS(1),
    [FP_U16] = UNSIGNED_FACTS(2),
    [FP_I16] = SIGNED_FACTS(2),
    [FP_U32] = UNSIGNED_FACTS(4),
    [FP_I32] = SIGNED_FACTS(4),
    [FP_U64] = UNSIGNED_FACTS(8),
    [FP_I64] = SIGNED_FACTS(8),
    [FP_F16] = FLOAT_FACTS(2, 10, true),
    [FP_BF16] = FLOAT_FACTS(2, 7, true),
    [FP_F32] = FLOAT_FACTS(4, 23, false),
    [FP_F64] = FLOAT_FACTS(8, 52, false),
    [FP_F32_SQUARED] = FLOAT_FACTS(4, 23, false),
    [FP_F64_SQUARED] = FLOAT_FACTS(8, 52, false),
    [FP_F16_SQUARED] = FLOAT_FACTS(2, 10, false),
    [FP_BF16_SQUARED] = FLOAT_FACTS(2, 7, false),
    [FP_F32_NAN_AS_0] = FLOAT_FACTS(4, 23, false),
    [FP_F64_NAN_AS_0] = FLOAT_FACTS(8, 52, false),
    [FP_F32_COUNTED] = FLOAT_FACTS(4, 23, false),
    [FP_F64_COUNTED] = FLOAT_FACTS(8, 52, false),
    [FP_F16_BITS] = FLOAT_FACTS(2, 10, false),
    [FP_BF16_BITS] = FLOAT_FACTS(2, 7, false),
};

INLINE int size_of(format t) { return FACTS[t].size; }
INLINE bool is_float(format t) { return FACTS[t].fraction_bits; }
INLINE bool is_view(format t) { return t >= FP_TYPES; }
INLINE bool is_half(format t) { return FACTS[t].is_half; }
INLINE bool omits_nan(format t) { return t == FP_F32_NAN_AS_0 || t == FP_F64_NAN_AS_0; }
INLINE bool counts_numbers(format t) { return t == FP_F32_COUNTED || t == FP_F64_COUNTED; }
INLINE bool is_signed(format t) { return FACTS[t].is_signed; }
INLINE fp_type unsigned_of(int size) { return FP_U8 + 2 * __builtin_ctz(size); }
INLINE fp_type signed_of(int size) { return unsigned_of(size) + 1; }
INLINE int fraction_bits(format t) { return FACTS[t].fraction_bits; }
INLINE uint64_t sign_bit(format t) { return FACTS[t].sign_bit; }
INLINE uint64_t all_bits(format t) { return 2 * sign_bit(t) - 1; }
INLINE uint64_t fraction_mask(format t) { return ((uint64_t)1 << fraction_bits(t)) - 1; }
INLINE uint64_t highest_bits(format t) { return FACTS[t].highest; }
INLINE uint64_t lowest_bits(format t) { return FACTS[t].lowest; }

/* A mean takes all of its taps in one kernel call, so it has no neutral value. */
typedef enum { OP_MAX, OP_MIN, OP_SUM, OP_MEAN, OPS } reduce_op;

/* The bits of the value that changes no result. */
INLINE uint64_t neutral_bits(reduce_op op, format t) {
    return op == OP_SUM ? 0 : op == OP_MAX ? lowest_bits(t) : highest_bits(t);
}

/* Calls an INLINE function with an element's size as its first argument, which is then a constant. */
#define WITH_SIZE(size, f, ...)                                                                                        \
    ((size) == 1   ? f(1, __VA_ARGS__)                                                                                 \
     : (size) == 2 ? f(2, __VA_ARGS__)                                                                                 \
     : (size) == 4 ? f(4, __VA_ARGS__)                                                                                 \
                   : f(8, __VA_ARGS__))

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
INLINE uint64_t float_bits(format t, double value) {
    const float narrow = (float)value;
    return t == FP_F32 ? read_bits(4, &narrow) : read_bits(8, &value);
}

INLINE double read_float(fp_type t, const void *p) {
    float narrow;
    double wide;
    return t == FP_F32 ? (memcpy(&narrow, p, 4), narrow) : (memcpy(&wide, p, 8), wide);
}

/* For FP_F16 and FP_BF16. */
INLINE double half_value(fp_type t, uint64_t bits) {
    const uint32_t magnitude = bits & 0x7fff,
                   widened = t == FP_BF16 ? magnitude << 16 : magnitude << 13 | (magnitude >= 0x7c00 ? 0x7f800000 : 0);
    const double value = t == FP_BF16        ? read_float(FP_F32, &widened)
                         : magnitude < 0x400 ? magnitude * 0x1p-24
                                             : read_float(FP_F32, &widened) * 0x1p112;
    return bits >> 15 ? -value : value;
}

/* A hint, which reads nothing, so the address may lie anywhere. */
INLINE void prefetch(const void *p, ptrdiff_t ahead) { __builtin_prefetch((const void *)((uintptr_t)p + ahead)); }
/* The same for every cache line of a constant count of bytes. */
INLINE void prefetch_lines(const char *p, ptrdiff_t ahead, int bytes) {
    _Pragma("GCC unroll 32") for (int line = 0; line < bytes; line += 64) prefetch(p, ahead + line);
}

INLINE int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }
INLINE int64_t floor_div(int64_t a, int64_t b) { return b == 1 ? a : a / b - (a % b < 0); }
INLINE int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }
INLINE int64_t round_up(int64_t n, int64_t power_of_two) { return (n + power_of_two - 1) & -power_of_two; }

typedef struct {
    int64_t first, last; /* the last is past the end */
} range;

/* Windows that step along `length` places. The o-th has those that exist of `taps` places from first + o * advance. */
typedef struct {
    int64_t first, advance, taps, count, length;
} track;

INLINE range window_on(track t, int64_t o) {
    const int64_t start = t.first + o * t.advance;
    return (range){min(max(start, 0), t.length), min(max(start + t.taps, 0), t.length)};
}

/* The windows from the o-th on that start no later than it ends, which is van Herk's pivot. */
INLINE int64_t windows_at_pivot(track t, int64_t o) {
    return min(t.count - o, max(1, floor_div(window_on(t, o).last - t.first, t.advance) + 1 - o));
}
