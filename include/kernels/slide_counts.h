/* Modes of a sliding window that exchanges many taps at each step. Each ordinal has a count, so a tap
 * costs an addition and no branch. Each result then searches the counts with vectors. */
#pragma once

#include "slide.h"

/* Of so many counts, which are read up to a whole vector. */
INLINE int32_t largest_count(const int32_t *counts, int64_t count) {
    const int lanes = lanes_of(FP_I32);
    const int64_t whole = count - count % lanes;
    vec v = v_and(v_load(counts + whole), v_leading(FP_I32, count % lanes));
    for (int64_t i = 0; i < whole; i += lanes) v = v_max(FP_I32, v, v_load(counts + i));
    return (int32_t)largest_lane(FP_I32, v);
}

/* Given that there is one. */
INLINE int64_t first_equal(const int32_t *counts, int32_t count) {
    for (int64_t i = 0;; i += lanes_of(FP_I32)) {
        const uint64_t equal = m_bits(FP_I32, v_equal(FP_I32, v_load(counts + i), v_splat(FP_I32, count)));
        if (equal) return i + __builtin_ctzll(equal);
    }
}

typedef struct {
    int32_t *counts;
    int32_t *bounds; /* for each group of ordinals: no less than its counts, but not lowered until it misleads */
    int64_t valid_end;
    int group_bits;
} counting;

INLINE void count_gain(counting t, bool grouped, uint32_t ordinal) {
    const int32_t count = ++t.counts[ordinal];
    if (!grouped) return;
    int32_t *const bound = &t.bounds[ordinal >> t.group_bits];
    if (RARELY(count > *bound && ordinal < t.valid_end)) *bound = count;
}

INLINE void count_change(counting t, bool grouped, uint32_t ordinal, int64_t sign) {
    if (sign > 0)
        count_gain(t, grouped, ordinal);
    else
        t.counts[ordinal]--;
}

INLINE void count_exchange(counting t, bool grouped, uint32_t lost, uint32_t gained) {
    t.counts[lost]--;
    count_gain(t, grouped, gained);
}

INLINE int64_t most_frequent(counting t, bool grouped) {
    if (!grouped) return first_equal(t.counts, largest_count(t.counts, t.valid_end));
    const int64_t groups = ((t.valid_end - 1) >> t.group_bits) + 1;
    for (;;) {
        const int32_t promised = largest_count(t.bounds, groups);
        const int64_t group = first_equal(t.bounds, promised);
        const int64_t first = group << t.group_bits;
        t.bounds[group] = largest_count(t.counts + first, min(1 << t.group_bits, t.valid_end - first));
        if (t.bounds[group] == promised) return first + first_equal(t.counts + first, promised);
    }
}

INLINE void slide_counts_of(bool grouped, sliding_window g, ordinals all) {
    int32_t *const counts = (int32_t *)all.memory;
    const counting t = {counts, counts + counted_ordinals(all.count), all.numbers.last, ordinal_group_bits(all.count)};
    range held = {0, 0};
    for (int64_t o = 0; o < g.along.count; o++) {
        if (g.run_ends)
            MOVE_RUNS(g, o, count_gain(t, grouped, ordinal), FOR_RUN_ENDS(g, count_exchange(t, grouped, lost, gained)));
        else
            MOVE_WINDOW(held, g, o, FOR_FACE (g) count_change(t, grouped, ordinal_at(&g, place, tap), sign),
                        FOR_EXCHANGES(g, held, count_exchange(t, grouped, lost, gained)));
        const int64_t valid = taps_held(g.run_ends, &g, held) - counts[t.valid_end] - counts[t.valid_end + 1];
        const bool has_nan = all.numbers.first && counts[0];
        put_key(g.to, 0, o * g.to.step, all.keys[!valid ? all.count : has_nan ? 0 : most_frequent(t, grouped)]);
    }
}

static void slide_counts(const sliding_window *g, const ordinals *all) {
    if (all->count > FEW_ORDINALS)
        slide_counts_of(true, *g, *all);
    else
        slide_counts_of(false, *g, *all);
}
