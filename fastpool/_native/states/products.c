/* The sums of the taps times their weights, and of the weights. They are floats for any data. A product that the
 * accumulator can't hold enters as NaN, so its windows are taken again. */
#include <float.h>

#include "engine/states.h"

#define MOST_WEIGHED_TAPS 32 /* which are added one by one, in each of the two sums of a mean */

static bool is_mean(const output_plan *o) { return o->division.divide == FP_BY_VALID_TAPS; }

/* Along an axis where the weights are broadcast, windows that have all their taps have the same sum. */
static box sums_of_weights(worker *w, const slice *slices) {
    const reduction r = {VALUES, OP_SUM, w->plan->state.acc, .fetch = valid_weights};
    slice *const distinct = copy_slices(w, slices);
    FOR_AXES (a, w) {
        if (are_masks_broadcast(&w->plan->axis[a]) && !skips_values(w->plan->missing) && is_unclipped(&slices[a]))
            narrow_slice(&distinct[a], slices[a].first, 1);
    }
    return repeated_to(w, reduce(w, &r, distinct, &anywhere), dims_of(w, slices, OUTPUTS));
}

/* Whether the outermost pooled axis can be summed while it is multiplied. That takes no product twice where windows
 * don't overlap. */
static bool can_weigh_rows(worker *w, const slice *slices) {
    const state_plan *const plan = w->plan;
    const int axis = first_of(plan->pooled);
    const fp_window *const v = slices[axis].window;
    if (!w->call_plan->windows->is_separable || w->call->stage != FP_WHOLE_TILES) return false;
    if (!is_allowed(plan, ID_weighed_rows) || !is_unclipped(&slices[axis])) return false;
    if (v->kernel > MOST_WEIGHED_TAPS || (v->stride < v->kernel && slices[axis].count > 1)) return false;
    FOR_AXES (a, w)
        if (slices[a].high - slices[a].low > plan->axis[a].piece) return false;
    return have_inputs(w, slices) && volume(w, dims_of(w, slices, INPUTS), axis + 1) >= SHORTEST_LINE;
}

/* Whether `sums_of_weights` has little to add up. */
static bool have_few_weights(const worker *w) {
    return are_masks_broadcast(&w->plan->axis[w->rank - 1]) && !skips_values(w->plan->missing);
}

/* The rest of a reduction, once the outermost pooled axis has one tap for each window. */
typedef struct {
    slice *slices;
    held products, weights;
} weighed_rows;

static weighed_rows weigh_first_axis(worker *w, const slice *slices, bool sums_weights) {
    const int axis = first_of(w->plan->pooled);
    const weighted_sums sums = weigh_rows(w, slices, axis, sums_weights);
    fp_window *const single = TAKE(w, fp_window, 1);
    *single = plain_window(FP_REGULAR, slices[axis].window->count, slices[axis].window->count);
    slice *const rest = copy_slices(w, slices);
    rest[axis].window = single;
    aim(&rest[axis], slices[axis].first, slices[axis].count);
    slice *const inputs = copy_slices(w, rest);
    FOR_AXES (a, w) inputs[a].first = inputs[a].low;
    return (weighed_rows){rest, {sums.products, inputs}, {sums.weights, inputs}};
}

static reduced reduce_products(worker *w, slice *slices) {
    bool has_mean = false;
    FOR_OUTPUTS (o, w->plan->outputs) has_mean |= is_mean(o);
    reduction r = planned_reduction(w);
    r.fetch_factors = weights_of_rows;
    weighed_rows rows = {.slices = slices};
    if (can_weigh_rows(w, slices)) {
        rows = weigh_first_axis(w, slices, has_mean && !have_few_weights(w));
        r = (reduction){VALUES, OP_SUM, r.acc, fetch_held, .context = &rows.products};
    }
    if (!has_mean) return reduce_into(w, &r, rows.slices, output_box(w, w->plan->outputs, slices));

    const reduction of_weights = {VALUES, OP_SUM, r.acc, fetch_held, .context = &rows.weights};
    const box weights =
        rows.weights.whole.data ? reduce(w, &of_weights, rows.slices, &anywhere) : sums_of_weights(w, slices);
    reduced sums = reduce_and_finish(w, &r, rows.slices, (ending){.divisors = weights});
    sums.weights = weights;
    return sums;
}

static void finish(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)slices;
    if (!is_mean(o)) {
        deliver(w, out, state->values);
        return;
    }
    const fp_type quotient = state->values.type;
    const box results = divider(w, quotient, out.type) ? out : new_box(w, out.dim, quotient);
    map_into(w, divider(w, quotient, results.type), results, (operands){.in = {state->values, state->weights}});
    deliver(w, out, results);
}

/* A mean lies between its taps, so only rounding takes it past the largest number. */
static double mean_of(scaled_number sum, scaled_number weight) {
    const double ratio = sum.fraction / weight.fraction;
    const double mean = ldexp(ratio, sum.exponent - weight.exponent);
    return isinf(mean) && isfinite(ratio) ? copysign(DBL_MAX, mean) : mean;
}

static void redo(worker *w, const output_plan *o, slice *slices, box results) {
    const banded_sums sums = sum_in_bands(w, slices, TIMES_VALUE);
    const banded_sums weights = is_mean(o) ? sum_in_bands(w, slices, TIMES_ONE) : sums;
    const box doubles = new_box(w, results.dim, FP_F64);
    const int64_t count = volume(w, results.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const scaled_number sum = banded_sum_at(sums, i);
        ((double *)doubles.data)[i] =
            is_mean(o) ? mean_of(sum, banded_sum_at(weights, i)) : ldexp(sum.fraction, sum.exponent);
        spend(w, 4);
    }
    deliver(w, results, doubles);
}

state product_state(output_plan *o, const call_facts *f, bool divides) {
    o->division.divide = divides ? FP_BY_VALID_TAPS : FP_BY_CONSTANT;
    o->finish = finish;
    o->redo = redo;
    const bool are_shared = f->windows->weighs_taps;
    const bool is_narrow = is_float(f->data) && f->data != FP_F64 && o->type != FP_F64 && !are_shared;
    const fp_type acc = is_narrow ? FP_F32 : FP_F64;
    return (state){VALUES,
                   OP_SUM,
                   acc,
                   .source = acc,
                   .enter = weighted_values,
                   .reduce = reduce_products,
                   .epilogue = divides ? DIVIDE : NO_EPILOGUE,
                   .takes_factors = true,
                   .maps_results = divides,
                   .needs_whole_tiles = are_shared,
                   .keeps_order = are_shared,
                   .weighted = are_shared};
}
