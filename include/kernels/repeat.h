/* Sums along rows of narrow pixels, where many results in a row have the same taps, as in the gradient of an average.
 */
#pragma once

#include "common.h"

INLINE void repeat_of(fp_type t, bool single, repeating r) {
    const int size = size_of(t);
    for (; r.rows.count; r.rows.count--, r.src += r.rows.src, r.dst += r.rows.dst) {
        for (const repeat_run *run = r.runs; run < r.runs + r.count; run++) {
            vec sum = v_zero();
            for (const char *tap = r.src + run->taps.first; tap < r.src + run->taps.last; tap += r.pixel_bytes)
                sum = v_add(t, sum, single ? v_splat(t, read_bits(size, tap)) : v_load(tap));
            char *dst = r.dst + run->results.first, *const end = r.dst + run->results.last;
            do v_store(dst, sum);
            while ((dst += single ? VECTOR_BYTES : r.pixel_bytes) < end);
        }
    }
}

/* Each store runs on into results that are yet to be written. */
INLINE void repeat(fp_type t, const repeating *r) {
    assert(r->pixel_bytes <= VECTOR_BYTES);
    if (r->pixel_bytes == size_of(t))
        repeat_of(t, true, *r);
    else
        repeat_of(t, false, *r);
}
