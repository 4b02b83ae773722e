/* Maxima with their indices, in 32- or 64-bit lanes; an index shares its value's lane.
 * Ties go to the first tap and NaN to the last NaN. The value is the winning tap, bit for bit. */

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

/* What a locating kernel is specialised for. With `alternate`, a run takes every other element of its source. */
typedef struct {
    fp_type source, lanes;
    vec (*widen)(const char *source);
    void (*narrow)(char *results, vec v);
    bool alternate;
} locator;

typedef struct {
    vec best, where;
} located;

/* Lanes of an alternating run stay in v_evens's order until they are stored. */
INLINE vec load_rival(locator k, const char *p) {
    vec v = k.widen(p);
    if (k.alternate) v = v_evens(k.lanes, v, k.widen(p + lanes_of(k.lanes) * size_of(k.source)));
    V_HOLD(v);
    return v;
}

INLINE located in_order(locator k, located found) {
    return k.alternate ? (located){v_in_order(found.best), v_in_order(found.where)} : found;
}

INLINE located contest(fp_type t, located found, vec tap, int64_t delta) {
    const mask won = wins(t, tap, found.best);
    return (located){v_select(t, won, tap, found.best),
                     v_select(t, won, v_splat(signed_of(size_of(t)), delta), found.where)};
}

/* The vector from a run's i-th element on, where a row that is read in place has padding. */
INLINE located locate_padded(locator k, const sweep *s, const locating *l, const char *src, int64_t i) {
    const fp_type t = k.lanes, index = signed_of(size_of(t));
    const vec lowest = v_splat(t, lowest_bits(t)), origins = v_load(l->origins + i * size_of(t));
    const vec before = v_sub(index, v_splat(index, l->real.first), origins),
              room = v_sub(index, v_splat(index, l->real.last), origins);
    located found = {lowest, v_load(l->first_real + i * size_of(t))};
    for (int row = 0; row < s->taps; row += l->row_taps) {
        for (int j = 0; j < l->row_taps; j++) {
            const vec tap = in_order(k, (located){load_rival(k, src + s->offsets[row + j]), lowest}).best,
                      along = v_splat(index, l->deltas[j]);
            const mask real = m_and_not(v_greater(index, room, along), v_greater(index, before, along));
            found = contest(t, found, v_select(t, real, tap, lowest), l->deltas[row + j]);
        }
    }
    return found;
}

typedef located padded_locator(const sweep *, const locating *, const char *src, int64_t i);

/* `taps` is a constant unless it is 0. Then NaN isn't served, and makes this give up and return false. */
INLINE bool locate_of(locator k, int taps, const sweep *given, const locating *extra, padded_locator *padded) {
    const sweep s = *given;
    const locating l = *extra;
    const fp_type t = k.lanes, index = signed_of(size_of(t));
    const int result_size = l.narrow ? size_of(k.source) : size_of(t);
    const ptrdiff_t middle = s.offsets[(s.taps - 1) / 2] - s.offsets[0], last = s.offsets[s.taps - 1] - s.offsets[0];
    ptrdiff_t offsets[STENCIL_TAPS];
    vec deltas[STENCIL_TAPS];
    UNROLLED for (int j = 0; j < taps; j++) offsets[j] = s.offsets[j] - s.offsets[0],
                                            deltas[j] = v_splat(index, l.deltas[j]);
    FOR_LINES (at, s) {
        const vec position = v_splat(index, l.position + at.position);
        char *const indices = l.indices + ((at.dst - s.dst) >> __builtin_ctz(result_size)) * l.index_size;
        const char *const first = at.src + s.offsets[0];
        mask nan = m_none();
        FOR_VECTORS (i, s.run, lanes_of(t)) {
            const char *src = first + i * size_of(k.source) * (k.alternate ? 2 : 1);
            __asm__("" : "+r"(src));
            /* At stride 2, these two taps meet the rows that are new. */
            prefetch(src + middle, STREAM_AHEAD), prefetch(src + last, STREAM_AHEAD);
            prefetch(at.dst + i * size_of(k.source), STORE_AHEAD),
                prefetch(indices + i * l.index_size, 2 * STORE_AHEAD);
            located found = {v_zero(), l.origins ? v_load(l.first_real + i * size_of(t)) : v_zero()};
            if (RARELY(i < l.unpadded.first || i > l.unpadded.last)) {
                found = padded(given, extra, src - s.offsets[0], i);
            } else {
                vec previous = found.best = load_rival(k, src);
                if (taps % 2) nan = m_or(nan, v_is_nan(t, previous));
                UNROLLED for (int j = 1; j < taps; j++) {
                    /* Deltas ascend, so the last tap to beat the best is the one with the greatest. */
                    const vec tap = load_rival(k, src + offsets[j]);
                    const mask won = v_greater(t, tap, found.best);
                    found.where = size_of(t) == 8 ? v_select(t, won, deltas[j], found.where)
                                                  : v_max(index, found.where, v_and(v_mask_bits(t, won), deltas[j]));
                    found.best = v_max_else_second(t, tap, found.best);
                    if (is_float(t) && (taps - j) % 2) nan = m_or(nan, v_either_nan(t, tap, previous));
                    previous = tap;
                }
                for (int j = 1; !taps && j < s.taps; j++)
                    found = contest(t, found, load_rival(k, src + s.offsets[j] - s.offsets[0]), l.deltas[j]);
                found = in_order(k, found);
            }
            if (l.origins) found.where = v_add(index, found.where, v_load(l.origins + i * size_of(t)));
            if (k.source != t && l.narrow)
                k.narrow(at.dst + i * size_of(k.source), found.best);
            else
                v_store(at.dst + i * size_of(t), found.best);
            store_indices(t, indices + i * l.index_size, l.index_size, v_add(index, found.where, position));
        }
        if (is_float(t) && taps && RARELY(m_any(nan))) return false;
    }
    return true;
}

