/* What the methods of quantiles and modes share. They return the planes of keys that rank_kernels.h describes. */
#pragma once

#include "engine/padded_blocks.h"
#include "engine/sweeps.h"

#define MOST_KEYS 0x1p30 /* of a block that slides, since ordinals have 32 bits */

/* ordinals.c */
INLINE map_settings key_settings_of(const state_plan *plan) {
    return (map_settings){.keys = {plan->missing, .merges_zeros = plan->wanted.has_mode}};
}

/* A block's keys in their order. An item has the place that one came from, in its low half. */
typedef struct {
    int64_t *keys; /* with room for one more */
    uint64_t *items;
    int64_t count;
} sorted_keys;

box keys_of(worker *w, box values, fp_type key);
/* The result of windows without a valid tap. */
void fill_with_missing_keys(worker *w, box planes);
sorted_keys sort_keys(worker *w, box keys);
ordinals number_keys(worker *w, sorted_keys sorted, bool shared, box *keys);
/* The same with shared ordinals and no sorting, for integers that lie close together. Returns whether they do. Missing
 * keys have an ordinal even if there are none. */
bool number_close_keys(worker *w, box *keys, ordinals *all);

/* selection.c */
typedef struct {
    char *data;
    int64_t count;
    int size;
} key_list;

/* What selecting in one list after another keeps. */
typedef struct {
    int64_t *found, *places;
    uint64_t seed;
} selection;

selection new_selection(worker *w);
/* In place, in scratch without gaps. */
void turn_into_keys(worker *w, box values);
/* These two read a list up to a vector past its end. The second writes a key to each plane, and may reorder the list.
 * The keys that aren't `valid` are of the highest value. */
int64_t valid_keys(worker *w, key_list keys);
void select_keys(worker *w, selection *how, key_list keys, int64_t valid, char *dst, ptrdiff_t plane_step);
/* Cycles, for one list. */
double selecting_cost(const state_plan *plan, double taps);

typedef struct sliding_block sliding_block;
typedef void sliding_visitor(worker *w, const sliding_window *g, void *context);
typedef void lines_visitor(worker *w, sliding_block b, sliding_visitor *visit, void *context);

/* A block of a tile, within one plane, through which windows slide. */
struct sliding_block {
    box src;                    /* the block's keys, which its method may replace */
    key_results to;             /* from the block's first result on */
    int64_t face_taps;          /* about those that leave a window at each step */
    lines_visitor *visit_lines; /* visits each line of its windows */
    const dim *results;         /* their steps, in elements; not for spans */
    const padded_block *padded; /* for windows that are runs of taps; else NULL */
    const span_list *spans;     /* for windows by time; else NULL */

    /* Boxes have no dilation here, and slide along `axis`. */
    const slice *slices;
    int axis;
    uint64_t whole; /* axes that are left to the kernel */
};

typedef void block_visitor(worker *w, sliding_block b);

/* sliding_keys.c */
block_visitor slide_over_keys;

/* sliding_costs.c */

/* A line of a block's windows, which are runs of taps along it. */
typedef struct {
    double runs, taps; /* of a window */
    double results, stride;
    bool is_contiguous; /* it goes along the row, as lanes need: see kernels/window_lanes.h */
} line_of_runs;

typedef struct {
    double inputs, outputs; /* of a block */
    double moved;           /* taps that enter or leave, for each result */
    line_of_runs line;      /* zeros, if its windows aren't runs */
} sliding_work;

/* Whether a sliding block may have to sort its keys. */
INLINE bool may_sort(const state_plan *plan) { return size_of(plan->source_type) > 1 || plan->wanted.quantile_count; }
double moved_by_runs(line_of_runs line);
/* In a block of so many inputs, or of so many different keys. */
bool pays_for_quantile_lanes(const state_plan *plan, line_of_runs line, double inputs);
bool pays_for_mode_lanes(const state_plan *plan, line_of_runs line, int64_t different);
/* Cycles for each result. */
double sliding_cost(const state_plan *plan, sliding_work work);

/* tap_maps.c. The ordinals are padded. So many are real, and no two of those are equal. */
tap_map map_taps(worker *w, tap_runs runs, box ordinals, int64_t count);

/* sliding.c */
/* The windows of every period-th output from `phase` on, counted along the grid of their taps. That starts at the
 * slice's `first_tap`. */
fp_window phase_of(const slice *s, int64_t phase, int64_t *first_tap);
fp_window first_phase(const slice *s);
int sliding_axis(const pass *p, uint64_t axes);
box slide_blocks(worker *w, const pass *p, box src, const int64_t *extents, int axis, block_visitor *visit);
sliding_window new_sliding_window(worker *w, int64_t keys_at_each_place);
lines_visitor visit_lines;
/* The same block, whose lines of windows go along the runs' axis. It has no dilation. */
sliding_block by_runs(sliding_block b, const padded_block *padded);
