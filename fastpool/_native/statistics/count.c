/* The count of valid taps. */
#include "engine/states.h"

static void finish(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)o;
    (void)state;
    const box counts = valid_counts(w, slices, FP_F64);
    deliver(w, out, is_float(counts.type) ? converted(w, counts, FP_F64) : counts);
}

STATISTIC(count, .facts.result = FP_GIVES_COUNT, .facts.allows_empty = true, .finish = finish);
