/* The moments of groups of single elements, in one walk. Each group sums the distances from a centre, which starts as
 * its first sample and then follows its mean, as in kernels/moments.h. */
#include "engine/cells.h"
#include "engine/moments.h"
#include "engine/thresholds.h"

#define CHAIN 64 /* samples, after which the centre moves to the mean */

typedef struct {
    double sum, squares, centre;
    int64_t count;
} running;

typedef struct {
    const reduction *r;
    running *cell;           /* for each output */
    double *earlier_squares; /* by cell: what has been set aside. It is written at the first move. */
} moment_job;

/* What setting the squares aside loses stays with the recent ones. */
INLINE running moved(running s, double *earlier_squares) {
    const double centre = s.centre + s.sum / (double)s.count;
    const double back = s.centre - centre;
    const double sum = s.sum + (double)s.count * back;
    const double squares = s.squares + back * (s.sum + sum);
    const double earlier = s.count > CHAIN ? *earlier_squares : 0;
    *earlier_squares = earlier + squares;
    return (running){sum, squares - (*earlier_squares - earlier), centre, s.count};
}

INLINE void add_sample(running *s, double value, double residual, double *earlier_squares) {
    const int64_t before = s->count;
    if (RARELY(before % CHAIN == 0)) *s = before ? moved(*s, earlier_squares) : (running){.centre = value};
    const double distance = value - s->centre + residual;
    s->count = before + 1;
    s->sum += distance;
    s->squares += distance * distance;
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

INLINE void take_one(moment_job job, samples x, bool split, int64_t i, uint64_t number) {
    const double value = read_float(FP_F64, x.values + 8 * i);
    if (RARELY(is_missing(x, split, i, value))) return;
    add_sample(&job.cell[number], value, residual_of(x, split, i), &job.earlier_squares[number]);
}

INLINE void take_shuffled(moment_job job, samples x, bool split, shuffled_rows own, bool has_many_cells) {
    int64_t i = 0;
    for (; i + AT_ONCE <= own.count; i += AT_ONCE) {
        prefetch_next_piece(own.next, i);
        for (int j = 0; has_many_cells && j < AT_ONCE; j++)
            prefetch(job.cell, own.cells[i + j + CELLS_AHEAD] * sizeof(running));
        _Pragma("GCC unroll 8") for (int j = 0; j < AT_ONCE; j++) take_one(job, x, split, i + j, own.cells[i + j]);
    }
    for (; i < own.count; i++) take_one(job, x, split, i, own.cells[i]);
}

static const char *own_doubles(worker *w, const void *doubles, int64_t count, shuffled_rows own) {
    return elements_of_rows(w, run_box(w, (char *)doubles, FP_F64, count), own);
}

static bool add_shuffled_samples(worker *w, const slice *piece, shuffled_rows own, void *given) {
    const moment_job *const job = given;
    samples x = samples_of(w, job->r->fetch(w, job->r, piece));
    const bool has_many_cells = piece[w->plan->row].count * sizeof(running) > L2_CACHE;
    x.values = own_doubles(w, x.values, x.count, own);
    if (x.residuals) {
        x.residuals = (const double *)own_doubles(w, x.residuals, x.count, own);
        x.counts = (const double *)own_doubles(w, x.counts, x.count, own);
        take_shuffled(*job, x, true, own, has_many_cells);
    } else if (x.omits_nan) {
        take_shuffled(*job, x, false, own, has_many_cells);
    } else { /* with a constant, so that nothing is tested */
        take_shuffled(*job, (samples){x.values, .omits_nan = false}, false, own, has_many_cells);
    }
    return false;
}

box running_group_moments(worker *w, const reduction *r, slice *slices) {
    const box moments = new_moments(w, dims_of(w, slices, OUTPUTS));
    const int64_t count = volume(w, moments.dim, 0);
    const scratch_mark mark = w->scratch;
    moment_job job = {r, TAKE(w, running, count), TAKE(w, double, count)};
    memset(job.cell, 0, count * sizeof(running));
    visit_group_pieces(w, slices, add_streaks_of_samples, add_shuffled_samples, &job);

    double *const means = plane_data(moments, MEAN_PLANE);
    double *const squares = plane_data(moments, SQUARES_PLANE);
    double *const counts = plane_data(moments, COUNT_PLANE);
    double *const residuals = moments.planes > RESIDUAL_PLANE ? plane_data(moments, RESIDUAL_PLANE) : NULL;
    for (int64_t i = 0; i < count; i++) {
        const running s = job.cell[i];
        const double distance = s.sum / (double)max(s.count, 1);
        means[i] = s.centre + distance;
        squares[i] = s.squares - s.sum * distance + (s.count > CHAIN ? job.earlier_squares[i] : 0);
        counts[i] = (double)s.count;
        if (residuals) residuals[i] = distance - (means[i] - s.centre);
        spend(w, 1);
    }
    w->scratch = mark;
    return moments;
}
