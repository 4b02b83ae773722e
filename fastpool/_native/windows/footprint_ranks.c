/* Quantiles and modes over a footprint: by a sorting network for few taps, else by sliding over ordinals with the ends
 * of each run, or where windows share too little for that, by selecting in each. Padding is a missing tap. */
#include "engine/footprints.h"
#include "engine/method.h"
#include "engine/ranks.h"

#define BAND_BYTES 16384  /* of keys, which pay for listing a network */
#define LEAST_BLOCK 1024  /* outputs that pay for a sliding block's set-up */
#define BLOCK_SPANS 3     /* the most that such a block is longer than a window; in a larger one its taps are sparser */
#define UNSORTED_SPANS 16 /* the same for modes of bytes, where long lines save first windows */

static uint64_t missing_key_of(const padded_block *block) { return highest_bits(block->results.type); }

static box block_keys(worker *w, const padded_block *block) {
    return keys_of(w, fit_for_kernels(w, block->inputs, false), block->results.type);
}

static box padded_keys(worker *w, const padded_block *block) {
    const box padded = new_box(w, block->padded, block->results.type);
    pad_inputs(w, block, padded, block_keys(w, block), missing_key_of(block));
    return padded;
}

/* The offset of each tap, in bytes. */
static const ptrdiff_t *list_taps(worker *w, tap_runs runs, int size) {
    ptrdiff_t *const offsets = TAKE(w, ptrdiff_t, runs.taps);
    ptrdiff_t *next = offsets;
    for (const tap_run *run = runs.run; run < runs.run + runs.count; run++)
        for (int64_t j = 0; j < run->length; j++) *next++ = (run->offset + j * runs.step) * size;
    return offsets;
}

/* Each window's real taps, in the keys' type. No box unless they must tell padding from the highest key. */
static box real_taps(worker *w, const padded_block *block, fp_type type) {
    if (!block->has_padding || skips_values(w->plan->missing)) return (box){0};
    const box counts = count_footprint_taps(w, block->slices, FP_F64);
    return converted(w, converted(w, counts, type == FP_I64 ? FP_I64 : FP_I32), type);
}

typedef struct {
    box keys, counts;
    const ptrdiff_t *offsets;
} network_job;

static void sort_band(worker *w, const padded_block *block, flat_band band, const void *given) {
    const network_job *const job = given;
    const fp_type type = job->keys.type;
    const dim *const flat = run_box(w, NULL, type, band.count).dim;
    const int64_t planes = key_planes(&w->plan->wanted);
    const box sorted = new_planes(w, run_box(w, NULL, type, max(band.count, w->vector_bytes)).dim, type, planes);
    box counts = {0};
    if (job->counts.data) {
        counts = new_box(w, flat, type);
        copy_box(w, outputs_in_run(w, band, counts), outputs_in_block(w, band, job->counts));
    }
    const char *const src = job->keys.data + band.first * size_of(type);
    const sweep line = one_line(sorted.data, src, band.count, (int)block->runs.taps, job->offsets);
    sort_sweep(w, &line, sorted.plane_step, counts.data, type);
    const box from = outputs_in_run(w, band, sorted);
    const box to = outputs_in_block(w, band, block->results);
    for (int64_t plane = 0; plane < planes; plane++) copy_box(w, plane_of(to, plane), plane_of(from, plane));
}

static void sort_block(worker *w, const padded_block *block) {
    const fp_type type = block->results.type;
    const network_job job = {padded_keys(w, block), real_taps(w, block, type),
                             list_taps(w, block->runs, size_of(type))};
    visit_bands(w, block, BAND_BYTES / size_of(type), sort_band, &job);
    ran(w, ID_sort_direct);
}

INLINE void gather_taps(int size, char *dst, const char *src, const ptrdiff_t *offsets, int64_t taps) {
    for (int64_t j = 0; j < taps; j++) memcpy(dst + j * size, src + offsets[j], size);
}

static void select_block(worker *w, const padded_block *block) {
    const int size = size_of(block->results.type);
    const box keys = padded_keys(w, block);
    const box counts = real_taps(w, block, FP_I64);
    const ptrdiff_t *const offsets = list_taps(w, block->runs, size);
    const key_list taps = {take(w, block->runs.taps * size + SLACK), block->runs.taps, size};
    selection how = new_selection(w);
    int64_t *const at = origin(w);
    do {
        WITH_SIZE(size, gather_taps, taps.data, keys.data + window_start(w, block, at) * size, offsets, taps.count);
        const int64_t valid = counts.data ? read_signed(8, address(counts, at, w->rank)) : valid_keys(w, taps);
        select_keys(w, &how, taps, valid, address(block->results, at, w->rank), block->results.plane_step);
    } while (advance(at, block->results.dim, w->rank));
    ran(w, ID_select);
}

static void slide_block(worker *w, const padded_block *block) {
    const box results = block->results;
    const int size = size_of(results.type);
    dim *const result_dims = copy_dims(w, results.dim);
    FOR_AXES (a, w) result_dims[a].step /= size;
    const sliding_block b = {
        .src = block_keys(w, block), .to = {results.data, results.plane_step, .size = size}, .results = result_dims};
    slide_over_keys(w, by_runs(b, block));
    ran(w, ID_slide);
}

/* The cycles for each result of a tile, by each way. */
typedef struct {
    double network, sliding, selecting;
} rank_costs;

