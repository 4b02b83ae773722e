/* Merges the rows of a tile of groups into a cell for each group: a streak at a time, or one by one if shuffled. */
#include "engine/cells.h"

#include "engine/thresholds.h"

static void fill_cells(worker *w, char *data, const cells *c, uint64_t bits) {
    const uint64_t ones = all_bits(c->states.type);
    const uint64_t pattern = (bits & ones) * (UINT64_MAX / ones);
    const int64_t words = c->bytes / 8;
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

void add_streaks(worker *w, cells *c, box rows, const char *factors, streaks list, int64_t first_index) {
    const fp_type acc = c->states.type;
    grouping g = {.cell_step = c->states.dim[w->plan->row].step,
                  .pixel = pixel_of(w, rows),
                  .first_index = first_index,
                  .factors = factors,
                  .streaks = list.streak,
                  .count = list.count};
    const region_table *const kernels = w->kernels->regions;
    if (!is_view(rows.type) || !kernels->combine_streaks[c->op][rows.type]) rows = converted(w, rows, acc);
    const bool oversteps = g.pixel * size_of(acc) % w->vector_bytes != 0;
    if (!are_streak_rows(w, rows, &g.row_step) || (oversteps && !rows.roomy)) {
        rows = gathered(w, rows);
        are_streak_rows(w, rows, &g.row_step);
    }
    if (list.settles && c->settled && !c->has_settled) start_settling(w, c);
    void (*kernel)(const grouping *) = kernels->combine_streaks[c->op][rows.type];
    if (c->states.indices) kernel = kernels->contest_streaks[acc];
    if (factors) kernel = kernels->combine_products[acc];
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

/* Rows that are whole vectors can be multiplied as they are loaded. No box if they can't. */
static box factors_of(worker *w, const reduction *r, const slice *piece) {
    if (!r->fetch_factors) return (box){0};
    const int64_t pixel = volume(w, dims_of(w, piece, OUTPUTS), w->plan->row + 1);
    return pixel * size_of(r->acc) % w->vector_bytes ? (box){0} : r->fetch_factors(w, r, piece);
}

static void add_values(worker *w, const slice *piece, streaks list, void *given) {
    value_job *const job = given;
    const box factors = factors_of(w, job->r, piece);
    if (!factors.data) {
        add_streaks(w, &job->cells, job->r->fetch(w, job->r, piece), NULL, list, first_index_of(w, piece));
        return;
    }
    const box rows = converted(w, as_floats(w, source_box(w, piece)), job->r->acc);
    take_underflow();
    add_streaks(w, &job->cells, rows, factors.data, list, 0);
    if (RARELY(take_underflow())) {
        fill_cells(w, job->cells.states.data, &job->cells, float_bits(job->r->acc, NAN));
        w->has_doubts = true;
    }
}

static bool add_shuffled(worker *w, const slice *piece, shuffled_rows own, void *given) {
    value_job *const job = given;
    cells *const c = &job->cells;
    const fp_type acc = c->states.type;
    shuffling s = {.cells = c->states.data,
                   .sizes = w->group_sizes,
                   .recent_rows = w->recent_rows,
                   .src = elements_of_rows(w, converted(w, job->r->fetch(w, job->r, piece), acc), own),
                   .numbers = own.cells,
                   .rows = own.count,
                   .has_many_cells = c->bytes > L2_CACHE / 2};
    for (;;) {
        s.settled = c->has_settled ? c->settled : NULL;
        const int64_t taken = w->kernels->regions->combine_shuffled[c->op][acc](&s);
        if (taken == s.rows) return true;
        start_settling(w, c);
        s.src += taken * size_of(acc);
        s.numbers += taken;
        s.rows -= taken;
    }
}

box merge_groups(worker *w, const reduction *r, slice *slices) {
    value_job job = {r, new_cells(w, slices, r->kind, r->op, r->acc)};
    visit_group_pieces(w, slices, add_values, r->kind == VALUES ? add_shuffled : NULL, &job);
    return states_of(w, &job.cells);
}
