/* A chain of rows, combined into one cell: as a strip of vectors in registers, or if wider, by way of a spare cell. */
#pragma once

#include "combine.h"

#define WIDEST_ROWS 16 /* vectors side by side */
#define SHORT_CHAIN 32 /* rows that are added one by one, which keeps the error of a float sum small */

/* Unrolled even where the width isn't a constant, so that the strip stays in registers. */
#define FOR_STRIP(j, width) UNROLLED for (int j = 0; j < WIDEST_ROWS; j++) if (j < (width))

INLINE vec load_one(fp_type t, const char *p) { return v_splat(t, read_bits(size_of(t), p)); }
INLINE void store_one(fp_type t, char *p, vec v) {
    char lanes[VECTOR_BYTES];
    v_store(lanes, v);
    memcpy(p, lanes, size_of(t));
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

INLINE const char *factor_of(reducing r, streak_rows rows, int64_t i) { return rows.factors + i * size_of(r.acc); }

INLINE bool is_left_out(reducing r, streak_rows rows, int64_t i) {
    return rows.weighted && RARELY(!(read_bits(size_of(r.acc), factor_of(r, rows, i)) & ~sign_bit(r.acc)));
}

INLINE void add_products(reducing r, int width, vec *v, streak_rows rows) {
    for (int64_t i = 0; i < rows.count; i++) {
        if (is_left_out(r, rows, i)) continue;
        const vec factor = load_one(r.acc, factor_of(r, rows, i));
        FOR_STRIP (j, width) v[j] = v_mul_add(r.acc, load_row(r, rows, i, j), factor, v[j]);
    }
}

/* A narrow strip takes two rows at a time, or it would wait for its own results. Others keep to the order of memory. */
INLINE void combine_each(reducing r, int width, vec *v, streak_rows rows) {
    int64_t i = 0;
    for (; width <= 2 && i + 1 < rows.count; i += 2) {
        FOR_STRIP (j, width) v[j] = r.combine_two_more(v[j], load_row(r, rows, i, j), load_row(r, rows, i + 1, j));
    }
    for (; i < rows.count; i++) {
        FOR_STRIP (j, width) v[j] = r.combine(v[j], load_row(r, rows, i, j));
    }
}

/* `width` vectors side by side. */
INLINE void combine_strip(reducing r, int width, char *cell, streak_rows rows) {
    vec v[WIDEST_ROWS];
    FOR_STRIP (j, WIDEST_ROWS) v[j] = r.neutral();
    if (rows.weighted)
        add_products(r, width, v, rows);
    else
        combine_each(r, width, v, rows);
    FOR_STRIP (j, width) {
        char *const own = cell + j * VECTOR_BYTES;
        r.store(own, r.combine(r.reload(own), v[j]));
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

/* The same as `combine_strip` for one row or two that aren't left out, with the cell in memory. */
INLINE void combine_in_cell(reducing r, int64_t width, char *cell, streak_rows rows) {
    vec factors[2];
    UNROLLED for (int i = 0; i < rows.count; i++) factors[i] =
        rows.weighted ? load_one(r.acc, factor_of(r, rows, i)) : v_zero();
    FOR_STRIP (j, width) {
        vec v = r.reload(cell + j * VECTOR_BYTES);
        UNROLLED for (int i = 0; i < rows.count; i++) {
            const vec more = load_row(r, rows, i, j);
            v = rows.weighted ? v_mul_add(r.acc, more, factors[i], v) : r.combine(v, more);
        }
        r.store(cell + j * VECTOR_BYTES, v);
    }
}

INLINE void combine_strips_in_cell(reducing r, char *cell, streak_rows rows, int64_t bytes) {
    const int64_t strip = WIDEST_ROWS * VECTOR_BYTES;
    int64_t at = 0;
    for (; at + strip <= bytes; at += strip) {
        combine_in_cell(r, WIDEST_ROWS, cell + at, rows);
        rows.first += strip;
    }
    combine_in_cell(r, (bytes - at) / VECTOR_BYTES, cell + at, rows);
}

/* Rows that outgrow the registers are read nearly in the order of memory. They meet in `spare`, so that the cell still
 * takes one addition for all. */
INLINE void combine_wide_rows(reducing r, char *cell, char *spare, streak_rows rows, int64_t bytes) {
    clear_cell(r, spare, bytes);
    for (int64_t i = 0; i < rows.count; i++) {
        if (is_left_out(r, rows, i)) continue;
        if (i + 1 < rows.count && !is_left_out(r, rows, i + 1)) { /* a pair shares the cell's loads and stores */
            combine_strips_in_cell(r, spare, rows_after(r, rows, i, 2), bytes);
            i++;
        } else {
            combine_strips_in_cell(r, spare, rows_after(r, rows, i, 1), bytes);
        }
    }
    merge_cells(r, cell, spare, bytes);
}

INLINE void combine_short_chain(reducing r, char *cell, char *spare, streak_rows rows, int64_t bytes) {
    const int64_t width = bytes / VECTOR_BYTES;
    if (width > WIDEST_ROWS)
        combine_wide_rows(r, cell, spare, rows, bytes);
    else if (width > 2)
        combine_strip(r, (int)width, cell, rows);
    else if (width == 2)
        combine_strip(r, 2, cell, rows);
    else
        combine_strip(r, 1, cell, rows);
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
