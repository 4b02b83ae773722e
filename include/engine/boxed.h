/* What windows/boxes.c lends to a kind of window that is walked as boxes are. */
#pragma once

#include "engine/planner.h"
#include "engine/tile.h"

void order_box_axes(const call_facts *f, bool uses_positions, int *order);
void merge_whole_planes(state_plan *plan, const call_facts *f);
double plan_boxes(fp_plan *plan);
void plan_box_fallback(state_plan *plan);
slice *find_box_inputs(worker *w, slice *slices);
box walk_boxes(worker *w, const reduction *r, slice *slices, const destination *to, bool partial);
box count_box_taps(worker *w, const slice *slices, fp_type type);
int64_t uniform_box_taps(const worker *w, const slice *slices);
int64_t fewest_box_taps(worker *w, const slice *slices);
/* Reduces the slices' inputs at once, which are some along every axis. */
typedef box piece_walker(worker *w, const reduction *r, const slice *slices, const destination *to, bool partial);
box walk_pieces(worker *w, const reduction *r, slice *slices, const destination *to, bool partial, piece_walker *walk);
const slice *close_up_borders(worker *w, const slice *slices);

/* expanding.c */
typedef box walker(worker *w, const reduction *r, slice *slices, const destination *to, bool partial);
bool are_expanding(const worker *w, const reduction *r, const slice *slices);
box walk_expanding(worker *w, const reduction *r, slice *slices, const destination *to, walker *walk_block);

/* The fields of its record that it shares with boxes. */
#define AS_BOXES(own_walk)                                                                                             \
    .order_axes = order_box_axes, .merge_axes = merge_whole_planes, .plan = plan_boxes,                                \
    .plan_fallback = plan_box_fallback, .find_inputs = find_box_inputs, .walk = own_walk,                              \
    .count_taps = count_box_taps, .uniform_taps = uniform_box_taps, .fewest_taps = fewest_box_taps
