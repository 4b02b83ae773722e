/* Maxima with their indices, in 32- or 64-bit lanes; an index shares its value's lane.
 * Ties go to the first tap and NaN to the last NaN. The value is the winning tap, bit for bit. */
#pragma once

#include "common.h"

INLINE mask wins(fp_type t, vec later, vec best) { return m_or(v_greater(t, later, best), v_is_nan(t, later)); }

INLINE void store_indices(fp_type t, char *p, int index_size, vec indices) {
    if (index_size == size_of(t)) {
        v_store(p, indices);
    } else if (index_size == 4) {
        store_low_bits(8, 4, p, indices);
    } else {
        char narrow[VECTOR_BYTES];
        v_store(narrow, indices);
        v_store(p, v_load_widened(FP_U32, 8, narrow));
        v_store(p + VECTOR_BYTES, v_load_widened(FP_U32, 8, narrow + VECTOR_BYTES / 2));
    }
}

/* What an argmax kernel is specialised for. With `alternate`, a run takes every other element of its source. */
typedef struct {
    format source;
    fp_type acc;
    vec (*widen)(const char *source);
    void (*narrow)(char *results, vec v);
    bool alternate;
} argmaxing;

typedef struct {
    vec best, where;
} winner;

/* The tap so many elements after the one at p. Lanes of an alternating run stay in v_evens's order until they are
 * stored. */
INLINE vec load_neighbour(argmaxing k, const char *p, int after) {
    p += (after & -2) * size_of(k.source);
    vec v = k.widen(p);
    if (k.alternate) {
        const vec more = k.widen(p + lanes_of(k.acc) * size_of(k.source));
        v = after % 2 ? v_odds(k.acc, v, more) : v_evens(k.acc, v, more);
    }
    V_HOLD(v);
    return v;
}
INLINE vec load_rival(argmaxing k, const char *p) { return load_neighbour(k, p, 0); }

INLINE winner in_order(argmaxing k, winner found) {
    return k.alternate ? (winner){v_in_order(found.best), v_in_order(found.where)} : found;
}

/* Without `careful`, NaN isn't served. Deltas ascend, so the last tap to beat the best is the one with the greatest;
 * taking that is quicker than a selection, but for AVX-512. */
INLINE winner contest(fp_type t, bool careful, winner found, vec tap, vec delta) {
    const mask won = careful ? wins(t, tap, found.best) : v_greater(t, tap, found.best);
    return (winner){careful ? v_select(t, won, tap, found.best) : v_max_else_second(t, tap, found.best),
                    size_of(t) == 8 || VECTOR_BYTES == 64
                        ? v_select(t, won, delta, found.where)
                        : v_max(FP_I32, found.where, v_and(v_mask_bits(t, won), delta))};
}

/* Whether the winner among a constant count of taps is found afterwards, by `delta_of_winner`. A contest at each tap
 * would keep more deltas than there are registers. Eight lanes hold the deltas of all taps but the first. */
INLINE bool counts_losers(fp_type t, int fixed) { return fixed == 9 && size_of(t) == 4 && lanes_of(t) == 8; }

/* The lane -n, modulo their count, has the delta of the n-th tap. */
INLINE vec deltas_by_losers(const sweep *s) {
    int32_t deltas[VECTOR_BYTES / 4];
    for (int n = 1; n <= VECTOR_BYTES / 4; n++) deltas[VECTOR_BYTES / 4 - n] = (int32_t)s->deltas[n];
    return v_load(deltas);
}

/* Given the best so far at each tap. Those in front of the winner are less than the last. 0 if the first wins. */
INLINE vec delta_of_winner(fp_type t, int taps, const vec *so_far, vec deltas) {
    const vec has_losers = v_mask_bits(t, v_greater(t, so_far[taps - 1], so_far[0]));
    vec losers = has_losers; /* negated */
    UNROLLED for (int j = 1; j < taps - 1; j++) losers =
        v_add(FP_I32, losers, v_mask_bits(t, v_greater(t, so_far[taps - 1], so_far[j])));
    return v_and(v_look_up(deltas, losers), has_losers);
}

