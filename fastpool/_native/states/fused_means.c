/* Means whose one kernel call can take all of a window's taps, and so can finish them too. */
#include "engine/planner.h"
#include "engine/states.h"

static bool takes_one_call(const method *m, const pass *p) {
    const bool serves = (!m->along_row || takes_row(p)) && applies(m, p);
    return serves && m->needs && m->needs(p).one_call;
}

/* Whether each result is the mean of 2, 4 or 8 small integers, which needs no wider type: see kernels/mean.h. */
static bool is_narrow_mean(const state_plan *plan, const output_plan *o, const pass *whole) {
    const state *const s = &plan->state;
    const division *const d = &o->division;
    if (is_float(s->acc) || size_of(s->source) > 2 || s->source != (format)o->type) return false;
    if (d->divide != FP_BY_CONSTANT || d->zero_point || o->asked->rounding != FP_HALF_EVEN) return false;
    if (d->divisor != 2 && d->divisor != 4 && d->divisor != 8) return false;
    FOR_EACH (a, whole->axes)
        if (plan->axis[a].window.dilation > 1 || is_clipped(&plan->axis[a].window)) return false;
    return taps_along(whole, whole->axes) == d->divisor;
}

static void try_narrow_mean(state_plan *plan, const pass *whole) {
    const pass all = pass_over(plan, whole->slices, whole->axes, OP_MEAN, plan->state.source);
    pass along_row = all;
    along_row.axes = BIT(plan->row);
    const method *const m = cheapest_method(along_row);
    if (!takes_one_call(m, &all)) return;
    plan->state.op = all.op;
    plan->state.acc = all.acc;
    plan->passes = 1;
    plan->pass->method = m;
    plan->pass->axes = all.axes;
}

/* Whether the pass that loads NaN as 0 can count the numbers too, where nothing else needs those counts. */
static bool can_count_itself(const state_plan *plan, const output_plan *o, const pass *whole) {
    return omits_nan(plan->state.source) && o->reads_counts && (!o->min_count || can_fill_in_epilogue(o)) &&
           plan->passes == 1 && takes_one_call(plan->pass->method, whole);
}

void fuse_mean(state_plan *plan, const pass *whole) {
    const output_plan *const o = sole_output(plan);
    if (!o) return;
    if (is_allowed(plan, ID_narrow_mean) && is_narrow_mean(plan, o, whole)) try_narrow_mean(plan, whole);
    if (is_allowed(plan, ID_own_count) && can_count_itself(plan, o, whole)) plan->state.epilogue = DIVIDE_BY_OWN_COUNT;
}
