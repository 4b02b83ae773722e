/* Regions of interest: boxes that the caller lists, each of which is cut into bins. Their operators walk them. */
#include "engine/planner.h"
#include "engine/window_kind.h"

static bool takes(const fp_request *request) { return request->axis->window.kind == FP_ROIS; }

/* Images, then their rows and columns. Channels go before those, unless they lie behind them or this is a gradient. */
static void order_axes(const call_facts *f, bool uses_positions, int *order) {
    (void)uses_positions;
    const int channels = f->axis[1].kind == FP_KEPT ? 1 : 3;
    const int rows = channels == 1 ? 2 : 1;
    const int columns = rows + 1;
    const int64_t column_step = llabs(stride_of(f->request, f->source, columns));
    const int64_t channel_step = llabs(stride_of(f->request, f->source, channels));
    const bool channels_go_last = f->backward || !column_step || channel_step < column_step;
    const int channels_last[] = {0, rows, columns, channels};
    const int channels_first[] = {0, channels, rows, columns};
    memcpy(order, channels_go_last ? channels_last : channels_first, sizeof channels_last);
}

static double plan_rois(fp_plan *call) {
    choose_narrow_kernels(call->states);
    return cut_rois(call->states);
}

const window_kind rois_kind = {.takes = takes, .order_axes = order_axes, .plan = plan_rois};
