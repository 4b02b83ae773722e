/* Lp norms and their gradient in float64, where powers leave its range. Windows are taken in rounds, from the largest
 * down, and each round scales the data so that its own windows' powers are safe. Rounds end once they have cost as much
 * as the careful way would for what is left.
 *
 * A root shrinks the error of a power, so norms can use the kernels' powers. A gradient has none, and uses C's. */
#include <float.h>

#include "engine/operators.h"

#define POWER_BITS 300           /* a round's windows have powers within 2**300 of 1, before its scale is rounded */
#define ROUND_WORK 16            /* for each input of a round, beside CAREFUL_TAP */
#define LARGEST_EXACT_POWER 512  /* up to it, the scale can be a power of two, which rounds no input */
#define LARGEST_POWER 1e9        /* beyond it, that rounding would be magnified past all use */
#define LEAST_POWER 0.5          /* below it, the inputs that a round leaves out may matter to a gradient */
#define LARGEST_GRADIENT 0x1p400 /* and its reciprocal the least, that a round can weigh */

typedef struct {
    double top, bottom; /* a round takes the windows whose size is above the bottom, up to the top */
    double scale[2];    /* as two factors, since it may be out of range */
    double next;        /* the largest size below */
    bool extreme;       /* some gradient is too large or too small to weigh */
} round_of_norms;

static round_of_norms round_from(double top, double power) {
    const double boost = exp2(POWER_BITS / fmax(power, 1)); /* about what the top is scaled to */
    const int bits = (int)lround(log2(boost) - log2(top));
    const double rest = power <= LARGEST_EXACT_POWER ? 1 : boost / ldexp(top, bits);
    return (round_of_norms){top, fmin(top / boost / boost, nextafter(top, 0)),
                            .scale = {ldexp(1, bits / 2), ldexp(rest, bits - bits / 2)}};
}

INLINE double scaled(const round_of_norms *round, double x) { return x * round->scale[0] * round->scale[1]; }

static const double *doubles_of(worker *w, box b) {
    b = converted(w, b, FP_F64);
    return (const double *)((uintptr_t)b.data % sizeof(double) ? gathered(w, b) : contiguous(w, b, 0)).data;
}

static box fetch_magnitudes(worker *w, const reduction *r, const slice *slices) {
    return mapped(w, MAP_RAISE, r->acc,
                  (operands){.in = {float_input(w, FP_DATA, slices, INPUTS, r->acc)}, .number = 1});
}

/* Each window's largest magnitude, in scratch without gaps. */
static double *peaks_of(worker *w, slice *slices) {
    const reduction largest = {.op = OP_MAX, .acc = FP_F64, .fetch = fetch_magnitudes};
    return (double *)gathered(w, reduce(w, &largest, slices, &anywhere)).data;
}

/* The magnitudes, scaled for a round. Those above the top belong to other rounds' windows, and the smallest would only
 * be slow, so both become 0. */
static box scaled_magnitudes(worker *w, const slice *slices, round_of_norms round) {
    const double *restrict x = doubles_of(w, input_box(w, FP_DATA, slices, INPUTS));
    const box magnitudes = new_box(w, dims_of(w, slices, INPUTS), FP_F64);
    double *restrict to = (double *)magnitudes.data;
    const double least = round.top * exp2(-3 * POWER_BITS / fmax(asked_of(w)->norm_type, 1));
    const int64_t count = volume(w, magnitudes.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const bool is_left_out = (fabs(x[i]) > round.top) | (fabs(x[i]) < least);
        to[i] = scaled(&round, is_left_out ? 0 : fabs(x[i]));
    }
    return magnitudes;
}

static box fetch_scaled_powers(worker *w, const reduction *r, const slice *slices) {
    const box magnitudes = scaled_magnitudes(w, slices, *(round_of_norms *)r->context);
    return mapped(w, MAP_RAISE, FP_F64, (operands){.in = {magnitudes}, .number = asked_of(w)->norm_type});
}

