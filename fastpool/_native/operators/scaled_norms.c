/* Lp norms and their gradient in float64, where powers leave its range. Windows are taken in rounds, from the largest
 * down, and each round scales the data so that its own windows' powers are safe. Rounds end once they have cost as much
 * as the careful way would for what is left. */
#include <float.h>

#include "engine/operators.h"

#define POWER_BITS 300 /* the powers that count in a round lie within 2**300 of 1, so their logarithms stay precise */
#define ROUND_WORK 16  /* for each input of a round, beside CAREFUL_TAP */
#define LARGEST_POWER 1e9           /* beyond it, the rounding of the scale would be magnified past all use */
#define LARGEST_GRADIENT 0x1p600    /* and its reciprocal the least, that a round can weigh */
#define LARGEST_FOR_SMALL_P 0x1p200 /* a norm beside which no input underflows; below p = 2 that would matter */

typedef struct {
    double top, bottom; /* a round takes the windows whose size is above the bottom, up to the top */
    double boost;       /* the top is scaled to this */
    double next;        /* the largest size below */
    bool extreme;       /* some gradient is too large or too small to weigh */
} round_of_norms;

static round_of_norms round_from(double top, double power) {
    const double boost = exp2(POWER_BITS / fmax(power, 1));
    return (round_of_norms){top, fmin(top / boost / boost, nextafter(top, 0)), boost, 0, false};
}

static const double *doubles_of(worker *w, box b) {
    b = converted(w, b, FP_F64);
    return (const double *)((uintptr_t)b.data % sizeof(double) ? gathered(w, b) : contiguous(w, b, 0)).data;
}

/* An input, scaled for a round. Magnitudes above the top belong to other rounds' windows. Those below `least` would
 * only be slow. */
static box scaled_input(worker *w, fp_input input, const slice *slices, side which, round_of_norms round,
                        double least) {
    const double *restrict x = doubles_of(w, input_box(w, input, slices, which));
    const box scaled = new_box(w, dims_of(w, slices, which), FP_F64);
    double *restrict to = (double *)scaled.data;
    const double before = round.top <= LARGEST_FOR_SMALL_P ? round.boost : 1;
    const double after = round.boost / before;
    least *= round.top;
    const int64_t count = volume(w, scaled.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const double held = fabs(x[i]) > round.top ? round.top : fabs(x[i]);
        to[i] = copysign((held < least ? 0 : held) * before / round.top * after, x[i]);
    }
    return scaled;
}

static box fetch_magnitudes(worker *w, const reduction *r, const slice *slices) {
    return mapped(w, MAP_RAISE, r->acc,
                  (operands){.in = {float_input(w, FP_DATA, slices, INPUTS, r->acc)}, .number = 1});
}

static box fetch_scaled_powers(worker *w, const reduction *r, const slice *slices) {
    const double p = asked_of(w)->norm_type;
    const box scaled =
        scaled_input(w, FP_DATA, slices, INPUTS, *(round_of_norms *)r->context, exp2(-3 * POWER_BITS / fmax(p, 1)));
    return mapped(w, MAP_RAISE, FP_F64, (operands){.in = {scaled}, .number = p});
}

static bool is_worth_a_round(worker *w, const slice *slices, int rounds, int64_t results) {
    if (asked_of(w)->norm_type > LARGEST_POWER) return false;
    const double taps = window_taps(slices, w->plan->pooled);
    return (rounds + 1.0) * ROUND_WORK * volume(w, dims_of(w, slices, INPUTS), 0) < CAREFUL_TAP * taps * results;
}

/* Replaces the unsafe results, which have no gaps. A window's size is its largest magnitude, which is also its norm if
 * that is 0 or infinite. */
