/* Tiles of sums and averages, and of their gradient. */
#include "engine.h"

INLINE void scale_block(fp_type real, char *restrict dst, const char *restrict src, int64_t count, int64_t factor) {
    for (int64_t i = 0; i < count; i++) {
        if (real == FP_F32)
            ((float *)dst)[i] = ((const float *)src)[i] * (float)factor;
        else
            ((double *)dst)[i] = ((const double *)src)[i] * (double)factor;
    }
}

/* Each window's taps, real or padded, times `factor`. In a gradient the forward windows count, along the inputs. */
static box tap_counts(worker *w, const span *spans, fp_divide which, int64_t factor, fp_type real) {
    const bool gradient = w->math->gradient;
    const box counts = new_box(w, dims_of(w, spans, gradient ? INPUTS : OUTPUTS), real);
    char *inner = take(w, volume(w, counts.dim, 0) * size_of(real));
    write_bits(size_of(real), counts.data, real_bits(real, (double)factor));
    for (int64_t a = w->rank - 1, block = 1; a >= 0; block *= counts.dim[a--].extent) {
        const fp_window *window = gradient ? &w->plan->axis[a].forward : spans[a].window;
        const span whole = {.window = window, .high = window->length};
        const int64_t first = gradient ? spans[a].low : spans[a].first;
        memcpy(inner, counts.data, block * size_of(real));
        for (int64_t o = 0; o < counts.dim[a].extent; o++) {
            const int64_t count = window->kind == FP_KEPT      ? 1
                                  : which == FP_BY_PADDED_TAPS ? padded_taps_of(window, first + o)
                                                               : taps_of(&whole, first + o).count;
            char *dst = counts.data + o * block * size_of(real);
            if (real == FP_F32)
                scale_block(FP_F32, dst, inner, block, count);
            else
                scale_block(FP_F64, dst, inner, block, count);
        }
    }
    return counts;
}

static map_kernel divider(const worker *w, fp_type result) {
    return w->kernels->maps[w->math->real == FP_F32 ? MAP_DIVIDE_F32 : MAP_DIVIDE_F64][result];
}

/* Integer lanes carry the bits of the result's half floats. */
static box fetch_shares(worker *w, const reduction *r, const span *spans) {
    const fp_math *math = w->math;
    operands given = {.in = {converted(w, input_box(w, FP_FIRST, spans, INPUTS), math->real)},
                      .number = (double)math->divisor};
    if (math->divide != FP_BY_CONSTANT) given.in[1] = tap_counts(w, spans, math->divide, math->divisor, math->real);
    box shares = new_box(w, given.in[0].dim, is_float(r->lanes) ? r->lanes : w->plan->operand[FP_RESULT].type);
    map_into(w, divider(w, shares.type), shares, given);
    shares.type = r->lanes;
    return shares;
}

