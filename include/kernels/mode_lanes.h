/* Modes of a line of windows that hold few different keys, whose ordinals are bytes. For one ordinal after another, it
 * counts what a vector of neighbouring windows gain and lose of it. */
#pragma once

#include "window_lanes.h"

#define PARTS 4            /* vectors of counts, for one of bytes */
#define RUNS_IN_A_BYTE 127 /* whose changes it can count */

/* The taps of the line's first window that have the ordinal. */
INLINE int32_t first_taps_with(const sliding_window *g, int64_t ordinal) {
    const vec wanted = v_splat(FP_U8, ordinal);
    int32_t count = 0;
    for (int64_t run = 0; run < g->face_taps; run++) {
        for (ptrdiff_t tap = g->face[run]; tap < g->run_ends[run]; tap += VECTOR_BYTES) {
            const uint64_t in_run = UINT64_MAX >> (64 - min(g->run_ends[run] - tap, VECTOR_BYTES));
            count += __builtin_popcountll(m_bits(FP_U8, v_equal(FP_U8, v_load(g->src + tap), wanted)) & in_run);
        }
    }
    return count;
}

/* How many more taps with the ordinal each window has than the one before. `ends` has two vectors for each run: what
 * the windows lose, and what they gain. */
INLINE void count_changes(vec changes[PARTS], const char *ends, int64_t runs, int64_t ordinal) {
    const vec wanted = v_splat(FP_U8, ordinal);
    UNROLLED for (int part = 0; part < PARTS; part++) changes[part] = v_zero();
    for (int64_t done = 0; done < runs; done += RUNS_IN_A_BYTE) {
        const char *const last = ends + 2 * VECTOR_BYTES * min(runs, done + RUNS_IN_A_BYTE);
        vec lost = v_zero();
        vec gained = v_zero();
        _Pragma("GCC unroll 4") for (const char *end = ends + 2 * VECTOR_BYTES * done; end < last;
                                     end += 2 * VECTOR_BYTES) {
            lost = v_sub(FP_U8, lost, v_mask_bits(FP_U8, v_equal(FP_U8, v_load(end), wanted)));
            gained = v_sub(FP_U8, gained, v_mask_bits(FP_U8, v_equal(FP_U8, v_load(end + VECTOR_BYTES), wanted)));
        }
        char bytes[VECTOR_BYTES];
        v_store(bytes, v_sub(FP_U8, gained, lost));
        UNROLLED for (int part = 0; part < PARTS; part++) {
            changes[part] = v_add(FP_I32, changes[part], v_load_widened(FP_I8, 4, bytes + part * WINDOW_LANES));
        }
    }
}

/* The highest score wins. It is the count, and of equal counts the least ordinal's; but any NaN beats all numbers. */
INLINE vec scores_of(const ordinals *all, int64_t ordinal, vec counts) {
    if (RARELY(ordinal < all->numbers.first))
        counts = v_and(v_mask_bits(FP_I32, v_greater(FP_I32, counts, v_zero())), each_lane(MOST_LANE_TAPS));
    return v_or(v_shift_left(FP_I32, counts, 8), each_lane(UINT8_MAX - ordinal));
}

/* A window without a valid tap takes the spare ordinal. */
INLINE vec winners_of(const ordinals *all, vec scores) {
    const vec low_byte = each_lane(UINT8_MAX);
    return v_select(FP_I32, v_greater(FP_I32, scores, low_byte), v_and_not(low_byte, scores), each_lane(all->count));
}

static void mode_lanes(const sliding_window *given, const ordinals *all) {
    const sliding_window g = *given;
    assert(g.run_ends && g.src_step == 1 && all->count <= UINT8_MAX && g.along.taps <= MOST_LANE_TAPS);
    const int64_t valid_end = all->numbers.last;
    char *const ends = all->memory;
    int32_t before[UINT8_MAX]; /* the counts of the last window */
    int32_t found[VECTOR_BYTES];
    vec first_best = v_zero();
    for (int64_t ordinal = 0; ordinal < valid_end; ordinal++) {
        before[ordinal] = first_taps_with(&g, ordinal);
        first_best = v_max(FP_I32, first_best, scores_of(all, ordinal, each_lane(before[ordinal])));
    }
    v_store(found, winners_of(all, first_best));
    int64_t result = put_keys(&g, all, 0, 0, (range){0, 1}, found);

    const int64_t windows = windows_along(g.along);
    for (int64_t o = 0; o < windows - 1; o += VECTOR_BYTES) {
        pause_at(&g, o);
        for (int64_t run = 0; run < g.face_taps; run++) {
            v_store(ends + 2 * run * VECTOR_BYTES, v_load(g.src + o + g.face[run]));
            v_store(ends + (2 * run + 1) * VECTOR_BYTES, v_load(g.src + o + g.run_ends[run]));
        }
        vec best[PARTS];
        UNROLLED for (int part = 0; part < PARTS; part++) best[part] = v_zero();
        for (int64_t ordinal = 0; ordinal < valid_end; ordinal++) {
            vec changes[PARTS];
            count_changes(changes, ends, g.face_taps, ordinal);
            vec last = each_lane(before[ordinal]);
            UNROLLED for (int part = 0; part < PARTS; part++) {
                const vec counts = v_add(FP_I32, last, running_total(changes[part]));
                best[part] = v_max(FP_I32, best[part], scores_of(all, ordinal, counts));
                last = v_look_up(counts, each_lane(WINDOW_LANES - 1));
            }
            before[ordinal] = lane_of(last, 0);
        }
        UNROLLED for (int part = 0; part < PARTS; part++)
            v_store(found + part * WINDOW_LANES, winners_of(all, best[part]));
        result = put_keys(&g, all, 0, result, (range){o + 1, min(o + 1 + VECTOR_BYTES, windows)}, found);
    }
}
