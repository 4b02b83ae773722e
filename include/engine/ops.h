/* The families. Each computes one tile of the result, from the plan's passes and the maps around them. */
#pragma once

#include "engine/method.h"

/* reduce.c: a tile through all of the plan's passes. */
typedef struct reduction reduction;
struct reduction {
    pass_kind kind;
    reduce_op op;
    fp_type acc;
    box (*fetch)(worker *, const reduction *, const slice *); /* the slices' inputs, ready to be reduced */
    void *context;
    double divisor; /* see `destination` */
};

reduction planned_reduction(const worker *w, box (*prepare)(worker *, const reduction *, const slice *));
box fetch_stored(worker *w, const reduction *r, const slice *slices);
box reduce(worker *w, const reduction *r, slice *slices, const box *target);
box reduce_alone(worker *w, const reduction *r, slice *slices);
void merge(worker *w, const reduction *r, const slice *slices, box total, box other);

/* groups.c */
box reduce_groups(worker *w, const reduction *r, slice *slices);
bool may_have_short_group(const worker *w, const slice *slices);
slice *within_groups(worker *w, slice *slices);

/* taps.c */
box tap_counts(worker *w, const slice *slices, fp_divide which, int64_t factor, fp_type t);

/* masks.c */
box flag_nonzero(worker *w, box b);
box mask_flags(worker *w, const slice *slices);
slice *within_masks(worker *w, slice *slices);
INLINE bool is_masked(const worker *w) { return w->plan->reduction.masked && !w->ignores_masks; }

/* masked_ranks.c */
box marked_input(worker *w, const slice *slices);

/* missing.c */
INLINE bool may_miss(const worker *w) {
    return w->plan->reduction.omit_nan || w->plan->reduction.has_nodata || is_masked(w);
}
bool may_fall_short(const worker *w, const slice *slices);
box valid_flags(worker *w, const slice *slices, box data);
box fetch_flags(worker *w, const reduction *r, const slice *slices);
box flag_enough(worker *w, slice *slices);
box fetch_valid(worker *w, const reduction *r, const slice *slices);
box count_valid(worker *w, slice *slices);

/* floats.c */
box float_input(worker *w, fp_slot slot, const slice *slices, side which, fp_type type);
box as_floats(worker *w, box b);
box results_for(worker *w, box out, fp_type type);
box sums_of_squares(worker *w, fp_slot slot, slice *slices, fp_type type);

/* careful_norms.c */
#define CAREFUL_TAP 400 /* the work of one */
typedef double careful_result(worker *w, const slice *slices, const int64_t *output);
careful_result careful_norm, careful_gradient;
void redo_carefully(worker *w, const slice *slices, box results, const double *wanted, careful_result *one);

/* scaled_norms.c */
void rescale_norms(worker *w, slice *slices, box results, const bool *unsafe);
box scaled_norm_gradients(worker *w, slice *slices);

/* sums.c */
void write_quotient(worker *w, fp_type type, char *p, __int128 sum, int64_t divisor);

typedef void family_tile(worker *w, slice *slices);
family_tile extreme_tile, sum_tile, norm_tile, norm_gradient_tile, response_tile, response_gradient_tile, rank_tile,
    variance_tile, short_tile, count_tile, indexed_tile, area_tile, spread_tile, roi_tile, roi_gradient_tile;

/* edges.c */
void set_edges_apart(worker *w, slice *slices, uint64_t axes, family_tile *visit);
uint64_t thin_borders(const worker *w, const slice *slices);
