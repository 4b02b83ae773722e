/* Missing data: it is made neutral, counted, and filled in where a window has too little. */
#include "engine/ops.h"

static bool skips_values(const worker *w) { return w->plan->reduction.omit_nan || w->plan->reduction.has_nodata; }

/* The input, with missing values made neutral. */
box fetch_valid(worker *w, const reduction *r, const slice *slices) {
    box b = input_box(w, FP_FIRST, slices, INPUTS);
    const uint64_t neutral = neutral_bits(r->op, b.type);
    if (skips_values(w)) b = mapped(w, MAP_NEUTRALIZE, b.type, (operands){.in = {b}, .bits = neutral});
    return is_masked(w) ? filled(w, b, mask_flags(w, slices), neutral) : b;
}

/* Where taps may be missing, a byte for each input: 0 if it is, else 1. With masks alone, `data` isn't read. */
box valid_flags(worker *w, const slice *slices, box data) {
    if (!skips_values(w)) return mask_flags(w, slices);
    const box flags = new_box(w, data.dim, FP_U8);
    map_into(w, w->kernels->maps[MAP_FLAG_VALID][data.type], flags, (operands){.in = {data}});
    return is_masked(w) ? filled(w, flags, mask_flags(w, slices), 0) : flags;
}

box fetch_flags(worker *w, const reduction *r, const slice *slices) {
    if (w->plan->reduction.tallied) return contiguous(w, input_box(w, FP_SECOND, slices, INPUTS), 0);
    box b = skips_values(w) ? input_box(w, FP_FIRST, slices, INPUTS) : (box){0};
    if (is_float(r->acc) && r->kind == VALUES) return b.type = b.type == FP_F32 ? FP_F32_COUNTED : FP_F64_COUNTED, b;
    return contiguous(w, valid_flags(w, slices, b), 0);
}

bool may_fall_short(const worker *w, const slice *slices) {
    const int64_t min_count = w->plan->reduction.min_count;
    return min_count && (may_miss(w) || uniform_taps(slices, w->rank) < min_count);
}

/* Each window's count of valid taps. */
box count_valid(worker *w, slice *slices) {
    if (!may_miss(w) && !w->plan->grouped) return tap_counts(w, slices, FP_BY_REAL_TAPS, 1, w->numerics->quotient);
    const reduction r = {.op = OP_SUM, .acc = w->numerics->tally, .fetch = may_miss(w) ? fetch_flags : NULL};
    return reduce(w, &r, slices, NULL);
}

INLINE void flag_above(int size, char *restrict flags, const char *restrict counts, int64_t count, int64_t limit) {
    for (int64_t i = 0; i < count; i++)
        flags[i] = size == 2 ? (int16_t)read_bits(2, counts + 2 * i) > (int16_t)limit
                             : read_signed(size, counts + i * size) > limit;
}

/* A byte for each window: 0 if it falls short, else 1. Counts that are floats have the order of their bits. */
box flag_enough(worker *w, slice *slices) {
    const box counts = contiguous(w, count_valid(w, slices), 0), flags = new_box(w, counts.dim, FP_U8);
    const int64_t too_few = w->plan->reduction.min_count - 1, count = volume(w, flags.dim, 0);
    const int64_t limit = is_float(counts.type) ? (int64_t)float_bits(counts.type, (double)too_few)
                                                : min(too_few, (int64_t)highest_bits(counts.type));
    if (!only_reducing(w)) WITH_SIZE(size_of(counts.type), flag_above, flags.data, counts.data, count, limit);
    return flags;
}

void short_tile(worker *w, slice *slices) {
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS), flags = flag_enough(w, slices);
    if (only_reducing(w)) return;
    for (int64_t i = 0, count = volume(w, flags.dim, 0); i < count; i++) flags.data[i] ^= 1;
    deliver(w, out, flags);
}

void count_tile(worker *w, slice *slices) {
    const box counts = count_valid(w, slices);
    if (!only_reducing(w)) deliver(w, operand_box(w, FP_RESULT, slices, OUTPUTS), counts);
}
