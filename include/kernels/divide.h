/* Elementwise kernels that turn sums into results. */
#pragma once

#include "common.h"

/* Sums and counts come in several types, and a branch per vector costs less than an instance for each. */
INLINE vec load_number(fp_type ft, const elements *e, int input, int64_t i) {
    const format t = e->type[input];
    const char *p = e->in[input];
    if (t == (format)ft) return v_load(p + i * size_of(ft));
    if (t == FP_I16) return load_as(ft, FP_I16, p + 2 * i);
    if (t == FP_I32 || ft == FP_F32) return load_as(ft, FP_I32, p + 4 * i);
    return t == FP_F32 ? load_as(ft, FP_F32, p + 4 * i) : load_as(ft, FP_I64, p + 8 * i);
}

INLINE vec v_nearest(fp_type t, vec v) { return v_sub(t, v_add(t, v, v_integer_maker(t)), v_integer_maker(t)); }
INLINE vec v_floor(fp_type t, vec v) {
    const vec nearest = v_nearest(t, v);
    return v_select(t, v_greater(t, nearest, v), v_sub(t, nearest, v_float(t, 1)), nearest);
}
INLINE vec v_round(fp_type t, fp_rounding rounding, vec v) {
    if (rounding == FP_HALF_EVEN) return v_nearest(t, v);
    if (rounding == FP_FLOOR) return v_floor(t, v);
    const vec magnitude = v_add(t, v_abs(t, v), v_float(t, rounding == FP_HALF_AWAY ? 0.5 : 0));
    return v_or(v_floor(t, magnitude), v_sign(t, v));
}

/* in[0] over in[1], or over `number` without it, by the settings' `division`. in[2], if given, counts the real taps,
 * and each of the others adds the zero point. Out of range: an integer result that doesn't fit. 0 / 0 is NaN, or any
 * integer.
 *
 * Integer results are exact for sums within v_integer_maker's range: a quotient that is neither whole nor a tie is at
 * least 1 / (2 * divisor) from both, which is more than the division's error. */
INLINE bool divide_loop(fp_type ft, fp_type result, elements e, division_settings how) {
    const vec lowest = v_float(ft, is_signed(result) ? -(double)sign_bit(result) : 0);
    const vec highest = v_float(ft, (double)highest_bits(result));
    mask overflow = m_none();
    FOR_VECTORS (i, e.count, lanes_of(ft)) {
        vec v = load_number(ft, &e, 0, i);
        const vec divisor = e.in[1] ? load_number(ft, &e, 1, i) : v_float(ft, e.number);
        if (e.in[2]) {
            const vec padding = v_sub(ft, divisor, load_number(ft, &e, 2, i));
            v = v_mul_add(ft, padding, v_float(ft, (double)how.zero_point), v);
        }
        v = v_div(ft, v, divisor);
        if (!is_float(result)) {
            v = v_round(ft, how.rounding, v);
            overflow = m_or(overflow, m_or(v_greater(ft, v, highest), v_greater(ft, lowest, v)));
        }
        prefetch(e.out + i * size_of(result), 4 * STORE_AHEAD);
        store_as(ft, result, e.out + i * size_of(result), v);
    }
    return m_any(overflow);
}

/* A loop in which the types of the sums and of the divisors are constants. FP_TYPES stands for no divisors. */
INLINE bool divide_plainly(fp_type ft, fp_type result, fp_type sums, fp_type divisors, elements e) {
    const elements plain = {.out = e.out,
                            .in = {e.in[0], divisors == FP_TYPES ? NULL : e.in[1]},
                            .type = {sums, divisors},
                            .count = e.count,
                            .number = e.number};
    return divide_loop(ft, result, plain, (division_settings){.rounding = FP_HALF_EVEN});
}

