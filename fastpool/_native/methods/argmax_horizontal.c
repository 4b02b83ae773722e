/* Maxima with indices of long or irregular windows: vectors run along each window, and their lanes then compete. */
#include "engine/method.h"

static bool fits(const pass *p) { return has_adjacent_taps(p) && p->plan->axis[p->plan->row].weight == 1; }

static box run(worker *w, const pass *p, box src, const destination *to) {
    const slice *row = last_slice(p);
    (void)to, ran(w, ID_argmax_horizontal);
    loop rows;
    const char *earlier = src.indices ? as_rows(w, indices_of(src, src.type), w->plan->row, true, &rows).data : NULL;
    src = as_rows(w, src, w->plan->row, true, &rows);
    const ptrdiff_t skipped = row->low * size_of(src.type);
    range *windows = TAKE(w, range, row->count);
    spend(w, rows.count * row->count * (list_windows(row, 1, windows).last / p->lanes + 2));
    /* Offsets count from the start of the whole axis. */
    for (int64_t o = 0; o < row->count; o++) windows[o].first += row->low, windows[o].last += row->low;
    row_windows s = {NULL, (const char *)((uintptr_t)src.data - skipped), rows.count, rows.src, windows, row->count};
    box result = new_box(w, with_extent(w, src.dim, w->plan->row, s.count), src.type);
    result.indices = new_box(w, result.dim, src.type).data, result.index_size = size_of(src.type);
    s.dst = result.data;
    w->kernels->argmax_horizontal[src.type](&s, earlier ? (const char *)((uintptr_t)earlier - skipped) : NULL,
                                            result.indices);
    return result;
}

static double cost(const pass *p, double behind) {
    return last_window(p)->count * (12 + 3.6 * vectors_for(p, behind * taps_along(p, p->axes)));
}

METHOD(argmax_horizontal, ARGMAX, .along_row = true, .takes_indices = true, .applies = fits, .cost = cost,
       .needs = horizontal_needs);
