/* Long windows at a cost per result that doesn't grow with them (van Herk, Gil and Werman).
 *
 * All windows of a block hold a pivot. A running result away from it gives each window's head, and one the other way
 * its tail. Nothing is ever subtracted, so a NaN or a huge value stays in the windows that hold it. */

#define SCAN_WIDTH 4  /* vectors side by side: enough to hide the latency of a float addition */
#define SCAN_CHAIN 16 /* float additions in a row, before the sum is set aside to keep its error small */

typedef struct {
    vec recent[SCAN_WIDTH], earlier[SCAN_WIDTH];
} running;

INLINE bool sets_aside(reducing r) { return r.op == OP_SUM && is_float(r.lanes); }

INLINE void restart(reducing r, int width, running *run) {
    UNROLLED for (int v = 0; v < width; v++) run->recent[v] = run->earlier[v] = r.neutral();
}

/* `columns` has the offset of each vector. The last may overlap the one before. */
INLINE void absorb(reducing r, int width, running *run, const char *p, const ptrdiff_t *columns, int64_t tap) {
    if (sets_aside(r) && RARELY(tap % SCAN_CHAIN == 0)) {
        UNROLLED for (int v = 0; v < width; v++) {
            run->earlier[v] = v_add(r.lanes, run->earlier[v], run->recent[v]);
            run->recent[v] = v_zero();
        }
    }
    UNROLLED for (int v = 0; v < width; v++) {
        /* The hardware doesn't foresee a walk down columns. */
        if (width == SCAN_WIDTH && v * VECTOR_BYTES % 64 == 0) prefetch(p, (SCAN_WIDTH + v) * VECTOR_BYTES + 63);
        run->recent[v] = r.combine(run->recent[v], r.load(p + columns[v]));
    }
}

INLINE vec so_far(reducing r, const running *run, int v) {
    return sets_aside(r) ? v_add(r.lanes, run->earlier[v], run->recent[v]) : run->recent[v];
}

INLINE void scan_columns(reducing r, int width, char *dst, const char *src, ptrdiff_t last_column, scan_block b) {
    const int64_t pivot = b.windows[0].last;
    ptrdiff_t columns[SCAN_WIDTH];
    UNROLLED for (int v = 0; v < width; v++) columns[v] = v == width - 1 ? last_column : v * VECTOR_BYTES;
    running run;
    restart(r, width, &run);
    for (int64_t o = b.count - 1, tap = pivot; o >= 0; o--) {
        for (const int64_t first = b.windows[o].first; tap > first; tap--)
            absorb(r, width, &run, src + (tap - 1) * b.tap_step, columns, tap);
        UNROLLED for (int v = 0; v < width; v++) r.store(dst + o * b.dst_step + columns[v], so_far(r, &run, v));
    }
    restart(r, width, &run);
    for (int64_t o = 1, tap = pivot; o < b.count; o++) {
        for (const int64_t last = b.windows[o].last; tap < last; tap++)
            absorb(r, width, &run, src + tap * b.tap_step, columns, tap);
        vec heads[SCAN_WIDTH];
        UNROLLED for (int v = 0; v < width; v++) heads[v] = r.load(dst + o * b.dst_step + columns[v]);
        UNROLLED for (int v = 0; v < width; v++) {
            r.store(dst + o * b.dst_step + columns[v], r.combine(heads[v], so_far(r, &run, v)));
        }
    }
}

INLINE void scan(reducing r, const sweep *given, const scan_block *block) {
    const sweep s = *given;
    const int64_t bytes = most(s.run * size_of(r.lanes), VECTOR_BYTES), group = least(bytes, SCAN_WIDTH * VECTOR_BYTES);
    const ptrdiff_t last_column = group - VECTOR_BYTES;
    FOR_LINES (at, s) {
        if (last_column > 2 * VECTOR_BYTES) {
            FOR_VECTORS (i, bytes, group) scan_columns(r, SCAN_WIDTH, at.dst + i, at.src + i, last_column, *block);
        } else if (last_column > VECTOR_BYTES) {
            scan_columns(r, 3, at.dst, at.src, last_column, *block);
        } else if (last_column) {
            scan_columns(r, 2, at.dst, at.src, last_column, *block);
        } else {
            scan_columns(r, 1, at.dst, at.src, 0, *block);
        }
    }
}
