/* The table of vector kernels that each instruction set fills, and the arguments of those kernels.
 *
 * Kernels load and store whole vectors, at any alignment. A run of at least one vector is never overstepped: its last
 * vector steps back over finished elements. A shorter run is read and written as one whole vector, for which the
 * caller must have room. Sources and destinations don't overlap.
 * A kernel's own contract may say otherwise. Builds without NDEBUG assert what they can of each. */
#pragma once

#include "types.h"

#define DIRECT_TAPS 9 /* the most whose offsets fit x86's registers */
#define EXTEND_TAPS 8
#define PAIRWISE_TAPS 4
#define SHARED_TAPS 3
#define UPSAMPLE_TAPS 4
#define COMPARED_TAPS 9
/* The counts of taps that scatter_compare has unrolled. As a loop, its stores take three times as long on Zen 3. */
#define COMPARED_COUNTS(F) F(1) F(2) F(4) F(8) F(COMPARED_TAPS)
#define DOUBLINGS 3
#define BLOCK_BYTES 16 /* a part of a vector, within which lanes move cheaply */
#define BLOCKED_ROWS 4 /* more rows at once would be more streams than a cache has ways */
#define MAX_BLOCK_INPUTS (BLOCKED_ROWS + 4)
#define MASKED_WINDOW 128 /* bytes: longer windows that differ in length are quicker one by one */
#define GROUPED_WINDOWS 4 /* that share one vector of a horizontal reduction's result */

typedef struct {
    int64_t count;
    ptrdiff_t src, dst; /* steps in bytes */
    int64_t position;   /* step of the index */
    ptrdiff_t divisors; /* and through those of an epilogue */
} loop;

/* What a kernel makes of each sum before it stores it. The result has the type of the elements that were loaded. */
typedef enum {
    NO_EPILOGUE,
    DIVIDE,              /* integers are rounded to the nearest, and must fit */
    DIVIDE_BY_CONSTANT,  /* the same without `divisors`, and so without a branch; only for the commonest means */
    DIVIDE_BY_OWN_COUNT, /* of the taps that aren't NaN; only in one call of `direct` or `pairwise` */
    TAKE_ROOT,
    EPILOGUES
} epilogue_kind;

typedef struct reducer reducer;

/* 2**16 over a divisor, rounded up to what 16 bits hold. */
INLINE uint32_t reciprocal_of(uint32_t divisor) { return divisor > 1 ? (UINT16_MAX + divisor) / divisor : UINT16_MAX; }

typedef struct {
    const reducer *kernels; /* that have this epilogue */
    /* Divisors are floats as wide as the sums. For sums of bytes they are 16-bit integers up to 128 instead, and each
     * has its `reciprocal_of`. */
    uint64_t divisor, reciprocal; /* the bits of those that all results have, if `divisors` is NULL */
    const char *divisors;
    ptrdiff_t to_reciprocals; /* which are laid out alike */
    bool follows_run;         /* a line has one for each result; else one for all */
    bool rounds_away;         /* of bytes: ties go away from 0, and not to the even neighbour */
    /* Of floats, as bits in the accumulator's type: a result whose own divisor is below the least is the fill. */
    bool fills;
    uint64_t least_divisor, fill;
    bool *is_unsafe; /* of roots: is set if a sum is infinite, or between 0 and MIN_SAFE_SUM */
} epilogue;

/* Two loops over lines; each line is a run of results whose taps lie at the same offsets. */
typedef struct {
    char *dst;
    const char *src;
    loop outer, inner;
    int64_t run;
    int taps;
    const ptrdiff_t *offsets;
    const epilogue *epilogue; /* for the kernels that have one */
    ptrdiff_t divisors;       /* from its first to those of the first line */
    bool lone_first;          /* pairwise sums: the first pair of taps counts only its first */
    int64_t position;         /* argmax: the index of the first line's first tap */
    const int64_t *deltas;    /* and from it to each tap */
} sweep;

static const loop once = {.count = 1};

/* The sweep after so many steps of a loop around it. */
INLINE sweep stepped(sweep s, loop by, int64_t steps) {
    s.src += steps * by.src;
    s.dst += steps * by.dst;
    s.position += steps * by.position;
    s.divisors += steps * by.divisors;
    return s;
}

INLINE sweep one_line(char *dst, const char *src, int64_t run, int taps, const ptrdiff_t *offsets) {
    return (sweep){.dst = dst, .src = src, .outer = once, .inner = once, .run = run, .taps = taps, .offsets = offsets};
}

/* The taps before the pivot that a window has beyond the next one's, and from it on beyond those of the one before. */
typedef struct {
    int64_t head, tail;
} growth;

