/* The adjoint of two or three taps at stride 2, along a row of single elements: two vectors of results are zipped. */
#include "engine/method.h"

#define MAX_MENDED 4 /* results at each end of a row */

static bool overlaps(const slice *s) { return s->window->kernel == 3; }

/* The results whose windows all lie within the slice. */
static range whole_results(const slice *row) {
    const int64_t first = row->first + row->window->before;
    return (range){2 * row->low + overlaps(row) - first, 2 * row->high - first};
}

/* A piece of the row may reach only some of the results, and would be read far past its ends. */
static bool fits(const pass *p) {
    if (outer_axes(p) || p->pixel > 1 || !doubles_length(last_window(p))) return false;
    const range whole = whole_results(last_slice(p));
    return max(whole.first, last_slice(p)->count - whole.last) <= MAX_MENDED;
}

/* An odd count of results ends with two vectors that start at the other kind of place. */
static void visit(worker *w, const sweeper *p, sweep *s) {
    const slice *row = last_slice(p->pass);
    const int size = size_of(p->src.type);
    const int64_t run = s->run, at_once = 2 * w->vector_bytes / size;
    for (int64_t o = 0;; o = run - at_once) {
        const int64_t place = row->first + row->window->before + o;
        sweep part = *s;
        part.src += (place / 2 - row->low) * size, part.dst += o * size, part.run = o ? at_once : run & -2;
        w->kernels->upsample_row[p->src.type](&part, place & 1, overlaps(row));
        if (o + part.run == run) return;
    }
}

/* Writes results again whose windows lie partly outside the slice. They have one tap or none. */
static void mend_results(worker *w, const slice *row, range outputs, box src, box results) {
    const int axis = w->plan->row, size = size_of(src.type);
    src.dim = with_extent(w, src.dim, axis, 1), results.dim = with_extent(w, results.dim, axis, 1);
    for (int64_t o = max(outputs.first, 0); o < min(outputs.last, row->count); o++) {
        const taps t = taps_of(row, row->first + o);
        box tap = src, result = results;
        tap.data += (t.first - row->low) * size, result.data += o * size;
        t.count ? copy_box(w, result, tap) : fill_box(w, result, 0);
    }
}

/* Rows are read past their ends, by a vector and a few elements. A short row is made longer, and then cut back. */
static box run(worker *w, const pass *p, box src, const destination *to) {
    const slice *row = last_slice(p);
    const int64_t length = max(row->count, 2 * p->lanes);
    const range whole = whole_results(row);
    src = with_room(w, src, whole.first > 0, whole.last < length);
    const ptrdiff_t here = 0;
    sweeper s = {ID_upsample_row, p, src, .visit = visit, .row_run = length, .row_taps = 1, .row_offsets = &here};
    box results = run_sweeps(w, &s, to->target && length > row->count ? &anywhere : to);
    mend_results(w, row, (range){0, whole.first}, src, results);
    mend_results(w, row, (range){whole.last, row->count}, src, results);
    results.dim = with_extent(w, results.dim, w->plan->row, row->count);
    return results;
}

METHOD(upsample_row, VALUES, .along_row = true, .applies = fits, .fallback = &zero_stuffed_method,
       .cost = row_results_cost);
