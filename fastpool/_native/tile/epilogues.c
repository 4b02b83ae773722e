/* Lets a tile's last pass make the results too, while each state is still in a register. See kernels/epilogue.h. */
#include "engine/tile.h"

reduced reduce_and_finish(worker *w, const reduction *r, slice *slices, ending how) {
    if (!may_finish(w)) return (reduced){.values = reduce(w, r, slices, &anywhere)};
    const box out = output_box(w, sole_output(w->plan), slices);
    const box results = w->plan->transposed ? new_box(w, out.dim, out.type) : out;
    how.kind = w->plan->state.epilogue;
    const box states = reduce(w, r, slices, &(destination){.target = &results, .ending = &how});
    if (states.data != results.data) return (reduced){.values = states};
    ran(w, how.kind == DIVIDE_BY_OWN_COUNT ? ID_own_count : ID_epilogue);
    deliver(w, out, results);
    return (reduced){.is_delivered = true, .is_filled = how.epilogue.fills};
}
