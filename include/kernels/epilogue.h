/* The epilogues of reducing kernels: from a vector of states in a register to stored results. */
#pragma once

#include "divide.h"

/* The divisors of a line's i-th result onwards, or with `plane`, what is laid out alike so many bytes further on. */
INLINE vec divisors_at(fp_type t, const epilogue *e, ptrdiff_t plane, ptrdiff_t line, int64_t i) {
    const char *const first = e->divisors + plane + line;
    return e->follows_run ? v_load(first + i * size_of(t)) : v_splat(t, read_bits(size_of(t), first));
}

INLINE vec quotients_or_fill(fp_type t, const epilogue *e, vec sums, vec divisors) {
    const vec quotients = v_div(t, sums, divisors);
    if (!RARELY(e->fills)) return quotients;
    const mask falls_short = v_greater(t, v_splat(t, e->least_divisor), divisors);
    return v_select(t, falls_short, v_splat(t, e->fill), quotients);
}

INLINE vec constant_quotients(fp_type t, const epilogue *e, vec sums) { return v_div(t, sums, v_splat(t, e->divisor)); }

INLINE vec float_quotients(fp_type t, const epilogue *e, vec sums, ptrdiff_t line, int64_t i) {
    if (!RARELY(e->divisors)) return constant_quotients(t, e, sums);
    return quotients_or_fill(t, e, sums, divisors_at(t, e, 0, line, i));
}

/* Without a shift, the floor is one too high only for a quotient that is rounded up anyway. */
INLINE vec byte_quotients(fp_type result, const epilogue *e, vec sums, ptrdiff_t line, int64_t i) {
    byte_divisor by = {v_splat(FP_I16, e->divisor), v_splat(FP_I16, e->reciprocal), .shift = 0};
    if (RARELY(e->divisors)) {
        by.divisor = divisors_at(FP_I16, e, 0, line, i);
        by.reciprocal = divisors_at(FP_I16, e, e->to_reciprocals, line, i);
    }
    by.offset = v_shift_left(FP_U16, by.divisor, 7);
    const vec raised = RARELY(e->rounds_away) ? divide_sums(result, FP_HALF_AWAY, &by, sums)
                                              : divide_sums(result, FP_HALF_EVEN, &by, sums);
    return result == FP_I8 ? v_sub(FP_I16, raised, v_splat(FP_I16, 128)) : raised;
}

INLINE void store_quotients(fp_type acc, fp_type result, const epilogue *e, char *dst, vec sums, ptrdiff_t line,
                            int64_t i) {
    if (is_float(acc))
        store_as(acc, result, dst, float_quotients(acc, e, sums, line, i));
    else if (acc == FP_I16)
        store_as(acc, result, dst, byte_quotients(result, e, sums, line, i));
    else
        store_as(FP_F32, result, dst, float_quotients(FP_F32, e, v_to_float(FP_F32, sums), line, i));
}

/* Whether a sum of powers is infinite, or so small that terms which underflowed could matter. Zeros don't count. */
INLINE mask is_unsafe_sum(fp_type t, vec sums) {
    const mask is_tiny = m_and(v_greater(t, v_float(t, MIN_SAFE_SUM(t)), sums), v_greater(t, sums, v_zero()));
    return m_or(is_tiny, v_equal(t, sums, v_float(t, INFINITY)));
}

INLINE void store_roots(fp_type acc, fp_type result, const epilogue *e, char *dst, vec sums) {
    if (RARELY(m_any(is_unsafe_sum(acc, sums)))) *e->is_unsafe = true;
    store_as(acc, result, dst, v_sqrt(acc, sums));
}
