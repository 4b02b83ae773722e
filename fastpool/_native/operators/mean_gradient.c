/* The gradient of average pooling: each input gets the sum of its windows' gradients, each over its divisor. */
#include <float.h>

#include "engine/operators.h"

#define GROWTH 0x1p128 /* keeps any share normal; and its reciprocal, any sum of them finite */

static void divide_gradients(worker *w, const slice *slices, box gradients, box shares) {
    const division *const d = &w->plan->outputs->division;
    operands given = {.in = {gradients}, .number = (double)d->divisor};
    if (d->divide != FP_BY_CONSTANT) given.in[1] = tap_counts(w, slices, d->divide, d->divisor, gradients.type);
    map_into(w, divider(w, gradients.type, shares.type), shares, given);
}

/* Makes NaN of the shares that underflowed, so that their sums are redone. */
static void mark_lost_shares(worker *w, box gradients, box shares) {
    const double *const g = (const double *)new_floats(w, gradients, FP_F64).data;
    const box marked = new_floats(w, shares, FP_F64);
    double *const x = (double *)marked.data;
    const double least = shares.type == FP_F64 ? DBL_MIN : FLT_MIN;
    const int64_t count = volume(w, shares.dim, 0);
    for (int64_t i = 0; i < count; i++) x[i] = fabs(x[i]) < least && g[i] != 0 ? NAN : x[i];
    deliver(w, shares, marked);
    w->has_doubts = true;
}

/* The gradients, divided. An integer accumulator carries the bits of the result's half floats. */
static box fetch_shares(worker *w, const reduction *r, const slice *slices) {
    const output_plan *const o = w->plan->outputs;
    const box gradients = float_input(w, FP_GRADIENT, slices, INPUTS, o->division.quotient);
    box shares = new_box(w, gradients.dim, is_float(r->acc) ? r->acc : o->type);
    if (o->redo) take_underflow();
    divide_gradients(w, slices, gradients, shares);
    if (o->redo && take_underflow()) mark_lost_shares(w, gradients, shares);
    shares.type = r->acc;
    return shares;
}

static reduced sum_shares(worker *w, slice *slices) {
    const reduction r = planned_reduction(w);
    box out = result_box(w, slices);
    if (!is_float(r.acc)) out.type = r.acc;
    return reduce_into(w, &r, slices, out);
}

/* In float64, and times the factor in the context. */
static box fetch_scaled_shares(worker *w, const reduction *r, const slice *slices) {
    const box gradients = new_floats(w, input_box(w, FP_GRADIENT, slices, INPUTS), FP_F64);
    const double factor = *(const double *)r->context;
    const int64_t count = volume(w, gradients.dim, 0);
    for (int64_t i = 0; i < count; i++) ((double *)gradients.data)[i] *= factor;
    const box shares = new_box(w, gradients.dim, FP_F64);
    divide_gradients(w, slices, gradients, shares);
    return shares;
}

static box scaled_sums(worker *w, slice *slices, double factor) {
    const state s = {VALUES, OP_SUM, FP_F64, .source = FP_F64, .enter = fetch_scaled_shares};
    return gathered(w, reduce_fallback(w, &s, &factor, slices));
}

/* A sum that overflows when it is grown has a share beside which no underflow matters. */
static void redo_shares(worker *w, const output_plan *o, slice *slices, box results) {
    (void)o;
    const box sums = scaled_sums(w, slices, GROWTH);
    const double *const shrunk = (const double *)scaled_sums(w, slices, 1 / GROWTH).data;
    double *const x = (double *)sums.data;
    const int64_t count = volume(w, sums.dim, 0);
    for (int64_t i = 0; i < count; i++) x[i] = isfinite(x[i]) ? x[i] / GROWTH : shrunk[i] * GROWTH;
    ran(w, ID_shrunk_sums);
    deliver(w, results, sums);
}

/* One divisor for all windows can wait for the sums, as in a mean. That pays unless the gradients are far fewer. */
static state choose(output_plan *o, const call_facts *f) {
    o->division = simplest_division(&o->asked->mean, f);
    const state sums = sum_state(o, f);
    const bool are_few = f->inputs_per_output > 1.9 && o->division.divisor != 1;
    if (o->division.divide == FP_BY_CONSTANT && !are_few) return sums;
    const bool only_copies = is_half(o->type) && f->meeting == 1; /* since each sum has one share or none */
    const fp_type acc = only_copies ? FP_I16 : sums.acc;
    if (o->redo) o->redo = f->meeting > 1 ? redo_shares : NULL;
    return (state){VALUES, OP_SUM, acc, .source = acc, .enter = fetch_shares, .reduce = sum_shares};
}

STATISTIC(mean_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose, .finish = divide_sums);
