/* The states that statistics share. Each is a file in _native/states/, which chooses the narrowest types that keep it
 * exact or within its error bound, and has the ways from it to a result. */
#pragma once

#include "engine/statistic.h"

/* counts.c */
state count_state(const call_facts *f, bool is_compared);
/* Whether they don't follow from the geometry alone. */
INLINE bool counts_take_a_walk(const worker *w) { return may_miss(w) || !w->call_plan->windows->count_taps; }
/* Each window's valid taps: as 16-, 32- or 64-bit integers, or as floats that are no wider than `widest_float`. */
box valid_counts(worker *w, slice *slices, fp_type widest_float);
/* The valid taps of every window of the tile, or 0 if they may differ. */
INLINE int64_t uniform_count(const worker *w, const slice *slices) {
    const window_kind *const kind = w->call_plan->windows;
    return may_miss(w) || !kind->uniform_taps ? 0 : kind->uniform_taps(w, slices);
}

/* shortfall.c: the one place that decides which windows have too few valid taps, and what becomes of them. */
void plan_shortfall(output_plan *o, const call_facts *f);
/* A byte for each window: 0 if it falls short, else 1. No box if none does. */
box flag_enough(worker *w, const output_plan *o, slice *slices);
/* For an epilogue that divides floats by the counts of valid taps. */
bool can_fill_in_epilogue(const output_plan *o);
void add_fill(epilogue *e, const output_plan *o, fp_type acc);
void keep_apart_from_fill(worker *w, const output_plan *o, slice *slices);
void fill_short_windows(worker *w, const output_plan *o, slice *slices);

/* sums.c. The output's `division` must have its `divide` and `divisor` before its state is chosen. */
state sum_state(output_plan *o, const call_facts *f);
finisher divide_sums;
fallback redo_sums;
bool may_overflow(fp_type data, fp_type acc);
division simplest_division(const fp_mean *asked, const call_facts *f);
map_kernel divider(const worker *w, fp_type quotient, fp_type result);

/* shrunk_sums.c: the fallback of float sums. */
static const reduction valid_sum = {VALUES, OP_SUM, FP_F64, .fetch = valid_values};
/* The sums of what the reduction fetches, scaled down so that none overflows. */
box shrunk_sums(worker *w, reduction unscaled, slice *slices);
/* A copy in float64 at the same scale, for an operator that sums it by itself. */
box shrunk_floats(worker *w, box numbers);
/* Divides such sums `by` what the dividing kernels take, and scales them back. Returns whether all fit the results. */
bool deliver_grown(worker *w, box results, box sums, operands by);

/* limbs.c: sums of integers that a float64 can't hold. */
box reduce_limbs(worker *w, slice *slices);
/* `divisors` are as the dividing kernels take them. */
void divide_limbs(worker *w, const output_plan *o, slice *slices, box limbs, operands divisors, box out);
/* Writes sum / divisor at `p`, rounded once. */
void write_quotient(worker *w, const output_plan *o, char *p, __int128 sum, int64_t divisor);

/* fused_means.c */
void fuse_mean(state_plan *plan, const pass *whole);

/* weighted_sums.c */
state weighted_sum_state(output_plan *o, const call_facts *f);
finisher divide_by_weights;

/* products.c: a sum with the caller's weights, or if it `divides`, a mean. */
state product_state(output_plan *o, const call_facts *f, bool divides);

/* banded_sums.c: their fallback, whose range is that of a product of two float64s. */
#define BANDS 3
typedef enum { TIMES_ONE, TIMES_VALUE, TIMES_WEIGHT } weight_factor;
typedef struct {
    const double *band[BANDS]; /* a sum for each window; NULL for a band without terms */
} banded_sums;
typedef struct {
    double fraction;
    int exponent;
} scaled_number; /* quicker than a `wide`, since subnormal products aren't rare */
/* Each window's sum of its valid weights times that factor. */
banded_sums sum_in_bands(worker *w, slice *slices, weight_factor factor);
scaled_number banded_sum_at(banded_sums sums, int64_t i);

/* extremes.c, for OP_MAX or OP_MIN. Where its index is wanted too, an extreme is taken from the state of that. */
state extreme_state(output_plan *o, const call_facts *f, reduce_op op, bool with_index);

/* argmax.c: an extreme with its index. */
state argmax_state(const call_facts *f, reduce_op op);
finisher deliver_indices, deliver_indexed_values;

/* positions.c: the least or the greatest position of a valid tap. */
state position_state(const call_facts *f, reduce_op op);
finisher gather_elements;

/* moments.c */
state moment_state(output_plan *o, const call_facts *f, bool takes_root);
finisher finish_moments;
/* For a mean of floats beside a variance, whose moments have it. */
state mean_moment_state(output_plan *o, const call_facts *f);

/* single_moments.c */
/* Each of these 64-bit integers, which have no gaps, as the moments of itself. `valid` may be NULL. */
box split_integers(worker *w, const char *valid, box integers);
/* Each element as the moments of itself, with its weight as their count. */
fetcher single_moments;

/* weighted_moments.c. The output has its `variance`. */
state weighted_moment_state(output_plan *o);
#define ORDINARY_WEIGHT_BITS 60 /* ordinary weights lie within so many bits of 1 */

/* banded_moments.c */
fallback redo_weighted_variances;

/* sorted.c */
state sorted_state(output_plan *o, const call_facts *f);
/* Gives the plan what its outputs want of the keys. `room` has a quantile for each. */
void list_order_statistics(state_plan *plan, fp_quantile *room);
box values_of_keys(worker *w, box keys);
fp_type float_between(format values, format result);
void deliver_values(worker *w, box out, box values);
void deliver_keys(worker *w, box out, box keys);

/* quantiles.c */
state quantile_state(output_plan *o, const call_facts *f, const fp_quantile *quantile);
finisher finish_quantile;
