/* A kind of window says which inputs a tile needs, and how they are walked. Each is a file in _native/windows/, with a
 * record that is all that the planner and the executor know of it. It knows statistics only as states. */
#pragma once

#include "engine/facts.h"
#include "engine/sweeps.h"

/* A region is a tile, or some of its outputs. */
typedef void region_visitor(worker *w, slice *slices);

struct window_kind {
    /* Whether the request has such windows. The first kind in the list that takes it is the one. */
    bool (*takes)(const fp_request *request);
    bool weighs_taps;     /* a tap may count in part */
    bool loads_taps_once; /* however long its windows are */
    bool is_separable;    /* its axes can be reduced one after another, and each tap counts once */
    bool may_be_empty;    /* a window may have no real tap */

    /* Lists the request's axes in the plan's order, outermost first. `order` starts as the order in memory, and
     * stays that if this is NULL. */
    void (*order_axes)(const call_facts *f, bool uses_positions, int *order);
    /* Merges the pooled axes that can be walked as one. May be NULL. */
    void (*merge_axes)(state_plan *plan, const call_facts *f);
    /* Gives each state its kernels and passes, and cuts tiles, pieces and parts. Returns the call's work, in bytes that
     * take as long to move. */
    double (*plan)(fp_plan *plan);

    /* The rest may be NULL in a kind that serves only its own operators. */

    /* Gives a copy of a state's plan, which has another state now, passes and pieces for the same tiles. NULL if
     * any state can take its cuts as they are. */
    void (*plan_fallback)(state_plan *plan);
    /* Visits the regions of a tile, if they are cut by what only the call's arrays tell. */
    void (*cut_tile)(worker *w, slice *slices, region_visitor *visit);
    /* The slices of a new tile, with the inputs that it needs. */
    slice *(*find_inputs)(worker *w, slice *slices);
    /* Reduces the slices' inputs to a state for each of their outputs. A `partial` result is merged with others. */
    box (*walk)(worker *w, const reduction *r, slice *slices, const destination *to, bool partial);
    /* Each window's real taps, in that float type. NULL if it takes a walk to count them. */
    box (*count_taps)(worker *w, const slice *slices, fp_type type);
    /* The real taps of every one of the tile's windows, or 0 if they may differ. NULL is always 0. */
    int64_t (*uniform_taps)(const worker *w, const slice *slices);
    /* A number of real taps that each of the tile's windows is known to have. */
    int64_t (*fewest_taps)(worker *w, const slice *slices);
};

/* In the order in which they are asked. */
#define WINDOW_KINDS(F) F(rois) F(groups) F(spans) F(bands) F(areas) F(footprints) F(boxes)

#define DECLARE_WINDOW_KIND(name) extern const window_kind name##_kind;
WINDOW_KINDS(DECLARE_WINDOW_KIND)
