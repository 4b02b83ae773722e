/* Windows of three neighbours at stride 2. Each is a pair, and the second of the pair before, which is carried over. */
#pragma once

#include "direct.h"

#define PIXELS_AHEAD 1024 /* bytes, by which a row of wide pixels is prefetched */

INLINE vec across_taps(reducing r, int taps, const char *p, const ptrdiff_t *offsets) {
    return combine_taps(r, r.load(p), p, offsets, 1, taps);
}

/* What to carry into the pair at p. */
INLINE vec element_before(reducing r, int taps, const char *p, const ptrdiff_t *offsets) {
    char lanes[VECTOR_BYTES];
    v_store(lanes, across_taps(r, taps, p - size_of(r.source), offsets));
    return v_splat(r.acc, read_bits(size_of(r.acc), lanes));
}

/* `real`, if given, masks the two vectors of pairs. */
INLINE vec shared_tap_vector(reducing r, int taps, const char *p, const ptrdiff_t *offsets, const vec *real,
                             vec *carried) {
    vec a = across_taps(r, taps, p, offsets),
        b = across_taps(r, taps, p + lanes_of(r.acc) * size_of(r.source), offsets);
    if (real) a = r.keep(a, real[0]), b = r.keep(b, real[1]);
    const vec odds = v_in_order(v_odds(r.acc, a, b)), before = v_shift_in(size_of(r.acc), *carried, odds);
    *carried = odds;
    return r.combine_two_more(before, v_in_order(v_evens(r.acc, a, b)), odds);
}

INLINE void shared_tap_of(reducing r, int taps, const sweep *given, row_ends ends) {
    sweep s = *given;
    const epilogue e = epilogue_of(r, &s);
    const int lanes = lanes_of(r.acc), pair_size = 2 * size_of(r.source);
    const int64_t plain = (s.run - (ends.trail > 0)) / lanes, last = max(s.run - lanes, 0),
                  real = 2 * (s.run - last) - ends.trail;
    const vec last_real[] = {v_leading(r.acc, min(real, lanes)), v_leading(r.acc, max(real - lanes, 0))};
    ptrdiff_t offsets[SHARED_TAPS];
    UNROLLED for (int j = 0; j < taps; j++) offsets[j] = s.offsets[j] - s.offsets[0];
    s.src += s.offsets[0];
    const ptrdiff_t ahead = lines_ahead(&s);
    FOR_LINES (at, s) {
        vec carried = ends.lead ? r.neutral() : element_before(r, taps, at.src, offsets);
        const char *src = at.src;
        for (int64_t i = 0; i != plain * lanes; i += lanes, src += lanes * pair_size) {
            __asm__("" : "+r"(src));
            UNROLLED for (int j = taps > 1; j < taps; j++) prefetch_lines(src + offsets[j], ahead, lanes * pair_size);
            const vec v = shared_tap_vector(r, taps, src, offsets, NULL, &carried);
            r.finish(&e, at.dst + i * size_of(r.result), v, at.divisors, i);
        }
        if (plain * lanes == s.run) continue;
        src = at.src + last * pair_size;
        __asm__("" : "+r"(src));
        if (last != plain * lanes) carried = element_before(r, taps, src, offsets);
        const vec v = shared_tap_vector(r, taps, src, offsets, last_real, &carried);
        r.finish(&e, at.dst + last * size_of(r.result), v, at.divisors, last);
    }
}

/* dst[i] = the taps src[offsets[j] + 2i + d] combined, for d from -1 to 1 and for 1 to SHARED_TAPS offsets. */
STEP void shared_tap(reducing r, const sweep *s, row_ends ends) {
    assert(ends.lead <= 1 && ends.trail <= 2);
    switch (s->taps) {
    case 1: shared_tap_of(r, 1, s, ends); break;
    case 2: shared_tap_of(r, 2, s, ends); break;
    case 3: shared_tap_of(r, 3, s, ends); break;
    default: assert(false);
    }
}

/* The same for wide pixels, and a square of taps. Each inner line's first column of taps is the last of the line
 * before, and its result waits in `carried`, which has a vector for each of the run's. */
STEP void shared_column(reducing r, const sweep *given, char *carried) {
    sweep s = *given;
    assert(s.taps == 9 && s.offsets[2] - s.offsets[0] == s.inner.src);
    const epilogue e = epilogue_of(r, &s);
    const ptrdiff_t across = s.offsets[1] - s.offsets[0],
                    down[] = {0, s.offsets[3] - s.offsets[0], s.offsets[6] - s.offsets[0]};
    const int size = size_of(r.source), lanes = lanes_of(r.acc);
    s.src += s.offsets[0];
    for (line row = first_line(&s); row.left; row = next_line(row, s.outer)) {
        char *before = carried;
        FOR_VECTORS (i, s.run, lanes)
            v_store(before, across_taps(r, 3, row.src + i * size, down)), before += VECTOR_BYTES;
        for (line at = counted_from(row, s.inner.count); at.left; at = next_line(at, s.inner)) {
            before = carried;
            FOR_VECTORS (i, s.run, lanes) {
                const char *middle = at.src + across + i * size, *after = middle + across;
                __asm__("" : "+r"(middle), "+r"(after));
                UNROLLED for (int j = 1; j < 3; j++) {
                    prefetch(middle + down[j], PIXELS_AHEAD);
                    prefetch(after + down[j], PIXELS_AHEAD);
                }
                char *const dst = at.dst + i * size_of(r.result);
                prefetch(dst, 2 * STORE_AHEAD);
                const vec last = across_taps(r, 3, after, down);
                const vec v = r.combine_two_more(v_load(before), across_taps(r, 3, middle, down), last);
                r.finish(&e, dst, v, at.divisors, i);
                v_store(before, last), before += VECTOR_BYTES;
            }
        }
    }
}
