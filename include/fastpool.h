/* The engine's interface: all that the Cython modules see of it.
 *
 * A call takes four steps.
 *
 *   1. An *operation* says what is computed: which inputs are missing, and a list of outputs. It holds no shape, so it
 *      is prepared once and serves many calls.
 *   2. A *request* adds one call's geometry: a window along each axis, and the type and strides of each array.
 *   3. The engine makes a *plan* for the request, or finds the one that it made before. It cuts the outputs into tiles.
 *   4. A *call* adds the arrays' addresses. Each of its threads runs a share of the tiles, and reports what it did.
 *
 * A *window* is the set of input elements, its *taps*, that one result is computed from. The engine trusts its caller
 * to have checked all but the values in FP_INDICES and FP_WEIGHTS, and the ids in FP_REGIONS. Times that are out of
 * order give wrong results, but do no other harm. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define FP_MAX_AXES 64
#define FP_LIMIT 0xffffffffffff    /* of strides, paddings, spans and taps, so that their sums fit 64 bits */
#define FP_BORDER_LIMIT 0x80000000 /* taps of a border that a call may walk, beside 64 for each input and result */
#define FP_STRETCHES 16            /* into which groups by offsets are cut, to tell how uneven they are */
#define FP_CACHE_LINE 64
#define FP_MAX_THREADS 256

/* The types of elements. FP_TYPES is their count, and the type of an input that is absent. */
// clang-format off
typedef enum {
    FP_BOOL, FP_U8, FP_I8, FP_U16, FP_I16, FP_U32, FP_I32, FP_U64, FP_I64, FP_F16, FP_BF16, FP_F32, FP_F64, FP_TYPES
} fp_type;
// clang-format on

/* ---- Statistics ---- */

/* The type that a statistic's result has by default, and the others that `dtype=` may ask for. */
typedef enum {
    FP_UNLISTED,       /* `pool` doesn't offer it: a function of its own names the type */
    FP_GIVES_ELEMENT,  /* the input's, and no other */
    FP_GIVES_TOTAL,    /* the input's for floats, else 64-bit integers; or the input's, float32 or float64 */
    FP_GIVES_CENTRE,   /* the input's for floats, else float64; or the input's, float32 or float64 */
    FP_GIVES_FLOAT,    /* the same, but never an integer type */
    FP_GIVES_COUNT,    /* int64, also for a window that falls short */
    FP_GIVES_POSITION, /* int64: an index within the pooled axes, or -1 for a window that falls short */
} fp_result_rule;

/* What a caller must know to check the arguments of a statistic. */
typedef struct {
    const char *name;
    fp_result_rule result;
    bool takes_ddof;
    bool takes_quantile;
    bool allows_empty;   /* a window without a valid tap has a result: `min_count` may be 0, its default for groups */
    bool sorts;          /* it needs all of a window's taps at once, since no two partial results can be merged */
    bool uses_positions; /* it numbers the elements of the pooled axes, borders included, so they must be below 2**63 */
    bool backward;       /* values flow from the windows to their taps: a gradient, or unpooling */
} fp_statistic;

/* The statistics, and the gradients and other operators, by their number. NULL past the last. */
const fp_statistic *fp_statistic_at(int number);

/* ---- Operations ---- */

/* The inputs. A call's arrays are numbered by these, and output i is array FP_INPUTS + i. */
typedef enum {
    FP_DATA,      /* what is pooled or unpooled; in a gradient, the forward function's input */
    FP_GRADIENT,  /* of the forward function's result */
    FP_INDICES,   /* row-major offsets within the pooled axes, one for each window */
    FP_NORMS,     /* the forward result of Lp pooling */
    FP_EXPONENTS, /* powers of two that FP_GRADIENT stands without, where its values would leave their range */
    FP_SAMPLES,   /* each plane's first random sample for fractional windows; its others follow it in memory */
    FP_WHERE,     /* an element of the data is missing where this is 0 */
    FP_MASK,      /* and where this isn't */
    FP_COUNTS,    /* the valid taps that each element stands for, if the data is pooled already; 0 means missing */
    FP_WEIGHTS,   /* one for each element of the data, of any type; 0 means missing */
    FP_FOOTPRINT, /* a byte for each cell of the regular windows, which is a tap unless that is 0; without gaps */
    FP_REGIONS,   /* offsets, ids, times or rois: see fp_window_kind */
    /* From here on, an input is a list without gaps, whatever the request's axes. */
    FP_AT,       /* the times of spans, if they aren't those of their own samples */
    FP_SERIES,   /* an fp_series, if the samples of spans aren't all one */
    FP_ID_TABLE, /* an fp_id_table, if ids aren't the numbers of their groups */
    FP_INPUTS
} fp_input;

