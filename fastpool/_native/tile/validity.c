/* Which taps are missing: by their value, or by a mask. States take their inputs from here, in the form that suits
 * them.
 */
#include "engine/tile.h"

box valid_values(worker *w, const reduction *r, const slice *slices) {
    box values = source_box(w, slices);
    const uint64_t neutral = neutral_bits(r->op, values.type);
    if (skips_values(w->plan->missing)) {
        const operands given = {.in = {values}, .bits = neutral, .settings.missing = w->plan->missing};
        values = mapped(w, MAP_NEUTRALIZE, values.type, given);
    }
    return is_masked(w) ? filled(w, values, mask_flags(w, slices), neutral) : values;
}

/* With masks alone, `elements` isn't read. The flags may be broadcast. */
static box flags_of(worker *w, const slice *slices, box elements) {
    if (!skips_values(w->plan->missing)) return mask_flags(w, slices);
    const box flags = new_box(w, elements.dim, FP_U8);
    const operands given = {.in = {elements}, .settings.missing = w->plan->missing};
    map_into(w, w->kernels->maps[MAP_FLAG_VALID][elements.type], flags, given);
    return is_masked(w) ? filled(w, flags, mask_flags(w, slices), 0) : flags;
}

box valid_flags(worker *w, const reduction *r, const slice *slices) {
    (void)r;
    const box elements = skips_values(w->plan->missing) ? source_box(w, slices) : (box){0};
    return contiguous(w, flags_of(w, slices, elements), 0);
}

box replace_missing(worker *w, const slice *slices, box elements, box values, uint64_t bits) {
    return may_miss(w) ? filled(w, values, flags_of(w, slices, elements), bits) : values;
}

box with_infinite_nans(worker *w, box floats) {
    const operands nans = {.in = {floats}, .bits = highest_bits(floats.type), .settings.missing = {.omit_nan = true}};
    return mapped(w, MAP_NEUTRALIZE, floats.type, nans);
}

box valid_floats(worker *w, const slice *slices, box elements) {
    const fp_missing missing = w->plan->missing;
    box floats = as_floats(w, elements);
    if (is_masked(w) || missing.has_nodata) {
        if (is_float(elements.type) && !missing.omit_nan) floats = with_infinite_nans(w, floats);
        floats = replace_missing(w, slices, elements, floats, float_bits(floats.type, NAN));
    }
    if (may_miss(w)) floats.type = floats.type == FP_F32 ? FP_F32_NAN_AS_0 : FP_F64_NAN_AS_0;
    return floats;
}

/* The least bits from 1 to `limit` that no value has; or 0. `used` has a 0 for each. */
INLINE uint64_t unused_bits(int size, const char *values, int64_t count, char *used, uint64_t limit) {
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = read_bits(size, values + i * size);
        used[bits <= limit ? bits : 0] = 1;
    }
    const char *found = memchr(used + 1, 0, limit);
    return found ? (uint64_t)(found - used) : 0;
}

/* The bits of a number that the box doesn't hold. Narrow values that leave none are widened. */
static uint64_t unused_value(worker *w, box *values) {
    const int size = size_of(values->type);
    const int64_t count = volume(w, values->dim, 0);
    const bool takes_all_bits = !is_float(values->type) && size <= 2;
    const int64_t limit = min(count + 1, takes_all_bits ? all_bits(values->type) : highest_bits(values->type) / 2);
    char *const used = memset(take(w, limit + 1), 0, limit + 1);
    *values = contiguous(w, *values, 0);
    spend(w, count);
    const uint64_t found = WITH_SIZE(size, unused_bits, values->data, count, used, limit);
    if (found) return found;
    if (size > 2) fail(w, FP_NO_MEMORY, 0);
    *values = converted(w, *values, is_float(values->type) ? FP_F32 : signed_of(2 * size));
    return unused_value(w, values);
}

box marked_values(worker *w, box values, box flags) {
    state_plan *const marked = memcpy(TAKE(w, state_plan, 1), w->plan, sizeof(state_plan));
    if (!skips_values(marked->missing)) {
        marked->missing.has_nodata = true;
        marked->missing.nodata = unused_value(w, &values);
    }
    if (size_of(values.type) > size_of(marked->source_type)) marked->state.acc = signed_of(size_of(values.type));
    marked->source_type = values.type;
    w->plan = marked;
    const uint64_t nan = all_bits(values.type);
    return filled(w, values, flags, marked->missing.has_nodata ? marked->missing.nodata : nan);
}
