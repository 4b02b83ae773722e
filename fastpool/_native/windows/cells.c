/* Walks a tile of groups. Its inputs come in pieces, whose streaks are merged into a cell for each group. */
#include "engine/cells.h"
#include "engine/moments.h"
#include "engine/regions.h"

/* An entry of `group_sizes` has the group's rows, and below them the additions to its cell since that last settled. */
#define ADDITION_BITS 8
#define MOST_ADDITIONS 64
#define MOST_CANCELLED 16 /* times that a sum of squares may shrink when it is centred */

INLINE uint64_t rows_in(uint64_t entry) { return entry >> ADDITION_BITS; }

/* Adds the streaks to their groups' sizes, and marks those after which a cell settles. */
static streaks counted(streaks list, uint64_t *sizes) {
    for (streak *s = list.streak; s < list.streak + list.count; s++) {
        const uint64_t rows = s->count;
        uint64_t entry = sizes[s->group] + (rows << ADDITION_BITS) + 1 + rows / STREAK_CHAIN;
        const uint8_t additions = (uint8_t)entry;
        if (RARELY(additions >= MOST_ADDITIONS)) {
            entry -= additions;
            s->settles = true;
            list.settles = true;
        }
        sizes[s->group] = entry;
        list.rows += rows;
    }
    return list;
}

typedef void piece_visitor(worker *w, const slice *piece, streaks list, void *job);

/* Cuts the pooled axes from `a` on, and takes the pieces in the order of their indices. */
static void visit_pieces(worker *w, slice *slices, int a, piece_visitor *visit, void *job) {
    const scratch_mark mark = w->scratch;
    if (a > w->plan->row) {
        const streaks list = counted(list_streaks(w, slices), w->group_sizes);
        if (visit && list.count) visit(w, slices, list, job);
    } else {
        slice *const cut = &slices[a];
        const slice whole = *cut;
        for (; cut->low < whole.high; cut->low = cut->high) {
            cut->high = cut->low + min(w->plan->axis[a].piece, whole.high - cut->low);
            visit_pieces(w, slices, a + 1, visit, job);
        }
        *cut = whole;
    }
    w->scratch = mark;
}

void start_groups(worker *w, const slice *slices) {
    w->group_sizes = TAKE(w, uint64_t, slices[w->plan->row].count);
    w->has_group_sizes = false;
}

static void visit_tile(worker *w, slice *slices, piece_visitor *visit, void *job) {
    memset(w->group_sizes, 0, slices[w->plan->row].count * sizeof(uint64_t));
    visit_pieces(w, slices, first_of(w->plan->pooled), visit, job);
    w->has_group_sizes = true;
    ran(w, ID_streaks);
}

/* The states so far. */
typedef struct {
    box states;
    int64_t bytes;
    reduce_op op;
    char *settled;    /* what float sums have set aside, laid out as the states; else NULL */
    bool has_settled; /* until then that isn't even cleared */
} cells;

static void fill_cells(worker *w, char *data, const cells *c, uint64_t bits) {
    const uint64_t ones = all_bits(c->states.type);
    const uint64_t pattern = (bits & ones) * (UINT64_MAX / ones);
    const int64_t words = c->bytes / 8;
    for (int64_t i = 0; i < words; i++) write_bits(8, data + 8 * i, pattern);
    spend(w, c->bytes / 32);
}

