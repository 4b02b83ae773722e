/* What sliding over a block's ordinals costs, in cycles, by each kernel. */
#include "engine/ranks.h"
#include "engine/thresholds.h"

/* For each key of a block. */
#define SORTING 15
#define ROUND 12    /* more, for each of its first three bytes */
#define NUMBERING 8 /* if it needs no sorting */

/* For each tap that enters or leaves. */
#define VOTE 8   /* of a mode */
#define TOGGLE 3 /* of a quantile, or of a mode that only counts it */

#define SET_WORD 2        /* for each 64 ordinals that the cursor of a set crosses */
#define CLEARED_AT_ONCE 8 /* such words, before each line */
#define RESULT 35
#define SET_UP 3000 /* of a block */

/* For each vector of quantiles in lanes. */
#define QUANTILE_LANES 230
#define RUN_ENDS 3 /* more, for each run */
#define WALK 0.8   /* and for each ordinal that it walks */

/* For each ordinal, in each vector of modes in lanes. */
#define SCORING 60
#define COMPARING 2.4 /* more, for each run */
#define FIRST_TAPS 4  /* and for each vector of the taps of a line's first window */

static double windows_along(line_of_runs line) { return (line.results - 1) * line.stride + 1; }

/* The vectors of a line's first window. */
static double first_loads(line_of_runs line, double lanes) { return line.runs + line.taps / lanes; }

/* The vectors of its other windows. */
static double later_vectors(line_of_runs line, double lanes) { return ceil((windows_along(line) - 1) / lanes); }

double moved_by_runs(line_of_runs line) { return 2 * line.runs * line.stride + line.taps / line.results; }

/* A result by a set or by counts. */
static double toggling_cost(double moved) { return TOGGLE * moved + RESULT; }

/* The ordinals between the results of windows that are so far apart. In noise, those differ by the root of the taps
 * that they exchange, and among their own taps lie those of the block's other windows. */
static double ordinals_between(line_of_runs line, double inputs, double distance) {
    return sqrt(line.runs * distance) * inputs / line.taps;
}

/* These three are for each result. */
static double set_cost(line_of_runs line, double inputs) {
    const double ordinals = ordinals_between(line, inputs, line.stride) + inputs / CLEARED_AT_ONCE / line.results;
    return toggling_cost(moved_by_runs(line)) + SET_WORD * ordinals / 64;
}

static double quantile_lanes_cost(const state_plan *plan, line_of_runs line, double inputs) {
    const double lanes = plan->kernels->vector_bytes / sizeof(uint32_t);
    const double walked = ordinals_between(line, inputs, lanes);
    const double walk = plan->kernels->vector_bytes >= WIDE_BYTES ? WIDE_VECTOR * WALK : WALK;
    const double each_vector = QUANTILE_LANES + RUN_ENDS * line.runs + walk * walked;
    return (first_loads(line, lanes) + (1 + later_vectors(line, lanes)) * each_vector) / line.results;
}

static double mode_lanes_cost(const state_plan *plan, line_of_runs line, double different) {
    const double lanes = plan->kernels->vector_bytes;
    const double each_vector = SCORING + COMPARING * line.runs;
    return different * (FIRST_TAPS * first_loads(line, lanes) + later_vectors(line, lanes) * each_vector) /
           line.results;
}

bool pays_for_quantile_lanes(const state_plan *plan, line_of_runs line, double inputs) {
    if (!line.is_contiguous) return false;
    return tuned_cost(plan, ID_slide_lanes, quantile_lanes_cost(plan, line, inputs)) < set_cost(line, inputs);
}

bool pays_for_mode_lanes(const state_plan *plan, line_of_runs line, int64_t different) {
    const bool fits = line.is_contiguous && different <= UINT8_MAX && line.taps <= MOST_LANE_TAPS;
    if (!fits || is_forced(plan, ID_slide_counts)) return false;
    const double in_lanes = mode_lanes_cost(plan, line, (double)different);
    return tuned_cost(plan, ID_slide_lanes, in_lanes) < toggling_cost(moved_by_runs(line));
}

static double quantile_cost(const state_plan *plan, sliding_work work) {
    if (!work.line.runs) return toggling_cost(work.moved);
    const bool takes_lanes = pays_for_quantile_lanes(plan, work.line, work.inputs);
    return takes_lanes ? quantile_lanes_cost(plan, work.line, work.inputs) : set_cost(work.line, work.inputs);
}

/* A mode's lanes are left out, since only the data tells whether they pay. */
double sliding_cost(const state_plan *plan, sliding_work work) {
    const order_statistics *const wanted = &plan->wanted;
    const double numbering = may_sort(plan) ? SORTING + ROUND * min(size_of(plan->source_type), 3) : NUMBERING;
    const bool has_few_counts = size_of(plan->source_type) == 1 && work.moved >= 2 * WIDE_FACE;
    const double mode = has_few_counts ? toggling_cost(work.moved) : VOTE * work.moved + RESULT;
    const double results = quantile_cost(plan, work) * (double)wanted->quantile_count + mode * wanted->has_mode;
    return (numbering * work.inputs + SET_UP) / work.outputs + results;
}
