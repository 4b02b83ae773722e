/* All that Cython sees: a request, the plan that is made for it, and the call that runs the plan. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define FP_MAX_AXES 64
#define FP_LIMIT 0xffffffffffff /* of strides, paddings, spans and taps, so that their sums fit 64 bits */
#define FP_CACHE_LINE 64
#define FP_MAX_THREADS 256

// clang-format off
typedef enum {
    FP_BOOL, FP_U8, FP_I8, FP_U16, FP_I16, FP_U32, FP_I32, FP_U64, FP_I64, FP_F16, FP_BF16, FP_F32, FP_F64, FP_TYPES
} fp_type;
// clang-format on

/* What is computed, and from which operands. A `masked` reduction has a mask in SECOND, in THIRD or in both: a tap is
 * missing where the first is 0, or the other isn't. BESIDE is an optional second result. */
typedef enum {
    FP_MAX,               /* FIRST: data. SECOND: each plane's first fractional sample. BESIDE: indices. */
    FP_MIN,               /* as FP_MAX */
    FP_SUM,               /* FIRST: data, or the gradient of an average. BESIDE: the sums before their division. */
    FP_NORM,              /* FIRST: data */
    FP_NORM_GRADIENT,     /* FIRST: gradient. SECOND: norms. THIRD: data. */
    FP_RESPONSE,          /* FIRST: data */
    FP_RESPONSE_GRADIENT, /* FIRST: gradient. SECOND: data. */
    FP_QUANTILE,          /* FIRST: data */
    FP_MODE,              /* FIRST: data */
    FP_VARIANCE,          /* FIRST: data */
    FP_DEVIATION,         /* FIRST: data */
    FP_SHORT,             /* FIRST: data. The result says whether a window has too few valid taps. */
    FP_COUNT,             /* FIRST: data. The result is the count of valid taps. */
    FP_AREA,              /* FIRST: data */
    FP_SPREAD,            /* FIRST: a row for each group. SECOND: if given, the one index that gets each element. */
    FP_ROI_POOL,          /* FIRST: data, or the gradient and then SECOND: data */
    FP_ROI_ALIGN,         /* FIRST: data, or the gradient */
    FP_ROI_ALIGN_MAX,     /* FIRST: data. ONNX's: the largest term of any sample's interpolation. */
    FP_SCATTER_ADD,       /* FIRST: values. SECOND: indices. */
    FP_SCATTER_PUT,       /* as FP_SCATTER_ADD */
    FP_GATHER_LAST        /* FIRST: the planes to read. SECOND: indices. */
} fp_family;

typedef enum { FP_FIRST, FP_SECOND, FP_THIRD, FP_REGIONS, FP_RESULT, FP_BESIDE, FP_OPERANDS } fp_slot;

typedef enum {
    FP_KEPT,       /* not pooled */
    FP_REGULAR,    /* taps at o*stride - before + j*dilation */
    FP_ADJOINT,    /* only in plans: output i reads the regular windows that hold input i */
    FP_ADAPTIVE,   /* its own adjoint, with length and count swapped */
    FP_FRACTIONAL, /* differs from plane to plane, so it says nothing of where indices point */
    /* From here on, REGIONS says which inputs an output reads. */
    FP_OFFSETS, /* int64s that are checked, and the call's own. No sixteenth of the groups has over `kernel` inputs. */
    FP_IDS,     /* unchecked integers, one for each input. Of several such axes, one has all the groups. */
    FP_ROIS,    /* a checked `fp_roi` for each output, and an image for each input; it is the first axis */
    FP_BINS     /* an image's rows, and then its columns */
} fp_window_kind;

/* Which of `length` inputs each of `count` outputs reads, along one axis. */
typedef struct {
    int64_t kind, length, count, kernel, stride, dilation, before, after;
} fp_window;

#define FP_NARROW_PLACES 0x1p31 /* pixels, below which torchvision's float32 arithmetic is defined, and is followed */

