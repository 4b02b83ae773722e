/* Sums of squares and of other powers, which norms are made from. */
#include "engine/operators.h"

static box fetch_squares(worker *w, const reduction *r, const slice *slices) {
    box x = loadable_input(w, FP_DATA, slices, INPUTS, r->acc);
    assert(x.in_place || w->plan->copies || r->acc != w->plan->state.acc);
    x.type = squares_of(x.type);
    return x;
}

box sums_of_squares(worker *w, slice *slices, fp_type type) {
    return reduce(w, &(reduction){VALUES, OP_SUM, type, .fetch = fetch_squares}, slices, &anywhere);
}

state power_state(const call_facts *f, fp_type acc, bool squares, reduced (*compute)(worker *, slice *)) {
    return (state){VALUES,
                   OP_SUM,
                   acc,
                   .source = squares ? squares_of(is_loadable(f->data, acc) ? f->data : acc) : (format)acc,
                   .enter = fetch_squares,
                   .enters_in_place = squares && is_loadable(f->data, acc),
                   .reduce = compute,
                   .maps_results = true,
                   .needs_whole_tiles = true,
                   .keeps_order = true};
}
