/* Tiles of quantiles and modes, from the lower and upper keys that their methods find: see rank_kernels.h. */
#include "engine/ranks.h"
#include "engine/ops.h"

#define EXACT_IN_DOUBLE ((int64_t)1 << 51) /* integers below it, with their differences */

/* The values that keys of this type stand for. Bytes are widened where a lane must count many taps. */
static fp_type value_type(const worker *w, format keys) {
    const fp_type data = stored_type(w->plan->operand[FP_FIRST].type);
    return size_of(keys) == size_of(data) ? data : FP_I16;
}

static box values_of(worker *w, box keys) {
    return mapped(w, MAP_FROM_KEYS, value_type(w, keys.type), (operands){.in = {keys}});
}

static void deliver_values(worker *w, box out, box values) {
    deliver(w, out,
            out.type != values.type && is_float(out.type) ? converted(w, values, w->numerics->quotient) : values);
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

/* So far from `low` to `high`. Small integers are interpolated as narrower types are, and large ones keep their low
 * bits. The rest is told in quarters, which is all that rounding asks. */
static void write_between(worker *w, fp_type type, char *p, __int128 low, __int128 high, double share) {
    if (low == high || share == 0.5) return write_quotient(w, type, p, low + high, 2);
    const __int128 base = -EXACT_IN_DOUBLE < low && high < EXACT_IN_DOUBLE ? 0 : share < 0.5 ? low : high;
    const double gap = (double)(high - low);
    const double offset = share < 0.5 ? (double)(low - base) + gap * share : (double)(high - base) - gap * (1 - share);
    if (is_float(type)) return write_bits(size_of(type), p, float_bits(type, (double)base + offset));
    const double rest = offset - floor(offset);
    write_quotient(w, type, p, 4 * (base + (__int128)floor(offset)) + (rest > 0) + (rest >= 0.5) + (rest > 0.5), 4);
}

/* No float holds 64-bit integers. */
static void deliver_wide_quantiles(worker *w, box out, operands between) {
    const fp_reduction *asked = &w->plan->reduction;
    const box results = new_box(w, out.dim, out.type), lower = between.in[0], upper = between.in[1];
    const char *counts = between.in[2].data ? contiguous(w, converted(w, between.in[2], FP_I64), 0).data : NULL;
    const int size = size_of(out.type);
    for (int64_t i = 0, count = volume(w, out.dim, 0); i < count; i++) {
        const uint64_t a = read_bits(8, lower.data + 8 * i), b = read_bits(8, upper.data + 8 * i);
        const __int128 low = lower.type == FP_I64 ? (__int128)(int64_t)a : a,
                       high = lower.type == FP_I64 ? (__int128)(int64_t)b : b;
        const double at = ((counts ? (double)read_signed(8, counts + 8 * i) : between.number) - 1) * asked->quantile;
        if (low > high)
            write_bits(size, results.data + i * size, asked->fill);
        else
            write_between(w, out.type, results.data + i * size, low, high,
                          asked->interpolation == FP_LINEAR ? at - floor(at) : 0.5);
    }
    deliver(w, out, results);
}

/* `between` has the lower and the upper values. For linear interpolation it has the counts of valid taps too. */
static void deliver_quantiles(worker *w, box out, operands between) {
    const fp_type quotient = w->numerics->quotient;
    if (between.in[0].type == FP_I64 || between.in[0].type == FP_U64) return deliver_wide_quantiles(w, out, between);
    for (int i = 0; i < 3; i++)
        if (between.in[i].data) between.in[i] = converted(w, between.in[i], quotient);
    const box results = out.type == (format)quotient ? out : new_box(w, out.dim, quotient);
    const bool linear = w->plan->reduction.interpolation == FP_LINEAR;
    map_into(w, linear ? w->kernels->ranks->interpolate : w->kernels->maps[MAP_MIDPOINT][quotient], results, between);
    if (is_float(out.type))
        deliver(w, out, results);
    else
        map_into(w, w->kernels->maps[quotient == FP_F32 ? MAP_DIVIDE_F32 : MAP_DIVIDE_F64][out.type], out,
                 (operands){.in = {results}, .number = 1});
}

/* Whether each window's keys are sure to be one key, which the result's type can take without a quotient. */
static bool has_one_key(const worker *w, box out, int64_t valid) {
    const fp_reduction *asked = &w->plan->reduction;
    const fp_type data = w->plan->operand[FP_FIRST].type;
    if (asked->min_count > valid || ((data == FP_I64 || data == FP_U64) && out.type != (format)data)) return false;
    const places at = places_of(asked, max(valid, 1));
    return asked->family == FP_MODE ||
           (valid ? at.lower == at.upper : asked->interpolation != FP_LINEAR && asked->interpolation != FP_MIDPOINT);
}

static void rank_region(worker *w, slice *slices) {
    box src = is_masked(w) ? marked_input(w, slices) : operand_box(w, FP_FIRST, slices, INPUTS);
    const fp_reduction *asked = &w->plan->reduction;
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS);
    const pass p = pass_over(w->plan, slices, w->plan->pooled, w->numerics->op, w->numerics->acc);
    const int64_t valid = skips_missing(asked) ? 0 : uniform_taps(slices, w->rank); /* 0 if windows may differ */
    operands between = {.number = (double)valid};
    const bool counts = asked->family == FP_QUANTILE && asked->interpolation == FP_LINEAR && !valid;
    const method *m = w->plan->pass->method;
    if (!m->fetches) src = keys_of(w, fit_for_kernels(w, src, w->plan->operand[FP_FIRST].staged), p.acc);
    const box keys = run_method(w, m, &p, src, &(destination){.target = &out, .valid = counts ? &between.in[2] : NULL});
    if (!keys.twin) return deliver_values(w, out, keys);
    if (has_one_key(w, out, valid)) {
        if (out.type != (format)value_type(w, keys.type)) return deliver_values(w, out, values_of(w, keys));
        map_into(w, w->kernels->maps[MAP_FROM_KEYS][out.type], out, (operands){.in = {keys}});
    } else if (asked->family == FP_MODE) {
        deliver_modes(w, out, keys);
    } else {
        between.in[0] = values_of(w, keys), between.in[1] = values_of(w, twin_of(keys, keys.type));
        deliver_quantiles(w, out, between);
    }
}

void rank_tile(worker *w, slice *slices) {
    const fp_plan *plan = w->plan;
    set_edges_apart(w, slices, plan->pass->needs.sets_edges_apart ? plan->pooled : 0, rank_region);
    w->plan = plan, w->numerics = &plan->numerics;
}
