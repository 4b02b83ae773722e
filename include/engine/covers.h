/* Which windows cover each cell of a scatter's tile, as offsets among the values of a plane.
 *
 * An offset past the end of an inner axis just lands on a window at the other end of a neighbouring row. That one's
 * index names another cell, so no axis needs padding; only the plane does. */
#pragma once

#include "engine/sweeps.h"
#include "region_kernels.h"

/* One pooled axis of a tile. Its window o has the taps o * stride + j * dilation - lead, among the tile's cells. */
typedef struct {
    const fp_window *v;
    int64_t cells, windows, lead;
} covering;

INLINE covering covering_of(const pass *p, int a) {
    const fp_window *const v = &p->plan->axis[a].forward;
    const slice *const s = &p->slices[a];
    return (covering){v, s->count, s->high - s->low, v->before + s->first - s->low * v->stride};
}

/* All pooled axes but the first. */
INLINE uint64_t inner_axes(const pass *p) { return p->axes & (p->axes - 1); }

/* covers.c. A slab is a plane's cells at `height` places of the first pooled axis, from a multiple of its stride on.
 * Its offsets count from the first value of the window that has that multiple's number. */

/* The values from one window of an axis to the next. */
int64_t values_behind(const pass *p, int axis);
/* Bounds on the offsets that a slab's cells look at, in values. */
range reach_of_slab(const pass *p, int64_t height);

typedef struct {
    int64_t cells, stride;
    int64_t index_step;
    ptrdiff_t window_step;
    int64_t cover_step; /* from one phase of the stride to the next */
} slab_axis;

/* What serves all slabs of a tile. */
typedef struct {
    int64_t (*kernel)(const matching *);
    slab_axis *axes;         /* the pooled ones */
    const slab_axis *within; /* the row if lines run along it, and else the end of the axes */
    const cover *covers;     /* one for each combination of the axes' phases, in row-major order */
    line_kind kind;
    int64_t channels;
} slab_walk;

slab_walk new_slab_walk(worker *w, const pass *p);
/* Fills a slab, of which `first` has the cells, the staged arrays and the first index. Returns the count of values that
 * found their cell. */
int64_t match_slab(slab_walk *walk, int64_t height, matching first);
