/* Lays out a block's inputs amid their padding. */
#include "engine/padded_blocks.h"

padded_block new_padded_block(worker *w, const slice *slices, box inputs, box results) {
    dim *const padded = TAKE(w, dim, w->rank);
    ptrdiff_t *const steps = TAKE(w, ptrdiff_t, w->rank);
    padded_block block = {.slices = slices, .inputs = inputs, .results = results, .padded = padded, .steps = steps};
    ptrdiff_t step = 1;
    for (int a = w->rank - 1; a >= 0; a--) {
        padded[a] = (dim){padded_extent(&slices[a]), 0};
        block.has_padding |= padded[a].extent > inputs.dim[a].extent;
        steps[a] = step;
        step *= padded[a].extent;
    }
    return block;
}

tap_runs runs_of_box(worker *w, const padded_block *block) {
    const int row = w->plan->row;
    dim *const lines = TAKE(w, dim, w->rank);
    FOR_AXES (a, w) lines[a] = (dim){lattice_of(&block->slices[a]).taps, block->steps[a]};
    const int64_t length = lines[row].extent;
    lines[row].extent = 1;
    const int64_t count = volume(w, lines, 0);
    const tap_runs runs = {TAKE(w, tap_run, count), count, count * length, row, block->steps[row]};
    tap_run *run = runs.run;
    int64_t *const at = origin(w);
    do {
        *run = (tap_run){0, length};
        FOR_AXES (a, w) run->offset += at[a] * lines[a].step;
        run++;
    } while (advance(at, lines, w->rank));
    return runs;
}

void pad_inputs(worker *w, const padded_block *block, box padded, box real, uint64_t bits) {
    if (block->has_padding) fill_scratch(w, padded, bits);
    FOR_EACH (a, w->plan->pooled)
        padded = part_along(w, padded, (int)a, lattice_of(&block->slices[a]).lead, real.dim[a].extent);
    deliver(w, padded, real);
}

ptrdiff_t window_start(const worker *w, const padded_block *block, const int64_t *output) {
    ptrdiff_t start = 0;
    FOR_AXES (a, w) start += output[a] * block->slices[a].window->stride * block->steps[a];
    return start;
}
