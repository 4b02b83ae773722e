/* Where windows lie along one axis. */
#include "engine.h"

static int64_t reach(const fp_window *v) { return (v->kernel - 1) * v->dilation + 1; }

/* floor((a * b + c) / d), for a product of any size. */
static int64_t scaled(int64_t a, int64_t b, int64_t c, int64_t d) {
    if ((a | b | c) >> 31 == 0) return (a * b + c) / d;
    return (int64_t)(((__int128)a * b + c) / d);
}

static int64_t fractional_start(const span *s, int64_t output) {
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
    return least(most(start, 0), last);
}

/* The inputs from a window's first tap to its last, whether they are real or not. */
static range bounds_of(const span *s, int64_t output) {
    const fp_window *v = s->window;
    int64_t start;
    switch (v->kind) {
    case FP_REGULAR: return start = output * v->stride - v->before, (range){start, start + reach(v)};
    case FP_ADJOINT:
        start = output + v->before;
        return (range){ceil_div(start - reach(v) + 1, v->stride), floor_div(start, v->stride) + 1};
    case FP_ADAPTIVE:
        return (range){scaled(output, v->length, 0, v->count), scaled(output + 1, v->length, v->count - 1, v->count)};
    case FP_FRACTIONAL: return start = fractional_start(s, output), (range){start, start + v->kernel};
    default: return (range){output, output + 1};
    }
}

int64_t tap_step(const fp_window *v) { return v->kind == FP_ADJOINT ? v->dilation / v->common : v->dilation; }

lattice lattice_of(const span *s) {
    const fp_window *v = s->window;
    const int64_t first = s->first * v->stride - v->before - s->low, sweep = (s->count - 1) * v->stride;
    const int64_t length = s->high - s->low;
    const int64_t skipped = most(0, ceil_div(-first - sweep, v->dilation));
    const int64_t count = least(v->kernel, ceil_div(length - first, v->dilation)) - skipped;
    const int64_t start = first + skipped * v->dilation, end = start + sweep + (count - 1) * v->dilation + 1;
    return (lattice){start, count, v->stride, v->dilation, most(0, -start), most(0, end - length)};
}

/* Narrows the span's inputs to [low, high), less what no window reaches. They are empty if low >= high. */
void confine(span *s, int64_t low, int64_t high) {
    s->low = low, s->high = high;
    if (s->window->kind != FP_REGULAR || low >= high) return;
    const lattice l = lattice_of(s);
    s->high = l.taps > 0 ? least(high, low + l.start + (s->count - 1) * l.stride + (l.taps - 1) * l.dilation + 1) : low;
    s->low += most(0, l.start);
}

/* Gives the span these outputs, and all the inputs that they need. */
void aim(span *s, int64_t first, int64_t count) {
    s->first = first, s->count = count;
    confine(s, most(0, bounds_of(s, first).first), least(s->window->length, bounds_of(s, first + count - 1).last));
}

taps taps_of(const span *s, int64_t output) {
    const fp_window *v = s->window;
    const range bounds = bounds_of(s, output);
    const int64_t step = tap_step(v), low = most(bounds.first, s->low), high = least(bounds.last, s->high);
    int64_t on_grid = bounds.first;
    if (v->kind == FP_ADJOINT && v->dilation > 1) {
        /* The windows o for which output + before - o * stride is a multiple of the dilation. */
        if ((output + v->before) % v->common) return (taps){s->low, 0};
        on_grid = (int64_t)((__int128)((output + v->before) / v->common) * v->inverse % step);
    }
    const int64_t first = on_grid + ceil_div(low - on_grid, step) * step;
    return first < high ? (taps){first, ceil_div(high - first, step)} : (taps){s->low, 0};
}

/* Lists the span's windows, which aren't dilated, in `unit`s from its first input. Returns their least and greatest
 * length. */
range list_windows(const span *s, int64_t unit, range *windows) {
    const span axis = *s;
    const fp_window v = *axis.window;
    range lengths = {INT64_MAX, 0};
    int64_t o = 0;
    if (v.kind == FP_REGULAR && axis.first * v.stride - v.before == axis.low && axis.high - axis.low >= v.kernel) {
        const int64_t unclipped = least(axis.count, (axis.high - axis.low - v.kernel) / v.stride + 1);
        for (; o < unclipped; o++) windows[o] = (range){o * v.stride * unit, (o * v.stride + v.kernel) * unit};
        lengths = (range){v.kernel * unit, v.kernel * unit};
    }
    for (; o < axis.count; o++) {
        const range bounds = bounds_of(s, axis.first + o);
        const int64_t first = least(most(bounds.first, axis.low), axis.high),
                      length = most(least(bounds.last, axis.high) - first, 0) * unit;
        windows[o] = (range){(first - axis.low) * unit, (first - axis.low) * unit + length};
        lengths = (range){least(lengths.first, length), most(lengths.last, length)};
    }
    return lengths;
}

/* A regular window's taps inside the padded input. */
int64_t padded_taps_of(const fp_window *v, int64_t output) {
    return least(v->kernel, ceil_div(v->before + v->length + v->after - output * v->stride, v->dilation));
}

/* The outputs of the span whose windows lose no tap to its ends, and so repeat every `period` outputs. */
static range repeating_outputs(const span *s, int64_t *period) {
    const fp_window *v = s->window;
    range found = {0, 0};
    *period = v->kind == FP_ADJOINT ? v->stride : 1;
    if (v->kind == FP_REGULAR)
        found =
            (range){ceil_div(s->low + v->before, v->stride), floor_div(s->high + v->before - reach(v), v->stride) + 1};
    if (v->kind == FP_ADJOINT)
        found = (range){(s->low - 1) * v->stride - v->before + reach(v), s->high * v->stride - v->before};
    found = (range){most(found.first, s->first), least(found.last, s->first + s->count)};
    return found.last - found.first > *period ? found : (range){s->first + s->count, s->first + s->count};
}

/* Adds each output to the last segment if it continues that, or else starts one. */
static int append_outputs(const span *s, range outputs, segment *list, int count) {
    for (int64_t output = outputs.first; output < outputs.last; output++) {
        const taps t = taps_of(s, output);
        const segment next = {output - s->first, 1, 1, t.first - s->low, 0, t.count};
        segment *last = count ? &list[count - 1] : NULL;
        if (last && last->taps == next.taps && last->stride == 1 && last->first + last->count == next.first) {
            if (last->count == 1) last->advance = next.start - last->start;
            if (last->start + last->count * last->advance == next.start) {
                last->count++;
                continue;
            }
        }
        list[count++] = next;
    }
    return count;
}

/* Covers the span's outputs. The bulk comes first, so that it streams through memory and the edges find it cached. */
int segments_of(worker *w, const span *s, segment **found) {
    int64_t period;
    const range bulk = repeating_outputs(s, &period);
    const int64_t size = bulk.last - bulk.first;
    segment *list = *found = TAKE(w, segment, s->count - size + (size ? period : 0));
    int count = 0;
    for (; size && count < period; count++) {
        const taps t = taps_of(s, bulk.first + count);
        const int64_t advance = !t.count ? 0 : s->window->kind == FP_REGULAR ? s->window->stride : 1;
        list[count] = (segment){
            bulk.first + count - s->first, ceil_div(size - count, period), period, t.first - s->low, advance, t.count};
    }
    count = append_outputs(s, (range){s->first, bulk.first}, list, count);
    return append_outputs(s, (range){bulk.last, s->first + s->count}, list, count);
}
