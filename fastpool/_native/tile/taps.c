/* Counts the taps of windows from their geometry. */
#include "engine/tile.h"

/* The taps of one axis's windows. Those of the `bulk` have as many each, so only the others are listed. */
typedef struct {
    range bulk;
    double bulk_taps;
    const double *before, *behind;
} axis_taps;

typedef struct {
    box table;
    const axis_taps *axis;
    int rank;
    bool gives_reciprocals;
} counting;

/* The taps of so many of the slice's windows: among its inputs, or in the padded input. */
static const double *list_taps(worker *w, slice s, int64_t first, int64_t count, fp_divide which) {
    const fp_window *v = s.window;
    double *listed = TAKE(w, double, count);
    const bool padded = which == FP_BY_PADDED_TAPS;
    if (count <= INT32_MAX && v->kind == FP_REGULAR && v->dilation == 1) {
        /* In float64, with a 32-bit counter, so that SSE2 can vectorise it. */
        const double low = (double)(padded ? -v->before : s.low);
        const double high = (double)(padded ? v->length + v->after : s.high);
        const double kernel = (double)v->kernel;
        const double stride = (double)v->stride;
        const double first_start = (double)(first * v->stride - v->before);
        for (int32_t o = 0; o < (int32_t)count; o++) {
            const double start = first_start + o * stride;
            const double end = start + kernel;
            const double taps = (end < high ? end : high) - (start > low ? start : low);
            listed[o] = taps > 0 ? taps : 0;
        }
        return listed;
    }
    if (v->kind == FP_ADAPTIVE && !padded) {
        range *const windows = TAKE(w, range, count);
        s.first = first;
        s.count = count;
        list_windows(&s, 1, windows);
        for (int64_t o = 0; o < count; o++) listed[o] = (double)(windows[o].last - windows[o].first);
        return listed;
    }
    for (int64_t o = 0; o < count; o++)
        listed[o] = (double)(padded ? padded_taps_of(v, first + o) : taps_of(&s, first + o).count);
    return listed;
}

static axis_taps taps_along_axis(worker *w, slice s, fp_divide which) {
    const int64_t end = s.first + s.count;
    if (is_unclipped(&s)) return (axis_taps){{0, s.count}, .bulk_taps = (double)s.window->kernel};
    const range bulk = s.window->kind == FP_REGULAR ? unclipped_outputs(&s) : (range){end, end};
    return (axis_taps){{bulk.first - s.first, bulk.last - s.first},
                       (double)s.window->kernel,
                       list_taps(w, s, s.first, bulk.first - s.first, which),
                       list_taps(w, s, bulk.last, end - bulk.last, which)};
}

static void write_count(const counting *c, char *dst, double count) {
    const fp_type t = c->table.type;
    if (is_float(t))
        write_bits(size_of(t), dst, float_bits(t, count));
    else if (c->gives_reciprocals)
        write_bits(size_of(t), dst, reciprocal_of((uint32_t)count));
    else
        write_bits(size_of(t), dst, (uint64_t)count);
}

/* Fills `total` bytes with copies of the first `bytes`. */
static void repeat_bytes(char *dst, int64_t bytes, int64_t total) {
    for (; bytes < total; bytes *= 2) memcpy(dst + bytes, dst, min(bytes, total - bytes));
}

static void write_block(const counting *c, int a, char *dst, double factor);

static void write_listed(const counting *c, int a, char *dst, double factor, const double *taps, int64_t count) {
    const ptrdiff_t step = c->table.dim[a].step;
    if (c->table.type == FP_F32 && step == sizeof(float)) {
        for (int64_t o = 0; o < count; o++) ((float *)dst)[o] = (float)(factor * taps[o]);
    } else if (c->table.type == FP_F64 && step == sizeof(double)) {
        for (int64_t o = 0; o < count; o++) ((double *)dst)[o] = factor * taps[o];
    } else {
        for (int64_t o = 0; o < count; o++) write_block(c, a + 1, dst + o * step, factor * taps[o]);
    }
}

/* The counts along the axes from `a` on, times the factor. */
static void write_block(const counting *c, int a, char *dst, double factor) {
    if (a == c->rank) {
        write_count(c, dst, factor);
        return;
    }
    const axis_taps *const own = &c->axis[a];
    const dim along = c->table.dim[a];
    const range bulk = {own->bulk.first, min(own->bulk.last, along.extent)};
    write_listed(c, a, dst, factor, own->before, bulk.first);
    if (bulk.first == along.extent) return;
    write_block(c, a + 1, dst + bulk.first * along.step, factor * own->bulk_taps);
    repeat_bytes(dst + bulk.first * along.step, along.step, (bulk.last - bulk.first) * along.step);
    write_listed(c, a, dst + bulk.last * along.step, factor, own->behind, along.extent - bulk.last);
}

/* The table has one entry along each axis whose windows are all alike. Narrow pixels are written out if the row's
 * windows differ, since vectors then run along the row. */
static box count_table(worker *w, const slice *slices, fp_divide which, int64_t factor, fp_type t, bool reciprocals) {
    const bool gradient = w->plan->backward;
    const int row = w->plan->row;
    const dim *const whole = dims_of(w, slices, gradient ? INPUTS : OUTPUTS);
    const bool has_narrow_pixels = volume(w, whole, row + 1) * size_of(t) < 2 * w->vector_bytes;
    dim *const stored = copy_dims(w, whole);
    axis_taps *const axis = TAKE(w, axis_taps, w->rank);
    double common = (double)factor;
    FOR_AXES (a, w) {
        const fp_window *const forward = &w->plan->axis[a].forward;
        const slice s =
            gradient ? (slice){forward, slices[a].low, whole[a].extent, .high = forward->length} : slices[a];
        axis[a] = taps_along_axis(w, s, which);
        if (axis[a].before && s.count > 1) continue;
        common *= axis[a].bulk.first ? axis[a].before[0] : axis[a].bulk_taps;
        axis[a] = (axis_taps){{0, s.count}, .bulk_taps = 1};
        const bool is_in_run = a > row && has_narrow_pixels && stored[row].extent > 1;
        if (!is_in_run) stored[a].extent = 1;
    }
    const counting c = {new_box(w, stored, t), axis, w->rank, reciprocals};
    write_block(&c, 0, c.table.data, common);
    return repeated_to(w, c.table, whole);
}

box tap_counts(worker *w, const slice *slices, fp_divide which, int64_t factor, fp_type t) {
    return count_table(w, slices, which, factor, t, false);
}

box tap_reciprocals(worker *w, const slice *slices, fp_divide which, int64_t factor) {
    return count_table(w, slices, which, factor, FP_U16, true);
}
