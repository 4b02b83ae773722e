/* All that Cython sees: the plan of one call, and the functions that run a share of its tasks. */
#ifndef FASTPOOL_H
#define FASTPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FP_MAX_AXES 64

/* What a plan must keep within. fastpool._core exports these. */
#define STENCIL_TAPS 9 /* the most whose offsets fit x86's registers */
#define HALVE_TAPS 4
#define TRIPLE_TAPS 3
#define FAN_TAPS 4
#define DOUBLINGS 3
#define ROUTE_TAPS 27
#define LADDER_RESULTS 4 /* more rows at once would be more streams than a cache has ways */
#define SCAN_BLOCK 64    /* outputs: their rows stay cached between the scan's two directions */
#define CROWDING 1024    /* bytes: rows a multiple of this apart crowd into a few sets of L1 */
#define BLOCK_BYTES 16   /* a part of a vector, within which lanes move cheaply */
#define SLACK 256        /* bytes behind every buffer of elements that kernels may overstep into */
#define HEADROOM 128     /* and in front of it, for padding that is loaded and then masked */

typedef enum {
    FP_BOOL,
    FP_U8,
    FP_I8,
    FP_U16,
    FP_I16,
    FP_U32,
    FP_I32,
    FP_U64,
    FP_I64,
    FP_F16,
    FP_BF16,
    FP_F32,
    FP_F64,
    FP_F32_SQUARED, /* stored as floats, and loaded as their squares */
    FP_F64_SQUARED,
    FP_F32_NAN_AS_0, /* and likewise with 0 in place of NaN */
    FP_F64_NAN_AS_0,
    FP_F32_COUNTED, /* or as 0 for NaN, and 1 for a number */
    FP_F64_COUNTED,
    FP_F16_BITS, /* stored as half floats, and loaded as float32s of the same order that give the same bits back */
    FP_BF16_BITS,
    FP_TYPES
} fp_type;

/* What a task computes, and from which operands. */
typedef enum {
    FP_MAX,               /* FIRST: data. SECOND: samples, for fractional windows. */
    FP_MIN,               /* as FP_MAX */
    FP_SUM,               /* FIRST: data, or the gradient of an average */
    FP_NORM,              /* FIRST: data */
    FP_NORM_GRADIENT,     /* FIRST: gradient. SECOND: norms. THIRD: data. */
    FP_RESPONSE,          /* FIRST: data */
    FP_RESPONSE_GRADIENT, /* FIRST: gradient. SECOND: data. */
    FP_MEDIAN,            /* FIRST: data */
    FP_MODE,              /* FIRST: data */
    FP_SCATTER_ADD,       /* FIRST: values. SECOND: indices. */
    FP_SCATTER_PUT,       /* as FP_SCATTER_ADD */
    FP_GATHER_LAST        /* FIRST: the planes to read. SECOND: indices. */
} fp_family;

typedef enum { FP_FIRST, FP_SECOND, FP_THIRD, FP_RESULT, FP_INDICES, FP_OPERANDS } fp_slot;

typedef enum {
    FP_KEPT,      /* not pooled */
    FP_REGULAR,   /* taps at o*stride - before + j*dilation */
    FP_ADJOINT,   /* output i reads the regular windows that hold input i */
    FP_ADAPTIVE,  /* its own adjoint, with length and count swapped */
    FP_FRACTIONAL /* differs from plane to plane */
} fp_window_kind;

/* Which of `length` inputs each of `count` outputs reads, along one axis. */
typedef struct {
    fp_window_kind kind;
    int64_t length, count, kernel, stride, dilation, before, after;
    int64_t common;  /* gcd(stride, dilation) */
    int64_t inverse; /* of stride / common, modulo dilation / common */
} fp_window;

typedef struct {
    fp_window window;
    fp_window forward;         /* in a gradient: the windows that `window` is the adjoint of */
    int64_t weight;            /* of this axis in an index */
    int64_t sample;            /* byte offset of this axis's fractional sample */
    int64_t tile;              /* outputs per task */
    int64_t piece;             /* most inputs reduced at once; longer ranges are halved and merged */
    int64_t step[FP_OPERANDS]; /* bytes */
} fp_axis;

/* How a pass reduces its axes. From FP_DENSE on they run along the row, the innermost pooled axis. */
typedef enum {
    FP_STENCIL,  /* load every tap; vectors run along the axes behind the pooled ones */
    FP_LINKED,   /* a stencil of 3x3 at stride 2, in which neighbours share a column of taps */
    FP_SCAN,     /* running results from both sides of a pivot, for long windows */
    FP_LADDER,   /* a stencil whose results along the first axis share what their windows do */
    FP_FAN,      /* the adjoint of stride 2, along the last of the pass's axes: two results from each input */
    FP_DENSE,    /* a result at every pixel of the row, of which the stride keeps some */
    FP_MASKED,   /* a small square at stride 1, which masks padding instead of needing margins */
    FP_TRIPLE,   /* three taps at stride 2, without margins */
    FP_HALVE,    /* stride 2: combine even and odd lanes */
    FP_SPREAD,   /* vectors run along each window */
    FP_REPEAT,   /* sum once for all results that have the same taps */
    FP_ZIP,      /* a fan along a row of single elements */
    FP_IN_PLACE, /* locate at stride 1 or 2, ignoring padding by its index */
    FP_UNFOLD    /* split the row by position modulo the stride, which makes the stride 1 */
} fp_method;