/* Writes sum / divisor, rounded once. */
void write_quotient(worker *w, fp_type type, char *p, __int128 sum, int64_t divisor) {
    const bool small = sum == (int64_t)sum && sum != INT64_MIN;
    if (is_float(type)) {
        write_bits(size_of(type), p, real_bits(type, (small ? (double)(int64_t)sum : (double)sum) / (double)divisor));
        return;
    }
    __int128 quotient = divisor == 1 ? sum : small ? (int64_t)sum / divisor : sum / divisor;
    const __int128 rest = sum - quotient * divisor;
    if (rest) {
        const int away = (rest < 0) == (divisor < 0) ? 1 : -1;
        const __int128 excess = 2 * (rest < 0 ? -rest : rest) - (divisor < 0 ? -(__int128)divisor : divisor);
        switch (w->math->rounding) {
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
    return (int)ceil_div(8 * size_of(w->plan->operand[FP_FIRST].type), w->math->limb_bits);
}

/* One limb of each integer. The top one carries the sign. */
static box fetch_limb(worker *w, const reduction *r, const span *spans) {
    box b = fetch_valid(w, r, spans);
    const int limb = *(const int *)r->context, shift = limb * w->math->limb_bits;
    const bool keeps_sign = is_signed(b.type) && limb == limb_count(w) - 1;
    if (b.type == FP_U64) b.type = FP_I64;
    b = dense(w, converted(w, b, FP_I64));
    const box limbs = new_box(w, b.dim, FP_I64);
    /* Sign extension as (x ^ sign) - sign, which SSE2 can vectorise. */
    const uint64_t mask = ((uint64_t)1 << w->math->limb_bits) - 1, sign = keeps_sign ? mask / 2 + 1 : 0;
    for (int64_t i = 0, count = volume(w, b.dim, 0); i < count; i++)
        ((uint64_t *)limbs.data)[i] = ((read_bits(8, b.data + 8 * i) >> shift & mask) ^ sign) - sign;
    return limbs;
}

/* The divisors and the counts of real or valid taps, where they differ from window to window. */
static void find_divisors(worker *w, span *spans, operands *sums) {
    const fp_math *math = w->math;
    sums->number = (double)math->divisor;
    if (math->min_count) sums->in[2] = count_valid(w, spans);
    if (only_reducing(w)) return;
    if (math->zero_point) sums->in[2] = tap_counts(w, spans, FP_BY_REAL_TAPS, 1, math->real);
    if (math->divide == FP_BY_VALID_TAPS)
        sums->in[1] = sums->in[2];
    else if (math->divide != FP_BY_CONSTANT)
        sums->in[1] = tap_counts(w, spans, math->divide, math->divisor, math->real);
}

/* Integer sums too large for a float64's fraction. */
static void wide_sums(worker *w, span *spans, box out) {
    const fp_math *math = w->math;
    const int limbs = limb_count(w), size = size_of(out.type);
    const int64_t *sums[8];
    for (int limb = 0; limb < limbs; limb++) {
        const reduction r = {.op = OP_SUM, .lanes = FP_I64, .fetch = fetch_limb, .context = &limb};
        sums[limb] = (const int64_t *)dense(w, reduce(w, &r, spans, NULL)).data;
    }
    operands by = {0};
    find_divisors(w, spans, &by);
    if (only_reducing(w)) return;
    const int64_t *divisors = by.in[1].data ? (const int64_t *)dense(w, converted(w, by.in[1], FP_I64)).data : NULL;
    const int64_t *counts = by.in[2].data ? (const int64_t *)dense(w, converted(w, by.in[2], FP_I64)).data : NULL;
    const box results = new_box(w, out.dim, out.type);
    for (int64_t i = 0, count = volume(w, out.dim, 0); i < count; i++) {
        const int64_t divisor = divisors ? divisors[i] : math->divisor;
        __int128 sum = 0;
        for (int limb = limbs - 1; limb >= 0; limb--) sum = sum * ((int64_t)1 << math->limb_bits) + sums[limb][i];
        if (math->zero_point) sum += (__int128)math->zero_point * (divisor - counts[i]);
        if (math->min_count && counts[i] < math->min_count)
            write_bits(size, results.data + i * size, math->fill);
        else
            write_quotient(w, out.type, results.data + i * size, sum, divisor);
    }
    deliver(w, out, results);
}

/* 64-bit integers, which set the flag in the context unless their sums surely stay exact in a float64. */
static box fetch_small(worker *w, const reduction *r, const span *spans) {
    box b = dense(w, fetch_valid(w, r, spans));
    const uint64_t limit = (uint64_t)1 << w->math->small_bits, raise = is_signed(b.type) ? limit / 2 : 0;
    uint64_t seen = 0;
    for (int64_t i = 0, count = volume(w, b.dim, 0); i < count; i++) seen |= read_bits(8, b.data + 8 * i) + raise;
    *(bool *)r->context |= seen >= limit;
    b.type = FP_I64;
    return b;
}

/* Divides sums by what `sums` has beside them. */
static void deliver_quotients(worker *w, box out, operands sums) {
    const fp_math *math = w->math;
    const box result = divider(w, out.type) ? out : new_box(w, out.dim, math->real);
    const map_kernel divide = math->by_shift   ? w->kernels->maps[MAP_SHIFT][out.type]
                              : math->by_mulhi ? w->kernels->maps[MAP_DIVIDE_BYTES][out.type]
                                               : divider(w, result.type);
    if (map_into(w, divide, result, sums)) fail(w, FP_OVERFLOW, 0);
    deliver(w, out, result);
}

/* Returns false, with nothing written, if the integers turn out to need limbs. */
static bool vector_sums(worker *w, span *spans, box out) {
    const fp_math *math = w->math;
    const bool uniform = math->divide == FP_BY_CONSTANT && !math->min_count && !math->zero_point;
    const bool undivided = uniform && math->divisor == 1,
               direct = (uniform || math->by_own_count) && is_float(math->lanes);
    bool too_large = false;
    const reduction r = {.op = OP_SUM,
                         .lanes = math->lanes,
                         .fetch = math->limb_bits ? fetch_small : fetch_valid,
                         .context = &too_large,
                         .divisor = undivided ? 0 : (double)math->divisor};
    operands sums = {.in = {reduce(w, &r, spans, direct ? &out : NULL)}};
    if (too_large) return false;
    if (sums.in[0].data == out.data) return true;
    find_divisors(w, spans, &sums);
    if (only_reducing(w)) return true;
    if (undivided && is_float(r.lanes))
        deliver(w, out, sums.in[0]);
    else
        deliver_quotients(w, out, sums);
    return true;
}

/* For a reduction whose results need no more arithmetic. */
static void reduce_into(worker *w, span *spans, box out, reduction r) {
    if (!is_float(r.lanes)) out.type = r.lanes;
    const box results = reduce(w, &r, spans, &out);
    if (!only_reducing(w)) deliver(w, out, results);
}

void sum_tile(worker *w, span *spans) {
    const fp_math *math = w->math;
    const box out = operand_box(w, FP_RESULT, spans, OUTPUTS);
    const bool may_be_small = math->small_bits && w->call->phase == FP_WHOLE_TILES;
    if (math->divides_first)
        reduce_into(w, spans, out, (reduction){.op = OP_SUM, .lanes = math->lanes, .fetch = fetch_shares});
    else if (math->by_pairs)
        reduce_into(w, spans, out, (reduction){.op = OP_MEAN, .lanes = math->lanes, .fetch = fetch_valid});
    else if ((math->limb_bits && !may_be_small) || !vector_sums(w, spans, out))
        wide_sums(w, spans, out);
    if (math->clamp && !only_reducing(w))
        map_into(w, w->kernels->maps[MAP_CLAMP][out.type], out, (operands){.in = {out}});
}
