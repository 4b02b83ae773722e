/* From the lower and the upper key of each window to the quantile between them. */
#include "engine/states.h"

#define EXACT_IN_DOUBLE ((int64_t)1 << 51) /* integers below it, with their differences */

state quantile_state(output_plan *o, const call_facts *f, const fp_quantile *quantile) {
    o->quantile = quantile;
    o->reads_counts = quantile->interpolation == FP_LINEAR;
    return sorted_state(o, f);
}

static bool is_wide_integer(format type) { return type == FP_I64 || type == FP_U64; }

/* Writes what lies a `share` of the way from `low` to `high`. Small integers are interpolated as narrower types are,
 * and large ones keep their low bits. The rest is told in quarters, which is all that rounding asks. */
static void write_between(worker *w, const output_plan *o, char *p, __int128 low, __int128 high, double share) {
    if (low == high || share == 0.5) {
        write_quotient(w, o, p, low + high, 2);
        return;
    }
    const bool are_small = -EXACT_IN_DOUBLE < low && high < EXACT_IN_DOUBLE;
    const __int128 base = are_small ? 0 : share < 0.5 ? low : high;
    const double gap = (double)(high - low);
    const double offset = share < 0.5 ? (double)(low - base) + gap * share : (double)(high - base) - gap * (1 - share);
    if (is_float(o->type)) {
        write_bits(size_of(o->type), p, float_bits(o->type, (double)base + offset));
        return;
    }
    const double rest = offset - floor(offset);
    const int quarters = (rest > 0) + (rest >= 0.5) + (rest > 0.5);
    write_quotient(w, o, p, 4 * (base + (__int128)floor(offset)) + quarters, 4);
}

static __int128 wide_integer(box b, int64_t i) {
    const char *const p = b.data + 8 * i;
    return b.type == FP_I64 ? (__int128)read_signed(8, p) : (__int128)read_bits(8, p);
}

/* No float holds 64-bit integers. `between` is as for the kernel that interpolates. */
static void interpolate_wide_integers(worker *w, const output_plan *o, box out, operands between) {
    const box counts = between.in[2].data ? contiguous(w, converted(w, between.in[2], FP_F64), 0) : (box){0};
    const box results = new_box(w, out.dim, out.type);
    const int64_t count = volume(w, out.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const double taps = counts.data ? read_float(FP_F64, counts.data + 8 * i) : between.number;
        const double at = (taps - 1) * o->quantile->q;
        const double share = o->quantile->interpolation == FP_LINEAR ? at - floor(at) : 0.5;
        char *const result = results.data + i * size_of(out.type);
        write_between(w, o, result, wide_integer(between.in[0], i), wide_integer(between.in[1], i), share);
    }
    deliver(w, out, results);
}

static void interpolate(worker *w, const output_plan *o, box out, operands between) {
    const bool is_linear = o->quantile->interpolation == FP_LINEAR;
    const fp_type real = is_linear ? FP_F64 : float_between(between.in[0].type, out.type);
    between.in[0] = converted(w, between.in[0], real);
    between.in[1] = converted(w, between.in[1], real);
    const box results = results_for(w, out, real);
    map_into(w, is_linear ? w->kernels->ranks->interpolate : w->kernels->maps[MAP_MIDPOINT][real], results, between);
    if (is_float(out.type)) {
        deliver(w, out, results);
        return;
    }
    const operands whole = {.in = {results}, .number = 1, .settings.division.rounding = o->asked->rounding};
    map_into(w, divider(w, real, out.type), out, whole);
}

/* Whether each window's two keys are sure to be one. `taps` is 0 if the windows' counts may differ. */
static bool has_one_key(fp_quantile quantile, int64_t taps) {
    if (!taps) return quantile.interpolation != FP_LINEAR && quantile.interpolation != FP_MIDPOINT;
    const places at = places_of(quantile, taps);
    return at.lower == at.upper;
}

void finish_quantile(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    const box keys = state->values;
    if (!keys.plane_step) {
        deliver_values(w, out, keys);
        return;
    }
    const int64_t taps = uniform_count(w, slices);
    const fp_type data = w->plan->source_type;
    const bool has_no_conversion = is_wide_integer(data) && out.type != (format)data;
    if (has_one_key(*o->quantile, taps) && !has_no_conversion) {
        deliver_keys(w, out, plane_of(keys, o->key_plane));
        return;
    }
    operands between = {.number = (double)taps, .settings.q = o->quantile->q};
    if (o->reads_counts && !taps) between.in[2] = valid_counts(w, slices, FP_F64);
    between.in[0] = values_of_keys(w, plane_of(keys, o->key_plane));
    between.in[1] = values_of_keys(w, plane_of(keys, o->key_plane + 1));
    if (is_wide_integer(data))
        interpolate_wide_integers(w, o, out, between);
    else
        interpolate(w, o, out, between);
}
