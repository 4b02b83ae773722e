/* Reduces a tile, by way of its kind of window. Where threads share a tile, each first reduces a part of its inputs
 * into a slot, and the slots are then merged in order. */
#include "engine/tile.h"

/* The source as it lies, in the format that the plan loads it in. */
static box fetch_stored(worker *w, const reduction *r, const slice *slices) {
    (void)r;
    box elements = source_box(w, slices);
    assert(size_of(elements.type) == size_of(w->plan->state.source));
    assert(elements.in_place || w->plan->copies || w->plan->bordered);
    elements.type = w->plan->state.source;
    return elements;
}

box part_of_held(worker *w, held h, const slice *slices, side which) {
    box part = h.whole;
    dim *const dims = dims_of(w, slices, which);
    FOR_AXES (a, w) {
        const int64_t first = which == INPUTS ? slices[a].low : slices[a].first;
        dims[a].step = h.whole.dim[a].step;
        part.data += (first - h.slices[a].first) * dims[a].step;
    }
    part.dim = dims;
    return part;
}

box fetch_held(worker *w, const reduction *r, const slice *slices) {
    return part_of_held(w, *(const held *)r->context, slices, INPUTS);
}

reduction planned_reduction(const worker *w) {
    const state *s = &w->plan->state;
    return (reduction){.kind = s->kind, .op = s->op, .acc = s->acc, .fetch = s->enter ? s->enter : fetch_stored};
}

state_plan *copy_state_plan(worker *w) {
    state_plan *const copy = memcpy(TAKE(w, state_plan, 1), w->plan, sizeof(state_plan));
    copy->axis = memcpy(TAKE(w, plan_axis, w->rank), w->plan->axis, w->rank * sizeof(plan_axis));
    return copy;
}

box reduce_alone(worker *w, const reduction *r, slice *slices) {
    return w->call_plan->windows->walk(w, r, slices, &anywhere, false);
}

/* The next room in the current slot, for states like these. */
static box claim_slot(worker *w, const reduction *r, box like) {
    const int64_t values = round_up(volume(w, like.dim, 0) * size_of(like.type), FP_CACHE_LINE);
    like.data = w->part;
    like.headroom = false;
    w->part += r->kind == MOMENTS ? like.planes * like.plane_step : values;
    if (r->kind == ARGMAX) {
        like.indices = w->part;
        w->part += values;
    }
    return like;
}

void confine_to_part(const worker *w, slice *slices) {
    slice *const cut = &slices[w->call_plan->part_axis];
    const int64_t length = ceil_div(cut->high - cut->low, w->call_plan->parts);
    const int64_t low = cut->low + w->part_number * length;
    confine(cut, low, min(low + length, cut->high));
}

static box reduce_part(worker *w, const reduction *r, slice *slices) {
    const box slot = claim_slot(w, r, new_states(w, r, slices));
    slice *const part = copy_slices(w, slices);
    confine_to_part(w, part);
    const destination to = {.target = r->kind == VALUES ? &slot : NULL};
    const box states = w->call_plan->windows->walk(w, r, part, &to, true);
    if (states.data != slot.data) copy_states(w, r, slot, states);
    return slot;
}

/* Into the first part's slot. */
static box merge_parts(worker *w, const reduction *r, const slice *slices) {
    const box total = claim_slot(w, r, new_states(w, r, slices));
    box slot = total;
    for (int part = 1; part < w->call_plan->parts; part++) {
        slot.data += w->call_plan->slot_bytes;
        if (slot.indices) slot.indices += w->call_plan->slot_bytes;
        merge(w, r, slices, total, slot);
    }
    return total;
}

box reduce(worker *w, const reduction *r, slice *slices, const destination *to) {
    switch (w->call->stage) {
    case FP_REDUCE_PARTS: return reduce_part(w, r, slices);
    case FP_MERGE_PARTS: return merge_parts(w, r, slices);
    default: return w->call_plan->windows->walk(w, r, slices, to, false);
    }
}

reduced reduce_into(worker *w, const reduction *r, slice *slices, box out) {
    const box values = reduce(w, r, slices, &(destination){.target = &out});
    if (!only_reducing(w)) deliver(w, out, values);
    return (reduced){.is_delivered = true};
}
