/* Keys: signed integers as wide as the values and in their order, which is all that quantiles and modes need.
 *
 * The highest key marks a missing value. Integers above nodata move down by one to free it; among floats it is a NaN.
 * A NaN that propagates becomes the lowest key, which is a NaN too. For a mode, the two zeros are one key. */
#pragma once

#include "combine.h"
#include "missing.h"

INLINE vec plain_key(fp_type t, vec v) {
    return is_float(t) ? v_float_order(t, v) : is_signed(t) ? v : v_xor(v, v_splat(t, sign_bit(t)));
}

/* Elementwise, by the settings' `keys`. May work in place on whole vectors. */
INLINE bool to_keys(fp_type t, elements e) {
    const fp_missing r = e.settings->keys.missing;
    const bool merges_zeros = is_float(t) && e.settings->keys.merges_zeros;
    const fp_type key = signed_of(size_of(t));
    const vec nodata = plain_key(t, v_splat(t, r.nodata));
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        prefetch(e.in[0] + i * size_of(t), STREAM_AHEAD);
        const vec v = load_input(t, &e, 0, i);
        vec k = plain_key(t, v);
        if (merges_zeros) k = v_select(t, v_equal(key, k, v_splat(key, UINT64_MAX)), v_zero(), k);
        if (is_float(t))
            k = v_select(t, v_is_nan(t, v), v_splat(key, lowest_bits(key)), k);
        else if (r.has_nodata)
            k = v_select(t, v_greater(key, k, nodata), v_sub(key, k, v_splat(key, 1)), k);
        if (r.has_nodata || r.omit_nan) k = v_select(t, is_missing(t, &r, v), v_splat(key, highest_bits(key)), k);
        store_output(t, &e, i, k);
    }
    return false;
}

/* Elementwise: the values again. */
INLINE bool from_keys(fp_type t, elements e) {
    const fp_type key = signed_of(size_of(t));
    const fp_missing missing = e.settings->keys.missing;
    const bool moved = !is_float(t) && missing.has_nodata;
    const vec nodata = plain_key(t, v_splat(t, missing.nodata));
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        vec k = load_input(t, &e, 0, i);
        if (moved) k = v_select(t, v_greater(key, nodata, k), k, v_add(key, k, v_splat(key, 1)));
        store_output(t, &e, i, plain_key(t, k));
    }
    return false;
}
