/* Medians of 3x3 and 5x5 windows by a separable network (after Adams). Each vector walks down the rows, and sorts each
 * row's taps once. Two results at a time merge the rows that they share. The compiler drops what no median needs. */
#pragma once

#include "sort.h"

INLINE void sort_row(fp_type t, int side, vec *row, const char *src, const ptrdiff_t *offsets, mask *nan) {
    prefetch(src, 4 * VECTOR_BYTES);
    UNROLLED for (int j = 0; j < side; j++) {
        row[j] = v_load(src + offsets[j]);
        V_HOLD(row[j]);
    }
    UNROLLED for (int j = 0; j < side; j += 2) {
        if (is_float(t)) *nan = m_or(*nan, v_either_nan(t, row[j], row[j + (j + 1 < side)]));
    }
    sort_few(t, row, side);
}

INLINE void merge_rows(fp_type t, int side, vec *pair, const vec *first, const vec *second) {
    UNROLLED for (int j = 0; j < side; j++) pair[j] = first[j], pair[side + j] = second[j];
    merge_halves(t, pair, side);
}

/* Of all ways to take the lower half from the two lists, the one whose greatest is least. */
INLINE vec middle_of(fp_type t, int side, const vec *shared, const vec *row) {
    const int middle = side * side / 2;
    vec least = shared[middle];
    UNROLLED for (int j = 0; j < side; j++) least = v_min(t, least, v_max(t, row[j], shared[middle - 1 - j]));
    return least;
}

INLINE void median_column(fp_type t, int side, char *dst, const char *src, const ptrdiff_t *offsets, squares band,
                          mask *nan) {
    vec rows[6][5], pair[10], shared[20];
    UNROLLED for (int y = 0; y < side - 1; y++, src += band.src_step) sort_row(t, side, rows[y], src, offsets, nan);
    if (side == 5) merge_rows(t, side, pair, rows[1], rows[2]);
    for (; band.rows; band.rows -= 2, src += 2 * band.src_step, dst += 2 * band.dst_step) {
        sort_row(t, side, rows[side - 1], src, offsets, nan);
        UNROLLED for (int j = 0; j < (side - 3) * side; j++) shared[j] = pair[j];
        merge_rows(t, side, pair, rows[side - 2], rows[side - 1]);
        UNROLLED for (int j = 0; j < 2 * side; j++) shared[(side - 3) * side + j] = pair[j];
        if (side == 5) merge_halves(t, shared, 2 * side);
        prefetch(dst, STORE_AHEAD), prefetch(dst + band.dst_step, STORE_AHEAD);
        v_store(dst, middle_of(t, side, shared, rows[0]));
        sort_row(t, side, rows[side], src + band.src_step, offsets, nan);
        v_store(dst + band.dst_step, middle_of(t, side, shared, rows[side]));
        UNROLLED for (int j = 0; j < (side - 1) * side; j++) rows[j / side][j % side] = rows[j / side + 2][j % side];
    }
}

INLINE bool median_square_of(fp_type t, int side, sweep s, squares all) {
    const squares band = {min(all.band, all.rows & -2), all.band, all.src_step, all.dst_step};
    ptrdiff_t offsets[5];
    UNROLLED for (int j = 0; j < side; j++) offsets[j] = s.offsets[j];
    mask nan = m_none();
    FOR_LINES (at, s) {
        FOR_VECTORS (y, all.rows, band.rows) {
            FOR_VECTORS (i, s.run, lanes_of(t)) {
                median_column(t, side, at.dst + y * all.dst_step + i * size_of(t),
                              at.src + y * all.src_step + i * size_of(t), offsets, band, &nan);
            }
        }
    }
    return m_any(nan);
}

/* Results are arbitrary if it meets NaN, which it may also do past the end of a run that is shorter than a vector. */
INLINE bool median_square(fp_type t, const sweep *s, const squares *all) {
    assert((s->taps == 3 || s->taps == 5) && all->rows >= 2);
    return s->taps == 3 ? median_square_of(t, 3, *s, *all) : median_square_of(t, 5, *s, *all);
}
