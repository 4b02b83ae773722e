/* Turns offsets or ids into streaks of rows, and copies rows along them. */
#include "engine/regions.h"

static int64_t rows_in(const worker *w, const slice *piece) {
    int64_t rows = 1;
    FOR_EACH (a, w->plan->pooled) rows *= piece[a].high - piece[a].low;
    return rows;
}

static streaks from_offsets(worker *w, const slice *s) {
    const int64_t *const offsets = (const int64_t *)w->call->data[FP_REGIONS] + s->first;
    int64_t group = 0;
    for (int64_t end = s->count; group < end;) {
        const int64_t middle = (group + end) / 2;
        offsets[middle + 1] <= s->low ? (group = middle + 1) : (end = middle);
    }
    streaks list = {TAKE(w, streak, min(s->high - s->low, s->count) + 1), 0, false};
    for (; group < s->count && offsets[group] < s->high; group++) {
        const int64_t first = max(offsets[group], s->low), count = min(offsets[group + 1], s->high) - first;
        list.streak[list.count] = (streak){group, (int32_t)(first - s->low), (uint32_t)count, false};
        list.count += count > 0;
    }
    return list;
}

/* Neither loop branches on the ids. Another thread may change them, so the read that is checked is the one used. */
INLINE void follow_ids(int size, worker *w, box ids, int32_t rows, streaks *list, const slice *groups) {
    int32_t *const starts = TAKE(w, int32_t, rows + 1), found = 0;
    const bool has_sign = is_signed(ids.type);
    uint64_t before = ~read_bits(size, ids.data);
    for (int32_t i = 0; i < rows; i++) {
        const uint64_t id = read_bits(size, ids.data + (ptrdiff_t)i * size);
        starts[found] = i, found += id != before, before = id;
    }
    starts[found] = rows;
    streak *next = list->streak;
    const int64_t total = w->plan->axis[w->plan->row].forward.count, first = groups->first, count = groups->count;
    for (int32_t i = 0; i < found; i++) {
        const char *const p = ids.data + (ptrdiff_t)starts[i] * size;
        int64_t id = has_sign ? read_signed(size, p) : (int64_t)read_bits(size, p);
        __asm__("" : "+r"(id)); /* or the compiler might read it twice */
        if (RARELY(id >= total || (!has_sign && id < 0))) fail(w, FP_BAD_INDEX, id);
        const uint64_t group = (uint64_t)id - (uint64_t)first;
        *next = (streak){(int64_t)group, starts[i], (uint32_t)(starts[i + 1] - starts[i]), false};
        next += (group < (uint64_t)count) & (id >= 0);
    }
    list->count = next - list->streak;
}

/* Of the piece's inputs that belong to its groups, counted from the first of each. */
streaks list_streaks(worker *w, const slice *piece) {
    const int row = w->plan->row;
    const int64_t rows = rows_in(w, piece);
    spend(w, rows / 8 + 1);
    if (piece[row].window->kind == FP_OFFSETS) return from_offsets(w, &piece[row]);
    box ids = operand_box(w, FP_REGIONS, piece, INPUTS);
    dim *const dims = copy_dims(w, ids.dim);
    FOR_AXES (a, w) dims[a].extent = w->plan->pooled & BIT(a) ? dims[a].extent : 1;
    ids.dim = dims, ids = ids.swapped ? gathered(w, ids) : contiguous(w, ids, 0);
    streaks list = {TAKE(w, streak, rows + 1), 0, false};
    WITH_SIZE(size_of(ids.type), follow_ids, w, ids, (int32_t)rows, &list, &piece[row]);
    return spend(w, rows), list;
}

/* Whether pixels have no gaps and rows are evenly spaced, as `grouping` asks. */
bool are_streak_rows(const worker *w, box b, ptrdiff_t *row_step) {
    const int row = w->plan->row;
    int64_t pixel, rows = 1;
    if (run_of(w, b, row + 1, &pixel) != row + 1) return false;
    *row_step = pixel * size_of(b.type);
    for (int a = row; a >= first_of(w->plan->pooled); rows *= b.dim[a--].extent) {
        if (b.dim[a].extent == 1) continue;
        if (rows == 1 && pixel > 1) *row_step = b.dim[a].step;
        if (b.dim[a].step != rows * *row_step) return false;
    }
    return true;
}

int64_t first_index_of(const worker *w, const slice *piece) {
    int64_t index = 0;
    FOR_EACH (a, w->plan->pooled) index += piece[a].low * w->plan->axis[a].weight;
    return index;
}

/* One plane's rows, and the table that has a row for each group. */
typedef struct {
    char *rows;
    const char *table, *winners;
    ptrdiff_t row_step, table_step, winner_step;
    int64_t pixel, first_index;
} spreading;

INLINE void spread_plane(int size, spreading p, streaks list) {
    for (const streak *s = list.streak; s < list.streak + list.count; s++) {
        const char *const src = p.table + s->group * p.table_step;
        char *const dst = p.rows + s->first * p.row_step;
        const int64_t count = s->count;
        if (p.winners) {
            for (int64_t i = 0; i < p.pixel; i++) {
                const int64_t row =
                    read_signed(8, p.winners + s->group * p.winner_step + 8 * i) - p.first_index - s->first;
                if ((uint64_t)row < (uint64_t)count) memcpy(dst + row * p.row_step + i * size, src + i * size, size);
            }
        } else if (p.pixel == 1) {
            const uint64_t bits = read_bits(size, src);
            for (int64_t i = 0; i < count; i++) write_bits(size, dst + i * size, bits);
        } else {
            for (int64_t i = 0; i < count; i++) memcpy(dst + i * p.row_step, src, p.pixel * size);
        }
    }
}

/* Gives each row its group's row of the table, or 0. With `winners`, an element gets its value only if its index is
 * theirs. The rows are those of `are_streak_rows`, and the tables' pixels have no gaps. */
void spread_rows(worker *w, box rows, box table, streaks list, const box *winners, int64_t first_index) {
    const int row = w->plan->row, size = size_of(rows.type);
    spreading p = {.table_step = table.dim[row].step, .pixel = pixel_of(w, rows), .first_index = first_index};
    are_streak_rows(w, rows, &p.row_step);
    const int64_t count = volume(w, rows.dim, first_of(w->plan->pooled)) / p.pixel;
    int64_t covered = 0;
    for (int64_t i = 0; i < list.count; i++) covered += list.streak[i].count;
    const int64_t cleared = !winners && covered == count ? 0 : p.row_step == p.pixel * size ? count : 1;
    FOR_PLANES (at, w, rows) {
        p.rows = plane_at(w, rows, at), p.table = plane_at(w, table, at);
        if (winners) p.winners = plane_at(w, *winners, at), p.winner_step = winners->dim[row].step;
        for (int64_t i = 0; cleared && i < count; i += cleared)
            memset(p.rows + i * p.row_step, 0, cleared * p.pixel * size);
        WITH_SIZE(size, spread_plane, p, list), spend(w, count * (p.pixel / 8 + 1));
    }
}
