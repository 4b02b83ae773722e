/* The caller's weights, one for each element: as factors, and their check. None is expanded beyond a tile.
 *
 * A fetch only notes that a weight may be bad. Whether a window holds it as a valid tap is found out after the tile. */
#include "engine/tile.h"
#include "region_kernels.h"

#define SHORTEST_LINE 32 /* elements that fill any vector, and pay for a turn of the kernel's loop */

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

/* The first of the last axes along which the box repeats one element. */
static int repeats_from(const worker *w, box b) {
    int a = w->rank;
    while (a > 0 && (b.dim[a - 1].extent == 1 || !b.dim[a - 1].step)) a--;
    return a;
}

/* The kernel's results, without gaps. */
static box multiplied(worker *w, bool (*kernel)(const multiplying *), box values, box weights, bool omits_nan) {
    int64_t run;
    const int repeating = repeats_from(w, weights);
    const int running = run_of(w, weights, 0, &run);
    multiplying m = {.has_one_weight = repeating < running,
                     .omits_nan = omits_nan,
                     .takes_negative = w->plan->takes_negative_weights};
    int inner = (int)max(run_of(w, values, 0, &run), min(repeating, running));
    if (volume(w, values.dim, inner) < SHORTEST_LINE) {
        values = gathered(w, values);
        weights = gathered(w, weights);
        m.has_one_weight = false;
        inner = 0;
    }
    const box results = new_box(w, values.dim, values.type);
    const int outer = (int)max(inner - 1, 0);
    m.run = max(volume(w, values.dim, inner), w->vector_bytes / size_of(values.type));
    m.lines = inner ? values.dim[outer].extent : 1;
    m.value_step = values.dim[outer].step;
    m.weight_step = weights.dim[outer].step;
    int64_t *const at = origin(w);
    do {
        m.dst = address(results, at, outer);
        m.values = address(values, at, outer);
        m.weights = address(weights, at, outer);
        if (RARELY(kernel(&m))) {
            w->has_doubts = true;
            w->has_suspect_weights = true;
        }
        spend(w, m.lines * m.run / 4);
    } while (advance(at, values.dim, outer));
    return results;
}

static box float_values(worker *w, const slice *slices, fp_type type) {
    return converted(w, as_floats(w, source_box(w, slices)), type);
}

box weighted_values(worker *w, const reduction *r, const slice *slices) {
    const box values = float_values(w, slices, r->acc);
    const box weights = float_weights(w, slices, r->acc);
    return multiplied(w, w->kernels->regions->multiply[r->acc], values, weights, w->plan->missing.omit_nan);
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
    /* Values that aren't looked at only say how the results are laid out. */
    const box values = omits_nan ? float_values(w, slices, r->acc) : new_box(w, weights.dim, r->acc);
    return multiplied(w, w->kernels->regions->keep_weights[r->acc], values, weights, omits_nan);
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
