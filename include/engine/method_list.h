/* The names of all that a plan can choose and a call can report. */
#pragma once

#include "fastpool.h"

// clang-format off
/* Each has a file in _native/methods/, which defines the record NAME_method. Of equal costs, the first wins. */
#define METHODS(F) \
    F(shared_column) F(blocked_square) F(van_herk) F(blocked_rows) F(upsample) F(direct) \
    F(shared_tap) F(pairwise) F(upsample_row) F(horizontal) F(row_direct) F(row_levels) F(row_van_herk) \
    F(row_scan) F(row_lookup) F(folded) F(zero_stuffed) F(repeat) \
    F(argmax_direct) F(argmax_polyphase) F(argmax_in_place) F(argmax_horizontal) \
    F(argmax_van_herk) F(argmax_records) \
    F(median_square) F(sort_polyphase) F(sort_direct) F(histogram) F(slide) F(select) \
    F(moments_along) F(moments_across) F(moments_direct) F(weighted_row) F(weighted) \
    F(scatter_half) F(scatter_compare) F(scatter_match) F(scatter) F(scatter_compensated) F(gather)
/* Choices that aren't passes, and that a plan can do without. */
#define SHORTCUTS(F) F(transpose) F(trim) F(doubling) F(epilogue) F(narrow_mean) F(own_count) F(divide_bytes) \
    F(weighed_rows) F(shuffled) F(deal) F(slide_counts) F(slide_lanes)
/* What the data, its edges or its kind of window call for. These are only reported. */
#define DETOURS(F) F(margin_copy) F(border_copy) F(limbs) F(scaled_norm) F(careful_norm) F(scaled_moments) \
    F(shrunk_sums) F(banded_sums) F(streaks) F(footprint_runs) F(spans) F(common_stretch)

#define AS_ID(name) ID_##name,
typedef enum { METHODS(AS_ID) SHORTCUTS(AS_ID) DETOURS(AS_ID) METHOD_IDS } method_id;
// clang-format on

_Static_assert(ID_margin_copy <= 64, "tunings have a bit for each that comes before the detours");
_Static_assert(METHOD_IDS <= 64 * FP_METHOD_WORDS, "reports have a bit for each");
