/* Cuts an axis of a tile into sections, within which windows have the same shape and spacing. */
#include "engine/sweeps.h"

/* The outputs of the slice whose windows lose no tap to its ends, and so repeat every `period` outputs. */
static range repeating_outputs(const slice *s, int64_t *period) {
    const fp_window *v = s->window;
    range found = {0, 0};
    *period = v->kind == FP_ADJOINT ? v->stride : 1;
    if (v->kind == FP_REGULAR) found = unclipped_outputs(s);
    if (v->kind == FP_ADJOINT)
        found = (range){(s->low - 1) * v->stride - v->before + span_of(v), s->high * v->stride - v->before};
    found = (range){max(found.first, s->first), min(found.last, s->first + s->count)};
    return found.last - found.first > *period ? found : (range){s->first + s->count, s->first + s->count};
}

/* Adds each output to the last section if it continues that, or else starts one. */
static int append_outputs(const slice *s, range outputs, section *list, int count) {
    for (int64_t output = outputs.first; output < outputs.last; output++) {
        const taps t = taps_of(s, output);
        const section next = {output - s->first, 1, 1, t.first - s->low, 0, t.count};
        section *last = count ? &list[count - 1] : NULL;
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

/* Covers the slice's outputs. The bulk comes first, so that it streams through memory and the edges find it cached. */
int sections_of(worker *w, const slice *s, section **found) {
    int64_t period;
    const range bulk = repeating_outputs(s, &period);
    const int64_t size = bulk.last - bulk.first;
    section *const list = TAKE(w, section, s->count - size + (size ? period : 0));
    *found = list;
    int count = 0;
    for (; size && count < period; count++) {
        const taps t = taps_of(s, bulk.first + count);
        const int64_t advance = !t.count ? 0 : s->window->kind == FP_REGULAR ? s->window->stride : 1;
        list[count] = (section){
            bulk.first + count - s->first, ceil_div(size - count, period), period, t.first - s->low, advance, t.count};
    }
    count = append_outputs(s, (range){s->first, bulk.first}, list, count);
    return append_outputs(s, (range){bulk.last, s->first + s->count}, list, count);
}
