/* Tiles of response normalisation, and of its gradient. */
#include "engine/ops.h"

static void finish(worker *w, map_name name, box out, operands given) {
    const box results = results_for(w, out, w->numerics->acc);
    map_into(w, w->kernels->maps[name][results.type], results, given);
    deliver(w, out, results);
}

void response_tile(worker *w, slice *slices) {
    const fp_type acc = w->numerics->acc;
    const box sums = sums_of_squares(w, FP_FIRST, slices, acc);
    finish(w, MAP_RESPOND, operand_box(w, FP_RESULT, slices, OUTPUTS),
           (operands){.in = {float_input(w, FP_FIRST, slices, OUTPUTS, acc), sums}});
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
    const box sums = sums_of_squares(w, FP_SECOND, around, acc), x = float_input(w, FP_SECOND, around, OUTPUTS, acc);
    const box direct =
        mapped(w, MAP_RESPOND, acc, (operands){.in = {float_input(w, FP_FIRST, around, OUTPUTS, acc), sums}});
    held shares = {mapped(w, MAP_RESPONSE_SHARE, acc, (operands){.in = {direct, x, sums}}), around};
    const box shared =
        reduce(w, &(reduction){.op = OP_SUM, .acc = acc, .fetch = fetch_held, .context = &shares}, slices, NULL);
    const operands given = {.in = {part_of(w, (held){direct, around}, slices, OUTPUTS),
                                   part_of(w, (held){x, around}, slices, OUTPUTS), shared},
                            .number = 2 * w->plan->reduction.power * w->plan->reduction.scale};
    finish(w, MAP_RESPONSE_GRADIENT, operand_box(w, FP_RESULT, slices, OUTPUTS), given);
}
