/* A plan: all that is decided about a call before its data is seen. */
#pragma once

#include "engine/method_list.h"
#include "engine/windows.h"
#include "kernels.h"

#define FOR_AXES(a, of) for (int a = 0; a < (of)->rank; a++)
#define BIT(position) ((uint64_t)1 << (position))
/* Each axis in a set of them, outermost first. */
#define FOR_EACH(a, axes) for (uint64_t left_ = (axes), a; left_ && (a = first_of(left_), true); left_ &= left_ - 1)

INLINE int first_of(uint64_t axes) { return __builtin_ctzll(axes); }
INLINE int last_of(uint64_t axes) { return 63 - __builtin_clzll(axes); }
INLINE int count_of(uint64_t axes) { return __builtin_popcountll(axes); }

/* Of an axis whose padding holds taps. Its window then has no padding, but the padded length. */
typedef struct {
    fp_border mode;
    int64_t before, length; /* where the real elements lie */
} border;

typedef struct {
    fp_window window;
    fp_window forward;         /* the caller's windows, of which a gradient's are the adjoint */
    int64_t weight;            /* of this axis in an index */
    int64_t sample;            /* byte offset of this axis's fractional sample */
    int64_t tile, tiles;       /* outputs per task, and tasks */
    int64_t piece;             /* most inputs reduced at once; longer ranges are bisected and merged */
    int64_t step[FP_OPERANDS]; /* bytes */
    border border;
} plan_axis;

typedef enum { INPUTS, OUTPUTS } side;

typedef struct {
    fp_type type;
    bool swapped;
    bool staged;   /* tiles are copied to scratch first, because vectors can't load them in place */
    int64_t bytes; /* of the whole array if it has no gaps, else 0 */
} operand;

/* What passes carry: values alone, maxima with their indices, two of sorted keys, the moments of a variance, or
 * values that follow given indices. A method for WEIGHTED values serves no others. */
typedef enum { VALUES, ARGMAX, SORTED, MOMENTS, INDEXED, WEIGHTED } pass_kind;

/* How sums become results. */
typedef enum {
    DIVIDE_FLOATS,       /* in the `quotient` type; by the last pass if that is the accumulator */
    DIVIDE_INPUTS,       /* a gradient's inputs are divided before they are summed */
    DIVIDE_BYTES,        /* in 16-bit lanes, by a reciprocal */
    DIVIDE_NARROW,       /* the only pass takes the mean, in the data's own type: see kernels/mean.h */
    DIVIDE_BY_OWN_COUNT, /* the only pass counts the taps that aren't NaN, and divides */
    DIVIDE_LIMBS         /* integers are summed in limbs, and divided at full width */
} division;

/* The arithmetic that keeps a reduction exact, or within its error bound. */
typedef struct {
    pass_kind kind;
    reduce_op op;
    bool prepares;    /* a tile's inputs are worked on in scratch before the first pass */
    format source;    /* how that pass loads them */
    fp_type acc;      /* the accumulator: the type in which passes reduce */
    fp_type quotient; /* the float type that divides */
    fp_type tally;    /* the type that counts valid taps; a float one is the data's, whose NaN loads omit */
    division division;
    fp_divide divide; /* the request's, in their simplest terms */
    int64_t divisor;
    int limb_bits;
    int small_bits; /* unless 0, a tile whose integers all fit so many bits needs no limbs */
    uint64_t flip;  /* argmax: flipping these bits brings minima and unsigned values into the order of signed maxima */
    double meeting; /* scatters: the most values that are expected in one cell */
    bool compensated; /* and whether their sums need more than the accumulator's precision */
} numerics;

/* What a pass asks of its tiles. Zeros ask for nothing. */
typedef struct {
    int64_t piece_taps;     /* the most along one axis, which bounds a float sum's chain and the lists of offsets */
    int64_t step;           /* outputs of its first axis that it takes at once; its last step overlaps the one before */
    int64_t block;          /* outputs of its first axis for which it reads a whole window, however few are left */
    int64_t free_halo_from; /* the tile length from which it reads a halo about as often anyway */
    int64_t run;            /* elements that it loads in a run, if not those of a row */
    double row_copies;      /* that it holds in scratch */
    bool pads_rows;         /* it reads rows with margins */
    bool copies;            /* and copies its source for that, unless the pass before has made them */
    bool unstrided;         /* it holds a result for every pixel before it applies the stride */
    bool room_before;       /* it reads in front of its source, which is copied where the array starts */
    bool room_after;        /* and likewise behind */
    bool packs;             /* its results have no gaps, however short their runs */
    bool one_call;          /* each result is one call of `direct` or `pairwise`, on real taps */
    bool flat;              /* its cost doesn't grow with the window, in tiles that are about as long */
    bool sets_edges_apart;  /* it is quick only where padding clips no window */
} needs;

typedef struct method method;
typedef struct {
    const method *method;
    uint64_t axes;
    needs needs;
} planned_pass;

struct fp_plan {
    fp_summary summary;
    fp_reduction reduction;
    fp_tuning tuning;
    numerics numerics;
    const kernel_table *kernels;
    operand operand[FP_OPERANDS];
    int rank, passes;
    plan_axis *axis; /* outermost first */
    planned_pass *pass;
    uint64_t pooled, bordered;
    int row;              /* the innermost pooled axis */
    bool transposed;      /* the last axis is one of planes, and tiles are copied to and from that order */
    bool grouped;         /* the pooled axes have offsets or ids, and the row has the groups */
    bool strays;          /* indices may lie outside their windows */
    int parts, part_axis; /* few tiles with long windows: each is first reduced in `parts` parts */
    int64_t slot_bytes;   /* for one part of one tile */
    /* So many outputs of the first and the last tile, along one axis, are tiles of their own. Only those are then
     * copied for a pass that needs room. */
    int trim_axis;
    int64_t trim_first, trim_last;
    int64_t nanoseconds; /* on one thread: a guess, until a call with several has timed it */
};

/* Booleans are stored as bytes. */
INLINE fp_type stored_type(fp_type t) { return t == FP_BOOL ? FP_U8 : t; }
INLINE format squares_of(fp_type t) { return t == FP_F32 ? FP_F32_SQUARED : FP_F64_SQUARED; }
/* An argmax gives half floats back bit for bit. */
INLINE format argmax_format(format data, fp_type acc) {
    return !is_half(data) || acc != FP_F32 ? data : data == FP_F16 ? FP_F16_BITS : FP_BF16_BITS;
}
INLINE bool skips_missing(const fp_reduction *r) { return r->omit_nan || r->has_nodata || r->masked; }
/* Whether the sums are a result too, before they are divided. */
INLINE bool keeps_sums(const fp_plan *plan) { return plan->operand[FP_BESIDE].type != FP_TYPES; }
INLINE bool divides_uniformly(const fp_plan *plan) {
    return plan->numerics.divide == FP_BY_CONSTANT && !plan->reduction.min_count && !plan->reduction.zero_point;
}
INLINE bool is_forced(const fp_plan *plan, method_id id) { return plan->tuning.forced & BIT(id); }
INLINE bool is_allowed(const fp_plan *plan, method_id id) { return !(plan->tuning.forbidden & BIT(id)); }

/* With their borders, they may pass 2**63. */
INLINE double elements_behind(const fp_plan *plan, int axis) {
    double count = 1;
    for (int a = axis + 1; a < plan->rank; a++) count *= (double)plan->axis[a].window.length;
    return count;
}
