/* The steps from a request to a plan. exec/planning.c takes them in order, with the help of the kind of window. */
#pragma once

#include "engine/facts.h"
#include "engine/method.h"

/* exec/planning.c. NULL if there is no memory. The plan's `key` has so many bytes. */
fp_plan *make_plan(const fp_request *request, size_t key_bytes);
void free_plan(fp_plan *plan);

/* facts.c */
void describe_windows(call_facts *f, fp_window *axis, bool ignores_repeats, bool takes_any_windows);

/* axes.c */
void order_in_memory(const fp_request *request, int array, int *order);
void put_planes_first(const fp_request *request, int *order, int count);
int end_of_pooled(const fp_request *request, const int *order);
void put_pooled_in_logical_order(const fp_request *request, int *order, int end);
void arrange_axes(state_plan *plan, const call_facts *f, bool uses_positions, int64_t *steps);
bool follows(const plan_axis *outer, const plan_axis *inner, int arrays);
void remove_axis(state_plan *plan, int axis);
void move_axis_last(state_plan *plan, int axis);
pass whole_pass(const state_plan *plan, slice *slices, bool one_tile);

/* operands.c */
void describe_operands(const state_plan *plan, const fp_request *request, operand *operands);
bool is_contiguous(const state_plan *plan, int array, int from_axis);

/* passes.c */
int choose_narrow_kernels(state_plan *plan);
void choose_wide_kernels(state_plan *plan);
void choose_passes(state_plan *plan);
const method *cheapest_method(pass p);

/* transposing.c */
void consider_transposing(fp_plan *plan, const state *unfused);
int64_t min_plane_group(const state_plan *plan, double *plane_bytes);

/* tiling.c, bands.c, groups.c, spans.c and rois.c. Each returns the call's work, in bytes that take as long to move. */
double cut_tiles(fp_plan *plan);
void cut_fallback(state_plan *plan);
double cut_bands(state_plan *plan);
double cut_groups(fp_plan *plan);
double cut_spans(fp_plan *plan);
double cut_rois(state_plan *plan);

/* Gives a state so many bytes of every part's slot. */
INLINE void add_to_slots(fp_plan *plan, state_plan *s, int64_t bytes) {
    s->slot_offset = plan->slot_bytes;
    plan->slot_bytes += sizeof(slot_header) + round_up(bytes, FP_CACHE_LINE);
}

INLINE void cut_portions_of(fp_plan *plan, int64_t length) {
    plan->portion_length = length;
    plan->portions = (int)ceil_div(plan->states->axis[plan->states->row].tile, length);
}

INLINE int64_t tile_count(const state_plan *plan) {
    int64_t count = 1;
    FOR_AXES (a, plan) count *= ceil_div(plan->axis[a].window.count, plan->axis[a].tile);
    return count;
}

/* The outputs of a tile along some of its axes. */
INLINE double tile_volume(const state_plan *plan, int first, int end) {
    double elements = 1;
    for (int a = first; a < end; a++) elements *= (double)plan->axis[a].tile;
    return elements;
}

/* Volumes are doubles, since those of broadcast arrays can pass 64 bits once they are counted in bytes or taps. */
INLINE double product(const double *extents, int first, int end) {
    double total = 1;
    while (first < end) total *= extents[first++];
    return total;
}
