/* What all kernels share: their loops, and loads and stores that change the type. */
#pragma once

#include "kernels.h"
#include "simd/vector.h"

/* A STEP is a function that kernels reach through a constant pointer, or a kernel that takes such pointers. FP_COMPACT
 * is for builds that needn't run fast: each is then compiled once, for all types, in a fraction of the time. */
#ifdef FP_COMPACT
#define STEP static __attribute__((noinline, unused))
#define UNROLLED _Pragma("GCC unroll 1")
#define TWO_AT_A_TIME
#else
#define STEP INLINE
#define UNROLLED _Pragma("GCC unroll 32")
#define TWO_AT_A_TIME _Pragma("GCC unroll 2")
#endif

INLINE int lanes_of(fp_type t) { return VECTOR_BYTES / size_of(t); }

/* Each vector's first element in a run of n, the last one stepping back to end with the run. */
#define FOR_VECTORS(i, n, lanes)                                                                                       \
    for (int64_t i = 0, last_ = (n) - (lanes), more_ = 1; more_;                                                       \
         RARELY((i += (lanes)) > last_) ? more_ = i < last_ + (lanes), i = last_ : 0)

/* For j from `first` to `taps`. Unrolled if `fixed` is that count as a constant, and not 0, so that arrays by tap stay
 * in registers. */
#define EACH_TAP(first, statement)                                                                                     \
    do {                                                                                                               \
        UNROLLED for (int j = first; j < fixed; j++) statement;                                                        \
        for (int j = first; !fixed && j < taps; j++) statement;                                                        \
    } while (0)

/* Each line of a sweep. */
typedef struct {
    const char *src;
    char *dst;
    int64_t position;
    ptrdiff_t divisors;
    int64_t left;
} line;

INLINE line next_line(line at, loop by) {
    return (line){at.src + by.src, at.dst + by.dst, at.position + by.position, at.divisors + by.divisors, at.left - 1};
}
INLINE loop scaled_loop(loop by, int64_t factor) {
    return (loop){1, by.src * factor, by.dst * factor, .divisors = by.divisors * factor};
}
INLINE line first_line(const sweep *s) { return (line){s->src, s->dst, 0, s->divisors, s->outer.count}; }
INLINE line counted_from(line at, int64_t count) {
    at.left = count;
    return at;
}
#define FOR_LINES(at, s)                                                                                               \
    for (line outer_ = first_line(&(s)); outer_.left; outer_ = next_line(outer_, (s).outer))                           \
        for (line at = counted_from(outer_, (s).inner.count); at.left; at = next_line(at, (s).inner))

/* Bytes. The hardware alone fetches a single stream at about half the speed of two. */
#define STREAM_AHEAD 6144
/* Bytes, by which the prefetches lead in each of several rows that are read side by side: on a CPU that
 * `has_wide_vectors`, and on others. Zen 3 loses a tenth by the longer lead. */
#define ROWS_AHEAD 4096
#define NEAR_ROWS_AHEAD 1792
/* The most bytes from one line to the next, at which a whole line that is prefetched is still cached when it is read.
 */
#define NEAR_LINES 32768
/* Stores wait for their lines one after another, but prefetches wait side by side. */
#define STORE_AHEAD 128

INLINE bool is_within(loop lines, ptrdiff_t bytes) { return lines.count > 1 && lines.src > 0 && lines.src <= bytes; }

/* The bytes by which to prefetch the rows of strided windows. Where it can, that is a whole number of lines: a fixed
 * distance runs on into a row that is being read already, and leaves out the start of the next line's rows. Lines that
 * are far apart are long, so there that loses little. */
INLINE ptrdiff_t lines_ahead(const sweep *s) {
    /* An outer step that skips a plane means that the taps lie in several, which share the room in the cache. */
    const int planes = s->outer.count > 1 && s->outer.src >= 2 * s->inner.count * s->inner.src ? 2 : 1;
    const loop lines = planes > 1 && is_within(s->outer, NEAR_LINES / planes) ? s->outer : s->inner;
    const uint32_t least = has_wide_vectors() ? ROWS_AHEAD / planes : NEAR_ROWS_AHEAD;
    if (!is_within(lines, NEAR_LINES)) return least;
    const uint32_t step = (uint32_t)lines.src;
    return (least + step - 1) / step * step;
}

