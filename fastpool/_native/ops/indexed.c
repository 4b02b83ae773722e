/* Tiles that follow indices: the gradient of maxima, unpooling, and its gradient. */
#include "engine/ops.h"

void indexed_tile(worker *w, slice *slices) {
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS);
    const pass p = pass_over(w->plan, slices, w->plan->pooled, w->numerics->op, w->numerics->acc);
    const slice *rows = &slices[first_of(p.axes)];
    if (rows->low >= rows->high) return fill_box(w, out, 0);
    const box values = input_box(w, FP_FIRST, slices, INPUTS);
    deliver(w, out, run_method(w, w->plan->pass->method, &p, values, &(destination){.target = &out}));
}
