/* Reduces a tile of groups. Its inputs come in pieces, whose streaks are combined into a cell for each group. */
#include "engine/moments.h"
#include "engine/ops.h"
#include "engine/regions.h"

/* A group's tally has its rows, and below them the additions to its cell since that was last set aside. */
#define VISIT_BITS 8
#define MOST_VISITS 64

typedef void piece_visitor(worker *w, const slice *piece, streaks list, void *job);

static streaks tallied(streaks list, uint64_t *tallies) {
    for (streak *s = list.streak, *const end = s + list.count; s < end; s++) {
        const uint64_t rows = s->count;
        uint64_t tally = tallies[s->group] + (rows << VISIT_BITS) + 1 + rows / STREAK_CHAIN;
        if (RARELY((uint8_t)tally >= MOST_VISITS)) tally -= (uint8_t)tally, s->settles = list.settles = true;
        tallies[s->group] = tally, list.rows += rows;
    }
    return list;
}

/* In the order of their indices. */
static void visit_pieces(worker *w, slice *slices, int a, uint64_t *tallies, piece_visitor *visit, void *job) {
    const scratch_mark mark = w->scratch;
    if (a > w->plan->row) {
        const streaks list = tallied(list_streaks(w, slices), tallies);
        if (visit && list.count) visit(w, slices, list, job);
    } else {
        slice *const cut = &slices[a];
        const slice whole = *cut;
        for (; cut->low < whole.high; cut->low = cut->high) {
            cut->high = cut->low + min(w->plan->axis[a].piece, whole.high - cut->low);
            visit_pieces(w, slices, a + 1, tallies, visit, job);
        }
        *cut = whole;
    }
    w->scratch = mark;
}

/* Leaves the groups' tallies with the worker. */
static void visit_tile(worker *w, slice *slices, piece_visitor *visit, void *job) {
    const int64_t bytes = slices[w->plan->row].count * sizeof(uint64_t);
    w->tallies = memset(take(w, bytes), 0, bytes), ran(w, ID_streaks);
    visit_pieces(w, slices, first_of(w->plan->pooled), w->tallies, visit, job);
}

/* The results so far. A float sum's twin is cleared only once it is needed. */
typedef struct {
    box values;
    int64_t bytes;
    reduce_op op;
    bool contests, has_settled;
} cells;

static void fill_cells(worker *w, char *data, const cells *c, uint64_t bits) {
    const uint64_t pattern = (bits & all_bits(c->values.type)) * (UINT64_MAX / all_bits(c->values.type));
    for (int64_t i = 0, count = c->bytes / 8; i < count; i++) write_bits(8, data + 8 * i, pattern);
    spend(w, c->bytes / 32);
}

static cells new_cells(worker *w, const slice *slices, pass_kind kind, reduce_op op, fp_type acc) {
    const dim *const dims = dims_of(w, slices, OUTPUTS);
    const int inner = w->plan->row + 1;
    const int64_t pixel = volume(w, dims, inner),
                  pitch = round_up(pixel * size_of(acc), pixel > 1 ? w->vector_bytes : 1);
    cells c = {new_pitched(w, dims, acc, inner, pitch, 0), round_up(volume(w, dims, 0) / pixel * pitch, 8), op,
               kind == ARGMAX, false};
    if (c.contests || (op == OP_SUM && is_float(acc))) c.values.twin = take(w, c.bytes + SLACK);
    fill_cells(w, c.values.data, &c, neutral_bits(op, acc));
    if (c.contests) c.values.twin_size = size_of(acc), fill_cells(w, c.values.twin, &c, UINT64_MAX);
    return c;
}

static void add_piece(worker *w, cells *c, box rows, streaks list, int64_t first_index) {
    const fp_type acc = c->values.type;
    grouping g = {
        .cell_step = c->values.dim[w->plan->row].step, .pixel = pixel_of(w, rows), .first_index = first_index};
    g.streaks = list.streak, g.count = list.count, rows = converted(w, rows, acc);
    if (!are_streak_rows(w, rows, &g.row_step) || (g.pixel * size_of(acc) % w->vector_bytes && !rows.roomy))
        are_streak_rows(w, rows = gathered(w, rows), &g.row_step);
    if (list.settles && c->values.twin && !c->contests && !c->has_settled)
        c->has_settled = true, fill_cells(w, c->values.twin, c, 0);
    const region_table *const kernels = w->kernels->regions;
    const int64_t work = 2 * list.count + list.rows * g.pixel * size_of(acc) / 32;
    FOR_PLANES (at, w, rows) {
        g.src = plane_at(w, rows, at), g.cells = plane_at(w, c->values, at);
        if (c->values.twin) g.twins = c->values.twin + (g.cells - c->values.data);
        (c->contests ? kernels->contest_streaks[acc] : kernels->combine_streaks[c->op][acc])(&g), spend(w, work);
    }
}

static box results_of(worker *w, cells c) {
    if (c.has_settled) {
        const ptrdiff_t offsets[] = {0, (ptrdiff_t)((uintptr_t)c.values.twin - (uintptr_t)c.values.data)};
        const int64_t count = round_up(c.bytes, w->vector_bytes) / size_of(c.values.type);
        const sweep both = one_line(c.values.data, c.values.data, count, 2, offsets);
        w->kernels->reducers[OP_SUM][c.values.type][c.values.type]->direct(&both);
    }
    if (!c.contests) c.values.twin = NULL;
    return c.values;
}

typedef struct {
    const reduction *r;
    cells first, second;
    box means; /* of a variance's second pass */
} grouping_job;

