/* A scatter for pixels of a vector or more, whose indices are expected among a few taps: each tap takes the lanes that
 * point to it. Floats are added to their cells, and the bits of other types are put there. */

/* An index that doesn't fit the lanes becomes negative. */
INLINE vec load_indices(fp_type lanes, int index_size, const char *p) {
    if (index_size == size_of(lanes)) return v_load(p);
    if (index_size == 4) return v_load_widened(FP_I32, 8, p);
    const vec a = v_load(p), b = v_load(p + VECTOR_BYTES), low = v_evens(FP_U32, a, b);
    return v_in_order(v_select(lanes, v_equal(lanes, v_odds(FP_U32, a, b), v_zero()), low, v_splat(lanes, UINT64_MAX)));
}

/* Each index, less that of its pixel's first tap. A last vector that steps back repeats lanes, which get no tap. */
INLINE void list_deltas(fp_type index, int index_size, routing r) {
    const int lanes = lanes_of(index);
    const vec repeated = v_leading(index, lanes - r.channels % lanes);
    for (; r.pixels; r.pixels--, r.first_index += r.advance, r.indices += r.channels * index_size,
                     r.values += r.channels * size_of(index)) {
        const vec first = v_splat(index, r.first_index);
        int64_t i = 0;
        for (; i <= r.channels - lanes; i += lanes, r.spare += VECTOR_BYTES) {
            prefetch(r.indices + i * index_size, 2 * STREAM_AHEAD),
                prefetch(r.values + i * size_of(index), 2 * STREAM_AHEAD);
            v_store(r.spare, v_sub(index, load_indices(index, index_size, r.indices + i * index_size), first));
        }
        if (i == r.channels) continue;
        const vec last = load_indices(index, index_size, r.indices + (r.channels - lanes) * index_size);
        v_store(r.spare, v_or(v_sub(index, last, first), repeated)), r.spare += VECTOR_BYTES;
    }
}

/* Offers all values to a few taps. Returns minus the count of those that they took, in each lane. */
INLINE vec offer(fp_type t, int taps, routing r, uintptr_t *ahead) {
    const fp_type index = signed_of(size_of(t));
    const ptrdiff_t pixel_bytes = r.channels * size_of(t);
    vec deltas[ROUTE_GROUP], taken = v_zero();
    ptrdiff_t offsets[ROUTE_GROUP];
    uintptr_t next = *ahead;
    UNROLLED for (int j = 0; j < taps; j++) deltas[j] = v_splat(index, r.deltas[j]),
                                            offsets[j] = (r.deltas[j] - r.deltas[0]) * pixel_bytes;
    r.cells += r.deltas[0] * pixel_bytes;
    for (; r.pixels; r.pixels--, r.cells += r.advance * pixel_bytes, r.values += pixel_bytes) {
        FOR_VECTORS (i, pixel_bytes, VECTOR_BYTES) {
            const vec values = v_load(r.values + i), wanted = v_load(r.spare);
            char *cell = r.cells + i, *same = cell;
            __asm__("" : "+r"(cell), "+r"(same)); /* or each address costs an instruction */
            prefetch((const void *)next, 0), next += r.ahead_step, r.spare += VECTOR_BYTES;
            vec sums[ROUTE_GROUP];
            UNROLLED for (int j = 0; j < taps; j++) {
                const mask here = v_equal(index, wanted, deltas[j]);
                const vec old = v_load(same + offsets[j]), bits = v_mask_bits(index, here);
                sums[j] = is_float(t) ? v_add(t, old, v_and(values, bits)) : v_select(t, here, values, old);
                taken = v_add(index, taken, bits);
            }
            UNROLLED for (int j = 0; j < taps; j++) v_store(cell + offsets[j], sums[j]);
        }
    }
    *ahead = next;
    return taken;
}

/* Returns whether every index was one of its taps. The last taps go first, since of two pixels that meet in a cell
 * the earlier does so with the later tap. */
INLINE bool route(fp_type t, const routing *given) {
    const fp_type index = signed_of(size_of(t));
    routing r = *given;
    if (r.index_size == 4)
        list_deltas(index, 4, r);
    else
        list_deltas(index, 8, r);
    vec taken = v_zero();
    uintptr_t ahead = (uintptr_t)r.ahead;
    r.deltas += r.taps;
    for (int left = r.taps, group; left; left -= group) {
        group = left % ROUTE_GROUP ? (int)least(left, 2) : ROUTE_GROUP, r.deltas -= group;
        taken = v_add(index, taken,
                      group == 3   ? offer(t, 3, r, &ahead)
                      : group == 2 ? offer(t, 2, r, &ahead)
                                   : offer(t, 1, r, &ahead));
    }
    char counts[VECTOR_BYTES];
    v_store(counts, taken);
    int64_t lost = r.pixels * r.channels;
    UNROLLED for (int i = 0; i < VECTOR_BYTES; i += size_of(t)) lost += read_signed(size_of(t), counts + i);
    return !lost;
}
