/* A scatter for pixels of a vector or more, under small windows that lie side by side. Each tap is written
 * once, with the values that point to it and zeros elsewhere. Floats are added to zero, and other types' bits are put.
 */
#pragma once

#include "index_lanes.h"

#define INDICES_AHEAD 2048 /* bytes, by which indices and their values are prefetched */

INLINE bool scatter_compare_of(fp_type t, int index_size, int taps, comparing r) {
    const fp_type index = signed_of(size_of(t));
    const ptrdiff_t pixel_bytes = r.channels * size_of(t);
    vec deltas[COMPARED_TAPS];
    ptrdiff_t offsets[COMPARED_TAPS];
    UNROLLED for (int j = 0; j < taps; j++) {
        deltas[j] = v_splat(index, r.deltas[j]), offsets[j] = r.deltas[j] * pixel_bytes;
    }
    mask lost = m_none();
    for (; r.pixels; r.pixels--, r.first_index += r.advance, r.cells += r.advance * pixel_bytes,
                     r.values += pixel_bytes, r.indices += r.channels * index_size) {
        const vec first = v_splat(index, r.first_index);
        FOR_VECTORS (i, r.channels, lanes_of(t)) {
            prefetch(r.indices + i * index_size, INDICES_AHEAD);
            prefetch(r.values + i * size_of(t), INDICES_AHEAD);
            const vec wanted = v_sub(index, load_indices(index, index_size, r.indices + i * index_size), first);
            const vec given = v_load(r.values + i * size_of(t)),
                      values = is_float(t) ? v_add(t, given, v_zero()) : given;
            char *const cell = r.cells + i * size_of(t);
            vec taken = v_zero();
            UNROLLED for (int j = 0; j < taps; j++) {
                const vec here = v_mask_bits(index, v_equal(index, wanted, deltas[j]));
                taken = v_or(taken, here);
                prefetch(cell + offsets[j], STORE_AHEAD), v_store(cell + offsets[j], v_and(values, here));
            }
            lost = m_or(lost, v_equal(index, taken, v_zero()));
        }
    }
    return !m_any(lost);
}

/* Returns whether every index was one of its window's taps. */
INLINE bool scatter_compare(fp_type t, const comparing *r) {
    assert(r->channels >= lanes_of(t));
#define WITH_TAPS(count)                                                                                               \
    if (r->taps == count)                                                                                              \
        return r->index_size == 4 ? scatter_compare_of(t, 4, count, *r) : scatter_compare_of(t, 8, count, *r);
    COMPARED_COUNTS(WITH_TAPS)
#undef WITH_TAPS
    return assert(false), false;
}
