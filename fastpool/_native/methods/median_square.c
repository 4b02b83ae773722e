/* Medians of 3x3 and 5x5 windows at stride 1, straight from the values: see kernels/median_square.h. It returns values,
 * in a box of one plane. Edges and tiles with NaN are sorted as keys. */
#include "engine/method.h"
#include "engine/ranks.h"

#define BAND_ROWS 16   /* that a walk goes down, so that the next one finds their lines in L1 */
#define CROWDED_ROWS 4 /* or if they lie a multiple of CROWDING apart, and a row is quick to sort again */

static fp_type value_type(const pass *p) {
    const fp_type data = stored_type(p->plan->source_type);
    return is_half(data) ? FP_F32 : data;
}

static bool fits(const pass *p) {
    const order_statistics *wanted = &p->plan->wanted;
    const fp_window *above = p->slices[first_of(p->axes)].window;
    const fp_window *row = last_window(p);
    const int64_t taps = row->kernel * (row->kernel == 3 || row->kernel == 5 ? row->kernel : 0);
    if (!taps || count_of(p->axes) != 2 || above->kernel != row->kernel || above->stride > 1 || row->stride > 1)
        return false;
    if (wanted->quantile_count != 1 || wanted->has_mode || p->plan->missing.has_nodata || p->plan->masked) return false;
    const places middle = places_of(*wanted->quantiles, taps);
    return middle.lower == taps / 2 && middle.upper == taps / 2 && above->dilation == 1 &&
           p->plan->kernels->ranks->median_square[value_type(p)] && applies(&sort_polyphase_method, p);
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    const int a = first_of(p->whole);
    const int64_t band = p->src.dim[a].step % CROWDING || s->taps > 3 ? BAND_ROWS : CROWDED_ROWS;
    const squares all = {p->pass->slices[a].count, band, p->src.dim[a].step, p->dst.dim[a].step};
    *(bool *)p->context |= w->kernels->ranks->median_square[p->src.type](s, &all);
}

/* The few results at an end of each row. Their keys have no gaps, so one run for each column of results takes all rows,
 * and its other elements go unused. */
static box sort_row_ends(worker *w, const pass *p, box keys) {
    const slice *row = last_slice(p);
    const int above = first_of(p->axes);
    const int side = (int)row->window->kernel;
    const int64_t elements = volume(w, keys.dim, 0);
    const int64_t room = elements * p->size + SLACK;
    dim *dims = copy_dims(w, keys.dim);
    dims[above].extent = p->slices[above].count;
    dims[w->plan->row] = (dim){row->count, room};
    const ptrdiff_t plane_step = row->count * room;
    const box sorted = {take(w, 2 * plane_step), dims, .plane_step = plane_step, .type = p->acc, .roomy = true};
    for (int64_t o = 0; o < row->count; o++) {
        const taps t = taps_of(row, row->first + o);
        ptrdiff_t offsets[25];
        const int count = side * (int)t.count;
        for (int j = 0; j < count; j++)
            offsets[j] =
                j / t.count * keys.dim[above].step + (t.first - row->low + j % t.count) * keys.dim[w->plan->row].step;
        const sweep s =
            one_line(sorted.data + o * room, keys.data, elements - offsets[count - 1] / p->size, count, offsets);
        sort_sweep(w, &s, sorted.plane_step, NULL, p->acc);
    }
    ran(w, ID_median_square);
    return sorted;
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    const slice *above = &p->slices[first_of(p->axes)];
    const slice *row = last_slice(p);
    src = fit_for_kernels(w, src, w->plan->staged);
    if (is_unclipped(above) && row->count < row->window->kernel && row->window->dilation == 1)
        return sort_row_ends(w, p, keys_of(w, src, p->acc));
    if (above->count > 1 && is_unclipped(above) && is_unclipped(row)) {
        const pass native = pass_over(w->plan, p->slices, p->axes, p->op, value_type(p));
        bool met_nan = false;
        sweeper s = {ID_median_square,
                     &native,
                     contiguous(w, converted(w, src, native.acc), w->plan->row),
                     .visit = visit,
                     .context = &met_nan,
                     .whole = outer_axes(p)};
        run_along_row(w, &s, (int)row->window->kernel, row->count);
        const box medians = run_sweeps(w, &s, &(destination){.target = to->target});
        if (!met_nan) return medians;
    }
    return run_method(w, &sort_polyphase_method, p, keys_of(w, src, p->acc), to);
}

/* Rows must be long enough for their ends not to take most of the time. */
static bool pays(const pass *p) {
    const int64_t side = last_window(p)->kernel;
    return p->slices[first_of(p->axes)].count >= 3 * side && last_slice(p)->count >= 3 * side &&
           (p->pixel > 3 || last_slice(p)->count * p->pixel >= 2 * p->lanes);
}

static needs asks(const pass *p) {
    (void)p;
    return (needs){.sets_edges_apart = true};
}

METHOD(median_square, SORTED, .along_row = true, .fetches = true, .applies = fits, .fallback = &slide_method,
       .pays = pays, .needs = asks);
