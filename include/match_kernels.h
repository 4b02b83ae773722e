/* The arguments of the kernels by which each cell of a scatter looks for the values whose indices name it. Values and
 * cells are float32. Wider ones fill too few lanes to gain. */
#pragma once

#include "kernels.h"

#define MATCHED_SIZE 4 /* bytes of a value, of a cell, and of a staged index */

/* Copies values, each added to 0 as a cell's first would be. An index that doesn't fit an int32 becomes negative. */
typedef struct {
    char *staged_values, *staged_indices;
    const char *values, *indices;
    int64_t count; /* fills a vector */
} staging;

/* The windows that cover a cell, as byte offsets among the staged values. They rise, so sums have a scatter's order. */
typedef struct {
    const ptrdiff_t *offsets;
    int64_t count;
} cover;

/* What a line of cells holds. Those with the same cover fill a vector, and their windows follow each other. */
typedef enum {
    CHANNELS,    /* of one pixel, which share an index */
    PIXELS,      /* of one channel, at stride 1 */
    PIXEL_PAIRS, /* at stride 2, so they take two covers in turn */
} line_kind;

/* Lines of cells that have the same covers. The staged arrays are read up to a vector past a line's windows. */
typedef struct {
    line_kind kind;
    char *cells;
    const char *values, *indices; /* staged: where the first cell's offsets count from */
    const cover *covers;
    int64_t lines, length;
    ptrdiff_t cell_step, window_step; /* bytes from line to line */
    int64_t first_index, index_step;  /* that names the first cell, and its step from line to line */
} matching;
