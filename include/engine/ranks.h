/* What the methods of quantiles and modes share. They return a box of lower keys, whose twin has the upper ones. */
#pragma once

#include "engine/sweeps.h"
#include "rank_kernels.h"

/* ordinals.c */
box keys_of(worker *w, box values, fp_type key);
ordinals replace_by_ordinals(worker *w, box *keys, bool shared);

/* A block of a tile, within one plane, through which windows slide along `axis`. */
typedef struct {
    const slice *slices;
    int axis;
    uint64_t whole; /* axes that are left to the kernel */
    box src;        /* the block's keys, which its method may replace */
    key_results to; /* from the block's first result on */
    const dim *results;
} sliding_block;

/* glides.c */
typedef void glide_visitor(worker *w, const glide *g, void *context);
box slide_blocks(worker *w, const pass *p, const destination *to, const int64_t *extents, int axis,
                 void (*visit)(worker *, sliding_block));
void visit_glides(worker *w, sliding_block b, glide_visitor *visit, void *context);
