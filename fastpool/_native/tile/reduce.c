/* Reduces a tile, by way of its kind of window. Where threads share a tile, each first reduces a part of its inputs
 * into a slot, and the slots are merged as they fill. */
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

/* The same states in the slot so many parts later. */
static box in_later_slot(const worker *w, box states, int64_t parts) {
    states.data += parts * w->call_plan->slot_bytes;
    if (states.indices) states.indices += parts * w->call_plan->slot_bytes;
    return states;
}

/* Parts merge in a fixed binary tree, each run of them into its first slot. Of two runs that meet, the thread that ends
 * the later one merges them. So the order of a sum doesn't depend on who that is. */
static void merge_parts(worker *w, const reduction *r, const slice *slices, box own) {
    const int reduction = w->reductions++;
    assert(reduction < (int)sizeof header_of(w, 0)->is_half_done);
    for (int run = 1; run < w->call_plan->parts; run *= 2) {
        const int first = w->part_number / (2 * run) * (2 * run);
        if (first + run >= w->call_plan->parts) continue;
        const int to_first = first - w->part_number;
        bool *const is_half_done = &header_of(w, to_first + run)->is_half_done[reduction];
        if (!__atomic_exchange_n(is_half_done, true, __ATOMIC_ACQ_REL)) return;
        merge(w, r, slices, in_later_slot(w, own, to_first), in_later_slot(w, own, to_first + run));
    }
}

/* Other threads may be merging into the box that it returns, so that mustn't be read. */
static box reduce_part(worker *w, const reduction *r, slice *slices) {
    const box slot = claim_slot(w, r, new_states(w, r, slices));
    slice *const part = copy_slices(w, slices);
    confine_to_part(w, part);
    const destination to = {.target = r->kind == VALUES ? &slot : NULL, .moments = r->kind == MOMENTS ? &slot : NULL};
    const box states = w->call_plan->windows->walk(w, r, part, &to, true);
    if (states.data != slot.data) copy_states(w, r, slot, states);
    merge_parts(w, r, slices, slot);
    return slot;
}

static box merged_parts(worker *w, const reduction *r, const slice *slices) {
    if (w->call_plan->portions == 1) return claim_slot(w, r, new_states(w, r, slices));
    const int row = w->plan->row;
    slice *const whole_row = copy_slices(w, slices);
    whole_row[row] = w->whole_tile[row];
    const box all = claim_slot(w, r, new_states(w, r, whole_row));
    return part_along(w, all, row, slices[row].first - w->whole_tile[row].first, slices[row].count);
}

/* Sorted keys can't be merged, so a kind of window that has parts of them fills and reads the slots itself. */
box reduce(worker *w, const reduction *r, slice *slices, const destination *to) {
    switch (r->kind == SORTED ? FP_WHOLE_TILES : w->call->stage) {
    case FP_REDUCE_PARTS: return reduce_part(w, r, slices);
    case FP_FINISH_PARTS: return merged_parts(w, r, slices);
    default: return w->call_plan->windows->walk(w, r, slices, to, false);
    }
}

reduced reduce_into(worker *w, const reduction *r, slice *slices, box out) {
    const box values = reduce(w, r, slices, &(destination){.target = &out});
    if (!only_reducing(w)) deliver(w, out, values);
    return (reduced){.is_delivered = true};
}
