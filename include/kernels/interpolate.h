/* The elementwise kernel that finds a quantile between two values. */
#pragma once

#include "divide.h"

/* The settings' `q` between in[0] and in[1], for in[2] valid taps, or `number` without it. In float64, and rounded as
 * NumPy does. */
static bool interpolate(const elements *given) {
    const elements e = *given;
    const fp_type t = FP_F64;
    const vec one = v_float(t, 1);
    const vec q = v_float(t, e.settings->q);
    FOR_VECTORS (i, e.count, lanes_of(t)) {
        const vec a = load_input(t, &e, 0, i);
        const vec b = load_input(t, &e, 1, i);
        const vec gap = v_sub(t, b, a);
        const vec at = v_mul(t, v_sub(t, e.in[2] ? load_number(t, &e, 2, i) : v_float(t, e.number), one), q);
        const vec share = v_sub(t, at, v_floor(t, at));
        const vec rest = v_sub(t, one, share);
        vec v = v_select(t, v_greater(t, v_float(t, 0.5), share), v_add(t, a, v_mul(t, gap, share)),
                         v_sub(t, b, v_mul(t, gap, rest)));
        const mask endless = v_equal(t, gap, v_float(t, INFINITY));
        if (RARELY(m_any(endless))) v = v_select(t, endless, v_add(t, v_mul(t, a, rest), v_mul(t, b, share)), v);
        store_output(t, &e, i, v_select(t, v_equal(t, a, b), a, v));
    }
    return false;
}
