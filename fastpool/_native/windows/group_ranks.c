/* Quantiles and modes of groups. A counting sort brings each group's rows together, and each column of those is then
 * selected in; or a vector of columns is sorted by a network. */
#include "engine/batches.h"
#include "engine/cells.h"
#include "engine/method.h"
#include "engine/ranks.h"

/* A tile's inputs with the rows of each group together. */
typedef struct {
    box values, flags; /* the second only if masks leave some out */
    int64_t *next;     /* by cell: the row that it fills next */
    const int64_t *ends;
} arranging;

/* Another thread may have changed the ids since the rows were counted, so no group gets more than it has room for. */
INLINE void place_streaks(int size, char *dst, const char *src, ptrdiff_t src_step, int64_t pixel, streaks list,
                          const int64_t *places) {
    for (int64_t i = 0; i < list.count; i++) {
        const streak s = list.streak[i];
        if (places[i] < 0) continue;
        char *const rows = dst + places[i] * pixel * size;
        if (pixel == 1 && s.count == 1)
            memcpy(rows, src + s.first * src_step, size);
        else if (src_step == pixel * size)
            memcpy(rows, src + s.first * src_step, s.count * pixel * size);
        else
            for (int64_t j = 0; j < s.count; j++)
                memcpy(rows + j * pixel * size, src + (s.first + j) * src_step, pixel * size);
    }
}

static void place_rows(worker *w, box arranged, box rows, streaks list, const int64_t *places) {
    ptrdiff_t step;
    if (!are_streak_rows(w, rows, &step)) {
        rows = gathered(w, rows);
        are_streak_rows(w, rows, &step);
    }
    const int64_t pixel = pixel_of(w, rows);
    FOR_PLANES (at, w, rows) {
        char *const dst = plane_at(w, arranged, at);
        WITH_SIZE(size_of(rows.type), place_streaks, dst, plane_at(w, rows, at), step, pixel, list, places);
        spend(w, list.count + list.rows * pixel / 8);
    }
}

static void arrange_streaks(worker *w, const slice *piece, streaks list, void *given) {
    const arranging *const job = given;
    int64_t *const places = TAKE(w, int64_t, list.count);
    for (int64_t i = 0; i < list.count; i++) {
        const streak s = list.streak[i];
        const bool fits = job->next[s.group] + s.count <= job->ends[s.group];
        places[i] = fits ? job->next[s.group] : -1;
        job->next[s.group] += fits ? s.count : 0;
    }
    place_rows(w, job->values, source_box(w, piece), list, places);
    if (job->flags.data) place_rows(w, job->flags, mask_flags(w, piece), list, places);
}

/* A group that is full writes to the row behind all others. */
INLINE int64_t claim_row(arranging job, uint64_t group, int64_t unused) {
    const int64_t next = job.next[group];
    const bool fits = next < job.ends[group];
    job.next[group] = next + fits;
    return fits ? next : unused;
}

INLINE void place_elements(int bytes, worker *w, char *dst, const char *src, const int64_t *places, int64_t count) {
    IN_BATCHES(places, count, FOR_BATCH prefetch(dst, places[i + j + CELLS_AHEAD] * bytes);
               FOR_BATCH memcpy(dst + batch[j] * bytes, src + (i + j) * bytes, bytes))
}

static bool arrange_shuffled(worker *w, const slice *piece, shuffled_rows own, void *given) {
    const arranging job = *(const arranging *)given;
    const int64_t unused = volume(w, job.values.dim, 0);
    int64_t *const places = TAKE(w, int64_t, own.count + CELLS_AHEAD);
    memset(places + own.count, 0, CELLS_AHEAD * sizeof(int64_t));
    IN_BATCHES(own.cells, own.count, FOR_BATCH places[i + j] = claim_row(job, batch[j], unused))
    const char *const values = elements_of_rows(w, source_box(w, piece), own);
    WITH_SIZE(size_of(job.values.type), place_elements, w, job.values.data, values, places, own.count);
    if (job.flags.data)
        place_elements(1, w, job.flags.data, elements_of_rows(w, mask_flags(w, piece), own), places, own.count);
    return false;
}

/* The row at which each group starts, and behind those the end of the last. */
static const int64_t *starts_of_groups(worker *w, slice *slices) {
    const int64_t groups = slices[w->plan->row].count;
    int64_t *const starts = TAKE(w, int64_t, groups + 1);
    find_group_sizes(w, slices);
    starts[0] = 0;
    for (int64_t g = 0; g < groups; g++) starts[g + 1] = starts[g] + (int64_t)rows_in(w->group_sizes[g]);
    return starts;
}

