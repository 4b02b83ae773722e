/* Results that are computed one at a time: the operators' last resort, which serves any data. */
#pragma once

#include "engine/operators.h"
#include "engine/wide_floats.h"

/* careful.c */
real element_of(worker *w, box b, const int64_t *at);

/* The sum of some magnitudes to a power, as largest ** power * ratios. */
typedef struct {
    real largest; /* NaN if any is */
    real ratios;  /* 1 if the largest is 0 or isn't finite */
} power_sum;

/* Of the data in the window of one of the slices' outputs. */
power_sum sum_of_powers(worker *w, const slice *slices, const int64_t *output, double power);
