/* Makes one instruction set's kernels and their table. The includer has included its vector layer, and defines
 * KERNELS as the table's name and KERNELS_NAME as the instruction set's. The lists are the support matrix. */
#include "../kernels.h"

#include "lanes.h"
#include "combine.h"
#include "stencil.h"
#include "ladder.h"
#include "masked.h"
#include "triple.h"
#include "doubling.h"
#include "fan.h"
#include "scan.h"
#include "spread.h"
#include "repeat.h"
#include "locate.h"
#include "route.h"
#include "missing.h"
#include "divide.h"
#include "mean.h"
#include "powers.h"
#include "keys.h"
#include "rank.h"
#include "rows.h"
#include "transpose.h"

// clang-format off
#define NARROW_INTEGERS(F, ...) F(__VA_ARGS__, U8) F(__VA_ARGS__, I8) F(__VA_ARGS__, U16) F(__VA_ARGS__, I16)
#define WIDE_INTEGERS(F, ...) F(__VA_ARGS__, U32) F(__VA_ARGS__, I32) F(__VA_ARGS__, U64) F(__VA_ARGS__, I64)
#define UNSIGNED(F, ...) F(__VA_ARGS__, U8) F(__VA_ARGS__, U16) F(__VA_ARGS__, U32) F(__VA_ARGS__, U64)
#define HALVES(F, ...) F(__VA_ARGS__, F16) F(__VA_ARGS__, BF16)
#define HALF_BITS(F, ...) F(__VA_ARGS__, F16_BITS) F(__VA_ARGS__, BF16_BITS)
#define REALS(F, ...) F(__VA_ARGS__, F32) F(__VA_ARGS__, F64)
#define LOADED_AS(F, way) F(F32, F32_##way) F(F64, F64_##way)
#define INTEGER_TYPES(F, ...) NARROW_INTEGERS(F, __VA_ARGS__) WIDE_INTEGERS(F, __VA_ARGS__)
#define NUMBERS(F, ...) INTEGER_TYPES(F, __VA_ARGS__) HALVES(F, __VA_ARGS__) REALS(F, __VA_ARGS__)

/* op, lanes */
#define REDUCERS(F) NUMBERS(F, MAX) NUMBERS(F, MIN) F(SUM, I16) F(SUM, I32) F(SUM, I64) REALS(F, SUM)
/* lanes, source */
#define WIDENING_SUMS(F) F(I16, U8) F(I16, I8) NARROW_INTEGERS(F, I32) F(I64, U32) F(I64, I32) HALVES(F, F32) \
    LOADED_AS(F, SQUARED) LOADED_AS(F, NAN_AS_0) LOADED_AS(F, COUNTED)
#define LOCATORS(F) F(I32) F(I64) F(F32) F(F64)
#define FANS(F) F(I16, I16) HALVES(F, F32) F(F32, F32) F(F64, F64)
#define ADJOINTS(F) F(I16) F(F32) F(F64)
#define ROUTERS(F) F(U32) F(U64) F(F32) F(F64)
#define WIDENING_LOCATORS(F) NARROW_INTEGERS(F, I32) HALF_BITS(F, F32)
#define RANKERS(F) F(I8) F(I16) F(I32) F(I64)
/* wide, narrow: converted both ways */
#define CONVERSIONS(F) \
    F(I16, U8) F(I16, I8) NARROW_INTEGERS(F, I32) NARROW_INTEGERS(F, I64) F(I64, U32) F(I64, I32) \
    NARROW_INTEGERS(F, F32) HALVES(F, F32) HALF_BITS(F, F32) F(F64, U32) F(F64, I32) F(F64, I64) F(F64, F32)
#define ONE_WAY_CONVERSIONS(F) F(BOOL, U8) F(F32_SQUARED, F32) F(F64_SQUARED, F64) \
    F(F32_NAN_AS_0, F32) F(F64_NAN_AS_0, F64) F(F32_COUNTED, F32) F(F64_COUNTED, F64)
