/* Reductions that load every tap. The count of taps is a constant in each loop, so their offsets stay in registers. */
#pragma once

#include "combine.h"

/* `so_far`, combined with taps [first, taps). */
INLINE vec combine_taps(reducing r, vec so_far, const char *p, const ptrdiff_t *offsets, int first, int taps) {
    if ((taps - first) % 2) so_far = r.combine(so_far, r.load(p + offsets[first++]));
    UNROLLED for (int j = first; j < taps; j += 2) {
        so_far = r.combine_two_more(so_far, r.load(p + offsets[j]), r.load(p + offsets[j + 1]));
    }
    return so_far;
}

/* One vector of results. With `paired`, each tap stands for two neighbours, and results are two elements apart. */
INLINE vec direct_vector(reducing r, bool paired, int taps, const char *p, const ptrdiff_t *offsets, vec first_kept) {
    if (taps == 0) return r.neutral();
    if (!paired) return combine_taps(r, r.load(p), p, offsets, 1, taps);
    vec sides[2];
    UNROLLED for (int side = 0; side < 2; side++) {
        const char *q = p + side * lanes_of(r.acc) * size_of(r.source);
        const vec first = r.op == OP_SUM && taps > 1 ? v_and(r.load(q), first_kept) : r.load(q);
        sides[side] = combine_taps(r, first, q, offsets, 1, taps);
    }
    return r.combine_pairs(sides[0], sides[1]);
}

INLINE void direct_of(reducing r, bool paired, int taps, const sweep *given) {
    static const uint64_t even_lanes[3][8] = {
#define EIGHT(a, b) {a, b, a, b, a, b, a, b}
        EIGHT(0xffff0000ffff, 0xffff0000ffff), EIGHT(0xffffffff, 0xffffffff), EIGHT(UINT64_MAX, 0)
#undef EIGHT
    };
    sweep s = *given;
    const epilogue e = epilogue_of(r, &s);
    ptrdiff_t offsets[DIRECT_TAPS];
    UNROLLED for (int j = 0; j < taps; j++) offsets[j] = s.offsets[j] - s.offsets[0];
    if (taps) s.src += s.offsets[0];
    const vec first_kept = s.lone_first ? v_load(even_lanes[size_of(r.acc) / 4]) : v_splat(FP_U64, UINT64_MAX);
    reducing counting = r;
    counting.load = r.count;
    const int lanes = lanes_of(r.acc);
    const loop element = {1, size_of(r.source) << paired, size_of(r.result),
                          .divisors = e.follows_run * size_of(r.acc)};
    loop along = scaled_loop(element, lanes);
    loop to_last = scaled_loop(element, max(s.run - lanes, 0));
    if (s.run <= lanes && s.inner.dst > 0) { /* lines of one vector take the place of the run */
        along = s.inner;
        to_last = scaled_loop(along, along.count - 1);
        s.inner.count = 1;
    }
    const ptrdiff_t ahead = paired ? lines_ahead(given) : 0;
    FOR_LINES (start, s) {
        const line last = next_line(start, to_last);
        for (line at = start;;) {
            /* Hides the pointer's stride, or the compiler keeps a pointer per tap and spills them. */
            __asm__("" : "+r"(at.src));
            UNROLLED for (int j = 0; j < taps; j++) if (paired)
                prefetch_lines(at.src + offsets[j], ahead, lanes * element.src);
            if (paired || r.epilogue) prefetch(at.dst, 2 * STORE_AHEAD);
            vec v = direct_vector(r, paired, taps, at.src, offsets, first_kept);
            if (r.epilogue == DIVIDE_BY_OWN_COUNT)
                v = quotients_or_fill(r.acc, &e, v, direct_vector(counting, paired, taps, at.src, offsets, first_kept));
            r.finish(&e, at.dst, v, at.divisors, 0);
            at = next_line(at, along);
            if (!RARELY(at.dst > last.dst)) continue;
            if (at.dst == last.dst + along.dst) break;
            at = last;
        }
    }
}

#define TAPS_CASE(paired, taps)                                                                                        \
    case taps: direct_of(r, paired, taps, s); break

/* dst[i] = the taps src[offsets[j] + i] combined, for up to DIRECT_TAPS taps. dst may be a tap, if the run is a whole
 * number of vectors. */
STEP void direct(reducing r, const sweep *s) {
    switch (s->taps) {
        TAPS_CASE(false, 0);
        TAPS_CASE(false, 1);
        TAPS_CASE(false, 2);
        TAPS_CASE(false, 3);
        TAPS_CASE(false, 4);
        TAPS_CASE(false, 5);
        TAPS_CASE(false, 6);
        TAPS_CASE(false, 7);
        TAPS_CASE(false, 8);
        TAPS_CASE(false, 9);
    default: assert(false);
    }
}

/* dst[i] = the taps src[offsets[j] + 2i] and src[offsets[j] + 2i + 1] combined, for 1 to PAIRWISE_TAPS offsets. */
STEP void pairwise(reducing r, const sweep *s) {
    switch (s->taps) {
        TAPS_CASE(true, 1);
        TAPS_CASE(true, 2);
        TAPS_CASE(true, 3);
        TAPS_CASE(true, 4);
    default: assert(false);
    }
}

INLINE vec extended(reducing r, const char *src, const ptrdiff_t *offsets, const char *dst) {
    __asm__("" : "+r"(src));
    const vec more = combine_taps(r, r.load(src), src, offsets, 1, EXTEND_TAPS - 1);
    return r.combine_two_more(more, r.reload(dst), r.load(src + offsets[EXTEND_TAPS - 1]));
}

/* Combines EXTEND_TAPS more taps into dst, whose results are as wide as the accumulator. */
STEP void extend(reducing r, const sweep *given) {
    sweep s = *given;
    const epilogue e = epilogue_of(r, &s);
    ptrdiff_t offsets[EXTEND_TAPS];
    UNROLLED for (int j = 0; j < EXTEND_TAPS; j++) offsets[j] = s.offsets[j] - s.offsets[0];
    s.src += s.offsets[0];
    const int64_t before_last = max(s.run - lanes_of(r.acc), 0);
    FOR_LINES (at, s) {
        /* The last vector may overlap the one before, so it is read before that one is written. */
        char *const last = at.dst + before_last * size_of(r.acc), was_last[VECTOR_BYTES];
        v_store(was_last, v_load(last));
        for (int64_t i = 0; i < before_last; i += lanes_of(r.acc)) {
            char *const dst = at.dst + i * size_of(r.acc);
            r.finish(&e, dst, extended(r, at.src + i * size_of(r.source), offsets, dst), at.divisors, i);
        }
        const vec v = extended(r, at.src + before_last * size_of(r.source), offsets, was_last);
        r.finish(&e, last, v, at.divisors, before_last);
    }
}
