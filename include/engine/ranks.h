/* What the methods of quantiles and modes share. They return the planes of keys that rank_kernels.h describes. */
#pragma once

#include "engine/sweeps.h"

/* ordinals.c */
INLINE map_settings key_settings_of(const state_plan *plan) {
    return (map_settings){.keys = {plan->missing, .merges_zeros = plan->wanted.has_mode}};
}

/* A block's keys in their order. An item has the place that one came from, in its low half. */
typedef struct {
    int64_t *keys;
    uint64_t *items;
    int64_t count;
} sorted_keys;

box keys_of(worker *w, box values, fp_type key);
sorted_keys sort_keys(worker *w, box keys);
ordinals number_keys(worker *w, sorted_keys sorted, bool shared, box *keys);

/* A block of a tile, within one plane and without dilation, through which windows slide along `axis`. */
typedef struct {
    const slice *slices;
    int axis;
    uint64_t whole;     /* axes that are left to the kernel */
    box src;            /* the block's keys, which its method may replace */
    key_results to;     /* from the block's first result on */
    const dim *results; /* their steps, in elements */
} sliding_block;

/* sliding.c */
typedef void sliding_visitor(worker *w, const sliding_window *g, void *context);
typedef void block_visitor(worker *w, sliding_block b);
fp_window first_phase(const slice *s);
int sliding_axis(const pass *p, uint64_t axes);
box slide_blocks(worker *w, const pass *p, box src, const int64_t *extents, int axis, block_visitor *visit);
void visit_lines(worker *w, sliding_block b, sliding_visitor *visit, void *context);
