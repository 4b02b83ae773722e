/* A counting sort of a tile's rows by their group. The ids are read once: the walk that counts the rows keeps its
 * lists. So the rows fit their groups even if another thread changes the ids. */
#include "engine/cells.h"

#define STREAM_BYTES 2048 /* that the data is fetched ahead */

/* A piece with its streaks, or else with its shuffled rows. */
typedef struct kept_piece kept_piece;
struct kept_piece {
    kept_piece *next;
    const slice *slices;
    streaks list;
    shuffled_rows own;
};

/* The pieces so far, which lie in the second stack of scratch. */
typedef struct {
    scratch_mark stack;
    kept_piece *first, **end;
} keeping;

/* NULL for NULL. */
static void *kept(worker *w, keeping *job, const void *data, int64_t bytes) {
    if (!data) return NULL;
    const scratch_mark first_stack = w->scratch;
    w->scratch = job->stack;
    void *const copy = memcpy(take(w, bytes), data, bytes);
    job->stack = w->scratch;
    w->scratch = first_stack;
    return copy;
}

static void keep_piece(worker *w, keeping *job, kept_piece piece) {
    piece.slices = kept(w, job, piece.slices, w->rank * sizeof(slice));
    *job->end = kept(w, job, &piece, sizeof piece);
    job->end = &(*job->end)->next;
}

static void keep_streaks(worker *w, const slice *piece, streaks list, void *job) {
    list.streak = kept(w, job, list.streak, list.count * sizeof(streak));
    keep_piece(w, job, (kept_piece){.slices = piece, .list = list});
}

static bool keep_shuffled(worker *w, const slice *piece, shuffled_rows own, void *job) {
    own.cells = kept(w, job, own.cells, own.count * sizeof *own.cells);
    own.rows = kept(w, job, own.rows, own.count * sizeof *own.rows);
    keep_piece(w, job, (kept_piece){.slices = piece, .own = own});
    return count_shuffled(w, piece, own, NULL);
}

/* One plane's streaks, each from its place on. */
static void place_streaks(char *dst, const char *src, ptrdiff_t src_step, int64_t row_bytes, streaks list,
                          const int64_t *places) {
    for (int64_t i = 0; i < list.count; i++) {
        const streak s = list.streak[i];
        char *const rows = dst + places[i] * row_bytes;
        prefetch(rows, s.count * row_bytes + FP_CACHE_LINE);
        prefetch(src + s.first * src_step, STREAM_BYTES);
        if (src_step == row_bytes)
            memcpy(rows, src + s.first * src_step, s.count * row_bytes);
        else
            for (int64_t j = 0; j < s.count; j++)
                memcpy(rows + j * row_bytes, src + (s.first + j) * src_step, row_bytes);
    }
}

static void place_rows(worker *w, box arranged, box rows, streaks list, const int64_t *places) {
    ptrdiff_t step;
    if (!are_streak_rows(w, rows, &step)) {
        rows = gathered(w, rows);
        are_streak_rows(w, rows, &step);
    }
    const int64_t row_bytes = pixel_of(w, rows) * size_of(rows.type);
    FOR_PLANES (at, w, rows) {
        place_streaks(plane_at(w, arranged, at), plane_at(w, rows, at), step, row_bytes, list, places);
        spend(w, list.count + list.rows * row_bytes / 32);
    }
}

/* `next` has the row that each group fills next. */
static void arrange_streaks(worker *w, const kept_piece *piece, arranged_rows to, int64_t *next) {
    const streaks list = piece->list;
    int64_t *const places = TAKE(w, int64_t, list.count);
    for (int64_t i = 0; i < list.count; i++) {
        places[i] = next[list.streak[i].group];
        next[list.streak[i].group] += list.streak[i].count;
    }
    place_rows(w, to.values, source_box(w, piece->slices), list, places);
    if (to.flags.data) place_rows(w, to.flags, mask_flags(w, piece->slices), list, places);
}

/* Each group fills a cache line of its own, so the next one is fetched as soon as it starts on one. */
INLINE void place_elements(int size, char *dst, const char *src, shuffled_rows own, int64_t *next) {
    for (int64_t i = 0; i < own.count; i++) {
        const int64_t row = own.rows ? own.rows[i] : i;
        char *const place = dst + next[own.cells[i]]++ * size;
        prefetch(place, FP_CACHE_LINE);
        prefetch(src + row * size, STREAM_BYTES);
        memcpy(place, src + row * size, size);
    }
}

static void arrange_shuffled(worker *w, const kept_piece *piece, arranged_rows to, int64_t *next) {
    const shuffled_rows own = piece->own;
    if (to.flags.data) {
        place_elements(1, to.flags.data, contiguous(w, mask_flags(w, piece->slices), 0).data, own, next);
        for (int64_t i = 0; i < own.count; i++) next[own.cells[i]]--;
    }
    const box values = contiguous(w, source_box(w, piece->slices), 0);
    WITH_SIZE(size_of(values.type), place_elements, to.values.data, values.data, own, next);
    spend(w, own.count);
}

