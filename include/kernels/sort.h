/* Quantiles and modes of small windows: a sorting network orders the taps of a vector of windows at once.
 *
 * Taps are keys, at most as many as a key's highest value. Padding and missing values hold the highest key, so they
 * sort behind the `count` taps that matter. */
#pragma once

#include "common.h"
#include "rank_kernels.h"

/* The shortest network for nine taps. Without the comparators past them, it sorts fewer taps too. */
static const uint8_t NETWORK_OF_9[25][2] = {{0, 3}, {1, 7}, {2, 5}, {4, 8}, {0, 7}, {2, 4}, {3, 8}, {5, 6}, {0, 2},
                                            {1, 3}, {4, 5}, {7, 8}, {1, 4}, {3, 6}, {5, 7}, {0, 1}, {2, 4}, {3, 5},
                                            {6, 8}, {2, 3}, {4, 5}, {6, 7}, {1, 2}, {3, 4}, {5, 6}};

INLINE void put_in_order(fp_type t, vec *keys, int first, int second) {
    const vec a = keys[first];
    const vec b = keys[second];
    keys[first] = v_min(t, a, b);
    keys[second] = v_max(t, a, b);
}

/* For a constant count. */
INLINE void sort_few(fp_type t, vec *keys, int count) {
    UNROLLED for (int c = 0; c < 25; c++) {
        if (NETWORK_OF_9[c][1] < count) put_in_order(t, keys, NETWORK_OF_9[c][0], NETWORK_OF_9[c][1]);
    }
}

/* Batcher's odd-even merge of two sorted lists of `count` that follow each other. Each is thought of as padded, on its
 * far side, to a power of two. */
INLINE void merge_halves(fp_type t, vec *keys, int count) {
    const int half = count > 8 ? 16 : count > 4 ? 8 : 4, padding = half - count;
    UNROLLED for (int round = 0; round < 5; round++) {
        const int distance = half >> round;
        UNROLLED for (int i = 0; i < 2 * count; i++) {
            if (distance && i + distance < 2 * count && (!round || (i + padding) & distance))
                put_in_order(t, keys, i, i + distance);
        }
    }
}

/* The longest run of equal keys so far, and the one that the last key belongs to. */
typedef struct {
    vec mode, longest, current;
} equal_runs;

INLINE void extend_runs(fp_type t, equal_runs *r, const vec *keys, int j, vec count) {
    const vec one = v_splat(t, 1);
    r->current = v_select(t, v_equal(t, keys[j], keys[j - 1]), v_add(t, r->current, one), one);
    const mask won = m_and(v_greater(t, r->current, r->longest), v_greater(t, count, v_splat(t, j)));
    r->mode = v_select(t, won, keys[j], r->mode);
    r->longest = v_max(t, r->longest, r->current);
}

typedef struct {
    vec lower, upper;
} key_pair;

/* Takes the j-th key in the lanes whose quantile lies at it or behind. */
INLINE void pick_key(fp_type t, key_pair *pair, const vec *keys, int j, const picking *how, vec count) {
    if (j < how->possible.first || j >= how->possible.last) return;
    pair->lower = v_select(t, v_greater(t, count, v_splat(t, how->too_few[j].lower)), keys[j], pair->lower);
    pair->upper = v_select(t, v_greater(t, count, v_splat(t, how->too_few[j].upper)), keys[j], pair->upper);
}

/* Sorts each block of taps as it loads it. The last is filled up with the highest key. */
INLINE void load_blocks(fp_type t, vec *keys, const char *src, const ptrdiff_t *offsets, int taps) {
    for (int first = 0; first < taps; first += SORTED_BLOCK) {
        vec block[SORTED_BLOCK];
        UNROLLED for (int j = 0; j < SORTED_BLOCK; j++) {
            block[j] = first + j < taps ? v_load(src + offsets[first + j]) : v_splat(t, highest_bits(t));
        }
        sort_few(t, block, SORTED_BLOCK);
        UNROLLED for (int j = 0; j < SORTED_BLOCK; j++) keys[first + j] = block[j];
    }
}

/* A network that sorts keys also sorts blocks of them, if each comparator merges two and splits them again. That
 * happens in registers. */
INLINE void sort_blocks(fp_type t, vec *keys, const sorting *r) {
    for (int64_t c = 0; c < r->comparators; c++) {
        vec *const lower = keys + SORTED_BLOCK * r->network[2 * c];
        vec *const upper = keys + SORTED_BLOCK * r->network[2 * c + 1];
        vec both[2 * SORTED_BLOCK];
        UNROLLED for (int j = 0; j < SORTED_BLOCK; j++) {
            both[j] = lower[j];
            both[SORTED_BLOCK + j] = upper[j];
        }
        merge_halves(t, both, SORTED_BLOCK);
        UNROLLED for (int j = 0; j < SORTED_BLOCK; j++) {
            lower[j] = both[j];
            upper[j] = both[SORTED_BLOCK + j];
        }
    }
}

INLINE void sort_of(fp_type t, int fixed, const sweep *given, const sorting *extra) {
    const sweep s = *given;
    const sorting r = *extra;
    const int size = size_of(t);
    const int taps = fixed ? fixed : s.taps;
    const vec one = v_splat(t, 1);
    const vec nan = v_splat(t, lowest_bits(t));
    const vec missing = v_splat(t, highest_bits(t));
    FOR_LINES (at, s) {
        FOR_VECTORS (i, s.run, lanes_of(t)) {
            vec registers[9];
            vec *const keys = fixed ? registers : (vec *)r.spare;
            if (fixed) {
                EACH_TAP(0, keys[j] = v_load(at.src + i * size + s.offsets[j]));
                sort_few(t, keys, fixed);
            } else {
                load_blocks(t, keys, at.src + i * size, s.offsets, taps);
                sort_blocks(t, keys, &r);
            }

            vec count = r.counts ? v_load(r.counts + i * size) : v_splat(t, taps);
            if (r.missing) EACH_TAP(0, count = v_select(t, v_equal(t, keys[j], missing), v_sub(t, count, one), count));
            const mask has_nan = r.floats ? v_equal(t, keys[0], nan) : m_none();
            char *dst = at.dst + i * size;
            for (const picking *how = r.quantiles; how < r.quantiles + r.quantile_count; how++) {
                key_pair pair = {keys[0], keys[0]};
                UNROLLED for (int j = 1; j < fixed; j++) pick_key(t, &pair, keys, j, how, count);
                for (int j = (int)how->possible.first; !fixed && j < how->possible.last; j++)
                    pick_key(t, &pair, keys, j, how, count);
                v_store(dst, v_select(t, has_nan, nan, pair.lower));
                v_store(dst + r.plane_step, v_select(t, has_nan, nan, pair.upper));
                dst += 2 * r.plane_step;
            }
            if (r.has_mode) {
                equal_runs runs = {keys[0], one, one};
                EACH_TAP(1, extend_runs(t, &runs, keys, j, count));
                v_store(dst, v_select(t, has_nan, nan, runs.mode));
            }
        }
    }
}

/* 2x2, 2x2x2 and 3x3 windows are the common ones. */
INLINE void sort(fp_type t, const sweep *s, const sorting *r) {
    assert(s->taps >= 1 && (uint64_t)s->taps <= highest_bits(t));
    switch (s->taps) {
    case 4: sort_of(t, 4, s, r); break;
    case 8: sort_of(t, 8, s, r); break;
    case 9: sort_of(t, 9, s, r); break;
    default: sort_of(t, 0, s, r);
    }
}
