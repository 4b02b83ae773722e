/* A thread's share of a call: its tiles in order, each handed to the plan's family. */
#include "engine.h"

static void (*const families[])(worker *, span *) = {
    [FP_MAX] = extreme_tile,
    [FP_MIN] = extreme_tile,
    [FP_SUM] = sum_tile,
    [FP_NORM] = norm_tile,
    [FP_NORM_GRADIENT] = norm_gradient_tile,
    [FP_RESPONSE] = response_tile,
    [FP_RESPONSE_GRADIENT] = response_gradient_tile,
    [FP_MEDIAN] = rank_tile,
    [FP_MODE] = rank_tile,
    [FP_SCATTER_ADD] = scatter_tile,
    [FP_SCATTER_PUT] = scatter_tile,
    [FP_GATHER_LAST] = gather_tile,
};

/* `at` counts tiles along each axis. A tile with fractional windows has one plane, whose samples it reads. */
static void aim_tile(worker *w, const int64_t *at, span *spans) {
    FOR_AXES (a, w) {
        const fp_axis *axis = &w->plan->axis[a];
        const int64_t first = at[a] * axis->tile;
        if (axis->window.kind == FP_FRACTIONAL) {
            const fp_type type = w->plan->operand[FP_SECOND].type;
            const char *sample = w->call->data[FP_SECOND] + axis->sample;
            FOR_AXES (other, w) sample += at[other] * w->plan->axis[other].step[FP_SECOND];
            spans[a].sample = read_real(type, sample), spans[a].wide_sample = type == FP_F64;
        } else if (spans[a].first == first) {
            continue;
        }
        aim(&spans[a], first, least(axis->tile, axis->window.count - first));
    }
}

static void run_tile(worker *w, span *spans, int64_t tile) {
    const fp_plan *plan = w->plan;
    const scratch_mark mark = w->scratch;
    span *const cut = &spans[plan->trim_axis];
    const span whole = *cut;
    const int64_t head = tile == 0 ? least(plan->trim_first, whole.count) : 0;
    const int64_t tail = tile == plan->tiles - 1 ? least(plan->trim_last, whole.count - head) : 0;
    const int64_t counts[] = {head, whole.count - head - tail, tail};
    for (int64_t i = 0, first = whole.first; i < 3; first += counts[i++]) {
        if (!counts[i]) continue;
        if (counts[i] < whole.count) aim(cut, first, counts[i]);
        families[plan->math.family](w, spans);
        w->scratch = mark;
    }
    *cut = whole;
}

static __attribute__((noinline)) void run_tasks(worker *w, int share, int shares) {
    const fp_plan *plan = w->plan;
    const int parts = only_reducing(w) ? plan->parts : 1;
    const int64_t tasks = plan->tiles * parts, each = tasks / shares, extra = tasks % shares;
    const int64_t first = share * each + least(share, extra), end = first + each + (share < extra);
    open_scratch(w, share);
    span *spans = TAKE(w, span, w->rank);
    dim *tiles = TAKE(w, dim, w->rank);
    int64_t *at = origin(w), tile = first / parts;
    for (int64_t a = w->rank - 1, rest = tile; a >= 0; a--) {
        spans[a] = (span){.window = &plan->axis[a].window, .first = -1};
        tiles[a].extent = ceil_div(plan->axis[a].window.count, plan->axis[a].tile);
        at[a] = rest % tiles[a].extent, rest /= tiles[a].extent;
    }
    w->part_number = (int)(first % parts);
    for (int64_t task = first; task < end; task++) {
        if (w->call->parts) w->part = w->call->parts + (tile * plan->parts + w->part_number) * plan->part_bytes;
        aim_tile(w, at, spans);
        run_tile(w, spans, tile);
        if (++w->part_number == parts) w->part_number = 0, tile++, advance(at, tiles, w->rank);
    }
}

/* Apart from its caller, so that no local variable of the function that calls setjmp changes after it. */
static __attribute__((noinline)) void try_tasks(worker *w, int share, int shares) {
    if (!setjmp(w->on_failure)) run_tasks(w, share, shares);
}

fp_outcome fp_run_share(const fp_plan *plan, const fp_call *call, int share, int shares) {
    worker w = {.plan = plan,
                .call = call,
                .kernels = plan->kernels,
                .math = &plan->math,
                .rank = plan->rank,
                .vector_bytes = plan->kernels->vector_bytes};
    try_tasks(&w, share, shares);
    close_scratch(&w, share);
    return w.outcome;
}
