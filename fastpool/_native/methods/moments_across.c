/* Variances along rows of narrow pixels. A few rows are transposed at a time, so that each has a lane. A row that is
 * alone is folded: its stretches take the place of rows. */
#include "engine/method.h"
#include "engine/moments.h"

#define LEAST_STRETCH 8 /* results, that pay for a lane */
#define MOST_OVERLAP 2  /* times that a window may be as long as all stretches; beyond that one lane is as quick */
#define FEW_CLIPPED 16  /* one window in so many may take a lane alone, before margins are worth a copy of the row */

static void transpose_planes(worker *w, format type, int planes, transposing m, ptrdiff_t dst_plane,
                             ptrdiff_t src_plane) {
    for (int plane = 0; plane < planes; plane++) {
        transpose_matrix(w, type, m, true);
        m.dst += dst_plane;
        m.src += src_plane;
    }
}

static void take_rows(worker *w, const slice *s, moment_lines l, loop rows) {
    const scratch_mark mark = w->scratch;
    const int64_t inputs = (s->high - s->low) * l.run;
    const int64_t outputs = s->count * l.run;
    const ptrdiff_t src_line = rows.count * size_of(l.source);
    const ptrdiff_t dst_line = rows.count * size_of(l.result);
    moment_lines across = l;
    across.run *= rows.count;
    across.src_step *= rows.count;
    across.dst_step *= rows.count;
    across.src_plane = inputs * src_line;
    across.dst_plane = outputs * dst_line;
    char *const src = take(w, l.src_planes * across.src_plane + SLACK);
    across.src = src;
    across.dst = take(w, l.dst_planes * across.dst_plane + SLACK);
    across.to_home[0] = (uintptr_t)l.dst - (uintptr_t)across.dst;
    across.to_home[1] = across.to_home[0] + l.dst_plane - across.dst_plane;

    const transposing there = {src, l.src, rows.count, inputs, src_line, rows.src};
    const transposing back = {l.dst, across.dst, outputs, rows.count, rows.dst, dst_line};
    transpose_planes(w, l.source, l.src_planes, there, across.src_plane, l.src_plane);
    run_slice(w, across, s);
    transpose_planes(w, l.result, l.dst_planes, back, l.dst_plane, across.dst_plane);
    w->scratch = mark;
}

/* A copy of the row between margins of missing taps. An infinity then stands for a NaN that propagates. */
static moment_lines with_missing_margins(worker *w, moment_lines l, int64_t length, lattice row) {
    const fp_type type = size_of(l.source) == 4 ? FP_F32 : FP_F64;
    const bool are_moments = l.src_planes > 1;
    const int64_t bytes = (row.lead + length + row.trail) * l.src_step;
    char *const copy = take(w, l.src_planes * bytes + SLACK);
    char *const real = copy + row.lead * l.src_step;
    memset(copy, are_moments ? 0 : 0xff, l.src_planes * bytes);
    if (are_moments || omits_nan(l.source)) {
        for (int i = 0; i < l.src_planes; i++) memcpy(real + i * bytes, l.src + i * l.src_plane, length * l.src_step);
    } else {
        const operands nans = {.in = {run_box(w, (char *)l.src, type, length * l.run)},
                               .bits = highest_bits(type),
                               .settings.missing = {.omit_nan = true}};
        map_into(w, w->kernels->maps[MAP_NEUTRALIZE][type], run_box(w, real, type, length * l.run), nans);
        l.source = type == FP_F32 ? FP_F32_NAN_AS_0 : FP_F64_NAN_AS_0;
    }
    l.src = copy + (row.start + row.lead) * l.src_step;
    l.src_plane = bytes;
    return l;
}

static bool pays_to_fold(const fp_window *v, int64_t results, int64_t span, int64_t lanes) {
    return results >= LEAST_STRETCH * lanes && MOST_OVERLAP * results * v->stride >= span;
}

/* Stretches must all have the same windows, so those that padding clips get margins, or one lane where they lie.
 * Stretches overlap by the results that would be left over. */
static void fold_row(worker *w, const slice *s, moment_lines l, int64_t lanes) {
    const fp_window *v = s->window;
    const range inner = unclipped_outputs(s);
    const int64_t results = inner.last - inner.first, step = results / lanes;
    const lattice row = lattice_of(s);
    const bool many_are_clipped = FEW_CLIPPED * (s->count - results) > s->count;
    /* Otherwise each lane would read more than one lane that has the row to itself. */
    const bool margins_are_short = max(row.lead, row.trail) + s->count / lanes <= s->high - s->low;
    if (many_are_clipped && margins_are_short && pays_to_fold(v, s->count, reach_of(row), lanes)) {
        const scratch_mark mark = w->scratch;
        const int64_t length = (s->count - 1) * v->stride + reach_of(row);
        const fp_window padded = {FP_REGULAR, length, s->count, row.taps, v->stride, v->dilation, 0, 0};
        fold_row(w, &(slice){&padded, 0, s->count, .high = length}, with_missing_margins(w, l, s->high - s->low, row),
                 lanes);
        w->scratch = mark;
        return;
    }
    if (!pays_to_fold(v, results, span_of(v), lanes)) return run_slice(w, l, s);
    slice part = *s;
    moment_lines stretch = l;
    aim(&part, inner.first, results - (lanes - 1) * step);
    stretch.src += (part.low - s->low) * l.src_step, stretch.dst += (part.first - s->first) * l.dst_step;
    take_rows(w, &part, stretch, (loop){lanes, step * v->stride * l.src_step, .dst = step * l.dst_step});
    part = *s, part.count = inner.first - s->first;
    run_slice(w, l, &part);
    part.first = inner.last, part.count = s->first + s->count - part.first;
    l.dst += (part.first - s->first) * l.dst_step, run_slice(w, l, &part);
}

static void visit(worker *w, const pass *p, moment_lines l, loop rows) {
    const int64_t lanes = w->vector_bytes / size_of(l.source);
    /* Each stretch reads a window's span besides its own inputs, so long windows take one vector of them. */
    const bool is_long = lanes * reach_of(p->row) > last_slice(p)->count * p->row.stride;
    for (int64_t row = 0, count; row < rows.count; row += count) {
        moment_lines some = l;
        some.src += row * rows.src, some.dst += row * rows.dst, count = min(lanes, rows.count - row);
        if (2 * count * p->pixel > p->lanes && count > 1)
            take_rows(w, last_slice(p), some, (loop){count, rows.src, .dst = rows.dst});
        else
            count = 1, fold_row(w, last_slice(p), some, is_long ? p->lanes : lanes);
    }
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    return ran(w, ID_moments_across), reduce_rows(w, p, src, to, visit);
}

static bool pays(const pass *p) {
    const fp_window *v = last_window(p);
    return has_narrow_pixels(p) && (v->stride > 1 || v->dilation * p->pixel < p->lanes);
}

static needs asks(const pass *p) { return (needs){.flat = true, .block = 2 * p->lanes}; }

METHOD(moments_across, MOMENTS, .along_row = true, .widens = true, .pays = pays, .needs = asks);
