/* A scatter takes a plane's indices in blocks, whose windows all lie alike but for a shift. */
#pragma once

#include "engine/tile.h"
#include "region_kernels.h"

/* A whole block has `height` places of one axis, with `behind` indices at each. */
typedef struct {
    const slice *slices;
    const dim *extents;
    int index_size;
    int axis;
    int64_t height, behind;
    /* Only where the state has a `stray_limit`. */
    const uint32_t *corners; /* of a block's windows, from that of its first */
    tap_offsets offsets;
} index_blocks;

/* A walk through the blocks of some of a plane's rows. It has ended when `run` is empty. */
typedef struct {
    index_run run;
    int64_t first, end; /* of the plane's indices: where the block starts, and where the walk ends */
    int64_t *at;        /* the block's first coordinates */
} block_walk;

/* index_blocks.c. `indices` are those of the slices' inputs, and have no gaps within a plane. */
index_blocks cut_into_blocks(worker *w, const slice *slices, box indices);
/* The range holds whole places of the first pooled axis. `at` is room for coordinates. */
block_walk first_block(const worker *w, const index_blocks *blocks, const char *plane, range indices, int64_t *at);
void next_block(const worker *w, const index_blocks *blocks, block_walk *walk);
/* If the blocks have corners, fails with FP_STRAY_INDEX at one among those indices. */
void look_for_strays(worker *w, const index_blocks *blocks, const char *plane, range indices);

/* strays.c */
tap_offsets list_tap_offsets(worker *w);
const uint32_t *list_corners(worker *w, const index_blocks *blocks);
uint32_t corner_at(const worker *w, const index_blocks *blocks, const int64_t *at);
/* Where no stray is found, the values that meet in a cell are at most the product of this over the pooled axes, for
 * each 2**32 places of a plane. */
double most_unnoticed(const fp_window *v);