/* name, kernel, type */
#define ELEMENTWISE(F) \
    WIDE_INTEGERS(F, FLIP, flip) REALS(F, FLIP, flip) \
    NARROW_INTEGERS(F, CLAMP, clamp) \
    NUMBERS(F, NEUTRALIZE, neutralize) NUMBERS(F, FLAG_VALID, flag_valid) UNSIGNED(F, FILL_SHORT, fill_short) \
    NARROW_INTEGERS(F, DIVIDE_F32, divide_f32) HALVES(F, DIVIDE_F32, divide_f32) F(DIVIDE_F32, divide_f32, F32) \
    INTEGER_TYPES(F, DIVIDE_F64, divide_f64) REALS(F, DIVIDE_F64, divide_f64) \
    F(DIVIDE_BYTES, divide_bytes, U8) F(DIVIDE_BYTES, divide_bytes, I8) NARROW_INTEGERS(F, SHIFT, shift) \
    REALS(F, MIDPOINT, midpoint) REALS(F, RAISE, raise_magnitude) REALS(F, ROOT, root) REALS(F, WEIGH, weigh) \
    REALS(F, RESPOND, respond) REALS(F, RESPONSE_SHARE, response_share) \
    REALS(F, RESPONSE_GRADIENT, response_gradient) \
    NUMBERS(F, TO_KEYS, to_keys) NUMBERS(F, FROM_KEYS, from_keys)

