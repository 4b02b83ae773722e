/* Makes the kernels of quantiles, modes and variances for the instruction set that the includer names as ISA, and their
 * tables. */
#include "histogram.h"
#include "interpolate.h"
#include "median_square.h"
#include "moments.h"

// clang-format off
#define KEYS(F) F(I8) F(I16) F(I32) F(I64)
#define SQUARES(F) F(U8) F(I8) F(U16) F(I16) F(U32) F(I32) F(F32) F(F64)
#define COUNTERS(F) F(I16) F(I32)
#define SAMPLES(F) F(F32) F(F64) F(F32_NAN_AS_0) F(F64_NAN_AS_0)

#define DEFINE_SORT(t) static void sort_##t(const sweep *s, const sorting *r) { sort(FP_##t, s, r); }
#define DEFINE_SQUARE(t) static bool square_##t(const sweep *s, const squares *q) { return median_square(FP_##t, s, q); }
#define DEFINE_HISTOGRAM(t) \
    static void histogram_##t(const sliding_window *g, const columns_of_keys *c) { slide_histogram(FP_##t, *g, *c); }
#define DEFINE_MOMENTS(t) static void moments_##t(const moment_lines *l) { moments(FP_##t, false, *l); }
static void merged_moments(const moment_lines *l) { moments(FP_F64, true, *l); }
SAMPLES(DEFINE_MOMENTS)
KEYS(DEFINE_SORT)
SQUARES(DEFINE_SQUARE)
COUNTERS(DEFINE_HISTOGRAM)

#define LIST_SORT(t) .sort[FP_##t] = sort_##t,
#define LIST_SQUARE(t) .median_square[FP_##t] = square_##t,
#define LIST_HISTOGRAM(t) .slide_histogram[FP_##t] = histogram_##t,
const rank_table OF_ISA(ranks) = {
    .slide_set = slide_set,
    .slide_tournament = slide_tournament,
    .interpolate = interpolate,
    KEYS(LIST_SORT)
    SQUARES(LIST_SQUARE)
    COUNTERS(LIST_HISTOGRAM)
};

#define LIST_MOMENTS(t) .of_values[FP_##t] = moments_##t,
const moment_table OF_ISA(moments) = {.of_moments = merged_moments, .has_extremes = has_extremes, SAMPLES(LIST_MOMENTS)};
// clang-format on
