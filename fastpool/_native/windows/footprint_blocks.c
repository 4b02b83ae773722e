/* Cuts a tile of footprints into padded blocks, and a block's windows into flat bands. */
#include "engine/footprints.h"

#define MOST_PADDING 8    /* times a block's inputs and outputs, that it may hold with its padding */
#define SMALL_BLOCK 65536 /* elements, that may be nearly all padding */
#define BAND_OVER_SPAN 4  /* a band is this many times longer than its runs, whose reach it computes too */

/* The axis along which padding adds the most, if the block is mostly padding; else -1. */
static int most_padded_axis(const worker *w, const slice *slices) {
    double padded = 1;
    double inputs = 1;
    double outputs = 1;
    double worst = 1;
    int axis = -1;
    FOR_AXES (a, w) {
        const double own = (double)padded_extent(&slices[a]);
        const double real = (double)(slices[a].high - slices[a].low);
        padded *= own;
        inputs *= real;
        outputs *= (double)slices[a].count;
        if (own / real <= worst) continue;
        worst = own / real;
        axis = a;
    }
    const double small = w->plan->tuning.small_tiles ? 0 : SMALL_BLOCK;
    return padded > MOST_PADDING * (inputs + outputs) + small ? axis : -1;
}

/* -1 if the block may stay whole. */
static int axis_to_cut(const worker *w, const slice *slices, const int64_t *most_outputs) {
    if (!have_inputs(w, slices)) return -1;
    FOR_AXES (a, w)
        if (most_outputs && slices[a].count > most_outputs[a]) return a;
    return most_padded_axis(w, slices);
}

static padded_block block_of(worker *w, const slice *slices, box inputs, box results) {
    if (!have_inputs(w, slices)) return (padded_block){.slices = slices, .results = results};
    padded_block block = new_padded_block(w, slices, inputs, results);
    block.runs = list_tap_runs(w, slices, block.steps);
    return block;
}

void visit_footprint_blocks(worker *w, const slice *slices, box inputs, box results, const int64_t *most_outputs,
                            footprint_visitor *visit, const void *job) {
    const scratch_mark mark = w->scratch;
    const int a = axis_to_cut(w, slices, most_outputs);
    if (a < 0) {
        const padded_block block = block_of(w, slices, inputs, results);
        visit(w, &block, job);
        w->scratch = mark;
        return;
    }
    const slice whole = slices[a];
    const int64_t edges[] = {0, whole.count / 2, whole.count};
    for (int i = 0; i < 2; i++) {
        slice *const half = copy_slices(w, slices);
        narrow_slice(&half[a], whole.first + edges[i], edges[i + 1] - edges[i]);
        const int64_t length = max(half[a].high - half[a].low, 0);
        const box own_inputs = part_along(w, inputs, a, length ? half[a].low - whole.low : 0, length);
        const box own_results = part_along(w, results, a, edges[i], half[a].count);
        visit_footprint_blocks(w, half, own_inputs, own_results, most_outputs, visit, job);
        w->scratch = mark;
    }
}

/* The windows of a flat run with these outputs. */
static int64_t flat_count(const worker *w, const dim *outputs, int from_axis) {
    int64_t count = 1;
    for (int a = from_axis; a < w->rank; a++) count += (outputs[a].extent - 1) * outputs[a].step;
    return count;
}

/* The outermost axis of a band. It takes in short lines, unless most windows between them would be unwanted. */
static int band_axis(const worker *w, const padded_block *block, const dim *outputs, int64_t windows) {
    int a = block->runs.axis;
    while (a > 0) {
        const int64_t line = flat_count(w, outputs, a);
        const bool is_dense = outputs[a - 1].extent == 1 || 2 * line >= outputs[a - 1].step;
        if (2 * line > windows || !is_dense) break;
        a--;
    }
    return a;
}

void visit_bands(worker *w, const padded_block *block, int64_t windows, band_visitor *visit, const void *job) {
    dim *const all = dims_of(w, block->slices, OUTPUTS);
    FOR_AXES (a, w) all[a].step = all[a].extent > 1 ? block->steps[a] * block->slices[a].window->stride : 0;
    const int axis = band_axis(w, block, all, windows);
    const int64_t reach = block->runs.run->length * block->runs.step;
    const int64_t height = ceil_div(max(windows, BAND_OVER_SPAN * reach), max(all[axis].step, 1));

    dim *const bands = with_extent(w, all, axis, ceil_div(all[axis].extent, height));
    dim *const outputs = copy_dims(w, all);
    int64_t *const number = origin(w);
    int64_t *const at = origin(w);
    const scratch_mark mark = w->scratch;
    do {
        flat_band band = {.at = at, .dim = outputs};
        for (int a = 0; a <= axis; a++) {
            at[a] = a == axis ? number[a] * height : number[a];
            outputs[a].extent = a == axis ? min(height, all[a].extent - at[a]) : 1;
            band.first += at[a] * all[a].step;
        }
        band.count = flat_count(w, outputs, axis);
        visit(w, block, band, job);
        w->scratch = mark;
    } while (advance(number, bands, axis + 1));
}

box outputs_in_run(worker *w, flat_band band, box run) {
    dim *const dims = copy_dims(w, band.dim);
    FOR_AXES (a, w) dims[a].step *= size_of(run.type);
    run.dim = dims;
    return run;
}

box outputs_in_block(worker *w, flat_band band, box outputs) {
    FOR_AXES (a, w)
        if (band.dim[a].extent < outputs.dim[a].extent)
            outputs = part_along(w, outputs, a, band.at[a], band.dim[a].extent);
    return outputs;
}
