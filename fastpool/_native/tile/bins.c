/* Which pixels each bin of a region of interest reads, and with what weights. Places stay doubles until they are held
 * to the image, since a region may be of any size. */
#include <float.h>

#include "engine/regions.h"

#define ROUNDING 1e-9 /* of a pixel: a sample this near the image's limit lies on it */

static int64_t held(double place, int64_t low, int64_t high) {
    return place <= (double)low ? low : place >= (double)high ? high : (int64_t)place;
}

/* In float32, as in torchvision, unless the data is float64: the rounding decides which pixels a bin has. */
static double pooled_edge(const worker *w, fp_roi_side side, int64_t bin) {
    const double edge = (double)bin * side.bin;
    const fp_type data = w->plan->operand[FP_DATA].type;
    return data != FP_F64 && edge < FP_NARROW_PLACES ? (float)edge : edge;
}

/* A bin of roi_pool, within the slice's pixels. */
range pooled_bin(const worker *w, fp_roi_side side, int64_t bin, const slice *s) {
    return (range){held(side.start + floor(pooled_edge(w, side, bin)), s->low, s->high),
                   held(side.start + ceil(pooled_edge(w, side, bin + 1)), s->low, s->high)};
}

/* Those of the slice's pixels that its bins may read: at least one. */
range pixels_under(const worker *w, fp_roi_side side, const slice *s) {
    range found;
    if (w->plan->state.whole_pixels) {
        found = (range){pooled_bin(w, side, s->first, s).first, pooled_bin(w, side, s->first + s->count - 1, s).last};
    } else {
        const double inset = side.samples ? 0.5 / side.samples : 0;
        const double one = side.start + ((double)s->first + inset) * side.bin;
        const double other = side.start + ((double)(s->first + s->count) - inset) * side.bin;
        found = (range){held(fmin(one, other), s->low, s->high), held(fmax(one, other) + 2, s->low, s->high)};
    }
    found.first = min(found.first, s->high - 1);
    return (range){found.first, max(found.last, found.first + 1)};
}

/* The taps of the bin that is being listed. */
typedef struct {
    weighted_tap *first, *next;
    const slice *pixels;
    bool sums, *has_zero;
} listing;

/* A sum merges the weights of a pixel. A weight of 0 makes no tap, so that NaN stays out of the bin. */
static void add_tap(listing *l, int64_t pixel, double weight) {
    if (!(weight > (l->sums ? 0 : FLT_MIN))) {
        *l->has_zero = true;
    } else if (pixel >= l->pixels->low && pixel < l->pixels->high) {
        const int32_t place = (int32_t)(pixel - l->pixels->low);
        if (l->sums && l->next > l->first && l->next[-1].place == place) weight += (--l->next)->weight;
        *l->next++ = (weighted_tap){weight, (float)weight, place};
    }
}

/* `count` samples, of which the first lies half a step behind `start`. */
typedef struct {
    double start, step, count;
} samples;

/* Those that lie before a pixel. Before pixel -1 and past the image's end, they are outside. With a step of 0 the
 * quotient may be NaN: then all samples lie at the place. */
static double samples_before(samples s, int64_t pixel, int64_t length) {
    const double place = (double)pixel + (pixel == length ? ROUNDING : pixel < 0 ? -ROUNDING : 0);
    const double count = ceil((place - s.start) / s.step - 0.5);
    return count > s.count ? s.count : count > 0 ? count : 0;
}

/* Interpolates at the j-th sample, between that pixel and the next. Within a pixel of the image, its edge stands in. */
static void add_sample(listing *l, samples s, double j, int64_t pixel, int64_t length, double weight) {
    const double part = s.start + (j + 0.5) * s.step - (double)pixel;
    const double next = pixel < 0 || pixel == length - 1 || part < 0 ? 0 : part > 1 ? 1 : part;
    add_tap(l, max(pixel, 0), weight * (1 - next)), add_tap(l, pixel + 1, weight * next);
}

/* The samples between two pixels weigh as much as their middle one, so time follows the pixels, and not the samples. */
static void list_samples(listing *l, fp_roi_side side, int64_t bin, int64_t length) {
    const double one = side.start + (double)bin * side.bin, other = side.start + (double)(bin + 1) * side.bin;
    const samples s = {one < other ? one : other, fabs(side.bin) / side.samples, side.samples};
    if (!l->sums)
        *l->has_zero |= !s.count || samples_before(s, -1, length) > 0 || samples_before(s, length, length) < s.count;
    if (!s.count) return;
    const int64_t low = l->pixels->low - 1, high = l->pixels->high - 1;
    const int64_t last = held(floor(one < other ? other : one), low, high);
    int64_t pixel = held(floor(s.start), low, high);
    for (double first = samples_before(s, pixel, length), end; pixel <= last; pixel++, first = end) {
        end = samples_before(s, pixel + 1, length);
        if (end <= first) continue;
        if (l->sums)
            add_sample(l, s, (first + end - 1) / 2, pixel, length, (end - first) / s.count);
        else
            add_sample(l, s, first, pixel, length, 1), add_sample(l, s, end - 1, pixel, length, 1);
    }
}

/* The slice's bins, over its pixels. For a maximum, this sets `has_zero` for each bin in which a 0 competes as well:
 * one that is empty, or has a weight of 0. */
weighted_windows list_bins(worker *w, fp_roi_side side, const slice *s, bool *has_zero) {
    const int64_t length = w->plan->backward ? s->window->count : s->window->length;
    const weighted_windows bins = new_windows(w, s->count, 4 * (s->high - s->low + 2 * s->count + 2));
    listing l = {.next = bins.taps, .pixels = s, .sums = w->plan->state.op == OP_SUM};
    for (int64_t o = 0; o < s->count; bins.ends[o++] = l.next - bins.taps) {
        l.first = l.next, l.has_zero = &has_zero[o];
        if (!w->plan->state.whole_pixels) {
            list_samples(&l, side, s->first + o, length);
            continue;
        }
        const range all = pooled_bin(w, side, s->first + o, &(slice){.high = length});
        has_zero[o] = all.first >= all.last;
        for (int64_t pixel = max(all.first, s->low); pixel < min(all.last, s->high); pixel++) add_tap(&l, pixel, 1);
    }
    return spend(w, 8 * (s->high - s->low + s->count)), bins;
}
