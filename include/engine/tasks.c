/* A thread's share of a call: which tiles it takes, each handed to the plan's family. */
#include "engine.h"

#define NEIGHBOURS 3 /* shares that a thread helps with: a look at each costs a cache miss */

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

/* The tiles along each axis, and which of them the spans cover. */
typedef struct {
    dim *counts;
    int64_t *at, tile;
    span *spans;
} tile_grid;

static void run_task(worker *w, tile_grid *grid, int64_t task) {
    const fp_plan *plan = w->plan;
    const int64_t tile = only_reducing(w) ? task / plan->parts : task;
    w->outcome.task = task, w->part_number = only_reducing(w) ? (int)(task % plan->parts) : 0;
    if (w->call->parts) w->part = w->call->parts + (tile * plan->parts + w->part_number) * plan->part_bytes;
    if (tile == grid->tile + 1)
        advance(grid->at, grid->counts, w->rank);
    else if (tile != grid->tile)
        for (int64_t a = w->rank - 1, rest = tile; a >= 0; rest /= grid->counts[a--].extent)
            grid->at[a] = rest % grid->counts[a].extent;
    aim_tile(w, grid->at, grid->spans);
    run_tile(w, grid->spans, grid->tile = tile);
}

INLINE int64_t count_up(int64_t *counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }

/* A thread keeps to its own range while it can, since that is what its cache holds from the call before. Cores that are
 * shared or of another kind differ in speed, so it then takes tasks from the far end of others' ranges. */
static __attribute__((noinline)) void run_tasks(worker *w, int own) {
    const fp_plan *plan = w->plan;
    const int shares = w->call->shares;
    const int64_t tasks = plan->tiles * (only_reducing(w) ? plan->parts : 1), each = tasks / shares,
                  extra = tasks % shares;
    open_scratch(w, own);
    tile_grid grid = {TAKE(w, dim, w->rank), origin(w), 0, TAKE(w, span, w->rank)};
    FOR_AXES (a, w) {
        grid.spans[a] = (span){.window = &plan->axis[a].window, .first = -1};
        grid.counts[a].extent = ceil_div(plan->axis[a].window.count, plan->axis[a].tile);
    }
    for (int helped = 0; helped < least(shares, each > 1 ? 1 + NEIGHBOURS : 1); helped++) {
        const int number = (own + helped) % shares;
        fp_share *share = &w->call->share[number];
        const int64_t first = number * each + least(number, extra), count = each + (number < extra);
        for (int64_t next = first; count_up(&share->claimed) < count; next++)
            run_task(w, &grid, helped ? first + count - 1 - count_up(&share->stolen) : next);
    }
}

/* Apart from its caller, so that no local variable of the function that calls setjmp changes after it. */
static __attribute__((noinline)) void try_tasks(worker *w, int share) {
    if (!setjmp(w->on_failure)) run_tasks(w, share);
}

void fp_run_share(const fp_plan *plan, const fp_call *call, int share) {
    worker w = {.plan = plan,
                .call = call,
                .kernels = plan->kernels,
                .math = &plan->math,
                .rank = plan->rank,
                .vector_bytes = plan->kernels->vector_bytes};
    try_tasks(&w, share);
    close_scratch(&w, share);
    if (w.outcome.status != FP_OK) call->share[share].outcome = w.outcome;
}
