/* Makes a plan, step by step. */
#include "engine/planner.h"

#define BYTES_PER_NANOSECOND 8

/* What vectors can't load in place is staged: other byte orders, and gaps in the innermost axes that they run along. */
static void plan_reduction_copies(fp_plan *plan) {
    int inner = plan->rank - 1;
    for (int i = 0; i < plan->passes; i++)
        if (plan->pass[i].method->along_row) inner = plan->row;
    operand *source = &plan->operand[FP_FIRST];
    source->staged = source->swapped || !is_contiguous(plan, FP_FIRST, inner);

    slice slices[plan->rank];
    const pass p = whole_pass(plan, slices, false);
    const planned_pass *first = plan->pass;
    plan->summary.copies = source->staged || source->type == FP_BOOL || plan->numerics.prepares ||
                           first->needs.copies || !loads(first->method, &p, plan->numerics.source);
}

/* Indices are followed through whole planes, of all operands at once. */
static void plan_indexed_copies(fp_plan *plan) {
    operand *values = &plan->operand[FP_FIRST];
    for (fp_slot slot = 0; slot <= FP_RESULT; slot++)
        values->staged |= plan->operand[slot].type != FP_TYPES &&
                          (plan->operand[slot].swapped || !is_contiguous(plan, slot, first_of(plan->pooled)));
    const fp_type indices = plan->operand[FP_SECOND].type;
    plan->summary.copies =
        values->staged || plan->numerics.acc != values->type || (indices != FP_I32 && indices != FP_I64);
}

/* Cells that hold whole inputs are plain windows. */
static bool splits_inputs(const fp_request *request) {
    FOR_AXES (a, request)
        if (request->axis[a].window.kind == FP_ADAPTIVE) return true;
    return false;
}

void make_plan(fp_plan *plan, const fp_request *request) {
    plan->reduction = request->reduction, plan->tuning = request->tuning, plan->strays = request->strays,
    plan->parts = 1;
    if (plan->reduction.family == FP_AREA && !splits_inputs(request)) plan->reduction.family = FP_SUM;
    choose_numerics(plan, request);
    arrange_axes(plan, request);
    double work;
    if (plan->numerics.kind == INDEXED) {
        plan_indexed_copies(plan);
        work = cut_bands(plan);
        choose_passes(plan); /* which here depend on the size of a band */
    } else if (has_regions(&plan->axis[plan->row].window)) {
        choose_narrow_kernels(plan);
        work = plan->grouped ? cut_groups(plan) : cut_rois(plan);
    } else {
        const numerics chosen = plan->numerics;
        choose_passes(plan);
        consider_transposing(plan, &chosen);
        plan_reduction_copies(plan);
        work = cut_tiles(plan);
    }
    fp_summary *summary = &plan->summary;
    summary->isa = plan->kernels->name, summary->tiles = 1;
    FOR_AXES (a, plan) summary->tiles *= plan->axis[a].tiles = ceil_div(plan->axis[a].window.count, plan->axis[a].tile);
    const double tasks = (double)summary->tiles * plan->parts;
    summary->threads = (int)fmax(1, fmin(work / budget_of(&plan->tuning).thread, fmin(tasks, FP_MAX_THREADS)));
    plan->nanoseconds = (int64_t)fmin(work / BYTES_PER_NANOSECOND, 0x1p62);
    summary->part_bytes = plan->parts > 1 ? summary->tiles * plan->parts * plan->slot_bytes : 0;
}
