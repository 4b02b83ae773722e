/* Merges the rows of a tile of groups into a cell for each group: a streak at a time, or one by one if shuffled. */
#include "engine/cells.h"

#define MOST_SAMPLES 8 /* at which a cell settles; and of one stretch of rows, which is as long as that chain */

typedef struct cells {
    box states;
    int64_t bytes;
    reduce_op op;
    char *settled;    /* what float sums have set aside, laid out as the states; else NULL */
    bool has_settled; /* until then that isn't even cleared */
    uint8_t *samples; /* with `settled`, for cells of one element: the shuffled rows that each has been seen to take */
    uint64_t seed;    /* of the rows that are looked at */
} cells;

static void fill_cells(worker *w, char *data, const cells *c, uint64_t bits) {
    const uint64_t ones = all_bits(c->states.type);
    const uint64_t pattern = (bits & ones) * (UINT64_MAX / ones);
    const int64_t words = c->bytes / 8;
    for (int64_t i = 0; i < words; i++) write_bits(8, data + 8 * i, pattern);
    spend(w, c->bytes / 32);
}

/* Whether the target is laid out as the cells would be, in whole vectors. */
static bool has_room_for_cells(const worker *w, const destination *to, fp_type acc, int64_t pitch) {
    int64_t run;
    if (!to->target || to->target->type != (format)acc || to->ending || run_of(w, *to->target, 0, &run)) return false;
    return pitch == pixel_of(w, *to->target) * size_of(acc) && run * size_of(acc) % w->vector_bytes == 0;
}

/* An output has no step along an axis of one element, but the kernels need the cells'. */
static box with_dense_steps(worker *w, box b) {
    dim *const dims = copy_dims(w, b.dim);
    FOR_AXES (a, w) dims[a].step = volume(w, dims, a + 1) * size_of(b.type);
    b.dim = dims;
    return b;
}

static cells new_cells(worker *w, const slice *slices, state_kind kind, reduce_op op, fp_type acc,
                       const destination *to) {
    const dim *const dims = dims_of(w, slices, OUTPUTS);
    const int inner = w->plan->row + 1;
    const int64_t pixel = volume(w, dims, inner);
    const int64_t pitch = round_up(pixel * size_of(acc), pixel > 1 ? w->vector_bytes : 1);
    const bool in_target = kind == VALUES && has_room_for_cells(w, to, acc, pitch);
    cells c = {.states = in_target ? with_dense_steps(w, *to->target) : new_pitched(w, dims, acc, inner, pitch, 0),
               .bytes = round_up(volume(w, dims, 0) / pixel * pitch, 8),
               .op = op};
    fill_cells(w, c.states.data, &c, neutral_bits(op, acc));
    if (kind == ARGMAX) {
        c.states.indices = take(w, c.bytes + SLACK);
        c.states.index_size = size_of(acc);
        fill_cells(w, c.states.indices, &c, UINT64_MAX);
    } else if (op == OP_SUM && is_float(acc)) {
        c.settled = take(w, c.bytes + SLACK);
        if (pixel == 1) c.samples = memset(take(w, volume(w, dims, 0)), 0, volume(w, dims, 0));
    }
    return c;
}

static void start_settling(worker *w, cells *c) {
    fill_cells(w, c->settled, c, 0);
    c->has_settled = true;
}

