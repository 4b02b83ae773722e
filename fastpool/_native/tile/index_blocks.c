/* Cuts a plane's indices into blocks, and walks them. */
#include "engine/index_blocks.h"

#define MOST_INDICES 768 /* of a block: the cells that are cleared for it should stay in L1 */

/* Whole groups if it can, since the rest of a block goes one value at a time. */
static int64_t height_of_blocks(int64_t extent, int64_t behind) {
    const int64_t most = MOST_INDICES / behind;
    if (extent <= most) return extent;
    for (int64_t height = most; 2 * height > most; height--)
        if (height * behind % INDEX_GROUP == 0) return height;
    return most;
}

index_blocks cut_into_blocks(worker *w, const slice *slices, box indices) {
    index_blocks blocks = {slices, indices.dim, size_of(indices.type), w->rank - 1, .behind = 1};
    while (blocks.axis > first_of(w->plan->pooled) && blocks.behind * indices.dim[blocks.axis].extent <= MOST_INDICES)
        blocks.behind *= indices.dim[blocks.axis--].extent;
    blocks.height = height_of_blocks(indices.dim[blocks.axis].extent, blocks.behind);
    if (w->plan->state.stray_limit) {
        blocks.corners = list_corners(w, &blocks);
        blocks.offsets = list_tap_offsets(w);
    }
    return blocks;
}

static void open_block(const worker *w, const index_blocks *blocks, block_walk *walk) {
    const int64_t height = min(blocks->height, blocks->extents[blocks->axis].extent - walk->at[blocks->axis]);
    walk->run.count = min(height * blocks->behind, walk->end - walk->first);
    if (blocks->corners && walk->run.count) walk->run.first_corner = corner_at(w, blocks, walk->at);
}

block_walk first_block(const worker *w, const index_blocks *blocks, const char *plane, range indices, int64_t *at) {
    const int outermost = first_of(w->plan->pooled);
    FOR_AXES (a, w) at[a] = 0;
    if (indices.first) at[outermost] = indices.first / volume(w, blocks->extents, outermost + 1);
    const index_run run = {plane + indices.first * blocks->index_size, .size = blocks->index_size,
                           .corners = blocks->corners, .offsets = blocks->offsets};
    block_walk walk = {run, indices.first, indices.last, at};
    open_block(w, blocks, &walk);
    return walk;
}

void next_block(const worker *w, const index_blocks *blocks, block_walk *walk) {
    walk->first += walk->run.count;
    walk->run.data += walk->run.count * blocks->index_size;
    walk->at[blocks->axis] += blocks->height;
    if (walk->at[blocks->axis] >= blocks->extents[blocks->axis].extent) {
        walk->at[blocks->axis] = 0;
        advance(walk->at, blocks->extents, blocks->axis);
    }
    open_block(w, blocks, walk);
}

void look_for_strays(worker *w, const index_blocks *blocks, const char *plane, range indices) {
    if (!blocks->corners) return;
    int64_t at[w->rank];
    for (block_walk walk = first_block(w, blocks, plane, indices, at); walk.run.count; next_block(w, blocks, &walk))
        if (!w->kernels->regions->are_taps(&walk.run, 0)) fail(w, FP_STRAY_INDEX, 0);
}
