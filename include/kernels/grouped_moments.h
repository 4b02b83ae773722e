/* The moments of groups whose rows are pixels of several elements. Vectors run along a pixel.
 *
 * A group's cell has, for each vector of its pixel, a vector for each `cell_field`. Its centre starts as its first
 * valid sample, and moves to the mean after each chain of rows. A pixel's last vector ends where the pixel does, so it
 * may share elements with the one before. Only a pixel that doesn't fill one vector is overstepped. */
#pragma once

#include "centred_sums.h"
#include "streaks.h"

#define BLOCK_ROWS 4 /* that share the loads and stores of a cell */

/* Counts are kept only where a sample may be missing. Otherwise they are the group's rows. */
typedef enum { CENTRE_FIELD, SUM_FIELD, SQUARES_FIELD, COUNT_FIELD } cell_field;

INLINE vec load_field(const char *cell, cell_field field) { return v_load(cell + field * VECTOR_BYTES); }
INLINE void store_field(char *cell, cell_field field, vec v) { v_store(cell + field * VECTOR_BYTES, v); }

INLINE centred_sums load_sums(bool counts, const char *cell, int64_t rows) {
    return (centred_sums){.count = counts ? load_field(cell, COUNT_FIELD) : number((double)rows),
                          .centre = load_field(cell, CENTRE_FIELD),
                          .sum = load_field(cell, SUM_FIELD),
                          .squares = load_field(cell, SQUARES_FIELD)};
}

INLINE void store_sums(bool counts, char *cell, centred_sums s) {
    store_field(cell, CENTRE_FIELD, s.centre);
    store_field(cell, SUM_FIELD, s.sum);
    store_field(cell, SQUARES_FIELD, s.squares);
    if (counts) store_field(cell, COUNT_FIELD, s.count);
}

INLINE int64_t vectors_of_pixel(const moment_cells *c) { return ceil_div(c->pixel, lanes_of(FP_F64)); }

/* The element at which that vector of a pixel starts. */
INLINE int64_t start_of_vector(const moment_cells *c, int64_t vector) {
    return max(0, min(vector * lanes_of(FP_F64), c->pixel - lanes_of(FP_F64)));
}

INLINE char *cell_of_group(bool counts, const moment_cells *c, int64_t group) {
    return c->cells + group * vectors_of_pixel(c) * cell_fields(counts) * VECTOR_BYTES;
}

INLINE char *earlier_squares_of(const moment_cells *c, int64_t group) {
    return c->earlier_squares + group * vectors_of_pixel(c) * VECTOR_BYTES;
}

/* For a group whose next row starts another chain. So one of just GROUP_CHAIN rows has set no squares aside. */
INLINE void move_centres(bool counts, const moment_cells *c, int64_t group) {
    const int64_t rows = c->rows[group];
    char *cell = cell_of_group(counts, c, group);
    char *set_apart = earlier_squares_of(c, group);
    for (int64_t i = 0; i < vectors_of_pixel(c); i++) {
        centred_sums s = load_sums(counts, cell, rows);
        vec earlier = rows > GROUP_CHAIN ? v_load(set_apart) : v_zero();
        move_centre(&s, plus(s.centre, mean_distance(s)));
        set_aside(FP_F64, &earlier, &s.squares);
        store_sums(counts, cell, s);
        v_store(set_apart, earlier);
        cell += cell_fields(counts) * VECTOR_BYTES;
        set_apart += VECTOR_BYTES;
    }
}

/* Neighbouring rows of one group, at one vector of their pixel. */
typedef struct {
    char *cell;
    const char *src;
    ptrdiff_t step, to_residuals;
    ptrdiff_t src_ahead, cell_ahead; /* to what is prefetched */
    int rows;
    bool starts; /* the cell, which isn't read then */
} sample_rows;

/* `own` has the bits of the lanes that lie within the pixel. */
INLINE void add_to_vector(format source, sample_rows b, vec own, magnitude_range *seen) {
    const bool counts = omits_nan(source);
    const bool is_wide = size_of(source) == 8;
    const vec zero = v_zero();
    centred_sums s = b.starts ? (centred_sums){zero, zero, zero, zero, zero} : load_sums(counts, b.cell, 0);
    UNROLLED for (int i = 0; i < b.rows; i++) {
        const char *const p = b.src + i * b.step;
        prefetch(p, b.src_ahead);
        vec x = v_and(load_as(FP_F64, is_wide ? FP_F64 : FP_F32, p), own);
        if (is_wide) extend_range(seen, x);
        const vec valid = v_mask_bits(FP_F64, v_equal(FP_F64, x, x));
        if (counts) {
            s.centre = v_select(FP_F64, v_equal(FP_F64, s.count, zero), v_and(x, valid), s.centre);
            s.count = plus(s.count, v_and(number(1), valid));
        } else if (b.starts && i == 0) {
            s.centre = x;
        }
        vec distance = minus(x, s.centre);
        if (is_wide && b.to_residuals) distance = plus(distance, v_and(v_load(p + b.to_residuals), own));
        if (counts) distance = v_and(distance, valid);
        s.sum = plus(s.sum, distance);
        s.squares = times_plus(distance, distance, s.squares);
    }
    if (b.rows == 1) prefetch_lines(b.cell, b.cell_ahead, cell_fields(counts) * VECTOR_BYTES);
    store_sums(counts, b.cell, s);
}

