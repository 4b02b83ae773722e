/* Tiles of Lp pooling, and of its gradient. */
#include <float.h>

#include "engine/ops.h"

#define MIN_VECTOR_POWER 0x1p-6 /* below it, the root magnifies a sum's error past the bound */

/* The powers of magnitudes, which set the flag in the context if one of them is unsafe. */
static box fetch_powers(worker *w, const reduction *r, const slice *slices) {
    const box x = float_input(w, FP_FIRST, slices, INPUTS, r->acc), powers = new_box(w, x.dim, r->acc);
    const bool largest = r->op == OP_MAX;
    const operands given = {.in = {x}, .number = largest ? 1 : w->plan->reduction.power};
    *(bool *)r->context |= map_into(w, w->kernels->maps[MAP_RAISE][r->acc], powers, given) && given.number != 1;
    return powers;
}

/* Returns whether one of the sums is unsafe. */
static bool take_roots(worker *w, box results, box sums) {
    const double p = w->plan->reduction.power;
    const operands given = {.in = {sums}, .number = isinf(p) ? 1 : 1 / p};
    return map_into(w, w->kernels->maps[MAP_ROOT][results.type], results, given);
}

/* Flags the sums that overflowed, are so small that a term which underflowed could matter, or have logarithms too large
 * for a precise root. Returns NULL if there are none. */
static const bool *flag_unsafe(worker *w, box sums) {
    const int64_t count = volume(w, sums.dim, 0);
    const bool by_logarithms = sums.type == FP_F64 && w->plan->reduction.power != 2;
    const double least = by_logarithms ? 0x1p-480 : MIN_SAFE_SUM(sums.type), most = by_logarithms ? 0x1p500 : DBL_MAX;
    const char *const data = contiguous(w, sums, 0).data;
    bool *unsafe = TAKE(w, bool, count), any = false;
    for (int64_t i = 0; i < count; i++) {
        const double sum = sums.type == FP_F32 ? ((const float *)data)[i] : ((const double *)data)[i];
        any |= unsafe[i] = (sum < least) | (sum > most);
    }
    return any ? unsafe : NULL;
}

/* Returns flags for the results that their type wasn't wide enough for, or NULL. Squares are summed as they are loaded,
 * unchecked. Only a sum that is unsafe, as that of zeros is, makes it worth finding out whether one of the powers was.
 */
static const bool *try_norms(worker *w, slice *slices, box results) {
    const scratch_mark mark = w->scratch;
    if (w->plan->reduction.power == 2) {
        const bool widened = results.type == FP_F64 && w->plan->operand[FP_FIRST].type != FP_F64;
        if (!take_roots(w, results, sums_of_squares(w, FP_FIRST, slices, results.type)) || widened) return NULL;
        w->scratch = mark;
    }
    bool unsafe = false;
    const reduction r = {.op = w->numerics->op, .acc = results.type, .fetch = fetch_powers, .context = &unsafe};
    const box sums = reduce(w, &r, slices, NULL);
    take_roots(w, results, sums);
    return unsafe ? flag_unsafe(w, sums) : NULL;
}

/* Only unsafe results are replaced, so an extreme value leaves no trace in the others. */
static box norms_in(worker *w, slice *slices, box results) {
    const bool *unsafe = try_norms(w, slices, results);
    if (!unsafe) return results;
    results = gathered(w, results);
    if (results.type == FP_F64) return rescale_norms(w, slices, results, unsafe), results;
    const double *wider = (const double *)norms_in(w, slices, new_box(w, results.dim, FP_F64)).data;
    for (int64_t i = 0, count = volume(w, results.dim, 0); i < count; i++)
        ((float *)results.data)[i] = unsafe[i] ? (float)wider[i] : ((float *)results.data)[i];
    return results;
}

void norm_tile(worker *w, slice *slices) {
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS), results = results_for(w, out, w->numerics->acc);
    if (w->plan->reduction.power >= MIN_VECTOR_POWER) return deliver(w, out, norms_in(w, slices, results));
    redo_carefully(w, slices, results, NULL, careful_norm);
    deliver(w, out, results);
}

static box fetch_weighted(worker *w, const reduction *r, const slice *slices) {
    const operands given = {
        .in = {float_input(w, FP_FIRST, slices, INPUTS, r->acc), float_input(w, FP_SECOND, slices, INPUTS, r->acc)},
        .number = 1 - w->plan->reduction.power};
    const box weighted = new_box(w, given.in[0].dim, r->acc);
    *(bool *)r->context |= map_into(w, w->kernels->maps[MAP_WEIGH][r->acc], weighted, given);
    return weighted;
}

/* The same sum as careful_gradient's, with the power of x taken out of it. */
void norm_gradient_tile(worker *w, slice *slices) {
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS);
    bool unsafe = false;
    const reduction r = {.op = OP_SUM, .acc = w->numerics->acc, .fetch = fetch_weighted, .context = &unsafe};
    const operands given = {.in = {reduce(w, &r, slices, NULL), float_input(w, FP_THIRD, slices, OUTPUTS, r.acc)},
                            .number = w->plan->reduction.power - 1};
    box results = results_for(w, out, r.acc);
    if (map_into(w, w->kernels->maps[MAP_WEIGH][r.acc], results, given) || unsafe) {
        if (r.acc == FP_F32) fail(w, FP_NEEDS_FLOAT64, 0);
        results = scaled_norm_gradients(w, slices);
    }
    deliver(w, out, results);
}
