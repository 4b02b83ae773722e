/* Variances by van Herk's method: see van_herk.h. No tap is ever taken out of a sum, so a spike leaves nothing behind.
 *
 * Sums are of distances from a centre, which starts as a tap and then follows the mean. They are therefore 0 for a
 * constant window, and cancel by no more than the ratio of their count to the count that chose the centre. */
#pragma once

#include "centred_sums.h"

#define MOMENT_CHAIN 32 /* taps, after which the centre moves to the mean */
#define LOOK_TAPS (1 << 20)
#define OUTWEIGHS 2 /* times the count that chose the centre: heavier moments take its place at once */

/* What rounding has added to the sums of a run with weights. */
typedef struct {
    vec count, squares, pairs;
} excesses;

typedef struct {
    centred_sums recent;
    vec earlier_squares;
    excesses excess;
    vec heavy; /* a count above it outweighs the centre */
    unsigned steps;
} running_moments;

INLINE running_moments no_moments(void) {
    const vec zero = v_zero();
    return (running_moments){{zero, zero, zero, zero, zero}, zero, {zero, zero, zero}, zero, 0};
}

/* Kahan's sum. */
INLINE void add_compensated(vec *sum, vec *excess, vec term) {
    const vec corrected = minus(term, *excess);
    const vec total = plus(*sum, corrected);
    *excess = minus(minus(total, *sum), corrected);
    *sum = total;
}

/* A weight may outweigh all others by any factor, so nothing here may cancel: the heavier side's mean moves by the
 * lighter's share, and every term that is added is positive. */
INLINE centred_sums weighted_join(centred_sums a, centred_sums b, excesses *excess) {
    const vec distance = plus(minus(b.centre, a.centre), minus(b.sum, a.sum));
    const mask second = v_greater(FP_F64, b.count, a.count);
    const vec lighter = v_min(FP_F64, a.count, b.count);
    const vec share = v_div(FP_F64, lighter, v_max(FP_F64, number(0x1p-1022), plus(a.count, b.count)));
    const vec step = times(distance, share);
    const vec start = v_select(FP_F64, second, b.centre, a.centre);
    const vec shift = v_select(FP_F64, second, minus(b.sum, step), plus(a.sum, step));
    a.centre = plus(start, shift);
    a.sum = minus(shift, minus(a.centre, start));
    const vec between = times(distance, times(lighter, minus(number(1), share)));
    add_compensated(&a.squares, &excess->squares, times_plus(between, distance, b.squares));
    add_compensated(&a.pairs, &excess->pairs, times_plus(a.count, b.count, b.pairs));
    add_compensated(&a.count, &excess->count, b.count);
    return a;
}

INLINE void take_in_weighted(const moment_lines *l, running_moments *run, const char *tap) {
    const ptrdiff_t plane = l->src_plane;
    const centred_sums more = {v_load(tap + COUNT_PLANE * plane), v_load(tap), v_load(tap + RESIDUAL_PLANE * plane),
                               v_load(tap + SQUARES_PLANE * plane), v_load(tap + PAIRS_PLANE * plane)};
    run->recent = weighted_join(run->recent, more, &run->excess);
    run->steps++;
    if (RARELY(run->steps % LOOK_TAPS == 0)) l->look_up(l->worker);
}

INLINE void take_in(format source, tap_kind kind, const moment_lines *l, running_moments *run, const char *tap) {
    if (kind == WEIGHTED_TAPS) {
        take_in_weighted(l, run, tap);
        return;
    }
    const bool merging = kind == MOMENT_TAPS;
    const ptrdiff_t plane = l->src_plane;
    centred_sums *const s = &run->recent;
    const bool weighs = merging || omits_nan(source);
    const vec x = load_as(FP_F64, size_of(source) == 4 ? FP_F32 : FP_F64, tap);
    const vec valid = v_mask_bits(FP_F64, v_equal(FP_F64, x, x));
    const vec count = merging ? v_load(tap + COUNT_PLANE * plane) : weighs ? v_and(number(1), valid) : number(1);
    const bool starts_chain = run->steps % MOMENT_CHAIN == 0;
    run->steps++;
    if (RARELY(starts_chain)) {
        if (run->steps == 1) {
            s->centre = weighs && !merging ? v_and(x, valid) : x;
            run->heavy = times(count, number(OUTWEIGHS));
        } else {
            move_centre(s, plus(s->centre, mean_distance(*s)));
            run->heavy = times(s->count, number(OUTWEIGHS));
            set_aside(FP_F64, &run->earlier_squares, &s->squares);
            if (RARELY(run->steps % LOOK_TAPS == 1)) l->look_up(l->worker);
        }
    }
    const mask heavier = v_greater(FP_F64, count, run->heavy);
    if (weighs && RARELY(m_any(heavier))) {
        move_centre(s, v_select(FP_F64, heavier, x, s->centre));
        run->heavy = v_select(FP_F64, heavier, times(count, number(OUTWEIGHS)), run->heavy);
    }
    vec distance = minus(x, s->centre);
    if (weighs && !merging) distance = v_and(distance, valid);
    if (merging && l->src_planes > RESIDUAL_PLANE) distance = plus(distance, v_load(tap + RESIDUAL_PLANE * plane));
    const vec weighted = merging ? times(count, distance) : distance;
    s->count = plus(s->count, count);
    s->sum = plus(s->sum, weighted);
    s->squares = merging ? plus(s->squares, times_plus(weighted, distance, v_load(tap + SQUARES_PLANE * plane)))
                         : times_plus(distance, distance, s->squares);
}

