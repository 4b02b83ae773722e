/* Ids that seldom repeat the one before, for which a list of streaks would cost more than it saves. */
#include "engine/regions.h"

#define PROBES 16 /* pairs of neighbouring ids that tell whether a piece is shuffled */

/* Whether a quarter of some ids differ from the next. */
static bool seem_shuffled(box ids, int64_t rows) {
    const int size = size_of(ids.type);
    const int64_t apart =
        (rows / PROBES - 1) | 1; /* odd, so that streaks of an even length aren't all met at their ends */
    int changes = 0;
    for (int i = 0; i < PROBES; i++) {
        const char *const id = ids.data + i * apart * size;
        changes += read_bits(size, id) != read_bits(size, id + size);
    }
    return 4 * changes > PROBES;
}

/* The ids behind the last whole word go through a copy. Returns whether some id is bad. */
static bool number_all(worker *w, box ids, numbering n) {
    bool (*const kernel)(const numbering *) = w->kernels->regions->number_ids[ids.type];
    const int size = size_of(ids.type);
    const int64_t rest = n.rows % 64;
    n.rows -= rest;
    if (kernel(&n)) return true;
    if (!rest) return false;
    char last[64 * 8] = {0};
    memcpy(last, n.ids + n.rows * size, rest * size);
    n = (numbering){last, n.cells + n.rows, n.owned + n.rows / 64, 64, n.first, n.count, n.total};
    const bool has_bad_id = kernel(&n);
    *n.owned &= BIT(rest) - 1;
    return has_bad_id;
}

/* A guess, which holds where the rows of an array follow each other. */
static uintptr_t behind_piece(worker *w, int array, const slice *piece, int64_t rows) {
    const char *first = w->call->data[array];
    FOR_AXES (a, w) first += piece[a].low * w->plan->axis[a].step[array];
    return (uintptr_t)first + rows * w->plan->axis[w->plan->row].step[array];
}

static next_piece next_piece_of(worker *w, const slice *piece, int64_t rows) {
    const int64_t *const step = w->plan->axis[w->plan->row].step;
    return (next_piece){behind_piece(w, FP_REGIONS, piece, rows), behind_piece(w, FP_DATA, piece, rows),
                        step[FP_REGIONS], step[FP_DATA]};
}

shuffled_rows number_shuffled_ids(worker *w, box ids, const slice *piece) {
    const int64_t rows = volume(w, ids.dim, 0);
    assert(rows <= UINT16_MAX);
    if (!is_forced(w->plan, ID_shuffled) && (rows <= 2 * PROBES || !seem_shuffled(ids, rows)))
        return (shuffled_rows){0};
    const slice *const groups = &piece[w->plan->row];
    const int64_t words = ceil_div(rows, 64);
    uint32_t *const cells = TAKE(w, uint32_t, 64 * words + CELLS_AHEAD);
    uint64_t *const owned = TAKE(w, uint64_t, words);
    const numbering n = {ids.data, cells, owned, rows, groups->first, groups->count, groups->window->count};
    if (number_all(w, ids, n)) return (shuffled_rows){0};

    bool owns_all = owned[words - 1] == UINT64_MAX >> (64 * words - rows);
    for (int64_t word = 0; word < words - 1; word++) owns_all &= owned[word] == UINT64_MAX;
    shuffled_rows own = {cells, NULL, rows, next_piece_of(w, piece, rows)};
    if (!owns_all) {
        uint16_t *const places = TAKE(w, uint16_t, rows);
        own.rows = places;
        own.count = 0;
        for (int64_t word = 0; word < words; word++) {
            for (uint64_t left = owned[word]; left; left &= left - 1) {
                const int64_t row = 64 * word + first_of(left);
                places[own.count] = (uint16_t)row;
                cells[own.count] = cells[row];
                own.count++;
            }
        }
    }
    memset(cells + own.count, 0, CELLS_AHEAD * sizeof(uint32_t));
    return own;
}

INLINE void pick_rows(int size, char *picked, const char *elements, shuffled_rows own) {
    for (int64_t i = 0; i < own.count; i++) {
        prefetch(elements + own.rows[i] * size, 2048);
        memcpy(picked + i * size, elements + own.rows[i] * size, size);
    }
}

const char *elements_of_rows(worker *w, box elements, shuffled_rows own) {
    elements = contiguous(w, elements, 0);
    if (!own.rows) return elements.data;
    char *const picked = take(w, own.count * size_of(elements.type));
    WITH_SIZE(size_of(elements.type), pick_rows, picked, elements.data, own);
    return picked;
}