INLINE vec v_zero(void) { return v_splat(FP_U64, 0); }
INLINE vec v_float(fp_type t, double value) { return v_splat(t, float_bits(t, value)); }
INLINE vec v_abs(fp_type t, vec v) { return v_and(v, v_splat(t, sign_bit(t) - 1)); }
INLINE vec v_sign(fp_type t, vec v) { return v_and(v, v_splat(t, sign_bit(t))); }

INLINE mask v_is_nan(fp_type t, vec v) {
    if (is_half(t)) return v_greater(FP_I16, v_abs(t, v), v_splat(t, highest_bits(t)));
    return is_float(t) ? v_either_nan(t, v, v) : m_none();
}

static const int64_t ZEROS_AMID_ONES[24] = {-1, -1, -1, -1, -1, -1, -1, -1, [16] = -1, -1, -1, -1, -1, -1, -1, -1};

/* All bits set in the first `count` lanes and none in the others; and the reverse. */
INLINE vec v_leading(fp_type t, int64_t count) {
    return v_load((const char *)ZEROS_AMID_ONES + 64 - count * size_of(t));
}
INLINE vec v_trailing(fp_type t, int64_t count) {
    return v_load((const char *)ZEROS_AMID_ONES + 128 - count * size_of(t));
}

/* The first `count` lanes of v, and `rest` in the others. */
INLINE vec v_first_lanes(fp_type t, vec v, int64_t count, vec rest) {
    return v_or(v_and(v, v_leading(t, count)), v_and_not(rest, v_leading(t, count)));
}

/* Floats near this one are spaced by 1, so adding it rounds to an integer and leaves that in the low bits. It serves
 * magnitudes below 2**22 in float32, and below 2**51 in float64. */
INLINE vec v_integer_maker(fp_type ft) { return v_float(ft, ft == FP_F32 ? 0x1.8p23 : 0x1.8p52); }

INLINE vec v_to_float(fp_type ft, vec integers) {
    return v_sub(ft, v_add(signed_of(size_of(ft)), integers, v_integer_maker(ft)), v_integer_maker(ft));
}

INLINE vec load_bf16_as_f32(const char *p) { return v_shift_left(FP_U32, v_load_widened(FP_U16, 4, p), 16); }

/* A vector of `acc` from as many `stored` elements, which are no wider and hold values that it can. */
INLINE vec load_as(format acc, format stored, const char *p) {
    if (stored == acc) return v_load(p);
    if (stored == FP_F32_SQUARED || stored == FP_F64_SQUARED) return v_mul(acc, v_load(p), v_load(p));
    if (stored == FP_F16_SQUARED || stored == FP_BF16_SQUARED) {
        const vec v = stored == FP_F16_SQUARED ? v_load_f16_as_f32(p) : load_bf16_as_f32(p);
        return v_mul(acc, v, v);
    }
    if (omits_nan(stored) || counts_numbers(stored)) {
        vec v = v_load(p);
        V_HOLD(v);
        return v_and(counts_numbers(stored) ? v_float(acc, 1) : v, v_mask_bits(acc, v_equal(acc, v, v)));
    }
    if (stored == FP_F16_BITS) { /* The sign fills three more bits of the exponent, which are then set, but for 0. */
        const vec bits = v_shift_left(FP_U32, v_load_widened(FP_I16, 4, p), 13), top = v_splat(FP_U32, 0x70000000);
        const vec is_zero = v_mask_bits(FP_I32, v_equal(FP_I32, v_shift_left(FP_U32, bits, 4), v_zero()));
        return v_and_not(v_or(bits, top), v_and(is_zero, top));
    }
    if (stored == FP_F16) return v_load_f16_as_f32(p);
    if (stored == FP_BF16 || stored == FP_BF16_BITS) return load_bf16_as_f32(p);
    if (stored == FP_F32) return v_load_f32_as_f64(p);
    const vec v = size_of(stored) == size_of(acc) ? v_load(p) : v_load_widened(stored, size_of(acc), p);
    if (stored == FP_BOOL) return v_min(FP_U8, v, v_splat(FP_U8, 1));
    return is_float(acc) ? v_to_float(acc, v) : v;
}

