/* The kernels of quantiles and modes, which have a table of their own so that they compile apart from the others.
 *
 * They work on keys: see kernels/keys.h. Their results are planes of keys. Each quantile has two, with the lower and
 * the upper key between which it lies, and the mode has one behind them. A window without a valid tap gives the key of
 * a missing value. */
#pragma once

#include "at_once.h"
#include "kernels.h"
#include "span_list.h"

#define HISTOGRAM_BYTES 1088 /* the most that a column's histograms take */
#define FANOUT_BITS 5        /* each count of an ordinal_set covers 2**5 of those below it */
#define MAX_SET_LEVELS 5
#define WIDE_FACE 8             /* taps, from which a step pays for some work with vectors */
#define WALKED_AT_ONCE 16       /* ordinals, between two looks at whether a walk may end */
#define MOST_LANE_TAPS 0x7fffff /* of a mode in lanes, whose count shares its lane with an ordinal */
#define SORTED_BLOCK 8          /* taps: two such blocks fill the registers */

/* What is taken from each window's sorted keys. */
typedef struct {
    const fp_quantile *quantiles;
    int64_t quantile_count;
    bool has_mode;
} order_statistics;

INLINE int64_t mode_plane(const order_statistics *wanted) { return 2 * wanted->quantile_count; }
INLINE int64_t key_planes(const order_statistics *wanted) { return mode_plane(wanted) + wanted->has_mode; }

/* Where a quantile's lower and upper key stand among so many sorted ones. Neither falls as the count grows. */
typedef struct {
    int64_t lower, upper;
} places;

INLINE places places_of(fp_quantile quantile, int64_t count) {
    const double at = (double)(count - 1) * quantile.q;
    const int64_t lower = (int64_t)at;
    const int64_t upper = lower + ((double)lower < at);
    if (quantile.interpolation == FP_LINEAR || quantile.interpolation == FP_MIDPOINT) return (places){lower, upper};
    const double rest = at - (double)lower;
    const bool nearer_upper = rest > 0.5 || (rest == 0.5 && lower % 2);
    const bool up = quantile.interpolation == FP_NEAREST ? nearer_upper : quantile.interpolation == FP_HIGHER;
    return up ? (places){upper, upper} : (places){lower, lower};
}

/* How a quantile is picked from sorted taps whose count differs from lane to lane. */
typedef struct {
    const places *too_few; /* by place: the most valid taps whose keys stand before it */
    range possible;        /* the places that any window's keys may have */
} picking;

/* What a sweep needs to sort its taps. Its dst is the first plane. */
typedef struct {
    ptrdiff_t plane_step;
    const picking *quantiles;
    int64_t quantile_count;
    bool has_mode;
    bool missing, floats;    /* whether some keys may be missing, and NaN */
    const char *counts;      /* a table of each element's real taps; NULL if all are real */
    const uint16_t *network; /* pairs of blocks of taps to order */
    int64_t comparators;
    char *spare; /* a vector per tap, in whole blocks */
} sorting;

/* Windows of side x side values that all hold as many. The sweep has the taps of a row. */
typedef struct {
    int64_t rows; /* of results: at least 2 */
    int64_t band; /* of those, that a walk goes down: an even number */
    ptrdiff_t src_step, dst_step;
} squares;

/* Where a line of windows puts its keys. */
typedef struct {
    char *data;           /* in the first plane that it writes */
    ptrdiff_t plane_step; /* bytes */
    ptrdiff_t step;       /* elements */
    int size;
} key_results;

/* A window that slides along one axis. At each place on its track it has the same `face` of taps on the other axes. */
typedef struct {
    track along;
    const char *src;
    ptrdiff_t src_step;
    const ptrdiff_t *face; /* offsets */
    int64_t face_taps;
    const span_list *spans; /* unless NULL, these are its windows, and not the track's */
    /* Unless NULL, the window is runs with the track's count of taps, which no end of the track clips. Each tap
     * of the face starts a run, and this has the offset behind that. */
    const ptrdiff_t *run_ends;
    bool has_padding; /* whose ordinal is the count of the others */
    key_results to;
    /* Called at each place and result whose number has none of the mask's bits. It may not return. */
    void (*pause)(void *worker);
    void *worker;
    int64_t pause_mask;
} sliding_window;

