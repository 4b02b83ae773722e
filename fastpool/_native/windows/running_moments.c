/* The moments of groups of single elements, in one walk. Each group sums the distances from a centre, which starts as
 * its first sample and then follows its mean, as in kernels/moments.h. */
#include "engine/cells.h"
#include "engine/moments.h"

typedef struct {
    double sum, squares, centre;
    int64_t count;
} running;

typedef struct {
    const reduction *r;
    running *cell;           /* for each output */
    double *earlier_squares; /* by cell: what has been set aside. It is written at the first move. */
    bool has_many_cells;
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
        x.residuals = plane_data(b, RESIDUAL_PLANE);
        x.counts = plane_data(b, COUNT_PLANE);
    }
    b.type = size_of(b.type) == 4 ? FP_F32 : FP_F64;
    x.values = contiguous(w, converted(w, b, FP_F64), 0).data;
    return x;
}

/* What setting the squares aside loses stays with the recent ones. */
INLINE running moved(running s, double *earlier_squares) {
    const double centre = s.centre + s.sum / (double)s.count;
    const double back = s.centre - centre;
    const double sum = s.sum + (double)s.count * back;
    const double squares = s.squares + back * (s.sum + sum);
    const double earlier = s.count > GROUP_CHAIN ? *earlier_squares : 0;
    *earlier_squares = earlier + squares;
    return (running){sum, squares - (*earlier_squares - earlier), centre, s.count};
}

/* An empty cell is all zeros. There is no branch, since with many groups it would go either way by chance. */
INLINE double centre_with(const running *s, double value) {
    const uint64_t if_first = -(uint64_t)(s->count == 0);
    const uint64_t bits = read_bits(8, (const char *)&s->centre) | (float_bits(FP_F64, value) & if_first);
    return read_float(FP_F64, (const char *)&bits);
}

INLINE void add_sample(running *s, double value, double residual, double *earlier_squares) {
    const int64_t count = s->count + 1;
    const double centre = centre_with(s, value);
    const double distance = value - centre + residual;
    *s = (running){s->sum + distance, s->squares + distance * distance, centre, count};
    if (RARELY(count % GROUP_CHAIN == 0)) *s = moved(*s, earlier_squares);
}

/* Samples that are `split` came as moments. Adding -0 changes nothing, so it costs nothing. */
INLINE double residual_of(samples x, bool split, int64_t i) { return split ? x.residuals[i] : -0.0; }

INLINE bool is_missing(samples x, bool split, int64_t i, double value) {
    return split ? x.counts[i] == 0 : value != value && x.omits_nan;
}

INLINE void take_streaks(running *cell, double *earlier_squares, samples x, bool split, int64_t first, streaks list) {
    for (const streak *s = list.streak; s < list.streak + list.count; s++) {
        running own = cell[s->group];
        const int64_t end = first + s->first + s->count;
        for (int64_t i = first + s->first; i < end; i++) {
            const double value = read_float(FP_F64, x.values + 8 * i);
            if (is_missing(x, split, i, value)) continue;
            add_sample(&own, value, residual_of(x, split, i), &earlier_squares[s->group]);
        }
        cell[s->group] = own;
    }
}

static void add_streaks_of_samples(worker *w, const slice *piece, streaks list, void *given) {
    const moment_job *const job = given;
    const box fetched = job->r->fetch(w, job->r, piece);
    const samples x = samples_of(w, fetched);
    const int64_t groups = piece[w->plan->row].count;
    const int64_t rows = volume(w, fetched.dim, first_of(w->plan->pooled));
    for (int64_t plane = 0; plane < x.count / rows; plane++) {
        running *const cell = job->cell + plane * groups;
        double *const earlier_squares = job->earlier_squares + plane * groups;
        if (x.residuals)
            take_streaks(cell, earlier_squares, x, true, plane * rows, list);
        else
            take_streaks(cell, earlier_squares, x, false, plane * rows, list);
        spend(w, list.rows);
    }
}

