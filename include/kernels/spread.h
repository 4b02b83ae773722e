/* Windows whose taps are neighbours in memory, reduced with vectors that run along them. */

/* Steps of four vectors in a row, before the result is set aside to keep a sum's error small. */
#define SPREAD_CHAIN 16
/* Bytes. The hardware alone fetches a single stream at about half the speed of two. */
#define SPREAD_AHEAD 2048

/* A vector whose lanes, combined, are the result of `count` elements. */
INLINE vec spread_window(reducing r, bool is_short, const char *p, int64_t count) {
    const int lanes = lanes_of(r.lanes);
    const int64_t rest = (uint64_t)count % lanes;
    const vec padding = v_splat(r.lanes, neutral_bits(r.op, r.lanes));
    if (is_short) return enter(r.op, r.lanes, v_first_lanes(r.lanes, v_load(p), count, padding));
    const char *const end = p + (count - rest) * size_of(r.lanes);
    vec all = enter(r.op, r.lanes, v_first_lanes(r.lanes, v_load(end), rest, padding));
    while (end - p >= 4 * VECTOR_BYTES) {
        vec chain = neutral(r.op, r.lanes);
        for (int step = 0; step < SPREAD_CHAIN && end - p >= 4 * VECTOR_BYTES; step++, p += 4 * VECTOR_BYTES) {
            UNROLLED for (int line = 0; line < 4 * VECTOR_BYTES; line += 64) prefetch(p, SPREAD_AHEAD + line);
            const vec three = combine_two_more(r.op, r.lanes, load_tap(r, p), load_tap(r, p + VECTOR_BYTES),
                                               load_tap(r, p + 2 * VECTOR_BYTES));
            chain = combine_two_more(r.op, r.lanes, chain, three, load_tap(r, p + 3 * VECTOR_BYTES));
        }
        all = combine(r.op, r.lanes, all, chain);
    }
    for (; p < end; p += VECTOR_BYTES) all = combine(r.op, r.lanes, all, load_tap(r, p));
    return all;
}

INLINE void spread_of(reducing r, bool is_short, spread_rows s) {
    const int group = (int)least(SPREAD_WINDOWS, lanes_of(r.lanes));
    const char *row = s.src, *const last_row = s.src + (s.rows - 1) * s.row_step;
    const range *window = s.windows, *const end = s.windows + s.count;
    for (int64_t left = s.rows * s.count; left > 0; left -= group, s.dst += VECTOR_BYTES) {
        vec results[SPREAD_WINDOWS];
        UNROLLED for (int g = 0; g < group; g++) {
            const int64_t taps = is_short || g < left ? window->last - window->first : 0;
            results[g] = spread_window(r, is_short, row + window->first * size_of(r.lanes), taps);
            /* A last group that isn't full stays in the last row. */
            if (++window == end) window = s.windows, row += row == last_row ? 0 : s.row_step;
        }
        vec all = combine_pairs(r.op, r.lanes, results[0], results[1]);
        if (group == 4) all = combine_pairs(r.op, r.lanes, all, combine_pairs(r.op, r.lanes, results[2], results[3]));
        store_result(r, s.dst, all);
    }
}

/* Writes a vector for every SPREAD_WINDOWS windows, or fewer if it has fewer lanes, with an equal share of its lanes
 * for each. Halving then finishes them. */
INLINE void spread(reducing r, const spread_rows *s) {
    if (s->longest <= lanes_of(r.lanes))
        spread_of(r, true, *s);
    else
        spread_of(r, false, *s);
}
