/* Rows combined into the cells of their groups. Vectors run along a pixel, or along a streak of single elements. */
#pragma once

#include "argmax.h"
#include "chains.h"
#include "horizontal.h"
#include "region_kernels.h"

#define STREAKS_AHEAD 16  /* whose rows and cells are prefetched, since ids put them anywhere */
#define BYTES_AHEAD 8192  /* of the rows that are prefetched down a streak */
#define LONG_ROW 1024     /* bytes, beyond which all of a single row is prefetched */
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
        prefetch_lines(m.ids + 64 * word * size, STREAM_AHEAD, 64 * size);
        mark_word(t, &m, p, word);
    }
    m.starts[0] |= 1, m.starts[last] |= (uint64_t)1 << rest, m.owned[last] &= ((uint64_t)1 << rest) - 1;
}

INLINE void prefetch_streak(const grouping *g, const streak *s, int64_t bytes) {
    if (g->streaks + g->count - s <= STREAKS_AHEAD) return;
    if (s->count > STREAKS_AHEAD && s[1].first == s->first + (int64_t)s->count) return; /* they stream by themselves */
    const char *row = g->src + s[STREAKS_AHEAD].first * g->row_step;
    const char *cell = g->cells + s[STREAKS_AHEAD].group * g->cell_step;
    for (int64_t at = 0; at < min(bytes, FETCHED_BYTES); at += FP_CACHE_LINE) prefetch(row, at), prefetch(cell, at);
    prefetch(row, min(bytes, FETCHED_BYTES) - 1);
}

/* Unless it is NULL, a later row is fetched in step with this one. */
INLINE void combine_row(reducing r, char *cell, const char *row, const char *later, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += VECTOR_BYTES) {
        if (later) prefetch(later, at);
        r.store(cell + at, r.combine(r.reload(cell + at), r.load(row + at)));
    }
}

INLINE void combine_streak(reducing r, bool weighted, const grouping *g, const streak *s, int64_t rows_ahead) {
    char *const cell = g->cells + s->group * g->cell_step;
    if (s->count == 1 && !weighted) {
        const char *const row = g->src + s->first * g->row_step;
        if (g->cell_step <= LONG_ROW) {
            combine_row(r, cell, row, NULL, g->cell_step);
        } else {
            const streak *const later = s + min(rows_ahead, g->streaks + g->count - 1 - s);
            combine_row(r, cell, row, g->src + later->first * g->row_step, g->cell_step);
        }
        return;
    }
    const ptrdiff_t ahead = rows_ahead * g->row_step;
    for (int64_t done = 0; done < s->count; done += STREAK_CHAIN) {
        const int64_t first = s->first + done;
        const streak_rows rows = {g->src + first * g->row_step,
                                  weighted ? g->factors + first * size_of(r.acc) : NULL,
                                  g->row_step,
                                  min(s->count - done, STREAK_CHAIN),
                                  weighted,
                                  s->count > 1 ? ahead : 0};
        combine_chain(r, cell, g->spare, rows, g->cell_step);
    }
}

INLINE void combine_pixels(reducing r, bool weighted, grouping g) {
    const int64_t bytes = g.cell_step;
    const int64_t rows_ahead = min(ceil_div(BYTES_AHEAD, bytes), STREAKS_AHEAD);
    assert(bytes % VECTOR_BYTES == 0);
    for (const streak *s = g.streaks; s < g.streaks + g.count; s++) {
        char *const cell = g.cells + s->group * bytes;
        prefetch_streak(&g, s, bytes);
        combine_streak(r, weighted, &g, s, rows_ahead);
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
            prefetch(p, STREAM_AHEAD);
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
