/* What the files of _native/operators/ share. An operator's state does all its work, and writes its one output. */
#pragma once

#include "engine/states.h"

static const reduced delivered = {.is_delivered = true};

INLINE const fp_output *asked_of(const worker *w) { return w->plan->outputs->asked; }
INLINE box result_box(worker *w, const slice *slices) { return output_box(w, w->plan->outputs, slices); }

/* squares.c. The state of sums of powers of the source, in that float type. Squares are taken as they are loaded. */
state power_state(const call_facts *f, fp_type acc, bool squares, reduced (*compute)(worker *, slice *));
box sums_of_squares(worker *w, slice *slices, fp_type type);

/* For a gradient's tile: the forward windows that hold its results. */
INLINE slice *windows_holding(worker *w, const slice *slices) {
    slice *const around = TAKE(w, slice, w->rank);
    FOR_AXES (a, w) {
        around[a] = (slice){.window = &w->plan->axis[a].forward};
        aim(&around[a], slices[a].low, slices[a].high - slices[a].low);
    }
    return around;
}

/* careful.c */
#define CAREFUL_TAP 400 /* the work of one */
typedef double careful_result(worker *w, const slice *slices, const int64_t *output, void *context);
/* Writes the results for which `wanted` isn't 0, in row-major order; or all, if it is NULL. */
void redo_carefully(worker *w, const slice *slices, box results, const double *wanted, careful_result *one,
                    void *context);

/* careful_norms.c */
careful_result careful_norm, careful_peak_gradient, careful_peak_fraction, careful_peak_exponent, careful_gradient;

/* careful_responses.c */
typedef void careful_results(worker *w, const slice *slices, box results, const double *wanted);
careful_results redo_responses, redo_response_gradients;

/* scaled_norms.c */
void rescale_norms(worker *w, slice *slices, box results, const bool *unsafe);
box scaled_peak_gradients(worker *w, slice *slices);
box scaled_norm_gradients(worker *w, slice *slices);
