/* Strided views of operands and of scratch, and copies between them. */
#include "engine.h"

dim *dims_of(worker *w, const span *spans, side which) {
    dim *dims = TAKE(w, dim, w->rank);
    FOR_AXES (a, w) dims[a] = (dim){which == INPUTS ? spans[a].high - spans[a].low : spans[a].count, 0};
    return dims;
}

dim *copy_dims(worker *w, const dim *dims) {
    dim *copy = TAKE(w, dim, w->rank);
    FOR_AXES (a, w) copy[a] = dims[a];
    return copy;
}

dim *with_extent(worker *w, const dim *dims, int axis, int64_t extent) {
    dim *copy = copy_dims(w, dims);
    copy[axis].extent = extent;
    return copy;
}

int64_t volume(const worker *w, const dim *dims, int from_axis) {
    int64_t count = 1;
    for (int a = from_axis; a < w->rank; a++) count *= dims[a].extent;
    return count;
}

/* Scratch without gaps. */
box new_box(worker *w, const dim *extents, fp_type type) {
    dim *dims = copy_dims(w, extents);
    int64_t bytes = size_of(type);
    for (int a = w->rank - 1; a >= 0; a--) {
        dims[a].step = bytes;
        if (__builtin_mul_overflow(bytes, dims[a].extent, &bytes) || bytes >> 60) fail(w, FP_NO_MEMORY, 0);
    }
    return (box){.data = (char *)take(w, HEADROOM + bytes + SLACK) + HEADROOM,
                 .dim = dims,
                 .type = type,
                 .roomy = true,
                 .headroom = true};
}

/* Elements without gaps, whatever their shape. */
box run_box(worker *w, char *data, fp_type type, int64_t count) {
    dim *dims = TAKE(w, dim, w->rank);
    FOR_AXES (a, w) dims[a] = (dim){a ? 1 : count, size_of(type)};
    return (box){.data = data, .dim = dims, .type = type};
}

/* The part of an operand that the spans cover, in place. */
box operand_box(worker *w, fp_slot slot, const span *spans, side which) {
    const fp_operand *operand = &w->plan->operand[slot];
    dim *dims = dims_of(w, spans, which);
    ptrdiff_t first = 0, last = 0;
    FOR_AXES (a, w) {
        dims[a].step = w->plan->axis[a].step[slot];
        first += (which == INPUTS ? spans[a].low : spans[a].first) * dims[a].step;
        last += (dims[a].extent - 1) * dims[a].step;
    }
    return (box){.data = w->call->data[slot] + first,
                 .dim = dims,
                 .type = operand->type,
                 .roomy = operand->bytes && first + last + SLACK < operand->bytes,
                 .headroom = operand->bytes && first >= HEADROOM,
                 .swapped = operand->swapped};
}

/* The same, but fit for kernels: in native byte order, and with booleans as the bytes 0 and 1. */
box input_box(worker *w, fp_slot slot, const span *spans, side which) {
    box b = operand_box(w, slot, spans, which);
    if (b.swapped || w->plan->operand[slot].staged) b = gathered(w, b);
    return b.type == FP_BOOL ? converted(w, b, FP_U8) : b;
}

/* Of a box in scratch, whose twin has elements of its own size. */
box twin_of(box b, fp_type type) { return (box){.data = b.twin, .dim = b.dim, .type = type, .roomy = true}; }