/* Windows of up to `longest` taps. The pivot is where the first one ends. */
typedef struct {
    const growth *windows;
    int64_t count, longest;
    ptrdiff_t tap_step, dst_step, divisor_step;
} van_herk_block;

/* The inputs of BLOCKED_ROWS rows of results. In place of padding stands the nearest real row. */
typedef struct {
    ptrdiff_t row[MAX_BLOCK_INPUTS], dst, divisors;
    uint32_t real[MAX_BLOCK_INPUTS]; /* all ones, or 0 for padding */
} row_block;

typedef struct {
    int kernel; /* 3 or 5 */
    const row_block *steps;
    int64_t step_count;
    ptrdiff_t dst_step, divisor_step;
} row_blocks;

/* The rows of a plane, and where padding lies along them. No padding is wider than half a window. */
typedef struct {
    int64_t inputs, outputs, top; /* the first window starts at row `top` */
    int64_t band;                 /* rows of results: up to `outputs` */
    ptrdiff_t src_step, dst_step, divisor_step;
    int64_t tap_step; /* elements */
    range real;       /* of a run: the first tap is padding before this part, and the last tap behind it */
} masking;

/* Taps that are padding: 0 or 1 at the start of a row, and up to 2 at its end. Those at the end are read. */
typedef struct {
    int lead, trail;
} row_ends;

/* Steps are in bytes. The second result is stored last, so with a step of 0 it takes the place of the first. */
typedef struct {
    bool overlap; /* the second result sums the next input too */
    ptrdiff_t next_input, second_result;
} upsampling;

/* The same windows on each of `rows` rows. Reads up to a vector past each window. */
typedef struct {
    char *dst;
    const char *src;
    int64_t rows;
    ptrdiff_t row_step;
    const range *windows;
    int64_t count;
} row_windows;

/* `total` windows, in bytes. If their list is shorter, it has whole groups of GROUPED_WINDOWS and repeats every `step`
 * bytes of the source. Unless all end in the same vector, after their first, reads up to MASKED_WINDOW bytes from the
 * start of each.
 */
typedef struct {
    char *dst;
    const char *src;
    const range *windows;
    int64_t count, total, shortest, longest;
    ptrdiff_t step;
} window_list;

/* The windows of a row, in words of 32 bits. Each word of a run has its first tap, and the end of its window. Both
 * lists fill a vector, and neither falls from pixel to pixel. */
typedef struct {
    const int32_t *firsts, *ends;
    int64_t pixel; /* from a tap to the next */
    int64_t taps;  /* the most of a window */
} tap_places;

/* Neighbouring results that all sum the same neighbouring pixels. In bytes. */
typedef struct {
    range taps, results;
} repeat_run;

/* The same runs on each row, in order. Pixels fill a vector at most. Oversteps rows by up to a vector. */
typedef struct {
    char *dst;
    const char *src;
    loop rows;
    const repeat_run *runs;
    int64_t count, pixel_bytes;
} repeating;

struct reducer {
    fp_type acc, result;
    void (*direct)(const sweep *);
    void (*extend)(const sweep *);
    void (*pairwise)(const sweep *);
    void (*shared_tap)(const sweep *, row_ends);
    void (*shared_column)(const sweep *, char *carried);
    void (*blocked_rows)(const sweep *, const row_blocks *);
    void (*blocked_square)(const sweep *, const masking *);
    /* From here on, only if the source is the accumulator, or that with NaN as 0. */
    void (*van_herk)(const sweep *, const van_herk_block *);
    void (*scan)(const sweep *, int64_t taps);
    void (*lookup)(const sweep *, const tap_places *); /* only if it is the accumulator, of 32 or 64 bits */
    /* And only if it is the accumulator, without an epilogue. */
    void (*horizontal)(const window_list *);
    void (*double_up)(char *const *levels, const char *src, int64_t bytes);
};

/* What a sweep needs to give indices as well. Tables have integer lanes as wide as the values. */
typedef struct {
    char *indices; /* laid out as the sweep's dst, with elements of `index_size` */
    int index_size;
    const char *earlier;    /* indices from the pass before, laid out as the sweep's src; or NULL */
    bool unordered;         /* with those, a later tap may have the lesser index */
    const char *origins;    /* a table of what each element of a run adds to the sweep's position; or NULL */
    const char *first_real; /* with it, a table of the delta to the first tap that isn't padding */
    bool narrow;            /* results have the source's type, not the accumulator's */
    bool alternate;         /* a run takes every other element of the source, and reads one more */
    /* A row that is read in place has `row_taps` taps, which weigh 1. Those outside `real` are read and ignored. The
     * `unpadded` part of a run has none. */
    int row_taps;
    range real, unpadded;
    char *spare; /* a vector per tap */
} argmax_args;

