/* The kernels of quantiles and modes, which have a table of their own so that they compile apart from the others.
 *
 * They work on keys: see kernels/keys.h. A window gives a lower and an upper key: those between which its quantile
 * lies, or its mode twice. With too few valid taps it gives a lower key above the upper one. */
#pragma once

#include "kernels.h"

/* The lower key of a window with too few taps, whose upper key is 0. It is 2 in every float type. */
#define SHORT_KEY(key) (sign_bit(key) >> 1)
#define HISTOGRAM_BYTES 1088 /* the most that a column's histograms take */
#define FANOUT_BITS 5        /* each count of an ordinal_set covers 2**5 of those below it */
#define MAX_SET_LEVELS 5
/* A cautious CPU holds each load until all earlier stores have their addresses. So loops whose stores go where a load
 * says make so many of those loads at once. */
#define AT_ONCE 8

/* Where the lower and the upper key stand among so many sorted ones. Neither falls as the count grows. */
typedef struct {
    int64_t lower, upper;
} places;

INLINE places places_of(const fp_reduction *r, int64_t count) {
    const double at = (double)(count - 1) * r->quantile;
    const int64_t lower = (int64_t)at, upper = lower + ((double)lower < at);
    if (r->interpolation == FP_LINEAR || r->interpolation == FP_MIDPOINT) return (places){lower, upper};
    const double rest = at - (double)lower;
    const bool up =
        r->interpolation == FP_NEAREST ? rest > 0.5 || (rest == 0.5 && lower % 2) : r->interpolation == FP_HIGHER;
    return up ? (places){upper, upper} : (places){lower, lower};
}

/* What a sweep needs to sort its taps. */
typedef struct {
    char *upper, *valid; /* laid out as the sweep's dst. `valid` gets the counts of valid taps, unless it is NULL. */
    bool mode, missing, floats;
    int64_t min_count;
    const char *counts;      /* a table of each element's real taps; NULL if all are real */
    const places *too_few;   /* by place: the most valid taps whose keys stand before it */
    range wanted;            /* the places that any window's keys may have */
    const uint16_t *network; /* pairs of taps to order, filled up to a multiple of AT_ONCE with pairs of one tap */
    int64_t comparators;
    char *spare; /* a vector per tap */
} sorting;

/* Windows of side x side values that all hold as many. The sweep has the taps of a row. */
typedef struct {
    int64_t rows; /* of results: at least 2 */
    ptrdiff_t src_step, dst_step;
} squares;

/* Where a line of windows puts its keys. `valid` has a count for each, laid out alike but for its size, or is NULL. */
typedef struct {
    char *lower, *upper;
    int64_t *valid;
    ptrdiff_t step; /* elements */
    int size;
} key_results;

/* A window that slides along one axis. At each place on its track it has the same `face` of taps on the other axes. */
typedef struct {
    track along;
    const char *src;
    ptrdiff_t src_step;
    const ptrdiff_t *face; /* offsets */
    int64_t face_taps;
    key_results to;
    const fp_reduction *reduction;
    /* Called at each place and result whose number has none of the mask's bits. It may not return. */
    void (*pause)(void *worker);
    void *worker;
    int64_t pause_mask;
} glide;

/* A block's keys, each replaced by its uint32 ordinal in their sorted order. For modes, equal keys share one. */
typedef struct {
    const int64_t *keys; /* by ordinal */
    int64_t count;
    range numbers; /* the ordinals before it are NaN, and those behind it missing */
    int levels;    /* quantiles: of counts above the bit for each ordinal */
    char *state;   /* zeros: see set_bytes and tournament_bytes */
} ordinals;

INLINE int64_t set_words(int64_t count) { return round_up(count / 64 + 1, 8); }
INLINE int64_t set_bytes(int64_t count) { return 9 * set_words(count) + 4 * MAX_SET_LEVELS; }
INLINE int64_t tournament_leaves(int64_t count) { return (int64_t)2 << (63 - __builtin_clzll(count)); }
INLINE int64_t tournament_bytes(int64_t count) { return 12 * tournament_leaves(count); }

/* Byte keys in columns along a row, whose histograms a glide keeps. Each of its places then has a row of results. */
typedef struct {
    track across;
    ptrdiff_t dst_step; /* elements; the keys of a row have no gaps */
    bool missing;
    char *state; /* HISTOGRAM_BYTES for each column */
} columns_of_keys;

struct rank_table {
    void (*sort[FP_TYPES])(const sweep *, const sorting *);          /* by key */
    bool (*median_square[FP_TYPES])(const sweep *, const squares *); /* by value; returns whether it met NaN */
    void (*slide_set)(const glide *, const ordinals *);              /* quantiles */
    void (*slide_tournament)(const glide *, const ordinals *);       /* modes */
    void (*slide_histogram[FP_TYPES])(const glide *, const columns_of_keys *); /* by the type that counts */
    map_kernel interpolate;
};
