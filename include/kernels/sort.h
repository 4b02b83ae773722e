/* Quantiles and modes of small windows: a sorting network orders the taps of a vector of windows at once.
 *
 * Taps are keys, at most as many as a key's highest value. Padding and missing values hold the highest key, so they
 * sort behind the `count` taps that matter. dst gets the lower key. */
#pragma once

#include "common.h"
#include "rank_kernels.h"

/* The shortest network for nine taps. Without the comparators past them, it sorts fewer taps too. */
static const uint8_t NETWORK_OF_9[25][2] = {{0, 3}, {1, 7}, {2, 5}, {4, 8}, {0, 7}, {2, 4}, {3, 8}, {5, 6}, {0, 2},
                                            {1, 3}, {4, 5}, {7, 8}, {1, 4}, {3, 6}, {5, 7}, {0, 1}, {2, 4}, {3, 5},
                                            {6, 8}, {2, 3}, {4, 5}, {6, 7}, {1, 2}, {3, 4}, {5, 6}};

INLINE void put_in_order(fp_type t, vec *keys, int first, int second) {
    const vec a = keys[first], b = keys[second];
    keys[first] = v_min(t, a, b), keys[second] = v_max(t, a, b);
}

/* For a constant count. */
INLINE void sort_few(fp_type t, vec *keys, int count) {
    UNROLLED for (int c = 0; c < 25; c++) {
        if (NETWORK_OF_9[c][1] < count) put_in_order(t, keys, NETWORK_OF_9[c][0], NETWORK_OF_9[c][1]);
    }
}

typedef struct {
    vec lower, upper, streak, longest;
} middles;

INLINE void consider(fp_type t, bool mode, middles *r, const vec *keys, int j, const sorting *how, vec count) {
    if (mode) {
        const vec one = v_splat(t, 1);
        r->streak = v_select(t, v_equal(t, keys[j], keys[j - 1]), v_add(t, r->streak, one), one);
        const mask won = m_and(v_greater(t, r->streak, r->longest), v_greater(t, count, v_splat(t, j)));
        r->lower = r->upper = v_select(t, won, keys[j], r->lower);
        r->longest = v_max(t, r->longest, r->streak);
    } else if (how->wanted.first <= j && j < how->wanted.last) {
        r->lower = v_select(t, v_greater(t, count, v_splat(t, how->too_few[j].lower)), keys[j], r->lower);
        r->upper = v_select(t, v_greater(t, count, v_splat(t, how->too_few[j].upper)), keys[j], r->upper);
    }
}

INLINE void sort_of(fp_type t, int fixed, const sweep *given, const sorting *extra) {
    const sweep s = *given;
    const sorting r = *extra;
    const int size = size_of(t), taps = fixed ? fixed : s.taps;
    const vec one = v_splat(t, 1), lowest = v_splat(t, lowest_bits(t)), highest = v_splat(t, highest_bits(t));
    const vec too_few = v_splat(t, min(r.min_count - 1, taps));
    FOR_LINES (at, s) {
        FOR_VECTORS (i, s.run, lanes_of(t)) {
            vec registers[9], *const keys = fixed ? registers : (vec *)r.spare;
            EACH_TAP(0, keys[j] = v_load(at.src + i * size + s.offsets[j]));
            sort_few(t, keys, fixed);
            for (int64_t c = 0; !fixed && c < r.comparators; c += AT_ONCE) {
                uint64_t pairs[AT_ONCE / 2];
                UNROLLED for (int j = 0; j < AT_ONCE / 2; j++) pairs[j] = read_bits(8, r.network + 2 * c + 4 * j);
                UNROLLED for (int j = 0; j < AT_ONCE; j++) put_in_order(t, keys, (uint16_t)(pairs[j / 2] >> j % 2 * 32),
                                                                        (uint16_t)(pairs[j / 2] >> (j % 2 * 32 + 16)));
            }

            vec count = r.counts ? v_load(r.counts + i * size) : v_splat(t, taps);
            if (r.missing) EACH_TAP(0, count = v_select(t, v_equal(t, keys[j], highest), v_sub(t, count, one), count));
            middles result = {keys[0], keys[0], one, one};
            if (r.mode)
                EACH_TAP(1, consider(t, true, &result, keys, j, &r, count));
            else
                EACH_TAP(1, consider(t, false, &result, keys, j, &r, count));
            if (r.floats) {
                const mask nan = v_equal(t, keys[0], lowest);
                result.lower = v_select(t, nan, lowest, result.lower),
                result.upper = v_select(t, nan, lowest, result.upper);
            }
            if (r.min_count) {
                const mask enough = v_greater(t, count, too_few);
                result.lower = v_select(t, enough, result.lower, v_splat(t, SHORT_KEY(t))),
                result.upper = v_select(t, enough, result.upper, v_zero());
            }
            v_store(at.dst + i * size, result.lower);
            v_store(r.upper + (at.dst - s.dst) + i * size, result.upper);
            if (r.valid) v_store(r.valid + (at.dst - s.dst) + i * size, count);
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
