/* What the methods of quantiles and modes share. They return a box of lower keys, whose twin has the upper ones. */
#pragma once

#include "engine/sweeps.h"
#include "rank_kernels.h"

/* ordinals.c */
box keys_of(worker *w, box values, fp_type key);
ordinals replace_by_ordinals(worker *w, box *keys, bool shared);

/* A block of a tile, within one plane and without dilation, through which windows slide along `axis`. */
typedef struct {
    const slice *slices;
    int axis;
    uint64_t whole;     /* axes that are left to the kernel */
    box src;            /* the block's keys, which its method may replace */
    key_results to;     /* from the block's first result on */
    const dim *results; /* their steps, in elements */
} sliding_block;

/* glides.c */
typedef void glide_visitor(worker *w, const glide *g, void *context);
typedef void block_visitor(worker *w, sliding_block b);
fp_window first_phase(const slice *s);
int sliding_axis(const pass *p, uint64_t axes);
box slide_blocks(worker *w, const pass *p, box src, const destination *to, const int64_t *extents, int axis,
                 block_visitor *visit);
void visit_glides(worker *w, sliding_block b, glide_visitor *visit, void *context);
