/* What serves the kinds of window that read regions: groups of rows, and windows with weights. */
#pragma once

#include "engine/sweeps.h"
#include "region_kernels.h"

/* streaks.c. A piece's rows are its places along the pooled axes, in the plan's order. */
typedef struct {
    streak *streak;
    int64_t count;
    int64_t rows; /* once they are counted: of all together, and whether any settles */
    bool settles;
} streaks;

/* A piece's ids without gaps, as the numbers of their groups. No box for offsets. */
box ids_of(worker *w, const slice *piece);
/* The streaks of the piece's inputs that belong to its groups, counted from the first of each. */
streaks streaks_of(worker *w, box ids, const slice *piece);
bool are_streak_rows(const worker *w, box b, ptrdiff_t *row_step);
int64_t first_index_of(const worker *w, const slice *piece);
void broadcast_rows(worker *w, box rows, box table, streaks list, const box *winners, int64_t first_index);

/* shuffled.c: the rows of a piece that belong to its groups, one by one. */
typedef struct {
    const uint32_t *cells; /* of each, and CELLS_AHEAD more */
    const uint16_t *rows;  /* their places in the piece; NULL if all of those belong */
    int64_t count;
    next_piece next;
} shuffled_rows;

/* Has no cells if some id is bad. */
shuffled_rows number_rows(worker *w, box ids, const slice *piece);
/* Nor if the ids are better taken in streaks. */
shuffled_rows number_shuffled_rows(worker *w, box ids, const slice *piece);
/* Their elements, without gaps, given one for each row of the piece. */
const char *elements_of_rows(worker *w, box elements, shuffled_rows own);

INLINE int64_t pixel_of(const worker *w, box b) { return volume(w, b.dim, w->plan->row + 1); }
/* The axes before the pooled ones hold planes, which share their streaks. */
#define FOR_PLANES(at, w, b)                                                                                           \
    for (int64_t *at = origin(w), more_ = true; more_; more_ = advance(at, (b).dim, first_of((w)->plan->pooled)))
INLINE char *plane_at(const worker *w, box b, const int64_t *at) { return address(b, at, first_of(w->plan->pooled)); }

/* weights.c */
box weigh_axis(worker *w, reduce_op op, fp_type acc, box src, int axis, weighted_windows windows, const box *target);

INLINE weighted_windows new_windows(worker *w, int64_t count, int64_t most_taps) {
    return (weighted_windows){TAKE(w, weighted_tap, most_taps), TAKE(w, int64_t, count), count};
}
INLINE int64_t tap_count(weighted_windows windows) { return windows.ends[windows.count - 1]; }

/* bins.c. A slice has some bins of a region's side as its outputs, and some of the image's pixels as its inputs. */
range pixels_under(const worker *w, fp_roi_side side, const slice *s);
range pooled_bin(const worker *w, fp_roi_side side, int64_t bin, const slice *s);
weighted_windows list_bins(worker *w, fp_roi_side side, const slice *s, bool *has_zero);

INLINE fp_roi roi_at(const worker *w, int64_t number) { return ((const fp_roi *)w->call->data[FP_REGIONS])[number]; }
