/* Scatters wide pixels with the route kernel, which needs each index to be one of its window's taps. */
#include "scatter.h"

#define ROUTED_BYTES 2048 /* of values in one call, which then stay in L1 from tap to tap */

/* The taps of the forward windows, in the order of their indices. */
static void list_taps(worker *w, routing *r) {
    r->taps = 1;
    FOR_AXES (a, w) r->taps *= (int)w->plan->axis[a].forward.kernel;
    int64_t *deltas = TAKE(w, int64_t, r->taps);
    r->deltas = deltas, deltas[0] = 0;
    for (int a = w->plan->row, listed = 1; a >= 0; listed *= (int)w->plan->axis[a--].forward.kernel) {
        const fp_axis *axis = &w->plan->axis[a];
        for (int j = listed; j < listed * axis->forward.kernel; j++)
            deltas[j] = deltas[j - listed] + axis->forward.dilation * axis->weight;
    }
}

/* The band's own values, from its `done`-th pixel on. Those whose taps all lie in the band are routed. */
void route_own(worker *w, const scatter_job *job, band *b, const char *values, const char *indices, int64_t done,
               int64_t pixels) {
    routing r = {.values = values,
                 .indices = indices,
                 .channels = b->channels,
                 .index_size = size_of(job->indices.type),
                 .advance = w->plan->axis[w->plan->row].forward.stride};
    const scratch_mark mark = w->scratch;
    list_taps(w, &r);
    r.spare = take(w, 2 * (ROUTED_BYTES + b->pixel_bytes));
    r.ahead_step =
        (int)least(64, b->group_bytes * w->vector_bytes / size_of(job->type) / GROUP / ceil_div(r.taps, ROUTE_GROUP));
    const int64_t width = job->values.dim[w->plan->row].extent, last_start = b->size - 1 - r.deltas[r.taps - 1];
    for (int64_t end = done + pixels, row_end = done, place = 0; done < end;
         done += r.pixels, place += r.pixels * r.advance) {
        if (done == row_end) {
            place = -b->start, row_end = least(end, (done / width + 1) * width);
            for (int64_t a = w->plan->row, rest = done; a >= first_pooled_axis(w);
                 rest /= job->values.dim[a--].extent) {
                const fp_axis *axis = &w->plan->axis[a];
                place += ((job->spans[a].low + rest % job->values.dim[a].extent) * axis->forward.stride -
                          axis->forward.before) *
                         axis->weight;
            }
        }
        r.pixels = least(row_end - done, place < 0 ? ceil_div(-place, r.advance) : INT64_MAX);
        if (place < 0 || place > last_start) {
            follow_own(w, job, b, r.values, r.indices, r.pixels);
        } else {
            r.pixels = least(r.pixels, least((last_start - place) / r.advance, ROUTED_BYTES / b->pixel_bytes) + 1);
            const uint64_t reach = place + (r.pixels - 1) * r.advance + r.deltas[r.taps - 1];
            if (reach >= b->zeroed) zero_until(w, b, reach + 1);
            r.cells = b->data + place * b->pixel_bytes, r.first_index = b->start + place;
            r.ahead = b->data + b->zeroed * b->pixel_bytes;
            if (!w->kernels->route[job->type](&r)) fail(w, FP_STRAY_INDEX, 0);
        }
        r.values += r.pixels * b->pixel_bytes, r.indices += r.pixels * b->channels * r.index_size;
    }
    w->scratch = mark;
}