static cells new_cells(worker *w, const slice *slices, state_kind kind, reduce_op op, fp_type acc) {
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

static void add_piece(worker *w, cells *c, box rows, streaks list, int64_t first_index) {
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
    if (list.settles && c->settled && !c->has_settled) {
        fill_cells(w, c->settled, c, 0);
        c->has_settled = true;
    }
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
} value_job;

static void add_values(worker *w, const slice *piece, streaks list, void *given) {
    value_job *const job = given;
    add_piece(w, &job->cells, job->r->fetch(w, job->r, piece), list, first_index_of(w, piece));
}

/* Moments take two walks, each with two sums. The first sums the valid samples and counts them. The second sums their
 * distances from that mean, and the squares of those. */
typedef enum { FIND_MEANS, FIND_DISTANCES, REFINE_DISTANCES } moment_walk;

typedef struct {
    const reduction *r;
    moment_walk walk;
    box moments; /* so far */
    cells sums[2];
} moment_job;

/* A piece's samples in float64, without gaps. */
typedef struct {
    const char *values;      /* perhaps not aligned */
    const double *residuals; /* with `counts`, if the samples came as moments; else NULL */
    const double *counts;
    bool omits_nan;
    int64_t count;
} samples;

static samples samples_of(worker *w, box b) {
    samples x = {.omits_nan = omits_nan(b.type), .count = volume(w, b.dim, 0)};
    if (holds_moments(b)) {
        x.residuals = (const double *)plane_of(b, RESIDUAL_PLANE).data;
        x.counts = (const double *)plane_of(b, COUNT_PLANE).data;
    }
    b.type = size_of(b.type) == 4 ? FP_F32 : FP_F64;
    x.values = contiguous(w, converted(w, b, FP_F64), 0).data;
    return x;
}

static void list_samples(double *restrict values, double *restrict ones, samples x) {
    for (int64_t i = 0; i < x.count; i++) {
        const double value = read_float(FP_F64, x.values + 8 * i);
        const bool is_missing = x.omits_nan & (value != value);
        values[i] = is_missing ? 0 : value;
        ones[i] = is_missing ? 0 : 1;
    }
    if (x.counts) memcpy(ones, x.counts, x.count * sizeof(double));
}

/* `distances` start as the means, and `squares` as their residuals if they are `refined`. */
INLINE void list_distances(double *restrict distances, double *restrict squares, samples x, bool refined, bool split) {
    for (int64_t i = 0; i < x.count; i++) {
        const double value = read_float(FP_F64, x.values + 8 * i);
        double distance = value - distances[i];
        if (split) distance += x.residuals[i];
        if (refined) distance -= squares[i];
        const bool is_missing = split ? x.counts[i] == 0 : x.omits_nan & (value != value);
        distances[i] = is_missing ? 0 : distance;
        squares[i] = distances[i] * distances[i];
    }
}

static void add_samples(worker *w, const slice *piece, streaks list, void *given) {
    moment_job *const job = given;
    const box fetched = job->r->fetch(w, job->r, piece);
    const samples x = samples_of(w, fetched);
    const box first = new_box(w, fetched.dim, FP_F64);
    const box second = new_box(w, fetched.dim, FP_F64);
    const bool refined = job->walk == REFINE_DISTANCES;
    if (job->walk != FIND_MEANS) broadcast_rows(w, first, plane_of(job->moments, MEAN_PLANE), list, NULL, 0);
    if (refined) broadcast_rows(w, second, plane_of(job->moments, RESIDUAL_PLANE), list, NULL, 0);
    if (job->walk == FIND_MEANS)
        list_samples((double *)first.data, (double *)second.data, x);
    else if (refined || x.residuals)
        list_distances((double *)first.data, (double *)second.data, x, refined, x.residuals);
    else /* with constants, so that it is vectorised */
        list_distances((double *)first.data, (double *)second.data, x, false, false);
    add_piece(w, &job->sums[0], first, list, 0);
    add_piece(w, &job->sums[1], second, list, 0);
}

/* Points `sums` at the two sums of each output. */
static void sum_samples(worker *w, moment_job job, slice *slices, const double **sums) {
    for (int i = 0; i < 2; i++) job.sums[i] = new_cells(w, slices, VALUES, OP_SUM, FP_F64);
    visit_tile(w, slices, add_samples, &job);
    for (int i = 0; i < 2; i++) sums[i] = (const double *)contiguous(w, states_of(w, &job.sums[i]), 0).data;
}

/* Moves each mean by the mean of the distances from it, so a constant group has exactly 0. Returns whether that
 * cancelled so much of some group's squares that they should be summed again. */
static bool centre_moments(const worker *w, box moments, const double *const *sums, bool refined) {
    double *const means = (double *)plane_of(moments, MEAN_PLANE).data;
    double *const squares = (double *)plane_of(moments, SQUARES_PLANE).data;
    const double *const counts = (double *)plane_of(moments, COUNT_PLANE).data;
    double *const residuals = moments.planes > RESIDUAL_PLANE ? (double *)plane_of(moments, RESIDUAL_PLANE).data : NULL;
    const int64_t count = volume(w, moments.dim, 0);
    bool cancelled = false;
    for (int64_t i = 0; i < count; i++) {
        const double distance = counts[i] ? sums[0][i] / counts[i] : 0;
        const double centred = sums[1][i] - sums[0][i] * distance;
        const double shift = refined ? residuals[i] + distance : distance;
        const double mean = means[i] + shift;
        if (residuals) residuals[i] = shift - (mean - means[i]);
        means[i] = mean;
        squares[i] = centred < 0 ? 0 : centred;
        cancelled |= (centred != 0) & (MOST_CANCELLED * centred < sums[1][i]);
    }
    return cancelled && residuals;
}

static box group_moments(worker *w, const reduction *r, slice *slices) {
    const box moments = new_moments(w, dims_of(w, slices, OUTPUTS));
    double *const means = (double *)plane_of(moments, MEAN_PLANE).data;
    double *const counts = (double *)plane_of(moments, COUNT_PLANE).data;
    const int64_t count = volume(w, moments.dim, 0);
    const scratch_mark mark = w->scratch;
    const double *sums[2];

    sum_samples(w, (moment_job){r, FIND_MEANS, .moments = moments}, slices, sums);
    for (int64_t i = 0; i < count; i++) {
        counts[i] = sums[1][i];
        means[i] = counts[i] ? sums[0][i] / counts[i] : 0;
    }
    w->scratch = mark;

    sum_samples(w, (moment_job){r, FIND_DISTANCES, .moments = moments}, slices, sums);
    const bool cancelled = centre_moments(w, moments, sums, false);
    w->scratch = mark;
    if (!cancelled) return moments;

    sum_samples(w, (moment_job){r, REFINE_DISTANCES, .moments = moments}, slices, sums);
    centre_moments(w, moments, sums, true);
    w->scratch = mark;
    return moments;
}

INLINE void repeat_sizes(int size, char *dst, const uint64_t *sizes, int64_t groups, int64_t pixel) {
    for (int64_t g = 0; g < groups; g++) {
        const uint64_t rows = rows_in(sizes[g]);
        for (int64_t i = 0; i < pixel; i++) write_bits(size, dst + (g * pixel + i) * size, rows);
    }
}

/* Each output's count of rows. An earlier walk of the tile has left them, if there was one. */
static box count_rows(worker *w, slice *slices, fp_type type) {
    if (!w->has_group_sizes) visit_tile(w, slices, NULL, NULL);
    const box counts = new_box(w, dims_of(w, slices, OUTPUTS), type);
    const int64_t groups = slices[w->plan->row].count;
    const int64_t pixel = pixel_of(w, counts);
    FOR_PLANES (at, w, counts)
        WITH_SIZE(size_of(type), repeat_sizes, plane_at(w, counts, at), w->group_sizes, groups, pixel);
    return counts;
}

box walk_groups(worker *w, const reduction *r, slice *slices, const destination *to, bool partial) {
    (void)to;
    (void)partial;
    assert(r->kind != SORTED);
    if (!r->fetch) return count_rows(w, slices, r->acc);
    if (r->kind == MOMENTS) return group_moments(w, r, slices);
    value_job job = {r, new_cells(w, slices, r->kind, r->op, r->acc)};
    visit_tile(w, slices, add_values, &job);
    return states_of(w, &job.cells);
}

int64_t smallest_group(const worker *w, const slice *slices) {
    if (!w->has_group_sizes || w->call->stage != FP_WHOLE_TILES) return 0;
    int64_t fewest = INT64_MAX;
    for (int64_t g = 0; g < slices[w->plan->row].count; g++) fewest = min(fewest, rows_in(w->group_sizes[g]));
    return fewest;
}
