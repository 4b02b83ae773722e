/* The figures that plans share. A method's own stand in its file.
 *
 * Costs are in cycles of a core that loads two vectors a cycle. They were fitted to the times that
 * `python -m bench planner` takes, on Ice Lake with vectors of 32 and of 64 bytes. Other figures were measured with
 * `python -m bench sweep`, on Zen 3, Zen 4, Ice Lake and Skylake. None may depend on the thread count, because the
 * order of a float sum follows from them. */
#pragma once

#include "engine/plan.h"

/* Bytes of the smallest caches that plans are made for. They are fixed, so that sums are the same on every machine that
 * has the same vectors. */
#define L1_CACHE (32 << 10)
#define L2_CACHE (512 << 10)
#define CROWDING 1024 /* rows a multiple of this apart crowd into a few sets of L1 */

/* Below these magnitudes, dividing integers as floats rounds exactly: see kernels/divide.h. */
#define EXACT_IN_F32 0x1p22
#define EXACT_IN_F64_BITS 51

/* Passes. */
#define LOAD 0.6           /* a tap's share of a vector of results */
#define WIDENING_LOAD 0.27 /* the same, of a type that is narrower than the accumulator */
#define HALF_LOAD 1.8      /* of a half float that is ordered */
#define CONTEST 2.5        /* with its index */
#define CONVERSION 0.25    /* of a vector, for a method that can't widen */
#define SHORT_ROW 1.5      /* copying out a row that doesn't fill a vector; thrice that with indices */
#define PASS 3             /* storing a pass's vector and setting up its loops, in taps */
#define LINE 1.5           /* starting a run of vectors */
#define WIDE_PIXEL 256     /* elements that pay for a kernel call */
#define FULL_PIXEL 1.5     /* vectors: so many channels fill them well, and nothing runs along the row */
#define WIDE_BYTES 64      /* vectors this wide are taken only where they pay */
#define FUSED_ARGMAX 27    /* the most taps in one pass */
#define DIRECT_PIECE 256   /* taps: a float32 sum of this many, in `direct`'s groups, keeps the error bound */
#define STACKED_PASSES 3   /* whose results all stay in scratch; more take turns between two stacks */
#define PASS_TAPS 4096     /* of all a pass's axes, whose offsets are listed */

/* Whether runs that are shorter than a vector are copied together before a pass, or each keep a vector through it. */
INLINE bool pays_to_close_up(double inputs, double results) { return inputs <= 2 * results; }

/* Transposing. */
#define PASS_SCALE 1.6     /* a pass's time over its cost, with the wait for the second-level cache */
#define WIDE_VECTOR 1.5    /* times the cost of one of 32 bytes */
#define SHORT_RUN_COPY 2.4 /* of a run that doesn't fill a vector, to the result */
#define TRANSPOSED_BYTE 0.15
#define TRANSPOSED_INPUT 0.01 /* more, for each element */
#define TRANSPOSED_RESULT 0.05
#define TRANSPOSED_INDEX 0.8
#define TRANSPOSED_PLANE 1.9
#define WIDENED_BYTE 0.03            /* more, for each byte of an accumulator that is wider than the data */
#define CROWDED_GROUP (2 * L2_CACHE) /* bytes: a group of planes this large takes twice as long */
#define TRANSPOSE_MARGIN 1.1         /* by which it must seem to win, since the estimates are rough */
#define MIN_PLANES 16                /* bytes of one element from each plane */
#define MAX_PLANE 8192               /* elements: a group of larger planes is cut into tiles that overlap */
#define PLANE_GROUP 128              /* bytes: two vectors side by side hide most of a running result's latency */
#define PLANE_GROUP_SHARE 0.375      /* of the near budget, that a group of small planes takes */

/* Tiles. */
#define USUAL_TILES 16
#define SHORT_RUN 512      /* bytes: cutting memory into runs this short about doubles the time to stream it */
#define TOLERABLE 0.15     /* the share of work that bisecting a tile may add, to fit the near budget */
#define RUINOUS 0.8        /* and to fit the far one */
#define CHEAP_SHARING 0.04 /* and for sliding ranks, only to be shared among more cores than most machines have */
#define SLIDING_HALO 0.3   /* the share of a sliding rank's work that goes by its inputs, and not by its results */
#define MOST_REPEATS 6     /* times that halos may have an input read, whatever scratch that takes */
#define SPARSE_GAP 4096    /* elements between taps that take longer to copy than a tile takes to set up */
#define MASKED_PLANE 8192  /* bytes that take longer to mask than a tile takes to set up */
#define MOST_PLANES 9 /* of 8 bytes a result, that a state's part may take: eight limbs, or moments and their gaps */
#define BLOCK_TILES 4 /* of the largest size, that a block of a recomputed forward result may take */
#define BAND_SPANS 8  /* a recomputed band is this many windows high, since those at its edges are computed twice */

/* Scatters. */
#define ELEMENT_WORK 40                /* bytes that take as long to move as one index takes to follow */
#define SHARED_WORK (4 * ELEMENT_WORK) /* what an index adds if two bands must each find out whose it is */
#define SPARSE_CELLS 16  /* for each value, from which following an index twice costs little beside clearing them */
#define BAND_OVERLAPS 12 /* a band is this many times higher than the rows that it shares */

/* Bytes, but for `tiles`. */
typedef struct {
    double near;   /* a tile this large pays for its set-up, and its scratch leaves half of L2 free */
    double far;    /* or fits L2, where smaller tiles would repeat too much work */
    double whole;  /* or spills from it, which costs less than breaking the runs that stream through it */
    double most;   /* and passes this only in proportion to a window */
    double thread; /* moving these takes about as long as starting and joining a thread that is awake */
    int tiles;     /* the most that are cut only to be shared */
} budget;

INLINE budget budget_of(const fp_tuning *tuning) {
    return tuning->small_tiles ? (budget){256, 1024, 2048, 4096, 1, 8}
                               : (budget){L2_CACHE / 2, L2_CACHE / 4 * 3, 2 * L2_CACHE, 3 << 20, 96 << 10, 128};
}

/* A power of two. Setting up a tile costs about a third of `thread`, so beyond two they need more work.
 * Beyond USUAL_TILES, which are enough for most machines, they need twice as much again. */
INLINE int tiles_for(budget b, double work) {
    const int64_t threads = (int64_t)fmin(work / b.thread, 16 * b.tiles);
    const int64_t tiles = max(min(threads / 8, min(USUAL_TILES, b.tiles)), threads / 16);
    return 1 << last_of(max(max(min(2, threads), tiles), 1));
}