/* A block's keys, each replaced by its ordinal in their sorted order: a uint32, or for `mode_lanes` a byte. For modes,
 * equal keys share one. */
typedef struct {
    const int64_t *keys; /* by ordinal. The spare one, behind the last, has the key of a missing value. */
    int64_t count;
    range numbers; /* the ordinals before it are NaN, and those behind it missing */
    int levels;    /* quantiles: of counts above the bit for each ordinal */
    char *memory;  /* zeros: see set_bytes, tournament_bytes and counting_bytes. Lanes need none cleared. */
} ordinals;

INLINE int64_t set_words(int64_t count) { return round_up(count / 64 + 1, 8); }
INLINE int64_t set_bytes(int64_t count) { return 9 * set_words(count) + 4 * MAX_SET_LEVELS; }
INLINE int64_t tournament_leaves(int64_t count) { return (int64_t)2 << (63 - __builtin_clzll(count)); }
INLINE int64_t tournament_bytes(int64_t count) { return 12 * tournament_leaves(count); }

/* For windows that keep a count of each ordinal, which equal keys share. Beyond a few, the ordinals are in groups. */
#define FEW_ORDINALS 512
INLINE int64_t counted_ordinals(int64_t count) {
    return round_up(count + 2, 16) + 16;
} /* with the spare, and a vector */
INLINE int ordinal_group_bits(int64_t count) { return (65 - __builtin_clzll(count | 1)) / 2; }
INLINE int64_t counting_bytes(int64_t count) {
    return 4 * (counted_ordinals(count) + (count >> ordinal_group_bits(count)) + 18);
}

/* Tells which of some neighbouring windows hold an ordinal. If the first of them starts at the element `e`, their flags
 * are those from holders[entries[ordinal] + e] on. An index that is out of range stands for `beyond`. */
typedef struct {
    const char *ordinals;    /* the block's padded ones, from which elements count */
    const uint32_t *entries; /* with WALKED_AT_ONCE more at each end */
    const int8_t *holders;   /* a window's elements backwards, amid zeros: -1 for a tap, else 0 */
    uint32_t beyond;
    int64_t walk_limit; /* ordinals for each window, from which a set is quicker */
} tap_map;

/* What the lines of a block pass on to each other, as a quantile slides in lanes. */
typedef struct {
    int64_t pivot;           /* a guess at a line's first result: that of the line before */
    int64_t walked, allowed; /* ordinals. Each window raises the allowance by the map's limit. */
} walking;

/* Byte keys in columns along a row, whose histograms a sliding window keeps. Each of its places has a row of results.
 */
typedef struct {
    track across;
    ptrdiff_t dst_step; /* elements; the keys of a row have no gaps */
    bool missing;
    char *memory; /* HISTOGRAM_BYTES for each column */
    const order_statistics *wanted;
} columns_of_keys;

/* The keys of a list that are below a pivot, and those up to it. */
typedef struct {
    int64_t below, up_to;
} key_counts;

struct rank_table {
    key_counts (*count_keys[FP_TYPES])(const char *keys, int64_t count, int64_t pivot);
    /* Copies the keys from the least to the greatest. `dst` may be the list. */
    void (*keep_keys[FP_TYPES])(char *dst, const char *keys, int64_t count, int64_t least, int64_t greatest);
    void (*sort[FP_TYPES])(const sweep *, const sorting *);          /* by key */
    bool (*median_square[FP_TYPES])(const sweep *, const squares *); /* by value; returns whether it met NaN */
    void (*slide_set)(const sliding_window *, const ordinals *, fp_quantile);
    bool (*quantile_lanes)(const sliding_window *, const ordinals *, const tap_map *, fp_quantile, walking *);
    /* Three ways to modes. The last one's memory is two vectors for each run. */
    void (*slide_tournament)(const sliding_window *, const ordinals *);
    void (*slide_counts)(const sliding_window *, const ordinals *);
    void (*mode_lanes)(const sliding_window *, const ordinals *);
    void (*slide_histogram[FP_TYPES])(const sliding_window *, const columns_of_keys *); /* by the type that counts */
    map_kernel interpolate;
};
