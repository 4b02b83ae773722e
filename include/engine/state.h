/* A state: what is kept of a window's taps on the way to its statistic, such as their sum or their largest.
 *
 * It says how elements enter it and how two of them merge. That is all that a kind of window needs to walk its taps, so
 * the two know nothing else of each other. Outputs whose states are equal share one. */
#pragma once

#include "engine/box.h"
#include "engine/windows.h"
#include "kernels.h"

typedef struct worker worker;
typedef struct state_plan state_plan;
typedef struct pass pass;
typedef struct reduction reduction;

/* What a state holds, which says how two merge. */
typedef enum {
    VALUES,  /* one value, merged by a `reduce_op` */
    ARGMAX,  /* a maximum and its index */
    MOMENTS, /* three planes: see moment_kernels.h */
    SORTED,  /* planes of keys, which can't be merged: see rank_kernels.h */
    INDEXED, /* nothing: values follow given indices */
    WEIGHTED /* only in a method's record: VALUES whose taps have weights */
} state_kind;

/* Gives the slices' inputs as they enter a reduction. Missing ones must change no state. */
typedef box fetcher(worker *w, const reduction *r, const slice *slices);

/* One walk over a tile's windows. Most are that of the plan's state; a fallback makes its own. */
struct reduction {
    state_kind kind;
    reduce_op op;
    fp_type acc;    /* the accumulator: the type in which passes merge */
    fetcher *fetch; /* NULL counts the taps of groups */
    void *context;  /* for `fetch` */
    /* Optional. Where `fetch` would give the source times one factor for each row, those factors; else no box. A
     * product that underflows must then leave NaN, and the worker with doubts. */
    fetcher *fetch_factors;
    /* `fetch` gives every input's own position, so the extremes of a run of inputs are its ends. */
    bool fetches_positions;
    bool *met_extremes; /* of moments, or NULL: is set at a float64 sample that isn't ordinary */
};

/* The states of a tile's windows. */
typedef struct {
    box values;
    box weights;       /* beside sums with weights, if a mean divides by them: the sums of those */
    bool is_delivered; /* the last pass has written the state's outputs instead */
    bool is_filled;    /* and has filled the windows that fall short */
    bool met_extremes; /* of moments: some input was so large or small that its square may have left float64's range */
} reduced;

typedef struct {
    state_kind kind;
    reduce_op op;
    fp_type acc;
    format source;        /* what the first pass loads */
    fetcher *enter;       /* NULL takes the elements as they lie, which suits only data that can't be missing */
    bool enters_in_place; /* `enter` mostly copies nothing, so tiles need no room for that */

    /* The rest is optional. */

    /* Takes the place of one plain reduction: to finish in the last pass, or to fall back on a wider type. While the
     * worker is `only_reducing`, it must do no more than call `reduce`. */
    reduced (*reduce)(worker *w, slice *slices);
    /* Is called when passes have been chosen for it, and may trade them for some that finish its output too. */
    void (*fuse)(state_plan *plan, const pass *whole);

    /* What a last pass could do to make the result of a sole output. If the plan `has_epilogue`, `reduce` should ask
     * for that through `reduce_and_finish`. */
    epilogue_kind epilogue;

    bool uses_positions;    /* it needs the axes' weights */
    bool maps_results;      /* its results take much arithmetic, and stay in scratch for it */
    bool needs_whole_tiles; /* threads can't share a tile in parts */
    bool keeps_order;       /* its planes mustn't be transposed */

    /* What only some states have. */
    bool weighted;      /* sums: each tap has the weight that the kind of window gives it */
    int limb_bits;      /* sums: unless 0, integers are summed in limbs of so many bits */
    int small_bits;     /* sums: unless 0, a tile whose integers all fit so many bits needs no limbs */
    bool has_residuals; /* moments: see moment_kernels.h */
    bool takes_factors; /* sums: their reduction has `fetch_factors` */
    bool has_pairs;     /* moments: their taps have weights */
    uint64_t flip;      /* argmax: flipping these bits brings the values into the order of signed maxima */
    double meeting;     /* scatters: the most values that are expected in one cell */
    double stray_limit; /* scatters: if not 0, the accumulator suits only so many, and a plane has more */
    bool compensated;   /* scatters: their sums need more than the accumulator's precision */
    bool overwrites;    /* scatters: the last value wins, and none is added */
    bool whole_pixels;  /* rois: a bin holds pixels, and not samples between them */
} state;

INLINE bool enters_by_copy(const state *s) { return s->enter && !s->enters_in_place; }
