/* The methods that only the gradients of sums use, in which results outnumber inputs. */
#include "engine.h"

#define MOST_MENDED 4 /* results at each end of a zipped row */

/* The adjoint of a stride is a row with zeros between its pixels, under windows of stride 1. */
box stuffed_pass(worker *w, const reduction *r, const span *spans, box src, const destination *to) {
    const int row = w->plan->row;
    const span *given = &spans[row];
    fp_window window = *given->window;
    const int64_t stride = window.stride;
    window.kind = FP_REGULAR, window.stride = 1, window.before = (window.kernel - 1) * window.dilation - window.before;
    const span stuffed = {&window, given->first, given->count, given->low * stride, (given->high - 1) * stride + 1,
                          0,       false};
    const lattice l = lattice_of(&stuffed);
    const destination margins = margins_for(r, l);

    restriding spaced = {.pixels = given->high - given->low, .src_stride = 1, .dst_stride = stride};
    spaced.src = (src = as_rows(w, converted(w, src, r->lanes), row, true, &spaced.rows)).data;
    const box rows = new_rows(w, with_extent(w, src.dim, row, stuffed.high - stuffed.low), r->lanes, &margins);
    spaced.dst = rows.data, spaced.rows.dst = row ? rows.dim[row - 1].step : 0, spaced.pixel_bytes = rows.dim[row].step;
    w->kernels->restride(&spaced);
    pad_rows(w, rows, rows.dim[row].extent, &margins);
    return dense_pass(w, r, 0, spans, l, rows, to);
}

static bool overlaps(const span *s) { return s->window->kernel == 3; }

/* Results go in pairs, of which the first has one tap. Where a tap is missing they go singly. */
static void visit_fan(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    const int a = __builtin_ctzll(p->whole);
    const span *axis = &p->spans[a];
    const ptrdiff_t src_step = p->src.dim[a].step, dst_step = p->dst.dim[a].step;
    const bool overlap = overlaps(axis);
    for (int64_t o = 0; o < axis->count;) {
        const taps t = taps_of(axis, axis->first + o);
        const bool leads = t.count == 1 && ((axis->first + o + axis->window->before) & 1) == overlap;
        const int64_t pairs = leads ? least((axis->count - o) / 2, axis->high - overlap - t.first) : 0;
        const fanning to = {pairs ? overlap : t.count == 2, src_step, pairs ? dst_step : 0};
        sweep part = *s;
        part.src += (t.first - axis->low) * src_step, part.dst += o * dst_step, part.taps *= t.count > 0;
        part.outer = s->inner, part.inner = (loop){most(pairs, 1), src_step, 2 * dst_step, 0};
        for (int64_t i = 0; i < s->outer.count; i++, part.src += s->outer.src, part.dst += s->outer.dst)
            w->kernels->fan[p->dst.type](&part, to);
        o += most(2 * pairs, 1);
    }
}

box fan_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to) {
    const uint64_t last = (uint64_t)1 << (63 - __builtin_clzll(axes));
    sweeper p = {.src = converted(w, src, r->lanes),
                 .spans = spans,
                 .axes = axes ^ last,
                 .whole = last,
                 .narrows = r->lanes == FP_F32 && to->target && is_half(to->target->type),
                 .visit = visit_fan};
    return run_sweeps(w, &p, r->lanes, to->divisor != 0 ? &anywhere : to);
}

/* An odd count of results ends with two vectors that start at the other kind of place. */
static void visit_zip(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    const span *row = &p->spans[w->plan->row];
    const int size = size_of(p->src.type);
    const int64_t run = s->run, at_once = 2 * w->vector_bytes / size;
    for (int64_t o = 0;; o = run - at_once) {
        const int64_t place = row->first + row->window->before + o;
        sweep part = *s;
        part.src += (place / 2 - row->low) * size, part.dst += o * size, part.run = o ? at_once : run & -2;
        w->kernels->zip[p->src.type](&part, place & 1, overlaps(row));
        if (o + part.run == run) return;
    }
}