INLINE void locate_taps(locator k, const sweep *s, const locating *l, padded_locator *padded) {
    if (s->taps == 4 && locate_of(k, 4, s, l, padded)) return;
    if (s->taps == 9 && size_of(k.lanes) == 4 && locate_of(k, 9, s, l, padded)) return;
    locate_of(k, 0, s, l, padded);
}

/* Taps come in the order of their indices. Padding that is stored holds the lowest value, and so never wins. */
INLINE void locate(locator k, const sweep *s, const locating *l, padded_locator *padded) {
    if (l->alternate)
        locate_taps((locator){k.source, k.lanes, k.widen, k.narrow, true}, s, l, padded);
    else
        locate_taps(k, s, l, padded);
}

/* Of two located values in any order, whether the second wins. A negative index marks a window without taps. */
INLINE mask second_wins(fp_type t, vec a, vec at_a, vec b, vec at_b) {
    const fp_type index = signed_of(size_of(t));
    const mask b_first = v_greater(index, at_a, at_b);
    const mask by_value = m_or(v_greater(t, b, a), m_and(v_equal(t, a, b), b_first));
    const mask by_nan = m_and_not(v_is_nan(t, b), m_and(v_is_nan(t, a), b_first));
    return m_and_not(m_or(m_or(by_value, by_nan), v_greater(index, v_zero(), at_a)), v_greater(index, v_zero(), at_b));
}

/* The same among the results of an earlier pass. */
INLINE void locate_again(fp_type t, const sweep *given, const locating *extra) {
    const sweep s = *given;
    const locating l = *extra;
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
                const vec its = v_add(index, v_splat(index, l.deltas[j]), v_load(earlier + s.offsets[j]));
                const mask won = l.unordered ? second_wins(t, best, where, tap, its) : wins(t, tap, best);
                best = v_select(t, won, tap, best), where = v_select(t, won, its, where);
            }
            v_store(at.dst + i * size, best);
            store_indices(t, indices + i * l.index_size, l.index_size,
                          v_add(index, where, v_splat(index, l.position + at.position)));
        }
    }
}

/* In place, on whole vectors. */
INLINE void merge_located(fp_type t, char *values, char *indices, const char *other_values, const char *other_indices,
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
 * window hold the lowest value at a greater index than any tap's, so they lose. */
INLINE void locate_window(fp_type t, const char *row, const char *earlier, range window, vec *best, vec *where) {
    static const int32_t count_32[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    static const int64_t count_64[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    const fp_type index = signed_of(size_of(t));
    const int lanes = lanes_of(t);
    vec offsets =
        v_add(index, v_load(size_of(t) == 4 ? (const void *)count_32 : count_64), v_splat(index, window.first));
    *best = v_splat(t, lowest_bits(t)), *where = v_splat(index, highest_bits(index));
    for (int64_t i = window.first; i < window.last;
         i += lanes, offsets = v_add(index, offsets, v_splat(index, lanes))) {
        vec tap = v_load(row + i * size_of(t)),
            at = earlier ? v_add(index, offsets, v_load(earlier + i * size_of(t))) : offsets;
        if (window.last - i < lanes) {
            tap = v_first_lanes(t, tap, window.last - i, v_splat(t, lowest_bits(t)));
            at = v_first_lanes(t, at, window.last - i, v_splat(index, highest_bits(index)));
        }
        if (i == window.first) {
            *best = tap, *where = at;
        } else {
            const mask won = earlier ? second_wins(t, *best, *where, tap, at) : wins(t, tap, *best);
            *best = v_select(t, won, tap, *best), *where = v_select(t, won, at, *where);
        }
    }
}

/* For windows whose taps are neighbours in memory. `earlier`, if given, has the indices that a pass over other axes
 * found, laid out as the source. Results and indices are written as whole vectors. */
INLINE void locate_along(fp_type t, const spread_rows *given, const char *earlier, char *indices) {
    const spread_rows s = *given;
    const int lanes = lanes_of(t);
    ptrdiff_t row = 0;
    for (int64_t done = 0, total = s.rows * s.count, o = 0; done < total; done += lanes) {
        vec best[VECTOR_BYTES / 4], where[VECTOR_BYTES / 4];
        const int windows = (int)least(lanes, total - done);
        for (int g = 0; g < windows; g++) {
            vec value, at;
            if (earlier)
                locate_window(t, s.src + row, earlier + row, s.windows[o], &value, &at);
            else
                locate_window(t, s.src + row, NULL, s.windows[o], &value, &at);
            best[g] = value, where[g] = at;
            if (++o == s.count) o = 0, row += s.row_step;
        }
        /* Each round halves the lanes that a window has. */
        for (int share = lanes, vectors = windows; share > 1; share /= 2, vectors = (vectors + 1) / 2) {
            for (int g = 0; g < vectors; g += 2) {
                const int next = (int)least(g + 1, vectors - 1);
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
