/* What the methods of variances share. They return a box of means, whose twin is the next plane of their moments: see
 * moment_kernels.h. Given a target, they return finished results of its type instead, in a box without a twin. */
#pragma once

#include "engine/sweeps.h"
#include "moment_kernels.h"

INLINE ptrdiff_t plane_step(box b) { return b.twin ? b.twin - b.data : 0; }

/* moments.c */
box new_moments(worker *w, const dim *extents);
box moment_results(worker *w, const dim *extents, const destination *to, bool target_suits);
moment_lines lines_between(const worker *w, box dst, box src, int axis, int64_t run);
void run_track(worker *w, moment_lines l, track along);
void run_slice(worker *w, moment_lines l, const slice *s);
void combine_moments(worker *w, box dst, box first, const box *second);

/* Takes all rows of a pass along the row: `l` has the first, and `rows` leads to the others. */
typedef void moment_rows(worker *w, const pass *p, moment_lines l, loop rows);
box reduce_rows(worker *w, const pass *p, box src, const destination *to, moment_rows *visit);
