/* The gradient of average pooling: each input gets the sum of its windows' gradients, each over its divisor. */
#include "engine/operators.h"

/* The gradients, divided. An integer accumulator carries the bits of the result's half floats. */
static box fetch_shares(worker *w, const reduction *r, const slice *slices) {
    const output_plan *const o = w->plan->outputs;
    const division *const d = &o->division;
    operands given = {.in = {float_input(w, FP_GRADIENT, slices, INPUTS, d->quotient)}, .number = (double)d->divisor};
    if (d->divide != FP_BY_CONSTANT) given.in[1] = tap_counts(w, slices, d->divide, d->divisor, d->quotient);
    box shares = new_box(w, given.in[0].dim, is_float(r->acc) ? r->acc : o->type);
    map_into(w, divider(w, d->quotient, shares.type), shares, given);
    shares.type = r->acc;
    return shares;
}

static reduced sum_shares(worker *w, slice *slices) {
    const reduction r = planned_reduction(w);
    box out = result_box(w, slices);
    if (!is_float(r.acc)) out.type = r.acc;
    return reduce_into(w, &r, slices, out);
}

static void redo_shares(worker *w, const output_plan *o, slice *slices, box results) {
    (void)o;
    deliver_grown(w, results, shrunk_sums(w, planned_reduction(w), slices), (operands){.number = 1});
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
