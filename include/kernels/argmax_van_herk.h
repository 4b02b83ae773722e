/* Maxima with indices of long windows: van_herk.h's two running results, each with its index. */
#pragma once

#include "argmax.h"

INLINE winner challenged(fp_type t, winner best, vec tap, vec index) {
    const mask won = second_wins(t, best.best, best.where, tap, index);
    return (winner){v_select(t, won, tap, best.best), v_select(t, won, index, best.where)};
}

INLINE winner challenged_at(fp_type t, const contest_line *c, winner best, int64_t place) {
    const fp_type index = signed_of(size_of(t));
    const char *const tap = c->src + place * c->src_step;
    const vec own = v_splat(index, c->first_index + place * c->index_step);
    prefetch(tap, 127);
    return challenged(t, best, v_load(tap),
                      c->earlier ? v_add(index, own, v_load(c->earlier + place * c->src_step)) : own);
}

INLINE void put_winner(const contest_line *c, int64_t o, winner found) {
    v_store(c->dst + o * c->dst_step, found.best), v_store(c->indices + o * c->dst_step, found.where);
}

/* Each lane has a line. A window without taps gets a negative index. */
INLINE void argmax_van_herk(fp_type t, contest_line c) {
    const winner nobody = {v_splat(t, lowest_bits(t)), v_splat(t, UINT64_MAX)};
    for (int64_t first = 0, last; first < c.along.count; first = last) {
        const int64_t pivot = window_on(c.along, first).last;
        last = first + windows_at_pivot(c.along, first);
        winner best = nobody;
        for (int64_t o = last - 1, place = pivot; o >= first; put_winner(&c, o--, best))
            for (const int64_t start = window_on(c.along, o).first; place > start;)
                best = challenged_at(t, &c, best, --place);
        best = nobody;
        for (int64_t o = first + 1, place = pivot; o < last; o++) {
            for (const int64_t end = window_on(c.along, o).last; place < end;)
                best = challenged_at(t, &c, best, place++);
            put_winner(&c, o, challenged(t, best, v_load(c.dst + o * c.dst_step), v_load(c.indices + o * c.dst_step)));
        }
    }
}