INLINE centred_sums sums_so_far(const running_moments *run) {
    centred_sums s = run->recent;
    s.squares = plus(s.squares, run->earlier_squares);
    return s;
}

/* About the centre of the heavier side. */
INLINE centred_sums joined(tap_kind kind, centred_sums a, centred_sums b) {
    if (kind == WEIGHTED_TAPS) return weighted_join(a, b, &(excesses){v_zero(), v_zero(), v_zero()});
    const mask second = v_greater(FP_F64, b.count, a.count);
    const vec centre = v_select(FP_F64, second, b.centre, a.centre);
    const vec lighter = v_select(FP_F64, second, a.sum, b.sum);
    const vec back = minus(v_select(FP_F64, second, a.centre, b.centre), centre);
    const vec added = times(v_min(FP_F64, a.count, b.count), back);
    return (centred_sums){plus(a.count, b.count), centre, plus(plus(a.sum, b.sum), added),
                          times_plus(back, times_plus(number(2), lighter, added), plus(a.squares, b.squares)),
                          v_zero()};
}

/* Sums are stored forwards, so the vectors of a short run may overlap. */
INLINE int64_t head_pitch(const moment_lines *l) { return min(l->run * 8, VECTOR_BYTES); }

INLINE void store_head(tap_kind kind, char *head, int64_t pitch, centred_sums s) {
    v_store(head, s.count);
    v_store(head + pitch, s.centre);
    v_store(head + 2 * pitch, s.sum);
    v_store(head + 3 * pitch, s.squares);
    if (kind == WEIGHTED_TAPS) v_store(head + 4 * pitch, s.pairs);
}

INLINE centred_sums load_head(tap_kind kind, const char *head, int64_t pitch) {
    return (centred_sums){v_load(head), v_load(head + pitch), v_load(head + 2 * pitch), v_load(head + 3 * pitch),
                          kind == WEIGHTED_TAPS ? v_load(head + 4 * pitch) : v_zero()};
}

INLINE void store_lanes(fp_type t, char *dst, vec v, int64_t run) {
    if (!RARELY(run < lanes_of(FP_F64))) {
        store_as(FP_F64, t, dst, v);
        return;
    }
    char lanes[VECTOR_BYTES];
    store_as(FP_F64, t, lanes, v);
    UNROLLED for (int i = 0; i < lanes_of(FP_F64) - 1; i++) {
        if (i < run) memcpy(dst + i * size_of(t), lanes + i * size_of(t), size_of(t));
    }
}

typedef struct {
    vec ddof;
    bool takes_root;
    vec count, reciprocal; /* of the last mean */
    vec doubts;            /* 0, or NaN once a mean may not have been finite */
} finishing;

INLINE finishing new_finishing(variance_rule rule) {
    return (finishing){number(rule.ddof), rule.takes_root, number(1), number(1), v_zero()};
}

INLINE void end_finishing(const moment_lines *l, const finishing *how) {
    if (m_any(v_is_nan(FP_F64, how->doubts))) *l->has_doubts = true;
}

INLINE void store_weighted(const moment_lines *l, char *dst, centred_sums s) {
    store_lanes(FP_F64, dst, s.centre, l->run);
    store_lanes(FP_F64, dst + SQUARES_PLANE * l->dst_plane, s.squares, l->run);
    store_lanes(FP_F64, dst + COUNT_PLANE * l->dst_plane, s.count, l->run);
    store_lanes(FP_F64, dst + RESIDUAL_PLANE * l->dst_plane, s.sum, l->run);
    store_lanes(FP_F64, dst + PAIRS_PLANE * l->dst_plane, s.pairs, l->run);
}

INLINE void store_partial(tap_kind kind, const moment_lines *l, char *dst, centred_sums s) {
    if (kind == WEIGHTED_TAPS) {
        store_weighted(l, dst, s);
        return;
    }
    const vec distance = mean_distance(s);
    const vec mean = plus(s.centre, distance);
    store_lanes(FP_F64, dst, mean, l->run);
    store_lanes(FP_F64, dst + SQUARES_PLANE * l->dst_plane, minus(s.squares, times(s.sum, distance)), l->run);
    store_lanes(FP_F64, dst + COUNT_PLANE * l->dst_plane, s.count, l->run);
    if (l->dst_planes > RESIDUAL_PLANE)
        store_lanes(FP_F64, dst + RESIDUAL_PLANE * l->dst_plane, minus(distance, minus(mean, s.centre)), l->run);
}

INLINE void store_result(const moment_lines *l, char *dst, vec v) {
    if (l->result == FP_F32)
        store_lanes(FP_F32, dst, v, l->run);
    else
        store_lanes(FP_F64, dst, v, l->run);
}

