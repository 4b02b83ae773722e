/* Tiles of sums and averages, and of their gradient. */
#include "engine/ops.h"

/* The divisor of all of a tile's windows, or 0 if they may differ. */
static int64_t uniform_divisor(const worker *w, const slice *slices) {
    const numerics *n = w->numerics;
    return n->divide == FP_BY_CONSTANT ? n->divisor : may_miss(w) ? 0 : n->divisor * uniform_taps(slices, w->rank);
}

static map_kernel divider(const worker *w, fp_type result) {
    return w->kernels->maps[w->numerics->quotient == FP_F32 ? MAP_DIVIDE_F32 : MAP_DIVIDE_F64][result];
}

/* An integer accumulator carries the bits of the result's half floats. */
static box fetch_shares(worker *w, const reduction *r, const slice *slices) {
    const numerics *n = w->numerics;
    operands given = {.in = {converted(w, input_box(w, FP_FIRST, slices, INPUTS), n->quotient)},
                      .number = (double)n->divisor};
    if (n->divide != FP_BY_CONSTANT) given.in[1] = tap_counts(w, slices, n->divide, n->divisor, n->quotient);
    box shares = new_box(w, given.in[0].dim, is_float(r->acc) ? r->acc : w->plan->operand[FP_RESULT].type);
    map_into(w, divider(w, shares.type), shares, given);
    shares.type = r->acc;
    return shares;
}

/* Writes sum / divisor, rounded once. */
void write_quotient(worker *w, fp_type type, char *p, __int128 sum, int64_t divisor) {
    const bool small = sum == (int64_t)sum && sum != INT64_MIN;
    if (is_float(type)) {
        write_bits(size_of(type), p, float_bits(type, (small ? (double)(int64_t)sum : (double)sum) / (double)divisor));
        return;
    }
    __int128 quotient = divisor == 1 ? sum : small ? (int64_t)sum / divisor : sum / divisor;
    const __int128 rest = sum - quotient * divisor;
    if (rest) {
        const int away = (rest < 0) == (divisor < 0) ? 1 : -1;
        const __int128 excess = 2 * (rest < 0 ? -rest : rest) - (divisor < 0 ? -(__int128)divisor : divisor);
        switch (w->plan->reduction.rounding) {
        case FP_HALF_EVEN: quotient += excess > 0 || (excess == 0 && (quotient & 1)) ? away : 0; break;
        case FP_HALF_AWAY: quotient += excess >= 0 ? away : 0; break;
        case FP_FLOOR: quotient -= away < 0; break;
        case FP_TRUNC: break;
        }
    }
    if (quotient > highest_bits(type) || quotient < (is_signed(type) ? -(__int128)sign_bit(type) : 0))
        fail(w, FP_OVERFLOW, 0);
    write_bits(size_of(type), p, (uint64_t)quotient);
}

static int limb_count(const worker *w) {
    return (int)ceil_div(8 * size_of(w->plan->operand[FP_FIRST].type), w->numerics->limb_bits);
}

/* One limb of each integer. The top one carries the sign. */
static box fetch_limb(worker *w, const reduction *r, const slice *slices) {
    box b = fetch_valid(w, r, slices);
    const int limb = *(const int *)r->context, shift = limb * w->numerics->limb_bits;
    const bool keeps_sign = is_signed(b.type) && limb == limb_count(w) - 1;
    if (b.type == FP_U64) b.type = FP_I64;
    b = contiguous(w, converted(w, b, FP_I64), 0);
    const box limbs = new_box(w, b.dim, FP_I64);
    /* Sign extension as (x ^ sign) - sign, which SSE2 can vectorise. */
    const uint64_t mask = ((uint64_t)1 << w->numerics->limb_bits) - 1, sign = keeps_sign ? mask / 2 + 1 : 0;
    for (int64_t i = 0, count = volume(w, b.dim, 0); i < count; i++)
        ((uint64_t *)limbs.data)[i] = ((read_bits(8, b.data + 8 * i) >> shift & mask) ^ sign) - sign;
    return limbs;
}

/* The divisors and the counts of real or valid taps, where they differ from window to window. */
static void find_divisors(worker *w, slice *slices, operands *sums) {
    const numerics *n = w->numerics;
    sums->number = (double)uniform_divisor(w, slices);
    if (may_fall_short(w, slices)) sums->in[2] = count_valid(w, slices);
    if (only_reducing(w)) return;
    if (w->plan->reduction.zero_point) sums->in[2] = tap_counts(w, slices, FP_BY_REAL_TAPS, 1, n->quotient);
    if (n->divide == FP_BY_VALID_TAPS)
        sums->in[1] = sums->in[2];
    else if (sums->number == 0)
        sums->in[1] = tap_counts(w, slices, n->divide, n->divisor, n->quotient);
}

