/* A tile's second try, for the few results that its state's type couldn't hold. Ordinary data never comes here, so such
 * a state is only planned when it is needed. */
#include "engine/tile.h"

box reduce_fallback(worker *w, const state *s, void *context, slice *slices) {
    const state_plan *const asker = w->plan;
    state_plan *const plan = copy_state_plan(w);
    plan->state = *s;
    plan->pass = TAKE(w, planned_pass, w->rank);
    if (w->call_plan->windows->plan_fallback) w->call_plan->windows->plan_fallback(plan);

    enter_state(w, plan);
    reduction r = planned_reduction(w);
    r.context = context;
    const box states = reduce_alone(w, &r, slices);
    enter_state(w, asker);
    return states;
}

INLINE bool is_finite(int size, const char *p, uint64_t infinity) {
    return (read_bits(size, p) & infinity) != infinity;
}

INLINE bool are_finite(int size, const char *results, int64_t count, uint64_t infinity) {
    bool all = true;
    for (int64_t i = 0; i < count; i++) all &= is_finite(size, results + i * size, infinity);
    return all;
}

INLINE void keep_finite(int size, char *again, const char *results, int64_t count, uint64_t infinity) {
    for (int64_t i = 0; i < count; i++)
        if (is_finite(size, results + i * size, infinity)) memcpy(again + i * size, results + i * size, size);
}

/* Finite results stay. So an extreme value leaves no trace in other windows, and a false alarm changes no bit. */
void redo_nonfinite(worker *w, const output_plan *o, slice *slices) {
    const box out = output_box(w, o, slices);
    const int size = size_of(out.type);
    const uint64_t infinity = highest_bits(out.type);
    const int64_t count = volume(w, out.dim, 0);
    const char *const results = contiguous(w, out, 0).data;
    if (WITH_SIZE(size, are_finite, results, count, infinity)) return;

    const box again = new_box(w, out.dim, out.type);
    o->redo(w, o, slices, again);
    WITH_SIZE(size, keep_finite, again.data, results, count, infinity);
    deliver(w, out, again);
}
