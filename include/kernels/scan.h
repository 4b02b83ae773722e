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
    UNROLLED for (int v = 0; v < width; v++) run->recent[v] = run->earlier[v] = neutral(r.op, r.lanes);
}

INLINE void absorb(reducing r, int width, running *run, const char *p, int64_t tap) {
    if (sets_aside(r) && RARELY(tap % SCAN_CHAIN == 0)) {
        UNROLLED for (int v = 0; v < width; v++) {
            run->earlier[v] = v_add(r.lanes, run->earlier[v], run->recent[v]);
            run->recent[v] = v_zero();
        }
    }
    UNROLLED for (int v = 0; v < width; v++) {
        run->recent[v] = combine(r.op, r.lanes, run->recent[v], load_tap(r, p + v * VECTOR_BYTES));
    }
}

INLINE vec so_far(reducing r, const running *run, int v) {
    return sets_aside(r) ? v_add(r.lanes, run->earlier[v], run->recent[v]) : run->recent[v];
}

INLINE void scan_column(reducing r, int width, char *dst, const char *src, scan_block b) {
    const int64_t pivot = b.windows[0].last;
    running run;
    restart(r, width, &run);
    for (int64_t o = b.count - 1, tap = pivot; o >= 0; o--) {
        for (const int64_t first = b.windows[o].first; tap > first; tap--) {
            const char *p = src + (tap - 1) * b.tap_step;
            /* The hardware doesn't foresee a walk down columns. */
            __builtin_prefetch((const void *)((uintptr_t)p + 2 * width * VECTOR_BYTES));
            absorb(r, width, &run, p, tap);
        }
        UNROLLED for (int v = 0; v < width; v++)
            store_result(r, dst + o * b.dst_step + v * VECTOR_BYTES, so_far(r, &run, v));
    }
    restart(r, width, &run);
    for (int64_t o = 1, tap = pivot; o < b.count; o++) {
        for (const int64_t last = b.windows[o].last; tap < last; tap++) {
            const char *p = src + tap * b.tap_step;
            __builtin_prefetch((const void *)((uintptr_t)p + 2 * width * VECTOR_BYTES));
            absorb(r, width, &run, p, tap);
        }
        UNROLLED for (int v = 0; v < width; v++) {
            char *result = dst + o * b.dst_step + v * VECTOR_BYTES;
            store_result(r, result, combine(r.op, r.lanes, load_tap(r, result), so_far(r, &run, v)));
        }
    }
}

INLINE void scan(reducing r, const sweep *given, const scan_block *block) {
    const sweep s = *given;
    const int lanes = lanes_of(r.lanes), size = size_of(r.lanes);
    FOR_LINES (at, s) {
        if (s.run >= SCAN_WIDTH * lanes) {
            FOR_VECTORS (i, s.run, SCAN_WIDTH * lanes)
                scan_column(r, SCAN_WIDTH, at.dst + i * size, at.src + i * size, *block);
        } else {
            FOR_VECTORS (i, s.run, lanes) scan_column(r, 1, at.dst + i * size, at.src + i * size, *block);
        }
    }
}
