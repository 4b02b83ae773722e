/* Chooses the narrowest types that keep a reduction exact, or within its error bound. */
#include "engine/planner.h"

/* Below these magnitudes, dividing integers as floats rounds exactly: see kernels/divide.h. */
#define EXACT_IN_F32 0x1p22
#define EXACT_IN_F64_BITS 51
/* The most additions in a row that keep the error bound of float32, of float64, and of float32 summed in float64. */
#define F32_CHAIN 160
#define F64_CHAIN 800
#define WIDENED_CHAIN (F64_CHAIN * 0x1p27)

/* Products over the forward windows, and whether something holds for all of them. */
typedef struct {
    double taps, kernel, plane, inputs_per_output;
    int64_t longest;     /* the most taps along one axis */
    double meeting;      /* the most windows that hold one input */
    int64_t padded_taps; /* of the axes that have one input and one output, which a plan leaves out */
    double shares;       /* of a cell of area pooling */
    bool grouped, unclipped;
    bool within_padding; /* no window overhangs the padded input */
} window_facts;

static window_facts facts_of(const fp_request *request) {
    window_facts f = {1, 1, 1, 1, 1, 1, 1, 1, false, true, true};
    FOR_AXES (a, request) {
        const fp_window v = known_window(request, a), adjoint = adjoint_of(v);
        if (v.kind == FP_KEPT) continue;
        f.taps *= max_taps(&v), f.kernel *= v.kernel, f.plane *= v.length, f.inputs_per_output *= inputs_per_output(&v);
        if (request->reduction.backward)
            f.meeting *= v.kind == FP_FRACTIONAL ? min(v.count, v.length - v.count + 1) : max_taps(&adjoint);
        const int64_t padded = v.kind == FP_REGULAR ? padded_taps_of(&v, v.count - 1) : 1;
        f.padded_taps *= v.length == 1 && v.count == 1 ? padded : 1;
        f.longest = max(f.longest, max_taps(&v)), f.grouped |= has_groups(&v);
        if (request->reduction.family == FP_AREA) f.shares *= (double)shares_of(&v).cell;
        f.unclipped &= !is_clipped(&v), f.within_padding &= padded == v.kernel;
    }
    return f;
}

/* An index shares its value's lane. The margin is for lanes past the end of a row. */
static void choose_argmax(numerics *n, const fp_reduction *asked, fp_type data, double plane) {
    const bool wide = size_of(data) == 8 || plane >= 0x1p31 - 64;
    n->kind = ARGMAX, n->op = OP_MAX;
    n->acc = is_float(data) ? (wide ? FP_F64 : FP_F32) : wide ? FP_I64 : FP_I32;
    n->flip = asked->family == FP_MAX ? 0 : is_float(n->acc) ? sign_bit(n->acc) : all_bits(n->acc);
    if (data == unsigned_of(size_of(n->acc))) n->flip ^= sign_bit(n->acc);
    n->prepares = n->flip || (data != n->acc && wide) || skips_missing(asked);
    n->source = n->prepares ? (format)n->acc : argmax_format(data, n->acc);
}

static void choose_divisor(numerics *n, const fp_reduction *asked, window_facts f) {
    if (asked->divide == FP_BY_CONSTANT) return;
    if (skips_missing(asked) || f.grouped)
        n->divide = FP_BY_VALID_TAPS;
    else if (asked->divide == FP_BY_PADDED_TAPS ? f.within_padding : f.unclipped)
        n->divide = FP_BY_CONSTANT, n->divisor = (int64_t)f.kernel;
    else if (asked->divide == FP_BY_PADDED_TAPS)
        n->divisor = f.padded_taps;
}

static void choose_float_sums(numerics *n, const fp_reduction *asked, fp_type data, fp_type result, window_facts f) {
    n->acc = data == FP_F64 || result == FP_F64 ? FP_F64 : FP_F32;
    n->quotient = asked->min_count && f.taps >= EXACT_IN_F32 ? FP_F64 : n->acc;
    if (asked->omit_nan && !asked->has_nodata && !asked->masked && data == n->acc && data == n->quotient)
        n->prepares = false, n->source = data == FP_F32 ? FP_F32_NAN_AS_0 : FP_F64_NAN_AS_0;
    if (omits_nan(n->source) && f.longest <= DIRECT_TAPS) n->tally = data; /* longer windows gain from narrow counts */
    const bool fewer_inputs = f.inputs_per_output > 1.9 && n->divisor != 1;
    if (!asked->backward || (n->divide == FP_BY_CONSTANT && !fewer_inputs)) return;
    if (is_half(result) && f.meeting == 1) n->acc = FP_I16; /* sums of one share or none only copy its bits */
    n->division = DIVIDE_INPUTS, n->prepares = true, n->source = n->acc;
}

static void choose_integer_sums(fp_plan *plan, fp_type data, fp_type result, double taps) {
    numerics *n = &plan->numerics;
    const int size = size_of(data);
    const double largest = taps * (double)sign_bit(data) * (is_signed(data) ? 1 : 2);
    const double fill = plan->reduction.min_count && !is_float(result) ? fabs(plan->reduction.fill_value) : 0;
    if (fmax(largest, fill) >= BIT(EXACT_IN_F64_BITS)) {
        n->division = DIVIDE_LIMBS, n->prepares = true, n->source = n->acc = FP_I64,
        n->limb_bits = taps < 0x1p30 ? 32 : 8;
        if (size == 8 && !plan->reduction.min_count) n->small_bits = (int)max(0, EXACT_IN_F64_BITS - 1 - ilogb(taps));
        return;
    }
    n->acc = size == 1 && largest <= 0x1p15 ? FP_I16 : largest < 0x1p31 ? FP_I32 : FP_I64;
    n->quotient = largest < EXACT_IN_F32 && (size_of(result) <= 2 || result == FP_F32) ? FP_F32 : FP_F64;
    const bool bytes = size == 1 && result == data && n->divisor >= fmax(taps, 2) && n->divisor <= 128;
    if (bytes && divides_uniformly(plan) && is_allowed(plan, ID_divide_bytes)) n->division = DIVIDE_BYTES;
}

