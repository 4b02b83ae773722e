/* Numbers a block's keys once, and picks the kernel that slides its windows over those ordinals. */
#include "engine/ranks.h"

/* A block's ordinals, and what is wanted of them: a quantile, or without one the mode. */
typedef struct {
    ordinals all;
    int64_t bytes; /* of their memory */
    const fp_quantile *quantile;
    const tap_map *map; /* while the quantile's lines slide in lanes */
    walking walks;      /* of those */
} sliding_job;

/* Before each line. */
static void clear_memory(worker *w, const sliding_window *line, const sliding_job *job) {
    spend(w, 2 * line->along.length * line->face_taps);
    for (int64_t done = 0; done < job->bytes; done += LONGEST_STRETCH) {
        memset(job->all.memory + done, 0, min(job->bytes - done, LONGEST_STRETCH));
        spend(w, min(job->bytes, LONGEST_STRETCH) / 32);
    }
}

static void visit_quantiles(worker *w, const sliding_window *line, void *context) {
    sliding_job *const job = context;
    const rank_table *const kernels = w->kernels->ranks;
    if (job->map) {
        const int64_t walked_before = job->walks.walked;
        const bool is_done = kernels->quantile_lanes(line, &job->all, job->map, *job->quantile, &job->walks);
        spend(w, line->along.length * line->face_taps + job->walks.walked - walked_before);
        if (is_done) {
            ran(w, ID_slide_lanes);
            return;
        }
    }
    job->map = NULL; /* the next lines would walk as far */
    clear_memory(w, line, job);
    kernels->slide_set(line, &job->all, *job->quantile);
}

static void visit_tournament(worker *w, const sliding_window *line, void *context) {
    const sliding_job *const job = context;
    clear_memory(w, line, job);
    w->kernels->ranks->slide_tournament(line, &job->all);
}

static void visit_counts(worker *w, const sliding_window *line, void *context) {
    const sliding_job *const job = context;
    clear_memory(w, line, job);
    w->kernels->ranks->slide_counts(line, &job->all);
    ran(w, ID_slide_counts);
}

static void visit_mode_lanes(worker *w, const sliding_window *line, void *context) {
    const sliding_job *const job = context;
    spend(w, 2 * line->along.length * line->face_taps);
    w->kernels->ranks->mode_lanes(line, &job->all);
    ran(w, ID_slide_lanes);
}

/* The block's `src` has the job's ordinals. Its results start in that plane. */
static void slide_job(worker *w, sliding_block b, sliding_job job, int64_t plane, sliding_visitor *visit) {
    const scratch_mark mark = w->scratch;
    job.all.memory = take(w, job.bytes);
    b.to.data += plane * b.to.plane_step;
    b.visit_lines(w, b, visit, &job);
    w->scratch = mark;
}

/* Around the ordinals, any padding has the spare one. */
static box padded_ordinals(worker *w, sliding_block b, box numbered, int64_t spare) {
    if (!b.padded || !b.padded->has_padding) return numbered;
    const box padded = new_box(w, b.padded->padded, numbered.type);
    pad_inputs(w, b.padded, padded, numbered, spare);
    return padded;
}

static line_of_runs line_in(const worker *w, sliding_block b) {
    if (!b.padded) return (line_of_runs){0};
    const tap_runs runs = b.padded->runs;
    const slice *const along = &b.padded->slices[runs.axis];
    return (line_of_runs){(double)runs.count, (double)runs.taps, (double)along->count, (double)along->window->stride,
                          .is_contiguous = runs.axis == w->plan->row};
}

/* The levels of counts that a block's set needs. The cursor may have to cross the whole set at each step, which must
 * cost no more than a constant times the step itself. */
static int levels_for(const worker *w, sliding_block b, int64_t count) {
    const int64_t words = w->plan->tuning.small_tiles ? 1 : max(128, 64 * b.face_taps);
    int levels = 0;
    while (set_words(count) >> FANOUT_BITS * levels > words) levels++;
    return levels;
}

static void slide_quantiles(worker *w, sliding_block b, sorted_keys sorted) {
    const scratch_mark mark = w->scratch;
    sliding_job job = {.all = number_keys(w, sorted, false, &b.src), .bytes = set_bytes(sorted.count)};
    job.all.levels = levels_for(w, b, sorted.count);
    b.src = padded_ordinals(w, b, b.src, sorted.count);
    const bool takes_lanes = pays_for_quantile_lanes(w->plan, line_in(w, b), (double)sorted.count);
    const tap_map map = takes_lanes ? map_taps(w, b.padded->runs, b.src, sorted.count) : (tap_map){0};
    job.map = takes_lanes ? &map : NULL;
    for (int64_t i = 0; i < w->plan->wanted.quantile_count; i++) {
        job.quantile = &w->plan->wanted.quantiles[i];
        const int64_t guess = places_of(*job.quantile, max(job.all.numbers.last, 1)).lower;
        job.walks = (walking){.pivot = guess, .allowed = sorted.count};
        slide_job(w, b, job, 2 * i, visit_quantiles);
    }
    w->scratch = mark;
}

static bool may_keep_counts(const worker *w, sliding_block b) {
    return is_allowed(w->plan, ID_slide_counts) && (b.face_taps >= WIDE_FACE || is_forced(w->plan, ID_slide_counts));
}

static box as_bytes(worker *w, box ordinals) {
    const box bytes = new_box(w, ordinals.dim, FP_U8);
    const int64_t count = volume(w, ordinals.dim, 0);
    const uint32_t *const restrict from = (const uint32_t *)ordinals.data;
    uint8_t *const restrict to = (uint8_t *)bytes.data;
    for (int64_t i = 0; i < count; i++) to[i] = (uint8_t)from[i];
    spend(w, count / 4);
    return bytes;
}

/* The block's `src` has ordinals that equal keys share. */
static void slide_modes(worker *w, sliding_block b, ordinals all) {
    const int64_t plane = mode_plane(&w->plan->wanted);
    const bool takes_lanes = pays_for_mode_lanes(w->plan, line_in(w, b), all.count);
    b.src = padded_ordinals(w, b, takes_lanes ? as_bytes(w, b.src) : b.src, all.count);
    if (takes_lanes)
        slide_job(w, b, (sliding_job){all, .bytes = 2 * b.face_taps * w->vector_bytes}, plane, visit_mode_lanes);
    else if (may_keep_counts(w, b))
        slide_job(w, b, (sliding_job){all, .bytes = counting_bytes(all.count)}, plane, visit_counts);
    else
        slide_job(w, b, (sliding_job){all, .bytes = tournament_bytes(all.count)}, plane, visit_tournament);
}

void slide_over_keys(worker *w, sliding_block b) {
    const order_statistics *const wanted = &w->plan->wanted;
    ordinals shared;
    if (wanted->quantile_count || !number_close_keys(w, &b.src, &shared)) {
        const sorted_keys sorted = sort_keys(w, b.src);
        if (wanted->quantile_count) slide_quantiles(w, b, sorted);
        if (!wanted->has_mode) return;
        shared = number_keys(w, sorted, true, &b.src);
    }
    slide_modes(w, b, shared);
}