/* The keys of the tile's inputs, without gaps, with each group's rows from its start on. */
static box arranged_keys(worker *w, slice *slices, const int64_t *starts) {
    const int64_t groups = slices[w->plan->row].count;
    const dim *const dims = with_extent(w, dims_of(w, slices, OUTPUTS), w->plan->row, max(starts[groups], 1));
    arranging job = {.values = new_box(w, dims, stored_type(w->plan->source_type)),
                     .flags = is_masked(w) ? new_box(w, dims, FP_U8) : (box){0},
                     .next = TAKE(w, int64_t, groups),
                     .ends = starts + 1};
    memcpy(job.next, starts, groups * sizeof(int64_t));
    visit_group_pieces(w, slices, arrange_streaks, arrange_shuffled, &job);
    /* The visitors haven't counted the rows again. */
    for (int64_t g = 0; g < groups; g++) w->group_sizes[g] = (uint64_t)(starts[g + 1] - starts[g]) << ADDITION_BITS;
    w->has_group_sizes = true;
    box keys = job.flags.data ? marked_values(w, job.values, job.flags) : job.values;
    turn_into_keys(w, keys);
    keys.type = signed_of(size_of(keys.type));
    return keys;
}

/* One group of one plane. */
typedef struct {
    char *keys, *results;
    int64_t rows, pixel;
    ptrdiff_t plane_step;
    fp_type type;
} group;

static void sort_columns(worker *w, group g) {
    ptrdiff_t *const offsets = TAKE(w, ptrdiff_t, g.rows);
    for (int64_t j = 0; j < g.rows; j++) offsets[j] = j * g.pixel * size_of(g.type);
    const sweep columns = one_line(g.results, g.keys, g.pixel, (int)g.rows, offsets);
    sort_sweep(w, &columns, g.plane_step, NULL, g.type);
    ran(w, ID_sort_direct);
}

INLINE void copy_column(int size, char *column, const char *first, int64_t rows, int64_t pixel) {
    for (int64_t j = 0; j < rows; j++) memcpy(column + j * size, first + j * pixel * size, size);
}

static void select_columns(worker *w, selection *how, group g) {
    const int size = size_of(g.type);
    const key_list column = {g.pixel > 1 ? take(w, g.rows * size + SLACK) : g.keys, g.rows, size};
    for (int64_t i = 0; i < g.pixel; i++) {
        if (g.pixel > 1) WITH_SIZE(size, copy_column, column.data, g.keys + i * size, g.rows, g.pixel);
        select_keys(w, how, column, valid_keys(w, column), g.results + i * size, g.plane_step);
    }
    ran(w, ID_select);
}

static bool pays_to_sort(const worker *w, const pass *p, group g) {
    if (g.pixel < p->lanes || g.rows < 1 || g.rows > min(NETWORK_TAPS, highest_bits(g.type))) return false;
    const double network = network_cost(p, (double)g.rows, (double)g.pixel);
    const double selecting = selecting_cost(w->plan, (double)g.rows);
    return tuned_cost(w->plan, ID_sort_direct, network) < tuned_cost(w->plan, ID_select, selecting);
}

box rank_groups(worker *w, slice *slices) {
    const int row = w->plan->row;
    const int64_t *const starts = starts_of_groups(w, slices);
    const box keys = arranged_keys(w, slices, starts);
    const box results = new_planes(w, dims_of(w, slices, OUTPUTS), keys.type, key_planes(&w->plan->wanted));
    const pass p = pass_over(w->plan, slices, w->plan->pooled, OP_MIN, keys.type);
    selection how = new_selection(w);
    FOR_PLANES (at, w, results) {
        const scratch_mark mark = w->scratch;
        group g = {.results = plane_at(w, results, at), .pixel = p.pixel, results.plane_step, keys.type};
        for (int64_t number = 0; number < slices[row].count; number++) {
            g.keys = plane_at(w, keys, at) + starts[number] * keys.dim[row].step;
            g.rows = starts[number + 1] - starts[number];
            if (pays_to_sort(w, &p, g))
                sort_columns(w, g);
            else
                select_columns(w, &how, g);
            g.results += results.dim[row].step;
            w->scratch = mark;
        }
    }
    return results;
}