static void add_values(worker *w, const slice *piece, streaks list, void *given) {
    grouping_job *job = given;
    add_piece(w, &job->first, job->r->fetch(w, job->r, piece), list, first_index_of(w, piece));
}

/* The first pass sums the valid samples and counts them. The second sums their distances from that mean, and their
 * squares. */
static void add_samples(worker *w, const slice *piece, streaks list, void *given) {
    grouping_job *job = given;
    box b = job->r->fetch(w, job->r, piece);
    const bool omits = omits_nan(b.type);
    b.type = size_of(b.type) == 4 ? FP_F32 : FP_F64, b = contiguous(w, converted(w, b, FP_F64), 0);
    const box first = new_box(w, b.dim, FP_F64), second = new_box(w, b.dim, FP_F64);
    double *restrict const one = (double *)first.data, *restrict const other = (double *)second.data;
    const int64_t count = volume(w, b.dim, 0);
    if (job->means.data) spread_rows(w, first, job->means, list, NULL, 0);
    for (int64_t i = 0; job->means.data && i < count; i++) {
        const double x = read_float(FP_F64, b.data + 8 * i), distance = x - one[i];
        one[i] = (omits & (x != x)) ? 0 : distance, other[i] = one[i] * one[i];
    }
    for (int64_t i = 0; !job->means.data && i < count; i++) {
        const double x = read_float(FP_F64, b.data + 8 * i);
        one[i] = (omits & (x != x)) ? 0 : x, other[i] = (omits & (x != x)) ? 0 : 1;
    }
    add_piece(w, &job->first, first, list, 0), add_piece(w, &job->second, second, list, 0);
}

static void sum_samples(worker *w, slice *slices, grouping_job *job, const double **first, const double **second) {
    job->first = new_cells(w, slices, VALUES, OP_SUM, FP_F64),
    job->second = new_cells(w, slices, VALUES, OP_SUM, FP_F64);
    visit_tile(w, slices, add_samples, job);
    *first = (const double *)contiguous(w, results_of(w, job->first), 0).data;
    *second = (const double *)contiguous(w, results_of(w, job->second), 0).data;
}

/* The sum of the distances mends the mean's rounding, so a constant group has exactly 0. */
static box group_moments(worker *w, const reduction *r, slice *slices) {
    const box moments = new_moments(w, dims_of(w, slices, OUTPUTS));
    double *const means = (double *)moments.data, *const spreads = (double *)moments.twin;
    double *const counts = (double *)(moments.twin + plane_step(moments));
    const int64_t count = volume(w, moments.dim, 0);
    const scratch_mark mark = w->scratch;
    grouping_job job = {.r = r};
    const double *sums, *others;
    sum_samples(w, slices, &job, &sums, &others);
    for (int64_t i = 0; i < count; i++) counts[i] = others[i], means[i] = counts[i] ? sums[i] / counts[i] : 0;
    w->scratch = mark, job.means = moments;
    sum_samples(w, slices, &job, &sums, &others);
    for (int64_t i = 0; i < count; i++) {
        const double shift = counts[i] ? sums[i] / counts[i] : 0, spread = others[i] - sums[i] * shift;
        means[i] += shift, spreads[i] = spread < 0 ? 0 : spread;
    }
    return w->scratch = mark, w->tallies = NULL, moments;
}

INLINE void repeat_sizes(int size, char *dst, const uint64_t *tallies, int64_t groups, int64_t pixel) {
    for (int64_t g = 0; g < groups; g++, dst += pixel * size) {
        const uint64_t rows = tallies[g] >> VISIT_BITS;
        for (int64_t i = 0; i < pixel; i++) write_bits(size, dst + i * size, rows);
    }
}

/* Each result's count of rows, which the tile's last reduction has tallied if there was one. */
static box group_sizes(worker *w, slice *slices, fp_type type) {
    if (!w->tallies) visit_tile(w, slices, NULL, NULL);
    const box sizes = new_box(w, dims_of(w, slices, OUTPUTS), type);
    const int64_t groups = slices[w->plan->row].count, pixel = pixel_of(w, sizes);
    FOR_PLANES (at, w, sizes) WITH_SIZE(size_of(type), repeat_sizes, plane_at(w, sizes, at), w->tallies, groups, pixel);
    return sizes;
}

/* A reduction that fetches nothing counts the rows. */
box reduce_groups(worker *w, const reduction *r, slice *slices) {
    if (!r->fetch) return group_sizes(w, slices, r->acc);
    if (r->kind == MOMENTS) return group_moments(w, r, slices);
    grouping_job job = {.r = r, .first = new_cells(w, slices, r->kind, r->op, r->acc)};
    return visit_tile(w, slices, add_values, &job), results_of(w, job.first);
}

/* Once the tile is reduced. */
bool may_have_short_group(const worker *w, const slice *slices) {
    bool any = may_miss(w) || w->call->phase != FP_WHOLE_TILES;
    for (int64_t g = 0; !any && g < slices[w->plan->row].count; g++)
        any = (int64_t)(w->tallies[g] >> VISIT_BITS) < w->plan->reduction.min_count;
    return any;
}

/* The slices of a new tile, without the inputs that offsets give to other tiles. */
slice *within_groups(worker *w, slice *slices) {
    slice *const s = &slices[w->plan->row];
    const int64_t *const offsets = (const int64_t *)w->call->data[FP_REGIONS];
    if (s->window->kind == FP_OFFSETS && !w->plan->reduction.backward)
        s->low = offsets[s->first], s->high = offsets[s->first + s->count];
    return w->tallies = NULL, slices;
}
