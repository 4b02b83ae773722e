/* Quantiles and modes of groups. A counting sort brings each group's rows together, and each column of those is then
 * selected in; or a vector of columns is sorted by a network. */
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

/* A cell that is full, as the spare ones always are, writes to the row behind all others. */
INLINE void place_shuffled(int size, arranging job, const char *values, const char *flags, const uint32_t *numbers,
                           int64_t rows, uint64_t *sizes, int64_t unused) {
    for (int64_t i = 0; i < rows; i++) {
        const uint32_t number = numbers[i];
        const int64_t next = job.next[number];
        const bool fits = next < job.ends[number];
        const int64_t place = fits ? next : unused;
        prefetch(job.values.data, job.next[numbers[i + CELLS_AHEAD]] * size);
        job.next[number] = next + fits;
        sizes[number] += 1 << ADDITION_BITS;
        memcpy(job.values.data + place * size, values + i * size, size);
        if (flags) job.flags.data[place] = flags[i];
    }
}

static void arrange_shuffled(worker *w, const slice *piece, const uint32_t *numbers, int64_t rows, void *given) {
    const arranging *const job = given;
    const box values = contiguous(w, source_box(w, piece), 0);
    const char *const flags = job->flags.data ? contiguous(w, mask_flags(w, piece), 0).data : NULL;
    const int64_t unused = volume(w, job->values.dim, 0);
    WITH_SIZE(size_of(values.type), place_shuffled, *job, values.data, flags, numbers, rows, w->group_sizes, unused);
    spend(w, rows);
}

/* The row at which each group starts, and behind those the end of the last, once for each spare cell too. */
static const int64_t *starts_of_groups(worker *w, slice *slices) {
    const int64_t groups = slices[w->plan->row].count;
    int64_t *const starts = TAKE(w, int64_t, groups + SPARE_CELLS + 1);
    find_group_sizes(w, slices);
    starts[0] = 0;
    for (int64_t g = 0; g < groups + SPARE_CELLS; g++)
        starts[g + 1] = starts[g] + (g < groups ? (int64_t)rows_in(w->group_sizes[g]) : 0);
    return starts;
}

/* The keys of the tile's inputs, without gaps, with each group's rows from its start on. */
static box arranged_keys(worker *w, slice *slices, const int64_t *starts) {
    const int64_t groups = slices[w->plan->row].count;
    const dim *const dims = with_extent(w, dims_of(w, slices, OUTPUTS), w->plan->row, max(starts[groups], 1));
    arranging job = {.values = new_box(w, dims, stored_type(w->plan->source_type)),
                     .flags = is_masked(w) ? new_box(w, dims, FP_U8) : (box){0},
                     .next = TAKE(w, int64_t, groups + SPARE_CELLS),
                     .ends = starts + 1};
    memcpy(job.next, starts, (groups + SPARE_CELLS) * sizeof(int64_t));
    visit_group_pieces(w, slices, arrange_streaks, arrange_shuffled, &job);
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
    const key_list column = {g.pixel > 1 ? take(w, g.rows * size) : g.keys, g.rows, size};
    for (int64_t i = 0; i < g.pixel; i++) {
        if (g.pixel > 1) WITH_SIZE(size, copy_column, column.data, g.keys + i * size, g.rows, g.pixel);
        select_keys(w, how, without_missing(w, column), g.results + i * size, g.plane_step);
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
