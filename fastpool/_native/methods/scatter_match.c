/* Scatters under small regular windows, which may overlap: each cell looks for its values among the windows that cover
 * it. If fewer find a cell than should, some index is no tap of its window. */
#include "engine/bands.h"
#include "engine/covers.h"
#include "engine/method.h"

#define MOST_LISTED 64                           /* taps of a window, phases of its strides, and places of a dilation */
#define MOST_PLACES 0x1p30                       /* of a plane, so that its indices fit the lanes */
#define SLAB_VALUES 2048                         /* which should stay in L1 with their indices */
#define SLAB_HALOS 4                             /* a slab stages at least so many times what it shares with the next */
#define MOST_STAGED (1 << 19)                    /* values, which bounds the scratch */
#define STAGE_MARGIN (WIDE_BYTES / MATCHED_SIZE) /* values, by which a vector may pass those that a slab wants */

/* Cycles, fitted on Zen 3. */
#define SAVED 1.5           /* on each value, by staging it in place of following its index */
#define SAVED_IN_PIXELS 1.3 /* the same with channels, whose values seldom wait for each other's cells */
#define TAP_COST 1.45       /* for a vector of values */
#define CELL_COST 0.4       /* for a vector of cells */
#define CALL_COST 100       /* of the kernel */
#define RATED_LANES 8       /* more have not been seen to gain */
#define MOST_PHASES 3       /* cells for each value, beyond which either way waits for its stores */

/* The fewest cells that the kernel takes along the row. */
static int64_t shortest_row(const pass *p) {
    return p->pixel > 1 ? 1 : p->lanes * p->plan->axis[p->plan->row].forward.stride;
}

/* A multiple of the stride. */
static int64_t slab_height(const pass *p) {
    const int outermost = first_of(p->axes);
    const fp_window *const v = &p->plan->axis[outermost].forward;
    const int64_t halo = (span_of(v) - 1) / v->stride;
    const int64_t windows = max(SLAB_VALUES / values_behind(p, outermost), SLAB_HALOS * halo);
    return max(windows, 1) * v->stride;
}

static bool has_plain_windows(const pass *p) {
    double taps = 1;
    double phases = 1;
    double places = 1;
    FOR_EACH (a, p->axes) {
        const fp_window *const v = &p->plan->axis[a].forward;
        if (v->kind != FP_REGULAR || v->dilation > MOST_LISTED) return false;
        taps *= (double)v->kernel;
        phases *= (double)v->stride;
        places *= (double)v->length;
    }
    return taps <= MOST_LISTED && phases <= MOST_LISTED && places <= MOST_PLACES;
}

/* Along an inner axis with fewer, two of a cell's offsets could land on one window. */
static bool has_enough_windows(const pass *p) {
    FOR_EACH (a, p->axes) {
        const covering c = covering_of(p, a);
        const int64_t fewest = BIT(a) & inner_axes(p) ? ceil_div(span_of(c.v), c.v->stride) : 1;
        if (c.windows < fewest) return false;
    }
    return covering_of(p, p->plan->row).windows * p->pixel >= p->lanes;
}

static bool fits(const pass *p) {
    const state_plan *const plan = p->plan;
    const bool adds_float32 = plan->backward && !plan->state.overwrites && p->acc == FP_F32;
    if (!adds_float32 || plan->strays || !has_plain_windows(p) || !has_enough_windows(p)) return false;
    const covering row = covering_of(p, plan->row);
    const bool fills_vectors = p->pixel > 1 ? p->pixel >= p->lanes : row.v->stride <= 2 && row.cells >= shortest_row(p);
    if (!fills_vectors) return false;
    const range reach = reach_of_slab(p, min(slab_height(p), p->slices[first_of(p->axes)].count));
    return reach.last - reach.first <= MOST_STAGED;
}

static bool pays(const pass *p) {
    const int line_axis = p->plan->row - (p->pixel == 1);
    double taps = 1;
    double phases = 1;
    double values = (double)p->pixel;
    double calls = 1;
    FOR_EACH (a, p->axes) {
        const covering c = covering_of(p, a);
        taps *= (double)c.v->kernel;
        phases *= (double)c.v->stride;
        values *= (double)c.windows;
        if ((int)a <= line_axis) calls *= (double)((int)a == line_axis ? c.v->stride : c.cells);
    }
    const covering row = covering_of(p, p->plan->row);
    const double run = (double)(p->pixel > 1 ? p->pixel : row.cells / row.v->stride);
    const double vectors = vectors_for(p, run) * fmax(1, p->lanes / RATED_LANES) / run;
    const double cost = (taps * TAP_COST + phases * CELL_COST) * vectors + calls * CALL_COST / values;
    if (phases > MOST_PHASES) return false;
    return p->pixel > 1 ? p->pixel >= FULL_PIXEL * p->lanes && cost < SAVED_IN_PIXELS : cost < SAVED;
}

