/* The moments of groups, from sums over their rows. Each walk takes two sums: first of the valid samples and of their
 * count, and then of their distances from that mean and of the squares of those. */
#include "engine/cells.h"
#include "engine/moments.h"

#define MOST_CANCELLED 16 /* times that a sum of squares may shrink when it is centred */

typedef enum { FIND_MEANS, FIND_DISTANCES, REFINE_DISTANCES } moment_walk;

typedef struct {
    const reduction *r;
    moment_walk walk;
    box moments; /* so far */
    cells sums[2];
} moment_job;

samples samples_of(worker *w, box b) {
    samples x = {.omits_nan = omits_nan(b.type), .count = volume(w, b.dim, 0)};
    if (holds_moments(b)) {
        x.residuals = plane_data(b, RESIDUAL_PLANE);
        x.counts = plane_data(b, COUNT_PLANE);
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
    add_streaks(w, &job->sums[0], first, NULL, list, 0);
    add_streaks(w, &job->sums[1], second, NULL, list, 0);
}

/* Points `sums` at the two sums of each output. */
static void sum_samples(worker *w, moment_job job, slice *slices, const double **sums) {
    for (int i = 0; i < 2; i++) job.sums[i] = new_cells(w, slices, VALUES, OP_SUM, FP_F64, &anywhere);
    visit_group_pieces(w, slices, add_samples, NULL, &job);
    for (int i = 0; i < 2; i++) sums[i] = (const double *)contiguous(w, states_of(w, &job.sums[i]), 0).data;
}

/* Moves each mean by the mean of the distances from it, so a constant group has exactly 0. Returns whether that
 * cancelled so much of some group's squares that they should be summed again. */
static bool centre_moments(const worker *w, box moments, const double *const *sums, bool refined) {
    double *const means = plane_data(moments, MEAN_PLANE);
    double *const squares = plane_data(moments, SQUARES_PLANE);
    const double *const counts = plane_data(moments, COUNT_PLANE);
    double *const residuals = moments.planes > RESIDUAL_PLANE ? plane_data(moments, RESIDUAL_PLANE) : NULL;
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

box moments_by_sums(worker *w, const reduction *r, slice *slices) {
    const box moments = new_moments(w, dims_of(w, slices, OUTPUTS));
    double *const means = plane_data(moments, MEAN_PLANE);
    double *const counts = plane_data(moments, COUNT_PLANE);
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
