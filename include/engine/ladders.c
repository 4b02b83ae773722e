/* Windows of 3 or 5 rows at stride 1, whose results share rows: ladders, and squares with masked padding. */
#include <stdlib.h>

#include "engine.h"

#define BAND_ROWS 20   /* that a masked walk goes down: with its results and the next band, short rows fit L1 */
#define CROWDED_ROWS 8 /* or if they lie a multiple of CROWDING apart */

static int64_t first_row(const span *axis) { return axis->first - axis->window->before - axis->low; }

/* The plan has seen to this for the whole axes, but a short last tile or a piece may differ. */
static bool fits_ladder(const span *spans, uint64_t axes) {
    const span *axis = &spans[__builtin_ctzll(axes)];
    const int64_t kernel = axis->window->kernel, centre = first_row(axis) + kernel / 2;
    if (axis->count < LADDER_RESULTS || centre < 0 || centre + axis->count > axis->high - axis->low) return false;
    if (!(axes &= axes - 1)) return true;
    const lattice across = lattice_of(&spans[__builtin_ctzll(axes)]);
    return across.taps == kernel && most(across.lead, across.trail) <= kernel / 2 * across.dilation;
}

static ladder_route route_down(worker *w, const sweeper *p) {
    const int a = __builtin_ctzll(p->whole);
    const span *axis = &p->spans[a];
    const int kernel = (int)axis->window->kernel;
    const int64_t count = ceil_div(axis->count, LADDER_RESULTS), last_row = axis->high - axis->low - 1;
    ladder_step *steps = TAKE(w, ladder_step, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t output = least(i * LADDER_RESULTS, axis->count - LADDER_RESULTS), top = first_row(axis) + output;
        steps[i].dst = output * p->dst.dim[a].step;
        for (int y = 0; y < LADDER_RESULTS + kernel - 1; y++) {
            const int64_t row = least(most(top + y, 0), last_row);
            steps[i].row[y] = row * p->src.dim[a].step, steps[i].real[y] = row == top + y ? UINT32_MAX : 0;
        }
    }
    return (ladder_route){.kernel = kernel, .steps = steps, .step_count = count, .dst_step = p->dst.dim[a].step};
}

static void visit_ladder(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    const ladder_route route = route_down(w, p);
    const loop once = {1, 0, 0, 0};
    loop planes = once;
    if (llabs(s->inner.src) > llabs(p->src.dim[__builtin_ctzll(p->whole)].step))
        planes = s->outer, s->outer = s->inner, s->inner = once;
    for (; planes.count; planes.count--, s->src += planes.src, s->dst += planes.dst)
        reducer_for(w, p->context, p->src.type)->ladder(s, &route);
}

/* Rungs lie along the first of the axes. The second, if there is one, has vectors behind it. */
box ladder_along(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to) {
    if (!fits_ladder(spans, axes)) return stencil_pass(w, r, axes, spans, src, to);
    sweeper p = {.src = src,
                 .spans = spans,
                 .axes = axes & (axes - 1),
                 .whole = axes & -axes,
                 .visit = visit_ladder,
                 .context = r};
    return run_sweeps(w, &p, r->lanes, to);
}

static void visit_masked(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    const int a = __builtin_ctzll(p->whole);
    const span *axis = &p->spans[a];
    const lattice l = lattice_of(&p->spans[w->plan->row]);
    const int64_t pixel = volume(w, p->src.dim, w->plan->row + 1);
    const int64_t tallest = p->src.dim[a].step % CROWDING ? BAND_ROWS : CROWDED_ROWS;
    const masking m = {.inputs = axis->high - axis->low,
                       .outputs = axis->count,
                       .top = first_row(axis),
                       .band = ceil_div(axis->count, ceil_div(axis->count, tallest)),
                       .src_step = p->src.dim[a].step,
                       .dst_step = p->dst.dim[a].step,
                       .tap_step = l.dilation * pixel,
                       .real = {l.lead * pixel, l.trail ? s->run - l.trail * pixel : INT64_MAX / 2}};
    reducer_for(w, p->context, p->src.type)->masked(s, &m);
}

/* The second axis is the row. */
box masked_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to) {
    const lattice l = lattice_of(&spans[w->plan->row]);
    const int64_t pixel = volume(w, src.dim, w->plan->row + 1);
    if (!fits_ladder(spans, axes) || most(l.lead, l.trail) * pixel * size_of(r->lanes) > HEADROOM)
        return padded_pass(w, r, axes, spans, src, to);
    src = contiguous_rows(w, src);
    if ((l.lead && !src.headroom) || (l.trail && !src.roomy)) src = gathered(w, src);
    sweeper p = {.src = src,
                 .spans = spans,
                 .whole = axes & -axes,
                 .row_taps = (int)l.taps,
                 .visit = visit_masked,
                 .context = r};
    return run_dense(w, &p, r->lanes, l, to);
}
