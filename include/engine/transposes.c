/* Copies between boxes whose runs lie along different axes. */
#include "engine.h"

#define SHORT_ROWS 128 /* that go through blocks at once; they fill any vector */

/* Any matrix. Rows shorter than a block go through whole ones, which the kernel may overstep into. */
static void transpose_matrix(worker *w, fp_type type, transposing m, bool roomy) {
    const int size = size_of(type);
    void (*const kernel)(const transposing *) = w->kernels->transpose[unsigned_of(size)];
    const bool short_source = m.columns * size < BLOCK_BYTES;
    if (most(m.rows, m.columns) * size < w->vector_bytes) {
        for (int64_t r = 0; r < m.rows; r++)
            copy_runs(m.dst + r * size, m.src + r * m.src_step, (loop){m.columns, size, m.dst_step, 0}, size);
    } else if (m.rows * size >= BLOCK_BYTES && (roomy || !short_source)) {
        kernel(&m);
    } else {
        char blocks[SHORT_ROWS * BLOCK_BYTES];
        const int64_t total = short_source ? m.rows : m.columns, count = least(total, SHORT_ROWS);
        for (int64_t next = 0; next < total; next += count) {
            const int64_t i = least(next, total - count);
            if (short_source) {
                copy_runs(blocks, m.src + i * m.src_step, (loop){count, m.src_step, BLOCK_BYTES, 0}, m.columns * size);
                kernel(&(transposing){m.dst + i * size, blocks, count, m.columns, m.dst_step, BLOCK_BYTES});
            } else {
                kernel(&(transposing){blocks, m.src + i * size, m.rows, count, BLOCK_BYTES, m.src_step});
                copy_runs(m.dst + i * m.dst_step, blocks, (loop){count, BLOCK_BYTES, m.dst_step, 0}, m.rows * size);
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
bool transpose_box(worker *w, box dst, box src) {
    dim *others = copy_dims(w, dst.dim);
    const dim rows = take_run(w, others, dst, src), columns = take_run(w, others, src, dst);
    if (least(rows.extent, columns.extent) < 2 ||
        most(rows.extent, columns.extent) * size_of(dst.type) < w->vector_bytes)
        return false;
    int64_t *at = origin(w);
    do {
        const transposing m = {
            address(dst, at, w->rank), address(src, at, w->rank), rows.extent, columns.extent, columns.step, rows.step};
        transpose_matrix(w, dst.type, m, src.roomy);
    } while (advance(at, others, w->rank));
    return true;
}
