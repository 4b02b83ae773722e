/* Elements as the moments of one tap each, for those that the kernels can't load as plain floats. */
#include "engine/moments.h"
#include "engine/states.h"

/* An integer's leading bits are the mean, and the others the residual. So it is centred before it loses any. */
box split_integers(worker *w, const char *valid, box integers) {
    const box moments = new_moments(w, integers.dim);
    double *const means = plane_data(moments, MEAN_PLANE);
    double *const counts = plane_data(moments, COUNT_PLANE);
    double *const residuals = plane_data(moments, RESIDUAL_PLANE);
    memset(plane_of(moments, SQUARES_PLANE).data, 0, moments.plane_step);
    const int64_t count = volume(w, integers.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const bool is_valid = !valid || valid[i];
        const uint64_t bits = is_valid ? read_bits(8, integers.data + 8 * i) : 0;
        const double high = is_signed(integers.type) ? (double)((int64_t)bits >> 32) : (double)(int64_t)(bits >> 32);
        const double low = (double)(uint32_t)bits;
        means[i] = high * 0x1p32 + low;
        residuals[i] = high * 0x1p32 - means[i] + low;
        counts[i] = is_valid;
    }
    spend(w, count);
    return moments;
}

box single_moments(worker *w, const reduction *r, const slice *slices) {
    const box elements = source_box(w, slices);
    const bool are_wide_integers = elements.type == FP_I64 || elements.type == FP_U64;
    const box moments =
        are_wide_integers ? split_integers(w, NULL, contiguous(w, elements, 0)) : new_moments(w, elements.dim);
    if (!are_wide_integers) {
        deliver(w, plane_of(moments, MEAN_PLANE), as_floats(w, elements));
        fill_scratch(w, plane_of(moments, SQUARES_PLANE), 0);
        fill_scratch(w, plane_of(moments, RESIDUAL_PLANE), 0);
    }
    fill_scratch(w, plane_of(moments, PAIRS_PLANE), 0);
    deliver(w, plane_of(moments, COUNT_PLANE), valid_weights(w, r, slices));
    return moments;
}
