/* The engine turns one task, a tile of the result, into kernel calls. It is the same for every instruction set. */
#ifndef FASTPOOL_ENGINE_H
#define FASTPOOL_ENGINE_H

#include <setjmp.h>

#include "../kernels.h"

/* scratch.c: a stack of memory for one thread. */

typedef struct block block;
typedef struct {
    block *block;
    char *next, *end;
} scratch_mark;

typedef struct {
    const fp_plan *plan;
    const fp_call *call;
    const fp_kernels *kernels;
    const fp_math *math;
    int rank, vector_bytes;
    block *first_block;
    scratch_mark scratch;
    char *part; /* the free room in the current part's slot; when merging, in that of the tile's first part */
    int part_number;
    fp_outcome outcome;
    jmp_buf on_failure;
} worker;

#define FOR_AXES(a, w) for (int a = 0; a < (w)->rank; a++)

/* Abandons the thread's share of the call. */
_Noreturn void fail(worker *w, fp_status status, int64_t index);
void open_scratch(worker *w, int share);
void close_scratch(worker *w, int share);
void grow_scratch(worker *w, size_t bytes);

INLINE int64_t round_up(int64_t n, int64_t power_of_two) { return (n + power_of_two - 1) & -power_of_two; }

/* Aligned to 64. Assigning an earlier value to w->scratch gives back all that was taken since. */
INLINE void *take(worker *w, int64_t bytes) {
    bytes = round_up(bytes, 64);
    if (RARELY(w->scratch.end - w->scratch.next < bytes)) grow_scratch(w, bytes);
    return (w->scratch.next += bytes) - bytes;
}
#define TAKE(w, type, count) ((type *)take(w, (int64_t)sizeof(type) * (count)))

/* windows.c: where windows lie along one axis. */

/* Outputs [first, first + count), and the inputs [low, high) that they are reduced over. */
typedef struct {
    const fp_window *window;
    int64_t first, count, low, high;
    double sample; /* of fractional windows */
    bool wide_sample;
} span;

/* A window's taps within the span's inputs: `count` of them, tap_step apart. */
typedef struct {
    int64_t first, count;
} taps;

/* Outputs first + i*stride for i < count, each with `taps` taps from start + i*advance on. Relative to the span. */
typedef struct {
    int64_t first, count, stride, start, advance, taps;
} segment;

/* Regular windows without the taps that all of them miss. Output o of the span has taps start + o*stride + j*dilation,
 * relative to the span's inputs, which they overhang by `lead` and `trail`. */
typedef struct {
    int64_t start, taps, stride, dilation, lead, trail;
} lattice;

INLINE int64_t floor_div(int64_t a, int64_t b) { return b == 1 ? a : a / b - (a % b < 0); }
INLINE int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }

void aim(span *s, int64_t first, int64_t count);
void confine(span *s, int64_t low, int64_t high);
int64_t tap_step(const fp_window *window);
taps taps_of(const span *s, int64_t output);
range list_windows(const span *s, int64_t unit, range *windows);
int64_t padded_taps_of(const fp_window *window, int64_t output);
int segments_of(worker *w, const span *s, segment **found);
lattice lattice_of(const span *s);

/* boxes.c: strided views, in the plan's axes. */

typedef struct {
    int64_t extent;
    ptrdiff_t step;
} dim;

typedef struct {
    char *data;
    const dim *dim;
    char *twin; /* indices or upper middles, laid out alike but for their size */
    int twin_size;
    fp_type type;
    bool roomy;    /* may be read SLACK bytes past any element */
    bool headroom; /* and HEADROOM bytes before any */
    bool swapped;
    bool margins; /* its rows are evenly spaced scratch, padded as the next pass needs */
} box;

typedef enum { INPUTS, OUTPUTS } side;

dim *dims_of(worker *w, const span *spans, side which);
dim *copy_dims(worker *w, const dim *dims);
int64_t volume(const worker *w, const dim *dims, int from_axis);
box new_box(worker *w, const dim *extents, fp_type type);
box run_box(worker *w, char *data, fp_type type, int64_t count);
box operand_box(worker *w, fp_slot slot, const span *spans, side which);
box input_box(worker *w, fp_slot slot, const span *spans, side which);
box twin_of(box b, fp_type type);
box window_of(worker *w, box inputs, const span *spans, const int64_t *output);
int run_of(const worker *w, box b, int from_axis, int64_t *run);
bool rows_of(const worker *w, box b, int row, loop *rows);
box as_rows(worker *w, box b, int row, bool roomy, loop *rows);
void copy_runs(char *dst, const char *src, loop lines, int64_t bytes);
bool transpose_box(worker *w, box dst, box src); /* in transposes.c */
void copy_box(worker *w, box dst, box src);
void fill_box(worker *w, box dst, uint64_t bits);
box gathered(worker *w, box b);
box dense(worker *w, box b);
box contiguous_rows(worker *w, box b);

/* Steps `at` through a box's coordinates in row-major order. False once it has wrapped around. */
INLINE bool advance(int64_t *at, const dim *dims, int rank) {
    while (rank--) {
        if (++at[rank] < dims[rank].extent) return true;
        at[rank] = 0;
    }
    return false;
}
INLINE char *address(box b, const int64_t *at, int rank) {
    while (rank--) b.data += at[rank] * b.dim[rank].step;
    return b.data;
}
INLINE int64_t *origin(worker *w) { return memset(TAKE(w, int64_t, w->rank), 0, sizeof(int64_t) * w->rank); }

