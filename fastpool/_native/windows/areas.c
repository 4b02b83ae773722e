/* Areas: equal cells that tile the axes at any ratio, so that an input at a cell's edge counts by its share. They are
 * adaptive boxes, whose sums methods/weighted.c walks. */
#include "engine/boxed.h"
#include "engine/method.h"

/* Cells that hold whole inputs come as regular windows, and are plain boxes. */
static bool takes(const fp_request *request) {
    if (!request->operation->splits_inputs) return false;
    FOR_AXES (a, request)
        if (request->axis[a].window.kind == FP_ADAPTIVE) return true;
    return false;
}

static bool grows(const state_plan *plan, const planned_pass *one) {
    return inputs_per_output(&plan->axis[first_of(one->axes)].window) < 1;
}

/* The sums after only so many of the passes. The later ones' axes still have their inputs. */
static box walk_first_passes(worker *w, const reduction *r, const slice *slices, int passes) {
    const state_plan *const plan = w->plan;
    state_plan *const first = copy_state_plan(w);
    slice *const kept = copy_slices(w, slices);
    first->passes = passes;
    for (int i = passes; i < plan->passes; i++) {
        const int a = first_of(plan->pass[i].axes);
        kept[a].count = kept[a].high - kept[a].low;
        first->axis[a].piece = INT64_MAX;
    }
    enter_state(w, first);
    const box sums = walk_boxes(w, r, kept, &anywhere, false);
    enter_state(w, plan);
    return sums;
}

/* Pieces are merged before the axes that grow are run, or each piece would cost as much as all results. */
static box walk(worker *w, const reduction *r, slice *slices, const destination *to, bool partial) {
    const state_plan *const plan = w->plan;
    int shrinking = 0;
    while (shrinking < plan->passes && !grows(plan, &plan->pass[shrinking])) shrinking++;
    if (!plan->state.weighted || shrinking == 0 || shrinking == plan->passes)
        return walk_boxes(w, r, slices, to, partial);

    box sums = walk_first_passes(w, r, slices, shrinking);
    pass p = pass_over(plan, slices, 0, r->op, r->acc);
    for (int i = shrinking; i < plan->passes; i++) {
        p.axes = plan->pass[i].axes;
        sums = run_method(w, plan->pass[i].method, &p, sums, &anywhere);
    }
    return sums;
}

const window_kind areas_kind = {.takes = takes, .weighs_taps = true, AS_BOXES(walk)};
