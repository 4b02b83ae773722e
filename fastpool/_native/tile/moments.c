/* Room for moments, and calls of their kernel. */
#include "engine/moments.h"

#define LONG_TRACK 1024 /* windows */

/* Each plane may be overstepped to a whole vector. */
box new_moments(worker *w, const dim *extents) {
    box moments = new_planes(w, extents, FP_F64, moment_planes(w));
    moments.planes = moment_planes(w);
    return moments;
}

box new_variances(worker *w, const dim *extents, variance_rule rule, fp_type type) {
    box results = new_planes(w, extents, type, 1 + rule.gives_mean);
    results.planes = 1 + rule.gives_mean;
    return results;
}

box moment_results(worker *w, const dim *extents, const destination *to, bool target_suits) {
    if (!to->target) return new_moments(w, extents);
    return target_suits ? *to->target : new_variances(w, extents, to->variance, to->target->type);
}

moment_lines lines_between(box dst, box src, int axis, int64_t run, variance_rule rule) {
    return (moment_lines){.src = src.data,
                          .dst = dst.data,
                          .src_step = src.dim[axis].step,
                          .dst_step = dst.dim[axis].step,
                          .src_plane = src.plane_step,
                          .dst_plane = dst.plane_step,
                          .src_planes = (int)max(src.planes, 1),
                          .dst_planes = (int)max(dst.planes, 1),
                          .source = src.type,
                          .result = dst.type,
                          .run = run,
                          .rule = rule};
}

static void look_up_from_kernel(void *w) { look_up(w); }

/* Wide vectors divide more slowly, so a long track takes the narrowest that hold its run. */
static const moment_table *kernels_for(const worker *w, int64_t run, track along) {
    if (along.count < LONG_TRACK || 2 * 8 * run > w->vector_bytes || w->kernels == available_kernels(0))
        return w->kernels->moments;
    int isa = 1; /* past the scalar ones */
    while (available_kernels(isa)->vector_bytes < 8 * run) isa++;
    return available_kernels(isa)->moments;
}

const moment_kernels *prepare_lines(worker *w, moment_lines *l, const moment_table *table) {
    l->look_up = look_up_from_kernel;
    l->worker = w;
    l->has_doubts = &w->has_doubts;
    switch (kind_of_taps(l->src_planes)) {
    case WEIGHTED_TAPS: return &table->of_weighted;
    case MOMENT_TAPS: return &table->of_moments;
    default: return &table->of_values[l->source];
    }
}

void run_track(worker *w, moment_lines l, track along) {
    const scratch_mark mark = w->scratch;
    l.along = along;
    l.block = min(along.count, floor_div(along.taps, along.advance) + 1);
    const int64_t heads = min(l.block, max(1, along.count + ceil_div(along.first, along.advance)));
    const int vectors = head_vectors(kind_of_taps(l.src_planes));
    l.heads = take(w, heads * vectors * min(8 * l.run, w->vector_bytes) + w->vector_bytes);
    const int64_t head_taps = min(along.taps, along.length) * ceil_div(along.count, l.block);
    const int64_t tail_taps = (along.count - 1) * min(along.advance, along.taps);
    spend(w, ceil_div(l.run * 8, w->vector_bytes) * (head_taps + tail_taps + 4 * along.count));
    prepare_lines(w, &l, kernels_for(w, l.run, along))->of_track(&l);
    w->scratch = mark;
}

/* Phases from this one on whose tracks differ only in starting an input and an output later. */
static int64_t phases_alike(const slice *s, int64_t phase, int64_t first_tap, track along) {
    const int64_t dilation = s->window->dilation;
    if (s->window->stride > 1 || !along.length) return 1;
    const int64_t by_inputs = min(dilation - first_tap, (s->high - s->low - first_tap - 1) % dilation + 1);
    const int64_t by_outputs = min(dilation - phase, (s->count - phase - 1) % dilation + 1);
    return min(by_inputs, by_outputs);
}

/* `l` starts at the slice's first input and output, and has the steps of single ones. Where those leave no gaps, the
 * phases of a dilation share vectors. */
void run_slice(worker *w, moment_lines l, const slice *s) {
    const int64_t period = period_of(s->window);
    const bool joins = period > 1 && l.src_step == l.run * size_of(l.source) && l.dst_step == l.run * size_of(l.result);
    for (int64_t phase = 0; phase < min(period, s->count);) {
        int64_t first_tap;
        const track along = track_of(s, phase, &first_tap);
        const int64_t alike = joins ? phases_alike(s, phase, first_tap, along) : 1;
        moment_lines own = l;
        own.run *= alike;
        own.src += first_tap * l.src_step;
        own.dst += phase * l.dst_step;
        own.src_step *= along.length > 1 ? s->window->dilation : 0;
        own.dst_step *= along.count > 1 ? period : 0;
        run_track(w, own, along);
        phase += alike;
    }
}

/* The first so many elements of two boxes without gaps, as one run. */
static void run_elements(worker *w, void (*kernel)(const moment_lines *), box dst, box src, int64_t count,
                         variance_rule rule) {
    moment_lines l = lines_between(dst, src, 0, count, rule);
    prepare_lines(w, &l, w->kernels->moments);
    kernel(&l);
    spend(w, 4 * ceil_div(8 * count, w->vector_bytes));
}

static int64_t in_whole_vectors(const worker *w, box scratch) {
    return round_up(volume(w, scratch.dim, 0), w->vector_bytes / 8);
}

void merge_moments(worker *w, box total, box other) {
    const moment_table *const table = w->kernels->moments;
    const bool has_weights = kind_of_taps(total.planes) == WEIGHTED_TAPS;
    run_elements(w, has_weights ? table->merge_weighted : table->merge, total, other, in_whole_vectors(w, total),
                 (variance_rule){0});
}

void finish_some(worker *w, box results, box moments, int64_t count, variance_rule rule) {
    assert(kind_of_taps(moments.planes) == MOMENT_TAPS);
    run_elements(w, w->kernels->moments->finish, results, moments, count, rule);
}

/* As float32 or float64, in new scratch. */
box variances_of(worker *w, box moments, variance_rule rule, fp_type type) {
    const box results = new_variances(w, moments.dim, rule, type);
    finish_some(w, results, moments, in_whole_vectors(w, results), rule);
    return results;
}

box reduce_rows(worker *w, const pass *p, box src, const destination *to, moment_rows *visit) {
    const int row = w->plan->row;
    loop rows;
    loop results;
    src = as_rows(w, src, row, true, &rows);
    const bool target_suits = to->target && rows_of(w, *to->target, row, &results);
    const box dst = moment_results(w, with_extent(w, src.dim, row, p->slices[row].count), to, target_suits);
    rows_of(w, dst, row, &results);
    rows.dst = results.src;
    moment_lines l = lines_between(dst, src, row, p->pixel, to->variance);
    l.src_step = p->pixel * size_of(src.type);
    l.dst_step = p->pixel * size_of(dst.type);
    visit(w, p, l, rows);
    return dst;
}
