/* Tiles of Lp pooling and response normalisation, and of their gradients. */
#include "engine.h"

static box real_input(worker *w, fp_slot slot, const span *spans, side which) {
    return converted(w, input_box(w, slot, spans, which), w->math->lanes);
}

/* Where results in the lanes' type go, before they are delivered to `out`. */
static box in_lanes(worker *w, box out) {
    return out.type == w->math->lanes ? out : new_box(w, out.dim, w->math->lanes);
}

static void finish(worker *w, map_name name, box out, operands given) {
    const box results = in_lanes(w, out);
    map_into(w, w->kernels->maps[name][results.type], results, given);
    deliver(w, out, results);
}

static box fetch_squares(worker *w, const reduction *r, const span *spans) {
    box x = real_input(w, *(const fp_slot *)r->context, spans, INPUTS);
    x.type = r->lanes == FP_F32 ? FP_F32_SQUARED : FP_F64_SQUARED;
    return x;
}

static box sums_of_squares(worker *w, fp_slot slot, span *spans) {
    return reduce(w, &(reduction){.op = OP_SUM, .lanes = w->math->lanes, .fetch = fetch_squares, .context = &slot},
                  spans, NULL);
}

/* The powers of magnitudes, which set the flag in the context if one of them is unsafe. */
static box fetch_powers(worker *w, const reduction *r, const span *spans) {
    const box x = real_input(w, FP_FIRST, spans, INPUTS), powers = new_box(w, x.dim, r->lanes);
    const bool largest = r->op == OP_MAX;
    const operands given = {.in = {x}, .number = largest ? 1 : w->math->power};
    *(bool *)r->context |= map_into(w, w->kernels->maps[MAP_RAISE][r->lanes], powers, given) && given.number != 1;
    return powers;
}

static long double element_of(const worker *w, box b, const int64_t *at) {
    const int size = size_of(b.type);
    uint64_t bits = read_bits(size, address(b, at, w->rank));
    if (b.swapped) bits = __builtin_bswap64(bits) >> (64 - 8 * size);
    return is_half(b.type) ? half_value(b.type, bits) : read_real(b.type, &bits);
}

/* Scaled by the largest magnitude, so that only the result itself can overflow. */
static long double careful_norm(worker *w, const span *spans, const int64_t *output) {
    const box taps = window_of(w, operand_box(w, FP_FIRST, spans, INPUTS), spans, output);
    int64_t *at = origin(w);
    long double largest = 0, sum = 0, lost = 0;
    do {
        const long double magnitude = fabsl(element_of(w, taps, at));
        if (magnitude > largest || isnan(magnitude)) largest = magnitude;
    } while (advance(at, taps.dim, w->rank));
    if (largest == 0 || !isfinite(largest)) return largest;
    do { /* Kahan's summation */
        const long double term = powl(fabsl(element_of(w, taps, at)) / largest, w->math->power) - lost,
                          next = sum + term;
        lost = next - sum - term, sum = next;
    } while (advance(at, taps.dim, w->rank));
    return largest * powl(sum, 1 / (long double)w->math->power);
}

/* The sum over the windows that hold x of gradient * sign(x) * (|x| / norm) ** (p - 1). */
static long double careful_gradient(worker *w, const span *spans, const int64_t *output) {
    const long double x = element_of(w, operand_box(w, FP_THIRD, spans, OUTPUTS), output);
    const box gradients = window_of(w, operand_box(w, FP_FIRST, spans, INPUTS), spans, output);
    const box norms = window_of(w, operand_box(w, FP_SECOND, spans, INPUTS), spans, output);
    if (x == 0 || !volume(w, norms.dim, 0)) return 0;
    int64_t *at = origin(w);
    long double sum = 0;
    do sum += element_of(w, gradients, at) * powl(fabsl(x) / element_of(w, norms, at), (long double)w->math->power - 1);
    while (advance(at, norms.dim, w->rank));
    return x < 0 ? -sum : sum;
}

/* Whether a sum of powers overflowed, or is so small that a term which underflowed could matter. */
static bool is_unsafe_sum(const worker *w, box sums, const int64_t *at) {
    const double sum = read_real(sums.type, address(sums, at, w->rank));
    return isinf(sum) || sum < LEAST_SAFE_SUM(sums.type);
}

/* Redoes results slowly, one at a time: those with unsafe sums, or all if no sums are given. */
static void redo(worker *w, const span *spans, box results, const box *sums,
                 long double (*one)(worker *, const span *, const int64_t *)) {
    int64_t *at = origin(w);
    const scratch_mark mark = w->scratch;
    do {
        if (sums && !is_unsafe_sum(w, *sums, at)) continue;
        write_bits(size_of(results.type), address(results, at, w->rank),
                   real_bits(results.type, (double)one(w, spans, at)));
        w->scratch = mark;
    } while (advance(at, results.dim, w->rank));
}