/* Series of samples, end to end. Times rise within each, and no window holds samples of two. */
typedef struct {
    int64_t count;
    int64_t ends[]; /* they rise, and the last is the axis's length */
} fp_series;

/* A hash table from ids, as 64 bits, to the numbers of their groups. Other ids are skipped. */
typedef struct {
    int64_t bits; /* that number the slots */
    struct {
        uint64_t id;
        int64_t group; /* -1 in a free slot */
    } slots[];
} fp_id_table;

size_t fp_id_table_bytes(int64_t count);
/* The ids are distinct. */
void fp_fill_id_table(fp_id_table *table, const uint64_t *ids, const int64_t *groups, int64_t count);

/* How far a span reaches from its time, in one direction. */
typedef struct {
    uint64_t ticks; /* if times are int64 */
    double length;  /* if they are float64 */
    bool is_open;   /* a sample at just that distance is outside */
} fp_reach;

typedef struct {
    fp_reach back, ahead;
    bool ends_at_own; /* it holds no sample that stands behind its own */
} fp_span;

/* The values that are missing wherever they stand in the data. */
typedef struct {
    bool omit_nan;
    bool has_nodata;
    uint64_t nodata; /* bits, in the data's type */
} fp_missing;

/* What becomes of a window with too few valid taps, which is said to *fall short*. */
typedef struct {
    int64_t min_count; /* the fewest that are enough */
    double ddof;       /* with weights, a window also falls short unless (sum of w)**2 / sum of w**2 is above this */
    uint64_t fill;     /* the result of such a window: bits, in the output's type */
    bool is_error;     /* no fill can say so: the call reports it instead, in `short_output` */
    /* The fill marks gaps, so a valid result mustn't equal it. A float takes `stand_in` instead, and an integer is
     * reported in `clashing_output`. */
    bool reserves_fill;
    uint64_t stand_in;
} fp_shortfall;

/* How a quotient becomes an integer. */
typedef enum { FP_HALF_EVEN, FP_HALF_AWAY, FP_TRUNC, FP_FLOOR } fp_rounding;

/* What a mean divides its sum by. */
typedef enum {
    FP_BY_VALID_TAPS,  /* the taps inside the input that aren't missing */
    FP_BY_PADDED_TAPS, /* the taps inside the padded input */
    FP_BY_CONSTANT     /* `divisor` */
} fp_divide;

typedef struct {
    fp_divide divide;
    int64_t divisor;
    int64_t zero_point; /* the value of padding, in a quantized mean by padded taps */
} fp_mean;

/* What lies between the two values that a quantile falls between, as in NumPy. */
typedef enum { FP_LINEAR, FP_LOWER, FP_HIGHER, FP_NEAREST, FP_MIDPOINT } fp_interpolation;

typedef struct {
    double q; /* from 0 to 1 */
    fp_interpolation interpolation;
} fp_quantile;

/* Response normalisation gives x * (bias + scale * sum of squares) ** power. */
typedef struct {
    double bias, scale, power;
} fp_response;

/* Limits on a result of 8 or 16 bits, as of a fused activation. */
typedef struct {
    bool applies;
    int64_t low, high;
} fp_clamp;

