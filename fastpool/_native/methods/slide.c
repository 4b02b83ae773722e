/* Quantiles and modes of windows that overlap. A block's keys are sorted once, and windows then slide over their
 * ordinals: see kernels/slide.h. A result costs a window's face, and a logarithm along a single row. */
#include "engine/method.h"
#include "engine/ranks.h"

#define SORTING 15         /* cycles for each key of a block */
#define ROUND 12           /* for each of its first three bytes */
#define VOTE 8             /* for each tap of a mode that enters or leaves */
#define TOGGLE 3           /* and of a quantile */
#define RESULT 35          /* for each result */
#define SET_UP 3000        /* and for each block */
#define LEAST_BLOCK 512    /* inputs that pay for a block's set-up */
#define FEW_WINDOWS 4      /* that are as quickly taken one by one */
#define LARGE_WINDOW 65536 /* taps, from which a block has as many outputs and no more */

/* A block's outputs along an axis. A larger block sorts less of a halo, but its sets are sparser. */
static int64_t block_extent(const pass *p, int a) {
    if (!(p->axes & BIT(a))) return 1;
    const fp_window v = first_phase(&p->slices[a]);
    const int axes = count_of(p->axes);
    const int windows = axes > 2 || taps_along(p, p->axes) >= LARGE_WINDOW ? 1 : 4 / axes;
    const double reach = fmax((double)windows * max_taps(&v), pow(LEAST_BLOCK, 1.0 / axes));
    return (int64_t)fmin(ceil(reach / (double)v.stride), (double)v.count);
}

/* A block's ordinals, and what is wanted of them: a quantile, or without one the mode. */
typedef struct {
    ordinals all;
    int64_t bytes; /* of their memory */
    const fp_quantile *quantile;
} sliding_job;

static void visit_line(worker *w, const sliding_window *line, void *context) {
    const sliding_job *const job = context;
    spend(w, 2 * line->along.length * line->face_taps);
    for (int64_t done = 0; done < job->bytes; done += LONGEST_STRETCH) {
        memset(job->all.memory + done, 0, min(job->bytes - done, LONGEST_STRETCH));
        spend(w, min(job->bytes, LONGEST_STRETCH) / 32);
    }
    if (job->quantile)
        w->kernels->ranks->slide_set(line, &job->all, *job->quantile);
    else
        w->kernels->ranks->slide_tournament(line, &job->all);
}

/* The levels of counts that a block's set needs. The cursor may have to cross the whole set at each step, which must
 * cost no more than the step itself. */
static int levels_for(const worker *w, sliding_block b, int64_t count) {
    const int64_t face = (int64_t)window_taps(b.slices, w->plan->pooled ^ BIT(b.axis));
    const int64_t words = w->plan->tuning.small_tiles ? 1 : max(128, 16 * face);
    int levels = 0;
    while (set_words(count) >> FANOUT_BITS * levels > words) levels++;
    return levels;
}

static void slide_quantiles(worker *w, sliding_block b, sorted_keys sorted) {
    const order_statistics *const wanted = &w->plan->wanted;
    sliding_job job = {.all = number_keys(w, sorted, false, &b.src), .bytes = set_bytes(sorted.count)};
    job.all.memory = take(w, job.bytes);
    job.all.levels = levels_for(w, b, sorted.count);
    const scratch_mark mark = w->scratch;
    for (int64_t i = 0; i < wanted->quantile_count; i++) {
        job.quantile = &wanted->quantiles[i];
        visit_lines(w, b, visit_line, &job);
        b.to.data += 2 * b.to.plane_step;
        w->scratch = mark;
    }
}

static void slide_mode(worker *w, sliding_block b, sorted_keys sorted) {
    sliding_job job = {.all = number_keys(w, sorted, true, &b.src)};
    job.bytes = tournament_bytes(job.all.count);
    job.all.memory = take(w, job.bytes);
    b.to.data += mode_plane(&w->plan->wanted) * b.to.plane_step;
    visit_lines(w, b, visit_line, &job);
}

static void visit_block(worker *w, sliding_block b) {
    const sorted_keys sorted = sort_keys(w, b.src);
    if (w->plan->wanted.quantile_count) slide_quantiles(w, b, sorted);
    if (w->plan->wanted.has_mode) slide_mode(w, b, sorted);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    (void)to;
    int64_t *const extents = TAKE(w, int64_t, w->rank);
    FOR_AXES (a, w) extents[a] = block_extent(p, a);
    ran(w, ID_slide);
    return slide_blocks(w, p, src, extents, sliding_axis(p, p->axes), visit_block);
}

/* The inputs of a block that is so many times its usual size. */
static double block_inputs(const pass *p, double times) {
    double inputs = 1;
    FOR_EACH (a, p->axes) {
        const fp_window v = first_phase(&p->slices[a]);
        inputs *= (double)inputs_of(&v, (int64_t)fmin(times * block_extent(p, (int)a), (double)v.count));
    }
    return inputs;
}

/* Sorting takes some 40 bytes a key. Huge windows that hardly share a sort aren't worth that. */
static bool is_lone_large_window(const pass *p) {
    double sharing = 1;
    FOR_EACH (a, p->axes) sharing *= (double)block_extent(p, (int)a);
    return taps_along(p, p->axes) >= LARGE_WINDOW && sharing <= FEW_WINDOWS;
}

/* Ordinals have 32 bits, and other phases may have a few more than the first. The halos of many axes multiply. */
static bool fits(const pass *p) {
    if (is_lone_large_window(p)) return false;
    return block_inputs(p, 1.5) < 0x1p30 && block_inputs(p, 1) <= fmax(64 * taps_along(p, p->axes), LARGE_WINDOW);
}

static double cost(const pass *p, double behind) {
    const int axis = sliding_axis(p, p->axes);
    const fp_window v = first_phase(&p->slices[axis]);
    double outputs = 1;
    FOR_EACH (a, p->axes) outputs *= (double)block_extent(p, (int)a);
    const double sorting = SORTING + ROUND * min(size_of(p->plan->source_type), 3);
    const double faces = 2.0 * min(v.stride, max_taps(&v)) + (double)max_taps(&v) / block_extent(p, axis);
    const order_statistics *const wanted = &p->plan->wanted;
    const double each_tap = TOGGLE * wanted->quantile_count + VOTE * wanted->has_mode;
    const double moving = each_tap * faces * taps_along(p, p->axes ^ BIT(axis));
    const double results = RESULT * (wanted->quantile_count + wanted->has_mode);
    (void)behind;
    return (sorting * block_inputs(p, 1) + SET_UP) / outputs + moving + results;
}

METHOD(slide, SORTED, .fetches = true, .applies = fits, .fallback = &select_method, .cost = cost, .needs = flat_needs);
