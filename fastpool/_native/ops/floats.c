/* What the families share that raise floats to powers. */
#include "engine/ops.h"

box float_input(worker *w, fp_slot slot, const slice *slices, side which, fp_type type) {
    return converted(w, input_box(w, slot, slices, which), type);
}

/* Where results of that type go, before they are delivered to `out`. */
box results_for(worker *w, box out, fp_type type) { return out.type == (format)type ? out : new_box(w, out.dim, type); }

static box fetch_squares(worker *w, const reduction *r, const slice *slices) {
    box x = float_input(w, *(const fp_slot *)r->context, slices, INPUTS, r->acc);
    assert(x.in_place || w->plan->summary.copies || r->acc != w->numerics->acc);
    return x.type = squares_of(r->acc), x;
}

box sums_of_squares(worker *w, fp_slot slot, slice *slices, fp_type type) {
    return reduce(w, &(reduction){.op = OP_SUM, .acc = type, .fetch = fetch_squares, .context = &slot}, slices, NULL);
}