/* maps.c: elementwise kernels over boxes. */

typedef struct {
    box in[3]; /* absent ones have no data */
    double number;
    uint64_t bits;
} operands;

bool map_into(worker *w, map_kernel kernel, box out, operands given);
box mapped(worker *w, map_name name, fp_type type, operands given);
box converted(worker *w, box b, fp_type type);
void deliver(worker *w, box out, box b);

/* sweeps.c: one pass as sweeps, and the room for its result. */

/* Where a pass should put its result, if it can. */
typedef struct {
    const box *target;
    double divisor; /* for a result that goes to the target */
    bool margins;
    int64_t lead, trail; /* pixels around each row, to hold `padding` */
    uint64_t padding;
} destination;

static const destination anywhere = {0};

/* The index of a sweep's first tap, and from there to each of its taps. */
typedef struct {
    int64_t position;
    const int64_t *deltas;
} tap_indices;

typedef struct sweeper sweeper;
struct sweeper {
    box src, dst;
    const span *spans;
    uint64_t axes;   /* reduced segment by segment */
    uint64_t whole;  /* left to `visit` */
    int64_t row_run; /* if not 0, the row is part of each run, and has the taps below */
    int row_taps;
    const ptrdiff_t *row_offsets;
    bool twins;   /* the result has a twin */
    bool narrows; /* `visit` can store the target's type, where that isn't the lanes' */
    double divisor;
    void (*visit)(worker *, const sweeper *, sweep *, tap_indices);
    const void *context;
};

/* Writes so many `rows` of a job's result, from its `first` on. */
typedef void row_writer(worker *w, const void *job, char *dst, loop rows, int64_t first);

box overstepping_rows(worker *w, const dim *extents, fp_type type, const destination *to, row_writer *write,
                      const void *job);
box new_rows(worker *w, const dim *extents, fp_type type, const destination *to);
void pad_rows(worker *w, box rows, int64_t pixels, const destination *to);
box run_sweeps(worker *w, sweeper *p, fp_type lanes, const destination *to);

/* reduce.c, passes.c, levels.c, ladders.c, adjoints.c and ordered.c: a tile through all of the plan's passes. */

typedef struct reduction reduction;
struct reduction {
    enum { VALUES, LOCATED, RANKED } kind;
    reduce_op op; /* of the last two, only padding follows it */
    fp_type lanes;
    box (*fetch)(worker *, const reduction *, const span *); /* the spans' inputs, ready to be reduced */
    void *context;
    double divisor; /* see `destination` */
};

box reduce(worker *w, const reduction *r, span *spans, const box *target);
destination wanted_by(worker *w, const reduction *r, fp_pass pass, const span *spans);
box reduce_values(worker *w, const reduction *r, fp_pass pass, const span *spans, box src, const destination *to);
box reduce_ordered(worker *w, const reduction *r, fp_pass pass, const span *spans, box src, const destination *to);
box stencil_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to);
box padded_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to);
box ladder_along(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to);
box masked_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to);
box dense_pass(worker *w, const reduction *r, uint64_t outer_axes, const span *spans, lattice l, box src,
               const destination *to);
box stuffed_pass(worker *w, const reduction *r, const span *spans, box src, const destination *to);
box fan_pass(worker *w, const reduction *r, uint64_t axes, const span *spans, box src, const destination *to);
box zip_pass(worker *w, const reduction *r, const span *spans, box src, const destination *to);
box repeat_pass(worker *w, const reduction *r, const span *spans, box src, const destination *to);
box long_row_pass(worker *w, const reduction *r, const span *spans, lattice l, box src, const destination *to);
void apply_stencil(const reducer *kernels, sweep *s);
destination margins_for(const reduction *r, lattice l);
box run_dense(worker *w, sweeper *p, fp_type lanes, lattice l, const destination *to);
dim *with_extent(worker *w, const dim *dims, int axis, int64_t extent);

INLINE const reducer *reducer_for(const worker *w, const reduction *r, fp_type source) {
    return w->kernels->reducers[r->op][source][r->lanes];
}
INLINE bool only_reducing(const worker *w) { return w->call->phase == FP_REDUCE_PARTS; }
INLINE bool skips_missing(const fp_math *math) { return math->omit_nan || math->has_nodata; }

/* The families, a file for each: one tile of the result. */

box fetch_valid(worker *w, const reduction *r, const span *spans);
box count_valid(worker *w, span *spans);
void deliver_filled(worker *w, box out, box values, box flags);
void write_quotient(worker *w, fp_type type, char *p, __int128 sum, int64_t divisor);

void extreme_tile(worker *w, span *spans);
void sum_tile(worker *w, span *spans);
void norm_tile(worker *w, span *spans);
void norm_gradient_tile(worker *w, span *spans);
void response_tile(worker *w, span *spans);
void response_gradient_tile(worker *w, span *spans);
void rank_tile(worker *w, span *spans);
void scatter_tile(worker *w, span *spans);
void gather_tile(worker *w, span *spans);

#endif