/* A region of interest along one axis, in pixels: where its first bin starts, and each bin's length and samples. */
typedef struct {
    double start, bin, samples;
} fp_roi_side;

typedef struct {
    double image, number; /* a gradient's come in the order of their images, and this is their place in its input */
    fp_roi_side side[2];
} fp_roi;

/* What padding holds: nothing, or taps as in NumPy's modes. */
typedef enum { FP_SHRINK, FP_CONSTANT, FP_EDGE, FP_REFLECT, FP_SYMMETRIC, FP_WRAP } fp_border;

typedef enum { FP_HALF_EVEN, FP_HALF_AWAY, FP_TRUNC, FP_FLOOR } fp_rounding;

/* Between the two values that a quantile falls between, as in NumPy. */
typedef enum { FP_LINEAR, FP_LOWER, FP_HIGHER, FP_NEAREST, FP_MIDPOINT } fp_interpolation;

typedef enum {
    FP_BY_CONSTANT,    /* `divisor` alone */
    FP_BY_REAL_TAPS,   /* `divisor` times the taps inside the input */
    FP_BY_PADDED_TAPS, /* `divisor` times the taps inside the padded input */
    FP_BY_VALID_TAPS   /* only in plans: the taps that aren't missing */
} fp_divide;

/* What is computed over each window, as the caller asks for it. */
typedef struct {
    fp_family family;
    fp_divide divide;
    fp_rounding rounding;
    bool backward; /* values flow from the windows to their taps: a gradient, or unpooling */
    bool omit_nan, has_nodata, clamp;
    int64_t divisor;
    int64_t min_count; /* 0 if no window can fall short */
    uint64_t nodata;   /* bits, in the input's type */
    uint64_t fill;     /* bits, in the result's type, for a window that falls short */
    double fill_value; /* the same as a number */
    int32_t masked;
    int32_t tallied;  /* the mask in SECOND has the count of taps that each input stands for */
    uint64_t padding; /* bits, in the input's type, of a constant border */
    double ddof;
    int64_t low, high, zero_point;
    double power, scale, bias; /* Lp: p. Response norm: x * (bias + scale * sum) ** power. */
    double quantile;
    int64_t interpolation;
} fp_reduction;

/* What the process imposes on plans. Only `isa` is for users; tests and benchmarks set the others. */
typedef struct {
    int32_t isa;                /* a position among the available ones, or -1 for the planner's choice */
    int16_t all_threads;        /* use as many as are allowed, even on busy cores */
    int16_t small_tiles;        /* cut even small jobs into many tiles, pieces and parts */
    uint64_t forced, forbidden; /* a bit for each method: taken wherever it applies, or only where no other does */
} fp_tuning;

typedef struct {
    fp_window window; /* of the forward function */
    int64_t border;
    int64_t stride[FP_OPERANDS]; /* bytes; 0 where the operand has length 1, or is absent */
} fp_dimension;

/* A checked call whose arrays have axes and elements. Its bytes up to the last axis are its plan's key, so it has no
 * gaps. */
typedef struct {
    fp_reduction reduction;
    fp_tuning tuning;
    uint8_t type[FP_OPERANDS]; /* FP_TYPES for an operand that is absent */
    bool swapped[FP_OPERANDS];
    int16_t strays; /* indices were found outside their windows */
    int16_t rank;
    fp_dimension axis[FP_MAX_AXES];
} fp_request;

typedef struct fp_plan fp_plan;

/* A plan for the caller alone, to be returned after use. NULL if there is no memory. Safe from any thread. */
fp_plan *fp_borrow_plan(const fp_request *request);
void fp_return_plan(fp_plan *plan);

typedef struct {
    const char *isa;
    int64_t tiles;
    int threads;        /* the most that the work pays for */
    int64_t part_bytes; /* that a call needs for `parts`; 0 if it has none */
    bool copies;        /* every tile of the first input goes through scratch */
} fp_summary;