/* Room for so many rows of the slices' planes and pixels, in scratch. */
static arranged_rows new_rows_by_group(worker *w, const slice *slices, int64_t rows, const int64_t *starts) {
    const dim *const dims = with_extent(w, dims_of(w, slices, OUTPUTS), w->plan->row, max(rows, 1));
    return (arranged_rows){new_box(w, dims, stored_type(w->plan->source_type)),
                           is_masked(w) ? new_box(w, dims, FP_U8) : (box){0}, starts};
}

/* A part's slot holds the starts of the tile's groups, and then the values and the flags of its rows. */
typedef struct {
    int64_t *starts;
    char *values, *flags;
} kept_part;

static kept_part part_in_slot(const worker *w, int64_t parts_later, int64_t pixel) {
    int64_t *const starts = (int64_t *)(w->part + parts_later * w->call_plan->slot_bytes);
    const int64_t groups = w->whole_tile[w->plan->row].count;
    char *const values = (char *)(starts + groups + 1);
    return (kept_part){starts, values, values + starts[groups] * pixel * size_of(w->plan->source_type)};
}

/* With `in_slot`, the rows are put in that of the current part. */
static arranged_rows arrange_inputs(worker *w, slice *slices, bool in_slot) {
    keeping job = {.stack = second_stack(w)};
    job.end = &job.first;
    visit_group_pieces(w, slices, keep_streaks, keep_shuffled, &job);
    w->scratch.held = job.stack.held;

    const int64_t groups = slices[w->plan->row].count;
    int64_t *const starts = TAKE(w, int64_t, groups + 2);
    int64_t *const next = starts + 1; /* Once a group is full, this is the start of the one behind it. */
    starts[0] = 0;
    next[0] = 0;
    for (int64_t g = 0; g < groups; g++) next[g + 1] = next[g] + (int64_t)rows_in(w->group_sizes[g]);

    arranged_rows arranged = new_rows_by_group(w, slices, next[groups], starts);
    if (in_slot) {
        memcpy(w->part, next, (groups + 1) * sizeof(int64_t));
        const kept_part own = part_in_slot(w, 0, pixel_of(w, arranged.values));
        arranged.values.data = own.values;
        if (arranged.flags.data) arranged.flags.data = own.flags;
    }
    const scratch_mark mark = w->scratch;
    for (const kept_piece *piece = job.first; piece; piece = piece->next) {
        (piece->own.cells ? arrange_shuffled : arrange_streaks)(w, piece, arranged, next);
        w->scratch = mark;
    }
    return arranged;
}

void arrange_part(worker *w, const slice *slices) {
    slice *const part = copy_slices(w, slices);
    confine_to_part(w, part);
    arrange_inputs(w, part, true);
}

/* Each group's rows from all the parts. The tile has one plane. */
static arranged_rows gather_parts(worker *w, const slice *slices) {
    const int row = w->plan->row;
    const int64_t first = slices[row].first - w->whole_tile[row].first;
    const int64_t groups = slices[row].count;
    const int64_t pixel = volume(w, dims_of(w, slices, OUTPUTS), row + 1);
    const int64_t row_bytes = pixel * size_of(w->plan->source_type);
    int64_t *const starts = memset(TAKE(w, int64_t, groups + 1), 0, (groups + 1) * sizeof(int64_t));
    for (int part = 0; part < w->call_plan->parts; part++) {
        const int64_t *const own = part_in_slot(w, part, pixel).starts + first;
        for (int64_t g = 0; g <= groups; g++) starts[g] += own[g] - own[0];
    }
    const arranged_rows all = new_rows_by_group(w, slices, starts[groups], starts);
    int64_t *const next = memcpy(TAKE(w, int64_t, groups), starts, groups * sizeof(int64_t));
    for (int part = 0; part < w->call_plan->parts; part++) {
        const kept_part own = part_in_slot(w, part, pixel);
        for (int64_t g = 0; g < groups; g++) {
            const int64_t from = own.starts[first + g];
            const int64_t rows = own.starts[first + g + 1] - from;
            prefetch(own.values + from * row_bytes, STREAM_BYTES / 2);
            memcpy(all.values.data + next[g] * row_bytes, own.values + from * row_bytes, rows * row_bytes);
            if (all.flags.data) memcpy(all.flags.data + next[g] * pixel, own.flags + from * pixel, rows * pixel);
            next[g] += rows;
        }
        spend(w, groups + starts[groups] * row_bytes / 32 / w->call_plan->parts);
    }
    return all;
}

arranged_rows arrange_by_group(worker *w, slice *slices) {
    return w->call->stage == FP_FINISH_PARTS ? gather_parts(w, slices) : arrange_inputs(w, slices, false);
}
