/* The caller's weights, one for each element: as factors, and their check. None is expanded beyond a tile.
 *
 * A fetch only notes that a weight may be bad. Whether a window holds it as a valid tap is found out after the tile. */
#include "engine/tile.h"
#include "region_kernels.h"

/* Whether the kernel alone can leave out what is missing. */
static bool only_omits_nan(const worker *w) {
    const state_plan *const plan = w->plan;
    return !plan->missing.has_nodata && !has_input(plan, FP_WHERE) && !has_input(plan, FP_MASK);
}

/* As floats of that type, with 0 for a missing element unless that is a NaN which the kernel omits. If the type is too
 * narrow for one, all are NaN. */
static box float_weights(worker *w, const slice *slices, fp_type type) {
    box weights = as_floats(w, stored_weights(w, slices));
    if (size_of(weights.type) > size_of(type)) {
        take_underflow();
        weights = converted(w, weights, type);
        if (take_underflow()) fill_scratch(w, weights, float_bits(type, NAN));
    }
    weights = repeated_to(w, converted(w, weights, type), dims_of(w, slices, INPUTS));
    return only_omits_nan(w) ? weights : filled(w, weights, valid_flags(w, NULL, slices), 0);
}

/* Runs the kernel, and again with care if it met anything doubtful. */
static void multiply(worker *w, fp_type type, const multiplying *m) {
    const region_table *const kernels = w->kernels->regions;
    take_underflow();
    const bool has_bad_weight = kernels->multiply[type](m);
    const bool is_doubtful = take_underflow() || has_bad_weight;
    if (RARELY(is_doubtful) && m->sums && kernels->multiply_carefully[type](m)) {
        w->has_doubts = true;
        w->has_suspect_weights = true;
    }
    spend(w, m->lines * m->run * m->taps / 4);
}

/* The first axis of the runs along which the values have no gaps, and the weights have none or repeat one. */
static int common_run(const worker *w, box values, box weights) {
    int64_t run;
    return (int)max(run_of(w, values, 0, &run), min(repeats_from(w, weights), run_of(w, weights, 0, &run)));
}

/* Writes those of the sums that have data. The boxes have the first taps, and `m` says where the others lie. */
static void multiply_boxes(worker *w, multiplying m, box values, box weights, weighted_sums results) {
    const int inner = common_run(w, values, weights);
    const int outer = (int)max(inner - 1, 0);
    m.has_one_weight = repeats_from(w, weights) <= inner;
    m.omits_nan = w->plan->missing.omit_nan;
    m.takes_negative = w->plan->takes_negative_weights;
    m.run = max(volume(w, values.dim, inner), w->vector_bytes / size_of(values.type));
    m.lines = inner ? values.dim[outer].extent : 1;
    m.value_step = values.dim[outer].step;
    m.weight_step = weights.dim[outer].step;
    int64_t *const at = origin(w);
    do {
        m.sums = results.products.data ? address(results.products, at, outer) : NULL;
        m.totals = results.weights.data ? address(results.weights, at, outer) : NULL;
        m.values = address(values, at, outer);
        m.weights = address(weights, at, outer);
        multiply(w, values.type, &m);
    } while (advance(at, values.dim, outer));
}

static box float_values(worker *w, const slice *slices, fp_type type) {
    const box elements = source_box(w, slices);
    return converted(
        w, w->kernels->convert[elements.type][type] && size_of(elements.type) < 8 ? elements : as_floats(w, elements),
        type);
}

/* Each element by itself. */
static void multiply_elements(worker *w, box values, box weights, weighted_sums results) {
    if (volume(w, values.dim, common_run(w, values, weights)) < SHORTEST_LINE) {
        values = gathered(w, values);
        weights = gathered(w, weights);
    }
    multiply_boxes(w, (multiplying){.taps = 1}, values, weights, results);
}

box weighted_values(worker *w, const reduction *r, const slice *slices) {
    const box values = float_values(w, slices, r->acc);
    const weighted_sums results = {.products = new_box(w, values.dim, r->acc)};
    multiply_elements(w, values, float_weights(w, slices, r->acc), results);
    return results.products;
}

