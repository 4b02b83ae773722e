/* Makes the kernels of groups and of weighted windows for the instruction set that the includer names as ISA, and their
 * table. */
#include "streaks.h"
#include "type_lists.h"
#include "weighted.h"

// clang-format off
/* op, accumulator, source */
#define FLOAT_WEIGHERS(F, op) HALVES(F, op, F32) F(op, F32, F32) F(op, F64, F64)
#define WEIGHERS(F) FLOAT_WEIGHERS(F, MAX) FLOAT_WEIGHERS(F, SUM) NARROW_INTEGERS(F, SUM, F32) \
    NARROW_INTEGERS(F, SUM, F64) F(SUM, F64, U32) F(SUM, F64, I32) F(SUM, F64, F32)

#define DEFINE_COMBINER(op, t) \
    DEFINE_STEPS(op##_##t, OP_##op, FP_##t, FP_##t) \
    static void streaks_##op##_##t(const grouping *g) { combine_streaks(reducing_##op##_##t(false), g); }
#define DEFINE_MARKER(name, t) static void name##_##t(const marking *m) { name(FP_##t, *m); }
#define DEFINE_CONTEST(t) static void contest_##t(const grouping *g) { contest_streaks(FP_##t, *g); }
#define DEFINE_WEIGHER(op, t, source) \
    static void weigh_##op##_##t##_##source(const weighing *g) { \
        weigh_windows((weigher){OP_##op, FP_##source, FP_##t}, g); \
    }
UNSIGNED(DEFINE_MARKER, mark_ids)
REDUCERS(DEFINE_COMBINER)
ARGMAXES(DEFINE_CONTEST)
WEIGHERS(DEFINE_WEIGHER)
static void weigh_back_F64(const weighing *g) { weigh_back(*g); }

#define LIST_COMBINER(op, t) .combine_streaks[OP_##op][FP_##t] = streaks_##op##_##t,
#define LIST_MARKER(name, t) .name[FP_##t] = name##_##t,
#define LIST_CONTEST(t) .contest_streaks[FP_##t] = contest_##t,
#define LIST_WEIGHER(op, t, source) .weigh_windows[OP_##op][FP_##source][FP_##t] = weigh_##op##_##t##_##source,
const region_table OF_ISA(regions) = {
    .weigh_back = weigh_back_F64,
    UNSIGNED(LIST_MARKER, mark_ids)
    REDUCERS(LIST_COMBINER)
    ARGMAXES(LIST_CONTEST)
    WEIGHERS(LIST_WEIGHER)
};
// clang-format on
