/* Turns offsets or ids into streaks of rows, and copies rows along them. */
#include "engine/id_table.h"
#include "engine/regions.h"
#include "engine/thresholds.h"

static int64_t rows_in(const worker *w, const slice *piece) {
    int64_t rows = 1;
    FOR_EACH (a, w->plan->pooled) rows *= piece[a].high - piece[a].low;
    return rows;
}

INLINE streak streak_of(int64_t group, int64_t first, int64_t count) {
    return (streak){group, (int32_t)first, (uint32_t)count, false};
}

static streaks from_offsets(worker *w, const slice *s) {
    const int64_t *const offsets = (const int64_t *)w->call->data[FP_REGIONS] + s->first;
    const int64_t low = s->low;
    const int64_t high = s->high;
    const int64_t groups = s->count;
    int64_t group = 0;
    for (int64_t end = groups; group < end;) {
        const int64_t middle = (group + end) / 2;
        if (offsets[middle + 1] <= low)
            group = middle + 1;
        else
            end = middle;
    }
    streaks list = {.streak = TAKE(w, streak, min(high - low, groups))};
    for (; group < groups && offsets[group] < high; group++) {
        const int64_t first = max(offsets[group], low);
        const int64_t count = min(offsets[group + 1], high) - first;
        if (count) list.streak[list.count++] = streak_of(group, first - low, count);
    }
    return list;
}

/* The groups of a tile, and the ids of a piece. */
typedef struct {
    const char *ids;
    int64_t first, count, total;
    bool has_sign;
} following;

/* Adds the streak of one id, if it is the tile's, and returns the list's new end. Another thread may change the ids, so
 * the read that is checked here is the one that is used. */
INLINE streak *follow_id(int size, worker *w, following f, streak *next, int64_t start, int64_t end) {
    int64_t id = f.has_sign ? read_signed(size, f.ids + start * size) : (int64_t)read_bits(size, f.ids + start * size);
    __asm__("" : "+r"(id)); /* or the compiler might read it twice */
    if (!RARELY((uint64_t)id - f.first >= (uint64_t)f.count))
        *next++ = streak_of(id - f.first, start, end - start);
    else if (id >= f.total || (!f.has_sign && id < 0))
        fail(w, FP_BAD_INDEX, id);
    return next;
}

INLINE streak *follow_marks(int size, worker *w, following f, marking m, streak *next) {
    for (int64_t word = 0; 64 * word < m.count; word++) {
        uint64_t left = m.starts[word] & m.owned[word];
        const uint64_t singles = m.starts[word] >> 1 | (64 * word + 63 < m.count ? m.starts[word + 1] << 63 : 0);
        if (!(left & ~singles)) { /* as with shuffled ids */
            for (; left; left &= left - 1) {
                const int64_t start = 64 * word + first_of(left);
                next = follow_id(size, w, f, next, start, start + 1);
            }
        }
        for (; left; left &= left - 1) {
            int64_t later = word;
            uint64_t ends = m.starts[word] & ~(left ^ (left - 1));
            while (RARELY(!ends)) {
                later++;
                ends = m.starts[later];
            }
            next = follow_id(size, w, f, next, 64 * word + first_of(left), 64 * later + first_of(ends));
        }
    }
    return next;
}

static streaks from_ids(worker *w, box ids, int64_t rows, const slice *groups) {
    const following f = {ids.data, groups->first, groups->count, w->plan->axis[w->plan->row].forward.count,
                         is_signed(ids.type)};
    const uint64_t most = all_bits(ids.type) - f.first;
    /* The last tile takes all higher ids too, so that some tile meets each bad one. */
    const bool owns_rest = f.first + f.count == f.total || (uint64_t)f.count > most;
    const marking m = {ids.data,
                       rows,
                       f.first,
                       owns_rest ? most : (uint64_t)f.count - 1,
                       TAKE(w, uint64_t, rows / 64 + 1),
                       TAKE(w, uint64_t, rows / 64 + 1)};
    w->kernels->regions->mark_ids[unsigned_of(size_of(ids.type))](&m);
    streak *const list = TAKE(w, streak, rows);
    return (streaks){.streak = list, .count = WITH_SIZE(size_of(ids.type), follow_marks, w, f, m, list) - list};
}

