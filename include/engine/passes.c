/* The methods that reduce values alone: maxima, minima and sums. */
#include "engine.h"

/* Any number of taps: a stencil takes the odd ones, and then groups extend its result. */
void apply_stencil(const reducer *kernels, sweep *s) {
    const double divisor = s->divisor;
    int left = s->taps > STENCIL_TAPS ? (s->taps - 2) / EXTEND_TAPS * EXTEND_TAPS : 0;
    s->taps -= left, s->divisor = left ? 0 : divisor;
    kernels->stencil(s);
    for (s->offsets += s->taps; left; s->offsets += EXTEND_TAPS) {
        left -= EXTEND_TAPS, s->divisor = left ? 0 : divisor;
        kernels->extend(s);
    }
}

static void visit_stencil(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    apply_stencil(reducer_for(w, p->context, p->src.type), s);
}

box stencil_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to) {
    sweeper p = {.src = src, .spans = spans, .axes = axes, .visit = visit_stencil, .context = r};
    return run_sweeps(w, &p, r->lanes, to);
}

/* Windows at the edges have fewer taps, and are stencils. */
static void visit_linked(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    const reduction *r = p->context;
    if (s->taps == 9 && s->offsets[2] - s->offsets[0] == s->inner.src)
        reducer_for(w, r, p->src.type)->linked(s, take(w, s->run * size_of(r->lanes) + w->vector_bytes));
    else
        visit_stencil(w, p, s, where);
}

static box linked_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src,
                       const destination *to) {
    sweeper p = {.src = src, .spans = spans, .axes = axes, .visit = visit_linked, .context = r};
    return run_sweeps(w, &p, r->lanes, to);
}

static uint64_t but_row(const worker *w, uint64_t axes) { return axes & ~((uint64_t)1 << w->plan->row); }

destination margins_for(const reduction *r, lattice l) {
    return (destination){.margins = l.lead || l.trail || l.taps > STENCIL_TAPS,
                         .lead = l.lead,
                         .trail = l.trail,
                         .padding = neutral_bits(r->op, r->lanes)};
}

/* The margins that a pass wants around the rows of its source. */
destination wanted_by(worker *w, const reduction *r, fp_pass pass, const span *spans) {
    const span *row = &spans[w->plan->row];
    const bool padded = (pass.method == FP_DENSE || pass.method == FP_HALVE) && row->window->kind == FP_REGULAR;
    return padded ? margins_for(r, lattice_of(row)) : anywhere;
}

static int64_t within(int64_t place, int64_t length) { return least(most(place, 0), length); }

/* The windows of every `period`-th output from `phase` on share a grid of taps; here they count along it. */
static void scan_phase(worker *w, const sweeper *p, const sweep *s, int a, int64_t phase, int64_t period) {
    const span *axis = &p->spans[a];
    const fp_window *v = axis->window;
    const int64_t start = (axis->first + phase) * v->stride - v->before - axis->low;
    const int64_t first_tap = floor_div(start, v->dilation), grid = start - first_tap * v->dilation;
    const int64_t on_grid = most(0, ceil_div(axis->high - axis->low - grid, v->dilation));
    const int64_t count = ceil_div(axis->count - phase, period), advance = v->stride / v->common;
    growth *windows = TAKE(w, growth, least(SCAN_BLOCK, count));
    scan_block block = {.windows = windows,
                        .longest = least(v->kernel, on_grid),
                        .tap_step = on_grid > 1 ? v->dilation * p->src.dim[a].step : 0,
                        .dst_step = count > 1 ? period * p->dst.dim[a].step : 0};
    const char *const src = s->src + (on_grid ? grid * p->src.dim[a].step : 0);
    sweep part = *s;
    part.dst += phase * p->dst.dim[a].step;
    for (int64_t left = count, first = first_tap; left; left -= block.count, part.dst += block.count * block.dst_step) {
        const int64_t pivot = within(first + v->kernel, on_grid);
        int64_t end = pivot;
        for (block.count = 0; block.count < least(SCAN_BLOCK, left) && within(first, on_grid) <= pivot;
             first += advance) {
            const int64_t last = within(first + v->kernel, on_grid);
            windows[block.count] = (growth){pivot - within(first, on_grid), last - end}, end = last;
            if (block.count) windows[block.count - 1].head -= windows[block.count].head;
            block.count++;
        }
        part.src = (const char *)((uintptr_t)src + pivot * block.tap_step);
        reducer_for(w, p->context, p->src.type)->scan(&part, &block);
    }
}

