/* Quantiles of a line of windows, several neighbours at a time. No window keeps a set of its taps.
 *
 * The neighbours share a pivot: the last result. The ends of their runs tell how many of each one's taps are below it.
 * The block's ordinals are then walked from the pivot, until each window has met the taps that it lacks. One load
 * tells which of the windows hold an ordinal: see tap_map. */
#pragma once

#include "window_lanes.h"

/* Subtracts 1 from the counts in the lanes where `a` is the greater. */
INLINE vec minus_greater(vec counts, vec a, vec b) {
    return v_add(FP_I32, counts, v_mask_bits(FP_I32, v_greater(FP_I32, a, b)));
}

/* The taps of the line's first window whose ordinals are below the limit. */
static int32_t first_taps_below(const sliding_window *g, int64_t limit) {
    const vec bound = each_lane(limit);
    vec negated = v_zero();
    for (int64_t run = 0; run < g->face_taps; run++) {
        const char *tap = g->src + g->face[run];
        const char *const end = g->src + g->run_ends[run];
        for (; end - tap > VECTOR_BYTES; tap += VECTOR_BYTES) negated = minus_greater(negated, bound, v_load(tap));
        negated = minus_greater(negated, bound, v_first_lanes(FP_I32, v_load(tap), (end - tap) / 4, bound));
    }
    return -lane_of(running_total(negated), WINDOW_LANES - 1);
}

/* The same for the windows from the o-th on, given those of the one before. The first window is taken alone. */
INLINE vec taps_below(const sliding_window *g, int64_t o, int64_t limit, int32_t before) {
    if (!o) return each_lane(first_taps_below(g, limit));
    const char *const window = g->src + 4 * (o - 1);
    const vec bound = each_lane(limit);
    vec lost = v_zero();
    vec gained = v_zero();
    for (int64_t run = 0; run < g->face_taps; run++) {
        lost = minus_greater(lost, bound, v_load(window + g->face[run]));
        gained = minus_greater(gained, bound, v_load(window + g->run_ends[run]));
    }
    return v_add(FP_I32, each_lane(before), running_total(v_sub(FP_I32, lost, gained)));
}

/* The windows that are in the lanes. */
typedef struct {
    const tap_map *map;
    int64_t start;  /* the element at which the first of them starts */
    int64_t pivot;  /* an ordinal */
    vec below;      /* their taps that are below it */
    vec used;       /* all bits in the lanes of those that have a valid tap */
    int64_t walked; /* ordinals, in the whole block so far */
} neighbours;

/* Walks up from the pivot, or down from the ordinal before it. Returns how many ordinals each window passed until it
 * had met the taps that it lacks. */
INLINE vec walk(neighbours *n, bool upward, vec lacking) {
    const char *const holders = (const char *)n->map->holders;
    const vec start = each_lane(n->start);
    const vec beyond = each_lane(n->map->beyond);
    const uint32_t *next = n->map->entries + n->pivot - (upward ? 0 : WALKED_AT_ONCE);
    vec negated = v_zero();
    vec balance = v_sub(FP_I32, v_zero(), lacking); /* whose sign a shift gives, without a mask */
    while (m_any(v_greater(FP_I32, v_zero(), balance))) {
        uint32_t entries[WALKED_AT_ONCE];
        UNROLLED for (int i = 0; i < WALKED_AT_ONCE; i += WINDOW_LANES) {
            v_store(entries + i, v_min(FP_U32, v_add(FP_U32, v_load(next + i), start), beyond));
        }
        const volatile uint32_t *const stored = entries; /* which are quicker to load than to take from their lanes */
        UNROLLED for (int i = 0; i < WALKED_AT_ONCE; i++) {
            const char *const holds = holders + stored[upward ? i : WALKED_AT_ONCE - 1 - i];
            negated = v_add(FP_I32, negated, v_shift_right(FP_I32, balance, 31));
            balance = v_sub(FP_I32, balance, v_load_widened(FP_I8, 4, holds));
            V_HOLD(negated);
            V_HOLD(balance);
        }
        next += upward ? WALKED_AT_ONCE : -WALKED_AT_ONCE;
        n->walked += WALKED_AT_ONCE;
    }
    return v_sub(FP_I32, v_zero(), negated);
}

