/* Gradients of wide averages along a row of narrow pixels: one sum for each run of results that have the same taps. */
#include "engine/method.h"

#define MAX_TAPS 64 /* a longer chain of float32 additions could pass the error bound */

static bool fits(const pass *p) {
    const fp_window *v = last_window(p);
    return !outer_axes(p) && p->plan->backward && p->pixel <= p->lanes && v->dilation == 1 && max_taps(v) <= MAX_TAPS;
}

static bool same_taps(const slice *row, int64_t o, taps t) {
    const taps other = taps_of(row, row->first + o);
    return other.first == t.first && other.count == t.count;
}

static int64_t list_runs(const slice *row, int64_t pixel_bytes, repeat_run *runs) {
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
    spend(w, rows.count * (rows.dst / w->vector_bytes + some.count));
    w->kernels->repeat[w->plan->state.acc](&some);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    const slice *row = last_slice(p);
    const int64_t pixel_bytes = p->pixel * p->size;
    repeat_run *runs = TAKE(w, repeat_run, min(row->count, 2 * (row->high - row->low) + 1));
    repeating job = {.runs = runs, .count = list_runs(row, pixel_bytes, runs), .pixel_bytes = pixel_bytes};
    job.src = as_rows(w, src, w->plan->row, true, &job.rows).data, ran(w, ID_repeat);
    return overstepping_rows(w, with_extent(w, src.dim, w->plan->row, row->count), p->acc, to, repeat_rows, &job);
}

static bool pays(const pass *p) { return inputs_per_output(last_window(p)) < 1; }

/* Listing the runs is shared by a tile's rows. */
static double cost(const pass *p, double behind) {
    const fp_window *v = last_window(p);
    const double runs = v->length * (v->kind == FP_ADJOINT && v->kernel % v->stride == 0 ? 1.0 : 2.0);
    const double listing = 100 * runs * log2(1 + v->count / runs) / fmin(256, lines_before(p));
    return (runs * (3 + max_taps(v)) + v->count / (behind == 1 ? p->lanes : 1.0) + listing) / 2;
}

METHOD(repeat, VALUES, .along_row = true, .applies = fits, .pays = pays, .cost = cost);
