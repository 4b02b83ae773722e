/* The positions of a tile's inputs: their row-major indices within the pooled axes, with their borders. */
#include "engine/tile.h"

/* Each of `count` blocks is the first one plus so many steps. */
INLINE void repeat_block(int size, char *positions, int64_t block, int64_t count, int64_t step) {
    const char *restrict const first = positions;
    for (int64_t o = 1; o < count; o++) {
        char *restrict const next = positions + o * block * size;
        for (int64_t i = 0; i < block; i++)
            write_bits(size, next + i * size, read_bits(size, first + i * size) + o * step);
    }
}

box positions_of(worker *w, const slice *slices, fp_type type) {
    const int size = size_of(type);
    const box positions = new_box(w, dims_of(w, slices, INPUTS), type);
    int64_t first = 0;
    FOR_AXES (a, w) first += slices[a].low * w->plan->axis[a].weight;
    write_bits(size, positions.data, first);
    int64_t block = 1;
    for (int a = w->rank - 1; a >= 0; a--) {
        const int64_t count = positions.dim[a].extent;
        const int64_t weight = w->plan->axis[a].weight;
        if (block == 1) /* as a constant, so that this loop is vectorised too */
            WITH_SIZE(size, repeat_block, positions.data, 1, count, weight);
        else
            WITH_SIZE(size, repeat_block, positions.data, block, count, weight);
        block *= count;
    }
    spend(w, block / 4);
    return positions;
}
