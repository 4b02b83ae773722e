/* Tiles of medians and modes. Both start as a lower and an upper key: see kernels/keys.h and kernels/sort.h. */
#include "engine/ops.h"

/* The values that keys of this type stand for. Bytes are widened where a lane must count many taps. */
static fp_type value_type(const worker *w, format keys) {
    const fp_type data = stored_type(w->plan->operand[FP_FIRST].type);
    return size_of(keys) == size_of(data) ? data : FP_I16;
}

static box fetch_keys(worker *w, const reduction *r, const slice *slices) {
    const box values = converted(w, input_box(w, FP_FIRST, slices, INPUTS), value_type(w, r->acc));
    box keys = mapped(w, MAP_TO_KEYS, values.type, (operands){.in = {values}});
    keys.type = r->acc;
    return keys;
}

static box values_of(worker *w, box keys) {
    return mapped(w, MAP_FROM_KEYS, value_type(w, keys.type), (operands){.in = {keys}});
}

INLINE void flag_ordered(int size, char *restrict flags, const char *lower, const char *upper, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        flags[i] = read_bits(size, lower + i * size) == read_bits(size, upper + i * size);
}

static void deliver_modes(worker *w, box out, box keys) {
    const box lower = contiguous(w, keys, 0), upper = contiguous(w, twin_of(keys, keys.type), 0),
              flags = new_box(w, out.dim, FP_U8);
    const int64_t count = volume(w, out.dim, 0);
    WITH_SIZE(size_of(keys.type), flag_ordered, flags.data, lower.data, upper.data, count);
    deliver_filled(w, out, converted(w, values_of(w, lower), out.type), flags);
}

/* No float holds the sum of two 64-bit integers. */
static void deliver_wide_medians(worker *w, box out, box lower, box upper) {
    const box results = new_box(w, out.dim, out.type);
    const int size = size_of(out.type);
    for (int64_t i = 0, count = volume(w, out.dim, 0); i < count; i++) {
        const uint64_t a = read_bits(8, lower.data + 8 * i), b = read_bits(8, upper.data + 8 * i);
        const __int128 low = lower.type == FP_I64 ? (__int128)(int64_t)a : a,
                       high = lower.type == FP_I64 ? (__int128)(int64_t)b : b;
        if (low > high)
            write_bits(size, results.data + i * size, w->plan->reduction.fill);
        else
            write_quotient(w, out.type, results.data + i * size, low + high, 2);
    }
    deliver(w, out, results);
}

static void deliver_medians(worker *w, box out, box keys) {
    const fp_type quotient = w->numerics->quotient;
    const box lower = values_of(w, keys), upper = values_of(w, twin_of(keys, keys.type));
    if (lower.type == FP_I64 || lower.type == FP_U64) {
        deliver_wide_medians(w, out, lower, upper);
        return;
    }
    const box middles = mapped(w, MAP_MIDPOINT, quotient,
                               (operands){.in = {converted(w, lower, quotient), converted(w, upper, quotient)}});
    if (is_float(out.type))
        deliver(w, out, middles);
    else
        map_into(w, w->kernels->maps[quotient == FP_F32 ? MAP_DIVIDE_F32 : MAP_DIVIDE_F64][out.type], out,
                 (operands){.in = {middles}, .number = 1});
}

void median_tile(worker *w, slice *slices) {
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS);
    const reduction r = planned_reduction(w, fetch_keys);
    const box keys = reduce(w, &r, slices, NULL);
    if (w->plan->reduction.family == FP_MODE && w->plan->reduction.min_count)
        deliver_modes(w, out, keys);
    else if (w->numerics->midpoints)
        deliver_medians(w, out, keys);
    else if (out.type != (format)value_type(w, keys.type))
        deliver(w, out, values_of(w, keys));
    else
        map_into(w, w->kernels->maps[MAP_FROM_KEYS][out.type], out, (operands){.in = {keys}});
}
