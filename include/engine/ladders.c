/* Lays out the routes of ladders: windows of 3 or 5 rows at stride 1, and maybe of three taps along each row. */
#include <stdlib.h>

#include "engine.h"

typedef struct {
    const reduction *r;
    range real; /* of three taps: the first is padding before this part of the run, and the last behind it */
} ladder_pass;

static int64_t first_row(const span *axis) { return axis->first - axis->window->before - axis->low; }

/* The plan has seen to this for the whole axes, but a short last tile or a piece may differ. */
static bool fits_ladder(const span *spans, uint64_t axes) {
    const span *axis = &spans[__builtin_ctzll(axes)];
    const int64_t centre = first_row(axis) + axis->window->kernel / 2;
    if (axis->count < LADDER_RESULTS || centre < 0 || centre + axis->count > axis->high - axis->low) return false;
    if (!(axes &= axes - 1)) return true;
    const lattice across = lattice_of(&spans[__builtin_ctzll(axes)]);
    return across.taps == 3 && most(across.lead, across.trail) <= across.dilation;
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

/* Adds a run's vectors to the route, the last one stepping back. Those with the same masks form one stretch. */
static void route_along(worker *w, const sweeper *p, int64_t run, range real, stretch *list, int64_t *count) {
    const int size = size_of(p->dst.type), lanes = w->vector_bytes / size;
    const int64_t last = most(run - lanes, 0);
    for (int64_t next = 0, vectors; next < run; next += vectors * lanes) {
        const int64_t i = least(next, last), before = least(most(real.first - i, 0), lanes),
                      after = least(most(real.last - i, 0), lanes);
        const int64_t alike = before == lanes ? least(real.first, real.last) : before ? 0 : real.last;
        vectors = most(1, (least(alike, run) - i) / lanes);
        list[(*count)++] = (stretch){i * size_of(p->src.type), i * size,          vectors * w->vector_bytes,
                                     (int)before * size,       (int)after * size, before || after < lanes};
    }
}

static void visit_ladder(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    const ladder_pass *pass = p->context;
    ladder_route route = route_down(w, p);
    range real = pass->real;
    const ptrdiff_t first_twice[] = {s->offsets[0], s->offsets[0], s->offsets[s->taps - 1]};
    if (s->taps == 2) s->taps = 3, s->offsets = first_twice, real.first = s->run;

    const loop once = {1, 0, 0, 0};
    loop planes = once, pixels = s->inner;
    if (llabs(pixels.src) > llabs(p->src.dim[__builtin_ctzll(p->whole)].step))
        planes = s->outer, s->outer = pixels, pixels = once;
    stretch *list = TAKE(w, stretch, pixels.count * (4 + 2 * HEADROOM / w->vector_bytes));
    int64_t each = 0;
    route_along(w, p, s->run, real, list, &each);
    route.stretches = list, route.stretch_count = pixels.count * each;
    for (int64_t i = each; i < route.stretch_count; i++)
        list[i] = list[i - each], list[i].src += pixels.src, list[i].dst += pixels.dst;
    for (; planes.count; planes.count--, s->src += planes.src, s->dst += planes.dst)
        reducer_for(w, pass->r, p->src.type)->ladder(s, &route);
}

/* Rungs lie along the first of the axes. The second, if there is one, has vectors behind it. */
box ladder_along(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to) {
    if (!fits_ladder(spans, axes)) return stencil_pass(w, r, axes, spans, src, to);
    const ladder_pass unmasked = {r, {0, INT64_MAX}};
    sweeper p = {.src = src,
                 .spans = spans,
                 .axes = axes & (axes - 1),
                 .whole = axes & -axes,
                 .visit = visit_ladder,
                 .context = &unmasked};
    return run_sweeps(w, &p, r->lanes, to);
}

/* The second axis is the row. */
box masked_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to) {
    const span *row = &spans[w->plan->row];
    const lattice l = lattice_of(row);
    const int64_t pixel = volume(w, src.dim, w->plan->row + 1), pixels = (row->count - 1) * l.stride + 1;
    if (!fits_ladder(spans, axes) || most(l.lead, l.trail) * pixel * size_of(r->lanes) > HEADROOM)
        return padded_pass(w, r, axes, spans, src, to);
    src = contiguous_rows(w, src);
    if ((l.lead && !src.headroom) || (l.trail && !src.roomy)) src = gathered(w, src);
    const ladder_pass pass = {r, {l.lead * pixel, l.trail ? (pixels - l.trail) * pixel : INT64_MAX}};
    sweeper p = {
        .src = src, .spans = spans, .whole = axes & -axes, .row_taps = 3, .visit = visit_ladder, .context = &pass};
    return run_dense(w, &p, r->lanes, l, to);
}