/* A line's pointers, at some element of its run. */
typedef struct {
    const char *src, *origins;
    char *dst, *indices;
} place_in_line;

INLINE place_in_line seek(argmaxing k, const sweep *s, const argmax_args *l, line at, int64_t i) {
    const int size = l->narrow ? size_of(k.source) : size_of(k.acc);
    return (place_in_line){at.src + s->offsets[0] + i * size_of(k.source) * (k.alternate ? 2 : 1),
                           l->origins ? l->origins + i * size_of(k.acc) : (const char *)&ZEROS_AMID_ONES[8],
                           at.dst + i * size,
                           l->indices + (((at.dst - s->dst) >> __builtin_ctz(size)) + i) * l->index_size};
}

INLINE void store_winner(argmaxing k, const argmax_args *l, place_in_line p, winner found, vec position) {
    const fp_type index = signed_of(size_of(k.acc));
    if (k.source != (format)k.acc && l->narrow)
        k.narrow(p.dst, found.best);
    else
        v_store(p.dst, found.best);
    store_indices(k.acc, p.indices, l->index_size,
                  v_add(index, v_add(index, found.where, position), v_load(p.origins)));
}

/* The vector from each run's i-th element on, in which some taps are padding. Returns as argmax_of does. */
STEP bool argmax_padded(argmaxing k, bool careful, const sweep *given, const argmax_args *extra, int64_t i) {
    const sweep s = *given;
    const argmax_args l = *extra;
    const fp_type t = k.acc, index = signed_of(size_of(t));
    const vec lowest = v_splat(t, lowest_bits(t)), origins = v_load(l.origins + i * size_of(t));
    const vec before = v_sub(index, v_splat(index, l.real.first), origins),
              room = v_sub(index, v_splat(index, l.real.last), origins),
              first_real = v_load(l.first_real + i * size_of(t));
    vec *const limits = (vec *)l.spare;
    for (int j = 0; j < s.taps; j++) {
        const vec along = v_splat(index, s.deltas[j % l.row_taps]);
        const mask real = m_and_not(v_greater(index, room, along), v_greater(index, before, along));
        limits[j] = v_select(t, real, v_splat(t, highest_bits(t)), lowest);
    }
    mask nan = m_none();
    FOR_LINES (at, s) {
        winner found = {lowest, first_real};
        const place_in_line p = seek(k, &s, &l, at, i);
        const char *const src = p.src - s.offsets[0];
        for (int j = 0; j < s.taps; j++) {
            const vec tap = in_order(k, (winner){load_rival(k, src + s.offsets[j]), lowest}).best;
            const vec real =
                careful ? v_select(t, v_equal(t, limits[j], lowest), lowest, tap) : v_min(t, limits[j], tap);
            found = contest(t, careful, found, real, v_splat(index, s.deltas[j]));
            if (is_float(t) && !careful) nan = m_or(nan, v_is_nan(t, tap));
        }
        store_winner(k, &l, p, found, v_splat(index, s.position + at.position));
    }
    return !m_any(nan);
}