/* Integer sums too large for a float64's fraction. */
static void wide_sums(worker *w, slice *slices, box out) {
    const numerics *n = w->numerics;
    const int limbs = limb_count(w), size = size_of(out.type);
    const int64_t *sums[8];
    ran(w, ID_limbs);
    for (int limb = 0; limb < limbs; limb++) {
        const reduction r = {.op = OP_SUM, .acc = FP_I64, .fetch = fetch_limb, .context = &limb};
        sums[limb] = (const int64_t *)contiguous(w, reduce(w, &r, slices, NULL), 0).data;
    }
    operands by = {0};
    find_divisors(w, slices, &by);
    if (only_reducing(w)) return;
    const int64_t *divisors =
        by.in[1].data ? (const int64_t *)contiguous(w, converted(w, by.in[1], FP_I64), 0).data : NULL;
    const int64_t *counts =
        by.in[2].data ? (const int64_t *)contiguous(w, converted(w, by.in[2], FP_I64), 0).data : NULL;
    const int64_t uniform = uniform_divisor(w, slices);
    const box results = new_box(w, out.dim, out.type), kept = new_box(w, out.dim, FP_I64);
    for (int64_t i = 0, count = volume(w, out.dim, 0); i < count; i++) {
        const int64_t divisor = divisors ? divisors[i] : uniform;
        __int128 sum = 0;
        for (int limb = limbs - 1; limb >= 0; limb--) sum = sum * ((int64_t)1 << n->limb_bits) + sums[limb][i];
        ((int64_t *)kept.data)[i] = (int64_t)sum;
        if (w->plan->reduction.zero_point) sum += (__int128)w->plan->reduction.zero_point * (divisor - counts[i]);
        if (counts && counts[i] < w->plan->reduction.min_count)
            write_bits(size, results.data + i * size, w->plan->reduction.fill);
        else
            write_quotient(w, out.type, results.data + i * size, sum, divisor);
    }
    deliver(w, out, results);
    if (keeps_sums(w->plan)) deliver(w, operand_box(w, FP_BESIDE, slices, OUTPUTS), kept);
}

/* 64-bit integers, which set the flag in the context unless their sums surely stay exact in a float64. */
static box fetch_small(worker *w, const reduction *r, const slice *slices) {
    box b = contiguous(w, fetch_valid(w, r, slices), 0);
    const uint64_t limit = (uint64_t)1 << w->numerics->small_bits, raise = is_signed(b.type) ? limit / 2 : 0;
    uint64_t seen = 0;
    for (int64_t i = 0, count = volume(w, b.dim, 0); i < count; i++) seen |= read_bits(8, b.data + 8 * i) + raise;
    *(bool *)r->context |= seen >= limit;
    b.type = FP_I64;
    return b;
}

/* Divides sums by what `sums` has beside them. */
static void deliver_quotients(worker *w, box out, operands sums) {
    const box result = divider(w, out.type) ? out : new_box(w, out.dim, w->numerics->quotient);
    const bool bytes = w->numerics->division == DIVIDE_BYTES;
    if (bytes) ran(w, ID_divide_bytes);
    if (map_into(w, bytes ? w->kernels->maps[MAP_DIVIDE_BYTES][out.type] : divider(w, result.type), result, sums))
        fail(w, FP_OVERFLOW, 0);
    deliver(w, out, result);
}

/* Returns false, with nothing written, if the integers turn out to need limbs. */
static bool vector_sums(worker *w, slice *slices, box out) {
    const numerics *n = w->numerics;
    const int64_t divisor = uniform_divisor(w, slices);
    const bool uniform = divisor && !may_fall_short(w, slices) && !w->plan->reduction.zero_point;
    const bool undivided = uniform && divisor == 1, counts = n->division == DIVIDE_BY_OWN_COUNT;
    bool too_large = false;
    reduction r = planned_reduction(w, n->division == DIVIDE_LIMBS ? fetch_small : fetch_valid);
    r.context = &too_large, r.divisor = undivided ? 0 : (double)(uniform ? divisor : n->divisor);
    const box *target = (uniform || counts) && is_float(n->acc) ? &out : NULL;
    box kept = {0};
    if (RARELY(keeps_sums(w->plan))) kept = operand_box(w, FP_BESIDE, slices, OUTPUTS), target = &kept, r.divisor = 0;
    operands sums = {.in = {reduce(w, &r, slices, target)}};
    if (too_large) return false;
    if (kept.data && !only_reducing(w)) deliver(w, kept, sums.in[0]);
    if (sums.in[0].data == out.data) {
        if (counts) ran(w, ID_own_count);
        return true;
    }
    find_divisors(w, slices, &sums);
    if (only_reducing(w)) return true;
    if (undivided && is_float(r.acc))
        deliver(w, out, sums.in[0]);
    else
        deliver_quotients(w, out, sums);
    return true;
}

/* For a reduction whose results need no more arithmetic. */
static void reduce_into(worker *w, slice *slices, box out, reduction r) {
    if (!is_float(r.acc)) out.type = r.acc;
    const box results = reduce(w, &r, slices, &out);
    if (!only_reducing(w)) deliver(w, out, results);
}

void sum_tile(worker *w, slice *slices) {
    const numerics *n = w->numerics;
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS);
    const bool may_be_small = n->small_bits && w->call->phase == FP_WHOLE_TILES;
    if (n->division == DIVIDE_INPUTS)
        reduce_into(w, slices, out, planned_reduction(w, fetch_shares));
    else if (n->division == DIVIDE_NARROW)
        ran(w, ID_narrow_mean), reduce_into(w, slices, out, planned_reduction(w, fetch_valid));
    else if ((n->division == DIVIDE_LIMBS && !may_be_small) || !vector_sums(w, slices, out))
        wide_sums(w, slices, out);
    if (w->plan->reduction.clamp && !only_reducing(w))
        map_into(w, w->kernels->maps[MAP_CLAMP][out.type], out, (operands){.in = {out}});
}
