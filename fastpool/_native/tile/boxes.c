/* Strided views of operands and of scratch. */
#include "engine/boxes.h"

dim *dims_of(worker *w, const slice *slices, side which) {
    dim *dims = TAKE(w, dim, w->rank);
    FOR_AXES (a, w) dims[a] = (dim){which == INPUTS ? slices[a].high - slices[a].low : slices[a].count, 0};
    return dims;
}

bool have_inputs(const worker *w, const slice *slices) {
    FOR_AXES (a, w)
        if (slices[a].low >= slices[a].high) return false;
    return true;
}

dim *copy_dims(worker *w, const dim *dims) {
    dim *copy = TAKE(w, dim, w->rank);
    FOR_AXES (a, w) copy[a] = dims[a];
    return copy;
}

slice *copy_slices(worker *w, const slice *slices) {
    return memcpy(TAKE(w, slice, w->rank), slices, w->rank * sizeof(slice));
}

dim *with_extent(worker *w, const dim *dims, int axis, int64_t extent) {
    dim *copy = copy_dims(w, dims);
    copy[axis].extent = extent;
    return copy;
}

box part_along(worker *w, box b, int axis, int64_t first, int64_t count) {
    b.data += first * b.dim[axis].step;
    if (b.indices) b.indices += first * b.dim[axis].step / size_of(b.type) * b.index_size;
    b.dim = with_extent(w, b.dim, axis, count);
    return b;
}

/* With one element along each axis where it is broadcast. */
box without_repeats(worker *w, box b) {
    dim *const dims = copy_dims(w, b.dim);
    FOR_AXES (a, w)
        if (!dims[a].step) dims[a].extent = 1;
    b.dim = dims;
    return b;
}

/* Broadcast along each axis where it has one element. */
box repeated_to(worker *w, box b, const dim *extents) {
    dim *const dims = copy_dims(w, extents);
    FOR_AXES (a, w) dims[a].step = b.dim[a].extent == extents[a].extent ? b.dim[a].step : 0;
    b.dim = dims;
    return b;
}

int64_t volume(const worker *w, const dim *dims, int from_axis) {
    int64_t count = 1;
    for (int a = from_axis; a < w->rank; a++) count *= dims[a].extent;
    return count;
}

/* Scratch without gaps. */
box new_box(worker *w, const dim *extents, format type) {
    dim *dims = copy_dims(w, extents);
    int64_t bytes = size_of(type);
    for (int a = w->rank - 1; a >= 0; a--) {
        dims[a].step = bytes;
        if (__builtin_mul_overflow(bytes, dims[a].extent, &bytes) || bytes >> 60) fail(w, FP_NO_MEMORY, 0);
    }
    char *const room = take(w, HEADROOM + bytes + SLACK);
    return (box){room + HEADROOM, dims, .type = type, .roomy = true, .headroom = true};
}

/* Scratch for several boxes that are laid out alike. Each run, made of the axes from `inner` on, starts `pitch` bytes
 * after the last. Planes start in different sets of the cache, and may be overstepped to a whole vector. */
box new_pitched_planes(worker *w, const dim *extents, format type, int inner, int64_t pitch, int64_t planes) {
    dim *const dims = copy_dims(w, extents);
    int64_t bytes = inner == w->rank ? pitch : size_of(type);
    for (int a = w->rank - 1; a >= 0; a--) {
        dims[a].step = bytes;
        bytes = a == inner ? pitch : bytes * dims[a].extent;
    }
    const ptrdiff_t plane_step = round_up(bytes, FP_CACHE_LINE) | FP_CACHE_LINE;
    if ((double)plane_step * (double)planes >= 0x1p60) fail(w, FP_NO_MEMORY, 0);
    char *const room = take(w, planes * plane_step + SLACK);
    return (box){room, dims, .plane_step = plane_step, .type = type, .roomy = true};
}

/* The same without gaps. Boxes of one volume have their planes equally far apart. */
box new_planes(worker *w, const dim *extents, format type, int64_t planes) {
    return new_pitched_planes(w, extents, type, 0, volume(w, extents, 0) * size_of(type), planes);
}

/* Elements without gaps, whatever their shape. */
box run_box(worker *w, char *data, format type, int64_t count) {
    dim *dims = TAKE(w, dim, w->rank);
    FOR_AXES (a, w) dims[a] = (dim){a ? 1 : count, size_of(type)};
    return (box){.data = data, .dim = dims, .type = type};
}

/* The indices of a box in scratch, which are as wide as its elements. */
box indices_of(box b, format type) { return (box){.data = b.indices, .dim = b.dim, .type = type, .roomy = true}; }

/* The real taps of one of the slices' outputs, given the box of their inputs. */
box window_of(worker *w, box inputs, const slice *slices, const int64_t *output) {
    dim *dims = TAKE(w, dim, w->rank);
    FOR_AXES (a, w) {
        const taps t = taps_of(&slices[a], slices[a].first + output[a]);
        inputs.data += (t.first - slices[a].low) * inputs.dim[a].step;
        dims[a] = (dim){t.count, t.count > 1 ? tap_step(slices[a].window) * inputs.dim[a].step : 0};
    }
    inputs.dim = dims;
    return inputs;
}

/* The first of the last axes, from `from_axis` on, that lie in one contiguous run; and that run's length. */
int run_of(const worker *w, box b, int from_axis, int64_t *run) {
    int a = w->rank;
    for (*run = 1; a > from_axis && (b.dim[a - 1].extent == 1 || b.dim[a - 1].step == *run * size_of(b.type)); a--)
        *run *= b.dim[a - 1].extent;
    return a;
}

/* The first of the last axes along which the box repeats one element. */
int repeats_from(const worker *w, box b) {
    int a = w->rank;
    while (a > 0 && (b.dim[a - 1].extent == 1 || !b.dim[a - 1].step)) a--;
    return a;
}

/* Whether the axes from `row` on are contiguous, and the rows that they form evenly spaced. If so, `rows` has the
 * rows' count and, as its src, their step. */
bool rows_of(const worker *w, box b, int row, loop *rows) {
    int64_t run;
    *rows = once;
    for (int a = row - 1; a >= 0; a--) {
        if (rows->count == 1) rows->src = b.dim[a].step;
        if (b.dim[a].extent > 1 && b.dim[a].step != rows->count * rows->src) return false;
        rows->count *= b.dim[a].extent;
    }
    return run_of(w, b, row, &run) == row;
}