static box fetch_precise_powers(worker *w, const reduction *r, const slice *slices) {
    const box powers = scaled_magnitudes(w, slices, *(round_of_norms *)r->context);
    double *const x = (double *)powers.data;
    const int64_t count = volume(w, powers.dim, 0);
    for (int64_t i = 0; i < count; i++)
        if (x[i] != 0) x[i] = pow(x[i], asked_of(w)->norm_type);
    spend(w, count);
    return powers;
}

static bool is_worth_a_round(worker *w, const slice *slices, int rounds, int64_t results) {
    if (asked_of(w)->norm_type > LARGEST_POWER) return false;
    const double taps = window_taps(slices, w->plan->pooled);
    return (rounds + 1.0) * ROUND_WORK * volume(w, dims_of(w, slices, INPUTS), 0) < CAREFUL_TAP * taps * results;
}

/* Starts another round for the windows that are left, if that pays. Their size is their peak, and that of others 0. */
static bool start_round(worker *w, const slice *slices, const double *left, int rounds, round_of_norms *round) {
    const int64_t count = volume(w, dims_of(w, slices, OUTPUTS), 0);
    double top = 0;
    int64_t waiting = 0;
    for (int64_t i = 0; i < count; i++) {
        top = left[i] > top ? left[i] : top;
        waiting += left[i] > 0;
    }
    if (!is_worth_a_round(w, slices, rounds, waiting)) return false;
    *round = round_from(top, asked_of(w)->norm_type);
    ran(w, ID_scaled_norm);
    return true;
}

/* Replaces the unsafe results, which have no gaps. A peak that is 0 or infinite is the norm. */
void rescale_norms(worker *w, slice *slices, box results, const bool *unsafe) {
    const int64_t count = volume(w, results.dim, 0);
    double *const norms = (double *)results.data;
    double *const left = peaks_of(w, slices);
    for (int64_t i = 0; i < count; i++) {
        norms[i] = unsafe[i] ? left[i] : norms[i];
        left[i] = unsafe[i] && left[i] < INFINITY ? left[i] : 0;
    }
    round_of_norms round;
    const reduction r = {.op = OP_SUM, .acc = FP_F64, .fetch = fetch_scaled_powers, .context = &round};
    const scratch_mark mark = w->scratch;
    for (int rounds = 0; start_round(w, slices, left, rounds, &round); rounds++) {
        const operands sums = {.in = {reduce(w, &r, slices, &anywhere)}, .number = 1 / asked_of(w)->norm_type};
        const double *roots = doubles_of(w, mapped(w, MAP_ROOT, FP_F64, sums));
        for (int64_t i = 0; i < count; i++) {
            if (left[i] <= round.bottom) continue;
            norms[i] = roots[i] / scaled(&round, round.top) * round.top;
            left[i] = 0;
        }
        w->scratch = mark;
    }
    redo_carefully(w, slices, results, left, careful_norm, NULL);
}

/* Whether a gradient in rounds keeps its bound. */
static bool suits_gradients(const worker *w) {
    return w->plan->outputs->type != FP_F64 || asked_of(w)->norm_type <= LARGEST_EXACT_POWER;
}

/* gradient * (peak / norm) ** (p - 1), for each of a tile's windows. */
box scaled_peak_gradients(worker *w, slice *slices) {
    const double p = asked_of(w)->norm_type;
    const box results = gathered(w, float_input(w, FP_GRADIENT, slices, OUTPUTS, FP_F64));
    const int64_t count = volume(w, results.dim, 0);
    double *const left = peaks_of(w, slices);
    for (int64_t i = 0; i < count; i++) left[i] = left[i] < INFINITY ? left[i] : 0;
    round_of_norms round;
    const reduction r = {.op = OP_SUM, .acc = FP_F64, .fetch = fetch_precise_powers, .context = &round};
    const bool takes_rounds = p >= LEAST_POWER && suits_gradients(w);
    const scratch_mark mark = w->scratch;
    for (int rounds = 0; takes_rounds && start_round(w, slices, left, rounds, &round); rounds++) {
        const double *sums = doubles_of(w, reduce(w, &r, slices, &anywhere));
        for (int64_t i = 0; i < count; i++) {
            if (left[i] <= round.bottom) continue;
            ((double *)results.data)[i] *= pow(sums[i] / pow(scaled(&round, left[i]), p), (1 - p) / p);
            left[i] = 0;
        }
        w->scratch = mark;
    }
    redo_carefully(w, slices, results, left, careful_peak_gradient, NULL);
    return results;
}

