/* Powers of float32 and float64 vectors, and the elementwise kernels of Lp pooling and response normalisation. */
#pragma once

#include "epilogue.h"

INLINE int exponent_bias(fp_type t) { return t == FP_F32 ? 127 : 1023; }

/* For positive normal x. The fraction is brought within a factor of sqrt(2) of 1, where atanh's series is quick. */
INLINE vec v_log2(fp_type t, vec x) {
    const fp_type bits = unsigned_of(size_of(t));
    const vec root_half = v_float(t, 0.70710678118654752), one = v_float(t, 1);
    const vec raised = v_add(bits, x, v_sub(bits, one, root_half));
    const vec exponent = v_sub(bits, v_shift_right(bits, raised, fraction_bits(t)), v_splat(t, exponent_bias(t)));
    const vec fraction = v_add(bits, v_and(raised, v_splat(t, fraction_mask(t))), root_half);
    const vec z = v_div(t, v_sub(t, fraction, one), v_add(t, fraction, one)), square = v_mul(t, z, z);
    vec series = v_zero();
    UNROLLED for (int k = t == FP_F32 ? 9 : 21; k >= 1; k -= 2) {
        series = v_mul_add(t, series, square, v_float(t, 2.8853900817779268 / k)); /* 2 / ln 2 */
    }
    return v_mul_add(t, series, z, v_to_float(t, exponent));
}

/* For results that are normal. */
INLINE vec v_exp2(fp_type t, vec x) {
    static const double inverse_factorials[] = {
        1,         1,          1. / 2,      1. / 6,       1. / 24,       1. / 120,       1. / 720,
        1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    const fp_type bits = unsigned_of(size_of(t));
    const vec whole = v_add(t, x, v_integer_maker(t));
    const vec rest = v_mul(t, v_sub(t, x, v_sub(t, whole, v_integer_maker(t))), v_float(t, 0.69314718055994531));
    vec series = v_zero();
    UNROLLED for (int k = t == FP_F32 ? 7 : 13; k >= 0; k--) {
        series = v_mul_add(t, series, rest, v_float(t, inverse_factorials[k]));
    }
    return v_add(bits, series, v_shift_left(bits, whole, fraction_bits(t)));
}

INLINE mask is_not_positive_normal(fp_type t, vec x) {
    const fp_type bits = signed_of(size_of(t));
    return m_or(v_greater(bits, v_splat(t, fraction_mask(t) + 1), x),
                v_greater(bits, x, v_splat(t, highest_bits(t) - 1)));
}

static __attribute__((noinline)) void pow_each_lane(fp_type t, char *lanes, double exponent) {
    for (int i = 0; i < VECTOR_BYTES; i += size_of(t))
        write_bits(size_of(t), lanes + i, float_bits(t, pow(read_float(t, lanes + i), exponent)));
}

INLINE vec any_pow(fp_type t, vec x, double exponent) {
    const vec one = v_float(t, 1);
    const mask zero = v_equal(t, x, v_zero()); /* common after a ReLU, so it stays on the vector path */
    const vec base = v_select(t, zero, one, x), logarithm = v_mul(t, v_log2(t, base), v_float(t, exponent));
    const mask too_far = v_greater(signed_of(size_of(t)), v_abs(t, logarithm), v_float(t, exponent_bias(t) - 3));
    const mask vanishes = v_greater(t, v_float(t, -exponent_bias(t) - fraction_bits(t) - 2), logarithm);
    const mask overflows = v_greater(t, logarithm, v_float(t, exponent_bias(t) + 2));
    if (RARELY(m_any(m_or(is_not_positive_normal(t, base), m_and_not(too_far, m_or(vanishes, overflows)))))) {
        char lanes[VECTOR_BYTES];
        v_store(lanes, x);
        pow_each_lane(t, lanes, exponent);
        return v_load(lanes);
    }
    const vec power =
        v_select(t, vanishes, v_zero(), v_select(t, overflows, v_float(t, INFINITY), v_exp2(t, logarithm)));
    return v_select(t, zero, v_float(t, exponent > 0 ? 0 : INFINITY), power);
}

static __attribute__((noinline)) vec any_pow_f32(vec x, double exponent) { return any_pow(FP_F32, x, exponent); }
static __attribute__((noinline)) vec any_pow_f64(vec x, double exponent) { return any_pow(FP_F64, x, exponent); }

/* An exponent, and whether it has a quicker way than logarithms. */
typedef struct {
    enum { ANY, ZERO, ONE, SQUARE, SQRT, RECIPROCAL, RECIPROCAL_SQRT, MINUS_THREE_QUARTERS } kind;
    double value;
} exponent;

INLINE exponent exponent_of(double value) {
    static const double quick[] = {[ZERO] = 0,
                                   [ONE] = 1,
                                   [SQUARE] = 2,
                                   [SQRT] = 0.5,
                                   [RECIPROCAL] = -1,
                                   [RECIPROCAL_SQRT] = -0.5,
                                   [MINUS_THREE_QUARTERS] = -0.75};
    exponent e = {MINUS_THREE_QUARTERS, value};
    while (e.kind != ANY && quick[e.kind] != value) e.kind--;
    return e;
}

/* For positive normal float32. Cubes an estimate z of x ** -1/4, and mends it by the series of (1 - error) ** -3/4. */
INLINE vec to_minus_three_quarters(vec x) {
    const fp_type t = FP_F32;
    const vec rsqrt = v_rough_rsqrt(x), z = v_rough_rsqrt(v_mul(t, x, rsqrt)), square = v_mul(t, z, z);
    const vec error = v_sub(t, v_float(t, 1), v_mul(t, v_mul(t, x, square), square)), cube = v_mul(t, square, z);
    const vec mend = v_mul_add(t, error, v_float(t, 21. / 32), v_float(t, 0.75));
    return v_mul_add(t, v_mul(t, cube, error), mend, cube);
}

/* x ** e, as C's pow has it, to a few units in the last place times the size of the result's logarithm. */
INLINE vec v_pow(fp_type t, vec x, exponent e) {
    const vec one = v_float(t, 1);
    if (e.kind == MINUS_THREE_QUARTERS && t == FP_F32 && !RARELY(m_any(is_not_positive_normal(t, x))))
        return to_minus_three_quarters(x);
    switch (e.kind) {
    case ZERO: return one;
    case ONE: return x;
    case SQUARE: return v_mul(t, x, x);
    case SQRT: return v_sqrt(t, x);
    case RECIPROCAL: return v_div(t, one, x);
    case RECIPROCAL_SQRT: return v_div(t, one, v_sqrt(t, x));
    default: break;
    }
    return (t == FP_F32 ? any_pow_f32 : any_pow_f64)(x, e.value);
}

/* Whether the power of a finite magnitude other than 0 is too near the type's limits to be summed or multiplied. */
INLINE mask is_unsafe_power(fp_type t, vec magnitude, vec power) {
    const vec high = v_float(t, t == FP_F32 ? 0x1p78 : 0x1p480), low = v_float(t, t == FP_F32 ? 0x1p-120 : 0x1p-480);
    return m_or(m_and(v_greater(t, power, high), v_greater(t, v_splat(t, highest_bits(t)), magnitude)),
                m_and(v_greater(t, low, power), v_greater(t, magnitude, v_zero())));
}

/* Calls a loop with the exponent's kind as a constant, if it is the usual one. */
#define WITH_EXPONENT(loop, value, usual)                                                                              \
    (exponent_of(value).kind == usual ? loop(t, e, (exponent){usual, value}) : loop(t, e, exponent_of(value)))

INLINE bool raise_loop(fp_type t, elements e, exponent p) {
    mask unsafe = m_none();
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        const vec magnitude = v_abs(t, load_float(t, &e, 0, i)), power = v_pow(t, magnitude, p);
        unsafe = m_or(unsafe, is_unsafe_power(t, magnitude, power));
        store_float(t, &e, i, power);
    }
    return m_any(unsafe);
}

