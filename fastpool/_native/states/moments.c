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

/* Whether a float64 holds each of these 64-bit integers, which have no gaps. */
static bool fit_doubles(worker *w, box integers) {
    const uint64_t raise = is_signed(integers.type) ? (uint64_t)1 << 52 : 0;
    const int64_t count = volume(w, integers.dim, 0);
    uint64_t seen = 0;
    for (int64_t i = 0; i < count; i++) seen |= read_bits(8, integers.data + 8 * i) + raise;
    return seen >> 53 == 0;
}

static box fetch_samples(worker *w, const reduction *r, const slice *slices) {
    box elements = source_box(w, slices);
    if (elements.type == FP_I64 || elements.type == FP_U64) {
        elements = contiguous(w, elements, 0);
        if (!fit_doubles(w, elements))
            return split_integers(w, may_miss(w) ? valid_flags(w, r, slices).data : NULL, elements);
    }
    const box samples = valid_floats(w, slices, elements);
    if (elements.type == FP_F64 && r->met_extremes && !*r->met_extremes) *r->met_extremes = has_extremes(w, samples);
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

static finisher finish_mean;

/* Where the last pass puts a variance, and a mean if there is one: in their outputs, if those are laid out alike. */
static box target_for(worker *w, const slice *slices, const output_plan *variance, const output_plan *mean) {
    box out = output_box(w, variance, slices);
    fp_type type = result_type(w, variance);
    if (!mean) return results_for(w, out, type);
    const box means = output_box(w, mean, slices);
    if (result_type(w, mean) == FP_F64) type = FP_F64;
    bool are_alike = out.type == (format)type && means.type == (format)type;
    FOR_AXES (a, w) are_alike &= out.dim[a].step == means.dim[a].step;
    if (!are_alike) return new_variances(w, out.dim, (variance_rule){.gives_mean = true}, type);
    out.plane_step = (ptrdiff_t)((uintptr_t)means.data - (uintptr_t)out.data);
    out.planes = 2;
    return out;
}

static bool have_parts_met_extremes(const worker *w) {
    if (w->call->stage != FP_FINISH_PARTS) return false;
    for (int part = 0; part < w->call_plan->parts; part++)
        if (header_of(w, part)->met_extremes) return true;
    return false;
}

/* The last pass can finish one variance or deviation, and a mean beside it. */
static reduced reduce_moments(worker *w, slice *slices) {
    const output_plan *variance = NULL;
    const output_plan *mean = NULL;
    int variances = 0;
    FOR_OUTPUTS (o, w->plan->outputs) {
        const bool is_mean = o->finish == finish_mean;
        *(is_mean ? &mean : &variance) = o;
        variances += !is_mean;
    }
    destination to = anywhere;
    box target;
    if (variances == 1) {
        target = target_for(w, slices, variance, mean);
        to = (destination){.target = &target, .variance = variance->variance};
        to.variance.gives_mean = mean;
    }
    bool met_extremes = have_parts_met_extremes(w);
    reduction r = planned_reduction(w);
    r.met_extremes = &met_extremes;
    const box values = reduce(w, &r, slices, &to);
    if (w->call->stage == FP_REDUCE_PARTS) header_of(w, 0)->met_extremes = met_extremes;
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
    if (holds_moments(results)) results = variances_of(w, results, o->variance, result_type(w, o));
    results = plane_of(results, 0);
    if (state->met_extremes) {
        results = gathered(w, results);
        rescale(w, o, slices, results, SHRINK);
        rescale(w, o, slices, results, 1 / SHRINK);
    }
    deliver(w, out, results);
}

static void finish_mean(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)slices;
    box results = state->values;
    if (holds_moments(results))
        results = variances_of(w, results, (variance_rule){.gives_mean = true}, result_type(w, o));
    deliver(w, out, plane_of(results, 1));
}

/* A mean's rounding is far below the digits of any result of bytes, and of a float32 result of float32 data. */
static bool needs_residuals(const call_facts *f) {
    if (size_of(f->data) == 1) return false;
    bool has_wide_result = false;
    for (int array = FP_INPUTS; array < f->request->arrays; array++)
        has_wide_result |= f->request->storage[array].type == FP_F64;
    return has_wide_result || !is_float(f->data) || f->data == FP_F64;
}

static state moments_of(const call_facts *f) {
    const bool are_loaded = f->data == FP_F32 || f->data == FP_F64;
    return (state){MOMENTS,
                   OP_SUM,
                   FP_F64,
                   .source = f->data,
                   .enter = fetch_samples,
                   .enters_in_place = are_loaded && !f->missing.has_nodata && !f->masked,
                   .reduce = reduce_moments,
                   .maps_results = true,
                   .keeps_order = true,
                   .has_residuals = needs_residuals(f)};
}

state moment_state(output_plan *o, const call_facts *f, bool takes_root) {
    o->variance = (variance_rule){o->asked->ddof, .takes_root = takes_root};
    o->nan_below = (int64_t)fmin(floor(o->asked->ddof) + 1, 0x1p62);
    return f->has_weights ? weighted_moment_state(o) : moments_of(f);
}

/* Distances from an infinity are NaN, and those between the largest numbers overflow. Such means come from sums. */
state mean_moment_state(output_plan *o, const call_facts *f) {
    o->finish = finish_mean;
    o->redo = redo_sums;
    return moments_of(f);
}
