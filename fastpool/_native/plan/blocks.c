/* The blocks in which a gradient finds its forward result again, so that this stays small beside the input. */
#include "engine/planner.h"

/* The times by which the whole array is larger than a block may be. */
static double excess_of(const fp_request *request) {
    double inputs = 1;
    double outputs = 1;
    FOR_AXES (a, request) {
        inputs *= (double)request->axis[a].window.length;
        outputs *= (double)request->axis[a].window.count;
    }
    const double bytes = fmax(inputs * size_of(request->storage[FP_INPUTS].type), 8 * outputs);
    return bytes / (BLOCK_TILES * budget_of(&request->tuning).most);
}

static int64_t shrunk(const fp_window *v, double excess, int64_t least) {
    return min(v->length, max((int64_t)ceil(v->length / ceil(excess)), least));
}

/* Groups of whole planes, or else bands of one plane along one axis. */
void fp_block_extents(const fp_request *request, int64_t *extents) {
    int order[request->rank];
    order_in_memory(request, FP_INPUTS, order);
    FOR_AXES (a, request) extents[a] = request->axis[a].window.length;
    double excess = excess_of(request);
    for (int i = 0; i < request->rank && excess > 1; i++) {
        const fp_window *v = &request->axis[order[i]].window;
        if (v->kind != FP_KEPT) continue;
        extents[order[i]] = shrunk(v, excess, 1);
        excess *= (double)extents[order[i]] / (double)v->length;
    }
    for (int i = 0; i < request->rank && excess > 1; i++) {
        const fp_window *v = &request->axis[order[i]].window;
        if (v->kind != FP_REGULAR) continue;
        extents[order[i]] = shrunk(v, excess, BAND_SPANS * span_of(v));
        if (extents[order[i]] < v->length) return;
    }
}
