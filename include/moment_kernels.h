/* The kernels of variances, which have a table of their own so that they compile apart from the others.
 *
 * Passes hand on *moments*: planes of float64, with the mean of a window's valid taps, the sum of their squared
 * distances from it, and their count. Where the mean's rounding would cost a result digits, a fourth has its
 * *residual*: the exact mean less the stored one. Without a valid tap all are 0.
 *
 * With weights the count is their sum, and a fifth plane has their *pairs*: the sum of the products of each two. A
 * divisor that comes from those doesn't cancel where one weight outweighs the rest. */
#pragma once

#include "kernels.h"
#include "span_list.h"

enum { MEAN_PLANE, SQUARES_PLANE, COUNT_PLANE, RESIDUAL_PLANE, PAIRS_PLANE };
#define MOMENT_PLANES 3 /* without residuals */
#define WEIGHTED_PLANES 5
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
    char *heads;                   /* for each of those, `head_vectors` vectors or short runs; and one vector more */
    void (*look_up)(void *worker); /* is called now and then within a very long window, and may not return */
    void *worker;
    bool *has_doubts; /* is set at a mean that isn't finite */
} moment_lines;

/* The same taps for each element of a run of whole vectors. If it `extends` them, dst's moments are one more. */
typedef struct {
    const ptrdiff_t *offsets;
    int count;
    bool extends;
} listed_taps;

/* What a kernel's taps are. Weighted ones are moments too, and never give finished results. */
typedef enum { VALUE_TAPS, MOMENT_TAPS, WEIGHTED_TAPS } tap_kind;

INLINE tap_kind kind_of_taps(int planes) {
    return planes == WEIGHTED_PLANES ? WEIGHTED_TAPS : planes >= MOMENT_PLANES ? MOMENT_TAPS : VALUE_TAPS;
}
INLINE int head_vectors(tap_kind kind) { return kind == WEIGHTED_TAPS ? 5 : 4; }

/* Only the first takes its windows from the lines' track. */
typedef struct {
    void (*of_track)(const moment_lines *);
    void (*of_taps)(const moment_lines *, const listed_taps *);
    void (*of_spans)(const moment_lines *, const span_list *);
} moment_kernels;

struct moment_table {
    moment_kernels of_values[FORMATS], of_moments, of_weighted;
    /* For each element of a run, whose one tap is moments. */
    void (*merge)(const moment_lines *), (*merge_weighted)(const moment_lines *), (*finish)(const moment_lines *);
    bool (*has_extremes)(const char *values, int64_t count); /* finite float64s, not 0, that aren't ordinary */
};
