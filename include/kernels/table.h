/* Makes the kernels of the instruction set that the includer names as ISA, and their table. The lists are the support
 * matrix. */
#include "argmax_van_herk.h"
#include "blocked_rows.h"
#include "blocked_square.h"
#include "direct.h"
#include "divide.h"
#include "doubling.h"
#include "horizontal.h"
#include "keys.h"
#include "lookup.h"
#include "mean.h"
#include "missing.h"
#include "powers.h"
#include "repeat.h"
#include "rows.h"
#include "scan.h"
#include "scatter_compare.h"
#include "shared_taps.h"
#include "transpose.h"
#include "type_lists.h"
#include "upsample.h"
#include "van_herk.h"

// clang-format off
/* accumulator, source */
#define WIDENING_SUMS(F) F(I16, U8) F(I16, I8) NARROW_INTEGERS(F, I32) F(I64, U32) F(I64, I32) HALVES(F, F32) \
    LOADED_AS(F, SQUARED) F(F32, F16_SQUARED) F(F32, BF16_SQUARED) LOADED_AS(F, NAN_AS_0) LOADED_AS(F, COUNTED)
/* kind, accumulator, source, result */
#define EPILOGUES_OF_SUMS(F) \
    F(DIVIDE, I16, U8, U8) F(DIVIDE, I16, I8, I8) F(DIVIDE, I32, U16, U16) F(DIVIDE, I32, I16, I16) \
    F(DIVIDE, F32, F16, F16) F(DIVIDE, F32, BF16, BF16) F(DIVIDE, F32, F32, F32) F(DIVIDE, F64, F64, F64) \
    F(DIVIDE, F32, F32_NAN_AS_0, F32) F(DIVIDE, F64, F64_NAN_AS_0, F64) F(DIVIDE_BY_CONSTANT, F32, F32, F32) \
    F(DIVIDE_BY_OWN_COUNT, F32, F32_NAN_AS_0, F32) F(DIVIDE_BY_OWN_COUNT, F64, F64_NAN_AS_0, F64) \
    F(TAKE_ROOT, F32, F16_SQUARED, F16) F(TAKE_ROOT, F32, BF16_SQUARED, BF16) F(TAKE_ROOT, F32, F32_SQUARED, F32)
#define UPSAMPLERS(F) F(I16, I16) HALVES(F, F32) F(F32, F32) F(F64, F64)
#define ADJOINTS(F) F(I16) F(F32) F(F64)
#define COMPARERS(F) F(U32) F(U64) F(F32) F(F64)
#define WIDENING_ARGMAXES(F) NARROW_INTEGERS(F, I32) HALF_BITS(F, F32)
/* wide, narrow: converted both ways */
#define CONVERSIONS(F) \
    F(I16, U8) F(I16, I8) NARROW_INTEGERS(F, I32) NARROW_INTEGERS(F, I64) F(I64, U32) F(I64, I32) \
    NARROW_INTEGERS(F, F32) NARROW_INTEGERS(F, F64) HALVES(F, F32) HALF_BITS(F, F32) \
    F(F64, U32) F(F64, I32) F(F64, I64) F(F64, F32)
#define ONE_WAY_CONVERSIONS(F) F(BOOL, U8) F(F32_SQUARED, F32) F(F64_SQUARED, F64) \
    F(F16_SQUARED, F32) F(BF16_SQUARED, F32) \
    F(F32_NAN_AS_0, F32) F(F64_NAN_AS_0, F64) F(F32_COUNTED, F32) F(F64_COUNTED, F64)
/* name, kernel, type */
#define ELEMENTWISE(F) \
    WIDE_INTEGERS(F, FLIP, flip) FULL_FLOATS(F, FLIP, flip) \
    NARROW_INTEGERS(F, CLAMP, clamp) \
    NUMBERS(F, NEUTRALIZE, neutralize) NUMBERS(F, FLAG_VALID, flag_valid) UNSIGNED(F, FILL, fill_unflagged) \
    NARROW_INTEGERS(F, DIVIDE_F32, divide_f32) HALVES(F, DIVIDE_F32, divide_f32) F(DIVIDE_F32, divide_f32, F32) \
    INTEGER_TYPES(F, DIVIDE_F64, divide_f64) FULL_FLOATS(F, DIVIDE_F64, divide_f64) \
    F(DIVIDE_BYTES, divide_bytes, U8) F(DIVIDE_BYTES, divide_bytes, I8) \
    FULL_FLOATS(F, MIDPOINT, midpoint) FULL_FLOATS(F, RAISE, raise_magnitude) FULL_FLOATS(F, ROOT, root) FULL_FLOATS(F, WEIGH, weigh) \
    FULL_FLOATS(F, RESPOND, respond) FULL_FLOATS(F, RESPONSE_SHARE, response_share) \
    FULL_FLOATS(F, RESPONSE_GRADIENT, response_gradient) \
    NUMBERS(F, TO_KEYS, to_keys) NUMBERS(F, FROM_KEYS, from_keys)

