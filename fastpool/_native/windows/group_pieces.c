/* Cuts the inputs of a tile of groups into pieces, finds each row's group, and counts the groups' rows. */
#include "engine/batches.h"
#include "engine/cells.h"

#define VISIT_BYTES 4096 /* that take as long to copy as a piece takes to visit */

/* Adds the streaks to their groups' sizes, and marks those after which a cell settles. */
static streaks counted(streaks list, uint64_t *sizes) {
    for (streak *s = list.streak; s < list.streak + list.count; s++) {
        const uint64_t rows = s->count;
        uint64_t entry = sizes[s->group] + (rows << ADDITION_BITS) + 1 + rows / STREAK_CHAIN;
        const uint8_t additions = (uint8_t)entry;
        if (RARELY(additions >= MOST_ADDITIONS)) {
            entry -= additions;
            s->settles = true;
            list.settles = true;
        }
        sizes[s->group] = entry;
        list.rows += rows;
    }
    return list;
}

typedef struct {
    streak_visitor *in_streaks;
    shuffled_visitor *shuffled;
    void *job;
    bool has_counted; /* all pieces so far */
} walk;

/* They are cleared only once a walk needs them, since they may be very many. */
static uint64_t *sizes_so_far(worker *w, const slice *slices) {
    if (!w->are_sizes_cleared) memset(w->group_sizes, 0, slices[w->plan->row].count * sizeof(uint64_t));
    w->are_sizes_cleared = true;
    return w->group_sizes;
}

/* Whether the piece is one line, and copying other tiles' rows would cost more than a visit for each streak. */
static bool is_mostly_foreign(worker *w, const slice *piece, streaks list) {
    const dim *const dims = dims_of(w, piece, INPUTS);
    const int64_t rows = dims[w->plan->row].extent;
    for (int a = first_of(w->plan->pooled); a < w->plan->row; a++)
        if (dims[a].extent > 1) return false;
    const int64_t row_bytes = volume(w, dims, 0) / rows * size_of(w->plan->source_type);
    return (rows - list.rows) * row_bytes > list.count * VISIT_BYTES;
}

/* Each as a piece of its own. */
static void visit_streaks_apart(worker *w, const slice *piece, streaks list, const walk *v) {
    const int row = w->plan->row;
    slice *const own = copy_slices(w, piece);
    const scratch_mark mark = w->scratch;
    for (int64_t i = 0; i < list.count; i++) {
        streak alone = list.streak[i];
        own[row].low = piece[row].low + alone.first;
        own[row].high = own[row].low + alone.count;
        alone.first = 0;
        v->in_streaks(w, own, (streaks){&alone, 1, alone.count, alone.settles}, v->job);
        w->scratch = mark;
    }
}

static void visit_piece(worker *w, const slice *piece, walk *v) {
    const box ids = ids_of(w, piece);
    const shuffled_rows own = v->shuffled ? number_shuffled_rows(w, ids, piece) : (shuffled_rows){0};
    if (own.cells) {
        if (own.count) v->has_counted &= v->shuffled(w, piece, own, v->job);
        spend(w, own.count);
        ran(w, ID_shuffled);
        return;
    }
    const streaks list = counted(streaks_of(w, ids, piece), sizes_so_far(w, piece));
    if (!v->in_streaks || !list.count) return;
    if (w->walk_copies && is_mostly_foreign(w, piece, list))
        visit_streaks_apart(w, piece, list, v);
    else
        v->in_streaks(w, piece, list, v->job);
}

/* Cuts the pooled axes from `a` on. */
static void visit_pieces(worker *w, slice *slices, int a, walk *v) {
    const scratch_mark mark = w->scratch;
    if (a > w->plan->row) {
        visit_piece(w, slices, v);
    } else {
        slice *const cut = &slices[a];
        const slice whole = *cut;
        for (; cut->low < whole.high; cut->low = cut->high) {
            cut->high = cut->low + min(w->plan->axis[a].piece, whole.high - cut->low);
            visit_pieces(w, slices, a + 1, v);
        }
        *cut = whole;
    }
    w->scratch = mark;
}

void start_sizes(worker *w, const slice *slices) {
    w->group_sizes = TAKE(w, uint64_t, slices[w->plan->row].count);
    w->has_group_sizes = false;
}

/* Rows are taken one by one only if they are single elements. */
static bool may_take_shuffled(worker *w, const slice *slices) {
    const slice *const groups = &slices[w->plan->row];
    const bool has_single_elements = volume(w, dims_of(w, slices, OUTPUTS), 0) == groups->count;
    return groups->window->kind == FP_IDS && has_single_elements && groups->count <= INT32_MAX &&
           is_allowed(w->plan, ID_shuffled);
}

void visit_group_pieces(worker *w, slice *slices, streak_visitor *in_streaks, shuffled_visitor *shuffled, void *job) {
    walk v = {in_streaks, may_take_shuffled(w, slices) ? shuffled : NULL, job, .has_counted = true};
    w->are_sizes_cleared = false;
    visit_pieces(w, slices, first_of(w->plan->pooled), &v);
    if (v.has_counted) sizes_so_far(w, slices);
    w->has_group_sizes = v.has_counted;
    ran(w, ID_streaks);
}

bool count_shuffled(worker *w, const slice *piece, shuffled_rows own, void *job) {
    (void)job;
    uint64_t *const sizes = sizes_so_far(w, piece);
    IN_BATCHES(own.cells, own.count, FOR_BATCH sizes[batch[j]] += 1 << ADDITION_BITS)
    return true;
}

void note_no_empty_group(worker *w, const slice *slices) {
    for (int64_t g = 0; g < slices[w->plan->row].count; g++) w->group_sizes[g] = 1 << ADDITION_BITS;
    w->has_group_sizes = true;
}

INLINE void repeat_sizes(int size, char *dst, const uint64_t *sizes, int64_t groups, int64_t pixel) {
    for (int64_t g = 0; g < groups; g++) {
        const uint64_t rows = rows_in(sizes[g]);
        for (int64_t i = 0; i < pixel; i++) write_bits(size, dst + (g * pixel + i) * size, rows);
    }
}

/* An earlier walk of the tile may have left the sizes. */
box count_rows(worker *w, slice *slices, fp_type type) {
    if (!w->has_group_sizes) visit_group_pieces(w, slices, NULL, count_shuffled, NULL);
    const box counts = new_box(w, dims_of(w, slices, OUTPUTS), type);
    const int64_t groups = slices[w->plan->row].count;
    const int64_t pixel = pixel_of(w, counts);
    FOR_PLANES (at, w, counts)
        WITH_SIZE(size_of(type), repeat_sizes, plane_at(w, counts, at), w->group_sizes, groups, pixel);
    return counts;
}

int64_t smallest_group(worker *w, const slice *slices) {
    if (!w->has_group_sizes || w->call->stage != FP_WHOLE_TILES) return 0;
    int64_t fewest = INT64_MAX;
    for (int64_t g = 0; g < slices[w->plan->row].count; g++) fewest = min(fewest, rows_in(w->group_sizes[g]));
    return fewest;
}