/* Of some values in rows that two bands share, those whose index names a cell of this one. */
static int64_t count_own(worker *w, const scatter_job *job, const char *indices, int64_t count, range allowed) {
    const int index_size = size_of(job->indices.type);
    int64_t own = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = read_signed(index_size, indices + i * index_size);
        if (RARELY(is_outside(allowed, index))) reject(w, &job->b, index);
        own += !is_outside(job->allowed[1], index);
    }
    return own;
}

/* The values that should find a cell of the band. */
static int64_t values_for_band(worker *w, const scatter_job *job, int64_t plane) {
    const int64_t before = job->pixels[0] * job->b.channels;
    const int64_t own = job->pixels[1] * job->b.channels;
    const int64_t after = job->pixels[2] * job->b.channels;
    const char *const first = indices_of_plane(job, plane);
    const char *const behind = first + (before + own) * size_of(job->indices.type);
    return count_own(w, job, first, before, job->allowed[0]) + own + count_own(w, job, behind, after, job->allowed[2]);
}

/* Room for the values that a slab wants, with a margin at each end. */
typedef struct {
    char *values, *indices;
} stage;

static char *take_stage(worker *w, int64_t values) {
    return (char *)take(w, (values + 2 * STAGE_MARGIN) * MATCHED_SIZE) + STAGE_MARGIN * MATCHED_SIZE;
}

/* Those of the `wanted` values that lie beyond the plane's ends get an index that names no cell. */
static void stage_slab(worker *w, const scatter_job *job, int64_t plane, range wanted, stage to) {
    const int index_size = size_of(job->indices.type);
    const int64_t lanes = w->vector_bytes / MATCHED_SIZE;
    const int64_t total = values_in_band(job);
    const int64_t before = min(max(-wanted.first, 0), wanted.last - wanted.first);
    const int64_t behind = min(max(wanted.last - total, 0), wanted.last - wanted.first);
    memset(to.indices, -1, before * MATCHED_SIZE);
    memset(to.indices + (wanted.last - wanted.first - behind) * MATCHED_SIZE, -1, behind * MATCHED_SIZE);
    if (wanted.last <= 0 || wanted.first >= total) return;

    const int64_t first = min(wanted.first + before, total - lanes);
    const ptrdiff_t skipped = (first - wanted.first) * MATCHED_SIZE;
    const staging real = {.staged_values = to.values + skipped,
                          .staged_indices = to.indices + skipped,
                          .values = job->values.data + plane * job->value_planes.src + first * MATCHED_SIZE,
                          .indices = indices_of_plane(job, plane) + first * index_size,
                          .count = max(wanted.last - behind - first, lanes)};
    w->kernels->regions->stage_values[index_size == 8](&real);
}

/* How a tile's planes are cut. The last slab takes what would be too short by itself. */
typedef struct {
    slab_walk walk;
    int64_t all_height, usual_height, most_height;
    range reach; /* of the highest */
    stage staged;
} slabs;

static slabs cut_into_slabs(worker *w, const pass *p) {
    slabs cut = {
        .walk = new_slab_walk(w, p), .all_height = p->slices[first_of(p->axes)].count, .usual_height = slab_height(p)};
    const int64_t least_height = inner_axes(p) ? 1 : shortest_row(p);
    cut.most_height = min(cut.usual_height + least_height - 1, cut.all_height);
    cut.reach = reach_of_slab(p, cut.most_height);
    cut.staged.values = take_stage(w, cut.reach.last - cut.reach.first);
    cut.staged.indices = take_stage(w, cut.reach.last - cut.reach.first);
    return cut;
}

/* Returns the count of values that found their cell. */
static int64_t match_plane(worker *w, const pass *p, const scatter_job *job, slabs *cut, int64_t plane) {
    const slab_axis outermost = cut->walk.axes[0];
    int64_t found = 0;
    for (int64_t done = 0; done < cut->all_height;) {
        const int64_t left = cut->all_height - done;
        const int64_t height = left <= cut->most_height ? left : cut->usual_height;
        const range reach = height == cut->most_height ? cut->reach : reach_of_slab(p, height);
        const int64_t origin = done / outermost.stride * outermost.window_step / MATCHED_SIZE;
        stage_slab(w, job, plane, (range){origin + reach.first, origin + reach.last}, cut->staged);

        const int64_t place = done * outermost.index_step;
        const matching first = {.cells = job->b.data + plane * job->planes.src + place * job->b.pixel_bytes,
                                .values = cut->staged.values - reach.first * MATCHED_SIZE,
                                .indices = cut->staged.indices - reach.first * MATCHED_SIZE,
                                .first_index = job->b.start + place};
        found += match_slab(&cut->walk, height, first);
        spend(w, reach.last - reach.first);
        done += height;
    }
    return found;
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    const scatter_job job = open_scatter(w, p, src, *to->target, FP_F32);
    slabs cut = cut_into_slabs(w, p);
    ran(w, ID_scatter_match);
    for (int64_t plane = 0; plane < job.planes.count; plane++)
        if (match_plane(w, p, &job, &cut, plane) != values_for_band(w, &job, plane)) fail(w, FP_STRAY_INDEX, 0);
    return job.result;
}

METHOD(scatter_match, INDEXED, .applies = fits, .fallback = &scatter_method, .pays = pays);