#define MAYBE_DIVIDING(kernel, name, can_divide, ...) \
    if (can_divide && s->divisor != 0) kernel(reducing_##name(true), __VA_ARGS__); \
    else kernel(reducing_##name(false), __VA_ARGS__);
#define DEFINE_SWEEPS(name, can_divide, can_count) \
    static void stencil_##name(const sweep *s) { MAYBE_DIVIDING(stencil, name, (can_divide || can_count), s) } \
    static void extend_##name(const sweep *s) { MAYBE_DIVIDING(extend, name, can_divide, s) } \
    static void halve_##name(const sweep *s) { MAYBE_DIVIDING(halve, name, (can_divide || can_count), s) } \
    static void triple_##name(const sweep *s, row_ends ends) { MAYBE_DIVIDING(triple, name, can_divide, s, ends) } \
    static void linked_##name(const sweep *s, char *carried) { MAYBE_DIVIDING(linked, name, can_divide, s, carried) } \
    static void ladder_##name(const sweep *s, const ladder_route *to) { MAYBE_DIVIDING(ladder, name, can_divide, s, to) } \
    static void masked_##name(const sweep *s, const masking *m) { MAYBE_DIVIDING(masked, name, can_divide, s, m) }
#define DEFINE_STENCILS(name, op, source, t) \
    DEFINE_STEPS(name, op, source, t) \
    DEFINE_SWEEPS(name, (op == OP_SUM && t >= FP_F32 && source <= FP_F64), \
                  (source == FP_F32_NAN_AS_0 || source == FP_F64_NAN_AS_0))
#define STENCILS(name) stencil_##name, extend_##name, halve_##name, triple_##name, linked_##name, ladder_##name, masked_##name
#define DEFINE_REDUCER(op, t) \
    DEFINE_STENCILS(op##_##t, OP_##op, FP_##t, FP_##t) \
    static void scan_##op##_##t(const sweep *s, const scan_block *b) { scan(reducing_##op##_##t(false), s, b); } \
    static void spread_##op##_##t(const spreading *s) { spread(reducing_##op##_##t(false), s); } \
    static void double_up_##op##_##t(char *const *levels, const char *src, int64_t bytes) { \
        if (size_of(FP_##t) <= 4) double_up(reducing_##op##_##t(false), levels, src, bytes); \
    } \
    static const reducer op##_##t = {STENCILS(op##_##t), scan_##op##_##t, spread_##op##_##t, double_up_##op##_##t};
#define DEFINE_WIDENING_SUM(t, source) \
    DEFINE_STENCILS(SUM_##source##_##t, OP_SUM, FP_##source, FP_##t) \
    static const reducer SUM_##source##_##t = {STENCILS(SUM_##source##_##t), NULL, NULL, NULL};
#define DEFINE_MEAN(op, t) \
    static void stencil_##op##_##t(const sweep *s) { mean(FP_##t, false, s); } \
    static void halve_##op##_##t(const sweep *s) { mean(FP_##t, true, s); } \
    static const reducer op##_##t = {.stencil = stencil_##op##_##t, .halve = halve_##op##_##t};
#define DEFINE_FIRST_LOCATOR(t, source) \
    STEP vec widen_##source(const char *p) { return load_as(FP_##t, FP_##source, p); } \
    STEP void narrow_##source(char *p, vec v) { store_as(FP_##t, FP_##source, p, v); } \
    static void locate_##source(const sweep *s, const locating *l) { \
        locate((locator){FP_##source, FP_##t, widen_##source, narrow_##source, false}, s, l); \
    }
#define DEFINE_LOCATOR(t) \
    DEFINE_FIRST_LOCATOR(t, t) \
    static void locate_again_##t(const sweep *s, const locating *l) { locate_again(FP_##t, s, l); } \
    static void locate_along_##t(const spread_rows *s, const char *earlier, char *indices) { \
        locate_along(FP_##t, s, earlier, indices); \
    } \
    static void merge_located_##t(char *values, char *indices, const char *others, const char *at, int64_t count) { \
        merge_located(FP_##t, values, indices, others, at, count); \
    }
#define DEFINE_FAN(t, result) static void fan_##result(const sweep *s, fanning how) { fan(FP_##t, FP_##result, s, how); }
#define DEFINE_ADJOINT(t) \
    static void repeat_##t(const repeating *r) { repeat(FP_##t, r); } \
    static void zip_##t(const sweep *s, bool odd, bool overlap) { zip(FP_##t, s, odd, overlap); }
#define DEFINE_ROUTER(t) static bool route_##t(const routing *r) { return route(FP_##t, r); }
#define DEFINE_RANKER(t) static void rank_##t(const sweep *s, const ranking *r) { rank(FP_##t, s, r); }
#define DEFINE_TRANSPOSER(name, t) static void name##_##t(const transposing *m) { name(FP_##t, m); }
#define DEFINE_CONVERSION(from, to) static bool from##_to_##to(const elements *e) { return convert(FP_##from, FP_##to, *e); }
#define DEFINE_CONVERSIONS(wide, narrow) DEFINE_CONVERSION(wide, narrow) DEFINE_CONVERSION(narrow, wide)
#define DEFINE_MAP(name, kernel, t) static bool kernel##_##t(const elements *e) { return kernel(FP_##t, *e); }

REDUCERS(DEFINE_REDUCER)
NARROW_INTEGERS(DEFINE_MEAN, MEAN)
WIDENING_SUMS(DEFINE_WIDENING_SUM)
LOCATORS(DEFINE_LOCATOR)
WIDENING_LOCATORS(DEFINE_FIRST_LOCATOR)
FANS(DEFINE_FAN)
ADJOINTS(DEFINE_ADJOINT)
ROUTERS(DEFINE_ROUTER)
RANKERS(DEFINE_RANKER)
UNSIGNED(DEFINE_TRANSPOSER, transpose)
CONVERSIONS(DEFINE_CONVERSIONS)
ONE_WAY_CONVERSIONS(DEFINE_CONVERSION)
ELEMENTWISE(DEFINE_MAP)

#define LIST_REDUCER(op, t) .reducers[OP_##op][FP_##t][FP_##t] = &op##_##t,
#define LIST_WIDENING_SUM(t, source) .reducers[OP_SUM][FP_##source][FP_##t] = &SUM_##source##_##t,
#define LIST_FIRST_LOCATOR(t, source) .locate[FP_##source] = locate_##source,
#define LIST_LOCATOR(t) LIST_FIRST_LOCATOR(t, t) .locate_again[FP_##t] = locate_again_##t, \
    .locate_along[FP_##t] = locate_along_##t, .merge_located[FP_##t] = merge_located_##t,
#define LIST_FAN(t, result) .fan[FP_##result] = fan_##result,
#define LIST_ADJOINT(t) .repeat[FP_##t] = repeat_##t, .zip[FP_##t] = zip_##t,
#define LIST_ROUTER(t) .route[FP_##t] = route_##t,
#define LIST_RANKER(t) .rank[FP_##t] = rank_##t,
#define LIST_TRANSPOSER(name, t) .name[FP_##t] = name##_##t,
#define LIST_CONVERSION(from, to) .convert[FP_##from][FP_##to] = from##_to_##to,
#define LIST_CONVERSIONS(wide, narrow) LIST_CONVERSION(wide, narrow) LIST_CONVERSION(narrow, wide)
#define LIST_MAP(name, kernel, t) .maps[MAP_##name][FP_##t] = kernel##_##t,

const fp_kernels KERNELS = {
    .name = KERNELS_NAME,
    .vector_bytes = VECTOR_BYTES,
    .restride = restride,
    .fill_rows = fill_rows,
    REDUCERS(LIST_REDUCER)
    NARROW_INTEGERS(LIST_REDUCER, MEAN)
    WIDENING_SUMS(LIST_WIDENING_SUM)
    LOCATORS(LIST_LOCATOR)
    WIDENING_LOCATORS(LIST_FIRST_LOCATOR)
    FANS(LIST_FAN)
    ADJOINTS(LIST_ADJOINT)
    ROUTERS(LIST_ROUTER)
    RANKERS(LIST_RANKER)
    UNSIGNED(LIST_TRANSPOSER, transpose)
    CONVERSIONS(LIST_CONVERSIONS)
    ONE_WAY_CONVERSIONS(LIST_CONVERSION)
    ELEMENTWISE(LIST_MAP)
};
// clang-format on