/* Returns whether one of the sums is unsafe. */
static bool take_roots(worker *w, box results, box sums) {
    const double p = w->math->power;
    const operands given = {.in = {sums}, .number = isinf(p) ? 1 : 1 / p};
    return map_into(w, w->kernels->maps[MAP_ROOT][results.type], results, given);
}

/* Squares are summed as they are loaded, unchecked. Only a sum that is unsafe, as that of zeros is, makes it worth
 * finding out whether one of the powers was. */
void norm_tile(worker *w, span *spans) {
    const box out = operand_box(w, FP_RESULT, spans, OUTPUTS), results = in_lanes(w, out);
    if (w->math->one_by_one) {
        redo(w, spans, results, NULL, careful_norm);
    } else if (w->math->power != 2 || take_roots(w, results, sums_of_squares(w, FP_FIRST, spans))) {
        bool unsafe = false;
        const reduction r = {.op = isinf(w->math->power) ? OP_MAX : OP_SUM,
                             .lanes = results.type,
                             .fetch = fetch_powers,
                             .context = &unsafe};
        const box sums = reduce(w, &r, spans, NULL);
        if (take_roots(w, results, sums) && unsafe) redo(w, spans, results, &sums, careful_norm);
    }
    deliver(w, out, results);
}

static box fetch_weighted(worker *w, const reduction *r, const span *spans) {
    const operands given = {.in = {real_input(w, FP_FIRST, spans, INPUTS), real_input(w, FP_SECOND, spans, INPUTS)},
                            .number = 1 - w->math->power};
    const box weighted = new_box(w, given.in[0].dim, r->lanes);
    *(bool *)r->context |= map_into(w, w->kernels->maps[MAP_WEIGH][r->lanes], weighted, given);
    return weighted;
}

/* The same sum as careful_gradient's, with the power of x taken out of it. */
void norm_gradient_tile(worker *w, span *spans) {
    const box out = operand_box(w, FP_RESULT, spans, OUTPUTS);
    bool unsafe = false;
    const reduction r = {.op = OP_SUM, .lanes = w->math->lanes, .fetch = fetch_weighted, .context = &unsafe};
    const operands given = {.in = {reduce(w, &r, spans, NULL), real_input(w, FP_THIRD, spans, OUTPUTS)},
                            .number = w->math->power - 1};
    const box results = in_lanes(w, out);
    if (map_into(w, w->kernels->maps[MAP_WEIGH][r.lanes], results, given) || unsafe) {
        if (r.lanes == FP_F32) fail(w, FP_OVERFLOW, 0); /* the norms may be at fault, so the caller starts again */
        redo(w, spans, results, NULL, careful_gradient);
    }
    deliver(w, out, results);
}

void response_tile(worker *w, span *spans) {
    const box sums = sums_of_squares(w, FP_FIRST, spans);
    finish(w, MAP_RESPOND, operand_box(w, FP_RESULT, spans, OUTPUTS),
           (operands){.in = {real_input(w, FP_FIRST, spans, OUTPUTS), sums}});
}

/* A box over the outputs of `spans`. */
typedef struct {
    box whole;
    const span *spans;
} held;

static box part_of(worker *w, held h, const span *spans, side which) {
    dim *dims = dims_of(w, spans, which);
    FOR_AXES (a, w) {
        dims[a].step = h.whole.dim[a].step;
        h.whole.data += ((which == INPUTS ? spans[a].low : spans[a].first) - h.spans[a].first) * dims[a].step;
    }
    h.whole.dim = dims;
    return h.whole;
}

static box fetch_held(worker *w, const reduction *r, const span *spans) {
    return part_of(w, *(const held *)r->context, spans, INPUTS);
}

/* With base = bias + scale * sum and direct = gradient * base ** power, the result is direct, plus
 * 2 * power * scale * x times the sum of direct * x / base over the windows that hold x. */
void response_gradient_tile(worker *w, span *spans) {
    const fp_type lanes = w->math->lanes;
    span *around = TAKE(w, span, w->rank);
    FOR_AXES (a, w) {
        around[a] = (span){.window = &w->plan->axis[a].forward};
        aim(&around[a], spans[a].low, spans[a].high - spans[a].low);
    }
    const box sums = sums_of_squares(w, FP_SECOND, around), x = real_input(w, FP_SECOND, around, OUTPUTS);
    const box direct =
        mapped(w, MAP_RESPOND, lanes, (operands){.in = {real_input(w, FP_FIRST, around, OUTPUTS), sums}});
    held shares = {mapped(w, MAP_RESPONSE_SHARE, lanes, (operands){.in = {direct, x, sums}}), around};
    const box shared =
        reduce(w, &(reduction){.op = OP_SUM, .lanes = lanes, .fetch = fetch_held, .context = &shares}, spans, NULL);
    const operands given = {.in = {part_of(w, (held){direct, around}, spans, OUTPUTS),
                                   part_of(w, (held){x, around}, spans, OUTPUTS), shared},
                            .number = 2 * w->math->power * w->math->scale};
    finish(w, MAP_RESPONSE_GRADIENT, operand_box(w, FP_RESULT, spans, OUTPUTS), given);
}