/* The variance keeps the divider busy, and most windows have the count of the one before. So this takes a product, and
 * corrects it by its remainder. */
INLINE vec sum_over_count(finishing *how, centred_sums s) {
    if (RARELY(m_count(FP_F64, v_equal(FP_F64, s.count, how->count)) < lanes_of(FP_F64))) {
        how->count = s.count;
        how->reciprocal = v_div(FP_F64, number(1), s.count);
    }
    const vec quotient = times(s.sum, how->reciprocal);
    const vec remainder = times_plus(minus(v_zero(), quotient), s.count, s.sum);
    return times_plus(remainder, how->reciprocal, quotient);
}

/* No step towards a mean overflows unless the centre plus twice the sum does. That is finite for an empty window. */
INLINE void store_mean(const moment_lines *l, finishing *how, char *dst, centred_sums s) {
    const vec mean = plus(s.centre, sum_over_count(how, s));
    how->doubts = times_plus(times_plus(number(2), s.sum, s.centre), v_zero(), how->doubts);
    prefetch(dst, STORE_AHEAD + l->to_home[1]);
    store_result(l, dst, mean);
}

INLINE void store_moments(tap_kind kind, const moment_lines *l, finishing *how, char *dst, centred_sums s) {
    if (kind == WEIGHTED_TAPS || l->dst_planes >= MOMENT_PLANES) {
        store_partial(kind, l, dst, s);
        return;
    }
    const vec scaled_squares = v_max(FP_F64, v_zero(), minus(times(s.count, s.squares), times(s.sum, s.sum)));
    vec v = v_div(FP_F64, scaled_squares, times(s.count, minus(s.count, how->ddof)));
    if (how->takes_root) v = v_sqrt(FP_F64, v);
    store_result(l, dst, v_select(FP_F64, v_greater(FP_F64, s.count, how->ddof), v, number(NAN)));
    if (l->dst_planes > 1) store_mean(l, how, dst + l->dst_plane, s);
}

/* One vector of so many windows from the `first` on. Those that start at or before the track share one head. */
INLINE void moment_column(format source, tap_kind kind, const moment_lines *l, finishing *how, const char *src,
                          char *dst, int64_t first, int64_t count) {
    const track t = l->along;
    const int64_t pivot = window_on(t, first).last;
    const int64_t pitch = head_pitch(l);
    const ptrdiff_t ahead = l->src_step > STORE_AHEAD ? STORE_AHEAD : STREAM_AHEAD;
    char *head = l->heads;
    running_moments run = no_moments();
    int64_t at = pivot;
    int64_t start = t.first + (first + count - 1) * t.advance;
    int64_t sharing = count;
    while (sharing) {
        while (at > max(start, 0)) {
            at--;
            const char *tap = src + at * l->src_step;
            if (kind == VALUE_TAPS) prefetch(tap, ahead);
            take_in(source, kind, l, &run, tap);
        }
        store_head(kind, head, pitch, sums_so_far(&run));
        head += head_vectors(kind) * pitch;
        sharing--;
        if (RARELY(start <= 0)) break;
        start -= t.advance;
    }
    run = no_moments();
    at = pivot;
    for (int64_t end = t.first + first * t.advance + t.taps; head > l->heads; end += t.advance) {
        while (at < min(end, t.length)) {
            const char *tap = src + at * l->src_step;
            at++;
            if (kind == VALUE_TAPS) prefetch(tap, ahead);
            take_in(source, kind, l, &run, tap);
        }
        head -= head_vectors(kind) * pitch;
        prefetch(dst, STORE_AHEAD + l->to_home[0]);
        const centred_sums s = load_head(kind, head, pitch);
        if (RARELY(sharing)) {
            sharing--;
            head += head_vectors(kind) * pitch;
        }
        store_moments(kind, l, how, dst, joined(kind, s, sums_so_far(&run)));
        dst += l->dst_step;
    }
}

INLINE void moments(format source, tap_kind kind, moment_lines l) {
    assert(l.block >= 1 && l.run >= 1 && kind_of_taps(l.src_planes) == kind);
    finishing how = new_finishing(l.rule);
    for (int64_t first = 0; first < l.along.count;) {
        const int64_t count = min(windows_at_pivot(l.along, first), l.block);
        FOR_VECTORS (i, l.run, lanes_of(FP_F64))
            moment_column(source, kind, &l, &how, l.src + i * size_of(source),
                          l.dst + first * l.dst_step + i * size_of(l.result), first, count);
        first += count;
    }
    end_finishing(&l, &how);
}

static bool has_extremes(const char *values, int64_t count) {
    const vec own = v_leading(FP_F64, min(count, lanes_of(FP_F64)));
    magnitude_range seen = empty_range();
    FOR_VECTORS (i, count, lanes_of(FP_F64)) {
        prefetch(values + 8 * i, STREAM_AHEAD);
        extend_range(&seen, v_and(v_load(values + 8 * i), own));
    }
    return holds_extremes(seen);
}
