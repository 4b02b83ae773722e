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

void run_track(worker *w, moment_lines l, track along) {
    const scratch_mark mark = w->scratch;
    l.along = along, l.block = min(along.count, floor_div(along.taps, along.advance) + 1);
    l.heads = take(w, l.block * HEAD_VECTORS * min(8 * l.run, w->vector_bytes) + w->vector_bytes);
    const int64_t taps = (int64_t)fmin(2.0 * along.length, (double)along.count * along.taps);
    spend(w, (l.run * 8 / w->vector_bytes + 1) * (taps + 4 * along.count));
    (l.src_plane ? w->kernels->moments->of_moments : w->kernels->moments->of_values[l.source])(&l);
    w->scratch = mark;
}

/* `l` starts at the slice's first input and output, and has the steps of single ones. */
void run_slice(worker *w, moment_lines l, const slice *s) {
    const int64_t period = period_of(s->window);
    for (int64_t phase = 0, first_tap; phase < min(period, s->count); phase++) {
        const track along = track_of(s, phase, &first_tap);
        moment_lines own = l;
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
