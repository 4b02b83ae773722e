/* Sums of taps that have weights, and the means that they give. They are floats for any data. */
#include "engine/states.h"
#include "engine/thresholds.h"

/* The weighted kernels widen all types but the 64-bit integers. */
static box fetch_numbers(worker *w, const reduction *r, const slice *slices) {
    const box values = valid_values(w, r, slices);
    return size_of(values.type) == 8 ? as_floats(w, values) : values;
}

/* A sum of small integers is exact in float32 while their weights are few. Results are then the same on every
 * instruction set. */
static bool is_exact_in_float32(const call_facts *f) {
    double shares = 1;
    FOR_AXES (a, f->request)
        if (f->axis[a].kind != FP_KEPT) shares *= (double)shares_of(&f->axis[a]).cell;
    return ldexp(shares, 8 * size_of(f->data)) < EXACT_IN_F32;
}

state weighted_sum_state(output_plan *o, const call_facts *f) {
    bool is_narrow = f->data != FP_F64;
    if (!is_float(f->data)) is_narrow = size_of(f->data) <= 2 && (o->type == FP_F32 || is_exact_in_float32(f));
    const bool has_wide_integers = size_of(f->data) == 8 && !is_float(f->data);
    return (state){VALUES,
                   OP_SUM,
                   .acc = is_narrow && o->type != FP_F64 ? FP_F32 : FP_F64,
                   .source = f->data,
                   .enter = f->may_miss || has_wide_integers ? fetch_numbers : NULL,
                   .weighted = true,
                   .maps_results = true,
                   .needs_whole_tiles = true,
                   .keeps_order = true};
}

/* The bits of the integer that is nearest to a whole number. NaN gives the lowest. */
static uint64_t saturated(fp_type type, double whole) {
    const double limit = (double)sign_bit(type) * (is_signed(type) ? 1 : 2);
    if (whole >= limit) return highest_bits(type);
    if (!(whole > (is_signed(type) ? -limit : 0))) return lowest_bits(type);
    return whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole;
}

/* For integers beyond the range of the kernels' rounding, or that rounding errors have taken past their type's. */
static void round_widely(worker *w, fp_rounding rounding, box out, box means) {
    static double (*const rounded[])(double) = {
        [FP_HALF_EVEN] = nearbyint, [FP_HALF_AWAY] = round, [FP_TRUNC] = trunc, [FP_FLOOR] = floor};
    const int size = size_of(out.type);
    const double *const from = (const double *)converted(w, means, FP_F64).data;
    const box results = new_box(w, out.dim, out.type);
    const int64_t count = volume(w, out.dim, 0);
    for (int64_t i = 0; i < count; i++)
        write_bits(size, results.data + i * size, saturated(out.type, rounded[rounding](from[i])));
    deliver(w, out, results);
}

/* The sums of the valid taps' weights, as the dividing kernels take them. */
static operands total_weights(worker *w, slice *slices) {
    operands by = {.number = 1};
    FOR_EACH (a, w->plan->pooled) {
        const shares unit = shares_of(slices[a].window);
        by.number *= (double)unit.cell * unit.weight;
    }
    if (may_miss(w)) {
        const reduction r = {VALUES, OP_SUM, w->plan->state.acc, .fetch = valid_flags};
        by.in[1] = contiguous(w, reduce(w, &r, slices, &anywhere), 0);
    }
    return by;
}

void divide_by_weights(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    const fp_type quotient = state->values.type;
    operands given = total_weights(w, slices);
    given.in[0] = state->values;
    given.settings.division.rounding = o->asked->rounding;
    const map_kernel straight = divider(w, quotient, out.type);
    if (straight && (is_float(out.type) || size_of(out.type) < 8)) {
        const bool overflowed = map_into(w, straight, out, given);
        if (!overflowed) return;
    }
    const box means = new_box(w, out.dim, quotient);
    map_into(w, divider(w, quotient, quotient), means, given);
    if (is_float(out.type))
        deliver(w, out, means);
    else
        round_widely(w, o->asked->rounding, out, means);
}
