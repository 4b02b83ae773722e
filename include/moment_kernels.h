/* The kernels of variances, which have a table of their own so that they compile apart from the others.
 *
 * Passes hand on *moments*: planes of float64, with the mean of a window's valid taps, the sum of their squared
 * distances from it, and their count. Where the mean's rounding would cost a result digits, a fourth has its
 * *residual*: the exact mean less the stored one. Without a valid tap all are 0. */
#pragma once

#include "kernels.h"

enum { MEAN_PLANE, SQUARES_PLANE, COUNT_PLANE, RESIDUAL_PLANE };
#define MOMENT_PLANES 3 /* without residuals */
#define HEAD_VECTORS 4
/* Between these magnitudes, the squares of distances neither overflow nor lose bits that matter. */
#define LEAST_ORDINARY 0x1p-400
#define MOST_ORDINARY 0x1p440

/* How moments become a result. It is NaN unless the count is above `ddof`. */
typedef struct {
    double ddof;
    bool takes_root; /* which gives the deviation */
    bool gives_mean; /* in a second plane of results: NaN without a valid tap, and not finite if a tap is extreme */
} variance_rule;

/* The windows of a track, for each element of a run. Steps are in bytes. The source of a short run is read as a whole
 * vector, but nothing is written past its results. dst may be a tap, if the run is a whole number of vectors. */
typedef struct {
    track along;
    const char *src;
    char *dst;
    ptrdiff_t src_step, dst_step;
    ptrdiff_t src_plane, dst_plane; /* from one plane to the next */
    int src_planes, dst_planes;     /* fewer than MOMENT_PLANES are values, or finished results */
    format source, result;          /* where NaN is loaded as 0, it is missing */
    int64_t run;
    /* For two planes: the bytes from `dst` to where its results are copied afterwards, which is fetched meanwhile. */
    uintptr_t to_home[2];
    variance_rule rule;            /* of finished results */
    int64_t block;                 /* the most windows that may share a pivot */
    char *heads;                   /* for each of those, HEAD_VECTORS vectors or short runs; and one vector more */
    void (*look_up)(void *worker); /* is called now and then within a very long window, and may not return */
    void *worker;
    bool *has_doubts; /* is set at a mean that isn't finite */
} moment_lines;

struct moment_table {
    void (*of_values[FORMATS])(const moment_lines *);
    void (*of_moments)(const moment_lines *);
    bool (*has_extremes)(const char *values, int64_t count); /* finite float64s, not 0, that aren't ordinary */
};