typedef struct {
    fp_method method;
    uint64_t axes; /* a bit per axis */
} fp_pass;

typedef enum { FP_HALF_EVEN, FP_HALF_AWAY, FP_TRUNC, FP_FLOOR } fp_rounding;

typedef enum {
    FP_BY_CONSTANT,    /* `divisor` alone */
    FP_BY_REAL_TAPS,   /* `divisor` times the taps inside the input */
    FP_BY_PADDED_TAPS, /* `divisor` times the taps inside the padded input */
    FP_BY_VALID_TAPS   /* the taps that aren't missing */
} fp_divide;

/* The arithmetic of a call. */
typedef struct {
    fp_family family;
    fp_type lanes;  /* the type that is reduced */
    fp_type real;   /* the float type that divides it */
    fp_type tally;  /* the type that counts valid taps; a float one is the data's, whose NaN loads omit */
    int limb_bits;  /* if not 0, integers are summed in limbs of this many bits and divided at full width */
    int small_bits; /* unless a tile's integers all fit so many bits */
    int radix;      /* a long row's windows are built up by so many taps at a time */
    bool doubles;   /* first by DOUBLINGS, in registers */
    fp_divide divide;
    int64_t divisor;
    fp_rounding rounding;
    bool by_mulhi;      /* 8-bit averages may be divided in 16-bit lanes */
    bool by_own_count;  /* a mean without NaN is one kernel call for each result, which also counts */
    bool by_shift;      /* 8- and 16-bit averages may be divided by a shift */
    bool by_pairs;      /* or else such a mean is one kernel call, in its own type: see kernels/mean.h */
    bool one_by_one;    /* the quick way can't serve: take each window, or each scattered value, with care */
    bool gradient;      /* the windows are adjoints, and FP_SUM divides by the forward ones */
    bool divides_first; /* and does so to its inputs */
    bool indices;
    bool seldom_meet; /* a scatter's half floats are widened only where they meet in a cell */
    bool routes;      /* a scatter's forward windows lie side by side, and its indices are expected among their taps */

    bool omit_nan, has_nodata;
    uint64_t nodata;   /* bits, in the input's type */
    int64_t min_count; /* 0 if no window can fall short */
    uint64_t fill;     /* bits, in the result's type, for a window that does */
    double fill_value;
    bool clamp;
    int64_t low, high, zero_point;
    double power, scale, bias; /* Lp: p. Response norm: x * (bias + scale * sum) ** power. */
} fp_math;

typedef struct {
    fp_type type;
    bool swapped;
    bool staged;   /* tiles are copied to scratch first, because vectors can't load them in place */
    int64_t bytes; /* of the whole array if it has no gaps, else 0 */
} fp_operand;

typedef struct fp_kernels fp_kernels;

typedef struct {
    const fp_kernels *kernels;
    fp_math math;
    fp_operand operand[FP_OPERANDS];
    int rank, passes;
    int row;       /* the innermost pooled axis */
    fp_axis *axis; /* outermost first */
    fp_pass *pass;
    int64_t tiles;
    int parts, part_axis; /* few tiles with long windows: each is first reduced in `parts` parts */
    int64_t part_bytes;   /* for one part of one tile */
    /* Where kernels need room around their input, the tiles at the array's ends are copied. So many outputs of the
     * first and the last tile, along one axis, are then tiles of their own, so that only those are. */
    int trim_axis;
    int64_t trim_first, trim_last;
} fp_plan;

typedef enum { FP_OK, FP_NO_MEMORY, FP_OVERFLOW, FP_BAD_INDEX, FP_STRAY_INDEX } fp_status;

typedef struct {
    fp_status status;
    int64_t index; /* the bad one */
    int64_t task;  /* that failed */
} fp_outcome;

/* One of the equal ranges that a phase's tasks are cut into. It starts as zeros, and fills a cache line. */
typedef struct {
    int64_t claimed, stolen; /* tasks; the stolen ones are the last */
    fp_outcome outcome;      /* of all that its thread ran */
    char padding[24];
} fp_share;

typedef enum { FP_WHOLE_TILES, FP_REDUCE_PARTS, FP_MERGE_PARTS } fp_phase;

typedef struct {
    char *data[FP_OPERANDS];
    char *parts; /* tiles * parts * part_bytes, if the plan has parts */
    fp_phase phase;
    int shares;
    fp_share *share;
} fp_call;

/* Runs a share's tasks, and then helps its neighbours. Results don't depend on who runs what, and the first task that
 * fails is always reached. */
void fp_run_share(const fp_plan *plan, const fp_call *call, int share);

/* The instruction sets that this build has and this CPU runs, best last; NULL past the end. */
const fp_kernels *fp_available_kernels(int position);
const char *fp_kernels_name(const fp_kernels *kernels);
int fp_vector_bytes(const fp_kernels *kernels);

#endif