/* A line of taps, and of results with their indices. `earlier` has the indices from the passes before, or is NULL. */
typedef struct {
    track along;
    const char *src, *earlier;
    char *dst, *indices;
    ptrdiff_t src_step, dst_step;
    int64_t first_index, index_step;
} contest_line;

/* A row of pixels to scatter, whose first taps lie `advance` indices apart. */
typedef struct {
    char *cells; /* of the first pixel's first tap */
    const char *values, *indices;
    int64_t pixels, channels, first_index, advance;
    int index_size, taps;
    const int64_t *deltas; /* from the first tap's index to each tap's */
} comparing;

/* Copies `pixels` pixels a row, from every src_stride-th place to every dst_stride-th; one of the two is 1. Places
 * in between become zero, and then a stride spans at most 16 bytes. Oversteps rows by up to two vectors. */
typedef struct {
    char *dst;
    const char *src;
    loop rows;
    int64_t pixels, pixel_bytes, src_stride, dst_stride;
} restriding;

/* dst[c][r] = src[r][c]. The rows of one side fill a vector. If the other's don't fill a block, they are overstepped
 * as far, in any order. */
typedef struct {
    char *dst;
    const char *src;
    int64_t rows, columns;
    ptrdiff_t dst_step, src_step;
} transposing;

/* How values become keys: see kernels/keys.h. */
typedef struct {
    fp_missing missing;
    bool merges_zeros;
} key_settings;

typedef struct {
    fp_rounding rounding;
    int64_t zero_point;
} division_settings;

/* What an elementwise kernel needs beside its arrays. Its contract names the member that it reads. */
typedef union {
    fp_missing missing;
    key_settings keys;
    division_settings division;
    fp_clamp clamp;
    fp_response response;
    double q;
} map_settings;

/* An elementwise kernel's run, of 64 elements or more. */
typedef struct {
    char *out;
    const char *in[3];
    format type[3], result;
    int64_t count;
    const map_settings *settings;
    double number;
    uint64_t bits;
} elements;

/* In a sum of powers below this, terms that underflowed could matter. */
#define MIN_SAFE_SUM(t) ((t) == FP_F32 ? 0x1p-52 : 0x1p-900)

/* Returns whether it met what its contract calls out of range. */
typedef bool (*map_kernel)(const elements *);

/* Elementwise kernels; each has an instance for the result types that it serves. */
typedef enum {
    MAP_FLIP,
    MAP_CLAMP,
    MAP_NEUTRALIZE,
    MAP_FILL,
    MAP_DIVIDE_F32,
    MAP_DIVIDE_F64,
    MAP_DIVIDE_BYTES,
    MAP_MIDPOINT,
    MAP_RAISE,
    MAP_ROOT,
    MAP_WEIGH,
    MAP_RESPOND,
    MAP_RESPONSE_SHARE,
    MAP_RESPONSE_GRADIENT,
    MAP_FROM_KEYS,
    MAP_TO_KEYS,    /* by the type of its input */
    MAP_FLAG_VALID, /* by the type of its input */
    MAPS
} map_name;

typedef struct rank_table rank_table;
typedef struct moment_table moment_table;
typedef struct region_table region_table;

typedef struct {
    const char *name;
    int vector_bytes;
    const rank_table *ranks;
    const moment_table *moments;
    const region_table *regions;
    const reducer *reducers[OPS][FORMATS][FP_TYPES];             /* by source and accumulator */
    const reducer *with_epilogue[EPILOGUES][FORMATS];            /* sums, by source */
    void (*argmax[FORMATS])(const sweep *, const argmax_args *); /* by source; narrower types get 32-bit lanes */
    void (*argmax_again[FP_TYPES])(const sweep *, const argmax_args *);
    void (*argmax_horizontal[FP_TYPES])(const row_windows *, const char *earlier, char *indices);
    void (*argmax_van_herk[FP_TYPES])(const contest_line *);
    void (*merge_argmax[FP_TYPES])(char *values, char *indices, const char *other_values, const char *other_indices,
                                   int64_t count);
    void (*upsample[FP_TYPES])(const sweep *, upsampling); /* by result; half floats come from float32 */
    void (*upsample_row[FP_TYPES])(const sweep *, bool odd, bool overlap);
    void (*repeat[FP_TYPES])(const repeating *);
    bool (*scatter_compare[FP_TYPES])(const comparing *);
    void (*transpose[FP_TYPES])(const transposing *); /* by unsigned type */
    void (*restride)(const restriding *);
    void (*fill_rows)(char *dst, int64_t rows, ptrdiff_t step, int64_t bytes, uint64_t pattern);
    map_kernel convert[FORMATS][FORMATS]; /* from, to */
    map_kernel maps[MAPS][FP_TYPES];
} kernel_table;

/* NULL past the last instruction set that this CPU runs. */
const kernel_table *available_kernels(int position);
