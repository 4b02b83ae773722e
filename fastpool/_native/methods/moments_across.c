/* Variances along rows of narrow pixels. A few rows are transposed at a time, so that each has a lane. A row that is
 * alone is folded: its stretches take the place of rows. */
#include "engine/method.h"
#include "engine/moments.h"

#define LEAST_STRETCH 8 /* results, that pay for a lane */
#define MOST_OVERLAP 4  /* times that a window may be as long as a stretch; beyond that one lane is as quick */

static void transpose_planes(worker *w, format type, transposing m, ptrdiff_t dst_plane, ptrdiff_t src_plane) {
    for (int plane = 0; plane < (src_plane ? MOMENT_PLANES : 1); plane++)
        transpose_matrix(w, type,
                         (transposing){m.dst + plane * dst_plane, m.src + plane * src_plane, m.rows, m.columns,
                                       m.dst_step, m.src_step},
                         true);
}

static void take_rows(worker *w, const slice *s, moment_lines l, loop rows) {
    const scratch_mark mark = w->scratch;
    const int64_t inputs = (s->high - s->low) * l.run, outputs = s->count * l.run;
    const ptrdiff_t src_line = rows.count * size_of(l.source), dst_line = rows.count * size_of(l.result);
    moment_lines across = l;
    across.run *= rows.count, across.src_step *= rows.count, across.dst_step *= rows.count;
    across.src_plane = l.src_plane ? inputs * src_line : 0, across.dst_plane = l.dst_plane ? outputs * dst_line : 0;
    char *const src = take(w, inputs * src_line + (MOMENT_PLANES - 1) * across.src_plane + SLACK);
    across.src = src, across.dst = take(w, outputs * dst_line + (MOMENT_PLANES - 1) * across.dst_plane + SLACK);
    transpose_planes(w, l.source, (transposing){src, l.src, rows.count, inputs, src_line, rows.src}, across.src_plane,
                     l.src_plane);
    run_slice(w, across, s);
    transpose_planes(w, l.result, (transposing){l.dst, across.dst, outputs, rows.count, rows.dst, dst_line},
                     l.dst_plane, across.dst_plane);
    w->scratch = mark;
}

/* Stretches must all have the same windows, so those that padding clips get one lane, where they lie. */
static void fold_row(worker *w, const slice *s, moment_lines l, int64_t lanes) {
    const range inner = unclipped_outputs(s);
    const int64_t each = (inner.last - inner.first) / lanes, stride = s->window->stride;
    if (each < LEAST_STRETCH || MOST_OVERLAP * each * stride < span_of(s->window)) return run_slice(w, l, s);
    slice part = *s;
    moment_lines stretch = l;
    aim(&part, inner.first, each);
    stretch.src += (part.low - s->low) * l.src_step, stretch.dst += (part.first - s->first) * l.dst_step;
    take_rows(w, &part, stretch, (loop){lanes, each * stride * l.src_step, each * l.dst_step, 0});
    part = *s, part.count = inner.first - s->first;
    run_slice(w, l, &part);
    part.first = inner.first + lanes * each, part.count = s->first + s->count - part.first;
    l.dst += (part.first - s->first) * l.dst_step, run_slice(w, l, &part);
}

static void visit(worker *w, const pass *p, moment_lines l, loop rows) {
    const int64_t lanes = w->vector_bytes / size_of(l.source);
    for (int64_t row = 0, count; row < rows.count; row += count) {
        moment_lines some = l;
        some.src += row * rows.src, some.dst += row * rows.dst, count = min(lanes, rows.count - row);
        if (2 * count * p->pixel > p->lanes && count > 1)
            take_rows(w, last_slice(p), some, (loop){count, rows.src, rows.dst, 0});
        else
            count = 1, fold_row(w, last_slice(p), some, lanes);
    }
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    return ran(w, ID_moments_across), reduce_rows(w, p, src, to, visit);
}

static needs asks(const pass *p) { return (needs){.flat = true, .block = 2 * p->lanes}; }

METHOD(moments_across, MOMENTS, .along_row = true, .widens = true, .pays = has_narrow_pixels, .needs = asks);
