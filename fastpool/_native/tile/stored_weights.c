/* The caller's weights as they are stored: which are 0, and whether one may be bad. None is expanded beyond a tile. */
#include "engine/tile.h"

box stored_weights(worker *w, const slice *slices) {
    box weights = operand_box(w, FP_WEIGHTS, slices, INPUTS);
    weights.type = w->plan->operand[FP_WEIGHTS].type;
    return fit_for_kernels(w, without_repeats(w, weights), false);
}

/* The bit that no good weight has, but for a float's -0. */
static uint64_t forbidden_sign(const worker *w, fp_type type) {
    return w->plan->takes_negative_weights || !(is_float(type) || is_signed(type)) ? 0 : sign_bit(type);
}

/* A magnitude from the limit on carries into the sign's bit. */
INLINE bool has_bits_from(int size, const char *weights, int64_t count, uint64_t limit, uint64_t sign) {
    const uint64_t top = (uint64_t)1 << (8 * size - 1);
    uint64_t seen = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = read_bits(size, weights + i * size);
        seen |= (bits & sign) | ((bits & (top - 1)) + (top - limit));
    }
    return seen & top;
}

bool has_weight_from(const worker *w, box weights, uint64_t limit) {
    const int64_t count = volume(w, weights.dim, 0);
    const uint64_t sign = forbidden_sign(w, weights.type);
    return WITH_SIZE(size_of(weights.type), has_bits_from, weights.data, count, limit, sign);
}

box weight_flags(worker *w, const slice *slices) {
    const box weights = contiguous(w, stored_weights(w, slices), 0);
    const fp_type type = weights.type;
    const uint64_t infinity = is_float(type) ? highest_bits(type) : sign_bit(type); /* which no magnitude reaches */
    w->has_suspect_weights |= has_weight_from(w, weights, infinity);
    const box flags = new_box(w, weights.dim, FP_U8);
    const operands zeros = {.in = {weights}, .settings.missing = {.has_nodata = true, .nodata = 0}};
    map_into(w, w->kernels->maps[MAP_FLAG_VALID][type], flags, zeros);
    return repeated_to(w, flags, dims_of(w, slices, INPUTS));
}
