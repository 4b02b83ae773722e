/* The steps of selecting in a list of keys. Each reads the list up to a whole vector, and changes nothing in it. */
#pragma once

#include "common.h"
#include "rank_kernels.h"

INLINE uint64_t first_bits(int64_t count) { return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1; }

INLINE key_counts count_keys(fp_type t, const char *keys, int64_t count, int64_t pivot) {
    const vec limit = v_splat(t, (uint64_t)pivot);
    int64_t below = 0;
    int64_t above = 0;
    int64_t i = 0;
    TWO_AT_A_TIME for (; i + lanes_of(t) <= count; i += lanes_of(t)) {
        const vec v = v_load(keys + i * size_of(t));
        below += m_count(t, v_greater(t, limit, v));
        above += m_count(t, v_greater(t, v, limit));
    }
    const vec last = v_load(keys + i * size_of(t));
    below += __builtin_popcountll(m_bits(t, v_greater(t, limit, last)) & first_bits(count - i));
    above += __builtin_popcountll(m_bits(t, v_greater(t, last, limit)) & first_bits(count - i));
    return (key_counts){below, count - above};
}

INLINE void keep_keys(fp_type t, char *dst, const char *keys, int64_t count, int64_t least, int64_t greatest) {
    const int size = size_of(t);
    const vec low = v_splat(t, (uint64_t)least);
    const vec high = v_splat(t, (uint64_t)greatest);
    for (int64_t first = 0; first < count; first += 64) {
        uint64_t outside = 0;
        for (int i = 0; i < min(64, count - first); i += lanes_of(t)) {
            const vec v = v_load(keys + (first + i) * size);
            outside |= m_bits(t, m_or(v_greater(t, low, v), v_greater(t, v, high))) << i;
        }
        for (uint64_t left = ~outside & first_bits(count - first); left; left &= left - 1) {
            write_bits(size, dst, read_bits(size, keys + (first + __builtin_ctzll(left)) * size));
            dst += size;
        }
    }
}