/* |in[0]| ** number. Out of range: an unsafe power. */
INLINE bool raise_magnitude(fp_type t, elements e) { return WITH_EXPONENT(raise_loop, e.number, SQUARE); }

INLINE bool root_loop(fp_type t, elements e, exponent p) {
    mask unsafe = m_none();
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        const vec sum = load_float(t, &e, 0, i);
        unsafe = m_or(unsafe, is_unsafe_sum(t, sum));
        /* A subnormal sum is slow to take a root of, and only unsafe powers give one. */
        const mask subnormal = p.kind == ONE ? m_none() : v_greater(t, v_splat(t, fraction_mask(t) + 1), sum);
        store_float(t, &e, i, v_pow(t, v_select(t, subnormal, v_zero(), sum), p));
    }
    return m_any(unsafe);
}

/* in[0] ** number. Out of range: an unsafe sum. */
INLINE bool root(fp_type t, elements e) { return WITH_EXPONENT(root_loop, e.number, SQRT); }

INLINE bool weigh_loop(fp_type t, elements e, exponent p) {
    mask unsafe = m_none();
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        const vec x = load_float(t, &e, 1, i), magnitude = v_abs(t, x), power = v_pow(t, magnitude, p);
        const vec factor = load_float(t, &e, 0, i), product = v_mul(t, factor, v_xor(power, v_sign(t, x)));
        const mask zero = v_equal(t, x, v_zero());
        const mask bad_product = m_and_not(is_not_positive_normal(t, v_abs(t, product)), v_equal(t, factor, v_zero()));
        mask doubtful = m_or(is_unsafe_power(t, magnitude, power), bad_product);
        if (p.kind == ANY) doubtful = m_or(doubtful, is_not_positive_normal(t, magnitude));
        unsafe = m_or(unsafe, m_and_not(doubtful, zero));
        store_float(t, &e, i, v_select(t, zero, v_zero(), product));
    }
    return m_any(unsafe);
}