/* The real taps of one of the spans' outputs, given the box of their inputs. */
box window_of(worker *w, box inputs, const span *spans, const int64_t *output) {
    dim *dims = TAKE(w, dim, w->rank);
    FOR_AXES (a, w) {
        const taps t = taps_of(&spans[a], spans[a].first + output[a]);
        inputs.data += (t.first - spans[a].low) * inputs.dim[a].step;
        dims[a] = (dim){t.count, t.count > 1 ? tap_step(spans[a].window) * inputs.dim[a].step : 0};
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

/* Whether the axes from `row` on are contiguous, and the rows that they form evenly spaced. If so, `rows` has the
 * rows' count and, as its src, their step. */
bool rows_of(const worker *w, box b, int row, loop *rows) {
    int64_t run;
    *rows = (loop){1, 0, 0, 0};
    for (int a = row - 1; a >= 0; a--) {
        if (rows->count == 1) rows->src = b.dim[a].step;
        if (b.dim[a].extent > 1 && b.dim[a].step != rows->count * rows->src) return false;
        rows->count *= b.dim[a].extent;
    }
    return run_of(w, b, row, &run) == row;
}

/* The box, or a copy if that is what makes it rows, or roomy. */
box as_rows(worker *w, box b, int row, bool roomy, loop *rows) {
    if (!rows_of(w, b, row, rows) || (roomy && !b.roomy)) rows_of(w, b = gathered(w, b), row, rows);
    return b;
}

/* Copies runs of `chunk` to twice that many bytes, as two moves that may overlap. */
INLINE void copy_short_runs(int chunk, char *dst, const char *src, loop lines, int64_t bytes) {
    for (; lines.count; lines.count--, dst += lines.dst, src += lines.src) {
        memcpy(dst, src, chunk);
        if (bytes != chunk) memcpy(dst + bytes - chunk, src + bytes - chunk, chunk);
    }
}

void copy_runs(char *dst, const char *src, loop lines, int64_t bytes) {
    if (bytes > 64) {
        for (; lines.count; lines.count--, dst += lines.dst, src += lines.src) memcpy(dst, src, bytes);
    } else if (bytes >= 32) {
        copy_short_runs(32, dst, src, lines, bytes);
    } else if (bytes >= 16) {
        copy_short_runs(16, dst, src, lines, bytes);
    } else if (bytes >= 8) {
        copy_short_runs(8, dst, src, lines, bytes);
    } else if (bytes >= 4) {
        copy_short_runs(4, dst, src, lines, bytes);
    } else if (bytes >= 2) {
        copy_short_runs(2, dst, src, lines, bytes);
    } else {
        copy_short_runs(1, dst, src, lines, 1);
    }
}

/* Copies bytes as they are, and touches no others. */
void copy_box(worker *w, box dst, box src) {
    int64_t run;
    int a = (int)most(run_of(w, dst, 0, &run), run_of(w, src, 0, &run));
    run = volume(w, dst.dim, a);
    if (run == 1 && transpose_box(w, dst, src)) return;
    loop lines = {1, 0, 0, 0};
    for (; a > 0; a--) {
        const dim to = dst.dim[a - 1], from = src.dim[a - 1];
        if (lines.count == 1) lines.src = from.step, lines.dst = to.step;
        if (to.extent > 1 && (from.step != lines.count * lines.src || to.step != lines.count * lines.dst)) break;
        lines.count *= to.extent;
    }
    int64_t *at = origin(w);
    do copy_runs(address(dst, at, a), address(src, at, a), lines, run * size_of(dst.type));
    while (advance(at, dst.dim, a));
}

void fill_box(worker *w, box dst, uint64_t bits) {
    dim *dims = copy_dims(w, dst.dim);
    FOR_AXES (a, w) dims[a].step = 0;
    copy_box(w, dst, (box){.data = (char *)&bits, .dim = dims, .type = dst.type});
}

INLINE void swap_bytes(int size, char *p, int64_t count) {
    for (; count; count--, p += size) write_bits(size, p, __builtin_bswap64(read_bits(size, p)) >> (64 - 8 * size));
}

/* A copy in scratch, without gaps and in native byte order. */
box gathered(worker *w, box b) {
    const box copy = new_box(w, b.dim, b.type);
    copy_box(w, copy, b);
    const int64_t count = b.swapped ? volume(w, b.dim, 0) : 0;
    switch (size_of(b.type)) {
    case 2: swap_bytes(2, copy.data, count); break;
    case 4: swap_bytes(4, copy.data, count); break;
    case 8: swap_bytes(8, copy.data, count); break;
    }
    return copy;
}

/* The box, or a copy if it has gaps. */
box dense(worker *w, box b) {
    int64_t run;
    return run_of(w, b, 0, &run) == 0 ? b : gathered(w, b);
}

/* The box, or a copy if its rows have gaps within them. */
box contiguous_rows(worker *w, box b) {
    int64_t run;
    return run_of(w, b, w->plan->row, &run) == w->plan->row ? b : gathered(w, b);
}
