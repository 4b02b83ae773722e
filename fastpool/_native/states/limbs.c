/* Sums of integers that a float64 can't hold. Each integer is cut into limbs, whose sums are the planes of a box, and
 * those are put together and divided in 128 bits. */
#include "engine/states.h"

static int limb_count(const worker *w) {
    return (int)ceil_div(8 * size_of(w->plan->source_type), w->plan->state.limb_bits);
}

/* One limb of each integer. The top one carries the sign. */
static box fetch_limb(worker *w, const reduction *r, const slice *slices) {
    const int limb = *(const int *)r->context;
    const int bits = w->plan->state.limb_bits;
    box integers = valid_values(w, r, slices);
    const bool keeps_sign = is_signed(integers.type) && limb == limb_count(w) - 1;
    if (integers.type == FP_U64) integers.type = FP_I64;
    integers = contiguous(w, converted(w, integers, FP_I64), 0);

    const box limbs = new_box(w, integers.dim, FP_I64);
    const int64_t count = volume(w, limbs.dim, 0);
    const uint64_t mask = ((uint64_t)1 << bits) - 1;
    const uint64_t sign = keeps_sign ? mask / 2 + 1 : 0;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t own = read_bits(8, integers.data + 8 * i) >> limb * bits & mask;
        ((uint64_t *)limbs.data)[i] = (own ^ sign) - sign; /* extends the sign, in a way that SSE2 can vectorise */
    }
    return converted(w, limbs, r->acc);
}

box reduce_limbs(worker *w, slice *slices) {
    const box sums = new_planes(w, dims_of(w, slices, OUTPUTS), FP_I64, limb_count(w));
    const scratch_mark mark = w->scratch;
    for (int limb = 0; limb < limb_count(w); limb++) {
        const reduction r = {VALUES, OP_SUM, w->plan->state.acc, fetch_limb, .context = &limb};
        const box plane = plane_of(sums, limb);
        const box own = reduce(w, &r, slices, &(destination){.target = &plane});
        if (!only_reducing(w)) deliver(w, plane, converted(w, own, FP_I64));
        w->scratch = mark;
    }
    ran(w, ID_limbs);
    return sums;
}

INLINE __int128 magnitude(__int128 n) { return n < 0 ? -n : n; }

/* What to add to a quotient that was truncated, and left a `rest` other than 0. */
static int rounding_step(fp_rounding rounding, __int128 quotient, __int128 rest, int64_t divisor) {
    const int away = (rest < 0) == (divisor < 0) ? 1 : -1;
    const __int128 past_half = 2 * magnitude(rest) - magnitude(divisor);
    switch (rounding) {
    case FP_HALF_EVEN: return past_half > 0 || (past_half == 0 && (quotient & 1)) ? away : 0;
    case FP_HALF_AWAY: return past_half >= 0 ? away : 0;
    case FP_FLOOR: return away < 0 ? -1 : 0;
    default: return 0;
    }
}

INLINE int bits_of(unsigned __int128 n) {
    const uint64_t high = (uint64_t)(n >> 64);
    return high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)n);
}

/* The bits of the float that is nearest to sum / divisor. A quotient of 62 bits or more, whose last is set if anything
 * was left over, rounds as the exact one does. */
static uint64_t nearest_float(fp_type type, __int128 sum, int64_t divisor) {
    const bool are_doubles = magnitude(sum) <= (int64_t)1 << 53 && magnitude(divisor) <= (int64_t)1 << 53;
    if (!sum || !divisor || (are_doubles && type == FP_F64))
        return float_bits(type, (double)(int64_t)sum / (double)divisor);
    unsigned __int128 quotient = magnitude(sum);
    int shift = 0;
    if (divisor != 1) {
        const uint64_t by = (uint64_t)magnitude(divisor);
        shift = (int)max(0, 62 + bits_of(by) - bits_of(quotient));
        const unsigned __int128 scaled = quotient << shift;
        quotient = scaled / by;
        quotient |= quotient * by != scaled;
    }
    const int excess = (int)max(0, bits_of(quotient) - 63);
    const int64_t leading = (int64_t)(quotient >> excess) | (quotient >> excess << excess != quotient);
    const double rounded = type == FP_F32 ? (float)leading : (double)leading;
    const uint64_t scale = (uint64_t)(1023 + excess - shift) << 52;
    const double value = rounded * read_float(FP_F64, &scale);
    return float_bits(type, (sum < 0) == (divisor < 0) ? value : -value);
}

void write_quotient(worker *w, const output_plan *o, char *p, __int128 sum, int64_t divisor) {
    if (is_float(o->type)) {
        write_bits(size_of(o->type), p, nearest_float(o->type, sum, divisor));
        return;
    }
    const bool is_narrow = sum == (int64_t)sum && sum != INT64_MIN; /* and so much quicker to divide */
    __int128 quotient = sum;
    if (divisor != 1) quotient = is_narrow ? (int64_t)sum / divisor : sum / divisor;
    const __int128 rest = sum - quotient * divisor;
    if (rest) quotient += rounding_step(o->asked->rounding, quotient, rest, divisor);
    const __int128 lowest = is_signed(o->type) ? -(__int128)sign_bit(o->type) : 0;
    if (quotient < lowest || quotient > highest_bits(o->type)) fail(w, FP_OVERFLOW, 0);
    write_bits(size_of(o->type), p, (uint64_t)quotient);
}

/* NULL for no box. */
static const int64_t *integers_of(worker *w, box b) {
    return b.data ? (const int64_t *)contiguous(w, converted(w, b, FP_I64), 0).data : NULL;
}

void divide_limbs(worker *w, const output_plan *o, slice *slices, box limbs, operands by, box out) {
    const division *const d = &o->division;
    const int64_t *const divisors = integers_of(w, by.in[1]);
    const int64_t *const real_taps = integers_of(w, by.in[2]);
    const int64_t uniform = d->divide == FP_BY_CONSTANT ? d->divisor : (int64_t)by.number;
    const char *const enough = flag_enough(w, o, slices).data;
    const int64_t base = (int64_t)1 << w->plan->state.limb_bits;
    const int top = limb_count(w) - 1;
    const box results = new_box(w, out.dim, out.type);
    const int64_t count = volume(w, out.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        if (enough && !enough[i]) continue;
        const int64_t divisor = divisors ? divisors[i] : uniform;
        __int128 sum = 0;
        for (int limb = top; limb >= 0; limb--) sum = sum * base + read_signed(8, plane_of(limbs, limb).data + 8 * i);
        if (real_taps) sum += (__int128)d->zero_point * (divisor - real_taps[i]);
        write_quotient(w, o, results.data + i * size_of(out.type), sum, divisor);
    }
    deliver(w, out, results);
}
