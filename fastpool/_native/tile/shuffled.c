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

/* Only its own rows prefetch, so a tile that has under three quarters of them goes twice as far with each. */
static next_piece next_piece_of(worker *w, const slice *piece, int64_t rows, int64_t own_rows) {
    const int64_t *const step = w->plan->axis[w->plan->row].step;
    const int64_t pace = own_rows * 4 < rows * 3 ? 2 : 1;
    return (next_piece){behind_piece(w, FP_REGIONS, piece, rows), behind_piece(w, FP_DATA, piece, rows),
                        pace * step[FP_REGIONS], pace * step[FP_DATA]};
}

/* Lists the places of the bits that are set, four bits at a time and without a branch. Writes up to four more. */
static int64_t list_owned(uint16_t *places, const uint64_t *owned, int64_t words) {
    static const uint16_t set_in[16][4] = {{0}, {0},    {1},    {0, 1},    {2},    {0, 2},    {1, 2},    {0, 1, 2},
                                           {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    static const uint8_t count_in[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    const uint64_t in_each = UINT64_MAX / UINT16_MAX;
    uint16_t *next = places;
    uint64_t firsts = 0;
    for (int64_t word = 0; word < words; word++) {
        uint64_t left = owned[word];
        _Pragma("GCC unroll 16") for (int i = 0; i < 16; i++) {
            write_bits(8, next, read_bits(8, set_in[left % 16]) + firsts);
            next += count_in[left % 16];
            firsts += 4 * in_each;
            left /= 16;
        }
    }
    return next - places;
}

shuffled_rows number_rows(worker *w, box ids, const slice *piece) {
    const int64_t rows = volume(w, ids.dim, 0);
    assert(rows <= UINT16_MAX);
    const slice *const groups = &piece[w->plan->row];
    const int64_t words = ceil_div(rows, 64);
    uint32_t *const cells = TAKE(w, uint32_t, 64 * words + CELLS_AHEAD);
    uint64_t *const owned = TAKE(w, uint64_t, words);
    const numbering n = {ids.data, cells, owned, rows, groups->first, groups->count, groups->window->count};
    if (number_all(w, ids, n)) return (shuffled_rows){0};

    bool owns_all = owned[words - 1] == UINT64_MAX >> (64 * words - rows);
    for (int64_t word = 0; word < words - 1; word++) owns_all &= owned[word] == UINT64_MAX;
    shuffled_rows own = {.cells = cells, .count = rows};
    if (!owns_all) {
        uint16_t *const places = TAKE(w, uint16_t, 64 * words + 4);
        own.rows = places;
        own.count = list_owned(places, owned, words);
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < own.count; i++) cells[i] = cells[places[i]];
    }
    own.next = next_piece_of(w, piece, rows, own.count);
    memset(cells + own.count, 0, CELLS_AHEAD * sizeof(uint32_t));
    return own;
}

shuffled_rows number_shuffled_rows(worker *w, box ids, const slice *piece) {
    const int64_t rows = volume(w, ids.dim, 0);
    const bool are_shuffled = is_forced(w->plan, ID_shuffled) || (rows > 2 * PROBES && seem_shuffled(ids, rows));
    return are_shuffled ? number_rows(w, ids, piece) : (shuffled_rows){0};
}

INLINE void pick_rows(int size, char *picked, const char *elements, shuffled_rows own) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < own.count; i++) {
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
