/* The steps from a request to a plan, in their order. Each is a file in _native/plan/. */
#pragma once

#include "engine/method.h"

/* plan.c. The plan's `axis` and `pass` have room for one more than the request's rank. */
void make_plan(fp_plan *plan, const fp_request *request);

/* numerics.c */
void choose_numerics(fp_plan *plan, const fp_request *request);
/* Whether partial results merge by the passes' own operation, and need no map before or after it. */
INLINE bool is_plain(fp_family f) {
    return f == FP_MAX || f == FP_MIN || f == FP_SUM || f == FP_SHORT || f == FP_COUNT;
}

/* axes.c */
void arrange_axes(fp_plan *plan, const fp_request *request);
void move_axis_last(fp_plan *plan, int axis);
fp_window known_window(const fp_request *request, int axis);
void order_of(const fp_request *request, int *order);
bool is_contiguous(const fp_plan *plan, fp_slot slot, int from_axis);
pass whole_pass(const fp_plan *plan, slice *slices, bool one_tile);

/* passes.c */
int choose_narrow_kernels(fp_plan *plan);
void choose_passes(fp_plan *plan);

/* transposing.c */
void consider_transposing(fp_plan *plan, const numerics *chosen);
int64_t min_plane_group(const fp_plan *plan, double *plane_bytes);

/* tiling.c, bands.c, groups.c and rois.c. Each returns the call's work, in bytes that take as long to move. */
double cut_tiles(fp_plan *plan);
double cut_bands(fp_plan *plan);
double cut_groups(fp_plan *plan);
double cut_rois(fp_plan *plan);

INLINE int64_t tile_count(const fp_plan *plan) {
    int64_t count = 1;
    FOR_AXES (a, plan) count *= ceil_div(plan->axis[a].window.count, plan->axis[a].tile);
    return count;
}

/* Volumes are doubles, since those of broadcast arrays can pass 64 bits once they are counted in bytes or taps. */
INLINE double product(const double *extents, int first, int end) {
    double total = 1;
    while (first < end) total *= extents[first++];
    return total;
}
