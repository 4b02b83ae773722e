/* The blocks in which a gradient finds its forward result again, so that this stays small beside the input. */
#include "engine/planner.h"

/* Groups of whole planes, or else bands of one plane along one axis. */
void fp_block_extents(const fp_request *request, int64_t *extents) {
    int order[request->rank];
    order_of(request, order);
    double inputs = 1, outputs = 1;
    FOR_AXES (a, request)
        inputs *= (double)(extents[a] = request->axis[a].window.length),
            outputs *= (double)request->axis[a].window.count;
    double excess = fmax(inputs * size_of(request->type[FP_RESULT]), 8 * outputs) /
                    (BLOCK_TILES * budget_of(&request->tuning).most);
    for (int i = 0; i < 2 * request->rank && excess > 1; i++) {
        const bool banding = i >= request->rank;
        const int a = order[i % request->rank];
        const fp_window *v = &request->axis[a].window;
        if (v->kind != (banding ? FP_REGULAR : FP_KEPT)) continue;
        extents[a] =
            min(v->length, max((int64_t)ceil(v->length / ceil(excess)), banding ? BAND_SPANS * span_of(v) : 1));
        if (banding && extents[a] < v->length) return;
        excess *= (double)extents[a] / (double)v->length;
    }
}