/* `fixed` is the count of taps as a constant, or 0. Without `careful`, NaN makes this give up and return false. */
STEP bool argmax_of(argmaxing k, int fixed, bool careful, const sweep *given, const argmax_args *extra, range part) {
    const sweep s = *given;
    const argmax_args l = *extra;
    const fp_type t = k.acc, index = signed_of(size_of(t));
    const int lanes = lanes_of(t), dst_step = lanes * (l.narrow ? size_of(k.source) : size_of(t));
    const int src_step = lanes * size_of(k.source) * (k.alternate ? 2 : 1);
    const ptrdiff_t middle = s.offsets[(s.taps - 1) / 2] - s.offsets[0], last = s.offsets[s.taps - 1] - s.offsets[0];
    const ptrdiff_t to_first_real = (ptrdiff_t)((uintptr_t)l.first_real - (uintptr_t)l.origins);
    const int side = !k.alternate || !fixed ? 1 : fixed == 4 ? 2 : 3; /* taps that are neighbours, and share loads */
    const int64_t whole = max((part.last - part.first) / lanes, 1);
    ptrdiff_t offsets[DIRECT_TAPS];
    vec deltas[DIRECT_TAPS];
    UNROLLED for (int j = 0; j < fixed; j++) offsets[j] = s.offsets[j] - s.offsets[0],
                                             deltas[j] = v_splat(index, s.deltas[j]);
    const vec by_losers = counts_losers(t, fixed) ? deltas_by_losers(&s) : v_zero();
    const ptrdiff_t ahead = STREAM_AHEAD; /* a constant, since nine taps leave no register for `lines_ahead` */
    FOR_LINES (at, s) {
        const vec position = v_splat(index, s.position + at.position);
        place_in_line p = seek(k, &s, &l, at, part.first);
        if (part.first) { /* the padded vector's share */
            prefetch_lines(p.src + middle, ahead - src_step, src_step);
            prefetch_lines(p.src + last, ahead - src_step, src_step);
        }
        mask nan = m_none();
        for (int64_t left = whole, rest = part.last - part.first - whole * lanes;;) {
            __asm__("" : "+r"(p.src), "+r"(p.dst), "+r"(p.indices));
            /* At stride 2, these two taps meet the rows that are new. */
            prefetch_lines(p.src + (fixed ? offsets[(fixed - 1) / 2 / side * side] : middle), ahead, src_step);
            prefetch_lines(p.src + (fixed ? offsets[fixed - side] : last), ahead, src_step);
            prefetch(p.dst, STORE_AHEAD), prefetch_lines(p.indices, 2 * STORE_AHEAD, lanes * 8);
            winner found = {load_rival(k, p.src), v_load(p.origins + to_first_real)};
            vec previous = found.best;
            vec so_far[DIRECT_TAPS] = {found.best};
            if (!careful && (!fixed || fixed % 2)) nan = m_or(nan, v_is_nan(t, previous));
            UNROLLED for (int j = 1; j < fixed; j++) {
                const vec tap = load_neighbour(k, p.src + offsets[j / side * side], j % side);
                if (counts_losers(t, fixed))
                    so_far[j] = v_max_else_second(t, tap, so_far[j - 1]);
                else
                    found = contest(t, false, found, tap, deltas[j]);
                if (is_float(t) && (fixed - j) % 2) nan = m_or(nan, v_either_nan(t, tap, previous));
                previous = tap;
            }
            if (counts_losers(t, fixed))
                found = (winner){so_far[fixed - 1],
                                 v_max(FP_I32, found.where, delta_of_winner(t, fixed, so_far, by_losers))};
            /* Two at a time. The first may be taken twice, which changes nothing. */
            for (int64_t j = s.taps % 2; !fixed && j < s.taps; j += 2) {
                const char *const src = p.src - s.offsets[0];
                const vec a = load_rival(k, src + s.offsets[j]), b = load_rival(k, src + s.offsets[j + 1]);
                found = contest(t, careful, found, a, v_splat(index, s.deltas[j]));
                found = contest(t, careful, found, b, v_splat(index, s.deltas[j + 1]));
                if (is_float(t) && !careful) nan = m_or(nan, v_either_nan(t, a, b));
            }
            store_winner(k, &l, p, in_order(k, found), position);
            p.src += src_step, p.origins += l.origins ? VECTOR_BYTES : 0;
            p.dst += dst_step, p.indices += lanes * l.index_size;
            if (!RARELY(!--left)) continue;
            if (rest <= 0) break;
            p = seek(k, &s, &l, at, part.last - lanes), left = 1, rest = 0;
        }
        if (is_float(t) && !careful && RARELY(m_any(nan))) return false;
    }
    return true;
}

INLINE void argmax_taps(argmaxing k, const sweep *s, const argmax_args *l, range part) {
    const bool square = s->taps == l->row_taps * l->row_taps && s->taps > 1 && s->deltas[1] == 1;
    const int taps = !k.alternate || square ? s->taps : 0;
    const bool done = taps == 4                          ? argmax_of(k, 4, false, s, l, part)
                      : taps == 9 && size_of(k.acc) == 4 ? argmax_of(k, 9, false, s, l, part)
                                                         : argmax_of(k, 0, false, s, l, part);
    if (is_float(k.acc) && !done) argmax_of(k, 0, true, s, l, part);
}

