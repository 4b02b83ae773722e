/* Long windows along a row of narrow pixels, at a cost that doesn't grow with them. The row is read as a matrix whose
 * lines have a few taps. Van Herk's passes go down its columns, and a window then needs one line of their results. */
#include "engine/method.h"

#define LINE_VECTORS 2 /* at least, unless one is a cache line: a running result waits for the one before */

/* The taps of a line, and how many more a window needs: from the source for a sum, and from the next line otherwise. */
static int64_t line_taps(const pass *p) {
    const int64_t least = ceil_div(min(LINE_VECTORS * p->lanes, WIDE_BYTES / p->size), p->row.dilation * p->pixel);
    int64_t best = least;
    for (int64_t taps = least + 1; taps < 2 * least; taps++)
        if (taps + p->row.taps % taps < best + p->row.taps % best) best = taps;
    return best;
}

/* For `count` windows of so many lines each. */
static void reduce_columns(const reducer *kernels, sweep s, growth *windows, int64_t lines, int64_t count,
                           ptrdiff_t step) {
    van_herk_block block = {windows, .longest = lines, .tap_step = step, .dst_step = step};
    for (s.src += lines * step; count; count -= block.count) {
        block.count = min(count, lines + 1), windows[block.count - 1].head = lines + 1 - block.count;
        kernels->van_herk(&s, &block);
        windows[block.count - 1].head = 1, s.dst += block.count * step;
        s.src = (const char *)((uintptr_t)s.src + block.count * step);
    }
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    const reducer *kernels = sweep_kernels(p);
    const lattice l = p->pass->row;
    const int64_t line = line_taps(p->pass), lines = l.taps / line, rest = l.taps % line, size = p->pass->size;
    const ptrdiff_t tap_bytes = l.dilation * p->pass->pixel * size, step = line * tap_bytes;
    const bool sums = p->pass->op == OP_SUM;
    const int64_t count = ceil_div(s->run * size + (line - 1 + !sums * rest) * tap_bytes, step);
    growth *windows = TAKE(w, growth, min(count, lines + 1));
    for (int64_t i = 0; i < min(count, lines + 1); i++) windows[i] = (growth){1, i > 0};
    char *const columns = take(w, count * step + SLACK);
    ptrdiff_t *offsets = TAKE(w, ptrdiff_t, line + rest);
    for (int64_t i = 0; i < s->outer.count; i++) {
        for (int64_t j = 0; j < s->inner.count; j++) {
            sweep across = stepped(stepped(*s, s->outer, i), s->inner, j);
            const char *const src = across.src + s->offsets[0];
            spend(w, (3 * count + lines) * step / w->vector_bytes + (line + rest) * s->run / p->pass->lanes);
            reduce_columns(kernels, one_line(columns, src, step / size, 0, NULL), windows, lines, count, step);
            const ptrdiff_t to_rest = sums ? (ptrdiff_t)((uintptr_t)src - (uintptr_t)columns) + (lines - 1) * step : 0;
            for (int t = 0; t < line + rest; t++) offsets[t] = t * tap_bytes + (t < line ? 0 : to_rest);
            across.outer = once;
            across.inner = once;
            across.src = columns;
            across.taps = (int)(line + rest);
            across.offsets = offsets;
            apply_direct(kernels, &across);
        }
    }
}

/* The last line may reach past the row, by less than its length. */
static box run(worker *w, const pass *given, box src, const destination *to) {
    pass p = *given;
    const int64_t line_pixels = line_taps(&p) * p.row.dilation;
    if (line_pixels * p.pixel * p.size > SLACK) p.row.trail += line_pixels, src.margins = false;
    src = with_margins(w, &p, src);
    return sweep_pixels(w, &(sweeper){ID_row_van_herk, &p, src, .visit = visit}, 1, to);
}

static bool fits(const pass *p) {
    return !outer_axes(p) && has_short_margins(p) && p->row.taps > DIRECT_TAPS && p->row.taps >= 2 * line_taps(p);
}

static double cost(const pass *p, double behind) {
    return every_pixel_cost(p, behind, 10 + 1.1 * (line_taps(p) + p->row.taps % line_taps(p)));
}

static needs asks(const pass *p) {
    needs asked = every_pixel_needs(p);
    return asked.row_copies = 1, asked;
}

METHOD(row_van_herk, VALUES, .along_row = true, .widens = true, .wants_margins = true, .has_epilogue = true,
       .applies = fits, .fallback = &row_levels_method, .pays = has_several_windows, .cost = cost, .needs = asks);
