/* Areas: equal cells that tile the axes at any ratio, so that an input at a cell's edge counts by its share. They are
 * adaptive boxes, whose sums methods/weighted.c walks. */
#include "engine/boxed.h"

/* Cells that hold whole inputs come as regular windows, and are plain boxes. */
static bool takes(const fp_request *request) {
    if (!request->operation->splits_inputs) return false;
    FOR_AXES (a, request)
        if (request->axis[a].window.kind == FP_ADAPTIVE) return true;
    return false;
}

const window_kind areas_kind = {.takes = takes, .weighs_taps = true, AS_BOXES};
