/* 3x3 and 5x5 windows of narrow pixels, by register blocking: each vector walks down the rows and keeps the last few.
 * Padding is masked, so it needs no margins. */
#include "engine/method.h"

#define BAND_ROWS 20   /* that a walk goes down: with its results and the next band, short rows fit L1 */
#define CROWDED_ROWS 8 /* or if they lie a multiple of CROWDING apart */

static bool fits(const pass *p) { return outer_axes(p) && fits_row_blocks(p) && padding_bytes(p, p->size) <= HEADROOM; }

static void visit(worker *w, const sweeper *p, sweep *s) {
    const int a = first_of(p->whole);
    const slice *axis = &p->pass->slices[a];
    const lattice l = p->pass->row;
    const int64_t pixel = p->pass->pixel;
    const int64_t tallest = p->src.dim[a].step % CROWDING ? BAND_ROWS : CROWDED_ROWS;
    const masking m = {.inputs = axis->high - axis->low,
                       .outputs = axis->count,
                       .top = first_row(axis),
                       .band = ceil_div(axis->count, ceil_div(axis->count, tallest)),
                       .src_step = p->src.dim[a].step,
                       .dst_step = p->dst.dim[a].step,
                       .divisor_step = divisor_step(p, a),
                       .tap_step = l.dilation * pixel,
                       .real = {l.lead * pixel, l.trail ? s->run - l.trail * pixel : INT64_MAX / 2}};
    spend(w, s->outer.count * s->inner.count * axis->count * (s->run / p->pass->lanes + 1) * s->taps);
    last_kernels(p)->blocked_square(s, &m);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    sweeper s = {ID_blocked_square, p, with_room(w, src, p->row.lead, p->row.trail), .visit = visit,
                 .whole = outer_axes(p)};
    return sweep_pixels(w, &s, (int)p->row.taps, to);
}

static bool joins(const pass *p, const method *outer, const method *inner) {
    const bool crowded = p->row.taps > 3 && (uint64_t)last_window(p)->length * p->pixel * p->size % CROWDING == 0;
    return (void)outer, inner == &row_direct_method && !crowded;
}

static double cost(const pass *p, double behind) { return vectors_for(p, last_window(p)->count * behind) * 6.1; }

static needs asks(const pass *p) {
    return (needs){.step = BLOCKED_ROWS, .free_halo_from = 1, .room_before = p->row.lead, .room_after = true};
}

METHOD(blocked_square, VALUES, .along_row = true, .widens = true, .goes_first = true, .has_epilogue = true,
       .applies = fits, .fallback = &row_direct_method, .cost = cost, .joins = joins, .needs = asks);
