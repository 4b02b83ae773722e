/* Finds where windows by time start and end. Times are compared as int64 keys.
 *
 * Another thread may change the times. So nothing here trusts their order: ends never fall or leave their series
 * because of how they are found. */
#include "engine/spans.h"

#define STRETCHES 4 /* that are merged side by side, since each step of one waits for the step before */
#define SPARSE 32   /* samples for each window, from which its end is searched for */

static bool are_floats(const worker *w) { return w->plan->operand[FP_REGIONS].type == FP_F64; }

/* The two zeros have one key. */
INLINE int64_t float_key(double time) {
    const int64_t bits = (int64_t)float_bits(FP_F64, time + 0.0);
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

static int64_t key_at(const worker *w, int64_t place) {
    const char *const time = w->call->data[FP_REGIONS] + 8 * place;
    return are_floats(w) ? float_key(read_float(FP_F64, time)) : read_signed(8, time);
}

/* One end of the windows. It lies behind the samples whose key is below a bound, or if it `includes` that, up to it. */
typedef struct {
    fp_reach reach;
    bool is_ahead, includes;
} window_end;

/* A bound is the furthest key inside the window. An open end that reaches nowhere has none, and the window's own. */
static window_end end_of(const worker *w, bool is_ahead) {
    const fp_span *const span = &w->plan->operation->span;
    window_end end = {is_ahead ? span->ahead : span->back, is_ahead, .includes = is_ahead};
    const bool reaches = are_floats(w) ? end.reach.length > 0 : end.reach.ticks > 0;
    if (end.reach.is_open && !reaches) end.includes = !is_ahead;
    return end;
}

static void list_float_bounds(window_end end, const char *times, int64_t count, int64_t *bounds) {
    const double length = end.is_ahead ? end.reach.length : -end.reach.length;
    const int inwards = !end.reach.is_open ? 0 : end.is_ahead ? -1 : 1;
    for (int64_t o = 0; o < count; o++) {
        const double time = read_float(FP_F64, times + 8 * o);
        const int64_t bound = (int64_t)((uint64_t)float_key(isinf(length) ? length : time + length) + inwards);
        bounds[o] = end.is_ahead ? max(bound, float_key(time)) : min(bound, float_key(time));
    }
}

static void list_integer_bounds(window_end end, const char *times, int64_t count, int64_t *bounds) {
    const uint64_t ticks = end.reach.ticks - (end.reach.is_open && end.reach.ticks);
    const int64_t furthest = (int64_t)(end.is_ahead ? INT64_MAX - ticks : INT64_MIN + ticks);
    if (end.is_ahead)
        for (int64_t o = 0; o < count; o++) bounds[o] = (int64_t)(min(read_signed(8, times + 8 * o), furthest) + ticks);
    else
        for (int64_t o = 0; o < count; o++) bounds[o] = (int64_t)(max(read_signed(8, times + 8 * o), furthest) - ticks);
}

/* The place of a window's own sample, unless FP_AT has its time. */
static int64_t own_place(const worker *w, int64_t output) { return w->plan->axis[w->plan->row].window.before + output; }

static void list_bounds(const worker *w, window_end end, int64_t first, int64_t count, int64_t *bounds) {
    const char *const times = has_input(w->plan, FP_AT) ? w->call->data[FP_AT] + 8 * first
                                                        : w->call->data[FP_REGIONS] + 8 * own_place(w, first);
    if (are_floats(w))
        list_float_bounds(end, times, count, bounds);
    else
        list_integer_bounds(end, times, count, bounds);
}

/* The places of the series that a window lies in. */
static range series_of(const worker *w, int64_t output) {
    if (!has_input(w->plan, FP_SERIES)) return (range){0, w->plan->axis[w->plan->row].window.length};
    const fp_series *const series = (const fp_series *)w->call->data[FP_SERIES];
    int64_t number = 0;
    for (int64_t last = series->count - 1; number < last;) {
        const int64_t middle = (number + last) / 2;
        if (series->ends[middle] <= own_place(w, output))
            number = middle + 1;
        else
            last = middle;
    }
    return (range){number ? series->ends[number - 1] : 0, series->ends[number]};
}

INLINE bool is_passed(int64_t key, int64_t bound, bool includes) { return includes ? key <= bound : key < bound; }

/* The first of the places whose key the bound doesn't pass, or their end. */
static int64_t search(const worker *w, range places, int64_t bound, bool includes) {
    while (places.first < places.last) {
        const int64_t middle = places.first + (places.last - places.first) / 2;
        if (is_passed(key_at(w, middle), bound, includes))
            places.first = middle + 1;
        else
            places.last = middle;
    }
    return places.first;
}

static int64_t place_of_end(const worker *w, bool is_ahead, int64_t output) {
    const window_end end = end_of(w, is_ahead);
    int64_t bound;
    list_bounds(w, end, output, 1, &bound);
    const int64_t place = search(w, series_of(w, output), bound, end.includes);
    return is_ahead && w->plan->operation->span.ends_at_own ? min(place, own_place(w, output) + 1) : place;
}

range inputs_of_spans(const worker *w, int64_t first, int64_t count) {
    const int64_t start = place_of_end(w, false, first);
    return (range){start, max(start, place_of_end(w, true, first + count - 1))};
}

/* Some windows whose ends lie among some keys. Each step settles a window or passes a key. */
typedef struct {
    range windows, keys;
} stretch;

typedef struct {
    const int64_t *keys, *bounds;
    int64_t *places;
} merging;

INLINE void step(merging m, bool includes, stretch *s) {
    const bool passes = is_passed(m.keys[s->keys.first], m.bounds[s->windows.first], includes);
    m.places[s->windows.first] = s->keys.first;
    s->keys.first += passes;
    s->windows.first += !passes;
}

INLINE int64_t sure_steps(stretch s) { return min(s.windows.last - s.windows.first, s.keys.last - s.keys.first); }

#define FOR_STRETCHES(i) _Pragma("GCC unroll 4") for (int i = 0; i < STRETCHES; i++)

INLINE void merge_stretches(merging m, bool includes, const stretch *given) {
    stretch all[STRETCHES];
    FOR_STRETCHES (i) all[i] = given[i];
    for (;;) {
        int64_t steps = INT64_MAX;
        FOR_STRETCHES (i) steps = min(steps, sure_steps(all[i]));
        if (steps < 4) break;
        for (; steps; steps--)
            FOR_STRETCHES (i) step(m, includes, &all[i]);
    }
    FOR_STRETCHES (i) {
        stretch s = all[i];
        while (sure_steps(s)) step(m, includes, &s);
        for (int64_t o = s.windows.first; o < s.windows.last; o++) m.places[o] = s.keys.first;
    }
}

static const int64_t *keys_from(worker *w, range places) {
    if (!are_floats(w)) return (const int64_t *)w->call->data[FP_REGIONS] + places.first;
    int64_t *const keys = TAKE(w, int64_t, places.last - places.first);
    for (int64_t place = places.first; place < places.last; place++) keys[place - places.first] = key_at(w, place);
    return keys;
}

/* Writes one end of so many windows of one series. They lie within the places, and count from what this returns. */
static int64_t find_ends(worker *w, window_end end, range places, int64_t first, int64_t count, int64_t *found) {
    const scratch_mark mark = w->scratch;
    int64_t *const bounds = TAKE(w, int64_t, count);
    list_bounds(w, end, first, count, bounds);
    places.first = search(w, places, bounds[0], end.includes);
    places.last = search(w, places, bounds[count - 1], end.includes);
    const int64_t base = places.first;
    if (places.last - places.first > SPARSE * count) {
        for (int64_t o = 0; o < count; o++) {
            places.first = search(w, places, bounds[o], end.includes);
            found[o] = places.first - base;
        }
    } else {
        const merging m = {keys_from(w, places), bounds, found};
        stretch all[STRETCHES];
        for (int i = 0; i < STRETCHES; i++) {
            const range windows = {count * i / STRETCHES, count * (i + 1) / STRETCHES};
            const int64_t next =
                windows.last < count ? search(w, places, bounds[windows.last], end.includes) : places.last;
            all[i] = (stretch){windows, {places.first - base, next - base}};
            places.first = next;
        }
        if (end.includes)
            merge_stretches(m, true, all);
        else
            merge_stretches(m, false, all);
    }
    spend(w, 2 * count);
    w->scratch = mark;
    return base;
}

static range within(range places, range limits) {
    return (range){min(max(places.first, limits.first), limits.last), min(max(places.last, limits.first), limits.last)};
}

span_list list_spans(worker *w, slice *s) {
    const range inputs = inputs_of_spans(w, s->first, s->count);
    int64_t *const starts = TAKE(w, int64_t, s->count);
    int64_t *const ends = TAKE(w, int64_t, s->count);
    for (int64_t done = 0; done < s->count;) {
        const int64_t first = s->first + done;
        const range series = series_of(w, first);
        const int64_t left = has_input(w->plan, FP_SERIES) ? series.last - own_place(w, first) : s->count;
        const int64_t count = min(min(left, s->count - done), LONGEST_STRETCH);
        /* No start or end lies before the last one found, or behind the inputs. */
        const range start_places = within(series, (range){inputs.first + (done ? starts[done - 1] : 0), inputs.last});
        const range end_places = within(series, (range){inputs.first + (done ? ends[done - 1] : 0), inputs.last});
        const int64_t to_start =
            find_ends(w, end_of(w, false), start_places, first, count, starts + done) - inputs.first;
        const int64_t to_end = find_ends(w, end_of(w, true), end_places, first, count, ends + done) - inputs.first;
        const int64_t behind_own =
            w->plan->operation->span.ends_at_own ? own_place(w, s->first) + 1 - inputs.first : inputs.last;
        for (int64_t o = done; o < done + count; o++) {
            starts[o] += to_start;
            ends[o] = max(starts[o], min(ends[o] + to_end, behind_own + o));
        }
        done += count;
    }
    s->low = inputs.first;
    s->high = inputs.last;
    return (span_list){starts, ends, s->count};
}

span_list spans_within(worker *w, span_list spans, range places) {
    int64_t *const starts = TAKE(w, int64_t, spans.count);
    int64_t *const ends = TAKE(w, int64_t, spans.count);
    for (int64_t o = 0; o < spans.count; o++) {
        const range part = within((range){spans.starts[o], spans.ends[o]}, places);
        starts[o] = part.first - places.first;
        ends[o] = part.last - places.first;
    }
    spend(w, spans.count);
    return (span_list){starts, ends, spans.count};
}
