/* A block of a tile whose inputs are padded, so that all its windows have their taps at the same offsets. */
#pragma once

#include "engine/boxes.h"

/* Neighbouring taps along one axis. The offset of the first is in elements of a block's padded inputs. */
typedef struct {
    ptrdiff_t offset;
    int64_t length;
} tap_run;

typedef struct {
    tap_run *run; /* the longest first */
    int64_t count, taps;
    int axis;
    ptrdiff_t step; /* elements, from one tap of a run to the next */
} tap_runs;

typedef struct {
    const slice *slices;
    box inputs, results;
    const dim *padded;      /* the extents of the inputs with their padding */
    const ptrdiff_t *steps; /* and their steps without gaps, in elements */
    bool has_padding;
    tap_runs runs; /* if there are none, the block has no other fields but its slices and results */
} padded_block;

INLINE int64_t padded_extent(const slice *s) { return (s->count - 1) * s->window->stride + reach_of(lattice_of(s)); }

/* Leaves the runs to the caller. The slices have inputs. */
padded_block new_padded_block(worker *w, const slice *slices, box inputs, box results);
/* The runs of a whole box without dilation: its lines along the row. */
tap_runs runs_of_box(worker *w, const padded_block *block);
/* Writes `real`, which has the extents of the block's inputs, into `padded`, and `bits` around it. */
void pad_inputs(worker *w, const padded_block *block, box padded, box real, uint64_t bits);
/* The element of the padded inputs at which a window starts. */
ptrdiff_t window_start(const worker *w, const padded_block *block, const int64_t *output);
