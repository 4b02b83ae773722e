/* The gradient of groups: each row gets its group's. With FP_INDICES, only the element that an index names does. */
#include "engine/operators.h"
#include "engine/regions.h"

/* The slices of the forward function, whose inputs are these outputs. */
static slice *forward_slices(worker *w, const slice *slices) {
    slice *const forward = TAKE(w, slice, w->rank);
    FOR_AXES (a, w) {
        const slice s = slices[a];
        forward[a] =
            (slice){s.window, .first = s.low, .count = s.high - s.low, .low = s.first, .high = s.first + s.count};
    }
    return forward;
}

/* An input that has a row for each group. No box if it is absent. */
static box table_of(worker *w, fp_input input, const slice *slices) {
    if (!has_input(w->plan, input)) return (box){0};
    return contiguous(w, operand_box(w, input, slices, INPUTS), w->plan->row + 1);
}

static reduced compute(worker *w, slice *slices) {
    const box out = result_box(w, slices);
    const slice *const forward = forward_slices(w, slices);
    const streaks list = streaks_of(w, ids_of(w, forward), forward);
    const box gradients = table_of(w, FP_GRADIENT, slices);
    const box winners = table_of(w, FP_INDICES, slices);
    ptrdiff_t row_step;
    const box rows = are_streak_rows(w, out, &row_step) ? out : new_box(w, out.dim, out.type);
    broadcast_rows(w, rows, gradients, list, winners.data ? &winners : NULL, first_index_of(w, forward));
    ran(w, ID_streaks);
    deliver(w, out, rows);
    return delivered;
}

static state choose(output_plan *o, const call_facts *f) {
    (void)o;
    const bool has_indices = type_of_input(f, FP_INDICES) != FP_TYPES;
    return (state){VALUES, OP_SUM, f->data, .source = f->data, .reduce = compute, .uses_positions = has_indices};
}

STATISTIC(group_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose);