static void visit_scan(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    const int a = __builtin_ctzll(p->whole);
    const int64_t period = p->spans[a].window->dilation / p->spans[a].window->common;
    for (int64_t phase = 0; phase < least(period, p->spans[a].count); phase++) scan_phase(w, p, s, a, phase, period);
}

static box scan_pass(worker *w, const reduction *r, uint64_t axis, const span *spans, box src, const destination *to) {
    sweeper p = {.src = converted(w, src, r->lanes), .spans = spans, .whole = axis, .visit = visit_scan, .context = r};
    return run_sweeps(w, &p, r->lanes, to->divisor != 0 ? &anywhere : to);
}

static void pick_rows(worker *w, const void *job, char *dst, loop rows, int64_t first) {
    restriding pick = *(const restriding *)job;
    pick.dst = dst, pick.src += first * pick.rows.src, pick.rows.count = rows.count, pick.rows.dst = rows.dst;
    w->kernels->restride(&pick);
}

/* A dense pass has results at every pixel from the first window's to the last's, of which a stride then keeps some. */
box run_dense(worker *w, sweeper *p, fp_type lanes, lattice l, const destination *to) {
    const int row = w->plan->row;
    const int64_t count = p->spans[row].count, pixel = volume(w, p->src.dim, row + 1);
    const bool strided = l.stride > 1 && count > 1;
    ptrdiff_t *offsets = TAKE(w, ptrdiff_t, p->row_taps);
    for (int j = 0; j < p->row_taps; j++) offsets[j] = (l.start + j * l.dilation) * pixel * size_of(p->src.type);
    p->row_run = (count - 1) * l.stride + 1, p->row_offsets = offsets;
    if (!strided) return run_sweeps(w, p, lanes, to);

    const bool only_picks = l.taps == 1 && !l.start && !p->axes && p->src.type == lanes;
    restriding pick = {NULL, NULL, {0}, count, pixel * size_of(lanes), l.stride, 1};
    const box all = as_rows(w, only_picks ? p->src : run_sweeps(w, p, lanes, &anywhere), row, true, &pick.rows);
    pick.src = all.data;
    return overstepping_rows(w, with_extent(w, all.dim, row, count), lanes, to, pick_rows, &pick);
}

box dense_pass(worker *w, const reduction *r, uint64_t outer_axes, const span *spans, lattice l, box src,
               const destination *to) {
    if (l.taps > STENCIL_TAPS) return long_row_pass(w, r, spans, l, src, to);
    sweeper p = {
        .src = src, .spans = spans, .axes = outer_axes, .row_taps = (int)l.taps, .visit = visit_stencil, .context = r};
    return run_dense(w, &p, r->lanes, l, to);
}

/* The outer axes first, into rows with margins. This serves any windows of the row. */
box padded_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to) {
    const lattice l = lattice_of(&spans[w->plan->row]);
    const destination wanted = margins_for(r, l);
    return dense_pass(w, r, 0, spans, l, stencil_pass(w, r, but_row(w, axes), spans, contiguous_rows(w, src), &wanted),
                      to);
}

typedef struct {
    const reduction *r;
    row_ends ends;
} triple_row;

static void visit_triple(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    const triple_row *row = p->context;
    const reducer *kernels = reducer_for(w, row->r, p->src.type);
    if (s->taps)
        kernels->triple(s, row->ends);
    else
        kernels->stencil(s);
}

static box triple_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src,
                       const destination *to) {
    const lattice l = lattice_of(&spans[w->plan->row]);
    if (l.taps < 3 || l.lead > 1 || l.trail > 2) return padded_pass(w, r, axes, spans, src, to); /* only in a piece */
    src = contiguous_rows(w, src);
    const triple_row row = {r, {(int)l.lead, (int)l.trail}};
    const ptrdiff_t first_pair = (l.start + 1) * size_of(src.type);
    sweeper p = {.src = l.trail && !src.roomy ? gathered(w, src) : src,
                 .spans = spans,
                 .axes = but_row(w, axes),
                 .row_run = spans[w->plan->row].count,
                 .row_taps = 1,
                 .row_offsets = &first_pair,
                 .visit = visit_triple,
                 .context = &row};
    return run_sweeps(w, &p, r->lanes, to);
}

static void visit_halve(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    const reduction *r = p->context;
    const reducer *kernels = reducer_for(w, r, p->src.type);
    s->lone_first = r->op == OP_SUM && p->row_taps > 1 && p->row_offsets[1] - p->row_offsets[0] == size_of(p->src.type);
    (s->taps ? kernels->halve : kernels->stencil)(s);
}

