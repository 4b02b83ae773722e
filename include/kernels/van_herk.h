/* Long windows at a cost per result that doesn't grow with them (van Herk, Gil and Werman).
 *
 * All windows of a block hold a pivot. A running result away from it gives each window's head, and one the other way
 * its tail. Nothing is ever subtracted, so a NaN or a huge value stays in the windows that hold it. */
#pragma once

#include "combine.h"

#define COLUMNS 4         /* vectors side by side: enough to hide the latency of a float addition */
#define TAPS_AHEAD 32     /* that are fetched down columns which have no others beside them */
#define TALL_BLOCK 128    /* windows, beyond which the next columns would leave the cache before their turn */
#define TALL_AHEAD 4      /* taps and results that are then fetched down these columns instead */
#define VAN_HERK_CHAIN 64 /* float additions in a row, before the sum is set aside to keep its error small */

/* Vectors side by side, of which the last may overlap the one before. */
typedef struct {
    int width;
    ptrdiff_t last;
    bool sets_aside;
} columns;

typedef struct {
    vec recent[COLUMNS], earlier[COLUMNS];
    const char *tap;
    unsigned chain;
} running;

#define FOR_COLUMNS(v, at) UNROLLED for (int v = 0; v < (at).width; v++)
INLINE ptrdiff_t column(columns at, int v) { return v == at.width - 1 ? at.last : v * VECTOR_BYTES; }

INLINE void restart(reducing r, columns at, running *run, const char *tap) {
    FOR_COLUMNS (v, at) run->recent[v] = run->earlier[v] = r.neutral();
    run->tap = tap, run->chain = 0;
}

INLINE void absorb(reducing r, columns at, running *run, int64_t taps, ptrdiff_t step, bool tall) {
    /* The hardware doesn't foresee a walk down columns. */
    const uint64_t ahead = at.width < COLUMNS ? (uint64_t)TAPS_AHEAD * step
                                              : 63 + (tall ? (uint64_t)TALL_AHEAD * step : COLUMNS * VECTOR_BYTES);
    for (; taps; taps--, run->tap = (const char *)((uintptr_t)run->tap + step)) {
        if (at.sets_aside && RARELY(++run->chain % VAN_HERK_CHAIN == 0))
            FOR_COLUMNS (v, at) set_aside(r.acc, &run->earlier[v], &run->recent[v]);
        FOR_COLUMNS (v, at) {
            if (v * VECTOR_BYTES % 64 == 0) prefetch(run->tap, ahead + v * VECTOR_BYTES);
            run->recent[v] = r.combine(run->recent[v], r.load(run->tap + column(at, v)));
        }
    }
}

INLINE vec so_far(reducing r, columns at, const running *run, int v) {
    return at.sets_aside ? r.combine(run->earlier[v], run->recent[v]) : run->recent[v];
}

INLINE void finish_columns(reducing r, columns at, const epilogue *e, char *dst, const vec *results, ptrdiff_t divisors,
                           int64_t i) {
    FOR_COLUMNS (v, at) r.finish(e, dst + column(at, v), results[v], divisors, i + column(at, v) / size_of(r.acc));
}

/* The columns from a line's i-th element on. The line's source is at the pivot. */
INLINE void van_herk_columns(reducing r, columns at, const epilogue *e, line from, int64_t i, van_herk_block b) {
    const bool tall = at.width == COLUMNS && b.count > TALL_BLOCK;
    const char *const pivot = from.src + i * size_of(r.acc);
    char *dst = from.dst + i * size_of(r.acc) + (b.count - 1) * b.dst_step;
    running run;
    restart(r, at, &run, (const char *)((uintptr_t)pivot - b.tap_step));
    const growth *window = b.windows + b.count - 1;
    for (;; window--, dst -= b.dst_step) {
        absorb(r, at, &run, window->head, -b.tap_step, tall);
        if (tall) prefetch_lines(dst, -TALL_AHEAD * b.dst_step, COLUMNS * VECTOR_BYTES);
        if (window == b.windows) break;
        FOR_COLUMNS (v, at) r.store(dst + column(at, v), so_far(r, at, &run, v));
    }
    vec results[COLUMNS];
    FOR_COLUMNS (v, at) results[v] = so_far(r, at, &run, v);
    finish_columns(r, at, e, dst, results, from.divisors, i);
    restart(r, at, &run, pivot);
    for (window++; window != b.windows + b.count; window++) {
        absorb(r, at, &run, window->tail, b.tap_step, tall);
        dst += b.dst_step;
        from.divisors += b.divisor_step;
        if (tall) prefetch_lines(dst, TALL_AHEAD * b.dst_step, COLUMNS * VECTOR_BYTES);
        FOR_COLUMNS (v, at) results[v] = r.combine(r.reload(dst + column(at, v)), so_far(r, at, &run, v));
        finish_columns(r, at, e, dst, results, from.divisors, i);
    }
}

INLINE void van_herk_of(reducing r, bool sets_aside, sweep s, van_herk_block b) {
    const epilogue e = epilogue_of(r, &s);
    const int64_t run = max(s.run, lanes_of(r.acc));
    const int64_t group = min(run, COLUMNS * lanes_of(r.acc));
    const ptrdiff_t last = group * size_of(r.acc) - VECTOR_BYTES;
    FOR_LINES (at, s) {
        if (last > 2 * VECTOR_BYTES) {
            FOR_VECTORS (i, run, group) van_herk_columns(r, (columns){COLUMNS, last, sets_aside}, &e, at, i, b);
        } else if (last > VECTOR_BYTES) {
            van_herk_columns(r, (columns){3, last, sets_aside}, &e, at, 0, b);
        } else if (last) {
            van_herk_columns(r, (columns){2, last, sets_aside}, &e, at, 0, b);
        } else {
            van_herk_columns(r, (columns){1, 0, sets_aside}, &e, at, 0, b);
        }
    }
}

/* The sweep's source is at the pivot. */
STEP void van_herk(reducing r, const sweep *s, const van_herk_block *block) {
    assert(block->count >= 1 && block->windows[0].tail == 0);
    if (r.op == OP_SUM && is_float(r.acc) && block->longest > VAN_HERK_CHAIN)
        van_herk_of(r, true, *s, *block);
    else
        van_herk_of(r, false, *s, *block);
}
