/* Square windows of 3 or 5 at stride 1, in one pass. Each vector of a row walks down a band of rows, and keeps in
 * registers what the next windows share. Padding along the row is loaded and then masked. */
#pragma once

#include "direct.h"

#define MAX_MASKS 4

/* The taps beside the centre, of which the first `masks` are padding in some lanes. */
typedef struct {
    int kernel, masks;
    ptrdiff_t offsets[MAX_MASKS];
    vec real[MAX_MASKS];
} row_taps;

/* The last two rows, and the results of three rows that ended with each. */
typedef struct {
    vec row[2], three[2];
} recent_rows;

INLINE vec across_row(reducing r, const row_taps *taps, const char *centre) {
    vec beside[MAX_MASKS];
    UNROLLED for (int j = 0; j < taps->kernel - 1; j++) {
        beside[j] = r.load(centre + taps->offsets[j]);
        if (j < taps->masks) beside[j] = r.keep(beside[j], taps->real[j]);
    }
    const vec three = r.combine_two_more(r.load(centre), beside[0], beside[1]);
    return taps->kernel == 3 ? three : r.combine_two_more(three, beside[2], beside[3]);
}

/* The result of the window that ends with this row. */
INLINE vec take_row(reducing r, int kernel, recent_rows *recent, vec row) {
    const recent_rows was = *recent;
    *recent = (recent_rows){{was.row[1], row}, {was.three[1], r.combine_two_more(was.row[0], was.row[1], row)}};
    return kernel == 3 ? recent->three[1] : r.combine_two_more(was.three[0], was.row[1], row);
}

/* Rows that only start the first window, rows that each end one, and rows of padding that do. */
typedef struct {
    int64_t leading, real, trailing;
    loop down;
    uintptr_t next_src, next_dst; /* the next band, of which a column fetches its share in memory order */
} band_rows;

/* `at` is at the column's top, and that is a run's i-th element. */
INLINE void walk_down(reducing r, row_taps taps, band_rows band, const epilogue *e, line at, int64_t i) {
    recent_rows recent = {{r.neutral(), r.neutral()}, {r.neutral(), r.neutral()}};
    for (int64_t left = band.leading; left; left--, at.src += band.down.src)
        take_row(r, taps.kernel, &recent, across_row(r, &taps, at.src));
    TWO_AT_A_TIME for (int64_t y = 0; y < band.real; y++, at = next_line(at, band.down)) {
        __asm__("" : "+r"(at.src), "+r"(at.dst)); /* or the compiler keeps a pointer per tap */
        prefetch((const void *)band.next_src, y * lanes_of(r.acc) * size_of(r.source));
        prefetch((const void *)band.next_dst, y * lanes_of(r.acc) * size_of(r.result));
        r.finish(e, at.dst, take_row(r, taps.kernel, &recent, across_row(r, &taps, at.src)), at.divisors, i);
    }
    band.down.src = 0;
    for (int64_t left = band.trailing; left; left--, at = next_line(at, band.down))
        r.finish(e, at.dst, take_row(r, taps.kernel, &recent, r.neutral()), at.divisors, i);
}

/* The vector from a run's i-th element on. A mask costs a sum nothing, since it takes the place of a load. */
INLINE void walk_column(reducing r, int kernel, const masking *m, band_rows band, const epilogue *e, line at,
                        int64_t i) {
    const int lanes = lanes_of(r.acc), side = kernel / 2;
    const bool before = i < m->real.first;
    const bool after = i + lanes > m->real.last;
    at.src += i * size_of(r.source);
    at.dst += i * size_of(r.result);
    band.next_src += i * m->band * size_of(r.source);
    band.next_dst += i * m->band * size_of(r.result);
    row_taps taps = {.kernel = kernel};
    UNROLLED for (int j = 0; j < side; j++) {
        const ptrdiff_t reach = (side - j) * m->tap_step * size_of(r.source);
        const vec first = v_trailing(r.acc, min(max(m->real.first - j * m->tap_step - i, 0), lanes));
        const vec last = v_leading(r.acc, min(max(m->real.last + j * m->tap_step - i, 0), lanes));
        taps.offsets[j] = before ? -reach : reach, taps.offsets[side + j] = -taps.offsets[j];
        taps.real[j] = before ? first : last, taps.real[side + j] = before ? last : first;
    }
    if (r.op == OP_SUM || (before && after)) {
        taps.masks = 2 * side;
        walk_down(r, taps, band, e, at, i);
    } else if (before || after) {
        taps.masks = side;
        walk_down(r, taps, band, e, at, i);
    } else {
        walk_down(r, taps, band, e, at, i);
    }
}

INLINE void blocked_square_of(reducing r, int kernel, sweep s, masking m) {
    const epilogue e = epilogue_of(r, &s);
    s.src += s.offsets[kernel / 2];
    FOR_LINES (plane, s) {
        FOR_VECTORS (o, m.outputs, m.band) {
            const int64_t top = m.top + o, first = max(top, 0), real = min(m.band, m.inputs - (top + kernel - 1));
            const line at = {plane.src + first * m.src_step, plane.dst + o * m.dst_step,
                             .divisors = plane.divisors + o * m.divisor_step};
            const band_rows band = {top + kernel - 1 - first,
                                    real,
                                    m.band - real,
                                    {1, m.src_step, m.dst_step, .divisors = m.divisor_step},
                                    (uintptr_t)plane.src + (top + kernel - 1 + real) * m.src_step,
                                    (uintptr_t)at.dst + m.band * m.dst_step};
            FOR_VECTORS (i, s.run, lanes_of(r.acc)) walk_column(r, kernel, &m, band, &e, at, i);
        }
    }
}

/* Each line is a plane, and the sweep's taps are those along its rows. */
STEP void blocked_square(reducing r, const sweep *s, const masking *m) {
    assert((s->taps == 3 || s->taps == 5) && m->band >= 1 && m->band <= m->outputs);
    if (s->taps == 3)
        blocked_square_of(r, 3, *s, *m);
    else
        blocked_square_of(r, 5, *s, *m);
}
