/* The moments of groups whose taps have weights, one tap at a time: as `weighted_join` in kernels/moments.h. */
#include "engine/cells.h"
#include "engine/moments.h"

/* Kahan's. */
typedef struct {
    double sum, excess;
} compensated;

typedef struct {
    double mean, residual;
    compensated weight, squares, pairs;
} weighted_cell;

typedef struct {
    const reduction *r;
    weighted_cell *cells; /* for each output */
} moment_job;

INLINE void add_to(compensated *total, double term) {
    const double corrected = term - total->excess;
    const double sum = total->sum + corrected;
    total->excess = sum - total->sum - corrected;
    total->sum = sum;
}

/* The weight isn't 0. */
INLINE void take_tap(weighted_cell *c, double value, double residual, double weight) {
    const double before = c->weight.sum;
    const double distance = (value - c->mean) + (residual - c->residual);
    const bool outweighs = weight > before;
    const double lighter = outweighs ? before : weight;
    const double share = lighter / (before + weight);
    const double start = outweighs ? value : c->mean;
    const double shift = outweighs ? residual - distance * share : c->residual + distance * share;
    c->mean = start + shift;
    c->residual = shift - (c->mean - start);
    add_to(&c->squares, distance * (lighter * (1 - share)) * distance);
    add_to(&c->pairs, before * weight);
    add_to(&c->weight, weight);
}

static void add_taps(worker *w, const slice *piece, streaks list, void *given) {
    const moment_job *const job = given;
    const box taps = job->r->fetch(w, job->r, piece);
    const double *const values = plane_data(taps, MEAN_PLANE);
    const double *const residuals = plane_data(taps, RESIDUAL_PLANE);
    const double *const weights = plane_data(taps, COUNT_PLANE);
    const int64_t pixel = pixel_of(w, taps);
    const int64_t plane_taps = volume(w, taps.dim, first_of(w->plan->pooled));
    for (int64_t plane = 0; plane < volume(w, taps.dim, 0) / plane_taps; plane++) {
        for (const streak *s = list.streak; s < list.streak + list.count; s++) {
            weighted_cell *const cells = job->cells + (plane * piece[w->plan->row].count + s->group) * pixel;
            const int64_t first = plane * plane_taps + s->first * pixel;
            for (int64_t row = first; row < first + s->count * pixel; row += pixel)
                for (int64_t i = row; i < row + pixel; i++)
                    if (weights[i] != 0) take_tap(&cells[i - row], values[i], residuals[i], weights[i]);
        }
        spend(w, 4 * list.rows * pixel);
    }
}

box weighted_group_moments(worker *w, const reduction *r, slice *slices) {
    const box moments = new_moments(w, dims_of(w, slices, OUTPUTS));
    const int64_t count = volume(w, moments.dim, 0);
    const scratch_mark mark = w->scratch;
    moment_job job = {r, memset(TAKE(w, weighted_cell, count), 0, count * sizeof(weighted_cell))};
    visit_group_pieces(w, slices, add_taps, NULL, &job);
    for (int64_t i = 0; i < count; i++) {
        const weighted_cell c = job.cells[i];
        plane_data(moments, MEAN_PLANE)[i] = c.mean;
        plane_data(moments, RESIDUAL_PLANE)[i] = c.residual;
        plane_data(moments, COUNT_PLANE)[i] = c.weight.sum;
        plane_data(moments, SQUARES_PLANE)[i] = c.squares.sum;
        plane_data(moments, PAIRS_PLANE)[i] = c.pairs.sum;
        spend(w, 1);
    }
    w->scratch = mark;
    return moments;
}
