/* A chain of wide rows, combined into one cell a strip of vectors at a time. */
#pragma once

#include "combine.h"

#define WIDEST_ROWS 8  /* vectors side by side */
#define SHORT_CHAIN 32 /* rows that are added one by one, which keeps the error of a float sum small */

INLINE vec load_one(fp_type t, const char *p) { return v_splat(t, read_bits(size_of(t), p)); }
INLINE void store_one(fp_type t, char *p, vec v) {
    char lanes[VECTOR_BYTES];
    v_store(lanes, v), memcpy(p, lanes, size_of(t));
}

/* Some rows of one streak. If they are `weighted`, each has a factor, and one of 0 leaves its row out. */
typedef struct {
    const char *first, *factors;
    ptrdiff_t step;
    int64_t count;
    bool weighted;
    ptrdiff_t ahead; /* from a row to the one that is prefetched */
} streak_rows;

/* Each load of a strip comes with its prefetch, since a burst of those would hold the loads up. */
INLINE vec load_row(reducing r, streak_rows rows, int64_t i, int vector) {
    const char *const p = rows.first + i * rows.step + vector * VECTOR_BYTES;
    if (vector * VECTOR_BYTES % FP_CACHE_LINE == 0) prefetch(p, rows.ahead);
    vec v = r.load(p);
    V_HOLD(v);
    return v;
}

INLINE void add_products(reducing r, int width, vec *v, streak_rows rows) {
    for (int64_t i = 0; i < rows.count; i++) {
        const char *const factor = rows.factors + i * size_of(r.acc);
        if (RARELY(!(read_bits(size_of(r.acc), factor) & ~sign_bit(r.acc)))) continue;
        UNROLLED for (int j = 0; j < width; j++) {
            v[j] = v_mul_add(r.acc, load_row(r, rows, i, j), load_one(r.acc, factor), v[j]);
        }
    }
}

/* A narrow strip takes two rows at a time, or it would wait for its own results. */
INLINE void combine_each(reducing r, int width, vec *v, streak_rows rows) {
    int64_t i = 0;
    for (; width < WIDEST_ROWS && i + 1 < rows.count; i += 2) {
        UNROLLED for (int j = 0; j < width; j++) {
            v[j] = r.combine_two_more(v[j], load_row(r, rows, i, j), load_row(r, rows, i + 1, j));
        }
    }
    for (; i < rows.count; i++) {
        UNROLLED for (int j = 0; j < width; j++) v[j] = r.combine(v[j], load_row(r, rows, i, j));
    }
}

/* `width` vectors side by side. */
INLINE void combine_strip(reducing r, int width, char *cell, streak_rows rows) {
    vec v[WIDEST_ROWS];
    UNROLLED for (int j = 0; j < width; j++) v[j] = r.neutral();
    if (rows.weighted)
        add_products(r, width, v, rows);
    else
        combine_each(r, width, v, rows);
    UNROLLED for (int j = 0; j < width; j++, cell += VECTOR_BYTES) r.store(cell, r.combine(r.reload(cell), v[j]));
}

INLINE void combine_rows(reducing r, char *cell, streak_rows rows, int64_t bytes) {
    for (int64_t at = 0; at < bytes;) {
        const int64_t left = (bytes - at) / VECTOR_BYTES;
        const int width = left >= WIDEST_ROWS ? WIDEST_ROWS : left >= WIDEST_ROWS / 2 ? WIDEST_ROWS / 2 : 1;
        if (width == WIDEST_ROWS)
            combine_strip(r, WIDEST_ROWS, cell + at, rows);
        else if (width > 1)
            combine_strip(r, WIDEST_ROWS / 2, cell + at, rows);
        else
            combine_strip(r, 1, cell + at, rows);
        at += width * VECTOR_BYTES;
        rows.first += width * VECTOR_BYTES;
    }
}

INLINE void clear_cell(reducing r, char *cell, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += VECTOR_BYTES) r.store(cell + at, r.neutral());
}

INLINE void merge_cells(reducing r, char *cell, const char *other, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += VECTOR_BYTES)
        r.store(cell + at, r.combine(r.reload(cell + at), r.reload(other + at)));
}

INLINE streak_rows rows_after(reducing r, streak_rows rows, int64_t skipped, int64_t count) {
    rows.first += skipped * rows.step;
    if (rows.weighted) rows.factors += skipped * size_of(r.acc);
    rows.count = count;
    return rows;
}

/* Rows that take several strips are read one by one, in the order of memory. They meet in `spare`, so that the cell
 * still takes one addition for all. */
INLINE void combine_short_chain(reducing r, char *cell, char *spare, streak_rows rows, int64_t bytes) {
    const bool is_wide = bytes > WIDEST_ROWS * VECTOR_BYTES && rows.count > 1;
    const int64_t at_once = is_wide ? 1 : rows.count;
    if (is_wide) clear_cell(r, spare, bytes);
    for (int64_t done = 0; done < rows.count; done += at_once)
        combine_rows(r, is_wide ? spare : cell, rows_after(r, rows, done, at_once), bytes);
    if (is_wide) merge_cells(r, cell, spare, bytes);
}

/* The short chains of a float sum meet in a second spare cell. */
INLINE void combine_chain(reducing r, char *cell, char *spare, streak_rows rows, int64_t bytes) {
    const bool is_long = r.op == OP_SUM && is_float(r.acc) && rows.count > SHORT_CHAIN;
    const int64_t at_once = is_long ? SHORT_CHAIN : rows.count;
    char *const total = is_long ? spare + bytes : cell;
    if (is_long) clear_cell(r, total, bytes);
    for (int64_t done = 0; done < rows.count; done += at_once)
        combine_short_chain(r, total, spare, rows_after(r, rows, done, min(rows.count - done, at_once)), bytes);
    if (is_long) merge_cells(r, cell, total, bytes);
}
