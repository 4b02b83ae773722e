/* What the methods of variances share. They return a box with the planes of moment_kernels.h. Given a target, they
 * return finished results of its type instead, with their means in a second plane if the
 * destination asks. */
#pragma once

#include "engine/sweeps.h"

INLINE int moment_planes(const worker *w) {
    return w->plan->state.has_pairs ? WEIGHTED_PLANES : MOMENT_PLANES + w->plan->state.has_residuals;
}
INLINE bool holds_moments(box b) { return b.planes >= MOMENT_PLANES; }
INLINE bool is_extreme(double value) {
    return (value != 0 && fabs(value) < LEAST_ORDINARY) || fabs(value) > MOST_ORDINARY;
}
/* Of moments in scratch. */
INLINE double *plane_data(box moments, int plane) { return (double *)plane_of(moments, plane).data; }

/* moments.c */
box new_moments(worker *w, const dim *extents);
box new_variances(worker *w, const dim *extents, variance_rule rule, fp_type type);
box moment_results(worker *w, const dim *extents, const destination *to, bool target_suits);
moment_lines lines_between(box dst, box src, int axis, int64_t run, variance_rule rule);
/* Gives the lines what any kernel needs of the worker, and returns the kernels for their source. */
const moment_kernels *prepare_lines(worker *w, moment_lines *l, const moment_table *table);
void run_track(worker *w, moment_lines l, track along);
void run_slice(worker *w, moment_lines l, const slice *s);
void merge_moments(worker *w, box total, box other);
/* Turns the first so many moments of scratch, which have no weights, into results. Neither has gaps. */
void finish_some(worker *w, box results, box moments, int64_t count, variance_rule rule);
box variances_of(worker *w, box moments, variance_rule rule, fp_type type);

/* Takes all rows of a pass along the row: `l` has the first, and `rows` leads to the others. */
typedef void moment_rows(worker *w, const pass *p, moment_lines l, loop rows);
box reduce_rows(worker *w, const pass *p, box src, const destination *to, moment_rows *visit);
