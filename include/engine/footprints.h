/* What the walks over a footprint share. Its windows are the regular ones of its bounding box. */
#pragma once

#include "engine/padded_blocks.h"
#include "engine/tile.h"

/* footprint_cells.c: the footprint's geometry. */

/* The runs that some window of the slices has among their inputs. `steps` are those of the padded inputs. */
tap_runs list_tap_runs(worker *w, const slice *slices, const ptrdiff_t *steps);
box count_footprint_taps(worker *w, const slice *slices, fp_type type);
int64_t fewest_footprint_taps(worker *w, const slice *slices);

/* footprint_blocks.c: a tile in padded blocks. */

typedef void footprint_visitor(worker *w, const padded_block *block, const void *job);
/* Unless NULL, `most_outputs` limits a block along each axis. */
void visit_footprint_blocks(worker *w, const slice *slices, box inputs, box results, const int64_t *most_outputs,
                            footprint_visitor *visit, const void *job);

/* A band: some of a block's windows, taken as one flat run with a window at every element, wanted or not. */
typedef struct {
    ptrdiff_t first;   /* the element of the padded inputs at which its first window starts */
    int64_t count;     /* windows in the flat run */
    const int64_t *at; /* its first output in the block */
    const dim *dim;    /* its outputs, and their steps in the flat run, in elements */
} flat_band;

typedef void band_visitor(worker *w, const padded_block *block, flat_band band, const void *job);
/* Bands have about so many windows. */
void visit_bands(worker *w, const padded_block *block, int64_t windows, band_visitor *visit, const void *job);
/* The band's outputs within a flat run, and within a box that has all of the block's. */
box outputs_in_run(worker *w, flat_band band, box run);
box outputs_in_block(worker *w, flat_band band, box outputs);

/* footprint_merges.c and footprint_ranks.c: the walks. */
box merge_footprints(worker *w, const reduction *r, const slice *slices, const destination *to, bool partial);
box rank_footprints(worker *w, const slice *slices, box elements);
