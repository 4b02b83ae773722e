/* The fallback of float sums that overflow on their way. The taps are summed in float64, scaled by a power of two that
 * leaves room for any count of them, and the results are scaled back. */
#include <float.h>

#include "engine/states.h"

#define SHRINK 0x1p-128 /* for fewer than 2**63 taps, each of any weight that an area gives it */
#define SUM_ERROR 0x1p-44

box shrunk_floats(worker *w, box numbers) {
    const box shrunk = new_floats(w, numbers, FP_F64);
    double *const x = (double *)shrunk.data;
    const int64_t count = volume(w, shrunk.dim, 0);
    for (int64_t i = 0; i < count; i++) x[i] *= SHRINK;
    return shrunk;
}

/* The context is the reduction whose inputs these are. */
static box fetch_shrunk(worker *w, const reduction *r, const slice *slices) {
    const reduction *const unscaled = r->context;
    return shrunk_floats(w, unscaled->fetch(w, unscaled, slices));
}

box shrunk_sums(worker *w, reduction unscaled, slice *slices) {
    const state s = {
        VALUES, OP_SUM, FP_F64, .source = FP_F64, .enter = fetch_shrunk, .weighted = w->plan->state.weighted};
    ran(w, ID_shrunk_sums);
    return contiguous(w, reduce_fallback(w, &s, &unscaled, slices), 0);
}

bool deliver_grown(worker *w, box results, box sums, operands by) {
    by.in[0] = sums;
    const box quotients = mapped(w, MAP_DIVIDE_F64, FP_F64, by);
    const bool are_means = by.in[1].data || by.number != 1;
    const double largest = (results.type == FP_F64 ? DBL_MAX : FLT_MAX) * SHRINK;
    double *const x = (double *)quotients.data;
    const int64_t count = volume(w, quotients.dim, 0);
    bool all_fit = true;
    for (int64_t i = 0; i < count; i++) {
        /* Rounding alone mustn't take a mean of the largest numbers past them. */
        const bool is_past = fabs(x[i]) > largest && isfinite(x[i]);
        if (is_past && are_means && fabs(x[i]) <= largest * (1 + SUM_ERROR))
            x[i] = copysign(largest, x[i]);
        else if (is_past)
            all_fit = false;
        x[i] /= SHRINK;
    }
    deliver(w, results, quotients);
    return all_fit;
}