/* A kernel that a reducer can't have is NULL, and isn't compiled. */
#define IF(condition, kernel) ((condition) ? kernel : NULL)
#define DEFINE_REDUCER_OF(name, op, source, t, result, kind) \
    DEFINE_FINISHING_STEPS(name, op, source, t, result, kind) \
    INLINE void direct_##name(const sweep *s) { direct(reducing_##name(), s); } \
    INLINE void extend_##name(const sweep *s) { extend(reducing_##name(), s); } \
    INLINE void pairwise_##name(const sweep *s) { pairwise(reducing_##name(), s); } \
    INLINE void shared_tap_##name(const sweep *s, row_ends e) { shared_tap(reducing_##name(), s, e); } \
    INLINE void shared_column_##name(const sweep *s, char *to) { shared_column(reducing_##name(), s, to); } \
    INLINE void blocked_rows_##name(const sweep *s, const row_blocks *b) { blocked_rows(reducing_##name(), s, b); } \
    INLINE void blocked_square_##name(const sweep *s, const masking *m) { blocked_square(reducing_##name(), s, m); } \
    INLINE void van_herk_##name(const sweep *s, const van_herk_block *b) { van_herk(reducing_##name(), s, b); } \
    INLINE void scan_##name(const sweep *s, int64_t taps) { scan(reducing_##name(), s, taps); } \
    INLINE void lookup_##name(const sweep *s, const tap_places *places) { lookup(reducing_##name(), s, places); } \
    INLINE void horizontal_##name(const window_list *s) { horizontal(reducing_##name(), s); } \
    INLINE void double_up_##name(char *const *levels, const char *src, int64_t bytes) { \
        double_up(reducing_##name(), levels, src, bytes); \
    } \
    enum { \
        name##_is_plain = (int)source == t && kind == NO_EPILOGUE, \
        name##_shares = kind != DIVIDE_BY_OWN_COUNT, \
        name##_runs = name##_shares && ((int)source == t || (int)source == FP_F32_NAN_AS_0 || (int)source == FP_F64_NAN_AS_0) \
    }; \
    static const reducer name = { \
        t, \
        result, \
        .direct = direct_##name, \
        .extend = IF(name##_shares && result == t, extend_##name), \
        .pairwise = pairwise_##name, \
        .shared_tap = IF(name##_shares, shared_tap_##name), \
        .shared_column = IF(name##_shares, shared_column_##name), \
        .blocked_rows = IF(name##_shares, blocked_rows_##name), \
        .blocked_square = IF(name##_shares, blocked_square_##name), \
        .van_herk = IF(name##_runs, van_herk_##name), \
        .scan = IF(name##_runs && t != FP_U8 && t != FP_I8, scan_##name), \
        .lookup = IF((int)source == t && t >= FP_U32 && t != FP_F16 && t != FP_BF16, lookup_##name), \
        .horizontal = IF(name##_is_plain, horizontal_##name), \
        .double_up = IF(name##_is_plain && t != FP_U64 && t != FP_I64 && t != FP_F64, double_up_##name)};
#define DEFINE_REDUCER(op, t) DEFINE_REDUCER_OF(op##_##t, OP_##op, FP_##t, FP_##t, FP_##t, NO_EPILOGUE)
#define DEFINE_WIDENING_SUM(t, source) \
    DEFINE_REDUCER_OF(SUM_##source##_##t, OP_SUM, FP_##source, FP_##t, FP_##t, NO_EPILOGUE)
#define DEFINE_EPILOGUE(kind, t, source, result) \
    DEFINE_REDUCER_OF(kind##_##source, OP_SUM, FP_##source, FP_##t, FP_##result, kind)
#define DEFINE_MEAN(op, t) \
    static void direct_##op##_##t(const sweep *s) { mean(FP_##t, false, s); } \
    static void pairwise_##op##_##t(const sweep *s) { mean(FP_##t, true, s); } \
    static const reducer op##_##t = {FP_##t, FP_##t, .direct = direct_##op##_##t, .pairwise = pairwise_##op##_##t};
#define DEFINE_FIRST_ARGMAX(t, source) \
    STEP vec widen_##source(const char *p) { return load_as(FP_##t, FP_##source, p); } \
    STEP void narrow_##source(char *p, vec v) { store_as(FP_##t, FP_##source, p, v); } \
    static void argmax_##source(const sweep *s, const argmax_args *l) { \
        argmax((argmaxing){FP_##source, FP_##t, widen_##source, narrow_##source, false}, s, l); \
    }
#define DEFINE_ARGMAX(t) \
    DEFINE_FIRST_ARGMAX(t, t) \
    static void argmax_again_##t(const sweep *s, const argmax_args *l) { argmax_again(FP_##t, s, l); } \
    static void argmax_horizontal_##t(const row_windows *s, const char *earlier, char *indices) { \
        argmax_horizontal(FP_##t, s, earlier, indices); \
    } \
    static void argmax_van_herk_##t(const contest_line *c) { argmax_van_herk(FP_##t, *c); } \
    static void merge_argmax_##t(char *values, char *indices, const char *others, const char *at, int64_t count) { \
        merge_argmax(FP_##t, values, indices, others, at, count); \
    }
#define DEFINE_UPSAMPLER(t, result) \
    static void upsample_##result(const sweep *s, upsampling how) { upsample(FP_##t, FP_##result, s, how); }
#define DEFINE_ADJOINT(t) \
    static void repeat_##t(const repeating *r) { repeat(FP_##t, r); } \
    static void upsample_row_##t(const sweep *s, bool odd, bool both) { upsample_row(FP_##t, s, odd, both); }
#define DEFINE_COMPARER(t) static bool scatter_compare_##t(const comparing *r) { return scatter_compare(FP_##t, r); }
#define DEFINE_TRANSPOSER(name, t) static void name##_##t(const transposing *m) { name(FP_##t, m); }
#define DEFINE_CONVERSION(from, to) static bool from##_to_##to(const elements *e) { return convert(FP_##from, FP_##to, *e); }
#define DEFINE_CONVERSIONS(wide, narrow) DEFINE_CONVERSION(wide, narrow) DEFINE_CONVERSION(narrow, wide)
#define DEFINE_MAP(name, kernel, t) \
    static bool kernel##_##t(const elements *e) { return assert(e->count >= lanes_of(FP_##t)), kernel(FP_##t, *e); }

REDUCERS(DEFINE_REDUCER)
NARROW_INTEGERS(DEFINE_MEAN, MEAN)
WIDENING_SUMS(DEFINE_WIDENING_SUM)
EPILOGUES_OF_SUMS(DEFINE_EPILOGUE)
ARGMAXES(DEFINE_ARGMAX)
WIDENING_ARGMAXES(DEFINE_FIRST_ARGMAX)
UPSAMPLERS(DEFINE_UPSAMPLER)
ADJOINTS(DEFINE_ADJOINT)
COMPARERS(DEFINE_COMPARER)
UNSIGNED(DEFINE_TRANSPOSER, transpose)
CONVERSIONS(DEFINE_CONVERSIONS)
ONE_WAY_CONVERSIONS(DEFINE_CONVERSION)
ELEMENTWISE(DEFINE_MAP)

#define LIST_REDUCER(op, t) .reducers[OP_##op][FP_##t][FP_##t] = &op##_##t,
#define LIST_WIDENING_SUM(t, source) .reducers[OP_SUM][FP_##source][FP_##t] = &SUM_##source##_##t,
#define LIST_EPILOGUE(kind, t, source, result) .with_epilogue[kind][FP_##source] = &kind##_##source,
#define LIST_FIRST_ARGMAX(t, source) .argmax[FP_##source] = argmax_##source,
#define LIST_ARGMAX(t) LIST_FIRST_ARGMAX(t, t) .argmax_again[FP_##t] = argmax_again_##t, \
    .argmax_horizontal[FP_##t] = argmax_horizontal_##t, .merge_argmax[FP_##t] = merge_argmax_##t, \
    .argmax_van_herk[FP_##t] = argmax_van_herk_##t,
#define LIST_UPSAMPLER(t, result) .upsample[FP_##result] = upsample_##result,
#define LIST_ADJOINT(t) .repeat[FP_##t] = repeat_##t, .upsample_row[FP_##t] = upsample_row_##t,
#define LIST_COMPARER(t) .scatter_compare[FP_##t] = scatter_compare_##t,
#define LIST_TRANSPOSER(name, t) .name[FP_##t] = name##_##t,
#define LIST_CONVERSION(from, to) .convert[FP_##from][FP_##to] = from##_to_##to,
#define LIST_CONVERSIONS(wide, narrow) LIST_CONVERSION(wide, narrow) LIST_CONVERSION(narrow, wide)
#define LIST_MAP(name, kernel, t) .maps[MAP_##name][FP_##t] = kernel##_##t,

extern const rank_table OF_ISA(ranks);
extern const moment_table OF_ISA(moments);
extern const region_table OF_ISA(regions);
const kernel_table OF_ISA(kernels) = {
    .name = EXPANDED(ISA),
    .vector_bytes = VECTOR_BYTES,
    .ranks = &OF_ISA(ranks),
    .moments = &OF_ISA(moments),
    .regions = &OF_ISA(regions),
    .restride = restride,
    .fill_rows = fill_rows,
    REDUCERS(LIST_REDUCER)
    NARROW_INTEGERS(LIST_REDUCER, MEAN)
    WIDENING_SUMS(LIST_WIDENING_SUM)
    EPILOGUES_OF_SUMS(LIST_EPILOGUE)
    ARGMAXES(LIST_ARGMAX)
    WIDENING_ARGMAXES(LIST_FIRST_ARGMAX)
    UPSAMPLERS(LIST_UPSAMPLER)
    ADJOINTS(LIST_ADJOINT)
    COMPARERS(LIST_COMPARER)
    UNSIGNED(LIST_TRANSPOSER, transpose)
    CONVERSIONS(LIST_CONVERSIONS)
    ONE_WAY_CONVERSIONS(LIST_CONVERSION)
    ELEMENTWISE(LIST_MAP)
};
// clang-format on
