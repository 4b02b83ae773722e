/* Makes the kernels of groups, spans, weights and scatters for the instruction set that the includer names as ISA, and
 * their table. */
#include "grouped_moments.h"
#include "products.h"
#include "scatter.h"
#include "scatter_match.h"
#include "shuffled.h"
#include "spans.h"
#include "type_lists.h"
#include "weighted.h"

// clang-format off
/* op, accumulator, source */
#define FLOAT_WEIGHERS(F, op) HALVES(F, op, F32) F(op, F32, F32) F(op, F64, F64)
#define WEIGHERS(F) FLOAT_WEIGHERS(F, MAX) FLOAT_WEIGHERS(F, SUM) NARROW_INTEGERS(F, SUM, F32) \
    NARROW_INTEGERS(F, SUM, F64) F(SUM, F64, U32) F(SUM, F64, I32) F(SUM, F64, F32)

#define SAMPLE_FORMATS(F, name) F(name, F32) F(name, F64) F(name, F32_NAN_AS_0) F(name, F64_NAN_AS_0)

#define DEFINE_COMBINER(op, t) \
    DEFINE_STEPS(op##_##t, OP_##op, FP_##t, FP_##t) \
    static void streaks_##op##_##t(const grouping *g) { combine_streaks(reducing_##op##_##t(), g); } \
    static void shuffled_##op##_##t(const shuffling *s) { combine_shuffled(reducing_##op##_##t(), s); } \
    static void spans_##op##_##t(const span_lines *l) { combine_spans(reducing_##op##_##t(), l); }
#define DEFINE_LOADING_COMBINER(t, source) \
    DEFINE_STEPS(source, OP_SUM, FP_##source, FP_##t) \
    static void streaks_##source(const grouping *g) { combine_streaks(reducing_##source(), g); }
#define DEFINE_PRODUCTS(name, t) static void name##_##t(const grouping *g) { name(reducing_SUM_##t(), *g); }
#define DEFINE_NUMBERER(name, t) static bool name##_##t(const numbering *n) { return name(FP_##t, *n); }
#define DEFINE_MULTIPLIER(name, t) static bool name##_##t(const multiplying *m) { return name(FP_##t, m); }
#define DEFINE_MOMENTS(name, t) static bool name##_##t(const moment_grouping *g) { return name(FP_##t, *g); }
#define DEFINE_MARKER(name, t) static void name##_##t(const marking *m) { name(FP_##t, *m); }
#define DEFINE_CONTEST(t) \
    static void contest_##t(const grouping *g) { contest_streaks(FP_##t, *g); } \
    static void contest_spans_##t(const span_lines *l) { contest_spans(FP_##t, *l); }
#define DEFINE_WEIGHER(op, t, source) \
    static void weigh_##op##_##t##_##source(const weighing *g) { \
        weigh_windows((weigher){OP_##op, FP_##source, FP_##t}, g); \
    }
#define DEFINE_SCATTERS(t) \
    static bool scatter_##t##_4(const scatter_run *run) { return scatter(FP_##t, 4, *run); } \
    static bool scatter_##t##_8(const scatter_run *run) { return scatter(FP_##t, 8, *run); }
UNSIGNED(DEFINE_MARKER, mark_ids)
INTEGER_TYPES(DEFINE_NUMBERER, number_ids)
FULL_FLOATS(DEFINE_MULTIPLIER, multiply)
FULL_FLOATS(DEFINE_MULTIPLIER, multiply_carefully)
SAMPLE_FORMATS(DEFINE_MOMENTS, add_moment_rows)
REDUCERS(DEFINE_COMBINER)
LOADED_AS(DEFINE_LOADING_COMBINER, NAN_AS_0)
LOADED_AS(DEFINE_LOADING_COMBINER, COUNTED)
FULL_FLOATS(DEFINE_PRODUCTS, combine_products)
ARGMAXES(DEFINE_CONTEST)
WEIGHERS(DEFINE_WEIGHER)
SCATTERED_TYPES(DEFINE_SCATTERS)
static void stage_values_4(const staging *s) { stage_values(4, *s); }
static void stage_values_8(const staging *s) { stage_values(8, *s); }
static void weigh_back_F64(const weighing *g) { weigh_back(*g); }

#define LIST_COMBINER(op, t) \
    .combine_streaks[OP_##op][FP_##t] = streaks_##op##_##t, \
    .combine_shuffled[OP_##op][FP_##t] = shuffled_##op##_##t, \
    .combine_spans[OP_##op][FP_##t] = spans_##op##_##t,
#define LIST_LOADING_COMBINER(t, source) .combine_streaks[OP_SUM][FP_##source] = streaks_##source,
#define LIST_BY_TYPE(name, t) .name[FP_##t] = name##_##t,
#define LIST_CONTEST(t) .contest_streaks[FP_##t] = contest_##t, .contest_spans[FP_##t] = contest_spans_##t,
#define LIST_WEIGHER(op, t, source) .weigh_windows[OP_##op][FP_##source][FP_##t] = weigh_##op##_##t##_##source,
#define LIST_SCATTERS(t) .scatter[FP_##t] = {scatter_##t##_4, scatter_##t##_8},
const region_table OF_ISA(regions) = {
    .are_taps = are_taps,
    .stage_values = {stage_values_4, stage_values_8},
    .match_cells = match_cells,
    .write_cell_moments = write_cell_moments,
    .weigh_back = weigh_back_F64,
    UNSIGNED(LIST_BY_TYPE, mark_ids)
    INTEGER_TYPES(LIST_BY_TYPE, number_ids)
    FULL_FLOATS(LIST_BY_TYPE, multiply)
    FULL_FLOATS(LIST_BY_TYPE, multiply_carefully)
    SAMPLE_FORMATS(LIST_BY_TYPE, add_moment_rows)
    REDUCERS(LIST_COMBINER)
    LOADED_AS(LIST_LOADING_COMBINER, NAN_AS_0)
    LOADED_AS(LIST_LOADING_COMBINER, COUNTED)
    FULL_FLOATS(LIST_BY_TYPE, combine_products)
    ARGMAXES(LIST_CONTEST)
    WEIGHERS(LIST_WEIGHER)
    SCATTERED_TYPES(LIST_SCATTERS)
};
// clang-format on