/* Of each window, the ordinal that has so many of its taps below it. A lane that isn't used gives the pivot. */
INLINE vec ordinals_at(neighbours *n, vec place) {
    const vec surplus = v_and(v_sub(FP_I32, n->below, place), n->used);
    const vec lacking = v_and(v_sub(FP_I32, each_lane(1), surplus), n->used);
    const vec up = minus_greater(walk(n, true, lacking), lacking, v_zero()); /* to the last that it passed */
    const vec down = walk(n, false, surplus);
    return v_add(FP_I32, each_lane(n->pivot), v_sub(FP_I32, up, down));
}

/* The places of a quantile in windows with so many valid taps. They are 0 where there is none. */
typedef struct {
    window_numbers valid, lower, upper;
} lane_places;

/* Most windows have as many taps as those before. */
INLINE void renew_places(lane_places *p, fp_quantile quantile, vec valid) {
    if (m_count(FP_I32, v_equal(FP_I32, valid, v_load(p->valid.lane))) == WINDOW_LANES) return;
    v_store(p->valid.lane, valid);
    for (int i = 0; i < WINDOW_LANES; i++) {
        const places own = places_of(quantile, max(p->valid.lane[i], 1));
        p->lower.lane[i] = (int32_t)own.lower;
        p->upper.lane[i] = (int32_t)own.upper;
    }
}

/* A window with NaN takes the first ordinal, and one without a valid tap the spare. */
INLINE window_numbers settled(const ordinals *all, vec found, vec nans, vec valid) {
    found = v_select(FP_I32, v_greater(FP_I32, nans, v_zero()), v_zero(), found);
    found = v_select(FP_I32, v_greater(FP_I32, valid, v_zero()), found, each_lane(all->count));
    window_numbers numbers;
    v_store(numbers.lane, found);
    return numbers;
}

/* Returns false, with only some results written, once it has walked further than is allowed. */
static bool quantile_lanes(const sliding_window *given, const ordinals *all, const tap_map *map, fp_quantile quantile,
                           walking *walks) {
    const sliding_window g = *given;
    assert(g.run_ends && g.src_step == 4);
    const bool has_gaps = g.has_padding || all->numbers.last < all->count;
    const int64_t line_start = (g.src - map->ordinals) / 4;
    const int64_t windows = windows_along(g.along);
    neighbours n = {.map = map, .pivot = walks->pivot, .walked = walks->walked};
    lane_places wanted = {0};
    struct {
        int32_t below, valid, nans;
    } before = {0};
    int64_t result = 0;
    for (int64_t o = 0; o < windows;) {
        const int64_t count = o ? min(windows - o, WINDOW_LANES) : 1;
        pause_at(&g, round_up(o, WINDOW_LANES));
        const vec valid = has_gaps ? taps_below(&g, o, all->numbers.last, before.valid) : each_lane(g.along.taps);
        const vec nans = all->numbers.first ? taps_below(&g, o, all->numbers.first, before.nans) : v_zero();
        renew_places(&wanted, quantile, valid);
        const vec lower_place = v_load(wanted.lower.lane);
        const vec upper_place = v_load(wanted.upper.lane);
        n.start = line_start + o;
        n.below = taps_below(&g, o, n.pivot, before.below);
        n.used = v_and(v_mask_bits(FP_I32, v_greater(FP_I32, valid, v_zero())), v_leading(FP_I32, count));
        const vec lower = ordinals_at(&n, lower_place);
        const vec upper = m_any(v_greater(FP_I32, upper_place, lower_place)) ? ordinals_at(&n, upper_place) : lower;
        walks->walked = n.walked;
        walks->allowed += count * map->walk_limit;
        if (RARELY(walks->walked > walks->allowed)) return false;

        const range done = {o, o + count};
        put_keys(&g, all, 0, result, done, settled(all, lower, nans, valid).lane);
        result = put_keys(&g, all, 1, result, done, settled(all, upper, nans, valid).lane);
        n.pivot = lane_of(lower, count - 1);
        before.below = wanted.lower.lane[count - 1];
        before.valid = wanted.valid.lane[count - 1];
        before.nans = lane_of(nans, count - 1);
        if (!o) walks->pivot = n.pivot;
        o += count;
    }
    return true;
}
