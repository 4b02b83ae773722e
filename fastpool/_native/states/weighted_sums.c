/* Sums of taps that have weights, and the means that they give. They are floats for any data. */
#include "engine/states.h"
#include "engine/thresholds.h"

/* The largest sum that integers of so many bits can have. */
static double largest_sum(const call_facts *f, int bits) {
    double shares = 1;
    FOR_AXES (a, f->request)
        if (f->axis[a].kind != FP_KEPT) shares *= (double)shares_of(&f->axis[a]).cell;
    return ldexp(shares, bits);
}

static reduced reduce_exactly(worker *w, slice *slices) { return (reduced){.values = reduce_limbs(w, slices)}; }

/* The sums of the valid taps' weights, as the dividing kernels take them. */
static operands total_weights(worker *w, slice *slices) {
    operands by = {.number = 1};
    FOR_EACH (a, w->plan->pooled) by.number *= (double)shares_of(slices[a].window).cell;
    if (may_miss(w)) {
        const reduction r = {VALUES, OP_SUM, w->plan->state.acc, .fetch = valid_flags};
        by.in[1] = contiguous(w, reduce(w, &r, slices, &anywhere), 0);
    }
    return by;
}

static void redo(worker *w, const output_plan *o, slice *slices, box results) {
    (void)o;
    const box sums = shrunk_sums(w, valid_sum, slices);
    deliver_grown(w, results, sums, total_weights(w, slices));
}

/* The accumulator has digits to spare beside the result's, so a constant area gives its own value. For integers it
 * is exact: where a float64 is too short, they are cut into limbs. */
state weighted_sum_state(output_plan *o, const call_facts *f) {
    const int bits = 8 * size_of(f->data);
    const bool is_narrow = is_float(f->data) ? is_half(o->type) : largest_sum(f, bits) < EXACT_IN_F32;
    state s = {VALUES,
               OP_SUM,
               .acc = is_narrow && o->type != FP_F64 ? FP_F32 : FP_F64,
               .source = f->data,
               .enter = f->may_miss ? valid_values : NULL,
               .weighted = true,
               .maps_results = true,
               .needs_whole_tiles = true,
               .keeps_order = true};
    if (may_overflow(f->data, s.acc)) o->redo = redo;
    if (!is_float(f->data) && largest_sum(f, bits) >= BIT(EXACT_IN_F64_BITS)) {
        s.source = FP_F64;
        s.enter = valid_values;
        s.reduce = reduce_exactly;
        s.limb_bits = 32;
        while (s.limb_bits > 1 && largest_sum(f, s.limb_bits) >= BIT(EXACT_IN_F64_BITS)) s.limb_bits /= 2;
    }
    return s;
}

void divide_by_weights(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    operands given = total_weights(w, slices);
    if (state->values.plane_step) {
        divide_limbs(w, o, slices, state->values, given, out);
        return;
    }
    given.in[0] = state->values;
    given.settings.division.rounding = o->asked->rounding;
    const fp_type quotient = state->values.type;
    const box results = divider(w, quotient, out.type) ? out : new_box(w, out.dim, quotient);
    /* A mean lies between its taps. Only a window without any can seem to overflow, and that one is filled later. */
    map_into(w, divider(w, quotient, results.type), results, given);
    deliver(w, out, results);
}
