/* Scatters wide pixels under windows that lie side by side. Each tap is compared with a vector of indices, so each cell
 * is written once. */
#include "engine/bands.h"
#include "engine/method.h"

#define MIN_ROW 128   /* values that pay for the kernel's set-up */
#define MOST_BYTES 36 /* of a channel's window: more take longer to compare than to clear */
#define OR_HAS_TAPS(count) || taps == count

/* An index must fit a lane, and the tile must start with a window. */
static bool fits(const pass *p) {
    double taps = 1, cells = 1;
    FOR_EACH (a, p->axes) {
        const fp_window *v = &p->plan->axis[a].forward;
        const slice *s = &p->slices[a];
        if (v->kind != FP_REGULAR || v->dilation != 1 || v->stride != v->kernel || v->before || overhang(v) > 0 ||
            s->first != s->low * v->stride || s->count < (s->high - s->low) * v->stride)
            return false;
        taps *= (double)v->kernel, cells *= (double)v->length;
    }
    return p->plan->backward && !p->plan->strays && p->size >= 4 && p->pixel >= p->lanes &&
           (false COMPARED_COUNTS(OR_HAS_TAPS)) && cells < 1 << 30;
}

static bool pays(const pass *p) {
    double bytes = p->size;
    FOR_EACH (a, p->axes) bytes *= (double)p->plan->axis[a].forward.kernel;
    return bytes <= MOST_BYTES && p->pixel * last_window(p)->length >= MIN_ROW;
}

/* From the first tap of a forward window to each. Returns their count. */
static int list_taps(const worker *w, int64_t *deltas) {
    int listed = 1;
    deltas[0] = 0;
    for (int a = w->plan->row; a >= 0; listed *= (int)w->plan->axis[a--].forward.kernel) {
        const plan_axis *axis = &w->plan->axis[a];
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

static box run(worker *w, const pass *p, box src, const destination *to) {
    const scatter_job job = open_scatter(w, p, src, *to->target, p->acc);
    const int first = first_of(p->axes), row = w->plan->row;
    const dim *extents = job.values.dim;
    int64_t deltas[COMPARED_TAPS], *at = origin(w);
    comparing r = {.pixels = extents[row].extent,
                   .channels = job.b.channels,
                   .advance = w->plan->axis[row].forward.stride,
                   .index_size = size_of(job.indices.type),
                   .taps = list_taps(w, deltas),
                   .deltas = deltas};
    ran(w, ID_scatter_compare);
    for (int64_t plane = 0; plane < job.planes.count; plane++) {
        r.values = job.values.data + plane * job.value_planes.src;
        r.indices = job.indices.data + plane * job.index_planes.src;
        do {
            int64_t place = 0;
            for (int a = first; a < row; a++)
                place += at[a] * w->plan->axis[a].forward.stride * w->plan->axis[a].weight;
            r.cells = job.b.data + plane * job.planes.src + place * job.b.pixel_bytes;
            r.first_index = job.b.start + place;
            if (!w->kernels->scatter_compare[job.type](&r)) fail(w, FP_STRAY_INDEX, 0);
            spend(w, r.pixels * r.channels);
            r.values += r.pixels * job.b.pixel_bytes, r.indices += r.pixels * r.channels * r.index_size;
        } while (advance(at + first, extents + first, row - first));
    }
    for (int a = first; a <= row; a++) clear_rest(w, job.result, a, extents[a].extent);
    return job.result;
}

METHOD(scatter_compare, INDEXED, .applies = fits, .fallback = &scatter_method, .pays = pays);
