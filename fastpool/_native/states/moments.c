/* Moments, and the variances and deviations that they give. They are float64 for any data. Results whose squares may
 * have left its range are taken again from scaled data. */
#include "engine/moments.h"
#include "engine/states.h"

/* Brings float64's largest values among the ordinary ones, as its reciprocal does the least. */
#define SHRINK 0x1p-600

static bool has_extremes(worker *w, box b) {
    int64_t run;
    int outer = run_of(w, b, 0, &run);
    if (8 * run < w->vector_bytes) {
        b = gathered(w, b);
        outer = run_of(w, b, 0, &run);
    }
    int64_t *const at = origin(w);
    do {
        if (w->kernels->moments->has_extremes(address(b, at, outer), run)) return true;
    } while (advance(at, b.dim, outer));
    return false;
}

/* Sets the flag in the context if some value isn't ordinary. */
static box fetch_samples(worker *w, const reduction *r, const slice *slices) {
    bool *const met_extremes = r->context;
    const box samples = valid_floats(w, slices, source_box(w, slices));
    if (w->plan->source_type == FP_F64 && !*met_extremes) *met_extremes = has_extremes(w, samples);
    return samples;
}

/* Of float64 data. The context has the factor. */
static box fetch_scaled_samples(worker *w, const reduction *r, const slice *slices) {
    const double scale = *(const double *)r->context;
    const box samples = gathered(w, valid_floats(w, slices, source_box(w, slices)));
    const int64_t count = volume(w, samples.dim, 0);
    for (int64_t i = 0; i < count; i++) ((double *)samples.data)[i] *= scale;
    return samples;
}

/* The type in which the kernel gives an output's results. */
static fp_type result_type(const worker *w, const output_plan *o) {
    return w->plan->source_type == FP_F64 || o->type == FP_F64 ? FP_F64 : FP_F32;
}

static reduced reduce_moments(worker *w, slice *slices) {
    /* Parts don't say what they met. */
    bool met_extremes = w->plan->source_type == FP_F64 && w->call->stage == FP_MERGE_PARTS;
    reduction r = planned_reduction(w);
    r.context = &met_extremes;
    const output_plan *const sole = sole_output(w->plan);
    destination to = anywhere;
    box target;
    if (sole) {
        target = results_for(w, output_box(w, sole, slices), result_type(w, sole));
        to = (destination){.target = &target, .variance = sole->variance};
    }
    const box values = reduce(w, &r, slices, &to);
    return (reduced){values, .met_extremes = met_extremes};
}

static bool is_doubtful(double result, double scale) {
    return scale < 1 ? !(result < INFINITY) : result < LEAST_ORDINARY;
}

/* Takes the results again whose squares may have overflowed, or with the other scale, underflowed. */
static void rescale(worker *w, const output_plan *o, slice *slices, box results, double scale) {
    const int64_t count = volume(w, results.dim, 0);
    double *const found = (double *)results.data;
    bool any = false;
    for (int64_t i = 0; i < count; i++) any |= is_doubtful(found[i], scale);
    if (!any) return;

    const scratch_mark mark = w->scratch;
    const reduction r = {MOMENTS, OP_SUM, FP_F64, fetch_scaled_samples, .context = &scale};
    const double *const scaled = (const double *)variances_of(w, reduce_alone(w, &r, slices), o->variance, FP_F64).data;
    const double second_scale = o->variance.takes_root ? 1 : scale;
    for (int64_t i = 0; i < count; i++)
        if (is_doubtful(found[i], scale) && scaled[i] < INFINITY) found[i] = scaled[i] / scale / second_scale;
    ran(w, ID_scaled_moments);
    w->scratch = mark;
}

void finish_moments(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    box results = state->values;
    if (results.plane_step) results = variances_of(w, results, o->variance, result_type(w, o));
    if (state->met_extremes) {
        results = gathered(w, results);
        rescale(w, o, slices, results, SHRINK);
        rescale(w, o, slices, results, 1 / SHRINK);
    }
    deliver(w, out, results);
}

state moment_state(output_plan *o, const call_facts *f, bool takes_root) {
    o->variance = (variance_rule){o->asked->ddof, takes_root};
    o->nan_below = (int64_t)fmin(floor(o->asked->ddof) + 1, 0x1p62);
    const bool are_loaded = f->data == FP_F32 || f->data == FP_F64;
    return (state){MOMENTS,
                   OP_SUM,
                   FP_F64,
                   .source = f->data,
                   .enter = fetch_samples,
                   .enters_in_place = are_loaded && !f->missing.has_nodata && !f->masked,
                   .reduce = reduce_moments,
                   .maps_results = true,
                   .keeps_order = true};
}
