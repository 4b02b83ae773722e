/* A scatter turned round: a vector of cells compares its own indices with those of each window that covers it. So each
 * cell is written once, and no index is ever followed. */
#pragma once

#include "chains.h"
#include "index_lanes.h"
#include "match_kernels.h"

#define MATCHED_LANES (VECTOR_BYTES / MATCHED_SIZE)
/* The counts of windows in a cover that are unrolled; and the pairs of those, for even and odd pixels. */
#define UNROLLED_COVERS(F) F(1) F(2) F(3) F(4) F(MOST_UNROLLED)
#define UNROLLED_PAIRS(F) F(1, 1) F(1, 2) F(2, 1) F(2, 2) F(3, 3) F(2, 4) F(4, 2)
#define MOST_UNROLLED 6
#define STAGED_AHEAD 256 /* values that are prefetched with their indices */
#define CELL_BYTES_AHEAD 4096

INLINE void stage_values(int index_size, staging s) {
    assert(s.count >= MATCHED_LANES);
    FOR_VECTORS (i, s.count, MATCHED_LANES) {
        const char *const indices = s.indices + i * index_size;
        const char *const values = s.values + i * MATCHED_SIZE;
        prefetch(indices, STAGED_AHEAD * index_size);
        prefetch(values, STAGED_AHEAD * MATCHED_SIZE);
        v_store(s.staged_indices + i * MATCHED_SIZE, load_indices(FP_I32, index_size, indices));
        v_store(s.staged_values + i * MATCHED_SIZE, v_add(FP_F32, v_load(values), v_zero()));
    }
}

/* A cover whose offsets stay in registers, if it has a `fixed` count that is not 0. */
typedef struct {
    int fixed;
    ptrdiff_t held[MOST_UNROLLED];
    cover listed;
} held_cover;

INLINE held_cover hold_cover(int fixed, cover listed) {
    held_cover c = {fixed, .listed = listed};
    UNROLLED for (int j = 0; j < fixed; j++) c.held[j] = listed.offsets[j];
    return c;
}

/* A vector of cells: where its offsets count from, and the index that names each. */
typedef struct {
    const char *indices, *values;
    vec own;
} seekers;

INLINE seekers moved_on(seekers s, ptrdiff_t bytes, int64_t indices) {
    return (seekers){s.indices + bytes, s.values + bytes, v_add(FP_I32, s.own, v_splat(FP_I32, indices))};
}

/* For each cell the sum of its values, and their count, negated. */
typedef struct {
    vec sums, found;
} receipts;

INLINE receipts receive(receipts r, bool is_first, seekers s, ptrdiff_t offset) {
    const vec is_named = v_mask_bits(FP_I32, v_equal(FP_I32, v_load(s.indices + offset), s.own));
    const vec values = v_and(v_load(s.values + offset), is_named);
    if (is_first) return (receipts){values, is_named};
    return (receipts){v_add(FP_F32, r.sums, values), v_add(FP_I32, r.found, is_named)};
}

/* The cells' sums. Counts their values in the `fresh` lanes of `found`: those that haven't stepped back. */
INLINE vec received(const held_cover *c, seekers s, vec fresh, vec *found) {
    const int fixed = c->fixed;
    const int64_t taps = c->listed.count;
    __asm__("" : "+r"(s.indices), "+r"(s.values)); /* or the compiler keeps two pointers for each window, and spills */
    receipts r = {v_zero(), v_zero()};
    EACH_TAP(0, r = receive(r, fixed && !j, s, fixed ? c->held[j] : c->listed.offsets[j]));
    *found = v_sub(FP_I32, *found, v_and(r.found, fresh));
    return r.sums;
}

/* A vector of cells for each cover. */
INLINE void match_vector(int covers, const held_cover *c, char *cells, seekers s, vec fresh, vec *found) {
    prefetch_lines(cells, CELL_BYTES_AHEAD, covers * VECTOR_BYTES);
    const vec first = received(&c[0], s, fresh, found);
    if (covers == 1) {
        v_store(cells, first);
        return;
    }
    const vec second = received(&c[1], moved_on(s, 0, 1), fresh, found);
    v_store_blocks(cells, 2 * BLOCK_BYTES, v_zip_blocks(FP_F32, first, second, 0));
    v_store_blocks(cells + BLOCK_BYTES, 2 * BLOCK_BYTES, v_zip_blocks(FP_F32, first, second, 1));
}

/* 0, `step`, and so on. */
INLINE vec steps_from_0(int32_t step) {
    int32_t steps[MATCHED_LANES];
    for (int i = 0; i < MATCHED_LANES; i++) steps[i] = i * step;
    return v_load(steps);
}

INLINE int64_t sum_of_counts(vec counts) {
    int32_t lanes[MATCHED_LANES];
    v_store(lanes, counts);
    int64_t sum = 0;
    for (int i = 0; i < MATCHED_LANES; i++) sum += lanes[i];
    return sum;
}

/* `covers` is 2 for pairs, and else 1. */
INLINE int64_t match_lines(int covers, int first_fixed, int second_fixed, matching m) {
    const held_cover c[] = {hold_cover(first_fixed, m.covers[0]), hold_cover(second_fixed, m.covers[covers - 1])};
    const int32_t lane_step = covers == 2 ? 2 : m.kind == PIXELS;
    const int64_t windows = m.length / covers;
    const int64_t last = windows - MATCHED_LANES;
    const vec all = v_splat(FP_I32, UINT64_MAX);
    const vec fresh = v_trailing(FP_I32, -windows & (MATCHED_LANES - 1));
    assert(last >= 0);
    seekers line = moved_on((seekers){m.indices, m.values, steps_from_0(lane_step)}, 0, m.first_index);
    vec found = v_zero();
    for (; m.lines; m.lines--) {
        char *const last_cells = m.cells + covers * last * MATCHED_SIZE;
        seekers s = line;
        for (char *cells = m.cells; cells < last_cells; cells += covers * VECTOR_BYTES) {
            match_vector(covers, c, cells, s, all, &found);
            s = moved_on(s, VECTOR_BYTES, MATCHED_LANES * lane_step);
        }
        match_vector(covers, c, last_cells, moved_on(line, last * MATCHED_SIZE, last * lane_step), fresh, &found);
        if (m.length % covers) {
            const seekers unpaired = moved_on(line, windows * MATCHED_SIZE, m.length - 1);
            const vec sum = received(&c[0], unpaired, v_leading(FP_I32, 1), &found);
            store_one(FP_F32, m.cells + (m.length - 1) * MATCHED_SIZE, sum);
        }
        m.cells += m.cell_step;
        line = moved_on(line, m.window_step, m.index_step);
    }
    return sum_of_counts(found);
}

static int64_t match_cells(const matching *m) {
#define WITH_COUNT(first)                                                                                              \
    if (m->covers[0].count == first) return match_lines(1, first, 0, *m);
#define WITH_COUNTS(first, second)                                                                                     \
    if (m->covers[0].count == first && m->covers[1].count == second) return match_lines(2, first, second, *m);
    if (m->kind == PIXEL_PAIRS) {
        UNROLLED_PAIRS(WITH_COUNTS)
        return match_lines(2, 0, 0, *m);
    }
    UNROLLED_COVERS(WITH_COUNT)
    return match_lines(1, 0, 0, *m);
#undef WITH_COUNT
#undef WITH_COUNTS
}
