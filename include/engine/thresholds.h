/* The figures that plans share. A method's own stand in its file.
 *
 * Costs are in cycles of a core that loads two vectors a cycle. Unless said otherwise, figures were measured with
 * `python -m bench.sweep` on Zen 3, Zen 4, Ice Lake and Skylake. None may depend on the thread count, because the order
 * of a float sum follows from them. */
#pragma once

#include "engine/plan.h"

/* Passes. */
#define LOAD 0.6         /* a tap's share of a vector of results */
#define CONTEST 2.5      /* the same with its index */
#define PASS 3           /* storing a pass's vector and setting up its loops, in taps */
#define LINE 3           /* starting a run of vectors */
#define WIDE_PIXEL 256   /* elements that pay for a kernel call */
#define FULL_PIXEL 2     /* vectors: so many channels fill them well, and nothing runs along the row */
#define WIDE_BYTES 64    /* vectors this wide are taken only where they pay */
#define FUSED_ARGMAX 27  /* the most taps in one pass */
#define DIRECT_PIECE 256 /* taps: a float32 sum of this many in a row keeps the error bound */
#define STACKED_PASSES 3 /* whose results all stay in scratch; more take turns between two stacks */
#define PASS_TAPS 4096   /* of all a pass's axes, whose offsets are listed */

/* Transposing, fitted to the times of `python -m bench.methods --choice transpose` on Zen 4, and before on Skylake. */
#define PASS_SCALE 1.6  /* a pass's time over its cost, with the wait for the second-level cache */
#define WIDE_VECTOR 1.3 /* times the cost of one of 32 bytes */
#define TRANSPOSED_BYTE 0.15
#define WIDENED_BYTE 0.05    /* more, for each byte of an accumulator that is wider than the data */
#define CROWDED_GROUP 524288 /* bytes: a group of planes this large takes twice as long, for leaving that cache */
#define TRANSPOSE_MARGIN 1.1 /* by which it must seem to win, since the estimates are rough */
#define MIN_PLANES 32        /* bytes of one element from each plane */
#define MAX_PLANE 4096       /* elements: a group of larger planes is cut into tiles that overlap */
#define PLANE_GROUP 128      /* bytes: two vectors side by side hide most of a running result's latency */

/* Tiles. */
#define SHORT_RUN 256     /* bytes: cutting memory into runs this short about doubles the time to stream it */
#define TOLERABLE 0.15    /* the share of work that bisecting a tile may add, to fit the near budget */
#define RUINOUS 0.8       /* and to fit the far one */
#define MOST_REPEATS 6    /* times that halos may have an input read, whatever scratch that takes */
#define SPARSE_GAP 4096   /* elements between taps that take longer to copy than a tile takes to set up */
#define MASKED_PLANE 8192 /* bytes that take longer to mask than a tile takes to set up */
#define BLOCK_TILES 4     /* of the largest size, that a block of a recomputed forward result may take */
#define BAND_SPANS 8      /* a recomputed band is this many windows high, since those at its edges are computed twice */

/* Scatters. */
#define ELEMENT_WORK 40                /* bytes that take as long to move as one index takes to follow */
#define SHARED_WORK (4 * ELEMENT_WORK) /* what an index adds if two bands must each find out whose it is */
#define SPARSE_CELLS 16  /* for each value, from which following an index twice costs little beside clearing them */
#define BAND_OVERLAPS 12 /* a band is this many times higher than the rows that it shares */

/* Bytes, but for `tiles`. */
typedef struct {
    double near;   /* a tile this large pays for its set-up, and its scratch still fits most L2 caches */
    double far;    /* or fits L2, where smaller tiles would repeat too much work */
    double most;   /* and passes this only in proportion to a window */
    double thread; /* moving these takes about as long as starting and joining a thread that is awake */
    int tiles;     /* enough to share evenly */
} budget;

INLINE budget budget_of(const fp_tuning *tuning) {
    return tuning->small_tiles ? (budget){256, 1024, 4096, 1, 8}
                               : (budget){256 << 10, 384 << 10, 3 << 20, 96 << 10, 16};
}

/* A power of two. Setting up a tile costs about a third of `thread`, so beyond two they need more work. */
INLINE int tiles_for(budget b, double work) {
    const int64_t threads = (int64_t)fmin(work / b.thread, 8 * b.tiles);
    return 1 << last_of(max(max(min(2, threads), threads / 8), 1));
}
