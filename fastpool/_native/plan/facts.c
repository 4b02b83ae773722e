/* The windows of a request as a plan takes them, and what they add up to. */
#include "engine/planner.h"

/* Whether a border only repeats taps that each of its windows holds already. */
static bool only_repeats(const fp_axis *axis) {
    const fp_window *v = &axis->window;
    if (axis->border == FP_CONSTANT || v->dilation > 1) return false;
    /* The inputs from the start to the first window's end, and from the last window's start to the end. */
    const int64_t first_holds = v->kernel - v->before;
    const int64_t last_holds = v->length + v->before - (v->count - 1) * v->stride;
    if (first_holds >= v->length && last_holds >= v->length) return true;
    if (axis->border == FP_EDGE) return first_holds > 0 && last_holds > 0;
    return axis->border != FP_WRAP && first_holds > v->before && last_holds > v->after;
}

/* Whether pooling with these regular windows gives so many results. */
static bool can_have_pooled(const fp_window *v) {
    const double last_start = (v->count - 1.0) * v->stride - v->before;
    return v->before < v->kernel && last_start < v->length && last_start + v->stride + v->kernel > v->length;
}

/* A border makes its axis longer. Windows that can't have pooled an array say nothing of where its indices point. */
static fp_window planned_window(const fp_axis *axis, bool ignores_repeats, bool takes_any_windows) {
    fp_window v = axis->window;
    if (axis->border && !(ignores_repeats && only_repeats(axis))) {
        v.length += v.before + v.after;
        v.before = 0;
        v.after = 0;
    }
    if (takes_any_windows && v.kind == FP_REGULAR && !can_have_pooled(&v))
        return plain_window(FP_FRACTIONAL, v.length, v.count);
    return v;
}

/* The most windows that hold one input. */
static int64_t most_meeting(const fp_window *v) {
    if (v->kind == FP_FRACTIONAL) return min(v->count, v->length - v->count + 1);
    const fp_window adjoint = adjoint_of(*v);
    return max_taps(&adjoint);
}

static void add_pooled_axis(call_facts *f, const fp_window *v) {
    const int64_t taps = max_taps(v);
    f->taps *= (double)taps;
    f->kernel *= (double)v->kernel;
    f->plane *= (double)v->length;
    f->inputs_per_output *= inputs_per_output(v);
    if (f->backward) f->meeting *= (double)most_meeting(v);
    f->longest = max(f->longest, taps);
    f->unclipped &= !is_clipped(v);

    const int64_t last_padded_taps = v->kind == FP_REGULAR ? padded_taps_of(v, v->count - 1) : 1;
    if (v->length == 1 && v->count == 1) f->lone_padded_taps *= last_padded_taps;
    f->within_padding &= last_padded_taps == v->kernel;
}

/* Fills in the facts from `axis` on. That has room for the request's rank. */
void describe_windows(call_facts *f, fp_window *axis, bool ignores_repeats, bool takes_any_windows) {
    f->axis = axis;
    f->taps = f->kernel = f->plane = f->inputs_per_output = f->meeting = 1;
    f->lone_padded_taps = f->longest = 1;
    f->unclipped = f->within_padding = true;
    const int64_t footprint_taps = f->request->footprint_taps;
    const bool drops_borders = ignores_repeats && !footprint_taps; /* a footprint may lack the taps that one repeats */
    FOR_AXES (a, f->request) {
        axis[a] = planned_window(&f->request->axis[a], drops_borders, takes_any_windows);
        if (axis[a].kind != FP_KEPT) add_pooled_axis(f, &axis[a]);
    }
    if (!footprint_taps) return;
    f->kernel = (double)footprint_taps;
    f->taps = fmin(f->taps, f->kernel);
}
