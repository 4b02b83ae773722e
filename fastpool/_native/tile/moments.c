/* Room for moments, and calls of their kernel. */
#include "engine/moments.h"

/* Boxes of one volume have their planes equally far apart. Each plane may be overstepped to a whole vector. */
box new_moments(worker *w, const dim *extents) {
    box b = new_box(w, with_extent(w, extents, 0, 0), FP_F64);
    const int64_t plane = round_up(8 * volume(w, extents, 0), FP_CACHE_LINE) | FP_CACHE_LINE; /* in other cache sets */
    b.dim = with_extent(w, b.dim, 0, extents[0].extent), b.headroom = false;
    b.data = take(w, MOMENT_PLANES * plane + SLACK), b.twin = b.data + plane, b.twin_size = 8;
    return b;
}

box moment_results(worker *w, const dim *extents, const destination *to, bool target_suits) {
    return !to->target ? new_moments(w, extents) : target_suits ? *to->target : new_box(w, extents, to->target->type);
}

moment_lines lines_between(const worker *w, box dst, box src, int axis, int64_t run) {
    return (moment_lines){.src = src.data,
                          .dst = dst.data,
                          .src_step = src.dim[axis].step,
                          .dst_step = dst.dim[axis].step,
                          .src_plane = plane_step(src),
                          .dst_plane = plane_step(dst),
                          .source = src.type,
                          .result = dst.type,
                          .run = run,
                          .reduction = &w->plan->reduction};
}

static void look_up_from_kernel(void *w) { look_up(w); }

void run_track(worker *w, moment_lines l, track along) {
    const scratch_mark mark = w->scratch;
    l.look_up = look_up_from_kernel, l.worker = w;
    l.along = along, l.block = min(along.count, floor_div(along.taps, along.advance) + 1);
    l.heads = take(w, l.block * HEAD_VECTORS * min(8 * l.run, w->vector_bytes) + w->vector_bytes);
    const int64_t taps = min(along.taps, along.length) * ceil_div(along.count, l.block) +
                         (along.count - 1) * min(along.advance, along.taps);
    spend(w, ceil_div(l.run * 8, w->vector_bytes) * (taps + 4 * along.count));
    (l.src_plane ? w->kernels->moments->of_moments : w->kernels->moments->of_values[l.source])(&l);
    w->scratch = mark;
}

/* Phases from this one on whose tracks differ only in starting an input and an output later. */
static int64_t phases_alike(const slice *s, int64_t phase, int64_t first_tap, track along) {
    const int64_t dilation = s->window->dilation;
    if (s->window->stride > 1 || !along.length) return 1;
    return min(min(dilation - first_tap, (s->high - s->low - first_tap - 1) % dilation + 1),
               min(dilation - phase, (s->count - phase - 1) % dilation + 1));
}

/* `l` starts at the slice's first input and output, and has the steps of single ones. Where those leave no gaps, the
 * phases of a dilation share vectors. */
void run_slice(worker *w, moment_lines l, const slice *s) {
    const int64_t period = period_of(s->window);
    const bool joins = period > 1 && l.src_step == l.run * size_of(l.source) && l.dst_step == l.run * size_of(l.result);
    for (int64_t phase = 0, first_tap, alike; phase < min(period, s->count); phase += alike) {
        const track along = track_of(s, phase, &first_tap);
        moment_lines own = l;
        own.run *= alike = joins ? phases_alike(s, phase, first_tap, along) : 1;
        own.src += first_tap * l.src_step, own.src_step *= along.length > 1 ? s->window->dilation : 0;
        own.dst += phase * l.dst_step, own.dst_step *= along.count > 1 ? period : 0;
        run_track(w, own, along);
    }
}

/* Elementwise, over scratch without gaps: one box of moments or two become `dst`, which may be the first. */
void combine_moments(worker *w, box dst, box first, const box *second) {
    moment_lines l = lines_between(w, dst, first, 0, round_up(volume(w, dst.dim, 0), w->vector_bytes / 8));
    if (second) l.src_step = (ptrdiff_t)((uintptr_t)second->data - (uintptr_t)first.data);
    run_track(w, l, (track){0, 1, second ? 2 : 1, 1, second ? 2 : 1});
}

box reduce_rows(worker *w, const pass *p, box src, const destination *to, moment_rows *visit) {
    const int row = w->plan->row;
    loop rows, results;
    src = as_rows(w, src, row, true, &rows);
    const box dst = moment_results(w, with_extent(w, src.dim, row, p->slices[row].count), to,
                                   to->target && rows_of(w, *to->target, row, &results));
    rows_of(w, dst, row, &results), rows.dst = results.src;
    moment_lines l = lines_between(w, dst, src, row, p->pixel);
    l.src_step = p->pixel * size_of(src.type), l.dst_step = p->pixel * size_of(dst.type);
    return visit(w, p, l, rows), dst;
}
