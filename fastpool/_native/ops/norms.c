/* Tiles of Lp pooling and response normalisation, and of their gradients. */
#include "engine/ops.h"

#define MIN_VECTOR_POWER 0x1p-6 /* below it, the root magnifies a sum's error past the bound */

static box float_input(worker *w, fp_slot slot, const slice *slices, side which) {
    return converted(w, input_box(w, slot, slices, which), w->numerics->acc);
}

/* Where results in the accumulator's type go, before they are delivered to `out`. */
static box in_accumulator(worker *w, box out) {
    return out.type == (format)w->numerics->acc ? out : new_box(w, out.dim, w->numerics->acc);
}

static void finish(worker *w, map_name name, box out, operands given) {
    const box results = in_accumulator(w, out);
    map_into(w, w->kernels->maps[name][results.type], results, given);
    deliver(w, out, results);
}

static box fetch_squares(worker *w, const reduction *r, const slice *slices) {
    box x = float_input(w, *(const fp_slot *)r->context, slices, INPUTS);
    assert(x.in_place || w->plan->summary.copies);
    return x.type = squares_of(r->acc), x;
}

static box sums_of_squares(worker *w, fp_slot slot, slice *slices) {
    return reduce(w, &(reduction){.op = OP_SUM, .acc = w->numerics->acc, .fetch = fetch_squares, .context = &slot},
                  slices, NULL);
}

/* The powers of magnitudes, which set the flag in the context if one of them is unsafe. */
static box fetch_powers(worker *w, const reduction *r, const slice *slices) {
    const box x = float_input(w, FP_FIRST, slices, INPUTS), powers = new_box(w, x.dim, r->acc);
    const bool largest = r->op == OP_MAX;
    const operands given = {.in = {x}, .number = largest ? 1 : w->plan->reduction.power};
    *(bool *)r->context |= map_into(w, w->kernels->maps[MAP_RAISE][r->acc], powers, given) && given.number != 1;
    return powers;
}

static long double element_of(const worker *w, box b, const int64_t *at) {
    const int size = size_of(b.type);
    uint64_t bits = read_bits(size, address(b, at, w->rank));
    if (b.swapped) bits = __builtin_bswap64(bits) >> (64 - 8 * size);
    return is_half(b.type) ? half_value(b.type, bits) : read_float(b.type, &bits);
}

/* Scaled by the largest magnitude, so that only the result itself can overflow. */
static long double careful_norm(worker *w, const slice *slices, const int64_t *output) {
    const box taps = window_of(w, operand_box(w, FP_FIRST, slices, INPUTS), slices, output);
    int64_t *at = origin(w);
    long double largest = 0, sum = 0, lost = 0;
    do {
        const long double magnitude = fabsl(element_of(w, taps, at));
        if (magnitude > largest || isnan(magnitude)) largest = magnitude;
    } while (advance(at, taps.dim, w->rank));
    if (largest == 0 || !isfinite(largest)) return largest;
    do { /* Kahan's summation */
        const long double term = powl(fabsl(element_of(w, taps, at)) / largest, w->plan->reduction.power) - lost,
                          next = sum + term;
        lost = next - sum - term, sum = next;
    } while (advance(at, taps.dim, w->rank));
    return largest * powl(sum, 1 / (long double)w->plan->reduction.power);
}

/* The sum over the windows that hold x of gradient * sign(x) * (|x| / norm) ** (p - 1). */
static long double careful_gradient(worker *w, const slice *slices, const int64_t *output) {
    const long double x = element_of(w, operand_box(w, FP_THIRD, slices, OUTPUTS), output);
    const box gradients = window_of(w, operand_box(w, FP_FIRST, slices, INPUTS), slices, output);
    const box norms = window_of(w, operand_box(w, FP_SECOND, slices, INPUTS), slices, output);
    if (x == 0 || !volume(w, norms.dim, 0)) return 0;
    int64_t *at = origin(w);
    long double sum = 0;
    do
        sum += element_of(w, gradients, at) *
               powl(fabsl(x) / element_of(w, norms, at), (long double)w->plan->reduction.power - 1);
    while (advance(at, norms.dim, w->rank));
    return x < 0 ? -sum : sum;
}

/* Whether a sum of powers overflowed, or is so small that a term which underflowed could matter. */
static bool is_unsafe_sum(const worker *w, box sums, const int64_t *at) {
    const double sum = read_float(sums.type, address(sums, at, w->rank));
    return isinf(sum) || sum < MIN_SAFE_SUM(sums.type);
}

/* Redoes results slowly, one at a time: those with unsafe sums, or all if no sums are given. */
static void redo(worker *w, const slice *slices, box results, const box *sums,
                 long double (*one)(worker *, const slice *, const int64_t *)) {
    int64_t *at = origin(w);
    const scratch_mark mark = w->scratch;
    do {
        if (sums && !is_unsafe_sum(w, *sums, at)) continue;
        ran(w, ID_careful_norm);
        write_bits(size_of(results.type), address(results, at, w->rank),
                   float_bits(results.type, (double)one(w, slices, at)));
        w->scratch = mark;
    } while (advance(at, results.dim, w->rank));
}

