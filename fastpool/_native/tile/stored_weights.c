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

/* The weights of a word are tested together. A magnitude from the limit on carries into its sign's bit. */
bool has_weight_from(const worker *w, box weights, uint64_t limit) {
    const uint64_t each = UINT64_MAX / all_bits(weights.type);
    const uint64_t tops = each * sign_bit(weights.type);
    const uint64_t signs = each * forbidden_sign(w, weights.type);
    const uint64_t to_carry = tops - each * limit;
    const int64_t bytes = volume(w, weights.dim, 0) * size_of(weights.type);
    uint64_t last = 0;
    memcpy(&last, weights.data + bytes / 8 * 8, bytes % 8);
    uint64_t seen = (last & signs) | ((last & ~tops) + to_carry);
    for (int64_t i = 0; i < bytes / 8; i++) {
        const uint64_t word = read_bits(8, weights.data + 8 * i);
        seen |= (word & signs) | ((word & ~tops) + to_carry);
    }
    return seen & tops;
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
