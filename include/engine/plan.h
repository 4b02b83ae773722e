/* A plan: all that is decided about a call before its data is seen.
 *
 * The call's plan cuts the outputs into tiles. It has a state plan for each state that its statistics need, which says
 * how a tile's inputs are reduced to that state. */
#pragma once

#include "engine/method_list.h"
#include "engine/state.h"
#include "engine/windows.h"
#include "moment_kernels.h"
#include "rank_kernels.h"

#define FOR_AXES(a, of) for (int a = 0; a < (of)->rank; a++)
#define BIT(position) ((uint64_t)1 << (position))
/* Each axis in a set of them, outermost first. */
#define FOR_EACH(a, axes) for (uint64_t left_ = (axes), a; left_ && (a = first_of(left_), true); left_ &= left_ - 1)

INLINE int first_of(uint64_t axes) { return __builtin_ctzll(axes); }
INLINE int last_of(uint64_t axes) { return 63 - __builtin_clzll(axes); }
INLINE int count_of(uint64_t axes) { return __builtin_popcountll(axes); }

typedef struct method method;
typedef struct statistic statistic;
typedef struct window_kind window_kind;

/* An axis whose padding holds taps is planned as a longer axis without padding. This says where its real elements lie.
 */
typedef struct {
    fp_border mode;
    int64_t before, length;
} border;

typedef struct {
    fp_window window;
    fp_window forward; /* the caller's windows, of which a gradient's are the adjoint */
    border border;
    int64_t *step;  /* bytes, by array */
    int64_t weight; /* of this axis in a position; 0 if the state has no use for positions */
    int64_t sample; /* bytes from a plane's first fractional sample to this axis's */
    int64_t tile;   /* outputs of one task */
    int64_t tiles;
    int64_t piece; /* the most inputs that are reduced at once; longer ranges are bisected and merged */
} plan_axis;

/* The two sides of a tile along an axis. */
typedef enum { INPUTS, OUTPUTS } side;

/* One of a call's arrays. */
typedef struct {
    fp_type type; /* FP_TYPES if it is absent */
    bool swapped;
    int64_t bytes; /* of an input without gaps, else 0 */
} operand;

/* How an output's sums are divided. */
typedef struct {
    fp_divide divide;   /* the request's, in its simplest terms */
    int64_t divisor;    /* with a count of taps, a factor of it */
    int64_t zero_point; /* what each tap in padding adds to the sum */
    fp_type quotient;   /* the float type that divides */
    bool by_bytes;      /* in 16-bit lanes instead, by a reciprocal */
    bool only_copies;   /* there is nothing to divide, and the output's type holds every sum */
} division;

/* Writes a tile's results to `out`, given their state. */
typedef struct output_plan output_plan;
typedef void finisher(worker *w, const output_plan *o, slice *slices, const reduced *state, box out);

/* Writes all of a tile's results again, to scratch without gaps, in a way that can't overflow before they do. */
typedef void fallback(worker *w, const output_plan *o, slice *slices, box results);

struct output_plan {
    const fp_output *asked;
    const statistic *statistic;
    int array;
    fp_type type;      /* as it is stored */
    output_plan *next; /* of the same state */

    /* The statistic's `choose` may set these. */
    finisher *finish;  /* starts as the record's */
    fallback *redo;    /* for float results that aren't finite, if something overflowed or the worker `has_doubts` */
    bool reads_counts; /* `finish` asks for the counts of valid taps */
    int64_t nan_below; /* `finish` itself gives NaN for a window with fewer valid taps */
    bool shows_empty;  /* a window without a valid tap has the state's neutral value as its result */
    division division; /* of sums */
    variance_rule variance;      /* of moments */
    const fp_quantile *quantile; /* of sorted keys; NULL for their mode */

    int64_t key_plane; /* of sorted keys: the first of this output's */
    int64_t min_count; /* windows with fewer valid taps are filled; 0 if none needs that */
};

