/* A counting sort of a tile's rows by their group. The ids are read once: the walk that counts the rows keeps its
 * lists. So the rows fit their groups even if another thread changes the ids. */
#include "engine/batches.h"
#include "engine/cells.h"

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
    own.cells = kept(w, job, own.cells, (own.count + CELLS_AHEAD) * sizeof *own.cells);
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
        if (i + 8 < list.count) prefetch(dst, places[i + 8] * row_bytes + FP_CACHE_LINE / 2);
        if (src_step == row_bytes)
            memcpy(rows, src + s.first * src_step, s.count * row_bytes);
        else
            for (int64_t j = 0; j < s.count; j++) memcpy(rows + j * row_bytes, src + (s.first + j) * src_step, row_bytes);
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

INLINE void place_elements(int bytes, worker *w, char *dst, const char *src, const int64_t *places, int64_t count) {
    IN_BATCHES(places, count, FOR_BATCH prefetch(dst, places[i + j + CELLS_AHEAD] * bytes);
               FOR_BATCH memcpy(dst + batch[j] * bytes, src + (i + j) * bytes, bytes))
}

static void arrange_shuffled(worker *w, const kept_piece *piece, arranged_rows to, int64_t *next) {
    const shuffled_rows own = piece->own;
    int64_t *const places = TAKE(w, int64_t, own.count + CELLS_AHEAD);
    memset(places + own.count, 0, CELLS_AHEAD * sizeof(int64_t));
    IN_BATCHES(own.cells, own.count, FOR_BATCH places[i + j] = next[batch[j]]++)
    const char *const values = elements_of_rows(w, source_box(w, piece->slices), own);
    WITH_SIZE(size_of(to.values.type), place_elements, w, to.values.data, values, places, own.count);
    if (!to.flags.data) return;
    place_elements(1, w, to.flags.data, elements_of_rows(w, mask_flags(w, piece->slices), own), places, own.count);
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
