/* Rows combined into the cells of their groups. Vectors run along a pixel, or along a streak of single elements. */
#pragma once

#include "argmax.h"
#include "horizontal.h"
#include "region_kernels.h"

#define STREAKS_AHEAD 16  /* whose rows and cells are prefetched, since ids put them anywhere */
#define ROWS_AHEAD 16     /* that are prefetched down a streak */
#define WIDEST_ROWS 8     /* vectors side by side */
#define FETCHED_BYTES 256 /* of each; the hardware takes over from there */

/* Of the 64 ids from `p` on, which follow another. */
INLINE void mark_word(fp_type t, const marking *m, const char *p, int64_t word) {
    const vec first = v_splat(t, m->first ^ sign_bit(t)), reach = v_splat(t, m->reach ^ sign_bit(t));
    uint64_t same = 0, foreign = 0;
    UNROLLED for (int i = 0; i < 64; i += lanes_of(t)) {
        const vec ids = v_load(p + i * size_of(t));
        same |= m_bits(t, v_equal(t, ids, v_load(p + (i - 1) * size_of(t)))) << i;
        foreign |= m_bits(t, v_greater(t, v_sub(t, ids, first), reach)) << i;
    }
    m->starts[word] = ~same, m->owned[word] = ~foreign;
}

INLINE void mark_ids(fp_type t, marking m) {
    const int size = size_of(t), rest = m.count % 64;
    const int64_t last = m.count / 64;
    for (int64_t word = 0; word <= last; word++) {
        const char *p = m.ids + 64 * word * size;
        char ends[65 * 8];
        if (RARELY(!word || word == last)) {
            const int before = word ? size : 0;
            memcpy((char *)memset(ends, 0, 65 * size) + size - before, p - before,
                   before + (word < last ? 64 : rest) * size);
            p = ends + size;
        }
        mark_word(t, &m, p, word);
    }
    m.starts[0] |= 1, m.starts[last] |= (uint64_t)1 << rest, m.owned[last] &= ((uint64_t)1 << rest) - 1;
}

INLINE vec load_one(fp_type t, const char *p) { return v_splat(t, read_bits(size_of(t), p)); }
INLINE void store_one(fp_type t, char *p, vec v) {
    char lanes[VECTOR_BYTES];
    v_store(lanes, v), memcpy(p, lanes, size_of(t));
}

INLINE void prefetch_streak(const grouping *g, const streak *s, int64_t bytes) {
    if (g->streaks + g->count - s <= STREAKS_AHEAD) return;
    const char *row = g->src + s[STREAKS_AHEAD].first * g->row_step;
    const char *cell = g->cells + s[STREAKS_AHEAD].group * g->cell_step;
    for (int64_t at = 0; at < min(bytes, FETCHED_BYTES); at += FP_CACHE_LINE) prefetch(row, at), prefetch(cell, at);
    prefetch(row, min(bytes, FETCHED_BYTES) - 1);
}

/* Some rows of one streak. If they are `weighted`, each has a factor, and one of 0 leaves its row out. */
typedef struct {
    const char *first, *factors;
    ptrdiff_t step;
    int64_t count;
    bool weighted;
} streak_rows;

INLINE vec load_row(reducing r, streak_rows rows, int64_t i, int vector) {
    const vec v = r.load(rows.first + i * rows.step + vector * VECTOR_BYTES);
    if (!rows.weighted) return v;
    const vec factor = load_one(r.acc, rows.factors + i * size_of(r.acc));
    return v_select(r.acc, v_equal(r.acc, factor, v_zero()), v_zero(), v_mul(r.acc, v, factor));
}

/* `width` vectors side by side. The hardware misses such strides, so the rows that follow are prefetched. */
INLINE void combine_rows(reducing r, int width, char *cell, streak_rows rows) {
    const ptrdiff_t ahead = ROWS_AHEAD * rows.step;
    vec v[WIDEST_ROWS];
    UNROLLED for (int j = 0; j < width; j++) v[j] = load_row(r, rows, 0, j);
    int64_t i = 1;
    for (; i + 1 < rows.count; i += 2) {
        if (width > 1) {
            prefetch_lines(rows.first + i * rows.step, ahead, width * VECTOR_BYTES);
            prefetch_lines(rows.first + (i + 1) * rows.step, ahead, width * VECTOR_BYTES);
        }
        UNROLLED for (int j = 0; j < width; j++) {
            v[j] = r.combine_two_more(v[j], load_row(r, rows, i, j), load_row(r, rows, i + 1, j));
        }
    }
    if (i < rows.count) {
        UNROLLED for (int j = 0; j < width; j++) v[j] = r.combine(v[j], load_row(r, rows, i, j));
    }
    UNROLLED for (int j = 0; j < width; j++, cell += VECTOR_BYTES) r.store(cell, r.combine(r.reload(cell), v[j]));
}

