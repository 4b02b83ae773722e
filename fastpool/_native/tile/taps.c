/* Counts the taps of windows from their geometry. */
#include "engine/tile.h"

/* Each of `count` blocks is the first one times its own factor. */
INLINE void scale_blocks(fp_type t, char *restrict dst, const char *restrict src, int64_t block, const double *factors,
                         int64_t count) {
    for (int64_t o = 0; o < count; o++) {
        for (int64_t i = 0; i < block; i++) {
            if (t == FP_F32)
                ((float *)dst)[o * block + i] = ((const float *)src)[i] * (float)factors[o];
            else
                ((double *)dst)[o * block + i] = ((const double *)src)[i] * factors[o];
        }
    }
}

/* The taps of the slice's windows: among its inputs, or in the padded input. */
static const double *list_taps(worker *w, slice s, fp_divide which) {
    const fp_window *v = s.window;
    double *listed = TAKE(w, double, s.count);
    const bool padded = which == FP_BY_PADDED_TAPS;
    if (s.count <= INT32_MAX && (v->kind == FP_KEPT || (v->kind == FP_REGULAR && v->dilation == 1))) {
        /* In float64, with a 32-bit counter, so that SSE2 can vectorise it. */
        const double low = (double)(padded ? -v->before : s.low);
        const double high = (double)(padded ? v->length + v->after : s.high);
        const double kernel = (double)v->kernel;
        const double stride = (double)v->stride;
        const double first_start = (double)(s.first * v->stride - v->before);
        for (int32_t o = 0; o < (int32_t)s.count; o++) {
            const double start = first_start + o * stride;
            const double end = start + kernel;
            const double taps = (end < high ? end : high) - (start > low ? start : low);
            listed[o] = taps > 0 ? taps : 0;
        }
        return listed;
    }
    for (int64_t o = 0; o < s.count; o++)
        listed[o] = (double)(padded ? padded_taps_of(v, s.first + o) : taps_of(&s, s.first + o).count);
    return listed;
}

/* Each window's taps, real or padded, times `factor`. In a gradient the forward windows count, along the inputs. */
box tap_counts(worker *w, const slice *slices, fp_divide which, int64_t factor, fp_type t) {
    const bool gradient = w->plan->backward;
    const box counts = new_box(w, dims_of(w, slices, gradient ? INPUTS : OUTPUTS), t);
    const scratch_mark mark = w->scratch;
    write_bits(size_of(t), counts.data, float_bits(t, (double)factor));
    int64_t block = 1;
    for (int a = w->rank - 1; a >= 0; a--) {
        const int64_t count = counts.dim[a].extent;
        const fp_window *forward = &w->plan->axis[a].forward;
        const double *taps =
            list_taps(w, gradient ? (slice){forward, slices[a].low, count, .high = forward->length} : slices[a], which);
        const char *inner = memcpy(take(w, block * size_of(t)), counts.data, block * size_of(t));
        if (block == 1 && t == FP_F32) /* as constants, so that each loop is vectorised */
            scale_blocks(FP_F32, counts.data, inner, 1, taps, count);
        else if (block == 1)
            scale_blocks(FP_F64, counts.data, inner, 1, taps, count);
        else if (t == FP_F32)
            scale_blocks(FP_F32, counts.data, inner, block, taps, count);
        else
            scale_blocks(FP_F64, counts.data, inner, block, taps, count);
        block *= count;
        w->scratch = mark;
    }
    return counts;
}