const fp_summary *fp_summary_of(const fp_plan *plan);

/* The extents of the blocks in which a gradient finds its forward result again. They cut one pooled axis at most. */
void fp_block_extents(const fp_request *request, int64_t *extents);

typedef enum {
    FP_OK,
    FP_NO_MEMORY,
    FP_OVERFLOW,      /* an integer result doesn't fit */
    FP_NEEDS_FLOAT64, /* float32 norms came too near their limits for a gradient */
    FP_INTERRUPTED,
    FP_BAD_INDEX,
    FP_STRAY_INDEX /* within its plane, but not its window: ask again with `strays` */
} fp_status;

/* What a thread really did. */
typedef struct {
    fp_status status;
    int64_t index, task; /* the bad index, and the task that failed */
    uint64_t methods;    /* a bit for each that ran */
    int64_t copied;      /* bytes of the inputs that went into scratch before a pass */
    int64_t scratch;     /* the most bytes that it held at once */
    int64_t work;        /* about the vectors and single elements that its passes loaded */
} fp_report;

/* One of the equal ranges that a phase's tasks are cut into. It starts as zeros, and fills two cache lines. */
typedef struct {
    int64_t claimed, stolen; /* tasks; the stolen ones are the last */
    int64_t busy;            /* nanoseconds once it is done, if there are other shares */
    fp_report report;
    char unused[2 * FP_CACHE_LINE - 3 * sizeof(int64_t) - sizeof(fp_report)];
} fp_share;

typedef enum { FP_WHOLE_TILES, FP_REDUCE_PARTS, FP_MERGE_PARTS } fp_phase;

typedef struct {
    char *data[FP_OPERANDS];
    char *parts;
    fp_phase phase;
    int shares;
    fp_share *share;
    int (*interrupted)(void); /* which the calling thread asks now and then */
    int64_t next_poll;        /* this and the next start as 0 */
    bool stopped;
} fp_call;

/* Runs a share's tasks, and then helps its neighbours. Results don't depend on who runs what, and the first task that
 * fails is always reached. */
void fp_run_share(const fp_plan *plan, fp_call *call, int share, bool is_caller);
/* For the calling thread, which OpenMP's barrier would keep from its signals. */
void fp_await_shares(fp_call *call);

/* A team takes fewer threads than are `wanted` where they can't be had, or have lately lost time; see exec/teams.c. */
int fp_team_size(const fp_plan *plan, int wanted, int processors, int64_t now);
void fp_settle(fp_plan *plan, const fp_call *call, int64_t start);
bool fp_was_forked(void);
int64_t fp_now(void); /* nanoseconds */

/* Gives the thread the default rounding, with subnormals, and returns what it had. */
uint64_t fp_reset_float_mode(void);
void fp_restore_float_mode(uint64_t mode);

/* The instruction sets that this build has and this CPU runs, best last; and the methods. NULL past the end. */
const char *fp_isa_name(int position, int *vector_bytes);
const char *fp_method_name(int position);

/* Lists the axes from outermost to innermost in memory. Strides of axes of length 1 have no say, and an array that is
 * empty or broadcast is in C order. */
static inline void fp_memory_order(int rank, const int64_t *shape, const int64_t *strides, int *order) {
    int64_t key[FP_MAX_AXES], step = 0;
    bool plain = false, sorted = true;
    for (int a = 0; a < rank; order[a] = a, a++)
        if (shape[a] != 1) sorted &= !step || llabs(strides[a]) <= step, step = llabs(strides[a]);
    if (sorted) return;
    for (int a = rank - 1; a >= 0; a--) { /* an axis of length 1 stays beside the next longer one, or the last */
        key[a] = step = shape[a] == 1 ? step : llabs(strides[a]);
        plain |= !shape[a] || !step;
    }
    for (int a = 0, i; a < rank; order[i] = a++)
        for (i = a; !plain && i && key[order[i - 1]] < key[a]; i--) order[i] = order[i - 1];
}