static rank_costs costs_of(const worker *w, const padded_block *tile, const int64_t *most_outputs) {
    const tap_runs runs = tile->runs;
    const pass p = pass_over(w->plan, tile->slices, w->plan->pooled, OP_MIN, tile->results.type);
    double outputs = 1;
    double inputs = 1;
    FOR_AXES (a, w) {
        const fp_window phase = first_phase(&tile->slices[a]);
        const int64_t count = min(phase.count, most_outputs[a]);
        outputs *= (double)count;
        inputs *= (double)inputs_of(&phase, count);
    }
    const fp_window along = first_phase(&tile->slices[runs.axis]);
    const double line_results = (double)min(along.count, most_outputs[runs.axis]);
    const line_of_runs line = {(double)runs.count, (double)runs.taps, line_results, (double)along.stride,
                               .is_contiguous = runs.axis == w->plan->row};
    const sliding_work sliding = {inputs, outputs, moved_by_runs(line), line};
    const slice *const row = &tile->slices[w->plan->row];
    const double flat_run = ((double)(row->count - 1) * (double)row->window->stride + 1) * (double)p.pixel;
    const double unwanted = flat_run / ((double)row->count * (double)p.pixel);
    const bool fits_network = runs.taps <= min(NETWORK_TAPS, highest_bits(p.acc));
    return (rank_costs){fits_network ? unwanted * network_cost(&p, (double)runs.taps, flat_run) : INFINITY,
                        inputs < MOST_KEYS ? sliding_cost(w->plan, sliding) : INFINITY,
                        selecting_cost(w->plan, (double)runs.taps)};
}

/* The most outputs of one phase that a sliding block has. */
static const int64_t *sliding_extents(worker *w, const slice *slices) {
    int64_t *const extents = TAKE(w, int64_t, w->rank);
    const int axes = count_of(w->plan->pooled);
    const double least = w->plan->tuning.small_tiles ? 1 : pow(LEAST_BLOCK, 1.0 / axes);
    const double spans = !may_sort(w->plan) ? UNSORTED_SPANS : axes > 2 ? 2 : BLOCK_SPANS;
    FOR_AXES (a, w) {
        const fp_window v = first_phase(&slices[a]);
        const double reach = fmax(spans * (double)span_of(&v), 2 * least);
        extents[a] = w->plan->pooled & BIT(a) ? (int64_t)ceil(reach / (double)v.stride) : 1;
    }
    return extents;
}

static void slide_unless_empty(worker *w, const padded_block *block, const void *job) {
    (void)job;
    if (block->runs.count)
        slide_block(w, block);
    else
        fill_with_missing_keys(w, block->results);
}

/* The phases of a dilation share no taps, so each is sorted and slides apart. */
static void slide_phases(worker *w, const padded_block *block, const int64_t *extents) {
    dim *const phases = copy_dims(w, block->results.dim);
    FOR_AXES (a, w) phases[a].extent = min(period_of(block->slices[a].window), block->slices[a].count);
    dim *const input_dims = TAKE(w, dim, w->rank);
    dim *const result_dims = TAKE(w, dim, w->rank);
    fp_window *const windows = TAKE(w, fp_window, w->rank);
    slice *const slices = TAKE(w, slice, w->rank);
    int64_t *const at = origin(w);
    do {
        box inputs = block->inputs;
        box results = block->results;
        results.data = address(results, at, w->rank);
        FOR_AXES (a, w) {
            int64_t first_tap;
            windows[a] = phase_of(&block->slices[a], at[a], &first_tap);
            slices[a] = (slice){.window = &windows[a]};
            aim(&slices[a], 0, windows[a].count);
            const int64_t dilation = block->slices[a].window->dilation;
            const int64_t length = max(slices[a].high - slices[a].low, 0);
            if (length) inputs.data += (first_tap + slices[a].low * dilation) * inputs.dim[a].step;
            input_dims[a] = (dim){length, inputs.dim[a].step * (length > 1 ? dilation : 1)};
            result_dims[a] = (dim){windows[a].count, results.dim[a].step * phases[a].extent};
        }
        inputs.dim = input_dims;
        results.dim = result_dims;
        visit_footprint_blocks(w, slices, inputs, results, extents, slide_unless_empty, NULL);
    } while (advance(at, phases, w->rank));
}

static void rank_block(worker *w, const padded_block *block, const void *job) {
    (void)job;
    if (!block->runs.count) {
        fill_with_missing_keys(w, block->results);
        return;
    }
    const int64_t *const extents = sliding_extents(w, block->slices);
    const rank_costs costs = costs_of(w, block, extents);
    const double network = tuned_cost(w->plan, ID_sort_direct, costs.network);
    const double sliding = tuned_cost(w->plan, ID_slide, costs.sliding);
    const double selecting = tuned_cost(w->plan, ID_select, costs.selecting);
    if (network <= fmin(sliding, selecting))
        sort_block(w, block);
    else if (sliding <= selecting)
        slide_phases(w, block, extents);
    else
        select_block(w, block);
}

box rank_footprints(worker *w, const slice *slices, box elements) {
    const box keys = new_planes(w, dims_of(w, slices, OUTPUTS), w->plan->state.acc, key_planes(&w->plan->wanted));
    visit_footprint_blocks(w, slices, elements, keys, NULL, rank_block, NULL);
    return keys;
}