INLINE uint64_t id_at(int size, const char *ids, int64_t i, bool has_sign) {
    return has_sign ? (uint64_t)read_signed(size, ids + i * size) : read_bits(size, ids + i * size);
}

INLINE void look_up_ids(int size, int64_t *groups, const char *ids, int64_t count, bool has_sign,
                        const fp_id_table *table) {
    const bool is_large = sizeof *table->slots << table->bits > L2_CACHE;
    int64_t i = 0;
    for (; is_large && i + IDS_AHEAD < count; i++) {
        prefetch_slot(table, id_at(size, ids, i + IDS_AHEAD, has_sign));
        groups[i] = group_of_id(table, id_at(size, ids, i, has_sign));
    }
    for (; i < count; i++) groups[i] = group_of_id(table, id_at(size, ids, i, has_sign));
}

box ids_of(worker *w, const slice *piece) {
    spend(w, rows_in(w, piece) / 8 + 1);
    if (piece[w->plan->row].window->kind == FP_OFFSETS) return (box){0};
    box ids = operand_box(w, FP_REGIONS, piece, INPUTS);
    dim *const dims = copy_dims(w, ids.dim);
    FOR_AXES (a, w) dims[a].extent = w->plan->pooled & BIT(a) ? dims[a].extent : 1;
    ids.dim = dims;
    ids = ids.swapped ? gathered(w, ids) : contiguous(w, ids, 0);
    if (!has_input(w->plan, FP_ID_TABLE)) return ids;

    const box groups = new_box(w, dims, FP_I64);
    const fp_id_table *const table = (const fp_id_table *)w->call->data[FP_ID_TABLE];
    const int64_t count = volume(w, dims, 0);
    WITH_SIZE(size_of(ids.type), look_up_ids, (int64_t *)groups.data, ids.data, count, is_signed(ids.type), table);
    spend(w, count);
    return groups;
}

streaks streaks_of(worker *w, box ids, const slice *piece) {
    const slice *const groups = &piece[w->plan->row];
    return ids.data ? from_ids(w, ids, rows_in(w, piece), groups) : from_offsets(w, groups);
}

/* Whether pixels have no gaps and rows are evenly spaced, as `grouping` asks. */
bool are_streak_rows(const worker *w, box b, ptrdiff_t *row_step) {
    const int row = w->plan->row;
    int64_t pixel;
    int64_t rows = 1;
    if (run_of(w, b, row + 1, &pixel) != row + 1) return false;
    *row_step = pixel * size_of(b.type);
    for (int a = row; a >= first_of(w->plan->pooled); a--) {
        if (b.dim[a].extent == 1) continue;
        if (rows == 1 && pixel > 1) *row_step = b.dim[a].step;
        if (b.dim[a].step != rows * *row_step) return false;
        rows *= b.dim[a].extent;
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
} broadcasting;

INLINE void broadcast_plane(int size, broadcasting p, streaks list) {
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
void broadcast_rows(worker *w, box rows, box table, streaks list, const box *winners, int64_t first_index) {
    const int row = w->plan->row;
    const int size = size_of(rows.type);
    broadcasting p = {.table_step = table.dim[row].step, .pixel = pixel_of(w, rows), .first_index = first_index};
    are_streak_rows(w, rows, &p.row_step);
    const int64_t count = volume(w, rows.dim, first_of(w->plan->pooled)) / p.pixel;
    int64_t covered = 0;
    for (int64_t i = 0; i < list.count; i++) covered += list.streak[i].count;
    const int64_t cleared = !winners && covered == count ? 0 : p.row_step == p.pixel * size ? count : 1;
    FOR_PLANES (at, w, rows) {
        p.rows = plane_at(w, rows, at);
        p.table = plane_at(w, table, at);
        if (winners) {
            p.winners = plane_at(w, *winners, at);
            p.winner_step = winners->dim[row].step;
        }
        for (int64_t i = 0; cleared && i < count; i += cleared)
            memset(p.rows + i * p.row_step, 0, cleared * p.pixel * size);
        WITH_SIZE(size, broadcast_plane, p, list);
        spend(w, count * (p.pixel / 8 + 1));
    }
}
