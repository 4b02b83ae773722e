/* Copies between boxes of any layout. */
#include "engine/boxes.h"

#define SHORT_ROWS 128 /* that are transposed through blocks at once; they fill any vector */

/* Copies runs of `chunk` to twice that many bytes, as two moves that may overlap. */
INLINE void copy_short_runs(int chunk, char *dst, const char *src, loop lines, int64_t bytes) {
    for (; lines.count; lines.count--, dst += lines.dst, src += lines.src) {
        memcpy(dst, src, chunk);
        if (bytes != chunk) memcpy(dst + bytes - chunk, src + bytes - chunk, chunk);
    }
}

INLINE void repeat_element(int size, char *dst, uint64_t bits, int64_t count) {
    for (int64_t i = 0; i < count; i++) write_bits(size, dst + i * size, bits);
}

static void copy_runs(char *dst, const char *src, loop lines, int64_t bytes) {
    if (!lines.src && lines.dst == bytes && bytes <= 8 && !(bytes & (bytes - 1))) {
        WITH_SIZE(bytes, repeat_element, dst, read_bits((int)bytes, src), lines.count);
    } else if (bytes > 64) {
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

/* The same in stretches, between which a signal is seen. */
static void copy_lines(worker *w, char *dst, const char *src, loop lines, int64_t bytes) {
    if (!RARELY(lines.count * bytes > LONGEST_STRETCH))
        return copy_runs(dst, src, lines, bytes), spend(w, lines.count * (bytes / 32 + 1));
    const int64_t half = (lines.count > 1 ? lines.count : bytes) / 2;
    if (lines.count == 1)
        return copy_lines(w, dst, src, lines, half), copy_lines(w, dst + half, src + half, lines, bytes - half);
    copy_lines(w, dst, src, (loop){half, lines.src, .dst = lines.dst}, bytes), lines.count -= half;
    copy_lines(w, dst + half * lines.dst, src + half * lines.src, lines, bytes);
}

/* Any matrix. Rows shorter than a block go through whole ones, which the kernel may overstep into. */
void transpose_matrix(worker *w, format type, transposing m, bool roomy) {
    const int size = size_of(type);
    void (*const kernel)(const transposing *) = w->kernels->transpose[unsigned_of(size)];
    const bool short_source = m.columns * size < BLOCK_BYTES;
    if (RARELY(m.rows * m.columns > LONGEST_STRETCH)) { /* in halves, between which a signal is seen */
        transposing rest = m;
        if (m.rows > m.columns)
            rest.rows -= m.rows /= 2, rest.src += m.rows * m.src_step, rest.dst += m.rows * size;
        else
            rest.columns -= m.columns /= 2, rest.src += m.columns * size, rest.dst += m.columns * m.dst_step;
        transpose_matrix(w, type, m, roomy), look_up(w), transpose_matrix(w, type, rest, roomy);
    } else if (max(m.rows, m.columns) * size < w->vector_bytes) {
        for (int64_t r = 0; r < m.rows; r++)
            copy_runs(m.dst + r * size, m.src + r * m.src_step, (loop){m.columns, size, .dst = m.dst_step}, size);
    } else if (m.rows * size >= BLOCK_BYTES && (roomy || !short_source)) {
        kernel(&m);
    } else {
        char blocks[SHORT_ROWS * BLOCK_BYTES];
        const int64_t total = short_source ? m.rows : m.columns, count = min(total, SHORT_ROWS);
        for (int64_t next = 0; next < total; next += count) {
            const int64_t i = min(next, total - count);
            if (short_source) {
                copy_runs(blocks, m.src + i * m.src_step, (loop){count, m.src_step, .dst = BLOCK_BYTES},
                          m.columns * size);
                kernel(&(transposing){m.dst + i * size, blocks, count, m.columns, m.dst_step, BLOCK_BYTES});
            } else {
                kernel(&(transposing){blocks, m.src + i * size, m.rows, count, BLOCK_BYTES, m.src_step});
                copy_runs(m.dst + i * m.dst_step, blocks, (loop){count, BLOCK_BYTES, .dst = m.dst_step}, m.rows * size);
            }
        }
    }
}

/* Takes out of `extents` the axis along which `along` has no gaps, and the axes that continue it in both boxes.
 * Returns them as one, with its step in `other`. */
static dim take_run(const worker *w, dim *extents, box along, box other) {
    dim run = {1, 0};
    for (int a = w->rank - 1; a >= 0; a--) {
        if (extents[a].extent == 1 || along.dim[a].step != run.extent * size_of(along.type)) continue;
        if (run.extent == 1) run.step = other.dim[a].step;
        if (other.dim[a].step == run.extent * run.step) run.extent *= extents[a].extent, extents[a].extent = 1;
    }
    return run;
}

/* Returns false, with nothing done, unless each box has a run of its own and one of those fills a vector. */
static bool transpose_box(worker *w, box dst, box src) {
    dim *others = copy_dims(w, dst.dim);
    const dim rows = take_run(w, others, dst, src), columns = take_run(w, others, src, dst);
    if (min(rows.extent, columns.extent) < 2 || max(rows.extent, columns.extent) * size_of(dst.type) < w->vector_bytes)
        return false;
    int64_t *at = origin(w);
    do {
        const transposing m = {
            address(dst, at, w->rank), address(src, at, w->rank), rows.extent, columns.extent, columns.step, rows.step};
        transpose_matrix(w, dst.type, m, src.roomy), spend(w, m.rows * m.columns / 4);
    } while (advance(at, others, w->rank));
    return true;
}

/* For a box whose elements go into scratch. */
void report_copy(worker *w, box src) {
    if (src.in_place) w->report.copied += volume(w, src.dim, 0) * size_of(src.type);
}

/* Copies bytes as they are, and touches no others. */
void copy_box(worker *w, box dst, box src) {
    int64_t run;
    int a = (int)max(run_of(w, dst, 0, &run), run_of(w, src, 0, &run));
    run = volume(w, dst.dim, a);
    if (!dst.in_place) report_copy(w, src);
    if (run == 1 && transpose_box(w, dst, src)) return;
    loop lines = once;
    for (; a > 0; a--) {
        const dim to = dst.dim[a - 1], from = src.dim[a - 1];
        if (lines.count == 1) lines.src = from.step, lines.dst = to.step;
        if (to.extent > 1 && (from.step != lines.count * lines.src || to.step != lines.count * lines.dst)) break;
        lines.count *= to.extent;
    }
    int64_t *at = origin(w);
    do copy_lines(w, address(dst, at, a), address(src, at, a), lines, run * size_of(dst.type));
    while (advance(at, dst.dim, a));
}

void fill_box(worker *w, box dst, uint64_t bits) {
    dim *dims = copy_dims(w, dst.dim);
    FOR_AXES (a, w) dims[a].step = 0;
    copy_box(w, dst, (box){.data = (char *)&bits, .dim = dims, .type = dst.type});
}

/* The same for scratch without gaps, which it oversteps to a whole vector. */
void fill_scratch(worker *w, box dst, uint64_t bits) {
    const uint64_t ones = all_bits(dst.type);
    const int64_t bytes = round_up(volume(w, dst.dim, 0) * size_of(dst.type), w->vector_bytes);
    w->kernels->fill_rows(dst.data, 1, 0, bytes, (bits & ones) * (UINT64_MAX / ones));
    spend(w, bytes / 32);
}

INLINE void swap_bytes(int size, char *p, int64_t count) {
    for (; count; count--, p += size) write_bits(size, p, swapped_bits(size, read_bits(size, p)));
}

/* A copy in scratch, without gaps and in native byte order. */
box gathered(worker *w, box b) {
    const box copy = new_box(w, b.dim, b.type);
    copy_box(w, copy, b);
    if (b.swapped) WITH_SIZE(size_of(b.type), swap_bytes, copy.data, volume(w, b.dim, 0));
    return copy;
}

/* The box, or a copy if it has gaps from that axis on. */
box contiguous(worker *w, box b, int from_axis) {
    int64_t run;
    return run_of(w, b, from_axis, &run) == from_axis ? b : gathered(w, b);
}

/* The box, or a copy if that is what gives it contiguous rows that may be read past on those sides. */
box with_room(worker *w, box b, bool before, bool after) {
    return (before && !b.headroom) || (after && !b.roomy) ? gathered(w, b) : contiguous(w, b, w->plan->row);
}

/* The box, or a copy if that is what makes it rows, or roomy. */
box as_rows(worker *w, box b, int row, bool roomy, loop *rows) {
    if (!rows_of(w, b, row, rows) || (roomy && !b.roomy)) rows_of(w, b = gathered(w, b), row, rows);
    return b;
}
