/* The kernels of regions that aren't sliding windows, which have a table of their own so that they compile apart from
 * the others. Steps are in bytes. */
#pragma once

#include "kernels.h"

#define STREAK_CHAIN 128 /* rows of a streak that are combined before they reach their cell */

/* Neighbouring rows of one group. */
typedef struct {
    int64_t group;
    int32_t first;
    uint32_t count : 31;
    uint32_t settles : 1; /* whether a float sum is then set aside, which keeps its error from growing */
} streak;

/* Gives each id a bit in `starts` that says whether it differs from the one before, and a bit in `owned` that says
 * whether, without a sign, it lies from `first` to first + reach. The first id starts a streak, and so does the place
 * behind the last, which isn't owned. Reads nothing but the ids. */
typedef struct {
    const char *ids;
    int64_t count;
    uint64_t first, reach;
    uint64_t *starts, *owned;
} marking;

/* Streaks that are combined into their groups' cells, in order. A pixel of one element has a cell of one element, and
 * rows without gaps. Other cells are whole vectors. Rows are read as far as that, or a vector past their streak. */
typedef struct {
    char *cells;
    char *settled; /* of float sums, laid out as the cells: what they have set aside */
    char *indices; /* of maxima with their indices, laid out as the cells; they start as -1 */
    const char *src;
    ptrdiff_t cell_step, row_step;
    int64_t pixel, first_index;
    const streak *streaks;
    int64_t count;
} grouping;

typedef struct {
    double weight;
    float narrow_weight;
    int32_t place;
} weighted_tap;

/* Window o has the taps from ends[o - 1], or from the first, up to ends[o]. */
typedef struct {
    weighted_tap *taps;
    int64_t *ends, count;
} weighted_windows;

/* The same windows on each line, for each element of a run. */
typedef struct {
    char *dst;
    const char *src;
    loop lines;
    int64_t run;
    ptrdiff_t tap_step, window_step;
    weighted_windows windows;
} weighing;

struct region_table {
    void (*mark_ids[FP_TYPES])(const marking *); /* by unsigned type */
    void (*combine_streaks[OPS][FP_TYPES])(const grouping *);
    void (*contest_streaks[FP_TYPES])(const grouping *);              /* a contest keeps the maximum and its index */
    void (*weigh_windows[OPS][FP_TYPES][FP_TYPES])(const weighing *); /* by source and accumulator */
    void (*weigh_back)(const weighing *);
};