/* What a pass asks of its tiles. Zeros ask for nothing. */
typedef struct {
    int64_t piece_taps;     /* the most along one axis, which bounds a float sum's chain and the lists of offsets */
    int64_t step;           /* outputs of its first axis that it takes at once; its last step overlaps the one before */
    int64_t block;          /* outputs of its first axis for which it reads a whole window, however few are left */
    int64_t free_halo_from; /* the tile length from which it reads a halo about as often anyway */
    int64_t run;            /* elements that it loads in a run, if not those of a row */
    int64_t row_spans;     /* windows' spans that a tile's row is at least as long as, since it computes its halo too */
    double row_copies;     /* that it holds in scratch */
    bool pads_rows;        /* it reads rows with margins */
    bool copies;           /* and copies its source for that, unless the pass before has made them */
    bool unstrided;        /* it holds a result for every pixel before it applies the stride */
    bool room_before;      /* it reads in front of its source, which is copied where the array starts */
    bool room_after;       /* and likewise behind */
    bool packs;            /* its results have no gaps, however short their runs */
    bool one_call;         /* each result is one call of `direct` or `pairwise`, on real taps */
    bool flat;             /* its cost doesn't grow with the window, in tiles that are about as long */
    bool sets_edges_apart; /* it is quick only where padding clips no window, and there holds nothing in scratch */
} needs;

typedef struct {
    const method *method;
    uint64_t axes;
    needs needs;
} planned_pass;

/* The state plans of one call have the same axes and tiles, but their own passes and pieces. */
struct state_plan {
    state state;
    output_plan *outputs; /* those that are made from it */
    bool may_redo;        /* one of them has a `redo` */
    state_plan *next;

    /* The same in all of them. */
    const fp_operation *operation;
    const operand *operand; /* by array */
    fp_tuning tuning;
    fp_input source; /* the input that is reduced */
    bool backward;   /* the axes have the adjoints of the caller's windows */
    bool masked;     /* there is an FP_WHERE, an FP_MASK, an FP_COUNTS or an FP_WEIGHTS */
    bool takes_negative_weights;
    bool strays;     /* indices may lie outside their windows */
    bool transposed; /* the last axis is one of planes, and tiles are copied to and from that order */
    int rank;
    int row; /* the innermost pooled axis */
    uint64_t pooled, bordered;

    plan_axis *axis; /* outermost first */
    const kernel_table *kernels;
    int passes;
    planned_pass *pass;
    fp_type source_type;     /* FP_BOOL only if its bytes must be turned into 0 and 1 */
    fp_missing missing;      /* the operation's; for sorted keys, also what stands for a masked element */
    order_statistics wanted; /* of sorted keys */
    int run_axes;            /* the last ones, along which the passes need their source without gaps */
    bool staged;             /* the source's tiles are copied first, because vectors can't load them in place */
    bool copies;             /* they go through scratch, for that reason or another */
    bool has_epilogue;       /* the last pass has kernels with the state's epilogue, for its sole output */
    int64_t slot_offset;     /* of its partial results, within a part's slot */
};

/* So many outputs of the first and the last tile, along one axis, are tiles of their own. Only those are then copied
 * for a pass that needs room. */
typedef struct {
    int axis;
    int64_t first, last;
} trim;

/* How a part's slot holds its rows, if those are dealt: see deals.h. It starts with a pile for each portion. */
typedef struct {
    int64_t block_rows;           /* a power of two; 0 if they aren't dealt */
    int64_t next_blocks, records; /* the offsets of those arrays, by block and by place */
    int64_t record_bytes;
    uint64_t inputs;          /* a bit for each that has a field in a record */
    int8_t field[FP_REGIONS]; /* their offsets there */
    int8_t position_field;    /* that of the row's position; 0 unless an output gives some */
} deal;

