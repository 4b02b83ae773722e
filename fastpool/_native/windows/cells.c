/* Merges the rows of a tile of groups into a cell for each group: a streak at a time, or one by one if shuffled. */
#include "engine/cells.h"

#include "engine/thresholds.h"

static void fill_cells(worker *w, char *data, const cells *c, uint64_t bits) {
    const uint64_t ones = all_bits(c->states.type);
    const uint64_t pattern = (bits & ones) * (UINT64_MAX / ones);
    const int64_t words = c->bytes / 8 + SPARE_CELLS;
    for (int64_t i = 0; i < words; i++) write_bits(8, data + 8 * i, pattern);
    spend(w, c->bytes / 32);
}

cells new_cells(worker *w, const slice *slices, state_kind kind, reduce_op op, fp_type acc) {
    const dim *const dims = dims_of(w, slices, OUTPUTS);
    const int inner = w->plan->row + 1;
    const int64_t pixel = volume(w, dims, inner);
    const int64_t pitch = round_up(pixel * size_of(acc), pixel > 1 ? w->vector_bytes : 1);
    cells c = {.states = new_pitched(w, dims, acc, inner, pitch, 0),
               .bytes = round_up(volume(w, dims, 0) / pixel * pitch, 8),
               .op = op};
    fill_cells(w, c.states.data, &c, neutral_bits(op, acc));
    if (kind == ARGMAX) {
        c.states.indices = take(w, c.bytes + SLACK);
        c.states.index_size = size_of(acc);
        fill_cells(w, c.states.indices, &c, UINT64_MAX);
    } else if (op == OP_SUM && is_float(acc)) {
        c.settled = take(w, c.bytes + SLACK);
    }
    return c;
}

static void start_settling(worker *w, cells *c) {
    fill_cells(w, c->settled, c, 0);
    c->has_settled = true;
}

void add_streaks(worker *w, cells *c, box rows, streaks list, int64_t first_index) {
    const fp_type acc = c->states.type;
    grouping g = {.cell_step = c->states.dim[w->plan->row].step,
                  .pixel = pixel_of(w, rows),
                  .first_index = first_index,
                  .streaks = list.streak,
                  .count = list.count};
    rows = converted(w, rows, acc);
    const bool oversteps = g.pixel * size_of(acc) % w->vector_bytes != 0;
    if (!are_streak_rows(w, rows, &g.row_step) || (oversteps && !rows.roomy)) {
        rows = gathered(w, rows);
        are_streak_rows(w, rows, &g.row_step);
    }
    if (list.settles && c->settled && !c->has_settled) start_settling(w, c);
    const region_table *const kernels = w->kernels->regions;
    void (*const kernel)(const grouping *) =
        c->states.indices ? kernels->contest_streaks[acc] : kernels->combine_streaks[c->op][acc];
    const int64_t work = 2 * list.count + list.rows * g.pixel * size_of(acc) / 32;
    FOR_PLANES (at, w, rows) {
        g.src = plane_at(w, rows, at);
        g.cells = plane_at(w, c->states, at);
        const ptrdiff_t offset = g.cells - c->states.data;
        if (c->settled) g.settled = c->settled + offset;
        if (c->states.indices) g.indices = c->states.indices + offset;
        kernel(&g);
        spend(w, work);
    }
}

box states_of(worker *w, const cells *c) {
    if (c->has_settled) {
        const box sums = c->states;
        const ptrdiff_t offsets[] = {0, (ptrdiff_t)((uintptr_t)c->settled - (uintptr_t)sums.data)};
        const int64_t count = round_up(c->bytes, w->vector_bytes) / size_of(sums.type);
        const sweep both = one_line(sums.data, sums.data, count, 2, offsets);
        w->kernels->reducers[OP_SUM][sums.type][sums.type]->direct(&both);
    }
    return c->states;
}

typedef struct {
    const reduction *r;
    cells cells;
} value_job;

static void add_values(worker *w, const slice *piece, streaks list, void *given) {
    value_job *const job = given;
    add_streaks(w, &job->cells, job->r->fetch(w, job->r, piece), list, first_index_of(w, piece));
}

static void add_shuffled(worker *w, const slice *piece, const uint32_t *numbers, int64_t rows, void *given) {
    value_job *const job = given;
    cells *const c = &job->cells;
    const fp_type acc = c->states.type;
    const box values = contiguous(w, converted(w, job->r->fetch(w, job->r, piece), acc), 0);
    shuffling s = {c->states.data, NULL, w->group_sizes, values.data, numbers, rows, c->bytes > L2_CACHE / 4};
    for (;;) {
        s.settled = c->has_settled ? c->settled : NULL;
        const int64_t taken = w->kernels->regions->combine_shuffled[c->op][acc](&s);
        if (taken == s.rows) break;
        start_settling(w, c);
        s.src += taken * size_of(acc);
        s.groups += taken;
        s.rows -= taken;
    }
    spend(w, rows);
}

box merge_groups(worker *w, const reduction *r, slice *slices) {
    value_job job = {r, new_cells(w, slices, r->kind, r->op, r->acc)};
    visit_group_pieces(w, slices, add_values, r->kind == VALUES ? add_shuffled : NULL, &job);
    return states_of(w, &job.cells);
}
