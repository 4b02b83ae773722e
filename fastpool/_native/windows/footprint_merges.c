/* Any state that can be merged, over a footprint, in time that follows its runs. Nothing is subtracted.
 *
 * Think of the runs as pushed against one wall, the longest at the bottom. The j-th column of that pile has a tap of
 * each run that is longer than j, so each column is the next one and some more runs. A *column* is kept for every
 * element of a flat band, and takes in the runs' first taps from the longest to the shortest. A window is then the
 * merge of the j-th column at its j-th element, for each j. So it costs a load for each run and each column. */
#include "engine/footprints.h"
#include "engine/method.h"
#include "engine/moments.h"

#define BAND_BYTES 16384 /* of a column's states, which stay in the first cache with the results */
#define MOST_RUNS 128    /* that a float sum adds one to another */
#define FEW_COLUMNS 8    /* equal ones that are loaded one by one; more are merged in groups first */
#define GROUP 4

typedef struct {
    const reduction *r;
    box padded;
} merging;

/* The states from so many elements on. */
static box from_element(box states, ptrdiff_t first) {
    states.data += first * size_of(states.type);
    if (states.indices) states.indices += first * states.index_size;
    return states;
}

static box new_run_of_states(worker *w, const reduction *r, int64_t count) {
    return new_states_like(w, r, run_box(w, NULL, r->acc, count).dim);
}

static void merge_values(worker *w, const reduction *r, box dst, box src, listed_taps taps, int64_t count) {
    ptrdiff_t offsets[MOST_RUNS + 1];
    offsets[0] = (ptrdiff_t)((uintptr_t)dst.data - (uintptr_t)src.data);
    memcpy(offsets + taps.extends, taps.offsets, taps.count * sizeof(ptrdiff_t));
    sweep line = one_line(dst.data, src.data, count, taps.count + taps.extends, offsets);
    apply_direct(w->kernels->reducers[r->op][r->acc][r->acc], &line);
}

static void merge_winners(worker *w, box dst, box src, listed_taps taps, int64_t count) {
    for (int j = 0; j < taps.count; j++) {
        const char *const values = src.data + taps.offsets[j];
        const char *const indices = src.indices + taps.offsets[j];
        if (j || taps.extends) {
            w->kernels->merge_argmax[dst.type](dst.data, dst.indices, values, indices, count);
        } else {
            memcpy(dst.data, values, count * size_of(dst.type));
            memcpy(dst.indices, indices, count * size_of(dst.type));
        }
    }
}

/* Writes the merge of the taps, at those offsets in elements, to a run of `dst`. If it `extends` that, its own states
 * are one more. Both are overstepped to a whole vector. */
static void merge_taps(worker *w, const reduction *r, box dst, box src, const ptrdiff_t *offsets, int taps,
                       int64_t count, bool extends) {
    ptrdiff_t in_bytes[MOST_RUNS];
    for (int j = 0; j < taps; j++) in_bytes[j] = offsets[j] * size_of(src.type);
    const listed_taps listed = {in_bytes, taps, extends};
    const int lanes = w->vector_bytes / size_of(r->acc);
    count = round_up(count, lanes);
    if (r->kind == VALUES) {
        merge_values(w, r, dst, src, listed, count);
    } else if (r->kind == ARGMAX) {
        merge_winners(w, dst, src, listed, count);
    } else {
        moment_lines l = lines_between(dst, src, 0, count, (variance_rule){0});
        prepare_lines(w, &l, w->kernels->moments)->of_taps(&l, &listed);
    }
    spend(w, taps * (count / lanes));
}

/* Merges so many taps of `src`, `step` elements apart, into `dst`. */
static void merge_steps(worker *w, const reduction *r, box dst, box src, ptrdiff_t step, int taps, int64_t count,
                        bool extends) {
    ptrdiff_t offsets[FEW_COLUMNS];
    for (int j = 0; j < taps; j++) offsets[j] = j * step;
    merge_taps(w, r, dst, src, offsets, taps, count, extends);
}

/* Merges so many equal columns into the windows, in time that follows the logarithm of their count. */
static void merge_columns(worker *w, const reduction *r, box windows, box column, ptrdiff_t step, int64_t columns,
                          int64_t count, bool extends) {
    const scratch_mark mark = w->scratch;
    while (columns > FEW_COLUMNS) {
        const int odd = (int)(columns % GROUP);
        if (odd) {
            merge_steps(w, r, windows, column, step, odd, count, extends);
            extends = true;
        }
        columns /= GROUP;
        const int64_t reach = count + (columns - 1) * GROUP * step;
        const box grouped = new_run_of_states(w, r, reach);
        merge_steps(w, r, grouped, from_element(column, odd * step), step, GROUP, reach, false);
        column = grouped;
        step *= GROUP;
    }
    merge_steps(w, r, windows, column, step, (int)columns, count, extends);
    w->scratch = mark;
}

