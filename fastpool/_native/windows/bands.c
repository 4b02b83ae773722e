/* Windows whose one tap an index names. A tile owns a band of rows of whole planes: see engine/bands.h. */
#include "engine/planner.h"
#include "engine/window_kind.h"

static bool takes(const fp_request *request) { return request->storage[FP_INDICES].type != FP_TYPES; }

/* Indices are followed through whole planes, in row-major order. */
static void order_axes(const call_facts *f, bool uses_positions, int *order) {
    (void)uses_positions;
    const int end = end_of_pooled(f->request, order);
    put_planes_first(f->request, order, end);
    put_pooled_in_logical_order(f->request, order, end);
}

static bool has_plain_planes(const state_plan *plan, int array) {
    return !plan->operand[array].swapped && is_contiguous(plan, array, first_of(plan->pooled));
}

static double plan_bands(fp_plan *call) {
    state_plan *const plan = call->states;
    const fp_type indices = plan->operand[FP_INDICES].type;
    plan->staged = !has_plain_planes(plan, plan->source) || !has_plain_planes(plan, FP_INDICES) ||
                   !has_plain_planes(plan, plan->outputs->array);
    plan->copies = plan->staged || plan->state.acc != plan->source_type || (indices != FP_I32 && indices != FP_I64);
    const double work = cut_bands(plan);
    choose_passes(plan); /* which here depend on the size of a band */
    return work;
}

const window_kind bands_kind = {.takes = takes, .order_axes = order_axes, .plan = plan_bands};
