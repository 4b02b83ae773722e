/* Where windows lie along one axis. */
#include "engine/windows.h"

/* floor((a * b + c) / d), for a product of any size. */
static int64_t scaled(int64_t a, int64_t b, int64_t c, int64_t d) {
    if ((a | b | c) >> 31 == 0) return (a * b + c) / d;
    return (int64_t)(((__int128)a * b + c) / d);
}

/* A bound on any window's real taps. */
int64_t max_taps(const fp_window *v) {
    if (v->kind == FP_ADAPTIVE)
        return min(v->length, scaled(1, v->length - 1, v->count - gcd(v->length, v->count), v->count) + 1);
    if (v->kind == FP_ADJOINT) return min(v->length, ceil_div(v->kernel * gcd(v->stride, v->dilation), v->stride));
    return min(v->kernel, ceil_div(v->length, v->dilation));
}

/* A bound on the stretch of inputs that so many neighbouring outputs read. */
int64_t inputs_of(const fp_window *v, int64_t outputs) {
    if (v->kind == FP_KEPT || v->kind == FP_REGULAR) return min(v->length, (outputs - 1) * v->stride + span_of(v));
    if (v->kind == FP_ADJOINT) return min(v->length, ceil_div(outputs - 1 + span_of(v), v->stride));
    return min(v->length - v->kernel, scaled(outputs, v->length, v->count - 1, v->count)) + v->kernel;
}

/* For each input, the windows that hold it. */
fp_window adjoint_of(fp_window v) {
    const int64_t length = v.length;
    v.length = v.count, v.count = length;
    if (v.kind == FP_REGULAR && v.stride == 1) v.before = span_of(&v) - 1 - v.before, v.after = 0;
    if (v.kind == FP_REGULAR && v.stride > 1) v.kind = FP_ADJOINT;
    return v;
}

/* Of a, modulo an m that shares no factor with it. */
static int64_t inverse(int64_t a, int64_t m) {
    return a % m <= 1 ? a % m : m - scaled(inverse(m, a % m), m, -1, a % m);
}

static int64_t fractional_start(const slice *s, int64_t output) {
    const fp_window *v = s->window;
    const int64_t last = v->length - v->kernel;
    if (output == v->count - 1) return last;
    int64_t start;
    if (s->wide_sample) {
        const double alpha = (double)last / (double)(v->count - 1);
        start = (int64_t)(((double)output + s->sample) * alpha) - (int64_t)(s->sample * alpha);
    } else {
        const float alpha = (float)last / (float)(v->count - 1), sample = (float)s->sample;
        start = (int64_t)(((float)output + sample) * alpha) - (int64_t)(sample * alpha);
    }
    return min(max(start, 0), last);
}

/* The inputs from a window's first tap to its last, whether they are real or not. */
static range bounds_of(const slice *s, int64_t output) {
    const fp_window *v = s->window;
    int64_t start;
    switch (v->kind) {
    case FP_REGULAR: return start = output * v->stride - v->before, (range){start, start + span_of(v)};
    case FP_ADJOINT:
        start = output + v->before;
        return (range){ceil_div(start - span_of(v) + 1, v->stride), floor_div(start, v->stride) + 1};
    case FP_ADAPTIVE:
        return (range){scaled(output, v->length, 0, v->count), scaled(output + 1, v->length, v->count - 1, v->count)};
    case FP_FRACTIONAL: return start = fractional_start(s, output), (range){start, start + v->kernel};
    default: return has_regions(v) ? (range){0, v->length} : (range){output, output + 1};
    }
}

lattice lattice_of(const slice *s) {
    const fp_window *v = s->window;
    const int64_t first = s->first * v->stride - v->before - s->low, sweep = (s->count - 1) * v->stride;
    const int64_t length = s->high - s->low;
    const int64_t skipped = max(0, ceil_div(-first - sweep, v->dilation));
    const int64_t count = min(v->kernel, ceil_div(length - first, v->dilation)) - skipped;
    const int64_t start = first + skipped * v->dilation, end = start + sweep + (count - 1) * v->dilation + 1;
    return (lattice){start, count, v->stride, v->dilation, max(0, -start), max(0, end - length)};
}

/* The windows of every period-th output from `phase` on. Their grid starts at that tap of the slice. */
track track_of(const slice *s, int64_t phase, int64_t *first_tap) {
    const fp_window *v = s->window;
    const range bounds = bounds_of(s, s->first + phase);
    const int64_t start = bounds.first - s->low, first = floor_div(start, v->dilation);
    const int64_t length = max(0, ceil_div(s->high - s->low - (start - first * v->dilation), v->dilation));
    *first_tap = length ? start - first * v->dilation : 0;
    return (track){first, taps_between(v), ceil_div(bounds.last - bounds.first, v->dilation),
                   ceil_div(s->count - phase, period_of(v)), length};
}

/* The outputs whose regular windows lose no tap to the slice's ends. If there are none, the range is at its end. */
range unclipped_outputs(const slice *s) {
    const fp_window *v = s->window;
    const int64_t end = s->first + s->count, first = max(s->first, ceil_div(s->low + v->before, v->stride));
    const int64_t last = min(end, floor_div(s->high + v->before - span_of(v), v->stride) + 1);
    return first < last ? (range){first, last} : (range){end, end};
}

bool is_unclipped(const slice *s) {
    const fp_window *v = s->window;
    if (v->kind != FP_REGULAR) return v->kind == FP_KEPT;
    const int64_t start = s->first * v->stride - v->before;
    return start >= s->low && start + (s->count - 1) * v->stride + span_of(v) <= s->high;
}