/* What all rows share. */
typedef struct {
    int64_t vectors;
    ptrdiff_t to_last; /* bytes of the source, from its first vector to its last */
    vec last_lanes;
} pixel_shape;

INLINE void add_block(format source, sample_rows b, pixel_shape pixel, magnitude_range *seen) {
    const char *const last = b.src + pixel.to_last;
    for (int64_t i = 1; i < pixel.vectors; i++) {
        add_to_vector(source, b, v_splat(FP_U64, UINT64_MAX), seen);
        b.cell += cell_fields(omits_nan(source)) * VECTOR_BYTES;
        b.src += lanes_of(FP_F64) * size_of(source);
    }
    b.src = last;
    add_to_vector(source, b, pixel.last_lanes, seen);
}

INLINE sample_rows shaped(sample_rows b, int rows, bool starts) {
    b.rows = rows;
    b.starts = starts;
    return b;
}

INLINE bool add_moment_rows(format source, moment_grouping g) {
    const bool counts = omits_nan(source);
    const int64_t vectors = vectors_of_pixel(&g.to);
    const pixel_shape pixel = {vectors, start_of_vector(&g.to, vectors - 1) * size_of(source),
                               v_leading(FP_F64, min(g.to.pixel, lanes_of(FP_F64)))};
    const int64_t rows_ahead = min(ceil_div(BYTES_AHEAD, g.to.pixel * size_of(FP_F64)), STREAKS_AHEAD);
    magnitude_range seen = empty_range();
    for (const streak *s = g.streaks; s < g.streaks + g.count; s++) {
        const streak *const later = s + min(rows_ahead, g.streaks + g.count - 1 - s);
        sample_rows b = {.cell = cell_of_group(counts, &g.to, s->group),
                         .src = g.src + s->first * g.row_step,
                         .step = g.row_step,
                         .to_residuals = g.to_residuals};
        b.src_ahead = (s->count < BLOCK_ROWS ? later->first - s->first : rows_ahead + BLOCK_ROWS) * g.row_step;
        b.cell_ahead = s->count < BLOCK_ROWS ? cell_of_group(counts, &g.to, later->group) - b.cell : 0;
        for (int64_t left = s->count; left;) {
            const uint64_t so_far = g.to.rows[s->group];
            if (RARELY(so_far % GROUP_CHAIN == 0 && so_far)) move_centres(counts, &g.to, s->group);
            const bool takes_block = so_far && min(left, GROUP_CHAIN - so_far % GROUP_CHAIN) >= BLOCK_ROWS;
            if (takes_block)
                add_block(source, shaped(b, BLOCK_ROWS, false), pixel, &seen);
            else if (so_far)
                add_block(source, shaped(b, 1, false), pixel, &seen);
            else
                add_block(source, shaped(b, 1, true), pixel, &seen);
            const int taken = takes_block ? BLOCK_ROWS : 1;
            g.to.rows[s->group] += taken;
            b.src += taken * g.row_step;
            left -= taken;
        }
    }
    return holds_extremes(seen);
}

/* A vector may overstep its pixel, since the next is written later, but not the end of the plane. */
INLINE void store_in_plane(char *p, vec v, int64_t elements_left) {
    if (RARELY(elements_left < lanes_of(FP_F64)))
        memcpy(p, &v, elements_left * size_of(FP_F64));
    else
        v_store(p, v);
}

static void write_cell_moments(const moment_cells *c, range groups, char *dst, ptrdiff_t plane_step, int planes) {
    const vec zero = v_zero();
    for (int64_t group = groups.first; group < groups.last; group++) {
        const int64_t rows = c->rows[group];
        const char *cell = cell_of_group(c->has_counts, c, group);
        const char *const set_apart = earlier_squares_of(c, group);
        for (int64_t vector = 0; vector < vectors_of_pixel(c); vector++) {
            const int64_t i = start_of_vector(c, vector);
            const centred_sums s =
                rows ? load_sums(c->has_counts, cell, rows) : (centred_sums){zero, zero, zero, zero, zero};
            const vec earlier = rows > GROUP_CHAIN ? v_load(set_apart + vector * VECTOR_BYTES) : zero;
            const vec distance = mean_distance(s);
            const vec mean = plus(s.centre, distance);
            const int64_t left = (groups.last - group) * c->pixel - i;
            char *const p = dst + 8 * ((group - groups.first) * c->pixel + i);
            store_in_plane(p + MEAN_PLANE * plane_step, mean, left);
            store_in_plane(p + SQUARES_PLANE * plane_step, plus(minus(s.squares, times(s.sum, distance)), earlier),
                           left);
            store_in_plane(p + COUNT_PLANE * plane_step, s.count, left);
            if (planes > RESIDUAL_PLANE)
                store_in_plane(p + RESIDUAL_PLANE * plane_step, minus(distance, minus(mean, s.centre)), left);
            cell += cell_fields(c->has_counts) * VECTOR_BYTES;
        }
    }
}
