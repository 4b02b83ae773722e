/* Tiles of regions of interest. A region is a weighted pass along its image's rows, and one along the columns. */
#include "engine/ops.h"
#include "engine/regions.h"

typedef struct {
    fp_roi roi;
    int axis[2];
    reduction r;
    bool *has_zero[2];
} region;

/* Of the side along which the region has the most pixels for each bin; -1 if it fits in scratch as it is. */
static int side_to_cut(const worker *w, const region *g, const slice *slices) {
    double bytes = size_of(g->r.acc), most = 1;
    int side = -1;
    FOR_AXES (a, w) bytes *= (double)max(slices[a].high - slices[a].low, slices[a].count);
    for (int i = 0; i < 2; i++) {
        const slice *s = &slices[g->axis[i]];
        const double each = (double)(s->high - s->low) / (double)s->count;
        if (each > most) most = each, side = i;
    }
    return bytes > budget_of(&w->plan->tuning).most / 2 ? side : -1;
}

static box pool_region(worker *w, const region *g, slice *slices, const box *target) {
    const int side = side_to_cut(w, g, slices);
    if (side < 0) {
        box b = input_box(w, FP_FIRST, slices, INPUTS);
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
    w->scratch = mark, cut->low = cut->high, cut->high = whole.high;
    merge(w, &g->r, slices, total, pool_region(w, g, slices, NULL));
    return w->scratch = mark, *cut = whole, total;
}

/* Lets a 0 compete in the bins that have one. */
static box with_zeros(worker *w, const region *g, const slice *slices, box maxima) {
    box floors = {0};
    for (int i = 0; i < 2; i++) {
        const int a = g->axis[i];
        for (int64_t o = 0; o < slices[a].count; o++) {
            if (!g->has_zero[i][o]) continue;
            if (!floors.data) fill_box(w, floors = new_box(w, maxima.dim, maxima.type), lowest_bits(maxima.type));
            const scratch_mark mark = w->scratch;
            box bins = floors;
            bins.dim = with_extent(w, floors.dim, a, 1), bins.data += o * floors.dim[a].step;
            fill_box(w, bins, 0), w->scratch = mark;
        }
    }
    if (!floors.data) return maxima;
    return merge(w, &g->r, slices, floors, maxima.in_place ? gathered(w, maxima) : maxima), floors;
}

void roi_tile(worker *w, slice *slices) {
    if (w->plan->reduction.backward) return roi_gradient_tile(w, slices);
    const uint64_t sides = w->plan->pooled ^ 1;
    region g = {.axis = {first_of(sides), last_of(sides)}, .r = {.op = w->numerics->op, .acc = w->numerics->acc}};
    slice *const own = TAKE(w, slice, w->rank);
    const scratch_mark mark = w->scratch;
    for (int64_t k = slices->first; k < slices->first + slices->count; k++, w->scratch = mark) {
        g.roi = roi_at(w, k), memcpy(own, slices, w->rank * sizeof(slice));
        own->first = k, own->count = 1, own->low = (int64_t)g.roi.image, own->high = own->low + 1;
        for (int i = 0; i < 2; i++) {
            slice *const s = &own[g.axis[i]];
            const range pixels = pixels_under(w, g.roi.side[i], s);
            s->low = pixels.first, s->high = pixels.last, g.has_zero[i] = memset(take(w, s->count), 0, s->count);
        }
        const box out = operand_box(w, FP_RESULT, own, OUTPUTS);
        box results = pool_region(w, &g, own, &out);
        if (g.r.op == OP_MAX) results = with_zeros(w, &g, own, results);
        deliver(w, out, results);
    }
}
