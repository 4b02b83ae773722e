/* Single elements combined into the cells of their groups one by one, for ids that seldom repeat the one before. */
#pragma once

#include "index_lanes.h"
#include "streaks.h"

/* Returns whether each of 64 ids names one of the tile's groups, which is much quicker to see than which do. */
INLINE bool number_if_all_owned(fp_type t, const char *ids, uint32_t *cells, int64_t first, int64_t count) {
    const int size = size_of(t);
    vec largest = v_zero();
    UNROLLED for (int i = 0; i < 64; i += lanes_of(FP_U32)) {
        vec numbers = size < 4 ? v_load_widened(t, 4, ids + i * size) : load_indices(FP_I32, size, ids + i * size);
        V_HOLD(numbers);
        numbers = v_sub(FP_U32, numbers, v_splat(FP_U32, first));
        largest = v_max(FP_U32, largest, numbers);
        v_store(cells + i, numbers);
    }
    return is_at_most(largest, v_splat(FP_U32, count - 1));
}

INLINE bool number_ids(fp_type t, numbering n) {
    const uint64_t sign = sign_bit(FP_I64);
    const vec first = v_splat(FP_I64, n.first);
    const vec count = v_splat(FP_I64, n.count ^ sign);
    const vec as_signed = v_splat(FP_I64, t == FP_U64 ? sign : 0);
    const vec highest = v_xor(v_splat(FP_I64, n.total - 1), as_signed);
    mask are_bad = m_none();
    assert(n.rows % 64 == 0);
    int64_t word = 0;
    for (; n.total <= INT32_MAX && word < n.rows / 64; word++) {
        const char *const ids = n.ids + 64 * word * size_of(t);
        prefetch_lines(ids, STREAM_AHEAD, 64 * size_of(t));
        if (!number_if_all_owned(t, ids, n.cells + 64 * word, n.first, n.count)) break;
        n.owned[word] = UINT64_MAX;
    }
    for (; word < n.rows / 64; word++) {
        uint64_t owned = 0;
        prefetch_lines(n.ids + 64 * word * size_of(t), STREAM_AHEAD, 64 * size_of(t));
        UNROLLED for (int lane = 0; lane < 64; lane += lanes_of(FP_I64)) {
            const int64_t i = 64 * word + lane;
            vec ids = size_of(t) == 8 ? v_load(n.ids + 8 * i) : v_load_widened(t, 8, n.ids + i * size_of(t));
            V_HOLD(ids);
            const vec own = v_sub(FP_I64, ids, first);
            owned |= m_bits(FP_I64, v_greater(FP_I64, count, v_xor(own, v_splat(FP_I64, sign)))) << lane;
            are_bad = m_or(are_bad, v_greater(FP_I64, v_xor(ids, as_signed), highest));
            store_low_bits(8, 4, (char *)(n.cells + i), own);
        }
        n.owned[word] = owned;
    }
    return m_any(are_bad);
}

INLINE void combine_one(reducing r, char *cells, size_t number, const char *element) {
    char *const cell = cells + number * size_of(r.acc);
    const vec more = enter(r.op, r.acc, load_one(r.acc, element));
    store_one(r.acc, cell, leave(r.op, r.acc, r.combine(enter(r.op, r.acc, load_one(r.acc, cell)), more)));
}

STEP void combine_shuffled(reducing r, const shuffling *given) {
    const shuffling s = *given;
    const int size = size_of(r.acc);
    int64_t i = s.rows.first;
    for (; i + AT_ONCE <= s.rows.last; i += AT_ONCE) {
        uint64_t pairs[AT_ONCE / 2];
        UNROLLED for (int j = 0; j < AT_ONCE / 2; j++) pairs[j] = read_bits(8, s.numbers + i + 2 * j);
        prefetch_next_piece(s.next, i);
        if (s.has_many_cells) {
            UNROLLED for (int j = 0; j < AT_ONCE; j++)
                prefetch(s.cells, (ptrdiff_t)s.numbers[i + j + CELLS_AHEAD] * size);
        }
        UNROLLED for (int j = 0; j < AT_ONCE; j++) {
            combine_one(r, s.cells, (uint32_t)(pairs[j / 2] >> j % 2 * 32), s.src + (i + j) * size);
        }
    }
    for (; i < s.rows.last; i++) combine_one(r, s.cells, s.numbers[i], s.src + i * size);
}