/* The commonest cases have loops of their own. */
INLINE bool divide(fp_type ft, fp_type result, elements e) {
    const bool plain = !e.in[2] && (is_float(result) || e.settings->division.rounding == FP_HALF_EVEN);
    const bool float_sums = e.type[0] == (format)ft;
    if (plain && !e.in[1]) {
        if (float_sums) return divide_plainly(ft, result, ft, FP_TYPES, e);
        if (e.type[0] == FP_I32 && !is_float(result)) return divide_plainly(ft, result, FP_I32, FP_TYPES, e);
    } else if (plain && float_sums && result == ft) {
        if (e.type[1] == FP_I16) return divide_plainly(ft, result, ft, FP_I16, e);
        if (e.type[1] == (format)ft) return divide_plainly(ft, result, ft, ft, e);
    }
    return divide_loop(ft, result, e, e.settings->division);
}
INLINE bool divide_f32(fp_type result, elements e) { return divide(FP_F32, result, e); }
INLINE bool divide_f64(fp_type result, elements e) { return divide(FP_F64, result, e); }

typedef struct {
    vec divisor, reciprocal, offset;
    int shift;
} byte_divisor;

INLINE vec divide_sums(fp_type result, fp_rounding rounding, const byte_divisor *by, vec sum) {
    const vec one = v_splat(FP_I16, 1);
    const vec raised = result == FP_I8 ? v_add(FP_I16, sum, by->offset) : sum;
    const vec floor = v_shift_right(FP_U16, v_mulhi_u16(raised, by->reciprocal), by->shift);
    if (rounding == FP_FLOOR || (rounding == FP_TRUNC && result == FP_U8)) return floor;
    const vec rest = v_sub(FP_I16, raised, v_mul(FP_I16, floor, by->divisor));
    const vec negative = v_shift_right(FP_U16, sum, 15);
    if (rounding == FP_TRUNC) return v_add(FP_I16, floor, v_min(FP_I16, rest, negative));
    const vec tie_goes_up = rounding == FP_HALF_EVEN ? v_and(floor, one) : v_xor(negative, one);
    const vec slack = v_sub(FP_I16, by->divisor, v_add(FP_I16, v_add(FP_I16, rest, rest), tie_goes_up));
    return v_add(FP_I16, floor, v_shift_right(FP_U16, slack, 15));
}

/* 16-bit sums of bytes over `number`, which is from 2 to 128 and no less than the count of those bytes. Signed bytes
 * are raised by 128 each. With sums below 2**15, a 16-bit reciprocal rounded up gives the exact floor. */
INLINE bool divide_bytes_loop(fp_type result, elements e, fp_rounding rounding) {
    const uint32_t divisor = (uint32_t)e.number;
    const int shift = 31 - __builtin_clz(divisor - 1);
    const byte_divisor by = {v_splat(FP_I16, divisor), v_splat(FP_I16, ((1u << (16 + shift)) + divisor - 1) / divisor),
                             v_splat(FP_I16, 128 * divisor), shift};
    FOR_VECTORS (i, e.count, VECTOR_BYTES) {
        const vec low = divide_sums(result, rounding, &by, load_input(FP_I16, &e, 0, i));
        const vec high = divide_sums(result, rounding, &by, load_input(FP_I16, &e, 0, i + VECTOR_BYTES / 2));
        v_store(e.out + i, v_xor(v_in_order(v_evens(FP_U8, low, high)), v_splat(FP_U8, result == FP_I8 ? 0x80 : 0)));
    }
    return false;
}

INLINE bool divide_bytes(fp_type result, elements e) {
    const fp_rounding rounding = e.settings->division.rounding;
    assert(e.number >= 2 && e.number <= 128 && e.type[0] == FP_I16);
    return rounding == FP_HALF_EVEN ? divide_bytes_loop(result, e, FP_HALF_EVEN)
                                    : divide_bytes_loop(result, e, rounding);
}

/* Halfway between in[0] and in[1], without overflow. */
INLINE bool midpoint(fp_type t, elements e) {
    const vec half = v_float(t, 0.5);
    const vec infinity = v_splat(t, highest_bits(t));
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        const vec a = load_input(t, &e, 0, i);
        const vec b = load_input(t, &e, 1, i);
        const vec sum = v_add(t, a, b);
        const vec summed_apart = v_add(t, v_mul(t, a, half), v_mul(t, b, half));
        const vec middle = v_select(t, v_equal(t, v_abs(t, sum), infinity), summed_apart, v_mul(t, sum, half));
        store_output(t, &e, i, middle);
    }
    return false;
}
