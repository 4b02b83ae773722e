/* What the methods share that follow indices: the gradient of maxima, unpooling, and its gradient.
 *
 * The axes are those of whole planes, then the pooled ones in their logical order, then maybe channels. A scatter's
 * tile owns a band of rows of its planes, so it needs no atomics, and takes the values in row-major order, so the
 * result is the same for any bands. Every index is checked where it is used. */
#pragma once

#include "engine/index_blocks.h"
#include "engine/sweeps.h"

#define FEW_IN_PIXELS 64 /* values of a plane that has channels */
#define NUMBERED 65536   /* values that a half float's cell can tell apart */
#define ELSEWHERE 128    /* bytes that take the values of other bands in turn, so that none waits for the one before */

/* One plane's band. Places count pixels from its start. */
typedef struct {
    char *data;
    int64_t start, size, plane, channels, pixel_bytes;
    uint64_t zeroed;
    double spacing; /* cells for each value */
} band;

/* A band's pixels of values: those shared with the band before, its own, and those shared with the one after. */
typedef struct {
    band b;
    box values, indices, result;
    const slice *slices;
    index_blocks blocks; /* these two only within scatter_groups, and where they are needed */
    const uint32_t *channel_of;
    loop value_planes, index_planes, planes;
    int64_t pixels[3];
    range allowed[3];
    fp_type type; /* floats are added, and bits are put */
} scatter_job;

INLINE int64_t values_in_band(const scatter_job *job) {
    return (job->pixels[0] + job->pixels[1] + job->pixels[2]) * job->b.channels;
}

/* Such planes share one plain loop, since their values are too few to pay for blocks. */
INLINE bool is_cleared_plane(const worker *w, const scatter_job *job) {
    const bool are_few = job->b.channels == 1 || values_in_band(job) < FEW_IN_PIXELS;
    return job->b.zeroed && job->b.size == job->b.plane && are_few && !w->plan->state.stray_limit;
}

INLINE const char *indices_of_plane(const scatter_job *job, int64_t plane) {
    return job->indices.data + plane * job->index_planes.src;
}

INLINE bool is_outside(range allowed, int64_t index) {
    return (uint64_t)index - allowed.first >= (uint64_t)(allowed.last - allowed.first);
}

/* The i-th value's cell if `mine` has all bits set. Without a branch, since shared rows go either way by chance. */
INLINE char *own_or_elsewhere(uint64_t mine, char *cells, uint64_t offset, char *elsewhere, uint64_t i) {
    return (char *)((((uintptr_t)cells + offset) & mine) | ((uintptr_t)(elsewhere + i * 8 % ELSEWHERE) & ~mine));
}

_Noreturn void reject(worker *w, const band *b, int64_t index);
box index_planes(worker *w, const slice *slices, side which, loop *planes);
/* The same indices as one box. */
box signed_indices(worker *w, const slice *slices, side which);
scatter_job open_scatter(worker *w, const pass *p, box values, box out, format cells);
box scatter_groups(worker *w, scatter_job job, void (*fill)(worker *, const scatter_job *));

/* Adds a value to a sum, and the rounding error of that to `errors`. */
INLINE void add_compensated(double *sum, double *errors, double value) {
    const double total = *sum + value;
    const double added = total - *sum;
    if (isfinite(total)) *errors += (*sum - (total - added)) + (value - added);
    *sum = total;
}
