/* Response normalisation, and its gradient. */
#include "engine/operators.h"

static box respond(worker *w, map_name name, box results, operands given) {
    given.settings.response = asked_of(w)->response;
    map_into(w, w->kernels->maps[name][results.type], results, given);
    return results;
}

static reduced finish(worker *w, const slice *slices, map_name name, operands given) {
    const box out = result_box(w, slices);
    deliver(w, out, respond(w, name, results_for(w, out, w->plan->state.acc), given));
    return delivered;
}

static reduced compute_responses(worker *w, slice *slices) {
    const fp_type acc = w->plan->state.acc;
    const box sums = sums_of_squares(w, slices, acc);
    const box x = float_input(w, FP_DATA, slices, OUTPUTS, acc);
    return finish(w, slices, MAP_RESPOND, (operands){.in = {x, sums}});
}

static state choose_responses(output_plan *o, const call_facts *f) {
    (void)o;
    return power_state(f, f->data == FP_F64 ? FP_F64 : FP_F32, true, compute_responses);
}

STATISTIC(response_norm, .choose = choose_responses);

/* A box over the outputs of `slices`. */
typedef struct {
    box whole;
    const slice *slices;
} held;

static box part_of(worker *w, held h, const slice *slices, side which) {
    box part = h.whole;
    dim *const dims = dims_of(w, slices, which);
    FOR_AXES (a, w) {
        const int64_t first = which == INPUTS ? slices[a].low : slices[a].first;
        dims[a].step = h.whole.dim[a].step;
        part.data += (first - h.slices[a].first) * dims[a].step;
    }
    part.dim = dims;
    return part;
}

static box fetch_held(worker *w, const reduction *r, const slice *slices) {
    return part_of(w, *(const held *)r->context, slices, INPUTS);
}

/* With base = bias + scale * sum and direct = gradient * base ** power, the result is direct, plus
 * 2 * power * scale * x times the sum of direct * x / base over the windows that hold x. */
static reduced compute_gradients(worker *w, slice *slices) {
    const fp_type acc = w->plan->state.acc;
    slice *const around = TAKE(w, slice, w->rank); /* the forward windows that hold the tile's elements */
    FOR_AXES (a, w) {
        around[a] = (slice){.window = &w->plan->axis[a].forward};
        aim(&around[a], slices[a].low, slices[a].high - slices[a].low);
    }
    const box sums = sums_of_squares(w, around, acc);
    const box x = float_input(w, FP_DATA, around, OUTPUTS, acc);
    const box gradients = float_input(w, FP_GRADIENT, around, OUTPUTS, acc);
    const box direct = respond(w, MAP_RESPOND, new_box(w, x.dim, acc), (operands){.in = {gradients, sums}});
    const box shares = respond(w, MAP_RESPONSE_SHARE, new_box(w, x.dim, acc), (operands){.in = {direct, x, sums}});

    const reduction r = {VALUES, OP_SUM, acc, fetch_held, .context = &(held){shares, around}};
    const box shared = reduce(w, &r, slices, &anywhere);
    const box own_direct = part_of(w, (held){direct, around}, slices, OUTPUTS);
    const box own_x = part_of(w, (held){x, around}, slices, OUTPUTS);
    const fp_response *const response = &asked_of(w)->response;
    const operands given = {.in = {own_direct, own_x, shared}, .number = 2 * response->power * response->scale};
    return finish(w, slices, MAP_RESPONSE_GRADIENT, given);
}

static state choose_gradients(output_plan *o, const call_facts *f) {
    (void)o;
    const bool is_wide = f->data == FP_F64 || type_of_input(f, FP_DATA) == FP_F64;
    return power_state(f, is_wide ? FP_F64 : FP_F32, false, compute_gradients);
}

STATISTIC(response_norm_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_gradients);
