/* Lp pooling, and its gradient. */
#include <float.h>

#include "engine/operators.h"

#define MIN_VECTOR_POWER 0x1p-6 /* below it, the root magnifies a sum's error past the bound */
/* Beyond these, the power magnifies a float64 norm's rounding past the bound of a float64 gradient, or of a narrower.
 */
#define MAX_WIDE_POWER 64
#define MAX_NARROW_POWER 1e9
/* Below this power, 1 - p is rounded. Together with a norm's own error, both of which grow with its logarithm, that
 * passes the bound of a float64 gradient beyond this norm or its reciprocal. */
#define MIN_EXACT_POWER 0.5
#define MAX_ROUNDED_NORM 0x1p200

/* The powers of magnitudes, which set the flag in the context if one of them is unsafe. */
static box fetch_powers(worker *w, const reduction *r, const slice *slices) {
    const box x = loadable_input(w, FP_DATA, slices, INPUTS, r->acc);
    const box powers = new_box(w, x.dim, r->acc);
    const bool largest = r->op == OP_MAX;
    const operands given = {.in = {x}, .number = largest ? 1 : asked_of(w)->norm_type};
    *(bool *)r->context |= map_into(w, w->kernels->maps[MAP_RAISE][r->acc], powers, given) && given.number != 1;
    return powers;
}

/* Writes the roots of the sums. Returns whether one of the sums is unsafe. */
static bool take_roots(worker *w, box results, box sums) {
    const double p = asked_of(w)->norm_type;
    const operands given = {.in = {sums}, .number = isinf(p) ? 1 : 1 / p};
    return map_into(w, w->kernels->maps[MAP_ROOT][sums.type], results, given);
}

/* Flags the sums that overflowed, are so small that a term which underflowed could matter, or have logarithms too large
 * for a precise root. Returns NULL if there are none. */
static const bool *flag_unsafe(worker *w, box sums) {
    const int64_t count = volume(w, sums.dim, 0);
    const bool by_logarithms = sums.type == FP_F64 && asked_of(w)->norm_type != 2;
    const double least = by_logarithms ? 0x1p-480 : MIN_SAFE_SUM(sums.type);
    const double most = by_logarithms ? 0x1p500 : DBL_MAX;
    const char *const data = contiguous(w, sums, 0).data;
    bool *unsafe = TAKE(w, bool, count);
    bool any = false;
    for (int64_t i = 0; i < count; i++) {
        const double sum = sums.type == FP_F32 ? ((const float *)data)[i] : ((const double *)data)[i];
        unsafe[i] = (sum < least) | (sum > most);
        any |= unsafe[i];
    }
    return any ? unsafe : NULL;
}

/* Writes the output for p = 2, with squares that are summed as they are loaded, unchecked. Returns false if one of
 * them may have left its type's range. */
static bool try_euclidean_norms(worker *w, slice *slices, box out) {
    const reduction r = planned_reduction(w);
    bool is_unsafe = false;
    take_underflow();
    const ending roots = {.epilogue.is_unsafe = &is_unsafe};
    const reduced sums = reduce_and_finish(w, &r, slices, roots);
    if (!sums.is_delivered) is_unsafe = take_roots(w, out, sums.values);
    return !is_unsafe && !take_underflow();
}

/* Returns flags for the results that their type wasn't wide enough for, or NULL. */
static const bool *try_norms(worker *w, slice *slices, box results) {
    bool unsafe = false;
    const reduction r = {.op = w->plan->state.op, .acc = results.type, .fetch = fetch_powers, .context = &unsafe};
    const box sums = reduce(w, &r, slices, &anywhere);
    take_roots(w, results, sums);
    return unsafe ? flag_unsafe(w, sums) : NULL;
}

/* The norms, in the type of `results`. Only unsafe ones are replaced, so an extreme value leaves no trace elsewhere. */
static box norms_in(worker *w, slice *slices, box results) {
    const bool *unsafe = try_norms(w, slices, results);
    if (!unsafe) return results;
    results = gathered(w, results);
    if (results.type == FP_F64) {
        rescale_norms(w, slices, results, unsafe);
        return results;
    }
    const double *wider = (const double *)norms_in(w, slices, new_box(w, results.dim, FP_F64)).data;
    const int64_t count = volume(w, results.dim, 0);
    for (int64_t i = 0; i < count; i++)
        ((float *)results.data)[i] = unsafe[i] ? (float)wider[i] : ((float *)results.data)[i];
    return results;
}

static reduced compute_norms(worker *w, slice *slices) {
    const box out = result_box(w, slices);
    const scratch_mark mark = w->scratch;
    if (asked_of(w)->norm_type == 2 && try_euclidean_norms(w, slices, out)) return delivered;
    w->scratch = mark;
    box results = results_for(w, out, w->plan->state.acc);
    if (asked_of(w)->norm_type >= MIN_VECTOR_POWER)
        results = norms_in(w, slices, results);
    else
        redo_carefully(w, slices, results, NULL, careful_norm, NULL);
    deliver(w, out, results);
    return delivered;
}

/* A root multiplies the sum's error by 1 / p, and high powers of ordinary data overflow float32. */
static state choose_norms(output_plan *o, const call_facts *f) {
    const double p = o->asked->norm_type;
    const bool fits_float32 = (p >= 1 && p <= 4) || isinf(p);
    state s = power_state(f, o->type != FP_F64 && fits_float32 ? FP_F32 : FP_F64, p == 2, compute_norms);
    s.op = isinf(p) ? OP_MAX : OP_SUM;
    s.epilogue = p == 2 ? TAKE_ROOT : NO_EPILOGUE;
    s.keeps_order = false;
    return s;
}

STATISTIC(lp_norm, .choose = choose_norms);