/* Unless NULL, `factors` has one for each row. */
static void add_streaks(worker *w, cells *c, box rows, const char *factors, streaks list, int64_t first_index) {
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
    g.spare = take(w, 2 * g.cell_step);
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

static box states_of(worker *w, const cells *c) {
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
    bool counts_too; /* the valid rows, while each piece is in the cache */
} value_job;

/* Rows that are whole vectors can be multiplied as they are loaded. No box if they can't. */
static box factors_of(worker *w, const reduction *r, const slice *piece) {
    if (!r->fetch_factors) return (box){0};
    const int64_t pixel = volume(w, dims_of(w, piece, OUTPUTS), w->plan->row + 1);
    return pixel * size_of(r->acc) % w->vector_bytes ? (box){0} : r->fetch_factors(w, r, piece);
}

/* Streaks come in the order of their positions. */
INLINE void note_ends(int size, char *plane, ptrdiff_t cell_step, int64_t pixel, reduce_op op, streaks list,
                      int64_t first_position) {
    for (int64_t i = 0; i < list.count; i++) {
        const streak *const s = &list.streak[i];
        char *const cell = plane + s->group * cell_step;
        const int64_t first = first_position + s->first;
        const int64_t end = op == OP_MAX ? first + s->count - 1 : min(first, read_signed(size, cell));
        for (int64_t j = 0; j < pixel; j++) write_bits(size, cell + j * size, end);
    }
}

static void add_positions(worker *w, cells *c, streaks list, int64_t first_position) {
    const box ends = c->states;
    const int64_t pixel = pixel_of(w, ends);
    FOR_PLANES (at, w, ends) {
        WITH_SIZE(size_of(ends.type), note_ends, plane_at(w, ends, at), ends.dim[w->plan->row].step, pixel, c->op, list,
                  first_position);
        spend(w, list.count * (pixel / 8 + 1));
    }
}

static void add_rows(worker *w, const reduction *r, cells *c, const slice *piece, streaks list) {
    if (r->fetches_positions) {
        add_positions(w, c, list, first_index_of(w, piece));
        return;
    }
    const box factors = factors_of(w, r, piece);
    if (!factors.data) {
        add_streaks(w, c, r->fetch(w, r, piece), NULL, list, first_index_of(w, piece));
        return;
    }
    const box rows = converted(w, as_floats(w, source_box(w, piece)), r->acc);
    take_underflow();
    add_streaks(w, c, rows, factors.data, list, 0);
    if (RARELY(take_underflow())) {
        fill_cells(w, c->states.data, c, float_bits(r->acc, NAN));
        w->has_doubts = true;
    }
}

/* One of every so many shuffled `rows` is counted, and a cell settles at that many `samples`. Both are powers of 2. */
typedef struct {
    int rows, samples;
} sampling;

static sampling sampling_of(const cells *c) {
    return c->states.type == FP_F32 ? (sampling){16, 4} : (sampling){32, MOST_SAMPLES};
}

/* Sets a cell's sum aside, and leaves it what that addition loses. */
static void settle(worker *w, cells *c, int64_t number) {
    const fp_type acc = c->states.type;
    const int size = size_of(acc);
    if (!c->has_settled) start_settling(w, c);
    char *const recent = c->states.data + number * size;
    char *const earlier = c->settled + number * size;
    const double before = read_float(acc, earlier);
    write_bits(size, earlier, float_bits(acc, before + read_float(acc, recent)));
    const double lost = read_float(acc, recent) - (read_float(acc, earlier) - before);
    write_bits(size, recent, float_bits(acc, isfinite(lost) ? lost : 0));
    c->samples[number] = 0;
}

/* Counting every addition would double the time, so a cell settles once enough rows of a sample have gone to it. The
 * sample follows no pattern: it misses a chain of ten times that length less than once in 10**13 times. */
static void add_with_sample(worker *w, cells *c, const shuffling *s) {
    const sampling by = sampling_of(c);
    uint32_t sampled[MOST_SAMPLES];
    int count = 0;
    uint64_t draws = next_draw(&c->seed);
    draws ^= draws >> 32;
    for (int64_t first = s->rows.first; first < s->rows.last; first += by.rows) {
        const int64_t row = first + (draws & (by.rows - 1));
        draws >>= first_of(by.rows);
        if (row >= s->rows.last) break;
        sampled[count++] = s->numbers[row];
        prefetch(c->samples, s->numbers[row]);
    }
    w->kernels->regions->combine_shuffled[c->op][c->states.type](s);
    for (int i = 0; i < count; i++) {
        c->samples[sampled[i]]++;
        if (RARELY(c->samples[sampled[i]] >= by.samples)) settle(w, c, sampled[i]);
    }
}

static void add_elements(worker *w, const reduction *r, cells *c, const slice *piece, shuffled_rows own) {
    const fp_type acc = c->states.type;
    shuffling s = {.cells = c->states.data,
                   .src = elements_of_rows(w, converted(w, r->fetch(w, r, piece), acc), own),
                   .numbers = own.cells,
                   .next = own.next,
                   .has_many_cells = c->bytes > FEW_CELL_BYTES};
    const int64_t stretch = c->samples ? sampling_of(c).rows * sampling_of(c).samples : own.count;
    for (; s.rows.last < own.count; s.rows.first = s.rows.last) {
        s.rows.last = min(s.rows.first + stretch, own.count);
        if (c->samples)
            add_with_sample(w, c, &s);
        else
            w->kernels->regions->combine_shuffled[c->op][acc](&s);
    }
}

/* A piece's rows, as streaks or else shuffled. */
static void add_piece(worker *w, const reduction *r, cells *c, const slice *piece, streaks list, shuffled_rows own) {
    if (own.cells)
        add_elements(w, r, c, piece, own);
    else
        add_rows(w, r, c, piece, list);
}

static void visit_piece(worker *w, const slice *piece, streaks list, shuffled_rows own, value_job *job) {
    add_piece(w, job->r, &job->cells, piece, list, own);
    if (!job->counts_too) return;
    const state_plan *const asker = w->plan;
    char *const free_room = w->part;
    enter_state(w, w->call_plan->counts);
    const reduction counting = planned_reduction(w);
    add_piece(w, &counting, w->valid_rows, piece, list, own);
    enter_state(w, asker);
    w->part = free_room;
}

static void visit_streaks(worker *w, const slice *piece, streaks list, void *job) {
    visit_piece(w, piece, list, (shuffled_rows){0}, job);
}

static bool cells_show_empty_groups(const worker *w) {
    return w->call_plan->only_seeks_empty && w->plan->state.kind == VALUES && w->plan->state.op != OP_SUM;
}

static bool visit_shuffled(worker *w, const slice *piece, shuffled_rows own, void *job) {
    visit_piece(w, piece, (streaks){0}, own, job);
    const bool sizes_are_counts = w->call_plan->counts && !may_miss(w);
    return sizes_are_counts && !cells_show_empty_groups(w) && count_shuffled(w, piece, own, NULL);
}

void start_valid_rows(worker *w, const slice *slices) {
    const state_plan *const counts = w->call_plan->counts;
    w->valid_rows = NULL;
    w->has_valid_rows = false;
    /* Sums of weights may be walked over fewer outputs than the tile has. */
    if (!counts || !may_miss(w) || has_input(counts, FP_WEIGHTS) || w->call->stage == FP_FINISH_PARTS) return;
    const state_plan *const asker = w->plan;
    enter_state(w, counts);
    w->valid_rows = TAKE(w, cells, 1);
    *w->valid_rows = new_cells(w, slices, VALUES, OP_SUM, counts->state.acc, &anywhere);
    enter_state(w, asker);
}

box merge_groups(worker *w, const reduction *r, slice *slices, const destination *to) {
    const bool are_counts = w->valid_rows && w->plan == w->call_plan->counts;
    if (are_counts && w->has_valid_rows) return states_of(w, w->valid_rows);
    value_job job = {r, are_counts ? *w->valid_rows : new_cells(w, slices, r->kind, r->op, r->acc, to),
                     .counts_too = w->valid_rows && !w->has_valid_rows && !are_counts};
    visit_group_pieces(w, slices, visit_streaks, r->kind == VALUES ? visit_shuffled : NULL, &job);
    w->has_valid_rows = true;
    if (!w->has_group_sizes && cells_show_empty_groups(w) &&
        !holds_value(w, job.cells.states, neutral_bits(r->op, r->acc)))
        note_no_empty_group(w, slices);
    return states_of(w, &job.cells);
}
