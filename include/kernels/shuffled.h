/* Single elements combined into the cells of their groups one by one, for ids that seldom repeat the one before. */
#pragma once

#include "streaks.h"

INLINE bool number_ids(fp_type t, numbering n) {
    static const int64_t lane_numbers[SPARE_CELLS] = {0, 1, 2, 3, 4, 5, 6, 7};
    const uint64_t sign = sign_bit(FP_I64);
    const vec first = v_splat(FP_I64, n.first);
    const vec count = v_splat(FP_I64, n.count ^ sign);
    const vec spare = v_add(FP_I64, v_splat(FP_I64, n.count), v_load(lane_numbers));
    const vec as_signed = v_splat(FP_I64, t == FP_U64 ? sign : 0);
    const vec highest = v_xor(v_splat(FP_I64, n.total - 1), as_signed);
    mask are_bad = m_none();
    assert(n.rows >= lanes_of(FP_I64));
    FOR_VECTORS (i, n.rows, lanes_of(FP_I64)) {
        prefetch(n.ids + i * size_of(t), STREAM_AHEAD);
        vec ids = size_of(t) == 8 ? v_load(n.ids + 8 * i) : v_load_widened(t, 8, n.ids + i * size_of(t));
        V_HOLD(ids);
        const vec own = v_sub(FP_I64, ids, first);
        const mask is_own = v_greater(FP_I64, count, v_xor(own, v_splat(FP_I64, sign)));
        are_bad = m_or(are_bad, v_greater(FP_I64, v_xor(ids, as_signed), highest));
        store_low_bits(8, 4, (char *)(n.groups + i), v_select(FP_I64, is_own, own, spare));
    }
    return m_any(are_bad);
}

INLINE int64_t combine_shuffled_of(reducing r, bool prefetches, shuffling s) {
    const int size = size_of(r.acc);
    const bool settles = r.op == OP_SUM && is_float(r.acc);
    TWO_AT_A_TIME for (int64_t i = 0; i < s.rows; i++) {
        const uint32_t group = s.groups[i];
        char *const cell = s.cells + (size_t)group * size;
        if (prefetches) {
            prefetch(s.cells, (ptrdiff_t)s.groups[i + CELLS_AHEAD] * size);
            prefetch(s.sizes, (ptrdiff_t)s.groups[i + CELLS_AHEAD] * 8);
        }
        const vec more = enter(r.op, r.acc, load_one(r.acc, s.src + i * size));
        vec v = leave(r.op, r.acc, r.combine(enter(r.op, r.acc, load_one(r.acc, cell)), more));
        uint64_t entry = s.sizes[group] + (1 << ADDITION_BITS) + settles;
        if (settles && RARELY((uint8_t)entry >= MOST_ADDITIONS)) {
            if (!s.settled) return i;
            entry -= (uint8_t)entry;
            vec earlier = load_one(r.acc, s.settled + (size_t)group * size);
            set_aside(r.acc, &earlier, &v);
            store_one(r.acc, s.settled + (size_t)group * size, earlier);
        }
        s.sizes[group] = entry;
        store_one(r.acc, cell, v);
    }
    return s.rows;
}

STEP int64_t combine_shuffled(reducing r, const shuffling *s) {
    return s->has_many_cells ? combine_shuffled_of(r, true, *s) : combine_shuffled_of(r, false, *s);
}
