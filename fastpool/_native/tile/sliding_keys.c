/* Sorts a block's keys once, and slides its windows over their ordinals: see kernels/slide.h. */
#include "engine/ranks.h"

#define SORTING 15  /* cycles for each key of a block */
#define ROUND 12    /* for each of its first three bytes */
#define VOTE 8      /* for each tap of a mode that enters or leaves */
#define TOGGLE 3    /* and of a quantile, or of a mode that only counts it */
#define RESULT 35   /* for each result */
#define SET_UP 3000 /* and for each block */

/* A block's ordinals, and what is wanted of them: a quantile, or without one the mode. */
typedef struct {
    ordinals all;
    int64_t bytes; /* of their memory */
    const fp_quantile *quantile;
    bool keeps_counts;
} sliding_job;

static void visit_line(worker *w, const sliding_window *line, void *context) {
    const sliding_job *const job = context;
    spend(w, 2 * line->along.length * line->face_taps);
    for (int64_t done = 0; done < job->bytes; done += LONGEST_STRETCH) {
        memset(job->all.memory + done, 0, min(job->bytes - done, LONGEST_STRETCH));
        spend(w, min(job->bytes, LONGEST_STRETCH) / 32);
    }
    if (job->keeps_counts)
        w->kernels->ranks->slide_counts(line, &job->all, job->quantile);
    else if (job->quantile)
        w->kernels->ranks->slide_set(line, &job->all, *job->quantile);
    else
        w->kernels->ranks->slide_tournament(line, &job->all);
}

/* The levels of counts that a block's set needs. The cursor may have to cross the whole set at each step, which must
 * cost no more than a constant times the step itself. */
static int levels_for(const worker *w, sliding_block b, int64_t count) {
    const int64_t words = w->plan->tuning.small_tiles ? 1 : max(128, 64 * b.face_taps);
    int levels = 0;
    while (set_words(count) >> FANOUT_BITS * levels > words) levels++;
    return levels;
}

/* The block's `src` has the job's ordinals. */
static void slide_job(worker *w, sliding_block b, sliding_job job, int64_t plane) {
    const scratch_mark mark = w->scratch;
    const int64_t count = job.all.count;
    job.bytes = job.keeps_counts ? counting_bytes(count) : job.quantile ? set_bytes(count) : tournament_bytes(count);
    job.all.memory = take(w, job.bytes);
    b.spare_ordinal = (uint32_t)count;
    b.to.data += plane * b.to.plane_step;
    b.visit_lines(w, b, visit_line, &job);
    if (job.keeps_counts) ran(w, ID_slide_counts);
    w->scratch = mark;
}

static void slide_quantiles(worker *w, sliding_block b, sliding_job job) {
    for (int64_t i = 0; i < w->plan->wanted.quantile_count; i++) {
        job.quantile = &w->plan->wanted.quantiles[i];
        slide_job(w, b, job, 2 * i);
    }
}

static bool may_keep_counts(const worker *w, sliding_block b) {
    return is_allowed(w->plan, ID_slide_counts) && (b.face_taps >= WIDE_FACE || is_forced(w->plan, ID_slide_counts));
}

void slide_over_keys(worker *w, sliding_block b) {
    const order_statistics *const wanted = &w->plan->wanted;
    const bool keeps_counts = may_keep_counts(w, b);
    sliding_job job = {.keeps_counts = keeps_counts};
    if (keeps_counts && number_close_keys(w, &b.src, &job.all)) {
        slide_quantiles(w, b, job);
    } else {
        const sorted_keys sorted = sort_keys(w, b.src);
        if (wanted->quantile_count) {
            sliding_block numbered = b;
            sliding_job by_set = {.all = number_keys(w, sorted, false, &numbered.src)};
            by_set.all.levels = levels_for(w, b, sorted.count);
            slide_quantiles(w, numbered, by_set);
        }
        if (wanted->has_mode) job.all = number_keys(w, sorted, true, &b.src);
    }
    if (wanted->has_mode) slide_job(w, b, job, mode_plane(wanted));
}

double sliding_cost(const state_plan *plan, double inputs, double outputs, double moved) {
    const order_statistics *const wanted = &plan->wanted;
    const double sorting = SORTING + ROUND * min(size_of(plan->source_type), 3);
    const bool has_few_counts = size_of(plan->source_type) == 1 && moved >= 2 * WIDE_FACE;
    const double vote = has_few_counts ? TOGGLE : VOTE;
    const double each_tap = TOGGLE * wanted->quantile_count + vote * wanted->has_mode;
    const double results = RESULT * (wanted->quantile_count + wanted->has_mode);
    return (sorting * inputs + SET_UP) / outputs + each_tap * moved + results;
}
