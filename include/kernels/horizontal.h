/* Windows whose taps are neighbours in memory, reduced with vectors that run along them. */
#pragma once

#include "combine.h"

/* Steps of four vectors in a row, before the result is set aside to keep a sum's error small. */
#define HORIZONTAL_CHAIN 16
/* Vectors. Shorter windows go side by side, so that they share their loops. */
#define LONG_WINDOW 32

/* The last `rest` bytes of a window. If the window fills a vector, nothing past it is read. */
INLINE vec load_rest(reducing r, bool fills, const char *end, int64_t rest) {
    if (!fills) return r.keep(r.load(end - rest), v_leading(FP_U8, rest));
    return r.keep(r.load(end - VECTOR_BYTES), v_trailing(FP_U8, VECTOR_BYTES - rest));
}

/* A vector whose lanes, combined, are the result of a window. */
INLINE vec horizontal_window(reducing r, const char *p, int64_t bytes) {
    const int64_t rest = (uint64_t)bytes % VECTOR_BYTES;
    const char *const end = p + bytes - rest;
    vec all = r.neutral();
    while (end - p >= 4 * VECTOR_BYTES) {
        vec chain = r.neutral();
        for (int step = 0; step < HORIZONTAL_CHAIN && end - p >= 4 * VECTOR_BYTES; step++, p += 4 * VECTOR_BYTES) {
            prefetch_lines(p, STREAM_AHEAD, 4 * VECTOR_BYTES);
            const vec three = r.combine_two_more(r.load(p), r.load(p + VECTOR_BYTES), r.load(p + 2 * VECTOR_BYTES));
            chain = r.combine_two_more(chain, three, r.load(p + 3 * VECTOR_BYTES));
        }
        all = r.combine(all, chain);
    }
    for (; p < end; p += VECTOR_BYTES) all = r.combine(all, r.load(p));
    return r.combine(all, load_rest(r, bytes > rest, end + rest, rest));
}

/* The same for each of a group of windows, which all have `whole` bytes of whole vectors, and at most a vector more. */
INLINE void horizontal_alike(reducing r, int group, const char *src, const range *windows, int64_t whole,
                             vec *results) {
    const char *p[GROUPED_WINDOWS];
    UNROLLED for (int g = 0; g < group; g++) {
        p[g] = src + windows[g].first;
        results[g] = load_rest(r, true, src + windows[g].last, windows[g].last - windows[g].first - whole);
    }
    const char *ahead = p[0];
    int64_t at = 0;
    for (; at + VECTOR_BYTES < whole; at += 2 * VECTOR_BYTES, ahead += group * 2 * VECTOR_BYTES) {
        prefetch_lines(ahead, STREAM_AHEAD, group * 2 * VECTOR_BYTES);
        UNROLLED for (int g = 0; g < group; g++) results[g] =
            r.combine_two_more(results[g], r.load(p[g] + at), r.load(p[g] + at + VECTOR_BYTES));
    }
    prefetch_lines(ahead, STREAM_AHEAD, group * 2 * VECTOR_BYTES);
    if (at < whole) {
        UNROLLED for (int g = 0; g < group; g++) results[g] = r.combine(results[g], r.load(p[g] + at));
    }
}

/* The same for short windows of any lengths up to a vector more than `whole`. */
INLINE void horizontal_masked(reducing r, int group, const char *src, const range *windows, int64_t whole,
                              vec *results) {
    UNROLLED for (int g = 0; g < group; g++) {
        const int64_t bytes = windows[g].last - windows[g].first;
        results[g] = r.keep(r.load(src + windows[g].first), v_leading(FP_U8, min(bytes, VECTOR_BYTES)));
    }
    for (int64_t at = VECTOR_BYTES; at <= whole; at += VECTOR_BYTES) {
        UNROLLED for (int g = 0; g < group; g++) {
            const vec real = v_leading(FP_U8, min(max(windows[g].last - windows[g].first - at, 0), VECTOR_BYTES));
            results[g] = r.combine(results[g], r.keep(r.load(src + windows[g].first + at), real));
        }
    }
}

INLINE void store_group(reducing r, int group, char *dst, const vec *results) {
    vec all = r.combine_pairs(results[0], results[1]);
    if (group == 4) all = r.combine_pairs(all, r.combine_pairs(results[2], results[3]));
    r.store(dst, all);
}

/* Whole groups of short windows. If there is `one_group`, all that follows from its windows is worked out once. Returns
 * the next window. */
INLINE const range *horizontal_groups(reducing r, bool alike, bool one_group, int64_t whole, window_list *s) {
    const int group = (int)min(GROUPED_WINDOWS, lanes_of(r.acc));
    const range *window = s->windows;
    range only[GROUPED_WINDOWS];
    UNROLLED for (int g = 0; g < group * one_group; g++) only[g] = window[g];
    for (; s->total >= group; s->total -= group, s->dst += VECTOR_BYTES) {
        vec results[GROUPED_WINDOWS];
        if (alike)
            horizontal_alike(r, group, s->src, one_group ? only : window, whole, results);
        else
            horizontal_masked(r, group, s->src, one_group ? only : window, whole, results);
        store_group(r, group, s->dst, results);
        if (one_group || (window += group) == s->windows + s->count) window = s->windows, s->src += s->step;
    }
    return window;
}

/* Writes a vector for every GROUPED_WINDOWS windows, or fewer if it has fewer lanes, with an equal share of its lanes
 * for each. `pairwise` then finishes them. */
STEP void horizontal(reducing r, const window_list *given) {
    window_list s = *given;
    assert(s.count >= s.total || s.count % GROUPED_WINDOWS == 0);
    const int group = (int)min(GROUPED_WINDOWS, lanes_of(r.acc));
    const int64_t whole = (s.longest - 1) / VECTOR_BYTES * VECTOR_BYTES;
    const range *window = s.windows, *const end = s.windows + s.count;
    if (!whole && s.count == group)
        horizontal_groups(r, false, true, 0, &s);
    else if (whole && s.shortest >= whole && whole < LONG_WINDOW * VECTOR_BYTES)
        window = s.count == group ? horizontal_groups(r, true, true, whole, &s)
                                  : horizontal_groups(r, true, false, whole, &s);
    else if (whole < MASKED_WINDOW)
        window = horizontal_groups(r, false, false, whole, &s);
    for (; s.total > 0; s.total -= group, s.dst += VECTOR_BYTES) {
        vec each[GROUPED_WINDOWS] = {v_zero()};
        for (int g = 0; g < min(group, s.total); g++)
            each[g] = horizontal_window(r, s.src + window[g].first, window[g].last - window[g].first);
        store_group(r, group, s.dst, each);
        if ((window += group) == end) window = s.windows, s.src += s.step;
    }
}
