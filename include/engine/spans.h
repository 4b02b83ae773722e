/* What the walks over windows by time share. */
#pragma once

#include "engine/regions.h"
#include "engine/tile.h"

/* span_ends.c: from times to places. */

/* The places from the start of the first of these windows to the end of the last. */
range inputs_of_spans(const worker *w, int64_t first, int64_t count);
/* Gives the slice the inputs of its windows, and lists those, counted from its first input. */
span_list list_spans(worker *w, slice *s);

/* The slice's windows, among those of the current tile. */
INLINE span_list spans_of(const worker *w, const slice *s) {
    const int64_t skipped = s->first - w->first_span;
    return (span_list){w->spans.starts + skipped, w->spans.ends + skipped, s->count};
}

/* The windows' parts within some places, counted from the first of those. */
span_list spans_within(worker *w, span_list spans, range places);

/* span_merges.c and span_ranks.c: the walks. */
box merge_spans(worker *w, const reduction *r, const slice *slices, const destination *to);
box rank_spans(worker *w, const slice *slices, box elements);