/* One result of an operation. */
typedef struct {
    int statistic; /* its number: see fp_statistic_at */
    fp_shortfall shortfall;
    fp_rounding rounding;
    fp_clamp clamp;
    union { /* the statistic's own parameters */
        fp_mean mean;
        fp_quantile quantile;
        double ddof;
        double norm_type; /* the p of an Lp norm */
        fp_response response;
    };
} fp_output;

/* It must neither change nor move once a request names it. A `backward` statistic is its only output. */
typedef struct {
    uint64_t serial; /* from fp_new_serial: plans are found by it */
    fp_missing missing;
    uint64_t padding_value; /* of a constant border: bits, in the data's type */
    bool splits_inputs;     /* adaptive windows are equal cells, which weigh each input by their share of it */
    fp_span span;           /* of windows by time */
    int output_count;
    const fp_output *outputs;
} fp_operation;

/* A number that no other operation of this process has had. */
uint64_t fp_new_serial(void);

/* ---- Requests ---- */

typedef enum {
    FP_KEPT,       /* the axis isn't pooled */
    FP_REGULAR,    /* window o has its taps at o*stride - before + j*dilation, for j < kernel */
    FP_ADJOINT,    /* only in plans, for gradients: output i reads the regular windows that hold input i */
    FP_ADAPTIVE,   /* window o runs from floor(o*length / count) to ceil((o+1)*length / count) */
    FP_FRACTIONAL, /* windows of `kernel` taps, placed by FP_SAMPLES; in a gradient, windows that aren't known */
    /* From here on, FP_REGIONS says which inputs an output reads. */
    FP_OFFSETS, /* checked int64s, which nothing else can change. No stretch of groups has over `kernel` inputs. */
    FP_IDS,     /* unchecked integers, one for each input. Of several such axes, one has all the groups. */
    FP_SPANS,   /* an int64 or float64 time for each input. Without FP_AT, window o has that of input `before` + o. */
    FP_ROIS,    /* the first axis: a checked `fp_roi` for each output, and an image for each input */
    FP_BINS     /* the rows of such an image, and then its columns */
} fp_window_kind;

/* Which of an axis's `length` inputs each of its `count` outputs reads. `before` and `after` are its padding. */
typedef struct {
    int64_t kind, length, count, kernel, stride, dilation, before, after;
} fp_window;

/* What padding holds: no taps, so that windows shrink there; or a *border* of taps, as in NumPy's modes. */
typedef enum { FP_SHRINK, FP_CONSTANT, FP_EDGE, FP_REFLECT, FP_SYMMETRIC, FP_WRAP } fp_border;

typedef struct {
    fp_window window; /* of the forward function, in a gradient too */
    int64_t border;   /* an fp_border */
} fp_axis;

#define FP_NARROW_PLACES 0x1p31 /* pixels, below which torchvision's float32 arithmetic is defined, and is followed */

/* A region of interest along one axis, in pixels: where its first bin starts, and each bin's length and samples. */
typedef struct {
    double start, bin, samples;
} fp_roi_side;

/* A region of interest, or roi: a detection box in one image. A gradient's come in the order of their images. */
typedef struct {
    double image;
    double number; /* its place along the first axis of FP_GRADIENT */
    fp_roi_side side[2];
} fp_roi;

/* How an array stores its elements. */
typedef struct {
    uint8_t type; /* an fp_type */
    bool swapped; /* its bytes are in the other order; never so in an output */
} fp_storage;

/* What the process imposes on plans. Only `isa` is for users; tests and benchmarks set the others. */
typedef struct {
    int32_t isa;         /* a position among the available ones, or -1 for the planner's choice */
    int16_t all_threads; /* use as many as are allowed, even on busy cores */
    int16_t small_tiles; /* cut even small jobs into many tiles, pieces and parts */
    uint64_t forced;     /* a bit for each method that is taken wherever it applies */
    uint64_t forbidden;  /* and for each that is taken only where no other does */
} fp_tuning;

/* All arrays have the request's rank, which is at least 1, and none is empty. Along each axis an array has the window's
 * `length` or `count`, or is broadcast. */
