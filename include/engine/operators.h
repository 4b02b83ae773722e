/* What the files of _native/operators/ share. An operator's state does all its work, and writes its one output. */
#pragma once

#include "engine/states.h"

static const reduced delivered = {.is_delivered = true};

INLINE const fp_output *asked_of(const worker *w) { return w->plan->outputs->asked; }
INLINE box result_box(worker *w, const slice *slices) { return output_box(w, w->plan->outputs, slices); }

/* squares.c. The state of sums of powers of the source, in that float type. Squares are taken as they are loaded. */
state power_state(const call_facts *f, fp_type acc, bool squares, reduced (*compute)(worker *, slice *));
box sums_of_squares(worker *w, slice *slices, fp_type type);

/* careful_norms.c */
#define CAREFUL_TAP 400 /* the work of one */
typedef double careful_result(worker *w, const slice *slices, const int64_t *output);
careful_result careful_norm, careful_gradient;
void redo_carefully(worker *w, const slice *slices, box results, const double *wanted, careful_result *one);

/* scaled_norms.c */
void rescale_norms(worker *w, slice *slices, box results, const bool *unsafe);
box scaled_norm_gradients(worker *w, slice *slices);
