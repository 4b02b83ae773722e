/* As argmax_van_herk.c, for lines that have no neighbours to fill a vector with. A running winner seldom changes, so
 * this looks only for the records, and gives each to a whole stretch of results. */
#include "engine/method.h"

typedef struct {
    uint64_t bits;
    int64_t index; /* negative for no tap */
} winner;

INLINE bool is_less(fp_type t, uint64_t a, uint64_t b) {
    return is_float(t) ? read_float(t, &a) < read_float(t, &b)
                       : read_signed(size_of(t), &a) < read_signed(size_of(t), &b);
}

/* In any order: ties go to the least index, and NaN to the greatest. */
INLINE bool beats(fp_type t, winner b, winner a) {
    if (is_less(t, b.bits, a.bits)) return false;
    if (is_less(t, a.bits, b.bits) || a.index < 0) return true;
    const bool a_nan = is_float(t) && isnan(read_float(t, &a.bits)),
               b_nan = is_float(t) && isnan(read_float(t, &b.bits));
    return b.index >= 0 && (a_nan ? b_nan && b.index > a.index : b_nan || b.index < a.index);
}

/* The first place from this one on whose tap beats the best, which it puts in `record`; or else the end. */
INLINE int64_t next_record(fp_type t, const contest_line *c, winner best, int64_t place, int64_t end, int way,
                           winner *record) {
    for (; place != end; place += way) {
        record->bits = read_bits(size_of(t), c->src + place * c->src_step);
        if (!RARELY(!is_less(t, record->bits, best.bits))) continue;
        record->index = c->first_index + place * c->index_step;
        if (c->earlier) record->index += read_signed(size_of(t), c->earlier + place * c->src_step);
        if (beats(t, *record, best)) break;
    }
    return place;
}

INLINE void put(fp_type t, const contest_line *c, int64_t first, int64_t last, winner found) {
    for (int64_t o = first; o < last; o++) {
        write_bits(size_of(t), c->dst + o * c->dst_step, found.bits);
        write_bits(size_of(t), c->indices + o * c->dst_step, (uint64_t)found.index);
    }
}

INLINE winner winner_of(fp_type t, const contest_line *c, int64_t o) {
    return (winner){read_bits(size_of(t), c->dst + o * c->dst_step),
                    read_signed(size_of(t), c->indices + o * c->dst_step)};
}

/* The windows' heads get worse from one to the next, and their tails better. So tails win from some window on. */
INLINE void find_records(fp_type t, contest_line c) {
    const track along = c.along;
    for (int64_t first = 0, last; first < along.count; first = last) {
        last = first + windows_at_pivot(along, first);
        const range own = window_on(along, first);
        const int64_t end = window_on(along, last - 1).last;
        winner best = {lowest_bits(t), -1}, record = best;
        for (int64_t place = own.last, done = last; done > first; best = record) {
            place = next_record(t, &c, best, place - 1, own.first - 1, -1, &record);
            const int64_t without =
                place < own.first ? first : min(done, floor_div(place - along.first, along.advance) + 1);
            put(t, &c, without, done, best), done = without;
        }
        best = (winner){lowest_bits(t), -1};
        for (int64_t place = own.last - 1, done = first; done < last; best = record) {
            place = next_record(t, &c, best, place + 1, end, 1, &record);
            const int64_t with = place == end ? last : floor_div(place - along.first - along.taps, along.advance) + 1;
            if (done < with && beats(t, best, winner_of(t, &c, with - 1))) {
                while (!beats(t, best, winner_of(t, &c, done))) done++;
                put(t, &c, done, with, best);
            }
            done = with;
        }
    }
}

static __attribute__((noinline)) void find_any_records(fp_type t, const contest_line *c) {
    switch (t) {
    case FP_F32: return find_records(FP_F32, *c);
    case FP_F64: return find_records(FP_F64, *c);
    case FP_I32: return find_records(FP_I32, *c);
    default: return find_records(FP_I64, *c);
    }
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    const int a = first_of(p->axes);
    box result = new_box(w, with_extent(w, src.dim, a, p->slices[a].count), p->acc);
    result.indices = new_box(w, result.dim, p->acc).data, result.index_size = p->size;
    const dim *lines = with_extent(w, result.dim, a, 1);
    int64_t *at = origin(w);
    (void)to, ran(w, ID_argmax_records);
    do {
        for (int64_t phase = 0; phase < min(period_of(last_window(p)), p->slices[a].count); phase++) {
            const contest_line c =
                contest_along(p, src, result, address(src, at, w->rank), address(result, at, w->rank), phase);
            spend(w, c.along.length + 2 * c.along.count), find_any_records(p->acc, &c);
        }
    } while (advance(at, lines, w->rank));
    return result;
}

/* Each block has a few records, which no branch foresees. */
static double cost(const pass *p, double behind) {
    const double taps = taps_along(p, p->axes);
    return behind * contest_cost(p, 2.4 + 29 * log2(1 + taps) / taps);
}

METHOD(argmax_records, ARGMAX, .takes_indices = true, .applies = has_one_regular_axis,
       .fallback = &argmax_direct_method, .cost = cost, .needs = flat_needs);