/* in[0] * sign(in[1]) * |in[1]| ** number, and 0 where in[1] is. Out of range: an unsafe power, a product that
 * isn't normal, or an in[1] that isn't, unless its power is 1. */
INLINE bool weigh(fp_type t, elements e) { return WITH_EXPONENT(weigh_loop, e.number, ONE); }

/* Whether a base is NaN, or outside [1 / most, most]. */
INLINE mask is_unsafe_base(fp_type t, vec base, double most) {
    const fp_type bits = signed_of(size_of(t));
    return m_or(v_greater(bits, v_float(t, 1 / most), base), v_greater(bits, base, v_float(t, most)));
}

INLINE bool respond_loop(fp_type t, elements e, exponent p) {
    const vec scale = v_float(t, e.settings->response.scale), bias = v_float(t, e.settings->response.bias);
    bool any_unsafe = false;
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        vec base = v_mul_add(t, load_float(t, &e, 1, i), scale, bias);
        vec factor = load_float(t, &e, 0, i);
        const mask unsafe = is_unsafe_base(t, base, e.number);
        if (RARELY(m_any(unsafe))) {
            any_unsafe = true;
            base = v_select(t, unsafe, v_float(t, 1), base);
            factor = v_select(t, unsafe, v_float(t, NAN), factor);
        }
        store_float(t, &e, i, v_mul(t, factor, v_pow(t, base, p)));
    }
    return any_unsafe;
}

/* Several vectors side by side hide the latency of the power. Returns whether every base was safe. */
INLINE bool respond_as_usual(elements e) {
    enum { WIDTH = 4 };
    const fp_type t = FP_F32;
    const vec scale = v_float(t, e.settings->response.scale), bias = v_float(t, e.settings->response.bias);
    vec lowest = v_float(t, 1), highest = lowest;
    FOR_VECTORS (i, e.count, WIDTH * lanes_of(t)) {
        vec v[WIDTH];
        UNROLLED for (int j = 0; j < WIDTH; j++) v[j] =
            v_mul_add(t, load_float(t, &e, 1, i + j * lanes_of(t)), scale, bias);
        UNROLLED for (int j = 0; j < WIDTH; j++) lowest = v_min(FP_U32, lowest, v[j]),
                                                 highest = v_max(FP_U32, highest, v[j]);
        UNROLLED for (int j = 0; j < WIDTH; j++) v[j] = to_minus_three_quarters(v[j]);
        UNROLLED for (int j = 0; j < WIDTH; j++)
            store_float(t, &e, i + j * lanes_of(t), v_mul(t, load_float(t, &e, 0, i + j * lanes_of(t)), v[j]));
    }
    return !m_any(m_or(is_unsafe_base(t, lowest, e.number), is_unsafe_base(t, highest, e.number)));
}

/* in[0] * base ** power, where base = bias + scale * in[1]. Out of range, and NaN: a base that isn't within a factor of
 * `number` of 1. */
INLINE bool respond(fp_type t, elements e) {
    if (t == FP_F32 && e.settings->response.power == -0.75 && respond_as_usual(e)) return false;
    return WITH_EXPONENT(respond_loop, e.settings->response.power, MINUS_THREE_QUARTERS);
}

/* in[0] * in[1] * number / (bias + scale * in[2]). With `bits`, it is NaN where a product underflows. */
INLINE bool response_share(fp_type t, elements e) {
    const vec scale = v_float(t, e.settings->response.scale), bias = v_float(t, e.settings->response.bias);
    const vec number = v_float(t, e.number), least = v_splat(t, fraction_mask(t) + 1);
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        const vec factor = load_float(t, &e, 0, i), x = load_float(t, &e, 1, i);
        const vec slope = v_mul(t, x, v_div(t, number, v_mul_add(t, load_float(t, &e, 2, i), scale, bias)));
        vec share = v_mul(t, factor, slope);
        if (RARELY(e.bits)) {
            const mask tiny = m_or(v_greater(t, least, v_abs(t, slope)), v_greater(t, least, v_abs(t, share)));
            const mask zero = m_or(v_equal(t, factor, v_zero()), v_equal(t, x, v_zero()));
            share = v_select(t, m_and_not(tiny, zero), v_float(t, NAN), share);
        }
        store_float(t, &e, i, share);
    }
    return false;
}

/* in[0] + in[1] * in[2]. Out of range: a result that isn't finite. */
INLINE bool response_gradient(fp_type t, elements e) {
    vec zeros = v_zero(); /* until a result less itself is NaN */
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        const vec result = v_mul_add(t, load_float(t, &e, 1, i), load_float(t, &e, 2, i), load_float(t, &e, 0, i));
        zeros = v_or(zeros, v_sub(t, result, result));
        store_float(t, &e, i, result);
    }
    return m_any(v_greater(signed_of(size_of(t)), v_abs(t, zeros), v_zero()));
}