struct fp_plan {
    void *key; /* by which the cache finds it */
    fp_summary summary;
    fp_tuning tuning;
    const window_kind *windows;
    int64_t footprint_taps; /* as in the request */
    state_plan *states;
    state_plan *counts;     /* the one that counts valid taps, or NULL. It is the last, and runs only when asked. */
    bool only_seeks_empty;  /* counts serve only to find empty windows, in outputs that each `shows_empty` */
    output_plan *stateless; /* the outputs that need nothing but those counts */
    bool narrows_to_masks;  /* a tile may lose the inputs at its ends that the masks leave out */
    uint64_t edges_apart;   /* the axes along which a tile's clipped windows are computed apart from the others */
    trim trim;
    int parts, part_axis;   /* of each tile's inputs, which are first reduced or dealt; for few tiles */
    int portions;           /* of such a tile's row, that are then finished apart; only if the tile has one plane */
    int64_t portion_length; /* if there are several. The last may be shorter. */
    deal deal;
    int64_t slot_bytes;        /* for one part of one tile */
    char apart[FP_CACHE_LINE]; /* what all threads read, from what each call writes */
    int64_t nanoseconds;       /* on one thread: a guess, until a call with several has timed it */
    char apart_behind[FP_CACHE_LINE];
};

#define FOR_STATES(s, plan) for (state_plan *s = (plan)->states; s; s = s->next)
#define FOR_OUTPUTS(o, first) for (const output_plan *o = (first); o; o = o->next)

/* A state with one output may write it in its last pass. */
INLINE const output_plan *sole_output(const state_plan *plan) {
    return plan->outputs && !plan->outputs->next ? plan->outputs : NULL;
}

/* Booleans are stored as bytes. */
INLINE fp_type stored_type(fp_type t) { return t == FP_BOOL ? FP_U8 : t; }
INLINE format squares_of(fp_type t) {
    if (is_half(t)) return t == FP_F16 ? FP_F16_SQUARED : FP_BF16_SQUARED;
    return t == FP_F32 ? FP_F32_SQUARED : FP_F64_SQUARED;
}
INLINE bool skips_values(fp_missing missing) { return missing.omit_nan || missing.has_nodata; }
INLINE bool has_input(const state_plan *plan, fp_input input) { return plan->operand[input].type != FP_TYPES; }
INLINE bool masks_vary_along(const plan_axis *axis) {
    return axis->step[FP_WHERE] || axis->step[FP_MASK] || axis->step[FP_COUNTS] || axis->step[FP_WEIGHTS];
}
/* Whether the masks and the weights are the same all along the axis. */
INLINE bool are_masks_broadcast(const plan_axis *axis) {
    return !masks_vary_along(axis) && axis->border.mode != FP_CONSTANT;
}
INLINE bool is_forced(const state_plan *plan, method_id id) { return plan->tuning.forced & BIT(id); }
INLINE bool is_allowed(const state_plan *plan, method_id id) { return !(plan->tuning.forbidden & BIT(id)); }
/* For a choice among the ways of some methods that is made while a tile runs. An infinite cost is no choice. */
INLINE double tuned_cost(const state_plan *plan, method_id id, double cost) {
    if (isinf(cost)) return cost;
    return is_forced(plan, id) ? -1 : is_allowed(plan, id) ? cost : 1e300;
}

/* Whether one weight serves a whole row of several elements, and only a weight of 0 leaves any out. */
INLINE bool has_weights_by_row(const state_plan *plan) {
    if (skips_values(plan->missing) || has_input(plan, FP_WHERE) || has_input(plan, FP_MASK)) return false;
    FOR_AXES (a, plan)
        if (!(plan->pooled & BIT(a)) && plan->axis[a].step[FP_WEIGHTS]) return false;
    return plan->row < plan->rank - 1;
}

/* With their borders, they may pass 2**63. */
INLINE double elements_behind(const state_plan *plan, int axis) {
    double count = 1;
    for (int a = axis + 1; a < plan->rank; a++) count *= (double)plan->axis[a].window.length;
    return count;
}