/* Each gradient times a power of its norm. Sets the flag in the context if one of them is unsafe. */
static box fetch_weighted(worker *w, const reduction *r, const slice *slices) {
    const box gradients = loadable_input(w, FP_GRADIENT, slices, INPUTS, r->acc);
    const box norms = float_input(w, FP_NORMS, slices, INPUTS, r->acc);
    const operands given = {.in = {gradients, norms}, .number = 1 - asked_of(w)->norm_type};
    const box weighted = new_box(w, gradients.dim, r->acc);
    *(bool *)r->context |= map_into(w, w->kernels->maps[MAP_WEIGH][r->acc], weighted, given);
    return weighted;
}

/* The same sum as careful_gradient's, with the power of x taken out of it. Returns whether that was unsafe. */
static bool try_gradients(worker *w, slice *slices, box results) {
    bool unsafe = false;
    const reduction r = {VALUES, OP_SUM, w->plan->state.acc, fetch_weighted, .context = &unsafe};
    const box sums = reduce(w, &r, slices, &anywhere);
    const box x = loadable_input(w, FP_DATA, slices, OUTPUTS, r.acc);
    const operands given = {.in = {sums, x}, .number = asked_of(w)->norm_type - 1};
    unsafe |= map_into(w, w->kernels->maps[MAP_WEIGH][r.acc], results, given);
    return unsafe;
}

/* Whether one of the tile's float64 norms is outside those bounds, and not 0. */
static bool has_norms_outside(worker *w, const slice *slices, double least, double most) {
    const box norms = gathered(w, input_box(w, FP_NORMS, slices, INPUTS));
    const int64_t count = volume(w, norms.dim, 0);
    bool any = false;
    for (int64_t i = 0; i < count; i++) {
        const double norm = ((const double *)norms.data)[i];
        any |= (norm > most) | ((norm > 0) & (norm < least));
    }
    return any;
}

/* Fails where the norms don't hold enough of the exact ones. The caller then brings wider norms, or goes by peaks. */
static reduced compute_gradients(worker *w, slice *slices) {
    const box out = result_box(w, slices);
    if (asked_of(w)->norm_type > (out.type == FP_F64 ? MAX_WIDE_POWER : MAX_NARROW_POWER)) fail(w, FP_OUT_OF_RANGE, 0);
    if (!have_inputs(w, slices)) {
        fill_box(w, out, 0);
        return delivered;
    }
    const bool is_rounded = out.type == FP_F64 && asked_of(w)->norm_type < MIN_EXACT_POWER;
    if (is_rounded && has_norms_outside(w, slices, 1 / MAX_ROUNDED_NORM, MAX_ROUNDED_NORM)) fail(w, FP_OUT_OF_RANGE, 0);
    const fp_type acc = w->plan->state.acc;
    box results = is_loadable(out.type, acc) ? out : new_box(w, out.dim, acc);
    if (try_gradients(w, slices, results)) {
        if (acc == FP_F32 || has_norms_outside(w, slices, DBL_MIN, DBL_MAX)) fail(w, FP_OUT_OF_RANGE, 0);
        results = scaled_norm_gradients(w, slices);
    }
    deliver(w, out, results);
    return delivered;
}

static state choose_gradients(output_plan *o, const call_facts *f) {
    (void)o;
    return power_state(f, type_of_input(f, FP_NORMS), false, compute_gradients);
}

STATISTIC(lp_norm_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_gradients);

/* The gradient without norms, in two steps and in float64. A window's peak is its largest magnitude, which is exact.
 * The first step gives what each window's gradient is at its peak. */
static reduced compute_peak_gradients(worker *w, slice *slices) {
    deliver(w, result_box(w, slices), scaled_peak_gradients(w, slices));
    return delivered;
}

static state choose_peak_gradients(output_plan *o, const call_facts *f) {
    (void)o;
    return power_state(f, FP_F64, false, compute_peak_gradients);
}

STATISTIC(lp_peak_gradient, .choose = choose_peak_gradients);

static reduced compute_carefully(worker *w, slice *slices, careful_result *one) {
    const box out = result_box(w, slices);
    const box results = results_for(w, out, FP_F64);
    redo_carefully(w, slices, results, NULL, one, NULL);
    deliver(w, out, results);
    return delivered;
}

/* The same as a fraction and an exponent, for gradients that leave the range. */
static reduced compute_peak_fractions(worker *w, slice *slices) {
    return compute_carefully(w, slices, careful_peak_fraction);
}

static state choose_peak_fractions(output_plan *o, const call_facts *f) {
    (void)o;
    return power_state(f, FP_F64, false, compute_peak_fractions);
}

STATISTIC(lp_peak_fraction, .choose = choose_peak_fractions);

static reduced compute_peak_exponents(worker *w, slice *slices) {
    return compute_carefully(w, slices, careful_peak_exponent);
}

static state choose_peak_exponents(output_plan *o, const call_facts *f) {
    (void)o;
    return power_state(f, FP_F64, false, compute_peak_exponents);
}

STATISTIC(lp_peak_exponent, .choose = choose_peak_exponents);

/* The second step is the usual sum, with those as the gradients and the peaks as the norms. */
static reduced compute_by_peaks(worker *w, slice *slices) {
    if (has_input(w->plan, FP_EXPONENTS)) return compute_carefully(w, slices, careful_gradient);
    deliver(w, result_box(w, slices), scaled_norm_gradients(w, slices));
    return delivered;
}

static state choose_by_peaks(output_plan *o, const call_facts *f) {
    (void)o;
    return power_state(f, FP_F64, false, compute_by_peaks);
}

STATISTIC(lp_gradient_by_peaks, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_by_peaks);
