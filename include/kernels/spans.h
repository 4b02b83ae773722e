/* Spans whose ends never fall, by van Herk's method with a moving pivot: see span_list.h.
 *
 * For each block, a running result away from the pivot gives every possible head, and one the other way every tail.
 * Each window then picks one of each, so no branch depends on how far its ends have moved. */
#pragma once

#include "streaks.h"

#define SPAN_CHAIN 64 /* float additions in a row, before the sum is set aside to keep its error small */

/* A column is one element if it is `single`, and else a vector. */
INLINE vec load_column(fp_type t, bool single, const char *p) { return single ? load_one(t, p) : v_load(p); }

INLINE void store_column(fp_type t, bool single, char *p, vec v) {
    if (single)
        store_one(t, p, v);
    else
        v_store(p, v);
}

INLINE int column_bytes(fp_type t, bool single) { return single ? size_of(t) : VECTOR_BYTES; }

/* Stores the results of 0 to `taps` taps, between `enter` and `leave`. */
INLINE void scan_taps(reducing r, bool single, char *results, const char *tap, ptrdiff_t step, int64_t taps) {
    const bool sets_aside = r.op == OP_SUM && is_float(r.acc);
    const int pitch = column_bytes(r.acc, single);
    vec recent = r.neutral();
    vec earlier = r.neutral();
    store_column(r.acc, single, results, recent);
    for (int64_t done = 0; done < taps;) {
        const int64_t end = sets_aside ? min(done + SPAN_CHAIN, taps) : taps;
        for (; done < end; done++) {
            const vec more = enter(r.op, r.acc, load_column(r.acc, single, tap + done * step));
            recent = sets_aside ? r.combine(recent, more) : r.combine_two_more(recent, more, r.neutral());
            store_column(r.acc, single, results + (done + 1) * pitch, sets_aside ? r.combine(earlier, recent) : recent);
        }
        if (sets_aside) set_aside(r.acc, &earlier, &recent);
    }
}

INLINE void span_column(reducing r, bool single, span_lines l, span_block b) {
    const int pitch = column_bytes(r.acc, single);
    const int64_t heads = b.pivot - l.spans.starts[b.first];
    const int64_t tails = l.spans.ends[b.last - 1] - b.pivot;
    char *const of_heads = l.spare;
    char *const of_tails = l.spare + (heads + 1) * pitch;
    if (heads) scan_taps(r, single, of_heads, l.src + (b.pivot - 1) * l.src_step, -l.src_step, heads);
    if (!heads) store_column(r.acc, single, of_heads, r.neutral());
    scan_taps(r, single, of_tails, l.src + b.pivot * l.src_step, l.src_step, tails);
    for (int64_t o = b.first; o < b.last; o++) {
        const vec head = load_column(r.acc, single, of_heads + (b.pivot - l.spans.starts[o]) * pitch);
        const vec tail = load_column(r.acc, single, of_tails + (l.spans.ends[o] - b.pivot) * pitch);
        store_column(r.acc, single, l.dst + o * l.dst_step, leave(r.op, r.acc, r.combine(head, tail)));
    }
}

/* The lines of one column, which starts so many bytes into each pixel. */
INLINE span_lines column_at(span_lines l, ptrdiff_t at) {
    l.src += at;
    l.dst += at;
    if (l.indices) l.indices += at;
    return l;
}

STEP void combine_spans(reducing r, const span_lines *given) {
    const span_lines l = *given;
    FOR_SPAN_BLOCKS (b, l.spans) {
        if (l.pixel == 1)
            span_column(r, true, l, b);
        else
            for (ptrdiff_t at = 0; at < l.dst_step; at += VECTOR_BYTES) span_column(r, false, column_at(l, at), b);
    }
}

INLINE winner better_of(fp_type t, winner a, winner b) {
    const mask won = second_wins(t, a.best, a.where, b.best, b.where);
    return (winner){v_select(t, won, b.best, a.best), v_select(t, won, b.where, a.where)};
}

INLINE void keep_winner(fp_type t, bool single, char *p, winner one) {
    store_column(t, single, p, one.best);
    store_column(t, single, p + column_bytes(t, single), one.where);
}

INLINE winner kept_winner(fp_type t, bool single, const char *p) {
    return (winner){load_column(t, single, p), load_column(t, single, p + column_bytes(t, single))};
}

/* Stores the winners of 0 to `taps` taps, from that place on in a `direction` of 1 or -1. */
INLINE void scan_winners(fp_type t, bool single, char *results, span_lines l, int64_t place, int direction,
                         int64_t taps) {
    const fp_type index = signed_of(size_of(t));
    winner held = {v_splat(t, lowest_bits(t)), v_splat(index, UINT64_MAX)};
    keep_winner(t, single, results, held);
    for (int64_t done = 1; done <= taps; done++) {
        const winner tap = {load_column(t, single, l.src + place * l.src_step), v_splat(index, l.first_index + place)};
        held = better_of(t, held, tap);
        keep_winner(t, single, results + 2 * done * column_bytes(t, single), held);
        place += direction;
    }
}

INLINE void contest_column(fp_type t, bool single, span_lines l, span_block b) {
    const int pitch = 2 * column_bytes(t, single);
    const int64_t heads = b.pivot - l.spans.starts[b.first];
    char *const of_heads = l.spare;
    char *const of_tails = l.spare + (heads + 1) * pitch;
    scan_winners(t, single, of_heads, l, b.pivot - 1, -1, heads);
    scan_winners(t, single, of_tails, l, b.pivot, 1, l.spans.ends[b.last - 1] - b.pivot);
    for (int64_t o = b.first; o < b.last; o++) {
        const winner head = kept_winner(t, single, of_heads + (b.pivot - l.spans.starts[o]) * pitch);
        const winner tail = kept_winner(t, single, of_tails + (l.spans.ends[o] - b.pivot) * pitch);
        const winner both = better_of(t, head, tail);
        store_column(t, single, l.dst + o * l.dst_step, both.best);
        store_column(t, single, l.indices + o * l.dst_step, both.where);
    }
}

/* Maxima with their indices, by the rules of argmax.h. An empty window has the index -1. */
INLINE void contest_spans(fp_type t, span_lines l) {
    FOR_SPAN_BLOCKS (b, l.spans) {
        if (l.pixel == 1)
            contest_column(t, true, l, b);
        else
            for (ptrdiff_t at = 0; at < l.dst_step; at += VECTOR_BYTES) contest_column(t, false, column_at(l, at), b);
    }
}
