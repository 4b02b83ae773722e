/* The moments of groups of pixels, in one walk: see kernels/grouped_moments.h. */
#include "engine/cells.h"
#include "engine/moments.h"

typedef struct {
    reduction r;         /* has no `met_extremes`: the kernel finds those itself, in this tile's rows only */
    moment_cells cells;  /* of all planes, one after another */
    int64_t field_bytes; /* of one field in all the vectors of a cell */
    bool met_extremes;
} moment_job;

static moment_cells cells_from(const moment_job *job, int64_t first) {
    moment_cells c = job->cells;
    c.cells += first * cell_fields(c.has_counts) * job->field_bytes;
    c.earlier_squares += first * job->field_bytes;
    c.rows += first;
    return c;
}

/* The leading bits of wide integers that came as moments, with NaN for those that are missing. */
static box leading_bits(const worker *w, box moments, bool may_be_missing) {
    double *const values = plane_data(moments, MEAN_PLANE);
    const double *const counts = plane_data(moments, COUNT_PLANE);
    const int64_t count = may_be_missing ? volume(w, moments.dim, 0) : 0;
    for (int64_t i = 0; i < count; i++) values[i] = counts[i] ? values[i] : NAN;
    moments.type = may_be_missing ? FP_F64_NAN_AS_0 : FP_F64;
    return moments;
}

static void add_pixels(worker *w, const slice *piece, streaks list, void *given) {
    moment_job *const job = given;
    box rows = job->r.fetch(w, &job->r, piece);
    moment_grouping g = {.streaks = list.streak, .count = list.count};
    if (holds_moments(rows)) {
        rows = leading_bits(w, rows, job->cells.has_counts);
        g.to_residuals = RESIDUAL_PLANE * rows.plane_step;
    }
    const bool oversteps = job->cells.pixel * size_of(FP_F64) < w->vector_bytes;
    if (!are_streak_rows(w, rows, &g.row_step) || (oversteps && !rows.roomy)) {
        assert(!g.to_residuals);
        rows = gathered(w, rows);
        are_streak_rows(w, rows, &g.row_step);
    }
    assert(omits_nan(rows.type) == job->cells.has_counts);
    int64_t first_cell = 0;
    FOR_PLANES (at, w, rows) {
        g.src = plane_at(w, rows, at);
        g.to = cells_from(job, first_cell);
        job->met_extremes |= w->kernels->regions->add_moment_rows[rows.type](&g);
        first_cell += piece[w->plan->row].count;
        spend(w, 2 * list.count + list.rows * job->field_bytes / 16);
    }
}

static void write_moments(worker *w, box moments, const void *job, range cells) {
    const moment_cells *const all = &((const moment_job *)job)->cells;
    w->kernels->regions->write_cell_moments(all, cells, moments.data, moments.plane_step, (int)moments.planes);
    spend(w, (cells.last - cells.first) * (all->pixel / 2));
}

box pixel_group_moments(worker *w, const reduction *r, slice *slices, const destination *to) {
    const box results = new_group_moments(w, slices, to);
    const int64_t pixel = pixel_of(w, results);
    const int64_t count = volume(w, results.dim, 0) / pixel;
    const scratch_mark mark = w->scratch;
    moment_job job = {.r = *r, .field_bytes = round_up(pixel * size_of(FP_F64), w->vector_bytes)};
    job.r.met_extremes = NULL;
    job.cells = (moment_cells){.cells = take(w, count * cell_fields(may_miss(w)) * job.field_bytes),
                               .earlier_squares = take(w, count * job.field_bytes),
                               .rows = memset(TAKE(w, int64_t, count), 0, count * sizeof(int64_t)),
                               .pixel = pixel,
                               .has_counts = may_miss(w)};
    visit_group_pieces(w, slices, add_pixels, NULL, &job);
    if (r->met_extremes) *r->met_extremes |= job.met_extremes;
    finish_group_moments(w, results, to, write_moments, &job);
    w->scratch = mark;
    return results;
}