/* Integers' results are exact wherever their weighted sums are, and so the same on every instruction set. */
static void choose_areas(numerics *n, const fp_reduction *asked, fp_type data, fp_type result, window_facts f) {
    const bool narrow =
        is_float(data) ? data != FP_F64
                       : size_of(data) <= 2 && (result == FP_F32 || ldexp(f.shares, 8 * size_of(data)) < EXACT_IN_F32);
    n->acc = narrow && result != FP_F64 ? FP_F32 : FP_F64;
    n->prepares = skips_missing(asked) || (size_of(data) == 8 && !is_float(data));
}

static void choose_sorting(numerics *n, const fp_reduction *asked, fp_type data, fp_type result, window_facts f) {
    n->kind = SORTED, n->op = OP_MIN, n->prepares = true;
    n->source = n->acc =
        size_of(data) == 1 && f.kernel > INT8_MAX ? FP_I16 : signed_of(size_of(data)); /* it counts taps */
    const bool linear = asked->family == FP_QUANTILE && asked->interpolation == FP_LINEAR;
    n->quotient = result != FP_F64 && !linear && (size_of(data) <= 2 || data == FP_F32) ? FP_F32 : FP_F64;
}

/* Squares are taken as they are loaded. */
static void choose_powers(numerics *n, fp_type acc, bool squares) {
    n->prepares = !squares || n->source != (format)acc;
    n->acc = acc, n->source = squares ? squares_of(acc) : (format)acc;
}

void choose_numerics(fp_plan *plan, const fp_request *request) {
    const fp_reduction *asked = &plan->reduction;
    const fp_type data = stored_type(request->type[FP_FIRST]), second = request->type[FP_SECOND],
                  result = stored_type(request->type[FP_RESULT]);
    const window_facts f = facts_of(request);
    const double p = asked->power;
    numerics *n = &plan->numerics;
    *n = (numerics){.op = OP_SUM,
                    .prepares = skips_missing(asked),
                    .source = data,
                    .acc = data,
                    .quotient = FP_F64,
                    .tally = asked->tallied || f.taps >= 0x1p31 ? FP_I64
                             : f.taps < 0x1p15                  ? FP_I16
                                                                : FP_I32,
                    .divide = asked->divide,
                    .divisor = asked->divisor};
    switch (asked->family) {
    case FP_MAX:
    case FP_MIN:
        n->op = asked->family == FP_MAX ? OP_MAX : OP_MIN;
        if (request->type[FP_BESIDE] != FP_TYPES) choose_argmax(n, asked, data, f.plane);
        break;
    case FP_SUM:
        choose_divisor(n, asked, f);
        if (is_float(data))
            choose_float_sums(n, asked, data, result, f);
        else
            choose_integer_sums(plan, data, result, asked->zero_point ? f.kernel : f.taps);
        if (asked->tallied) n->quotient = FP_F64;
        break;
    case FP_AREA: choose_areas(n, asked, data, result, f); break;
    case FP_SPREAD: break;
    case FP_ROI_POOL:
    case FP_ROI_ALIGN:
    case FP_ROI_ALIGN_MAX: /* A gradient's accumulator is that of its maxima, whose lanes hold indices too. */
        n->op = asked->family == FP_ROI_ALIGN ? OP_SUM : OP_MAX;
        n->acc = (asked->backward ? second == FP_F64 || f.plane >= 0x1p31 : data == FP_F64) ? FP_F64 : FP_F32;
        break;
    case FP_QUANTILE:
    case FP_MODE: choose_sorting(n, asked, data, result, f); break;
    case FP_VARIANCE:
    case FP_DEVIATION:
        n->kind = MOMENTS, n->acc = FP_F64;
        n->prepares = (data != FP_F32 && data != FP_F64) || asked->has_nodata || asked->masked;
        break;
    case FP_COUNT:
    case FP_SHORT: n->prepares = true, n->source = FP_U8, n->acc = n->tally; break;
    case FP_NORM: /* A root multiplies the sum's error by 1 / p, and high powers of ordinary data overflow float32. */
        choose_powers(n, result != FP_F64 && ((p >= 1 && p <= 4) || isinf(p)) ? FP_F32 : FP_F64, p == 2);
        if (isinf(p)) n->op = OP_MAX;
        break;
    case FP_NORM_GRADIENT: choose_powers(n, second, false); break;
    case FP_RESPONSE: choose_powers(n, data == FP_F64 ? FP_F64 : FP_F32, true); break;
    case FP_RESPONSE_GRADIENT: choose_powers(n, data == FP_F64 || second == FP_F64 ? FP_F64 : FP_F32, false); break;
    case FP_SCATTER_ADD:
        n->meeting = f.meeting, n->acc = data == FP_F64 || f.meeting > F32_CHAIN ? FP_F64 : FP_F32;
        n->compensated = f.meeting > (data == FP_F64 ? F64_CHAIN : WIDENED_CHAIN);
        /* fall through */
    case FP_SCATTER_PUT:
    case FP_GATHER_LAST: n->kind = INDEXED;
    }
}