INLINE void store_low_bits(int from_size, int to_size, char *p, vec v) {
    UNROLLED for (int size = 4; size >= 1; size /= 2) {
        if (size < from_size && size >= to_size) v = v_in_order(v_evens(unsigned_of(size), v, v));
    }
    if (from_size == to_size)
        v_store(p, v);
    else
        v_store_low(p, v, VECTOR_BYTES * to_size / from_size);
}

/* The reverse of load_as. Rounds to the nearest even; an integer that doesn't fit wraps. */
INLINE void store_as(format acc, format stored, char *p, vec v) {
    if (stored == acc) {
        v_store(p, v);
    } else if (stored == FP_F16) {
        v_store_f32_as_f16(p, v);
    } else if (stored == FP_BF16) {
        const vec odd = v_and(v_shift_right(FP_U32, v, 16), v_splat(FP_U32, 1));
        const vec rounded = v_add(FP_U32, v_add(FP_U32, v, odd), v_splat(FP_U32, 0x7fff));
        const vec bits = v_select(FP_F32, v_is_nan(FP_F32, v), v_or(v, v_splat(FP_U32, 0x400000)), rounded);
        v_store_low(p, v_in_order(v_odds(FP_U16, bits, bits)), VECTOR_BYTES / 2);
    } else if (stored == FP_F16_BITS || stored == FP_BF16_BITS) {
        if (stored == FP_F16_BITS) v = v_or(v_sign(FP_F32, v), v_abs(FP_F32, v_shift_left(FP_U32, v, 3)));
        v_store_low(p, v_in_order(v_odds(FP_U16, v, v)), VECTOR_BYTES / 2);
    } else if (stored == FP_F32) {
        v_store_f64_as_f32(p, v);
    } else {
        if (is_float(acc))
            v = v_sub(signed_of(size_of(acc)), v_add(acc, v, v_integer_maker(acc)), v_integer_maker(acc));
        store_low_bits(size_of(acc), size_of(stored), p, v);
    }
}

/* The i-th element onwards of an elementwise kernel's input, and of its output. */
INLINE vec load_input(fp_type t, const elements *e, int input, int64_t i) {
    return v_load(e->in[input] + i * size_of(t));
}
INLINE void store_output(fp_type t, const elements *e, int64_t i, vec v) {
    prefetch(e->out + i * size_of(t), STORE_AHEAD);
    v_store(e->out + i * size_of(t), v);
}

/* The same in a kernel of floats. In float32, each array may hold half floats instead. */
INLINE vec load_float(fp_type t, const elements *e, int input, int64_t i) {
    if (t == FP_F64 || !RARELY(e->type[input] != FP_F32)) return load_input(t, e, input, i);
    const char *const p = e->in[input] + 2 * i;
    return e->type[input] == FP_F16 ? load_as(t, FP_F16, p) : load_as(t, FP_BF16, p);
}
INLINE void store_float(fp_type t, const elements *e, int64_t i, vec v) {
    if (t == FP_F64 || !RARELY(e->result != FP_F32))
        store_output(t, e, i, v);
    else if (e->result == FP_F16)
        store_as(t, FP_F16, e->out + 2 * i, v);
    else
        store_as(t, FP_BF16, e->out + 2 * i, v);
}

/* Elementwise: the same values as `to`. One of the two types must be one that load_as makes from the other. */
INLINE bool convert(format from, format to, elements e) {
    const bool widens =
        size_of(to) > size_of(from) || from == FP_BOOL || (size_of(to) == size_of(from) && is_float(to));
    const format acc = widens ? to : from;
    FOR_VECTORS (i, e.count, lanes_of(acc)) {
        prefetch(e.out + i * size_of(to), 2 * STORE_AHEAD);
        if (omits_nan(from)) prefetch(e.in[0] + i * size_of(from), STREAM_AHEAD);
        store_as(acc, to, e.out + i * size_of(to), load_as(acc, from, e.in[0] + i * size_of(from)));
    }
    return false;
}
