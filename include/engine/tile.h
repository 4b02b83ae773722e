/* What statistics do with a tile: fetch its valid inputs, and reduce them over whatever kind of window the call has. */
#pragma once

#include "engine/window_kind.h"

/* validity.c: the one place that knows which taps are missing. Each function gives a box of the slices' inputs. */

INLINE bool is_masked(const worker *w) { return w->plan->masked && !w->ignores_masks; }
/* Whether a tap of the current tile may be missing. */
INLINE bool may_miss(const worker *w) { return skips_values(w->plan->missing) || is_masked(w); }

/* The elements, with the neutral value of the reduction's `op` in place of missing ones. */
fetcher valid_values;
/* A byte for each: 0 if it is missing, else 1. Only for a tile that `may_miss`. */
fetcher valid_flags;
/* `values`, which were made from the elements, with `bits` in place of the missing ones. */
box replace_missing(worker *w, const slice *slices, box elements, box values, uint64_t bits);
/* The elements `as_floats`, in a format whose NaN is missing if any is. An infinity then stands for a NaN that isn't.
 */
box valid_floats(worker *w, const slice *slices, box elements);
/* Floats with an infinity in place of each NaN. */
box with_infinite_nans(worker *w, box floats);
/* For what knows only missing values. Gives the values such a one where their flag is 0, and the worker a plan that
 * says which, until it enters another state. They may be widened for that. */
box marked_values(worker *w, box values, box flags);

/* stored_weights.c */
/* The slices' weights in their own type, with one element along the axes where they are broadcast. */
box stored_weights(worker *w, const slice *slices);
/* Whether some weight has a forbidden sign, or a magnitude whose bits are the limit's or more. They have no gaps. */
bool has_weight_from(const worker *w, box weights, uint64_t limit);
/* A byte for each of the slices' inputs: 0 if its weight is, else 1. The flags may be broadcast. */
box weight_flags(worker *w, const slice *slices);

/* element_weights.c. The two fetchers give floats of the reduction's type, and 0 for a missing element. */
fetcher weighted_values, valid_weights;
#define SHORTEST_LINE 32 /* elements that fill any vector, and pay for a turn of the multiplying kernel's loop */
typedef struct {
    box products, weights;
} weighted_sums;
/* Their sums along one axis, in the same sweep. Its windows aren't clipped, and a line's elements lie behind it. */
weighted_sums weigh_rows(worker *w, const slice *slices, int axis, bool sums_weights);
/* The `fetch_factors` of `weighted_values`. */
fetcher weights_of_rows;
/* Fails if a window of the tile, or of the current part, has a valid tap with a bad weight. */
void refuse_bad_weights(worker *w, const slice *slices);

/* positions.c */
box positions_of(worker *w, const slice *slices, fp_type type);

/* masks.c */
box mask_flags(worker *w, const slice *slices);
slice *within_masks(worker *w, slice *slices);

/* reduce.c */

/* That of the current state. */
reduction planned_reduction(const worker *w);
/* A state for each of the slices' outputs. It is in the destination's target, and finished, only if it has the target's
 * data. While the worker is `only_reducing`, it is that of a part, and is kept for the stage that merges. */
box reduce(worker *w, const reduction *r, slice *slices, const destination *to);
/* The same by this thread alone, in any stage: for a second look at a tile. */
box reduce_alone(worker *w, const reduction *r, slice *slices);
/* A box over the outputs of `slices`. */
typedef struct {
    box whole;
    const slice *slices;
} held;
box part_of_held(worker *w, held h, const slice *slices, side which);
/* Its context is a `held`. */
fetcher fetch_held;
/* Narrows the slices' inputs to the part that the worker is reducing. */
void confine_to_part(const worker *w, slice *slices);
/* A copy in scratch of the current state's plan and its axes, to be changed and entered. */
state_plan *copy_state_plan(worker *w);
/* Reduces the current state with the output as its target, for a state whose value is that output's result. */
reduced reduce_into(worker *w, const reduction *r, slice *slices, box out);

/* epilogues.c */
INLINE bool may_finish(const worker *w) { return w->plan->has_epilogue && w->call->stage == FP_WHOLE_TILES; }
/* Reduces the current state, and delivers its sole output unless this tile's last pass can't. */
reduced reduce_and_finish(worker *w, const reduction *r, slice *slices, ending how);

/* fallbacks.c */

/* Reduces the tile to another state than the planned one, by this thread alone. `context` is for its `enter`. */
box reduce_fallback(worker *w, const state *s, void *context, slice *slices);
/* Replaces the output's infinities and NaNs by what its `redo` gives. */
void redo_nonfinite(worker *w, const output_plan *o, slice *slices);

/* partials.c: the states of some of each window's taps. */
box new_states(worker *w, const reduction *r, const slice *slices);
box new_states_like(worker *w, const reduction *r, const dim *extents);
/* The destination's target, if the states are its results as they are; else new ones. */
box states_in(worker *w, const reduction *r, const slice *slices, const destination *to);
box empty_states(worker *w, const reduction *r, const slice *slices);
void copy_states(worker *w, const reduction *r, box dst, box src);
void merge(worker *w, const reduction *r, const slice *slices, box total, box other);

/* floats.c */
box float_input(worker *w, fp_input input, const slice *slices, side which, fp_type type);
/* The same, but half floats stay as they are for kernels of float32, which convert them as they load and store. */
box loadable_input(worker *w, fp_input input, const slice *slices, side which, fp_type type);
INLINE bool is_loadable(format stored, fp_type type) {
    return stored == (format)type || (is_half(stored) && type == FP_F32);
}
box as_floats(worker *w, box b);
/* A copy without gaps that may be changed, as float32 or float64. */
box new_floats(worker *w, box b, fp_type type);
box results_for(worker *w, box out, fp_type type);

/* taps.c. Each window's taps, real or padded, times `factor`, as floats or FP_I16. They are broadcast where they can
 * be. In a gradient the forward windows count, along the inputs. */
box tap_counts(worker *w, const slice *slices, fp_divide which, int64_t factor, fp_type t);
/* Their reciprocals as an epilogue takes them, laid out as those of FP_I16. */
box tap_reciprocals(worker *w, const slice *slices, fp_divide which, int64_t factor);

/* edges.c */
void set_edges_apart(worker *w, slice *slices, uint64_t axes, region_visitor *visit);
uint64_t thin_borders(const worker *w, const slice *slices);
