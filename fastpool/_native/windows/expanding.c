/* Expanding windows: a long row of boxes that all start at its first input. A method would put a margin as long as the
 * row in front of it. Instead each block of windows reduces only its own inputs, and is merged with the last result
 * before it. */
#include "engine/boxed.h"

#define LEAST_BLOCK 8192 /* windows, whose inputs and margin stay in the cache */
#define MOST_BLOCKS 64   /* that a float sum adds one to another. Longer blocks are cut again. */

static int64_t last_start(const slice *row) {
    return (row->first + row->count - 1) * row->window->stride - row->window->before;
}

bool are_expanding(const worker *w, const reduction *r, const slice *slices) {
    const state_plan *const plan = w->plan;
    const slice *const row = &slices[plan->row];
    if (row->count < 4 * LEAST_BLOCK || r->kind != VALUES || plan->pooled != BIT(plan->row)) return false;
    if (!plan->pass->needs.pads_rows || row->window->kind != FP_REGULAR || row->window->dilation > 1) return false;
    return last_start(row) <= row->low;
}

/* One result along the row, so many times over. */
static box repeated(worker *w, box results, int64_t at, int64_t count) {
    box one = part_along(w, results, w->plan->row, at, count);
    dim *const dims = copy_dims(w, one.dim);
    dims[w->plan->row].step = 0;
    one.dim = dims;
    one.roomy = false;
    return one;
}

box walk_expanding(worker *w, const reduction *r, slice *slices, const destination *to, walker *walk_block) {
    const box results = states_in(w, r, slices, to);
    slice *const row = &slices[w->plan->row];
    const slice whole = *row;
    const int64_t block = max(LEAST_BLOCK, ceil_div(whole.count, MOST_BLOCKS));
    const scratch_mark mark = w->scratch;
    int64_t low = whole.low;
    for (int64_t done = 0; done < whole.count; done += block) {
        row->first = whole.first + done;
        row->count = min(block, whole.count - done);
        const int64_t high = max(low, min(whole.high, last_start(row) + row->window->kernel));
        confine(row, low, high);
        const box own = new_states(w, r, slices);
        deliver(w, own, walk_block(w, r, slices, &(destination){.target = &own}, true));
        if (done) merge(w, r, slices, own, repeated(w, results, done - 1, row->count));
        copy_states(w, r, part_along(w, results, w->plan->row, done, row->count), own);
        w->scratch = mark;
        low = high;
    }
    *row = whole;
    return results;
}
