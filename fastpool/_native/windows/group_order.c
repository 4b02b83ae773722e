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

arranged_rows arrange_by_group(worker *w, slice *slices) {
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

    const dim *const dims = with_extent(w, dims_of(w, slices, OUTPUTS), w->plan->row, max(next[groups], 1));
    const arranged_rows arranged = {new_box(w, dims, stored_type(w->plan->source_type)),
                                    is_masked(w) ? new_box(w, dims, FP_U8) : (box){0}, starts};
    const scratch_mark mark = w->scratch;
    for (const kept_piece *piece = job.first; piece; piece = piece->next) {
        (piece->own.cells ? arrange_shuffled : arrange_streaks)(w, piece, arranged, next);
        w->scratch = mark;
    }
    return arranged;
}
