/* Response normalisation and its gradient, one result at a time, for any data and any parameters. */
#include "engine/careful.h"

/* bias + scale * the sum of a window's squares, and that to the response's power. */
typedef struct {
    wide base, factor;
} window_base;

static wide difference(wide a, wide b) { return wide_sum(a, (wide){-b.fraction, b.exponent}); }

static window_base base_of(worker *w, const slice *slices, const int64_t *output) {
    const fp_response *const response = &asked_of(w)->response;
    const power_sum sum = sum_of_powers(w, slices, output, 2);
    const wide largest = wide_of(sum.largest);
    const wide squares = wide_product(wide_product(largest, largest), wide_of(sum.ratios));
    const wide bias = wide_of(response->bias);
    const wide added = wide_product(wide_of(response->scale), squares);
    const wide base = wide_sum(bias, added);
    const wide factor = wide_power(base, response->power);

    /* A high power would magnify what that sum lost by rounding. */
    const wide lost = difference(added, difference(base, bias));
    const real correction = exp((real)response->power * narrowed(wide_quotient(lost, base)));
    return (window_base){base, isnormal(correction) ? wide_product(factor, wide_of(correction)) : factor};
}

static wide own_element(worker *w, fp_input input, const slice *slices, const int64_t *output) {
    return wide_of(element_of(w, operand_box(w, input, slices, OUTPUTS), output));
}

static double careful_response(worker *w, const slice *slices, const int64_t *output, void *context) {
    (void)context;
    const wide factor = base_of(w, slices, output).factor;
    return narrowed(wide_product(own_element(w, FP_DATA, slices, output), factor));
}

void redo_responses(worker *w, const slice *slices, box results, const double *wanted) {
    redo_carefully(w, slices, results, wanted, careful_response, NULL);
}

/* What a forward window gives to the gradient: see responses.c. */
typedef struct {
    wide direct, share;
} window_terms;

/* The forward windows around a tile. Each one's terms are worked out when a result first needs them. */
typedef struct {
    const slice *slices;
    box known; /* a byte for each */
    window_terms *terms;
} windows_around;

static window_terms terms_of(worker *w, const windows_around *around, const int64_t *window) {
    char *const known = address(around->known, window, w->rank);
    window_terms *const terms = &around->terms[known - around->known.data];
    spend(w, CAREFUL_TAP / 4);
    if (*known) return *terms;

    const scratch_mark mark = w->scratch;
    const fp_response *const response = &asked_of(w)->response;
    const window_base own = base_of(w, around->slices, window);
    const wide gradient = own_element(w, FP_GRADIENT, around->slices, window);
    const wide x = own_element(w, FP_DATA, around->slices, window);
    const wide number = wide_product(wide_of(2 * (real)response->power), wide_of(response->scale));
    terms->direct = wide_product(gradient, own.factor);
    terms->share = wide_product(terms->direct, wide_product(x, wide_quotient(number, own.base)));
    *known = true;
    w->scratch = mark;
    return *terms;
}

static double careful_response_gradient(worker *w, const slice *slices, const int64_t *output, void *context) {
    const windows_around *const around = context;
    int64_t *const window = origin(w);
    FOR_AXES (a, w) window[a] = slices[a].first + output[a] - slices[a].low;
    const wide direct = terms_of(w, around, window).direct;

    dim *const holders = TAKE(w, dim, w->rank);
    int64_t *const first = origin(w);
    FOR_AXES (a, w) {
        const taps t = taps_of(&slices[a], slices[a].first + output[a]);
        first[a] = t.first - slices[a].low;
        holders[a].extent = t.count;
    }
    int64_t *const at = origin(w);
    wide shared = wide_of(0);
    do {
        FOR_AXES (a, w) window[a] = first[a] + at[a];
        shared = wide_sum(shared, terms_of(w, around, window).share);
    } while (!isnan(shared.fraction) && advance(at, holders, w->rank));
    return narrowed(wide_sum(direct, wide_product(own_element(w, FP_DATA, slices, output), shared)));
}

void redo_response_gradients(worker *w, const slice *slices, box results, const double *wanted) {
    const dim *const extents = dims_of(w, slices, INPUTS);
    const int64_t count = volume(w, extents, 0);
    windows_around around = {windows_holding(w, slices), new_box(w, extents, FP_U8), TAKE(w, window_terms, count)};
    memset(around.known.data, 0, count);
    redo_carefully(w, slices, results, wanted, careful_response_gradient, &around);
}
