/* The walks over a tile of groups. */
#pragma once

#include "engine/regions.h"
#include "engine/thresholds.h"
#include "engine/tile.h"

#define FEW_CELL_BYTES (L2_CACHE / 2) /* beyond which the cells of shuffled rows are prefetched */

/* group_pieces.c: a tile's inputs in pieces, and the sizes of its groups. */

/* An entry of a group's size has its rows, and below them the additions to its cell since that last settled. */
#define ADDITION_BITS 8
#define MOST_ADDITIONS 64

INLINE uint64_t rows_in(uint64_t size_entry) { return size_entry >> ADDITION_BITS; }

/* The streaks have been added to their groups' sizes. */
typedef void streak_visitor(worker *w, const slice *piece, streaks list, void *job);
/* Returns whether it has added the rows to their groups' sizes. */
typedef bool shuffled_visitor(worker *w, const slice *piece, shuffled_rows own, void *job);

/* Takes the room in which a new tile's walks count the rows of its groups. */
void start_sizes(worker *w, const slice *slices);
/* Takes the pieces in the order of their indices. A piece of shuffled ids goes to `shuffled`, unless that is NULL. */
void visit_group_pieces(worker *w, slice *slices, streak_visitor *in_streaks, shuffled_visitor *shuffled, void *job);
shuffled_visitor count_shuffled;
/* Gives each group a size of 1, for a plan that `only_seeks_empty`. */
void note_no_empty_group(worker *w, const slice *slices);
box count_rows(worker *w, slice *slices, fp_type type);
/* Its rows, if a walk of the whole tile has counted them; else 0. */
int64_t smallest_group(worker *w, const slice *slices);

/* cells.c: values, and maxima with their indices, are merged into a cell for each group. */
/* Takes the room in which a new tile's first walk counts the valid rows too, if that takes a walk. */
void start_valid_rows(worker *w, const slice *slices);
box merge_groups(worker *w, const reduction *r, slice *slices, const destination *to);

/* group_moments.c. A writer puts the moments of some of its job's cells at the start of planes without gaps. */
typedef void moment_writer(worker *w, box moments, const void *job, range cells);
/* Room without gaps for a tile's moments, or for its results if the destination asks for those. */
box new_group_moments(worker *w, const slice *slices, const destination *to);
void finish_group_moments(worker *w, box results, const destination *to, moment_writer *write, const void *job);

/* pixel_moments.c, for pixels of several elements. */
box pixel_group_moments(worker *w, const reduction *r, slice *slices, const destination *to);

/* running_moments.c, for pixels of one element. */
box running_group_moments(worker *w, const reduction *r, slice *slices, const destination *to);

/* weighted_group_moments.c */
box weighted_group_moments(worker *w, const reduction *r, slice *slices);

/* group_order.c: a tile's inputs without gaps, with the rows of each group together. */
typedef struct {
    box values, flags;     /* the second only if masks leave some out */
    const int64_t *starts; /* the first row of each group, and then the end of the last */
} arranged_rows;

arranged_rows arrange_by_group(worker *w, slice *slices);
/* Where threads share a tile, each first arranges a part of its inputs in a slot. */
void arrange_part(worker *w, const slice *slices);

/* group_ranks.c */
box rank_groups(worker *w, slice *slices);
