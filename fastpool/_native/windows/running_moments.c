/* The moments of groups of single elements, in one walk. Each group sums the distances from a centre, which starts as
 * its first sample and then follows its mean, as in kernels/moments.h. */
#include "engine/cells.h"
#include "engine/moments.h"

#define CHAIN 64 /* samples, after which the centre moves to the mean */

typedef struct {
    int64_t count;
    double centre, sum, squares;
} running;

typedef struct {
    const reduction *r;
    running *cell;           /* for each output, and some spare ones */
    double *earlier_squares; /* by cell: what has been set aside. It is written at the first move. */
} moment_job;

/* What setting the squares aside loses stays with the recent ones. */
static __attribute__((noinline)) running moved(running s, double *earlier_squares) {
    const double centre = s.centre + s.sum / (double)s.count;
    const double back = s.centre - centre;
    const double sum = s.sum + (double)s.count * back;
    const double squares = s.squares + back * (s.sum + sum);
    const double earlier = s.count > CHAIN ? *earlier_squares : 0;
    *earlier_squares = earlier + squares;
    return (running){s.count, centre, sum, squares - (*earlier_squares - earlier)};
}

INLINE running with_sample(running s, double value, double residual, double *earlier_squares) {
    s.centre = s.count ? s.centre : value;
    const double distance = value - s.centre + residual;
    s.count++;
    s.sum += distance;
    s.squares += distance * distance;
    return RARELY(s.count % CHAIN == 0) ? moved(s, earlier_squares) : s;
}

/* Samples that are `split` came as moments. Adding -0 changes nothing, so it costs nothing. */
INLINE double residual_of(samples x, bool split, int64_t i) { return split ? x.residuals[i] : -0.0; }

INLINE bool is_missing(samples x, bool split, int64_t i, double value) {
    return split ? x.counts[i] == 0 : x.omits_nan & (value != value);
}

INLINE void take_streaks(running *cell, double *earlier_squares, samples x, bool split, int64_t first, streaks list) {
    for (const streak *s = list.streak; s < list.streak + list.count; s++) {
        running own = cell[s->group];
        const int64_t end = first + s->first + s->count;
        for (int64_t i = first + s->first; i < end; i++) {
            const double value = read_float(FP_F64, x.values + 8 * i);
            if (is_missing(x, split, i, value)) continue;
            own = with_sample(own, value, residual_of(x, split, i), &earlier_squares[s->group]);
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

/* A missing sample goes to a spare cell. */
INLINE void take_shuffled(moment_job job, uint64_t *sizes, samples x, bool split, const uint32_t *numbers,
                          uint32_t spare) {
    for (int64_t i = 0; i < x.count; i++) {
        const double value = read_float(FP_F64, x.values + 8 * i);
        const uint32_t number = is_missing(x, split, i, value) ? spare : numbers[i];
        prefetch(job.cell, numbers[i + CELLS_AHEAD] * sizeof(running));
        sizes[numbers[i]] += 1 << ADDITION_BITS;
        job.cell[number] = with_sample(job.cell[number], value, residual_of(x, split, i), &job.earlier_squares[number]);
    }
}

static void add_shuffled_samples(worker *w, const slice *piece, const uint32_t *numbers, int64_t rows, void *given) {
    const moment_job *const job = given;
    const samples x = samples_of(w, job->r->fetch(w, job->r, piece));
    const uint32_t spare = (uint32_t)piece[w->plan->row].count;
    if (x.residuals)
        take_shuffled(*job, w->group_sizes, x, true, numbers, spare);
    else
        take_shuffled(*job, w->group_sizes, x, false, numbers, spare);
    spend(w, rows);
}

box running_group_moments(worker *w, const reduction *r, slice *slices) {
    const box moments = new_moments(w, dims_of(w, slices, OUTPUTS));
    const int64_t count = volume(w, moments.dim, 0);
    const scratch_mark mark = w->scratch;
    moment_job job = {r, TAKE(w, running, count + SPARE_CELLS), TAKE(w, double, count + SPARE_CELLS)};
    memset(job.cell, 0, (count + SPARE_CELLS) * sizeof(running));
    visit_group_pieces(w, slices, add_streaks_of_samples, add_shuffled_samples, &job);

    double *const means = plane_data(moments, MEAN_PLANE);
    double *const squares = plane_data(moments, SQUARES_PLANE);
    double *const counts = plane_data(moments, COUNT_PLANE);
    double *const residuals = moments.planes > RESIDUAL_PLANE ? plane_data(moments, RESIDUAL_PLANE) : NULL;
    for (int64_t i = 0; i < count; i++) {
        const running s = job.cell[i];
        const double distance = s.sum / (double)max(s.count, 1);
        means[i] = s.centre + distance;
        squares[i] = s.squares - s.sum * distance + (s.count >= CHAIN ? job.earlier_squares[i] : 0);
        counts[i] = (double)s.count;
        if (residuals) residuals[i] = distance - (means[i] - s.centre);
    }
    spend(w, count);
    w->scratch = mark;
    return moments;
}
