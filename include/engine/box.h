/* A box: a strided view of one of the call's arrays or of scratch, with the plan's axes. */
#pragma once

#include "types.h"

typedef struct {
    int64_t extent;
    ptrdiff_t step; /* bytes */
} dim;

typedef struct {
    char *data; /* NULL for no box */
    const dim *dim;
    char *indices;        /* unless NULL, an index for each element, laid out alike but for its size */
    ptrdiff_t plane_step; /* unless 0, the bytes to the next of several boxes that are laid out alike */
    format type;
    uint8_t index_size;
    uint8_t planes; /* how many those are, if they are moments or made from them; else 0 */
    bool roomy;     /* may be read SLACK bytes past any element */
    bool headroom;  /* and HEADROOM bytes before any */
    bool swapped;   /* its bytes are in the other order */
    bool margins;   /* its rows are evenly spaced scratch, padded as the next pass needs */
    bool in_place;  /* it lies in one of the caller's arrays */
} box;

/* One of a box's planes, as a box of its own. */
INLINE box plane_of(box b, int64_t plane) {
    b.data += plane * b.plane_step;
    b.plane_step = 0;
    b.planes = 0;
    return b;
}
