/* Tiles of the gradient of groups: each row gets its group's. */
#include "engine/ops.h"
#include "engine/regions.h"

void spread_tile(worker *w, slice *slices) {
    const int inner = w->plan->row + 1;
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS);
    slice *const forward = TAKE(w, slice, w->rank);
    FOR_AXES (a, w) {
        const slice s = slices[a];
        forward[a] = (slice){.window = s.window, s.low, s.high - s.low, s.first, s.first + s.count};
    }
    const streaks list = list_streaks(w, forward);
    const box table = contiguous(w, operand_box(w, FP_FIRST, slices, INPUTS), inner);
    const box winners =
        w->call->data[FP_SECOND] ? contiguous(w, operand_box(w, FP_SECOND, slices, INPUTS), inner) : (box){0};
    ptrdiff_t row_step;
    const box rows = are_streak_rows(w, out, &row_step) ? out : new_box(w, out.dim, out.type);
    spread_rows(w, rows, table, list, winners.data ? &winners : NULL, first_index_of(w, forward));
    ran(w, ID_streaks), deliver(w, out, rows);
}
