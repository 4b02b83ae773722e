/* Elementwise kernels for missing data, and for limits on the result. */
#pragma once

#include "common.h"

INLINE mask is_missing(fp_type t, const fp_missing *r, vec v) {
    mask missing = r->omit_nan ? v_is_nan(t, v) : m_none();
    if (!r->has_nodata) return missing;
    /* The two zeros are equal, and no other half floats with different bits are. */
    if (is_half(t) && (r->nodata & ~sign_bit(t)) == 0) return m_or(missing, v_equal(FP_I16, v_abs(t, v), v_zero()));
    return m_or(missing, v_equal(is_half(t) ? FP_I16 : t, v, v_splat(t, r->nodata)));
}

/* in[0], with `bits` in place of the `missing` values. May work in place. */
INLINE bool neutralize(fp_type t, elements e) {
    const fp_missing r = e.settings->missing;
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        const vec v = load_input(t, &e, 0, i);
        store_output(t, &e, i, v_select(t, is_missing(t, &r, v), v_splat(t, e.bits), v));
    }
    return false;
}

/* A byte for each of in[0]: 0 if it is `missing`, else 1. */
INLINE bool flag_valid(fp_type t, elements e) {
    const fp_missing r = e.settings->missing;
    FOR_VECTORS (i, e.count, VECTOR_BYTES) {
        vec flags[8];
        UNROLLED for (int v = 0; v < size_of(t); v++) {
            const mask missing = is_missing(t, &r, load_input(t, &e, 0, i + v * lanes_of(t)));
            flags[v] = v_select(t, missing, v_zero(), v_splat(t, 1));
        }
        UNROLLED for (int size = size_of(t) / 2; size >= 1; size /= 2) {
            UNROLLED for (int v = 0; v < size; v++) {
                flags[v] = v_in_order(v_evens(unsigned_of(size), flags[2 * v], flags[2 * v + 1]));
            }
        }
        v_store(e.out + i, flags[0]);
    }
    return false;
}

/* in[0], but `bits` where the byte in[1] is 0. May work in place. */
INLINE bool fill_unflagged(fp_type t, elements e) {
    const vec fill = v_splat(t, e.bits);
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        const vec flags = load_as(t, FP_U8, e.in[1] + i);
        store_output(t, &e, i, v_select(t, v_equal(t, flags, v_zero()), fill, load_input(t, &e, 0, i)));
    }
    return false;
}

/* in[0], held within the `clamp`. May work in place. */
INLINE bool clamp(fp_type t, elements e) {
    const vec low = v_splat(t, e.settings->clamp.low);
    const vec high = v_splat(t, e.settings->clamp.high);
    FOR_VECTORS (i, e.count, lanes_of(t))
        store_output(t, &e, i, v_min(t, v_max(t, load_input(t, &e, 0, i), low), high));
    return false;
}
