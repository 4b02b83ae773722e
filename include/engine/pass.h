/* A pass reduces some axes. The planner describes one over the whole array, and the executor one over each tile. */
#pragma once

#include "engine/plan.h"

struct pass {
    const state_plan *plan;
    const slice *slices;
    uint64_t axes;
    reduce_op op; /* of argmax and sorting, only padding follows it */
    fp_type acc;
    int size, lanes; /* the accumulator's bytes, and how many fill a vector */
    int64_t pixel;   /* elements behind the row */
    lattice row;     /* if its windows are regular */
};

INLINE pass pass_over(const state_plan *plan, const slice *slices, uint64_t axes, reduce_op op, fp_type acc) {
    const int size = size_of(acc);
    pass p = {plan, slices, axes, op, acc, size, plan->kernels->vector_bytes >> first_of(size), 1, {0}};
    for (int a = plan->row + 1; a < plan->rank; a++) p.pixel *= slices[a].count;
    if (slices[plan->row].window->kind == FP_REGULAR) p.row = lattice_of(&slices[plan->row]);
    return p;
}

INLINE const slice *last_slice(const pass *p) { return &p->slices[last_of(p->axes)]; }
INLINE const fp_window *last_window(const pass *p) { return last_slice(p)->window; }
INLINE uint64_t outer_axes(const pass *p) { return p->axes & ~BIT(last_of(p->axes)); }
INLINE bool takes_row(const pass *p) { return p->axes & BIT(p->plan->row); }
INLINE double vectors_for(const pass *p, double elements) { return ceil(elements / p->lanes); }

/* Of the whole array, in front of the pass's axes. */
INLINE double lines_before(const pass *p) {
    double lines = 1;
    for (int a = 0; a < first_of(p->axes); a++) lines *= (double)p->slices[a].window->length;
    return lines;
}

/* A bound on the taps of a window along these axes. */
INLINE double window_taps(const slice *slices, uint64_t axes) {
    double count = 1;
    FOR_EACH (a, axes) count *= (double)max_taps(slices[a].window);
    return count;
}
INLINE double taps_along(const pass *p, uint64_t axes) { return window_taps(p->slices, axes); }

/* The bytes by which the row's windows overhang it, on the side where that is more. */
INLINE double padding_bytes(const pass *p, int size) {
    return (double)max(p->row.lead, p->row.trail) * p->pixel * size;
}
