/* A scatter for pixels of a vector or more, under windows that lie side by side. Each tap is written
 * once, with the values that point to it and zeros elsewhere. Floats are added to zero, and other types' bits are put.
 */

/* An index that doesn't fit the lanes becomes negative. */
INLINE vec load_indices(fp_type lanes, int index_size, const char *p) {
    if (index_size == size_of(lanes)) return v_load(p);
    if (index_size == 4) return v_load_widened(FP_I32, 8, p);
    const vec a = v_load(p), b = v_load(p + VECTOR_BYTES), low = v_evens(FP_U32, a, b);
    return v_in_order(v_select(lanes, v_equal(lanes, v_odds(FP_U32, a, b), v_zero()), low, v_splat(lanes, UINT64_MAX)));
}

/* `fixed` is the count of taps as a constant, or 0. */
INLINE bool route_of(fp_type t, int index_size, int fixed, routing r) {
    const fp_type index = signed_of(size_of(t));
    const int taps = fixed ? fixed : r.taps;
    const ptrdiff_t pixel_bytes = r.channels * size_of(t);
    vec deltas[ROUTE_TAPS];
    ptrdiff_t offsets[ROUTE_TAPS];
    EACH_TAP(0, (deltas[j] = v_splat(index, r.deltas[j]), offsets[j] = r.deltas[j] * pixel_bytes));
    mask lost = m_none();
    for (; r.pixels; r.pixels--, r.first_index += r.advance, r.cells += r.advance * pixel_bytes,
                     r.values += pixel_bytes, r.indices += r.channels * index_size) {
        const vec first = v_splat(index, r.first_index);
        FOR_VECTORS (i, r.channels, lanes_of(t)) {
            prefetch(r.indices + i * index_size, STREAM_AHEAD), prefetch(r.values + i * size_of(t), STREAM_AHEAD);
            const vec wanted = v_sub(index, load_indices(index, index_size, r.indices + i * index_size), first);
            const vec given = v_load(r.values + i * size_of(t)),
                      values = is_float(t) ? v_add(t, given, v_zero()) : given;
            char *const cell = r.cells + i * size_of(t);
            vec taken = v_zero(), here;
            EACH_TAP(0, (here = v_mask_bits(index, v_equal(index, wanted, deltas[j])), taken = v_or(taken, here),
                         prefetch(cell + offsets[j], STORE_AHEAD), v_store(cell + offsets[j], v_and(values, here))));
            lost = m_or(lost, v_equal(index, taken, v_zero()));
        }
    }
    return !m_any(lost);
}

/* Returns whether every index was one of its window's taps. */
INLINE bool route(fp_type t, const routing *r) {
    if (r->index_size == 4) return r->taps == 4 ? route_of(t, 4, 4, *r) : route_of(t, 4, 0, *r);
    return r->taps == 4 ? route_of(t, 8, 4, *r) : route_of(t, 8, 0, *r);
}