/* Writes results again whose windows lie partly outside the span. They have one tap or none. */
static void mend_results(worker *w, const span *row, range outputs, box src, box results) {
    const int axis = w->plan->row, size = size_of(src.type);
    src.dim = with_extent(w, src.dim, axis, 1), results.dim = with_extent(w, results.dim, axis, 1);
    for (int64_t o = most(outputs.first, 0); o < least(outputs.last, row->count); o++) {
        const taps t = taps_of(row, row->first + o);
        box tap = src, result = results;
        tap.data += (t.first - row->low) * size, result.data += o * size;
        t.count ? copy_box(w, result, tap) : fill_box(w, result, 0);
    }
}

/* Rows are read past their ends, by a vector and a few elements. A short row is made longer, and its results are cut
 * back. A piece of the row may reach only some of the results, and would be read far past its ends. */
box zip_pass(worker *w, const reduction *r, const span *spans, box src, const destination *to) {
    const span *row = &spans[w->plan->row];
    const int64_t first = row->first + row->window->before,
                  run = most(row->count, 2 * w->vector_bytes / size_of(r->lanes));
    const range whole = {2 * row->low + overlaps(row) - first, 2 * row->high - first};
    if (most(whole.first, row->count - whole.last) > MOST_MENDED) return stuffed_pass(w, r, spans, src, to);
    src = contiguous_rows(w, converted(w, src, r->lanes));
    if ((whole.first > 0 && !src.headroom) || (whole.last < run && !src.roomy)) src = gathered(w, src);
    const ptrdiff_t here = 0;
    sweeper p = {.src = src, .spans = spans, .row_run = run, .row_taps = 1, .row_offsets = &here, .visit = visit_zip};
    box results = run_sweeps(w, &p, r->lanes, to->divisor != 0 || (to->target && run > row->count) ? &anywhere : to);
    mend_results(w, row, (range){0, whole.first}, src, results);
    mend_results(w, row, (range){whole.last, row->count}, src, results);
    results.dim = with_extent(w, results.dim, w->plan->row, row->count);
    return results;
}

static bool same_taps(const span *row, int64_t o, taps t) {
    const taps other = taps_of(row, row->first + o);
    return other.first == t.first && other.count == t.count;
}

static int64_t list_runs(const span *row, int64_t pixel_bytes, repeat_run *runs) {
    int64_t count = 0;
    for (int64_t o = 0, last; o < row->count; o = last + 1) {
        const taps t = taps_of(row, row->first + o);
        /* Windows never move back, so equal ones are neighbours; but empty ones are all equal. */
        int64_t leap = 1;
        for (last = o; leap;) {
            if (last + leap < row->count && same_taps(row, last + leap, t))
                last += leap, leap *= t.count ? 2 : 1;
            else
                leap /= 2;
        }
        const int64_t first = t.first - row->low;
        runs[count++] = (repeat_run){{first * pixel_bytes, (first + t.count) * pixel_bytes},
                                     {o * pixel_bytes, (last + 1) * pixel_bytes}};
    }
    return count;
}

static void repeat_rows(worker *w, const void *job, char *dst, loop rows, int64_t first) {
    repeating some = *(const repeating *)job;
    some.dst = dst, some.src += first * some.rows.src, some.rows.count = rows.count, some.rows.dst = rows.dst;
    w->kernels->repeat[w->math->lanes](&some);
}

box repeat_pass(worker *w, const reduction *r, const span *spans, box src, const destination *to) {
    const span *row = &spans[w->plan->row];
    const int64_t pixel_bytes = volume(w, src.dim, w->plan->row + 1) * size_of(r->lanes);
    repeat_run *runs = TAKE(w, repeat_run, least(row->count, 2 * (row->high - row->low) + 1));
    repeating job = {.runs = runs, .count = list_runs(row, pixel_bytes, runs), .pixel_bytes = pixel_bytes};
    job.src = as_rows(w, converted(w, src, r->lanes), w->plan->row, true, &job.rows).data;
    return overstepping_rows(w, with_extent(w, src.dim, w->plan->row, row->count), r->lanes, to, repeat_rows, &job);
}
