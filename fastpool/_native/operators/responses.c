/* Response normalisation, and its gradient. The kernels give NaN for what their type can't compute. So the results
 * that aren't finite are taken again, in float64 and then carefully, and an extreme value leaves no trace in others. */
#include <float.h>

#include "engine/operators.h"

#define LARGEST_NARROW_POWER 8 /* beyond it, a power magnifies the rounding of a float32 base past the bound */

/* Bases within so many bits of 1 are safe in that type: their power is precise, no square that underflowed matters to
 * them, and the gradient's factor stays normal when it is divided by them. Negative if none is. */
static int safe_bits(const fp_response *r, fp_type type, double taps) {
    const int range = type == FP_F32 ? FLT_MAX_EXP - 8 : DBL_MAX_EXP - 8;
    const double precise = (type == FP_F32 ? 64 : 400) / fabs(r->power);
    const double factors[] = {r->scale, r->scale * taps, r->scale * r->power};
    double bits = fmin(range, precise);
    for (int i = 0; i < 3; i++)
        if (r->scale != 0 && r->power != 0) bits = fmin(bits, range - fabs(logb(factors[i])));
    return bits >= 1 ? (int)bits : -1;
}

/* Writes factors * base ** power. Returns whether some base was unsafe. */
static bool respond(worker *w, const slice *slices, box results, box factors, box sums) {
    const fp_response *const response = &asked_of(w)->response;
    const double most = ldexp(1, safe_bits(response, sums.type, window_taps(slices, w->plan->pooled)));
    const operands given = {.in = {factors, sums}, .number = most, .settings.response = *response};
    return map_into(w, w->kernels->maps[MAP_RESPOND][sums.type], results, given);
}

/* Flags the float64 results that aren't finite, unless their own element is NaN or their own gradient isn't finite.
 * Those abound once a training has diverged, and no care would mend them. */
static const double *flag_doubtful(worker *w, const slice *slices, box results) {
    const int64_t count = volume(w, results.dim, 0);
    double *const flags = TAKE(w, double, count);
    const double *const x = (const double *)new_floats(w, input_box(w, FP_DATA, slices, OUTPUTS), FP_F64).data;
    for (int64_t i = 0; i < count; i++) flags[i] = !isfinite(((const double *)results.data)[i]) && !isnan(x[i]);
    if (!w->plan->backward) return flags;
    const double *const g = (const double *)new_floats(w, input_box(w, FP_GRADIENT, slices, OUTPUTS), FP_F64).data;
    for (int64_t i = 0; i < count; i++) flags[i] = isfinite(g[i]) ? flags[i] : 0;
    return flags;
}

/* Writes the results, which it computes in their own type, or half floats in float32. Returns false only if all are
 * right. */
typedef bool attempt(worker *w, slice *slices, box results);

static fp_type type_behind(box results) { return results.type == FP_F64 ? FP_F64 : FP_F32; }

/* The results, in that box or in a copy of it. */
static box computed(worker *w, slice *slices, box results, attempt *quickly, careful_results *carefully) {
    const scratch_mark mark = w->scratch;
    if (!quickly(w, slices, results)) return results;
    w->scratch = mark;
    results = gathered(w, results);
    const int64_t count = volume(w, results.dim, 0);
    if (results.type == FP_F64) {
        carefully(w, slices, results, flag_doubtful(w, slices, results));
        return results;
    }
    const double *wider = (const double *)computed(w, slices, new_box(w, results.dim, FP_F64), quickly, carefully).data;
    float *const narrow = (float *)results.data;
    for (int64_t i = 0; i < count; i++) narrow[i] = isfinite(narrow[i]) ? narrow[i] : (float)wider[i];
    return results;
}

static reduced compute(worker *w, slice *slices, attempt *quickly, careful_results *carefully) {
    const box out = result_box(w, slices);
    const scratch_mark mark = w->scratch;
    if (is_half(out.type) && w->plan->state.acc == FP_F32 && !quickly(w, slices, out)) return delivered;
    w->scratch = mark;
    deliver(w, out, computed(w, slices, results_for(w, out, w->plan->state.acc), quickly, carefully));
    return delivered;
}

static fp_type accumulator(const output_plan *o, const call_facts *f) {
    const fp_response *const r = &o->asked->response;
    const bool is_wide = f->data == FP_F64 || type_of_input(f, FP_DATA) == FP_F64;
    const bool suits_float32 = fabs(r->power) <= LARGEST_NARROW_POWER && safe_bits(r, FP_F32, f->taps) >= 0;
    return !is_wide && suits_float32 ? FP_F32 : FP_F64;
}

static bool try_responses(worker *w, slice *slices, box results) {
    const box sums = sums_of_squares(w, slices, type_behind(results));
    return respond(w, slices, results, loadable_input(w, FP_DATA, slices, OUTPUTS, sums.type), sums);
}

static reduced compute_responses(worker *w, slice *slices) { return compute(w, slices, try_responses, redo_responses); }

static state choose_responses(output_plan *o, const call_facts *f) {
    return power_state(f, accumulator(o, f), true, compute_responses);
}

STATISTIC(response_norm, .choose = choose_responses);

/* NaN where one underflows, since a large x would bring it back into range. */
static box shares_of_windows(worker *w, box direct, box x, box sums) {
    const fp_response *const response = &asked_of(w)->response;
    const double number = 2 * response->power * response->scale;
    operands factors = {.in = {direct, x, sums}, .number = number, .settings.response = *response};
    take_underflow();
    const box shares = mapped(w, MAP_RESPONSE_SHARE, sums.type, factors);
    if (!take_underflow()) return shares;
    factors.bits = true;
    return mapped(w, MAP_RESPONSE_SHARE, sums.type, factors);
}

/* Each window has base = bias + scale * sum, direct = gradient * base ** power, and a share of
 * direct * x * 2 * power * scale / base. The result is direct, plus x times the shares of the windows that hold x. */
static bool try_gradients(worker *w, slice *slices, box results) {
    const fp_type acc = type_behind(results);
    slice *const around = windows_holding(w, slices);
    const box sums = sums_of_squares(w, around, acc);
    const box x = loadable_input(w, FP_DATA, around, OUTPUTS, acc);
    const box direct = new_box(w, x.dim, acc);
    respond(w, around, direct, loadable_input(w, FP_GRADIENT, around, OUTPUTS, acc), sums);
    const box shares = shares_of_windows(w, direct, x, sums);

    const reduction r = {VALUES, OP_SUM, acc, fetch_held, .context = &(held){shares, around}};
    const box shared = reduce(w, &r, slices, &anywhere);
    const box own_direct = part_of_held(w, (held){direct, around}, slices, OUTPUTS);
    const box own_x = part_of_held(w, (held){x, around}, slices, OUTPUTS);
    const operands terms = {.in = {own_direct, own_x, shared}};
    return map_into(w, w->kernels->maps[MAP_RESPONSE_GRADIENT][acc], results, terms);
}

static reduced compute_gradients(worker *w, slice *slices) {
    return compute(w, slices, try_gradients, redo_response_gradients);
}

static state choose_gradients(output_plan *o, const call_facts *f) {
    return power_state(f, accumulator(o, f), false, compute_gradients);
}

STATISTIC(response_norm_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_gradients);