/* The taps of each of a tile's windows if none is clipped, and else 0. */
int64_t uniform_taps(const slice *slices, int rank) {
    int64_t taps = 1;
    while (rank--) taps *= is_unclipped(&slices[rank]) ? slices[rank].window->kernel : 0;
    return taps;
}

/* Narrows the slice's inputs to [low, high), less what no window reaches. They are empty if low >= high. */
void confine(slice *s, int64_t low, int64_t high) {
    s->low = low, s->high = high;
    if (s->window->kind != FP_REGULAR || low >= high) return;
    const lattice l = lattice_of(s);
    s->high = l.taps > 0 ? min(high, low + l.start + (s->count - 1) * l.stride + (l.taps - 1) * l.dilation + 1) : low;
    s->low += max(0, l.start);
}

/* Gives the slice these outputs, and all the inputs that they need. */
void aim(slice *s, int64_t first, int64_t count) {
    s->first = s->low = first, s->count = count, s->high = first + count;
    if (s->window->kind == FP_KEPT) return;
    confine(s, max(0, bounds_of(s, first).first), min(s->window->length, bounds_of(s, first + count - 1).last));
}

/* Keeps only these of the slice's outputs, and those of its inputs that they need. */
void narrow_slice(slice *s, int64_t first, int64_t count) {
    const slice whole = *s;
    aim(s, first, count);
    confine(s, max(s->low, whole.low), min(s->high, whole.high));
}

taps taps_of(const slice *s, int64_t output) {
    const fp_window *v = s->window;
    const range bounds = bounds_of(s, output);
    const int64_t step = tap_step(v), low = max(bounds.first, s->low), high = min(bounds.last, s->high);
    int64_t on_grid = bounds.first;
    if (v->kind == FP_ADJOINT && v->dilation > 1) {
        /* The windows o for which output + before - o * stride is a multiple of the dilation. */
        const int64_t common = v->dilation / step;
        if ((output + v->before) % common) return (taps){s->low, 0};
        on_grid = (int64_t)((__int128)((output + v->before) / common) * inverse(v->stride / common, step) % step);
    }
    const int64_t first = on_grid + ceil_div(low - on_grid, step) * step;
    return first < high ? (taps){first, ceil_div(high - first, step)} : (taps){s->low, 0};
}

/* The bounds of one window after another, without a division. Each moves on by `whole` inputs and `part` of a `unit`,
 * and `rests` are the parts that it has gathered. */
typedef struct {
    range bounds, rests;
    int64_t whole, part, unit;
} moving_bounds;

/* Not of fractional windows. */
static moving_bounds bounds_from(const slice *s, int64_t output) {
    const fp_window *const v = s->window;
    const range bounds = bounds_of(s, output);
    if (v->kind == FP_ADAPTIVE) {
        const __int128 start = (__int128)output * v->length;
        const range rests = {(int64_t)(start % v->count), (int64_t)((start + v->length + v->count - 1) % v->count)};
        return (moving_bounds){bounds, rests, v->length / v->count, v->length % v->count, v->count};
    }
    if (v->kind != FP_ADJOINT) return (moving_bounds){bounds, .whole = v->stride, .unit = 1};
    const int64_t end = output + v->before + v->stride;
    const range rests = {end - span_of(v) - bounds.first * v->stride, end - bounds.last * v->stride};
    return (moving_bounds){bounds, rests, .part = 1, .unit = v->stride};
}

INLINE void move_bound(const moving_bounds *m, int64_t *bound, int64_t *rest) {
    const bool carries = *rest + m->part >= m->unit;
    *bound += m->whole + carries;
    *rest += carries ? m->part - m->unit : m->part;
}

/* Returns the bounds that it leaves. */
INLINE range move_on(moving_bounds *m) {
    const range bounds = m->bounds;
    move_bound(m, &m->bounds.first, &m->rests.first);
    move_bound(m, &m->bounds.last, &m->rests.last);
    return bounds;
}

/* Lists the slice's windows, which aren't dilated, in `unit`s from its first input. Returns their least and greatest
 * length. */
range list_windows(const slice *s, int64_t unit, range *windows) {
    const slice axis = *s;
    const fp_window v = *axis.window;
    range lengths = {INT64_MAX, 0};
    int64_t o = 0;
    if (v.kind == FP_REGULAR && axis.first * v.stride - v.before == axis.low && axis.high - axis.low >= v.kernel) {
        const int64_t unclipped = min(axis.count, (axis.high - axis.low - v.kernel) / v.stride + 1);
        for (; o < unclipped; o++) windows[o] = (range){o * v.stride * unit, (o * v.stride + v.kernel) * unit};
        lengths = (range){v.kernel * unit, v.kernel * unit};
    }
    if (o == axis.count) return lengths;
    moving_bounds next = bounds_from(s, axis.first + o);
    for (; o < axis.count; o++) {
        const range bounds = v.kind == FP_FRACTIONAL ? bounds_of(s, axis.first + o) : move_on(&next);
        const int64_t first = min(max(bounds.first, axis.low), axis.high);
        const int64_t length = max(min(bounds.last, axis.high) - first, 0) * unit;
        windows[o] = (range){(first - axis.low) * unit, (first - axis.low) * unit + length};
        lengths = (range){min(lengths.first, length), max(lengths.last, length)};
    }
    return lengths;
}

/* A regular window's taps inside the padded input. */
int64_t padded_taps_of(const fp_window *v, int64_t output) {
    return min(v->kernel, ceil_div(v->before + v->length + v->after - output * v->stride, v->dilation));
}
