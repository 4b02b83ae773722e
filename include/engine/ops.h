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

/* missing.c */
box fetch_valid(worker *w, const reduction *r, const slice *slices);
box count_valid(worker *w, slice *slices);
void deliver_filled(worker *w, box out, box values, box flags);

/* sums.c */
void write_quotient(worker *w, fp_type type, char *p, __int128 sum, int64_t divisor);

typedef void family_tile(worker *w, slice *slices);
family_tile extreme_tile, sum_tile, norm_tile, norm_gradient_tile, response_tile, response_gradient_tile, median_tile,
    indexed_tile;
