/* The arguments of the kernels that follow indices, and that test them against their windows. */
#pragma once

#include "kernels.h"

#define SCATTERED_TYPES(F) F(U8) F(U16) F(U32) F(U64) F(F32) F(F64) /* floats are added, and bits are put */
#define INDEX_GROUP 16                                              /* values between prefetches */
#define GROUP_REACH 256 /* bytes of the result that are prefetched for each group */

/* From a window's corner to its taps: any sum of some of the `steps`, which fall, and a rest. */
typedef struct {
    const uint32_t *steps;
    int step_count;
    uint32_t most_rest;
} tap_offsets;

/* Indices without gaps. The i-th belongs to the window whose corner is at first_corner + corners[i], modulo 2**32. */
typedef struct {
    const char *data;
    int64_t count;
    int size;
    uint32_t first_corner;
    const uint32_t *corners; /* NULL if they needn't be taps of those windows */
    tap_offsets offsets;
} index_run;

/* Values that land where their indices say, in order. An index less `start` is a *place*, which counts pixels. */
typedef struct {
    index_run indices;
    const char *values;
    char *cells; /* of the first place, from which `channel_of` counts */
    uint64_t start;
    int64_t channels;
    int64_t numbered;           /* places whose cells' numbers fit 31 bits */
    const uint32_t *channel_of; /* each value; NULL if there is only one */
    uint64_t cleared;           /* places, so far */
    /* Is called for any other place. It clears that and returns the new count, or doesn't return. */
    uint64_t (*reach)(void *context, uint64_t place);
    void *context;
    uintptr_t ahead;     /* where to start prefetching the result */
    int64_t group_bytes; /* and how far to move on for each INDEX_GROUP of values */
} scatter_run;

/* `held` is the cell too. A loop that hides that from the compiler gets both addresses without an instruction. */
INLINE void land_on(fp_type type, char *cell, const char *held, const char *value) {
    if (type == FP_F32) {
        float a, b;
        memcpy(&a, held, 4);
        memcpy(&b, value, 4);
        a += b;
        memcpy(cell, &a, 4);
    } else if (type == FP_F64) {
        write_bits(8, cell, float_bits(type, read_float(type, held) + read_float(type, value)));
    } else {
        memcpy(cell, value, size_of(type));
    }
}

INLINE void land(fp_type type, char *cell, const char *value) { land_on(type, cell, cell, value); }
