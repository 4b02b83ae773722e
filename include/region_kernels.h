/* The kernels of regions that aren't sliding windows, which have a table of their own so that they compile apart from
 * the others. Steps are in bytes. */
#pragma once

#include "at_once.h"
#include "kernels.h"
#include "match_kernels.h"
#include "scatter_kernels.h"
#include "span_list.h"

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
    const char *factors; /* for `combine_products`: one for each row, without gaps */
    char *spare;         /* room for two cells, but not in a contest */
    const streak *streaks;
    int64_t count;
} grouping;

#define GROUP_CHAIN 64 /* rows, after which the centre of a group's moments moves to their mean */

/* The running moments of groups of pixels. Only `rows` needs to start as zeros. */
typedef struct {
    char *cells;           /* for each group and each vector of its pixel, `cell_fields` vectors */
    char *earlier_squares; /* and one vector here */
    int64_t *rows;         /* that each group has taken */
    int64_t pixel;
    bool has_counts; /* since samples may be missing */
} moment_cells;

INLINE int cell_fields(bool has_counts) { return 3 + has_counts; }

/* Streaks of samples for such cells. A row is read at least as far as one vector of float64 reaches. */
typedef struct {
    moment_cells to;
    const char *src;
    ptrdiff_t row_step;
    ptrdiff_t to_residuals; /* from a float64 sample to what it lacks of its integer; or 0 */
    const streak *streaks;
    int64_t count;
} moment_grouping;

#define CELLS_AHEAD 96 /* elements, whose cells are prefetched where those outgrow the cache */

/* Gives each of `rows` ids, a multiple of 64, a bit that says whether it is one of the `count` from `first` on, and if
 * so its place among them. Each id is read once for both. Returns whether some id is `total` or more. */
typedef struct {
    const char *ids;
    uint32_t *cells;
    uint64_t *owned;
    int64_t rows, first, count, total;
} numbering;

/* Where the ids and the data of the next piece lie, and their bytes for each row of this one. Fetching those while the
 * cells are busy keeps memory from standing idle. */
typedef struct {
    uintptr_t ids, data;
    int64_t id_bytes, data_bytes;
} next_piece;

/* For every AT_ONCE-th row. */
INLINE void prefetch_next_piece(next_piece next, int64_t row) {
    __builtin_prefetch((const void *)(next.ids + row * next.id_bytes), 0, 2);
    __builtin_prefetch((const void *)(next.data + row * next.data_bytes), 0, 2);
}

/* Some rows of single elements that are combined into their cells. `numbers` is read CELLS_AHEAD past their end. */
typedef struct {
    char *cells;
    const char *src;
    const uint32_t *numbers;
    range rows;
    next_piece next;
    bool has_many_cells;
} shuffling;

/* Spans over rows, whose places count from `src`. A pixel of one element has results of one element. Other results
 * are whole vectors, `dst_step` bytes in all, and rows are read as far as that. */
typedef struct {
    span_list spans;
    char *dst;
    char *indices; /* of maxima with their indices, laid out as `dst` */
    const char *src;
    ptrdiff_t dst_step, src_step;
    int64_t pixel, first_index;
    char *spare; /* an element or a vector, or two with indices, for each head and tail of any block, and two more */
} span_lines;

/* No sum of lighter weights overflows. */
#define HEAVIEST_WEIGHT(t) ((t) == FP_F32 ? 0x1p64 : 0x1p960)

/* Lines of values and their weights, whose runs fill a vector. Each result adds up so many taps. */
typedef struct {
    char *sums, *totals; /* of the products, and of their weights. They have no gaps, and either may be NULL. */
    const char *values, *weights;
    int64_t lines, run, taps;
    ptrdiff_t value_step, weight_step; /* to the next line */
    ptrdiff_t value_tap, weight_tap;   /* and to the next tap */
    bool has_one_weight;               /* for all of a run */
    bool omits_nan, takes_negative;
} multiplying;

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
    void (*mark_ids[FP_TYPES])(const marking *);               /* by unsigned type */
    void (*combine_streaks[OPS][FORMATS])(const grouping *);   /* by source, which is as wide as the accumulator */
    void (*combine_products[FP_TYPES])(const grouping *);      /* sums of rows of whole vectors, times their factors */
    void (*contest_streaks[FP_TYPES])(const grouping *);       /* a contest keeps the maximum and its index */
    bool (*add_moment_rows[FORMATS])(const moment_grouping *); /* returns whether a float64 sample is extreme */
    /* Writes the moments of some groups from the start of so many planes on, without gaps. */
    void (*write_cell_moments)(const moment_cells *, range groups, char *dst, ptrdiff_t plane_step, int planes);
    bool (*number_ids[FP_TYPES])(const numbering *);
    void (*combine_shuffled[OPS][FP_TYPES])(const shuffling *);
    void (*combine_spans[OPS][FP_TYPES])(const span_lines *);
    void (*contest_spans[FP_TYPES])(const span_lines *);
    bool (*multiply[FP_TYPES])(const multiplying *); /* returns whether a weight may be bad or too heavy */
    /* Only the sums. A product is NaN if its weight is so, or if it has underflowed. Returns whether one is. */
    bool (*multiply_carefully[FP_TYPES])(const multiplying *);
    void (*weigh_windows[OPS][FP_TYPES][FP_TYPES])(const weighing *); /* by source and accumulator */
    void (*weigh_back)(const weighing *);
    /* These return false if an index has a corner, and is no tap of that window. */
    bool (*scatter[FP_TYPES][2])(const scatter_run *); /* for indices of 4 bytes, and of 8 */
    bool (*are_taps)(const index_run *, int64_t first);
    void (*stage_values[2])(const staging *); /* for indices of 4 bytes and of 8 */
    int64_t (*match_cells)(const matching *); /* returns the count of values that found their cell */
};
