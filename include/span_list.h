/* Windows along one axis whose ends never fall, as the kernels take them. */
#pragma once

#include "types.h"

/* Window o has the places from starts[o] up to ends[o], which is no less. */
typedef struct {
    const int64_t *starts, *ends;
    int64_t count;
} span_list;

/* The windows from `first` up to `last`, which all start at or before the pivot and end at it or behind. */
typedef struct {
    int64_t first, last, pivot;
} span_block;

/* The pivot is where the first window ends. No place is then a head in two blocks, or a tail in two. */
INLINE span_block span_block_from(span_list spans, int64_t first) {
    if (first == spans.count) return (span_block){first, first, 0};
    const int64_t pivot = spans.ends[first];
    int64_t last = first + 1;
    while (last + 16 <= spans.count && spans.starts[last + 15] <= pivot) last += 16;
    while (last < spans.count && spans.starts[last] <= pivot) last++;
    return (span_block){first, last, pivot};
}

#define FOR_SPAN_BLOCKS(b, spans)                                                                                      \
    for (span_block b = span_block_from(spans, 0); b.first < b.last; b = span_block_from(spans, b.last))
