/* Maximum, minimum and sum as one operation, for every type. NaN propagates. Integer sums wrap. */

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

/* Neighbouring lanes combined: those of a, then those of b. */
INLINE vec combine_pairs(reduce_op op, fp_type t, vec a, vec b) {
    return v_in_order(combine(op, t, v_evens(t, a, b), v_odds(t, a, b)));
}

/* What a reducing kernel is specialised for. */
typedef struct {
    reduce_op op;
    fp_type source, lanes;
    bool divides;
} reducing;

INLINE vec load_tap(reducing r, const char *p) {
    vec v = load_as(r.lanes, r.source, p);
    if (loses_nan(r.op, r.lanes)) V_HOLD(v);
    return enter(r.op, r.lanes, v);
}
/* v where `kept` has its bits set, and the neutral value elsewhere. */
INLINE vec keep_lanes(reducing r, vec v, vec kept) {
    return r.op == OP_SUM ? v_and(v, kept) : v_or(v_and(v, kept), v_and_not(neutral(r.op, r.lanes), kept));
}
INLINE void store_result(reducing r, char *p, vec v) { v_store(p, leave(r.op, r.lanes, v)); }