/* The gradients, weighed for a round. A window's size is its norm. Those of other rounds weigh nothing, and a NaN
 * belongs to every round. */
static box fetch_scaled_weights(worker *w, const reduction *r, const slice *slices) {
    round_of_norms *const round = r->context;
    const double *norms = doubles_of(w, input_box(w, FP_NORMS, slices, INPUTS));
    const double *g = doubles_of(w, input_box(w, FP_GRADIENT, slices, INPUTS));
    const box weights = new_box(w, dims_of(w, slices, INPUTS), FP_F64);
    const double power = 1 - asked_of(w)->norm_type;
    round_of_norms own = *round;
    const int64_t count = volume(w, weights.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const bool is_other = norms[i] > own.top || norms[i] <= own.bottom;
        ((double *)weights.data)[i] = is_other ? 0 : g[i] * pow(scaled(&own, norms[i]), power);
        own.next = norms[i] <= own.bottom && norms[i] > own.next ? norms[i] : own.next;
        own.extreme |= (fabs(g[i]) > LARGEST_GRADIENT) | ((g[i] != 0) & (fabs(g[i]) < 1 / LARGEST_GRADIENT));
    }
    *round = own;
    spend(w, count);
    return weights;
}

/* Adds a round's terms, and marks the results that overflow, or whose input underflows when it is scaled. An input's
 * power is applied in two halves, so that it underflows only if the term does. */
static void add_terms(worker *w, const slice *slices, round_of_norms round, box weights, double *total, double *lost) {
    const double *x = doubles_of(w, input_box(w, FP_DATA, slices, OUTPUTS));
    const double *weight = doubles_of(w, weights);
    const double power = (asked_of(w)->norm_type - 1) / 2;
    const int64_t count = volume(w, weights.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        if (weight[i] == 0 || x[i] == 0) continue;
        const double magnitude = scaled(&round, fabs(x[i]));
        const double half = pow(magnitude, power);
        total[i] += weight[i] * half * copysign(half, x[i]);
        if (magnitude < DBL_MIN || isinf(total[i])) lost[i] = 1;
    }
    spend(w, count);
}

/* A tile's gradient, in rounds. The first only finds the largest norm. */
box scaled_norm_gradients(worker *w, slice *slices) {
    const box results = new_box(w, dims_of(w, slices, OUTPUTS), FP_F64);
    const int64_t count = volume(w, results.dim, 0);
    double *const total = memset(results.data, 0, count * sizeof(double));
    double *const lost = memset(TAKE(w, double, count), 0, count * sizeof(double));
    round_of_norms round = {.top = INFINITY, .bottom = DBL_MAX};
    const reduction r = {.op = OP_SUM, .acc = FP_F64, .fetch = fetch_scaled_weights, .context = &round};
    const scratch_mark mark = w->scratch;
    reduce(w, &r, slices, &anywhere);
    w->scratch = mark;
    for (int rounds = 0; round.next > 0; rounds++) {
        if (round.extreme || !suits_gradients(w) || !is_worth_a_round(w, slices, rounds, count)) {
            redo_carefully(w, slices, results, NULL, careful_gradient, NULL);
            return results;
        }
        round = round_from(round.next, asked_of(w)->norm_type - 1);
        const box weights = reduce(w, &r, slices, &anywhere);
        add_terms(w, slices, round, weights, total, lost);
        ran(w, ID_scaled_norm);
        w->scratch = mark;
    }
    redo_carefully(w, slices, results, lost, careful_gradient, NULL);
    return results;
}
