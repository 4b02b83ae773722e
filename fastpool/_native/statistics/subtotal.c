/* A sum that a later call takes as its data, as a pyramid's next level does. An infinity would lose what that call
 * might still have held, so the call fails instead. */
#include "engine/states.h"

static void redo(worker *w, const output_plan *o, slice *slices, box results) {
    (void)o;
    const box sums = shrunk_sums(w, valid_sum, slices);
    if (!deliver_grown(w, results, sums, (operands){.number = 1})) fail(w, FP_OUT_OF_RANGE, 0);
}

static state choose(output_plan *o, const call_facts *f) {
    const state sums = sum_statistic.choose(o, f);
    if (o->redo) o->redo = redo;
    return sums;
}

STATISTIC(subtotal, .choose = choose, .finish = divide_sums);
