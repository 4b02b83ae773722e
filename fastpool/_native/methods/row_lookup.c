/* Short windows along a row of narrow pixels, whatever their spacing: adaptive and fractional ones, odd strides, and
 * their adjoints. See kernels/lookup.h. */
#include "engine/method.h"

#define MOST_TAPS 16
#define MOST_WORDS (1 << 30) /* of a row, whose places have 32 bits */
#define SHARING_LINES 32     /* that pay for listing the windows */
#define LISTING 5            /* cycles for a window, and one more for each of its words */

/* The lanes behind the last window have no taps. */
static tap_places list_places(worker *w, const pass *p) {
    const slice *const row = last_slice(p);
    const int64_t pixel = p->pixel * p->size / 4;
    const int64_t words = row->count * pixel;
    const int64_t room = words + w->vector_bytes / 4;
    range *const windows = TAKE(w, range, row->count);
    const range lengths = list_windows(row, 1, windows);
    int32_t *const firsts = TAKE(w, int32_t, room);
    int32_t *const ends = TAKE(w, int32_t, room);
    for (int64_t word = 0; word < pixel; word++) {
        for (int64_t o = 0; o < row->count; o++) {
            firsts[o * pixel + word] = (int32_t)(windows[o].first * pixel + word);
            ends[o * pixel + word] = (int32_t)(windows[o].last * pixel);
        }
    }
    for (int64_t word = words; word < room; word++) {
        firsts[word] = ends[words - 1];
        ends[word] = ends[words - 1];
    }
    return (tap_places){firsts, ends, pixel, lengths.last};
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    (void)w;
    last_kernels(p)->lookup(s, p->context);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    const ptrdiff_t here = 0;
    const tap_places places = list_places(w, p);
    sweeper s = {ID_row_lookup, p, with_room(w, src, false, true), .visit = visit, .context = &places};
    s.row_run = last_slice(p)->count;
    s.row_taps = 1;
    s.row_offsets = &here;
    return run_sweeps(w, &s, to);
}

static bool fits(const pass *p) {
    const fp_window *const v = last_window(p);
    if (outer_axes(p) || p->size < 4 || v->dilation > 1 || max_taps(v) > MOST_TAPS) return false;
    const double words = (double)v->length * (double)p->pixel * p->size / 4;
    return p->pixel <= p->lanes && words < MOST_WORDS;
}

static double cost(const pass *p, double behind) {
    const fp_window *const v = last_window(p);
    const double taps = (double)max_taps(v);
    const double lines = fmin(lines_before(p), SHARING_LINES);
    const double sources = ceil(inputs_per_output(v) + taps * behind / p->lanes);
    const double step = (p->op != OP_SUM && is_float(p->acc) ? 2 : 1) * (lines < 4 ? 2 : 1.2);
    const double listing = (double)v->count * (LISTING + behind * p->size / 4) / lines;
    return vectors_for(p, (double)v->count * behind) * (sources * (taps * step + 1) + 2) + listing;
}

static bool pays_wide(const pass *p) {
    return last_window(p)->kind != FP_REGULAR && last_window(p)->count * p->pixel * p->size >= 2 * WIDE_BYTES;
}

static needs asks(const pass *p) {
    (void)p;
    return (needs){.room_after = true};
}

METHOD(row_lookup, VALUES, .along_row = true, .has_epilogue = true, .applies = fits, .fallback = &direct_method,
       .pays = has_several_windows, .cost = cost, .pays_wide = pays_wide, .needs = asks);
