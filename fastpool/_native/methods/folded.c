/* Long windows of a few channels. Each is read as a matrix, whose lines have enough pixels to fill vectors.
 * Its columns are reduced first, and then the one line that is left. */
#include "engine/method.h"

#define SUM_PIECE 4096 /* taps: both sides of such a matrix together are shorter than DIRECT_PIECE */
#define PIECE 65536

/* Lines fill their vectors well, and grow with the window so that the calls are few. */
static int64_t line_pixels(const pass *p, int64_t taps) {
    const int64_t least = (p->lanes % p->pixel ? 2 : 1) * p->lanes / p->pixel;
    return ceil_div((int64_t)sqrt((double)taps) / 2 + 1, least) * least;
}

static const ptrdiff_t *evenly_spaced(worker *w, int64_t count, ptrdiff_t step) {
    ptrdiff_t *offsets = TAKE(w, ptrdiff_t, count + 1);
    for (int64_t j = 0; j <= count; j++) offsets[j] = j * step;
    return offsets;
}

/* Leaves each window in scratch as a line, followed by the pixels that fill none. `windows` then reads those. */
static void fold(worker *w, const sweeper *p, sweep *windows) {
    const int64_t line = line_pixels(p->pass, windows->taps), lines = windows->taps / line, rest = windows->taps % line;
    const ptrdiff_t source_pixel = windows->run * size_of(p->src.type), pixel = windows->run * p->pass->size;
    const ptrdiff_t pitch = (line + rest) * pixel;
    char *const folded = take(w, windows->outer.count * windows->inner.count * pitch + SLACK);
    sweep columns = *windows;
    columns.run *= line;
    columns.epilogue = NULL;
    columns.inner.dst = pitch, columns.outer.dst = windows->inner.count * pitch;
    columns.offsets = evenly_spaced(w, lines, line * source_pixel);
    if (rest) { /* as the end of a whole line, so that nothing past the window is read */
        sweep last = columns;
        last.src += (windows->taps - line) * source_pixel, last.dst = folded + rest * pixel, last.taps = 1;
        apply_direct(sweep_kernels(p), &last);
    }
    columns.dst = folded, columns.taps = (int)lines;
    apply_direct(sweep_kernels(p), &columns);
    windows->src = folded, windows->taps = (int)(line + rest);
    windows->inner.src = pitch, windows->outer.src = columns.outer.dst;
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    const int row = w->plan->row;
    const loop next_input = {1, .src = p->src.dim[row].step};
    const loop next_result = {1, .dst = p->dst.dim[row].step, .divisors = divisor_step(p, row)};
    section *sections;
    const int count = sections_of(w, last_slice(p->pass), &sections);
    const scratch_mark mark = w->scratch;
    for (int64_t i = 0; i < s->outer.count; i++) {
        for (const section *g = sections; g < sections + count; g++, w->scratch = mark) {
            sweep windows = stepped(stepped(stepped(*s, s->outer, i), next_input, g->start), next_result, g->first);
            windows.taps = (int)g->taps;
            const loop along = {g->count, g->advance * next_input.src, g->stride * next_result.dst,
                                .divisors = g->stride * next_result.divisors};
            windows.inner = g->count > 1 ? along : s->inner, windows.outer = g->count > 1 ? s->inner : once;
            spend(w, s->inner.count * g->count * (g->taps * s->run / p->pass->lanes + p->pass->lanes));
            const bool folds = g->taps >= line_pixels(p->pass, g->taps);
            if (folds) fold(w, p, &windows);
            const format source = folds ? (format)p->pass->acc : p->src.type;
            windows.offsets = evenly_spaced(w, windows.taps, s->run * size_of(source));
            apply_direct(reducer_of(p->pass, source), &windows);
        }
    }
}

/* An epilogue goes by the format that its kernel loads, which is the accumulator's once a window is folded. */
static box run(worker *w, const pass *p, box src, const destination *to) {
    if (src.type != (format)p->acc) to = without_ending(to);
    return run_sweeps(w, &(sweeper){ID_folded, p, contiguous(w, src, w->plan->row), .visit = visit, .whole = p->axes},
                      to);
}

static bool fits(const pass *p) {
    const fp_window *v = last_window(p);
    return p->axes == BIT(p->plan->row) && has_narrow_pixels(p) && v->kind != FP_ADJOINT && tap_step(v) == 1;
}

/* For one channel `horizontal` is quicker, unless the source must be converted for it. */
static bool pays(const pass *p) {
    return (p->pixel > 1 || widens_source(p)) && taps_along(p, p->axes) * p->pixel >= 2 * p->lanes;
}

static double cost(const pass *p, double behind) {
    const fp_window *v = last_window(p);
    const int64_t taps = max_taps(v), line = line_pixels(p, taps);
    const double columns = vectors_for(p, line * behind) * (1.2 * load_cost(p) * taps / line + 2);
    const double calls = (v->kind == FP_REGULAR ? 1 : v->count) * 200 / fmin(lines_before(p), 64);
    return direct_cost(p, behind, line + taps % line) + v->count * columns + calls;
}

static needs asks(const pass *p) {
    return (needs){.piece_taps = p->op == OP_SUM && is_float(p->acc) ? SUM_PIECE : PIECE};
}

METHOD(folded, VALUES, .widens = true, .has_epilogue = true, .applies = fits, .fallback = &direct_method, .pays = pays,
       .cost = cost, .needs = asks);