INLINE void combine_pixels(reducing r, bool weighted, grouping g) {
    const int64_t bytes = g.cell_step;
    assert(bytes % VECTOR_BYTES == 0);
    for (const streak *s = g.streaks; s < g.streaks + g.count; s++) {
        char *const cell = g.cells + s->group * bytes;
        prefetch_streak(&g, s, bytes);
        for (int64_t done = 0; done < s->count; done += STREAK_CHAIN) {
            const int64_t first = s->first + done;
            streak_rows rows = {g.src + first * g.row_step, weighted ? g.factors + first * size_of(r.acc) : NULL,
                                g.row_step, min(s->count - done, STREAK_CHAIN), weighted};
            for (int64_t at = 0; at < bytes;) {
                const int64_t left = (bytes - at) / VECTOR_BYTES;
                const int width = left >= WIDEST_ROWS ? WIDEST_ROWS : left >= WIDEST_ROWS / 2 ? WIDEST_ROWS / 2 : 1;
                if (width == WIDEST_ROWS)
                    combine_rows(r, WIDEST_ROWS, cell + at, rows);
                else if (width > 1)
                    combine_rows(r, WIDEST_ROWS / 2, cell + at, rows);
                else
                    combine_rows(r, 1, cell + at, rows);
                at += width * VECTOR_BYTES;
                rows.first += width * VECTOR_BYTES;
            }
        }
        for (int64_t at = 0; r.op == OP_SUM && is_float(r.acc) && RARELY(s->settles) && at < bytes;
             at += VECTOR_BYTES) {
            char *const settled = g.settled + s->group * bytes + at;
            vec earlier = v_load(settled), recent = v_load(cell + at);
            set_aside(r.acc, &earlier, &recent);
            v_store(settled, earlier), v_store(cell + at, recent);
        }
    }
}

INLINE void combine_elements(reducing r, grouping g) {
    const int size = size_of(r.acc);
    for (const streak *s = g.streaks; s < g.streaks + g.count; s++) {
        const char *const p = g.src + (ptrdiff_t)s->first * size;
        char *const cell = g.cells + s->group * size;
        vec v = r.load(p);
        if (g.streaks + g.count - s > 2 * STREAKS_AHEAD) prefetch(g.cells, s[2 * STREAKS_AHEAD].group * size);
        if (s->count > 1) {
            v = horizontal_window(r, p, (int64_t)s->count * size);
            UNROLLED for (int lanes = lanes_of(r.acc); lanes > 1; lanes /= 2) v = r.combine_pairs(v, v);
        }
        v = leave(r.op, r.acc, r.combine(enter(r.op, r.acc, load_one(r.acc, cell)), v));
        if (r.op == OP_SUM && is_float(r.acc) && RARELY(s->settles)) {
            vec earlier = load_one(r.acc, g.settled + (cell - g.cells));
            set_aside(r.acc, &earlier, &v);
            store_one(r.acc, g.settled + (cell - g.cells), earlier);
        }
        store_one(r.acc, cell, v);
    }
}

STEP void combine_streaks(reducing r, const grouping *g) {
    g->pixel == 1 ? combine_elements(r, *g) : combine_pixels(r, false, *g);
}

STEP void combine_products(reducing r, grouping g) { combine_pixels(r, true, g); }

/* Any tap beats an empty cell. */
INLINE winner challenge(fp_type t, winner held, vec tap, int64_t index) {
    const fp_type indices = signed_of(size_of(t));
    const mask won = m_or(wins(t, tap, held.best), v_greater(indices, v_zero(), held.where));
    return (winner){v_select(t, won, tap, held.best), v_select(t, won, v_splat(indices, index), held.where)};
}

INLINE void contest_elements(fp_type t, char *cell, char *where, const char *p, int64_t count, int64_t index) {
    const int size = size_of(t), lanes = lanes_of(t);
    winner held = challenge(t, (winner){load_one(t, cell), load_one(t, where)}, load_one(t, p), index);
    for (int64_t first = 1; first < count; first += lanes) {
        if (!m_any(wins(t, v_load(p + first * size), held.best))) continue;
        for (int64_t i = first; i < min(first + lanes, count); i++)
            held = challenge(t, held, load_one(t, p + i * size), index + i);
    }
    store_one(t, cell, held.best), store_one(t, where, held.where);
}

/* Maxima with their indices, by the rules of argmax.h. A group's streaks come in the order of their indices. */
INLINE void contest_streaks(fp_type t, grouping g) {
    for (const streak *s = g.streaks; s < g.streaks + g.count; s++) {
        char *const cell = g.cells + s->group * g.cell_step, *const where = g.indices + s->group * g.cell_step;
        const char *const p = g.src + s->first * g.row_step;
        assert(s->count > 0);
        if (g.pixel == 1) {
            contest_elements(t, cell, where, p, s->count, g.first_index + s->first);
            continue;
        }
        prefetch_streak(&g, s, g.cell_step);
        for (int64_t at = 0; at < g.cell_step; at += VECTOR_BYTES) {
            winner held = {v_load(cell + at), v_load(where + at)};
            for (int64_t i = 0; i < s->count; i++)
                held = challenge(t, held, v_load(p + i * g.row_step + at), g.first_index + s->first + i);
            v_store(cell + at, held.best), v_store(where + at, held.where);
        }
    }
}
