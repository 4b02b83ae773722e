/* The adjoint of windows of two or three taps at stride 2, in which each input gives two results. One of them
 * lies in that window alone. The other lies in a neighbouring window too, if windows overlap. */
#pragma once

#include "common.h"

INLINE vec sum_taps(fp_type t, int taps, const char *p, const ptrdiff_t *offsets) {
    vec sum = taps ? v_load(p) : v_zero();
    UNROLLED for (int j = 1; j < taps; j++) sum = v_add(t, sum, v_load(p + offsets[j]));
    return sum;
}

INLINE void upsample_of(fp_type t, fp_type result, int taps, bool overlap, const sweep *given, upsampling to) {
    sweep s = *given;
    ptrdiff_t offsets[UPSAMPLE_TAPS];
    UNROLLED for (int j = 0; j < taps; j++) offsets[j] = s.offsets[j] - s.offsets[0];
    if (taps) s.src += s.offsets[0];
    FOR_LINES (at, s) {
        const char *next = at.src + to.next_input;
        char *second = at.dst + to.second_result;
        FOR_VECTORS (i, s.run, lanes_of(t)) {
            const vec own = sum_taps(t, taps, at.src + i * size_of(t), offsets);
            const vec both = overlap ? v_add(t, own, sum_taps(t, taps, next + i * size_of(t), offsets)) : own;
            prefetch(at.dst + i * size_of(result), STORE_AHEAD), prefetch(second + i * size_of(result), STORE_AHEAD);
            store_as(t, result, at.dst + i * size_of(result), own);
            store_as(t, result, second + i * size_of(result), both);
        }
    }
}

#define UPSAMPLE_CASE(taps)                                                                                            \
    case taps:                                                                                                         \
        to.overlap ? upsample_of(t, result, taps, true, s, to) : upsample_of(t, result, taps, false, s, to);           \
        break

/* Along an outer axis. Each line's input is the sum of up to UPSAMPLE_TAPS taps. */
INLINE void upsample(fp_type t, fp_type result, const sweep *s, upsampling to) {
    assert(s->taps <= UPSAMPLE_TAPS);
    switch (s->taps) {
        UPSAMPLE_CASE(1);
        UPSAMPLE_CASE(2);
        UPSAMPLE_CASE(3);
        UPSAMPLE_CASE(4);
    default: upsample_of(t, result, 0, false, s, to);
    }
}

INLINE void upsample_row_of(fp_type t, bool odd, bool overlap, sweep s) {
    const int size = size_of(t);
    FOR_LINES (at, s) {
        FOR_VECTORS (i, s.run / 2, lanes_of(t)) {
            const vec own = v_load(at.src + i * size);
            const vec other = odd || overlap ? v_load(at.src + i * size + (odd ? size : -size)) : own;
            const vec both = overlap ? v_add(t, own, other) : other;
            UNROLLED for (int half = 0; half < 2; half++)
                v_store(at.dst + 2 * i * size + half * VECTOR_BYTES,
                        odd ? v_zip(t, own, both, half) : v_zip(t, both, own, half));
        }
    }
}

/* Along a row of single elements, for an even run of two vectors or more. `odd` is the first result's place in the
 * padded row, and the source starts at the last window that holds it. Reads the windows that the results lie in. */
INLINE void upsample_row(fp_type t, const sweep *s, bool odd, bool overlap) {
    assert(s->run % 2 == 0 && s->run >= 2 * lanes_of(t));
    if (odd)
        overlap ? upsample_row_of(t, true, true, *s) : upsample_row_of(t, true, false, *s);
    else
        overlap ? upsample_row_of(t, false, true, *s) : upsample_row_of(t, false, false, *s);
}