/* Taps come in the order of their indices. Padding that is stored holds the lowest value, and so never wins. */
STEP void argmax(argmaxing k, const sweep *s, const argmax_args *l) {
    assert(s->taps >= 1 && (l->row_taps || !l->alternate));
    const int lanes = lanes_of(k.acc);
    range part = {(l->unpadded.first + lanes - 1) & -lanes,
                  s->run - ((s->run - l->unpadded.last + lanes - 1) & -lanes)};
    if (part.last - part.first < min(lanes, s->run))
        part = (range){s->run, s->run};
    else if (l->alternate)
        argmax_taps((argmaxing){k.source, k.acc, k.widen, k.narrow, true}, s, l, part);
    else
        argmax_taps(k, s, l, part);
    k.alternate = l->alternate;
    for (int64_t next = part.first ? 0 : part.last; next < s->run;
         next = next + lanes == part.first ? part.last : next + lanes) {
        const int64_t i = min(next, max(s->run - lanes, 0));
        if (!argmax_padded(k, false, s, l, i) && is_float(k.acc)) argmax_padded(k, true, s, l, i);
    }
}

/* Of two values with indices, in any order, whether the second wins. A negative index marks a window without taps. */
INLINE mask second_wins(fp_type t, vec a, vec at_a, vec b, vec at_b) {
    const fp_type index = signed_of(size_of(t));
    const mask b_first = v_greater(index, at_a, at_b);
    const mask by_value = m_or(v_greater(t, b, a), m_and(v_equal(t, a, b), b_first));
    const mask by_nan = m_and_not(v_is_nan(t, b), m_and(v_is_nan(t, a), b_first));
    return m_and_not(m_or(m_or(by_value, by_nan), v_greater(index, v_zero(), at_a)), v_greater(index, v_zero(), at_b));
}

/* The same among the results of an earlier pass. */
INLINE void argmax_again(fp_type t, const sweep *given, const argmax_args *extra) {
    const sweep s = *given;
    const argmax_args l = *extra;
    const int size = size_of(t);
    const fp_type index = signed_of(size);
    FOR_LINES (at, s) {
        char *const indices = l.indices + (at.dst - s.dst) / size * l.index_size;
        FOR_VECTORS (i, s.run, lanes_of(t)) {
            const char *src = at.src + i * size, *earlier = l.earlier + (src - s.src);
            vec best = v_load(src + s.offsets[0]), where = v_load(earlier + s.offsets[0]);
            for (int j = 1; j < s.taps; j++) {
                vec tap = v_load(src + s.offsets[j]);
                V_HOLD(tap);
                const vec its = v_add(index, v_splat(index, s.deltas[j]), v_load(earlier + s.offsets[j]));
                const mask won = l.unordered ? second_wins(t, best, where, tap, its) : wins(t, tap, best);
                best = v_select(t, won, tap, best), where = v_select(t, won, its, where);
            }
            v_store(at.dst + i * size, best);
            store_indices(t, indices + i * l.index_size, l.index_size,
                          v_add(index, where, v_splat(index, s.position + at.position)));
        }
    }
}

/* In place, on whole vectors. */
INLINE void merge_argmax(fp_type t, char *values, char *indices, const char *other_values, const char *other_indices,
                         int64_t count) {
    for (int64_t i = 0; i < count * size_of(t); i += VECTOR_BYTES) {
        const vec a = v_load(values + i), at_a = v_load(indices + i);
        const vec b = v_load(other_values + i), at_b = v_load(other_indices + i);
        const mask won = second_wins(t, a, at_a, b, at_b);
        v_store(values + i, v_select(t, won, b, a));
        v_store(indices + i, v_select(t, won, at_b, at_a));
    }
}

/* One window's winner in each lane, and its index: its offset in the row, plus what `earlier` has there. Lanes past the
 * window hold the lowest value at a greater index than any tap's, so they lose. Without `careful`, which has the longer
 * chain of dependences, it gives up at NaN and returns false. */
