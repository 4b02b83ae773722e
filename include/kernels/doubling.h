/* Windows of 2, 4 and 8 neighbours, each made of two of the size before, which are shifted in registers. */
#pragma once

#include "combine.h"

/* Each lane gets the windows that end at its element; those that start before the source are arbitrary. Extremes store
 * only the longest. Works on whole vectors, of elements up to 4 bytes. */
STEP void double_up(reducing r, char *const levels[DOUBLINGS], const char *src, int64_t bytes) {
    vec before[DOUBLINGS];
    char *dst[DOUBLINGS];
    UNROLLED for (int level = 0; level < DOUBLINGS; level++) before[level] = r.neutral(), dst[level] = levels[level];
    TWO_AT_A_TIME for (int64_t i = 0; i < bytes; i += VECTOR_BYTES) {
        vec v = r.load(src + i);
        UNROLLED for (int level = 0; level < DOUBLINGS; level++) {
            const vec earlier = v_shift_in(size_of(r.acc) << level, before[level], v);
            before[level] = v, v = r.combine(earlier, v);
            if (r.op == OP_SUM || level == DOUBLINGS - 1) r.store(dst[level] + i, v);
        }
    }
}
