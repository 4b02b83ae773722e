/* Long or irregular windows, and global pooling: vectors run along each window, and their lanes are then combined. */
#include "engine/method.h"

#define PIECE_TAPS 16384

/* A result for each of the windows, in new scratch. */
char *reduce_windows(worker *w, const pass *p, window_list all) {
    const reducer *const kernels = reducer_of(p, p->acc);
    int64_t share = p->lanes / min(GROUPED_WINDOWS, p->lanes);
    all.dst = take(w, all.total * share * p->size + SLACK);
    kernels->horizontal(&all);
    spend(w, all.total * (all.longest / w->vector_bytes + 1));
    const ptrdiff_t here = 0;
    for (share /= 2; share; share /= 2) {
        const sweep pairs = one_line(all.dst, all.dst, round_up(all.total * share, p->lanes), 1, &here);
        kernels->pairwise(&pairs);
    }
    return all.dst;
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    (void)to;
    const int size = p->size;
    const slice *row = last_slice(p);
    ran(w, ID_horizontal);
    /* So many rows have whole groups of windows. */
    const int64_t period =
        min(volume(w, src.dim, 0) / src.dim[w->plan->row].extent, GROUPED_WINDOWS / gcd(row->count, GROUPED_WINDOWS));
    range *windows = TAKE(w, range, period * row->count);
    const range lengths = list_windows(row, size, windows);
    loop rows;
    src = as_rows(w, src, w->plan->row,
                  lengths.last <= w->vector_bytes ||
                      lengths.first < (lengths.last - 1) / w->vector_bytes * w->vector_bytes,
                  &rows);
    for (int64_t i = row->count; i < period * row->count; i++)
        windows[i] = (range){windows[i - row->count].first + rows.src, windows[i - row->count].last + rows.src};

    const window_list all = {
        NULL,          src.data,     windows,          period * row->count, rows.count * row->count,
        lengths.first, lengths.last, period * rows.src};
    box result = new_box(w, with_extent(w, src.dim, w->plan->row, row->count), p->acc);
    result.data = reduce_windows(w, p, all);
    result.headroom = false;
    return result;
}

static double cost(const pass *p, double behind) {
    const fp_window *v = last_window(p);
    const double listing = v->kind == FP_REGULAR ? 0 : 5 / fmin(lines_before(p), 32);
    return v->count * (2.9 + listing + 0.55 * is_clipped(v) + 0.67 * behind * taps_along(p, p->axes) / p->lanes);
}

needs horizontal_needs(const pass *p) {
    const fp_window *v = last_window(p);
    return (needs){.piece_taps = PIECE_TAPS, .run = max_taps(v), .room_after = is_clipped(v), .packs = true};
}

METHOD(horizontal, VALUES, .along_row = true, .applies = has_adjacent_taps, .cost = cost, .needs = horizontal_needs);
