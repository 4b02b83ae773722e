/* The adjoint of a stride along a row of narrow pixels: a row with zeros between them, under windows of stride 1. */
#include "engine/method.h"

#define LONG_KERNEL 512 /* from which van Herk beats levels */

static bool fits(const pass *p) {
    const fp_window *v = last_window(p);
    return !outer_axes(p) && v->kind == FP_ADJOINT && v->stride <= BLOCK_BYTES / p->size / p->pixel &&
           is_short_reach(span_of(v), v->count);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    const int row = w->plan->row;
    const slice *given = last_slice(p);
    const fp_window *v = given->window;
    const fp_window window = {FP_REGULAR, v->count, v->count, v->kernel, 1, v->dilation, span_of(v) - 1 - v->before, 0};
    slice *slices = memcpy(TAKE(w, slice, w->rank), p->slices, w->rank * sizeof(slice));
    slices[row].window = &window, slices[row].low *= v->stride, slices[row].high = (given->high - 1) * v->stride + 1;
    const pass stuffed = pass_over(w->plan, slices, p->axes, p->op, p->acc);
    const destination margins = margins_for(&stuffed);

    restriding spaced = {.pixels = given->high - given->low, .src_stride = 1, .dst_stride = v->stride};
    spaced.src = (src = as_rows(w, src, row, true, &spaced.rows)).data;
    const box rows = new_rows(w, with_extent(w, src.dim, row, slices[row].high - slices[row].low), p->acc, &margins);
    spaced.dst = rows.data, spaced.rows.dst = row ? rows.dim[row - 1].step : 0, spaced.pixel_bytes = rows.dim[row].step;
    ran(w, ID_zero_stuffed), report_copy(w, src);
    w->kernels->restride(&spaced);
    pad_rows(w, rows, rows.dim[row].extent, &margins);
    return run_method(w, v->kernel < LONG_KERNEL ? &row_levels_method : &row_van_herk_method, &stuffed, rows, to);
}

static double cost(const pass *p, double behind) {
    const fp_window *v = last_window(p);
    return vectors_for(p, v->count * behind) * (loads_for(min(v->kernel, LONG_KERNEL)) * LOAD + 1) +
           v->count * behind * p->size / 12;
}

static needs asks(const pass *p) {
    const int64_t taps = max_taps(last_window(p));
    return (needs){.pads_rows = true,
                   .copies = true,
                   .flat = taps > DIRECT_TAPS,
                   .row_copies = taps > DIRECT_TAPS ? 1 + log2(taps) / 2 : 0};
}

METHOD(zero_stuffed, VALUES, .along_row = true, .has_epilogue = true, .applies = fits, .fallback = &direct_method,
       .cost = cost, .needs = asks);