/* The i-th of the own rows. Their samples aren't picked out first, since the cells leave time to look each up. */
INLINE void take_one(moment_job job, samples x, bool split, shuffled_rows own, int64_t i, uint64_t number) {
    const int64_t row = own.rows ? own.rows[i] : i;
    const double value = read_float(FP_F64, x.values + 8 * row);
    if (RARELY(is_missing(x, split, row, value))) return;
    add_sample(&job.cell[number], value, residual_of(x, split, row), &job.earlier_squares[number]);
}

INLINE void take_batches(moment_job job, samples x, bool split, shuffled_rows own) {
    for (int j = 0; job.has_many_cells && j < CELLS_AHEAD; j++) prefetch(job.cell, own.cells[j] * sizeof(running));
    int64_t i = 0;
    for (; i + AT_ONCE <= own.count; i += AT_ONCE) {
        uint64_t pairs[AT_ONCE / 2];
        for (int j = 0; j < AT_ONCE / 2; j++) pairs[j] = read_bits(8, own.cells + i + 2 * j);
        prefetch_next_piece(own.next, i);
        for (int j = 0; job.has_many_cells && j < AT_ONCE; j++)
            prefetch(job.cell, own.cells[i + j + CELLS_AHEAD] * sizeof(running));
        _Pragma("GCC unroll 8") for (int j = 0; j < AT_ONCE; j++)
            take_one(job, x, split, own, i + j, (uint32_t)(pairs[j / 2] >> j % 2 * 32));
    }
    for (; i < own.count; i++) take_one(job, x, split, own, i, own.cells[i]);
}

/* The loop has a copy for pieces whose rows are all the tile's own. */
INLINE void take_shuffled(moment_job job, samples x, bool split, shuffled_rows own) {
    if (own.rows)
        take_batches(job, x, split, own);
    else
        take_batches(job, x, split, (shuffled_rows){own.cells, NULL, own.count, own.next});
}

static bool add_shuffled_samples(worker *w, const slice *piece, shuffled_rows own, void *given) {
    const moment_job *const job = given;
    const samples x = samples_of(w, job->r->fetch(w, job->r, piece));
    if (x.residuals)
        take_shuffled(*job, x, true, own);
    else if (x.omits_nan)
        take_shuffled(*job, x, false, own);
    else /* with a constant, so that nothing is tested */
        take_shuffled(*job, (samples){x.values, .omits_nan = false}, false, own);
    return false;
}

static void write_moments(worker *w, box moments, const void *given, range cells) {
    const moment_job job = *(const moment_job *)given;
    double *restrict const means = plane_data(moments, MEAN_PLANE);
    double *restrict const squares = plane_data(moments, SQUARES_PLANE);
    double *restrict const counts = plane_data(moments, COUNT_PLANE);
    double *restrict const residuals = moments.planes > RESIDUAL_PLANE ? plane_data(moments, RESIDUAL_PLANE) : NULL;
    for (int64_t i = 0; i < cells.last - cells.first; i++) {
        const running s = job.cell[cells.first + i];
        const double distance = s.sum / (double)max(s.count, 1);
        const double mean = s.centre + distance;
        means[i] = mean;
        squares[i] = s.squares - s.sum * distance + (s.count >= GROUP_CHAIN ? job.earlier_squares[cells.first + i] : 0);
        counts[i] = (double)s.count;
        if (residuals) residuals[i] = distance - (mean - s.centre);
    }
    spend(w, cells.last - cells.first);
}

box running_group_moments(worker *w, const reduction *r, slice *slices, const destination *to) {
    const box results = new_group_moments(w, slices, to);
    const int64_t count = volume(w, results.dim, 0);
    const scratch_mark mark = w->scratch;
    moment_job job = {r, TAKE(w, running, count), TAKE(w, double, count), count * sizeof(running) > FEW_CELL_BYTES};
    memset(job.cell, 0, count * sizeof(running));
    visit_group_pieces(w, slices, add_streaks_of_samples, add_shuffled_samples, &job);
    finish_group_moments(w, results, to, write_moments, &job);
    w->scratch = mark;
    return results;
}