/* Taps go in pairs. Of an odd count, the first pair overlaps the next; a sum then masks the tap that they share. */
static box halve_pass(worker *w, const reduction *r, uint64_t outer_axes, const span *spans, lattice l, box src,
                      const destination *to) {
    ptrdiff_t offsets[HALVE_TAPS];
    sweeper p = {.src = src,
                 .spans = spans,
                 .axes = outer_axes,
                 .row_run = spans[w->plan->row].count,
                 .row_taps = (int)(l.taps + 1) / 2,
                 .row_offsets = offsets,
                 .visit = visit_halve,
                 .context = r};
    for (int j = 0; j < p.row_taps; j++) offsets[j] = (l.start + most(0, 2 * j - l.taps % 2)) * size_of(src.type);
    return run_sweeps(w, &p, r->lanes, to);
}

static box spread_pass(worker *w, const reduction *r, const span *spans, box src) {
    const reducer *kernels = reducer_for(w, r, r->lanes);
    const int size = size_of(r->lanes), lanes = w->vector_bytes / size;
    const span *row = &spans[w->plan->row];
    const int64_t period = least(volume(w, src.dim, 0) / src.dim[w->plan->row].extent, row->count % 2   ? 4
                                                                                       : row->count % 4 ? 2
                                                                                                        : 1);
    range *windows = TAKE(w, range, period * row->count);
    const range lengths = list_windows(row, size, windows);
    loop rows;
    src = as_rows(w, converted(w, src, r->lanes), w->plan->row,
                  lengths.last <= w->vector_bytes ||
                      lengths.first < (lengths.last - 1) / w->vector_bytes * w->vector_bytes,
                  &rows);
    for (int64_t i = row->count; i < period * row->count; i++)
        windows[i] = (range){windows[i - row->count].first + rows.src, windows[i - row->count].last + rows.src};

    box result = new_box(w, with_extent(w, src.dim, w->plan->row, row->count), r->lanes);
    const int64_t total = rows.count * row->count;
    int64_t share = lanes / least(SPREAD_WINDOWS, lanes);
    result.data = take(w, total * share * size + SLACK), result.headroom = false;
    kernels->spread(&(spreading){result.data, src.data, windows, period * row->count, total, lengths.first,
                                 lengths.last, period * rows.src});
    const loop once = {1, 0, 0, 0};
    const ptrdiff_t here = 0;
    while (share /= 2)
        kernels->halve(
            &(sweep){result.data, result.data, once, once, round_up(total * share, lanes), 1, &here, 0, false});
    return result;
}

box reduce_values(worker *w, const reduction *r, fp_pass pass, const span *spans, box src, const destination *to) {
    if (!reducer_for(w, r, src.type)) src = converted(w, src, r->lanes);
    switch (pass.method) {
    case FP_STENCIL: return stencil_pass(w, r, pass.axes, spans, src, to);
    case FP_LINKED: return linked_pass(w, r, pass.axes, spans, src, to);
    case FP_SCAN: return scan_pass(w, r, pass.axes, spans, src, to);
    case FP_LADDER: return ladder_along(w, r, pass.axes, spans, src, to);
    case FP_MASKED: return masked_pass(w, r, pass.axes, spans, src, to);
    case FP_TRIPLE: return triple_pass(w, r, pass.axes, spans, src, to);
    case FP_FAN: return fan_pass(w, r, pass.axes, spans, src, to);
    case FP_ZIP: return zip_pass(w, r, spans, src, to);
    case FP_REPEAT: return repeat_pass(w, r, spans, src, to);
    case FP_SPREAD: return spread_pass(w, r, spans, src);
    default: break;
    }
    const span *row = &spans[w->plan->row];
    if (row->window->kind == FP_ADJOINT) return stuffed_pass(w, r, spans, src, to);
    const lattice l = lattice_of(row);
    const destination wanted = margins_for(r, l);
    const uint64_t outer_axes = but_row(w, pass.axes);
    if (!src.margins) src = contiguous_rows(w, src);
    if (!src.margins && wanted.margins) src = stencil_pass(w, r, 0, spans, src, &wanted);
    /* The end of a piece may leave too few taps, or an odd count where only one pair can be masked. */
    const bool pairs = l.taps > 1 && !(l.taps % 2 && r->op == OP_SUM && outer_axes);
    return (pass.method == FP_HALVE && pairs ? halve_pass : dense_pass)(w, r, outer_axes, spans, l, src, to);
}
