/* Makes the kernels of quantiles, modes and variances for the instruction set that the includer names as ISA, and their
 * tables. */
#include "histogram.h"
#include "interpolate.h"
#include "listed_moments.h"
#include "median_square.h"
#include "mode_lanes.h"
#include "quantile_lanes.h"
#include "selection.h"
#include "slide_counts.h"

// clang-format off
#define KEYS(F) F(I8) F(I16) F(I32) F(I64)
#define SQUARES(F) F(U8) F(I8) F(U16) F(I16) F(U32) F(I32) F(F32) F(F64)
#define COUNTERS(F) F(I16) F(I32)
#define SAMPLES(F) F(F32) F(F64) F(F32_NAN_AS_0) F(F64_NAN_AS_0)

#define DEFINE_SORT(t) \
    static void sort_##t(const sweep *s, const sorting *r) { sort(FP_##t, s, r); } \
    static key_counts count_##t(const char *keys, int64_t count, int64_t pivot) { \
        return count_keys(FP_##t, keys, count, pivot); \
    } \
    static void keep_##t(char *dst, const char *keys, int64_t count, int64_t least, int64_t greatest) { \
        keep_keys(FP_##t, dst, keys, count, least, greatest); \
    }
#define DEFINE_SQUARE(t) static bool square_##t(const sweep *s, const squares *q) { return median_square(FP_##t, s, q); }
#define DEFINE_HISTOGRAM(t) \
    static void histogram_##t(const sliding_window *g, const columns_of_keys *c) { slide_histogram(FP_##t, *g, *c); }
#define DEFINE_MOMENTS(name, t, kind) \
    static void track_##name(const moment_lines *l) { moments(t, kind, *l); } \
    static void taps_##name(const moment_lines *l, const listed_taps *taps) { moments_of_taps(t, kind, *l, *taps); } \
    static void spans_##name(const moment_lines *l, const span_list *spans) { moments_of_spans(t, kind, *l, *spans); }
#define DEFINE_SAMPLE_MOMENTS(t) DEFINE_MOMENTS(t, FP_##t, VALUE_TAPS)
SAMPLES(DEFINE_SAMPLE_MOMENTS)
DEFINE_MOMENTS(merged, FP_F64, MOMENT_TAPS)
DEFINE_MOMENTS(weighted, FP_F64, WEIGHTED_TAPS)
static void merge_plain(const moment_lines *l) { merge_run(MOMENT_TAPS, *l); }
static void merge_weighted(const moment_lines *l) { merge_run(WEIGHTED_TAPS, *l); }
static void finish_plain(const moment_lines *l) { finish_run(*l); }
KEYS(DEFINE_SORT)
SQUARES(DEFINE_SQUARE)
COUNTERS(DEFINE_HISTOGRAM)

#define LIST_SORT(t) .sort[FP_##t] = sort_##t, .count_keys[FP_##t] = count_##t, .keep_keys[FP_##t] = keep_##t,
#define LIST_SQUARE(t) .median_square[FP_##t] = square_##t,
#define LIST_HISTOGRAM(t) .slide_histogram[FP_##t] = histogram_##t,
const rank_table OF_ISA(ranks) = {
    .slide_set = slide_set,
    .quantile_lanes = quantile_lanes,
    .slide_tournament = slide_tournament,
    .slide_counts = slide_counts,
    .mode_lanes = mode_lanes,
    .interpolate = interpolate,
    KEYS(LIST_SORT)
    SQUARES(LIST_SQUARE)
    COUNTERS(LIST_HISTOGRAM)
};

#define MOMENT_KERNELS(name) {track_##name, taps_##name, spans_##name}
#define LIST_MOMENTS(t) .of_values[FP_##t] = MOMENT_KERNELS(t),
const moment_table OF_ISA(moments) = {
    .of_moments = MOMENT_KERNELS(merged),
    .of_weighted = MOMENT_KERNELS(weighted),
    .merge = merge_plain,
    .merge_weighted = merge_weighted,
    .finish = finish_plain,
    .has_extremes = has_extremes,
    SAMPLES(LIST_MOMENTS)
};
// clang-format on
