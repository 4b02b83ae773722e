/* Tests that indices are taps of their windows. */
#pragma once

#include "index_lanes.h"
#include "scatter_kernels.h"

#define GROUP_WORDS (INDEX_GROUP * 4 / VECTOR_BYTES) /* the vectors that hold 32 bits of each index of a group */

/* A group of indices, or of places. Those of 4 bytes fill only the first half. */
typedef struct {
    vec of[2 * GROUP_WORDS];
} index_group;

INLINE index_group load_group(int index_size, const char *indices) {
    index_group group = {0};
    UNROLLED for (int v = 0; v < GROUP_WORDS * index_size / 4; v++) group.of[v] = v_load(indices + v * VECTOR_BYTES);
    return group;
}

INLINE vec low_words(int index_size, const index_group *group, int v) {
    return index_size == 4 ? group->of[v] : v_in_order(v_evens(FP_U32, group->of[2 * v], group->of[2 * v + 1]));
}

/* Takes each step off the offsets that it fits; the others would wrap, and grow. Raises `largest` to what is left. */
INLINE vec largest_rest(vec *offsets, int vectors, tap_offsets allowed, vec largest) {
    for (int j = 0; j < allowed.step_count; j++) {
        const vec step = v_splat(FP_U32, allowed.steps[j]);
        UNROLLED for (int v = 0; v < vectors; v++) offsets[v] =
            v_min(FP_U32, offsets[v], v_sub(FP_U32, offsets[v], step));
    }
    UNROLLED for (int v = 0; v < vectors; v++) largest = v_max(FP_U32, largest, offsets[v]);
    return largest;
}

/* The same for a group that starts with the run's `first`-th index. */
INLINE vec largest_rest_of_group(int index_size, index_run run, int64_t first, const index_group *group, vec largest) {
    vec offsets[GROUP_WORDS];
    UNROLLED for (int v = 0; v < GROUP_WORDS; v++) {
        const vec from_first = v_sub(FP_U32, low_words(index_size, group, v), v_splat(FP_U32, run.first_corner));
        offsets[v] = v_sub(FP_U32, from_first, v_load(run.corners + first + v * lanes_of(FP_U32)));
    }
    return largest_rest(offsets, GROUP_WORDS, run.offsets, largest);
}

INLINE bool is_allowed_rest(index_run run, vec rests) {
    return is_at_most(rests, v_splat(FP_U32, run.offsets.most_rest));
}

INLINE bool are_taps_of(int index_size, index_run run, int64_t first) {
    vec rests = v_zero();
    if (run.count < INDEX_GROUP) {
        for (int64_t i = first; i < run.count; i++) {
            const uint64_t index = read_bits(index_size, run.data + i * index_size);
            vec offset = v_splat(FP_U32, index - run.first_corner - run.corners[i]);
            rests = largest_rest(&offset, 1, run.offsets, rests);
        }
        return is_allowed_rest(run, rests);
    }
    for (int64_t i = first; i < run.count; i += INDEX_GROUP) {
        const int64_t at = min(i, run.count - INDEX_GROUP);
        const index_group group = load_group(index_size, run.data + at * index_size);
        rests = largest_rest_of_group(index_size, run, at, &group, rests);
    }
    return is_allowed_rest(run, rests);
}

/* Those from the `first`-th on. */
static __attribute__((noinline)) bool are_taps(const index_run *run, int64_t first) {
    return run->size == 4 ? are_taps_of(4, *run, first) : are_taps_of(8, *run, first);
}
