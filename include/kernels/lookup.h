/* Short windows that lie anyhow along a row. Each lane of a result picks its taps from the few vectors that hold them.
 *
 * Places count words of 32 bits, so an element of 64 takes two lanes. */
#pragma once

#include "combine.h"

#define LOOKUP_LINES 4 /* that share the places and masks of their lanes */

/* The vector from a run's i-th element on, for so many lines. */
INLINE void look_up_vector(reducing r, int lines, const epilogue *e, line at, loop next, const tap_places *t,
                           int64_t i) {
    const int words = VECTOR_BYTES / 4;
    const int64_t word = i * size_of(r.acc) / 4;
    const vec sign = v_splat(FP_I32, sign_bit(FP_I32)); /* with it, places compare as if they had none */
    const vec firsts = v_xor(v_load(t->firsts + word), sign);
    const vec ends = v_load(t->ends + word);
    vec results[LOOKUP_LINES];
    UNROLLED for (int y = 0; y < lines; y++) results[y] = r.neutral();
    for (int64_t base = t->firsts[word] - word % t->pixel; base < t->ends[word + words - 1]; base += words) {
        const vec left = v_max(FP_I32, v_sub(FP_I32, ends, v_splat(FP_I32, base)), v_zero());
        const vec limits = v_xor(v_min(FP_I32, left, v_splat(FP_I32, words)), sign);
        vec places = v_sub(FP_I32, firsts, v_splat(FP_I32, base));
        vec inputs[LOOKUP_LINES];
        UNROLLED for (int y = 0; y < lines; y++) inputs[y] = r.load(at.src + y * next.src + 4 * base);
        for (int64_t j = 0; j < t->taps; j++) {
            const mask is_tap = v_greater(FP_I32, limits, places);
            UNROLLED for (int y = 0; y < lines; y++) {
                results[y] = r.combine(results[y], v_select(FP_I32, is_tap, v_look_up(inputs[y], places), r.neutral()));
            }
            places = v_add(FP_I32, places, v_splat(FP_I32, t->pixel));
        }
    }
    UNROLLED for (int y = 0; y < lines; y++) {
        r.finish(e, at.dst + y * next.dst + i * size_of(r.acc), results[y], at.divisors + y * next.divisors, i);
    }
}

INLINE void look_up_lines(reducing r, int lines, sweep s, tap_places t) {
    const epilogue e = epilogue_of(r, &s);
    for (line plane = first_line(&s); plane.left; plane = next_line(plane, s.outer)) {
        FOR_VECTORS (y, s.inner.count, lines) {
            const line at = next_line(plane, scaled_loop(s.inner, y));
            FOR_VECTORS (i, s.run, lanes_of(r.acc)) look_up_vector(r, lines, &e, at, s.inner, &t, i);
        }
    }
}

/* Reads up to a vector past a line's last window. */
STEP void lookup(reducing r, const sweep *s, const tap_places *t) {
    assert(size_of(r.acc) >= 4);
    if (s->inner.count >= LOOKUP_LINES)
        look_up_lines(r, LOOKUP_LINES, *s, *t);
    else
        look_up_lines(r, 1, *s, *t);
}