/* Writes the windows of these runs. */
static void merge_few_runs(worker *w, const reduction *r, box windows, box inputs, tap_runs runs, int64_t count) {
    const box column = new_run_of_states(w, r, count + (runs.run->length - 1) * runs.step);
    ptrdiff_t offsets[MOST_RUNS];
    for (int64_t done = 0; done < runs.count;) {
        const int64_t length = runs.run[done].length;
        const bool is_first = done == 0;
        int taps = 0;
        while (done < runs.count && runs.run[done].length == length) offsets[taps++] = runs.run[done++].offset;
        if (is_first && length == 1) { /* the one column is the windows */
            merge_taps(w, r, windows, inputs, offsets, taps, count, false);
            return;
        }
        merge_taps(w, r, column, inputs, offsets, taps, count + (length - 1) * runs.step, !is_first);
        const int64_t next = done < runs.count ? runs.run[done].length : 0;
        const box columns = from_element(column, next * runs.step);
        merge_columns(w, r, windows, columns, runs.step, length - next, count, !is_first);
    }
}

/* Halves very many runs, which keeps the error of a float sum logarithmic. */
static void merge_runs(worker *w, const reduction *r, box windows, box inputs, tap_runs runs, int64_t count) {
    const scratch_mark mark = w->scratch;
    if (runs.count <= (w->plan->tuning.small_tiles ? 3 : MOST_RUNS)) {
        merge_few_runs(w, r, windows, inputs, runs, count);
    } else {
        tap_runs shorter = runs;
        runs.count /= 2;
        shorter.run += runs.count;
        shorter.count -= runs.count;
        merge_runs(w, r, windows, inputs, runs, count);
        const box others = new_run_of_states(w, r, count);
        merge_runs(w, r, others, inputs, shorter, count);
        merge_steps(w, r, windows, others, 0, 1, count, true);
    }
    w->scratch = mark;
}

static void merge_band(worker *w, const padded_block *block, flat_band band, const void *given) {
    const merging *const job = given;
    const box windows = new_run_of_states(w, job->r, band.count);
    merge_runs(w, job->r, windows, from_element(job->padded, band.first), block->runs, band.count);
    copy_states(w, job->r, outputs_in_block(w, band, block->results), outputs_in_run(w, band, windows));
}

/* Padding is a missing sample. An infinity then stands for a NaN that isn't missing. */
static box padded_samples(worker *w, const padded_block *block) {
    box samples = block->inputs;
    const bool omits = omits_nan(samples.type);
    samples.type = size_of(samples.type) == 4 ? FP_F32 : FP_F64;
    if (block->has_padding && !omits) samples = with_infinite_nans(w, samples);
    box padded = new_box(w, block->padded, samples.type);
    pad_inputs(w, block, padded, samples, all_bits(samples.type));
    if (block->has_padding || omits) padded.type = samples.type == FP_F32 ? FP_F32_NAN_AS_0 : FP_F64_NAN_AS_0;
    return padded;
}

/* The block's inputs, amid states of no taps. */
static box padded_states(worker *w, const reduction *r, const padded_block *block) {
    if (r->kind == MOMENTS && !holds_moments(block->inputs)) return padded_samples(w, block);
    const box padded = new_states_like(w, r, block->padded);
    for (int plane = 0; plane < max(padded.planes, 1); plane++)
        pad_inputs(w, block, plane_of(padded, plane), plane_of(block->inputs, plane), neutral_bits(r->op, r->acc));
    if (r->kind == ARGMAX) {
        const fp_type type = signed_of(size_of(r->acc));
        pad_inputs(w, block, indices_of(padded, type), positions_of(w, block->slices, type), UINT64_MAX);
    }
    return padded;
}

static void merge_block(worker *w, const padded_block *block, const void *given) {
    const reduction *const r = given;
    if (!block->runs.count) {
        copy_states(w, r, block->results, empty_states(w, r, block->slices));
        return;
    }
    const merging job = {r, padded_states(w, r, block)};
    const int arrays = r->kind == MOMENTS ? moment_planes(w) : r->kind == ARGMAX ? 2 : 1;
    const int64_t bytes = w->plan->tuning.small_tiles ? 256 : BAND_BYTES;
    visit_bands(w, block, bytes / (arrays * size_of(r->acc)), merge_band, &job);
}

box merge_footprints(worker *w, const reduction *r, const slice *slices, const destination *to, bool partial) {
    (void)partial;
    const box results = states_in(w, r, slices, to);
    const scratch_mark mark = w->scratch;
    visit_footprint_blocks(w, slices, r->fetch(w, r, slices), results, NULL, merge_block, r);
    w->scratch = mark;
    ran(w, ID_footprint_runs);
    return results;
}
