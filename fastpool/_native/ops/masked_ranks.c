/* Masks for quantiles and modes, whose methods know only missing values. What a mask leaves out of a tile is given such
 * a value: one that the call skips anyway, or else one that the tile doesn't hold, as the nodata of a plan of its own.
 */
#include "engine/ops.h"

/* The least bits above 0 that no value has, and that aren't NaN; or 0. */
INLINE uint64_t unused_bits(int size, const char *values, int64_t count, char *used, uint64_t limit) {
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = read_bits(size, values + i * size);
        used[bits <= limit ? bits : 0] = 1;
    }
    const char *found = memchr(used + 1, 0, limit);
    return found ? (uint64_t)(found - used) : 0;
}

/* Narrow values may have to be widened, to leave room for one. */
static uint64_t unused_value(worker *w, box *b) {
    const int64_t count = volume(w, b->dim, 0), size = size_of(b->type);
    const int64_t limit = min(count + 1, is_float(b->type) || size > 2 ? highest_bits(b->type) / 2 : all_bits(b->type));
    *b = contiguous(w, *b, 0), spend(w, count);
    const uint64_t found =
        WITH_SIZE(size, unused_bits, b->data, count, memset(take(w, limit + 1), 0, limit + 1), limit);
    if (found) return found;
    if (size > 2) fail(w, FP_NO_MEMORY, 0);
    *b = converted(w, *b, is_float(b->type) ? FP_F32 : signed_of(2 * size));
    return unused_value(w, b);
}

/* The slices' inputs, marked. The worker is left with the plan that fits them, which the caller must undo. */
box marked_input(worker *w, const slice *slices) {
    box b = input_box(w, FP_FIRST, slices, INPUTS);
    fp_plan *own = memcpy(TAKE(w, fp_plan, 1), w->plan, sizeof(fp_plan));
    fp_reduction *asked = &own->reduction;
    const int size = size_of(b.type);
    if (!asked->has_nodata && !asked->omit_nan) asked->has_nodata = true, asked->nodata = unused_value(w, &b);
    own->operand[FP_FIRST].type = b.type;
    if (size_of(b.type) > size) own->numerics.acc = signed_of(size_of(b.type)), own->numerics.quotient = FP_F64;
    b = filled(w, b, mask_flags(w, slices), asked->has_nodata ? asked->nodata : all_bits(b.type));
    w->plan = own, w->numerics = &own->numerics;
    return b;
}