typedef struct {
    const fp_operation *operation;
    fp_tuning tuning;
    bool strays;            /* FP_INDICES may point outside their windows, which takes a slower plan */
    int64_t footprint_taps; /* the cells of FP_FOOTPRINT that aren't 0 */
    int rank;
    int arrays; /* the inputs, present or not, and the outputs */
    fp_axis *axis;
    int64_t *strides;    /* bytes, at [axis * arrays + array]; 0 where the array has length 1, or is absent */
    fp_storage *storage; /* by array */
    char **data;         /* room for their addresses, for a caller that runs the request once */
} fp_request;

/* Gives a request room for so many axes, with all arrays absent. Returns false if there is no memory. */
bool fp_open_request(fp_request *request, const fp_operation *operation, int rank);
void fp_close_request(fp_request *request);

/* The extents of the blocks in which a gradient finds its forward result again. They cut one pooled axis at most. */
void fp_block_extents(const fp_request *request, int64_t *extents);

/* ---- Plans ---- */

typedef struct fp_plan fp_plan;

typedef enum {
    FP_OK,
    FP_NO_MEMORY,
    FP_OVERFLOW,     /* an integer result doesn't fit its output */
    FP_OUT_OF_RANGE, /* a value on the way to the result doesn't fit its float type: the caller must take another way */
    FP_TOO_MUCH_BORDER, /* the windows would walk more taps of a border than FP_BORDER_LIMIT allows */
    FP_INTERRUPTED,     /* the call's `interrupted` said so */
    FP_BAD_INDEX,       /* an index lies outside its plane, or an id beyond the groups */
    FP_BAD_WEIGHT,      /* a valid tap's weight is NaN or infinite, or negative in anything but a sum */
    FP_STRAY_INDEX      /* an index lies within its plane, but not its window: ask again with `strays` */
} fp_status;

/* A plan for the caller alone, to be returned after use. A sample of the ids among the arrays may
 * choose between two. NULL if there is no memory. Safe from any thread. */
fp_plan *fp_borrow_plan(const fp_request *request, char *const *data);
void fp_return_plan(fp_plan *plan);

/* A plan without `part_bytes` runs in one stage, FP_WHOLE_TILES. In one with them, threads first reduce parts of each
 * tile's inputs and merge those, or only put them in order, and then make the results. */
typedef enum { FP_WHOLE_TILES, FP_REDUCE_PARTS, FP_FINISH_PARTS, FP_STAGES } fp_stage;

/* What a caller must know to run a plan, and what tests ask of it. */
typedef struct {
    fp_status refusal; /* FP_OK, or why it mustn't be run */
    const char *isa;   /* the instruction set of its first output */
    int64_t tiles;     /* that the outputs are cut into */
    int64_t tasks[FP_STAGES];
    int threads;           /* the most that the work pays for */
    int finishing_threads; /* of those, in the stage that finishes parts */
    int64_t part_bytes;    /* that a call needs for `parts`; 0 if it has none */
    bool copies;           /* every tile of the input goes through scratch on its way to the first output */
} fp_summary;

const fp_summary *fp_summary_of(const fp_plan *plan);

/* ---- Calls ---- */

enum { FP_METHOD_WORDS = 2 };

/* What a thread really did. */
typedef struct {
    fp_status status;
    int output;                        /* the one that it was working on when it failed */
    int short_output;                  /* 1 + the first output that fell short where that is an error; else 0 */
    int clashing_output;               /* likewise, of one with a valid integer that equals its reserved fill */
    int64_t task;                      /* the one that failed */
    int64_t index;                     /* the bad index or id */
    int64_t copied;                    /* bytes of the inputs that went into scratch before a pass */
    int64_t scratch;                   /* the most bytes that it held at once */
    int64_t work;                      /* about the vectors and single elements that its passes loaded */
    uint64_t methods[FP_METHOD_WORDS]; /* a bit for each that ran: see fp_method_name */
} fp_report;