INLINE bool argmax_window(fp_type t, bool careful, const char *row, const char *earlier, range window, winner *found) {
    static const int32_t count_32[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    static const int64_t count_64[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    const fp_type index = signed_of(size_of(t));
    const int lanes = lanes_of(t);
    vec offsets =
        v_add(index, v_load(size_of(t) == 4 ? (const void *)count_32 : count_64), v_splat(index, window.first));
    winner so_far = {v_splat(t, lowest_bits(t)), v_splat(index, highest_bits(index))};
    mask nans = v_is_nan(t, so_far.best);
    for (int64_t i = window.first; i < window.last;
         i += lanes, offsets = v_add(index, offsets, v_splat(index, lanes))) {
        vec tap = v_load(row + i * size_of(t)),
            at = earlier ? v_add(index, offsets, v_load(earlier + i * size_of(t))) : offsets;
        if (RARELY(window.last - i < lanes)) {
            tap = v_first_lanes(t, tap, window.last - i, v_splat(t, lowest_bits(t)));
            at = v_first_lanes(t, at, window.last - i, v_splat(index, highest_bits(index)));
        }
        nans = m_or(nans, v_is_nan(t, tap));
        if (i == window.first) {
            so_far = (winner){tap, at};
        } else if (earlier) {
            const mask won = second_wins(t, so_far.best, so_far.where, tap, at);
            so_far = (winner){v_select(t, won, tap, so_far.best), v_select(t, won, at, so_far.where)};
        } else {
            so_far = contest(t, careful, so_far, tap, at);
        }
    }
    *found = so_far;
    return careful || !m_any(nans);
}

/* For windows whose taps are neighbours in memory. `earlier`, if given, has the indices that a pass over other axes
 * found, laid out as the source. Results and indices are written as whole vectors. */
INLINE void argmax_horizontal(fp_type t, const row_windows *given, const char *earlier, char *indices) {
    const row_windows s = *given;
    const int lanes = lanes_of(t);
    ptrdiff_t row = 0;
    bool met_nan = false;
    for (int64_t done = 0, total = s.rows * s.count, o = 0; done < total; done += lanes) {
        vec best[VECTOR_BYTES / 4], where[VECTOR_BYTES / 4];
        const int windows = (int)min(lanes, total - done);
        for (int g = 0; g < windows; g++) {
            winner found;
            if (earlier)
                argmax_window(t, true, s.src + row, earlier + row, s.windows[o], &found);
            else if (met_nan || (met_nan = !argmax_window(t, false, s.src + row, NULL, s.windows[o], &found)))
                argmax_window(t, true, s.src + row, NULL, s.windows[o], &found);
            best[g] = found.best, where[g] = found.where;
            if (++o == s.count) o = 0, row += s.row_step;
        }
        /* Each round halves the lanes that a window has. */
        for (int share = lanes, vectors = windows; share > 1; share /= 2, vectors = (vectors + 1) / 2) {
            for (int g = 0; g < vectors; g += 2) {
                const int next = (int)min(g + 1, vectors - 1);
                const vec a = v_evens(t, best[g], best[next]), at_a = v_evens(t, where[g], where[next]);
                const vec b = v_odds(t, best[g], best[next]), at_b = v_odds(t, where[g], where[next]);
                const mask won = second_wins(t, a, at_a, b, at_b);
                best[g / 2] = v_in_order(v_select(t, won, b, a));
                where[g / 2] = v_in_order(v_select(t, won, at_b, at_a));
            }
        }
        v_store(s.dst + done * size_of(t), best[0]);
        v_store(indices + done * size_of(t), where[0]);
    }
}

/* Elementwise: in[0] ^ bits. That reverses the order of values, or makes unsigned ones compare as signed. */
INLINE bool flip(fp_type t, elements e) {
    FOR_VECTORS (i, e.count, lanes_of(t)) store_output(t, &e, i, v_xor(load_input(t, &e, 0, i), v_splat(t, e.bits)));
    return false;
}