/* The first tap of each of an axis's windows. */
static box first_taps(worker *w, box inputs, const slice *slices, int axis) {
    dim *const dims = with_extent(w, inputs.dim, axis, slices[axis].count);
    dims[axis].step *= slices[axis].count > 1 ? slices[axis].window->stride : 1;
    inputs.dim = dims;
    return inputs;
}

weighted_sums weigh_rows(worker *w, const slice *slices, int axis, bool sums_weights) {
    const fp_type type = w->plan->state.acc;
    const fp_window *const v = slices[axis].window;
    box values = float_values(w, slices, type);
    box weights = float_weights(w, slices, type);
    if (volume(w, values.dim, (int)max(common_run(w, values, weights), axis + 1)) < SHORTEST_LINE) {
        values = gathered(w, values);
        weights = gathered(w, weights);
    }
    const multiplying m = {.taps = v->kernel,
                           .value_tap = v->dilation * values.dim[axis].step,
                           .weight_tap = v->dilation * weights.dim[axis].step};
    values = first_taps(w, values, slices, axis);
    weighted_sums results = {.products = new_box(w, values.dim, type)};
    if (sums_weights) results.weights = new_box(w, values.dim, type);
    multiply_boxes(w, m, values, first_taps(w, weights, slices, axis), results);
    ran(w, ID_weighed_rows);
    return results;
}

box weights_of_rows(worker *w, const reduction *r, const slice *slices) {
    if (!has_weights_by_row(w->plan)) return (box){0};
    dim *const rows = dims_of(w, slices, INPUTS);
    FOR_AXES (a, w)
        if (!(w->plan->pooled & BIT(a))) rows[a].extent = 1;
    const box weights = contiguous(w, repeated_to(w, without_repeats(w, float_weights(w, slices, r->acc)), rows), 0);
    const uint64_t heaviest = float_bits(r->acc, HEAVIEST_WEIGHT(r->acc));
    return has_weight_from(w, weights, heaviest) ? (box){0} : weights;
}

box valid_weights(worker *w, const reduction *r, const slice *slices) {
    const box weights = float_weights(w, slices, r->acc);
    const bool omits_nan = w->plan->missing.omit_nan && only_omits_nan(w);
    int64_t run;
    const int inner = w->rank - (int)max(w->plan->run_axes, 1);
    if (!omits_nan && run_of(w, weights, inner, &run) == inner) return weights;
    if (!omits_nan) return gathered(w, weights);
    const weighted_sums results = {.weights = new_box(w, weights.dim, r->acc)};
    multiply_elements(w, float_values(w, slices, r->acc), weights, results);
    return results.weights;
}

static box fetch_bad_weights(worker *w, const reduction *r, const slice *slices) {
    const reduction as_doubles = {VALUES, OP_SUM, FP_F64, .fetch = valid_weights};
    const box weights = gathered(w, valid_weights(w, &as_doubles, slices));
    const double *const weight = (const double *)weights.data;
    const box flags = new_box(w, weights.dim, r->acc);
    const int64_t count = volume(w, flags.dim, 0);
    for (int64_t i = 0; i < count; i++)
        flags.data[i] = !isfinite(weight[i]) || (weight[i] < 0 && !w->plan->takes_negative_weights);
    return flags;
}

void refuse_bad_weights(worker *w, const slice *slices) {
    const state any_is_bad = {VALUES, OP_MAX, FP_U8, .source = FP_U8, .enter = fetch_bad_weights};
    slice *const own = copy_slices(w, slices);
    if (only_reducing(w)) confine_to_part(w, own);
    const box flags = contiguous(w, reduce_fallback(w, &any_is_bad, NULL, own), 0);
    if (memchr(flags.data, 1, volume(w, flags.dim, 0))) fail(w, FP_BAD_WEIGHT, 0);
    w->has_suspect_weights = false;
}