/* One of the equal ranges that a stage's tasks are cut into. It starts as zeros, and fills two cache lines. */
typedef struct {
    int64_t claimed; /* tasks that some thread has taken */
    int64_t stolen;  /* those of them that other threads took, from its end */
    int64_t busy;    /* nanoseconds that its thread worked, once that is done; only if there are other shares */
    fp_report report;
    char unused[2 * FP_CACHE_LINE - 3 * sizeof(int64_t) - sizeof(fp_report)];
} fp_share;

/* One stage of a run, as all its threads see it. */
typedef struct {
    char *const *data; /* by array; NULL for an absent input */
    char *parts;       /* the plan's `part_bytes`, on a cache line; or NULL */
    fp_stage stage;
    int shares;
    fp_share *share;
    int64_t *task_times;      /* unless NULL, each task writes its nanoseconds here */
    int (*interrupted)(void); /* the calling thread asks this now and then, and ends the call unless it gives 0 */
    int64_t next_poll;        /* when it next does; starts as 0 */
    bool stopped;             /* whether it has ended the call; starts as false */
} fp_call;

/* Readies the call's `parts` for its first stage. */
void fp_open_parts(const fp_plan *plan, char *parts);
/* Runs a share's tasks, and then helps its neighbours. Results don't depend on who runs what, and the first task that
 * fails is always reached. */
void fp_run_share(const fp_plan *plan, fp_call *call, int share, bool is_caller);
/* Waits for the other shares. For the calling thread, which OpenMP's barrier would keep from its signals. */
void fp_await_shares(fp_call *call);

/* ---- Threads ---- */

/* The threads to ask OpenMP for, of the `wanted` that a call is allowed. They are fewer where they can't be had, or
 * have lately lost time: see exec/teams.c. */
int fp_team_size(const fp_plan *plan, int wanted, int processors, int64_t now);
/* Each thread of a team calls this first. Member 0 is the calling thread, and `size` is what it asked for. */
void fp_join_team(int member, int size);
/* Records how long a stage with several shares took, from its `start`. */
void fp_settle(fp_plan *plan, const fp_call *call, int64_t start);
/* Whether this process is a child that was forked after the engine was loaded. */
bool fp_was_forked(void);
/* Nanoseconds, on a clock that never steps back. */
int64_t fp_now(void);

/* Gives the thread the default rounding, with subnormals, and returns the mode that it had. */
uint64_t fp_reset_float_mode(void);
void fp_restore_float_mode(uint64_t mode);

/* ---- The build ---- */

/* The instruction sets that this build has and this CPU runs, best last. NULL past the end. */
const char *fp_isa_name(int position, int *vector_bytes);
/* The ways to run a pass, which tunings and reports name by their position. NULL past the end. */
const char *fp_method_name(int position);

/* ---- Memory order ---- */

/* Whether no axis has a longer stride than the one before it. Axes of length 1 have no say. */
static inline bool fp_has_c_order(int rank, const int64_t *shape, const int64_t *strides) {
    int64_t outer = 0;
    for (int a = 0; a < rank; a++) {
        if (shape[a] == 1) continue;
        if (outer && llabs(strides[a]) > outer) return false;
        outer = llabs(strides[a]);
    }
    return true;
}

/* Lists the axes from outermost to innermost in memory. An axis of length 1 stays beside the next longer one, and an
 * array that is empty or broadcast is in C order. */
static inline void fp_memory_order(int rank, const int64_t *shape, const int64_t *strides, int *order) {
    for (int a = 0; a < rank; a++) order[a] = a;
    if (fp_has_c_order(rank, shape, strides)) return;

    int64_t steps[FP_MAX_AXES];
    int64_t step = 0;
    for (int a = 0; a < rank; a++)
        if (shape[a] != 1) step = llabs(strides[a]);
    for (int a = rank - 1; a >= 0; a--) {
        if (shape[a] != 1) step = llabs(strides[a]);
        if (!shape[a] || !step) return;
        steps[a] = step;
    }
    for (int a = 0; a < rank; a++) {
        int place = a;
        for (; place && steps[order[place - 1]] < steps[a]; place--) order[place] = order[place - 1];
        order[place] = a;
    }
}
