/* Maximum, minimum and sum as one operation, for every type. NaN propagates. Integer sums wrap. */
#pragma once

#include "epilogue.h"

/* Turns floats into integers of the same order, and back. */
INLINE vec v_float_order(fp_type t, vec v) {
    const fp_type key = signed_of(size_of(t));
    const vec magnitude = v_splat(key, sign_bit(key) - 1);
    if (key == FP_I64) return v_select(key, v_greater(key, v_zero(), v), v_xor(v, magnitude), v);
    return v_xor(v, v_and(v_shift_right(key, v, 8 * size_of(key) - 1), magnitude));
}

/* Half floats compete as integers. NaNs of the losing sign wrap around to the winning end, beside the others. */
INLINE vec nan_wrap(reduce_op op, fp_type t) { return v_splat(t, op == OP_MAX ? -fraction_mask(t) : fraction_mask(t)); }

/* Values are combined between `enter` and `leave`. */
INLINE vec enter(reduce_op op, fp_type t, vec v) {
    return is_half(t) ? v_add(FP_I16, v_float_order(t, v), nan_wrap(op, t)) : v;
}
INLINE vec leave(reduce_op op, fp_type t, vec v) {
    return is_half(t) ? v_float_order(t, v_sub(FP_I16, v, nan_wrap(op, t))) : v;
}
INLINE vec neutral(reduce_op op, fp_type t) { return enter(op, t, v_splat(t, neutral_bits(op, t))); }

INLINE vec combine_numbers(reduce_op op, fp_type t, vec a, vec b) {
    const fp_type lanes = is_half(t) ? FP_I16 : t;
    return op == OP_SUM ? v_add(lanes, a, b) : op == OP_MAX ? v_max(lanes, a, b) : v_min(lanes, a, b);
}
INLINE bool loses_nan(reduce_op op, fp_type t) { return op != OP_SUM && is_float(t) && !is_half(t); }

INLINE vec combine(reduce_op op, fp_type t, vec a, vec b) {
    const vec v = combine_numbers(op, t, a, b);
    return loses_nan(op, t) ? v_keep_nan(t, v, a, b) : v;
}

/* One test for NaN serves both new values, and `so_far` keeps its own by being the second argument. */
INLINE vec combine_two_more(reduce_op op, fp_type t, vec so_far, vec a, vec b) {
    const vec v = combine_numbers(op, t, combine_numbers(op, t, a, b), so_far);
    return loses_nan(op, t) ? v_keep_nan(t, v, a, b) : v;
}

/* For a long sum. What the addition loses stays in the recent part, so the error doesn't grow with the window. */
INLINE void set_aside(fp_type t, vec *earlier, vec *recent) {
    const vec total = v_add(t, *earlier, *recent), lost = v_sub(t, *recent, v_sub(t, total, *earlier));
    *earlier = total, *recent = v_select(t, v_greater(t, v_splat(t, highest_bits(t)), v_abs(t, lost)), lost, v_zero());
}

/* Neighbouring lanes combined: those of a, then those of b. */
INLINE vec combine_pairs(reduce_op op, fp_type t, vec a, vec b) {
    return v_in_order(combine(op, t, v_evens(t, a, b), v_odds(t, a, b)));
}

/* What a reducing kernel is specialised for. Its steps are functions of their own, so that the compiler prunes the
 * other types from each once, and not again in every loop. Vectors are between `enter` and `leave`. */
typedef struct {
    reduce_op op;
    format source;
    fp_type acc, result;
    epilogue_kind epilogue;
    vec (*neutral)(void);
    vec (*load)(const char *source);
    vec (*count)(const char *source); /* for a source with NaN as 0: 1 for each number */
    vec (*reload)(const char *results);
    vec (*keep)(vec v, vec kept); /* neutral where `kept` has no bits */
    vec (*combine)(vec a, vec b);
    vec (*combine_two_more)(vec so_far, vec a, vec b);
    vec (*combine_pairs)(vec a, vec b);
    void (*store)(char *results, vec v);
    /* Stores a line's i-th result onwards, through the epilogue if there is one. */
    void (*finish)(const epilogue *e, char *results, vec v, ptrdiff_t divisors, int64_t i);
} reducing;

/* A copy, whose fields no store can change. */
INLINE epilogue epilogue_of(reducing r, const sweep *s) { return r.epilogue ? *s->epilogue : (epilogue){0}; }

INLINE vec load_tap(reduce_op op, format source, fp_type t, const char *p) {
    vec v = load_as(t, source, p);
    if (loses_nan(op, t)) V_HOLD(v);
    return enter(op, t, v);
}
INLINE vec keep_lanes(reduce_op op, fp_type t, vec v, vec kept) {
    if (op == OP_SUM) return v_and(v, kept);
    if (is_float(t) || size_of(t) == 8) return v_or(v_and(v, kept), v_and_not(neutral(op, t), kept));
    /* An integer's other extreme is its neutral one inverted, so this limit leaves kept lanes alone. */
    return combine_numbers(op == OP_MAX ? OP_MIN : OP_MAX, t, v, v_xor(kept, neutral(op, t)));
}

INLINE void finish_vector(reduce_op op, fp_type t, fp_type result, epilogue_kind kind, const epilogue *e, char *p,
                          vec v, ptrdiff_t divisors, int64_t i) {
    if (kind == DIVIDE)
        store_quotients(t, result, e, p, v, divisors, i);
    else if (kind == DIVIDE_BY_CONSTANT)
        store_as(t, result, p, constant_quotients(t, e, v));
    else if (kind == TAKE_ROOT)
        store_roots(t, result, e, p, v);
    else
        v_store(p, leave(op, t, v));
}

// clang-format off
#define DEFINE_FINISHING_STEPS(name, op, source, t, result, kind) \
    STEP vec neutral_##name(void) { return neutral(op, t); } \
    STEP vec load_##name(const char *p) { return load_tap(op, source, t, p); } \
    STEP vec count_##name(const char *p) { return load_as(t, t == FP_F32 ? FP_F32_COUNTED : FP_F64_COUNTED, p); } \
    STEP vec reload_##name(const char *p) { return enter(op, t, v_load(p)); } \
    STEP vec keep_##name(vec v, vec kept) { return keep_lanes(op, t, v, kept); } \
    STEP vec combine_##name(vec a, vec b) { return combine(op, t, a, b); } \
    STEP vec two_more_##name(vec so_far, vec a, vec b) { return combine_two_more(op, t, so_far, a, b); } \
    STEP vec pairs_##name(vec a, vec b) { return combine_pairs(op, t, a, b); } \
    STEP void store_##name(char *p, vec v) { v_store(p, leave(op, t, v)); } \
    STEP void finish_##name(const epilogue *e, char *p, vec v, ptrdiff_t divisors, int64_t i) { \
        finish_vector(op, t, result, kind, e, p, v, divisors, i); \
    } \
    INLINE reducing reducing_##name(void) { \
        return (reducing){op, source, t, result, kind, neutral_##name, load_##name, count_##name, reload_##name, \
                          keep_##name, combine_##name, two_more_##name, pairs_##name, store_##name, finish_##name}; \
    }
#define DEFINE_STEPS(name, op, source, t) DEFINE_FINISHING_STEPS(name, op, source, t, t, NO_EPILOGUE)
// clang-format on