void rescale_norms(worker *w, slice *slices, box results, const bool *unsafe) {
    const double p = asked_of(w)->norm_type;
    const reduction largest = {.op = OP_MAX, .acc = FP_F64, .fetch = fetch_magnitudes};
    const int64_t count = volume(w, results.dim, 0);
    double *const norms = (double *)results.data;
    double *const left = (double *)gathered(w, reduce(w, &largest, slices, &anywhere)).data;
    for (int64_t i = 0; i < count; i++) {
        norms[i] = unsafe[i] ? left[i] : norms[i];
        left[i] = unsafe[i] && left[i] < INFINITY ? left[i] : 0;
    }
    const scratch_mark mark = w->scratch;
    for (int rounds = 0;; rounds++) {
        double top = 0;
        int64_t waiting = 0;
        for (int64_t i = 0; i < count; i++) {
            top = left[i] > top ? left[i] : top;
            waiting += left[i] > 0;
        }
        if (!is_worth_a_round(w, slices, rounds, waiting)) break;
        round_of_norms round = round_from(top, p);
        const reduction r = {.op = OP_SUM, .acc = FP_F64, .fetch = fetch_scaled_powers, .context = &round};
        const double *roots = doubles_of(
            w, mapped(w, MAP_ROOT, FP_F64, (operands){.in = {reduce(w, &r, slices, &anywhere)}, .number = 1 / p}));
        for (int64_t i = 0; i < count; i++) {
            if (left[i] > round.bottom) {
                norms[i] = roots[i] / round.boost * top;
                left[i] = 0;
            }
        }
        ran(w, ID_scaled_norm);
        w->scratch = mark;
    }
    redo_carefully(w, slices, results, left, careful_norm);
}

/* The gradients, weighed for a round. A window's size is its norm. Those of other rounds weigh nothing, and a NaN
 * belongs to every round. */
static box fetch_scaled_weights(worker *w, const reduction *r, const slice *slices) {
    round_of_norms *round = r->context;
    const box gradients = float_input(w, FP_GRADIENT, slices, INPUTS, FP_F64);
    const box scaled = new_box(w, gradients.dim, FP_F64);
    const double *norms = doubles_of(w, input_box(w, FP_NORMS, slices, INPUTS));
    const double *g = doubles_of(w, gradients);
    const round_of_norms own = *round;
    double next = own.next;
    bool extreme = false;
    const int64_t count = volume(w, scaled.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        ((double *)scaled.data)[i] = norms[i] > own.top || norms[i] <= own.bottom ? 0 : norms[i] / own.top * own.boost;
        next = norms[i] <= own.bottom && norms[i] > next ? norms[i] : next;
        extreme |= (fabs(g[i]) > LARGEST_GRADIENT) | ((g[i] != 0) & (fabs(g[i]) < 1 / LARGEST_GRADIENT));
    }
    round->next = next;
    round->extreme |= extreme;
    if (isinf(own.top)) return scaled;
    return mapped(w, MAP_WEIGH, FP_F64, (operands){.in = {gradients, scaled}, .number = 1 - asked_of(w)->norm_type});
}

/* A tile's gradient, in rounds. The first only finds the largest norm. An input's power is applied in two halves, so
 * that it underflows only if the result does. */
box scaled_norm_gradients(worker *w, slice *slices) {
    const double p = asked_of(w)->norm_type;
    const box results = new_box(w, dims_of(w, slices, OUTPUTS), FP_F64);
    const int64_t count = volume(w, results.dim, 0);
    double *const total = memset(results.data, 0, count * sizeof(double));
    round_of_norms round = {INFINITY, DBL_MAX, 1, 0, false};
    const reduction r = {.op = OP_SUM, .acc = FP_F64, .fetch = fetch_scaled_weights, .context = &round};
    const scratch_mark mark = w->scratch;
    reduce(w, &r, slices, &anywhere);
    w->scratch = mark;
    for (int rounds = 0; round.next > 0; rounds++) {
        if ((p < 2 && round.next > LARGEST_FOR_SMALL_P) || round.extreme ||
            !is_worth_a_round(w, slices, rounds, count)) {
            redo_carefully(w, slices, results, NULL, careful_gradient);
            return results;
        }
        round = round_from(round.next, p - 1);
        operands half = {.in = {reduce(w, &r, slices, &anywhere), scaled_input(w, FP_DATA, slices, OUTPUTS, round, 0)},
                         .number = (p - 1) / 2};
        half.in[0] = mapped(w, MAP_WEIGH, FP_F64, half);
        const double *terms = (const double *)mapped(w, MAP_WEIGH, FP_F64, half).data;
        const double *x = (const double *)half.in[1].data;
        for (int64_t i = 0; i < count; i++) total[i] += copysign(1, x[i]) * terms[i];
        ran(w, ID_scaled_norm);
        w->scratch = mark;
    }
    return results;
}
