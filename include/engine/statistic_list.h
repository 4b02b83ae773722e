/* The names of all that an output can be. Each has a record, NAME_statistic. */
#pragma once

// clang-format off
/* Each is a file in _native/statistics/. */
#define STATISTICS(F) \
    F(sum) F(mean) F(max) F(min) F(var) F(std) F(median) F(quantile) F(mode) \
    F(count) F(first) F(last) F(argmin) F(argmax) \
    F(falls_short) F(subtotal) F(centre) F(centre_residual) F(first_position) F(last_position)
/* These are in _native/operators/, and each serves one kind of window. */
#define OPERATORS(F) \
    F(mean_gradient) F(max_gradient) F(unpool) F(unpool_gradient) F(group_gradient) \
    F(lp_norm) F(lp_norm_gradient) F(lp_peak_gradient) F(lp_gradient_by_peaks) \
    F(lp_peak_fraction) F(lp_peak_exponent) \
    F(response_norm) F(response_norm_gradient) \
    F(roi_pool) F(roi_align) F(roi_align_max) F(roi_pool_gradient) F(roi_align_gradient)
// clang-format on
