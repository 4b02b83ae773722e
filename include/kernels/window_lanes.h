/* What kernels share that give a lane to each of several neighbouring windows. Their line's windows are runs without
 * gaps, so the taps that the windows gain or lose at one end of a run are a vector.
 *
 * They take a window at every element, and keep the results of those at the line's stride. */
#pragma once

#include "slide.h"

#define WINDOW_LANES (VECTOR_BYTES / 4)

typedef struct {
    int32_t lane[WINDOW_LANES];
} window_numbers;

INLINE vec each_lane(int64_t number) { return v_splat(FP_I32, number); }

INLINE int32_t lane_of(vec v, int64_t lane) {
    window_numbers numbers;
    v_store(numbers.lane, v);
    return numbers.lane[lane];
}

/* Each lane with all those before it. */
INLINE vec running_total(vec v) {
    UNROLLED for (int level = 0; level < __builtin_ctz(WINDOW_LANES); level++) {
        v = v_add(FP_I32, v, v_shift_in(4 << level, v_zero(), v));
    }
    return v;
}

INLINE int64_t windows_along(track t) { return (t.count - 1) * t.advance + 1; }

INLINE int64_t put_keys_of_size(int size, const sliding_window *g, const ordinals *all, char *plane, int64_t result,
                                range windows, const int32_t *found) {
    for (; result * g->along.advance < windows.last; result++) {
        const int32_t ordinal = found[result * g->along.advance - windows.first];
        write_bits(size, plane + result * g->to.step * size, all->keys[ordinal]);
    }
    return result;
}

/* Writes the keys of the ordinals that were `found` for those windows, from that result on. Returns the next result. */
INLINE int64_t put_keys(const sliding_window *g, const ordinals *all, int64_t plane, int64_t result, range windows,
                        const int32_t *found) {
    return WITH_SIZE(g->to.size, put_keys_of_size, g, all, g->to.data + plane * g->to.plane_step, result, windows,
                     found);
}
