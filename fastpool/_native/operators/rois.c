/* Pooling of regions of interest. A region is a weighted pass along its image's rows, and one along the columns. */
#include <float.h>

#include "engine/operators.h"
#include "engine/regions.h"
#include "engine/thresholds.h"

typedef struct {
    fp_roi roi;
    int axis[2];
    reduction r;
    bool *has_zero[2];
    bool is_halved; /* its pixels are taken at half their size, in float64 */
} region;

/* The side along which the region has the most pixels for each bin; -1 if it fits in scratch as it is. */
static int side_to_cut(const worker *w, const region *g, const slice *slices) {
    double bytes = size_of(g->r.acc);
    double most = 1;
    int side = -1;
    FOR_AXES (a, w) bytes *= (double)max(slices[a].high - slices[a].low, slices[a].count);
    for (int i = 0; i < 2; i++) {
        const slice *s = &slices[g->axis[i]];
        const double each = (double)(s->high - s->low) / (double)s->count;
        if (each > most) {
            most = each;
            side = i;
        }
    }
    return bytes > budget_of(&w->plan->tuning).most / 2 ? side : -1;
}

static box halved(worker *w, box pixels) {
    const box halves = new_floats(w, pixels, FP_F64);
    const int64_t count = volume(w, halves.dim, 0);
    for (int64_t i = 0; i < count; i++) ((double *)halves.data)[i] /= 2;
    return halves;
}

/* A bin's weights add up to 1 at most, so only their rounding can take it past the type's largest number. */
static box doubled(worker *w, box halves, fp_type type) {
    const box bins = gathered(w, halves);
    const double most = (type == FP_F64 ? DBL_MAX : FLT_MAX) / 2;
    double *const x = (double *)bins.data;
    const int64_t count = volume(w, bins.dim, 0);
    for (int64_t i = 0; i < count; i++) x[i] = 2 * (isfinite(x[i]) && fabs(x[i]) > most ? copysign(most, x[i]) : x[i]);
    return bins;
}

static box pool_region(worker *w, const region *g, slice *slices, const box *target) {
    const int side = side_to_cut(w, g, slices);
    if (side < 0) {
        box b = source_box(w, slices);
        if (RARELY(g->is_halved)) b = halved(w, b);
        for (int i = 0; i < 2; i++) {
            const weighted_windows bins = list_bins(w, g->roi.side[i], &slices[g->axis[i]], g->has_zero[i]);
            b = weigh_axis(w, g->r.op, g->r.acc, b, g->axis[i], bins, i ? target : NULL);
        }
        return b;
    }
    slice *const cut = &slices[g->axis[side]];
    const slice whole = *cut;
    const box total = new_box(w, dims_of(w, slices, OUTPUTS), g->r.acc);
    const scratch_mark mark = w->scratch;
    cut->high = (whole.low + whole.high) / 2;
    copy_box(w, total, pool_region(w, g, slices, NULL));
    w->scratch = mark;
    cut->low = cut->high;
    cut->high = whole.high;
    merge(w, &g->r, slices, total, pool_region(w, g, slices, NULL));
    w->scratch = mark;
    *cut = whole;
    return total;
}

/* Lets a 0 compete in the bins that have one. */
static box with_zeros(worker *w, const region *g, const slice *slices, box maxima) {
    box floors = {0};
    for (int i = 0; i < 2; i++) {
        const int a = g->axis[i];
        for (int64_t o = 0; o < slices[a].count; o++) {
            if (!g->has_zero[i][o]) continue;
            if (!floors.data) {
                floors = new_box(w, maxima.dim, maxima.type);
                fill_box(w, floors, lowest_bits(maxima.type));
            }
            const scratch_mark mark = w->scratch;
            box bins = floors;
            bins.dim = with_extent(w, floors.dim, a, 1);
            bins.data += o * floors.dim[a].step;
            fill_box(w, bins, 0);
            w->scratch = mark;
        }
    }
    if (!floors.data) return maxima;
    merge(w, &g->r, slices, floors, maxima.in_place ? gathered(w, maxima) : maxima);
    return floors;
}

/* Pools the k-th region, of which `own` has the tile's bins and channels. */
static void pool_roi(worker *w, slice *own, int64_t k, box out, bool is_halved) {
    const uint64_t sides = w->plan->pooled ^ 1;
    region g = {roi_at(w, k), .axis = {first_of(sides), last_of(sides)}, .r = planned_reduction(w),
                .is_halved = is_halved};
    if (is_halved) g.r.acc = FP_F64;
    const int64_t image = (int64_t)g.roi.image;
    *own = (slice){own->window, .first = k, .count = 1, .low = image, .high = image + 1};
    for (int i = 0; i < 2; i++) {
        slice *const s = &own[g.axis[i]];
        const range pixels = pixels_under(w, g.roi.side[i], s);
        s->low = pixels.first;
        s->high = pixels.last;
        g.has_zero[i] = memset(take(w, s->count), 0, s->count);
    }
    box results = pool_region(w, &g, own, &out);
    if (g.r.op == OP_MAX) results = with_zeros(w, &g, own, results);
    if (is_halved) results = doubled(w, results, out.type);
    deliver(w, out, results);
}

static void pool_rois(worker *w, const slice *slices, box results, bool are_halved) {
    results.dim = with_extent(w, results.dim, 0, 1);
    const scratch_mark mark = w->scratch;
    for (int64_t k = slices->first; k < slices->first + slices->count; k++) {
        pool_roi(w, copy_slices(w, slices), k, results, are_halved);
        results.data += results.dim->step;
        w->scratch = mark;
    }
}

static reduced compute(worker *w, slice *slices) {
    pool_rois(w, slices, result_box(w, slices), false);
    return delivered;
}

static void redo(worker *w, const output_plan *o, slice *slices, box results) {
    (void)o;
    ran(w, ID_shrunk_sums);
    pool_rois(w, slices, results, true);
}

static state region_state(const call_facts *f, reduce_op op) {
    return (state){VALUES, op, f->data == FP_F64 ? FP_F64 : FP_F32, .source = f->data, .reduce = compute};
}

static state choose_sums(output_plan *o, const call_facts *f) {
    if (!is_half(f->data)) o->redo = redo;
    return region_state(f, OP_SUM);
}

static state choose_maxima(output_plan *o, const call_facts *f) {
    (void)o;
    return region_state(f, OP_MAX);
}

static state choose_pixel_maxima(output_plan *o, const call_facts *f) {
    state s = choose_maxima(o, f);
    s.whole_pixels = true;
    return s;
}

STATISTIC(roi_pool, .choose = choose_pixel_maxima);
STATISTIC(roi_align, .choose = choose_sums);
/* ONNX's: the largest term of any sample's interpolation. */
STATISTIC(roi_align_max, .choose = choose_maxima);