/* Returns whether one of the sums is unsafe. */
static bool take_roots(worker *w, box results, box sums) {
    const double p = w->plan->reduction.power;
    const operands given = {.in = {sums}, .number = isinf(p) ? 1 : 1 / p};
    return map_into(w, w->kernels->maps[MAP_ROOT][results.type], results, given);
}

/* Squares are summed as they are loaded, unchecked. Only a sum that is unsafe, as that of zeros is, makes it worth
 * finding out whether one of the powers was. */
void norm_tile(worker *w, slice *slices) {
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS), results = in_accumulator(w, out);
    if (w->plan->reduction.power < MIN_VECTOR_POWER) {
        redo(w, slices, results, NULL, careful_norm);
    } else if (w->plan->reduction.power != 2 || take_roots(w, results, sums_of_squares(w, FP_FIRST, slices))) {
        bool unsafe = false;
        const reduction r = {.op = w->numerics->op, .acc = results.type, .fetch = fetch_powers, .context = &unsafe};
        const box sums = reduce(w, &r, slices, NULL);
        if (take_roots(w, results, sums) && unsafe) redo(w, slices, results, &sums, careful_norm);
    }
    deliver(w, out, results);
}

static box fetch_weighted(worker *w, const reduction *r, const slice *slices) {
    const operands given = {.in = {float_input(w, FP_FIRST, slices, INPUTS), float_input(w, FP_SECOND, slices, INPUTS)},
                            .number = 1 - w->plan->reduction.power};
    const box weighted = new_box(w, given.in[0].dim, r->acc);
    *(bool *)r->context |= map_into(w, w->kernels->maps[MAP_WEIGH][r->acc], weighted, given);
    return weighted;
}

/* The same sum as careful_gradient's, with the power of x taken out of it. */
void norm_gradient_tile(worker *w, slice *slices) {
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS);
    bool unsafe = false;
    const reduction r = {.op = OP_SUM, .acc = w->numerics->acc, .fetch = fetch_weighted, .context = &unsafe};
    const operands given = {.in = {reduce(w, &r, slices, NULL), float_input(w, FP_THIRD, slices, OUTPUTS)},
                            .number = w->plan->reduction.power - 1};
    const box results = in_accumulator(w, out);
    if (map_into(w, w->kernels->maps[MAP_WEIGH][r.acc], results, given) || unsafe) {
        if (r.acc == FP_F32) fail(w, FP_NEEDS_FLOAT64, 0);
        redo(w, slices, results, NULL, careful_gradient);
    }
    deliver(w, out, results);
}

void response_tile(worker *w, slice *slices) {
    const box sums = sums_of_squares(w, FP_FIRST, slices);
    finish(w, MAP_RESPOND, operand_box(w, FP_RESULT, slices, OUTPUTS),
           (operands){.in = {float_input(w, FP_FIRST, slices, OUTPUTS), sums}});
}

/* A box over the outputs of `slices`. */
typedef struct {
    box whole;
    const slice *slices;
} held;

static box part_of(worker *w, held h, const slice *slices, side which) {
    dim *dims = dims_of(w, slices, which);
    FOR_AXES (a, w) {
        dims[a].step = h.whole.dim[a].step;
        h.whole.data += ((which == INPUTS ? slices[a].low : slices[a].first) - h.slices[a].first) * dims[a].step;
    }
    h.whole.dim = dims;
    return h.whole;
}

static box fetch_held(worker *w, const reduction *r, const slice *slices) {
    return part_of(w, *(const held *)r->context, slices, INPUTS);
}

/* With base = bias + scale * sum and direct = gradient * base ** power, the result is direct, plus
 * 2 * power * scale * x times the sum of direct * x / base over the windows that hold x. */
void response_gradient_tile(worker *w, slice *slices) {
    const fp_type acc = w->numerics->acc;
    slice *around = TAKE(w, slice, w->rank);
    FOR_AXES (a, w) {
        around[a] = (slice){.window = &w->plan->axis[a].forward};
        aim(&around[a], slices[a].low, slices[a].high - slices[a].low);
    }
    const box sums = sums_of_squares(w, FP_SECOND, around), x = float_input(w, FP_SECOND, around, OUTPUTS);
    const box direct = mapped(w, MAP_RESPOND, acc, (operands){.in = {float_input(w, FP_FIRST, around, OUTPUTS), sums}});
    held shares = {mapped(w, MAP_RESPONSE_SHARE, acc, (operands){.in = {direct, x, sums}}), around};
    const box shared =
        reduce(w, &(reduction){.op = OP_SUM, .acc = acc, .fetch = fetch_held, .context = &shares}, slices, NULL);
    const operands given = {.in = {part_of(w, (held){direct, around}, slices, OUTPUTS),
                                   part_of(w, (held){x, around}, slices, OUTPUTS), shared},
                            .number = 2 * w->plan->reduction.power * w->plan->reduction.scale};
    finish(w, MAP_RESPONSE_GRADIENT, operand_box(w, FP_RESULT, slices, OUTPUTS), given);
}
