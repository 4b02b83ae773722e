/* Scatters wide pixels with the route kernel, which needs each index to be one of its window's taps. */
#include "scatter.h"

/* From the first tap of a forward window to each. Returns their count. */
static int list_taps(const worker *w, int64_t *deltas) {
    int listed = 1;
    deltas[0] = 0;
    for (int a = w->plan->row; a >= 0; listed *= (int)w->plan->axis[a--].forward.kernel) {
        const fp_axis *axis = &w->plan->axis[a];
        for (int j = listed; j < listed * axis->forward.kernel; j++) deltas[j] = deltas[j - listed] + axis->weight;
    }
    return listed;
}

/* The cells past the last window of an axis. */
static void clear_rest(worker *w, box result, int axis, int64_t windows) {
    const int64_t covered = windows * w->plan->axis[axis].forward.stride;
    if (covered == result.dim[axis].extent) return;
    result.data += covered * result.dim[axis].step;
    result.dim = with_extent(w, result.dim, axis, result.dim[axis].extent - covered);
    fill_box(w, result, 0);
}

void route_indices(worker *w, const scatter_job *job, box result) {
    const int first = first_pooled_axis(w), row = w->plan->row;
    const dim *extents = job->values.dim;
    int64_t deltas[ROUTE_TAPS], *at = origin(w);
    routing r = {.pixels = extents[row].extent,
                 .channels = job->b.channels,
                 .advance = w->plan->axis[row].forward.stride,
                 .index_size = size_of(job->indices.type),
                 .taps = list_taps(w, deltas),
                 .deltas = deltas};
    for (int64_t plane = 0; plane < job->planes.count; plane++) {
        r.values = job->values.data + plane * job->value_planes.src;
        r.indices = job->indices.data + plane * job->index_planes.src;
        do {
            int64_t place = 0;
            for (int a = first; a < row; a++)
                place += at[a] * w->plan->axis[a].forward.stride * w->plan->axis[a].weight;
            r.cells = job->b.data + plane * job->planes.src + place * job->b.pixel_bytes;
            r.first_index = job->b.start + place;
            if (!w->kernels->route[job->type](&r)) fail(w, FP_STRAY_INDEX, 0);
            r.values += r.pixels * job->b.pixel_bytes, r.indices += r.pixels * r.channels * r.index_size;
        } while (advance(at + first, extents + first, row - first));
    }
    for (int a = first; a <= row; a++) clear_rest(w, result, a, extents[a].extent);
}
