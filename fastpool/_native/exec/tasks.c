/* A thread's share of a call: which tiles it takes, each handed to the plan's family. */
#include <time.h>

#include "engine/ops.h"

#define NEIGHBOURS 3      /* shares that a thread helps with: a look at each costs a cache miss */
#define SPIN_TIME 2000000 /* nanoseconds that the calling thread waits for the others before it sleeps */

static family_tile *const families[] = {
    [FP_MAX] = extreme_tile,
    [FP_MIN] = extreme_tile,
    [FP_SUM] = sum_tile,
    [FP_NORM] = norm_tile,
    [FP_NORM_GRADIENT] = norm_gradient_tile,
    [FP_RESPONSE] = response_tile,
    [FP_RESPONSE_GRADIENT] = response_gradient_tile,
    [FP_QUANTILE] = rank_tile,
    [FP_MODE] = rank_tile,
    [FP_VARIANCE] = variance_tile,
    [FP_DEVIATION] = variance_tile,
    [FP_SHORT] = short_tile,
    [FP_COUNT] = count_tile,
    [FP_AREA] = area_tile,
    [FP_SPREAD] = spread_tile,
    [FP_ROI_POOL] = roi_tile,
    [FP_ROI_ALIGN] = roi_tile,
    [FP_ROI_ALIGN_MAX] = roi_tile,
    [FP_SCATTER_ADD] = indexed_tile,
    [FP_SCATTER_PUT] = indexed_tile,
    [FP_GATHER_LAST] = indexed_tile,
};

/* `at` counts tiles along each axis. A tile with fractional windows has one plane, whose samples it reads. */
static void aim_tile(worker *w, const int64_t *at, slice *slices) {
    FOR_AXES (a, w) {
        const plan_axis *axis = &w->plan->axis[a];
        const int64_t first = at[a] * axis->tile;
        if (axis->window.kind == FP_FRACTIONAL) {
            const fp_type type = w->plan->operand[FP_SECOND].type;
            const char *sample = w->call->data[FP_SECOND] + axis->sample;
            FOR_AXES (other, w) sample += at[other] * w->plan->axis[other].step[FP_SECOND];
            slices[a].sample = read_float(type, sample), slices[a].wide_sample = type == FP_F64;
        } else if (slices[a].first == first) {
            continue;
        }
        aim(&slices[a], first, min(axis->tile, axis->window.count - first));
    }
}

static void run_region(worker *w, slice *slices) {
    const fp_plan *plan = w->plan;
    slices = plan->grouped ? within_groups(w, slices) : plan->reduction.masked ? within_masks(w, slices) : slices;
    families[plan->reduction.family](w, slices);
}

static void run_tile(worker *w, slice *slices, int64_t tile) {
    const fp_plan *plan = w->plan;
    const scratch_mark mark = w->scratch;
    slice *const cut = &slices[plan->trim_axis];
    const slice whole = *cut;
    const int64_t head = tile == 0 ? min(plan->trim_first, whole.count) : 0;
    const int64_t tail = tile == plan->summary.tiles - 1 ? min(plan->trim_last, whole.count - head) : 0;
    const int64_t counts[] = {head, whole.count - head - tail, tail};
    for (int64_t i = 0, first = whole.first; i < 3; first += counts[i++]) {
        if (!counts[i]) continue;
        if (counts[i] < whole.count) aim(cut, first, counts[i]), ran(w, ID_trim);
        RARELY(plan->bordered) ? set_edges_apart(w, slices, thin_borders(w, slices), run_region)
                               : run_region(w, slices);
        w->scratch = mark;
    }
    *cut = whole;
}

/* The tiles along each axis, and which of them the slices cover. */
typedef struct {
    dim *counts;
    int64_t *at, tile;
    slice *slices;
} tile_grid;

static void run_task(worker *w, tile_grid *grid, int64_t task) {
    const fp_plan *plan = w->plan;
    const int64_t tile = only_reducing(w) ? task / plan->parts : task;
    w->report.task = task, w->part_number = only_reducing(w) ? (int)(task % plan->parts) : 0;
    if (w->call->parts) w->part = w->call->parts + (tile * plan->parts + w->part_number) * plan->slot_bytes;
    if (tile == grid->tile + 1)
        advance(grid->at, grid->counts, w->rank);
    else if (tile != grid->tile)
        for (int64_t a = w->rank - 1, rest = tile; a >= 0; rest /= grid->counts[a--].extent)
            grid->at[a] = rest % grid->counts[a].extent;
    aim_tile(w, grid->at, grid->slices);
    run_tile(w, grid->slices, grid->tile = tile);
}

INLINE int64_t count_up(int64_t *counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }

/* A thread keeps to its own range while it can, since that is what its cache holds from the call before. Cores that are
 * shared or of another kind differ in speed, so it then takes tasks from the far end of others' ranges. */
static __attribute__((noinline)) void run_tasks(worker *w, int own) {
    const fp_plan *plan = w->plan;
    const int shares = w->call->shares;
    const int64_t tasks = plan->summary.tiles * (only_reducing(w) ? plan->parts : 1), each = floor_div(tasks, shares),
                  extra = tasks - each * shares;
    open_scratch(w, own);
    if (plan->transposed) ran(w, ID_transpose);
    tile_grid grid = {TAKE(w, dim, w->rank), origin(w), 0, TAKE(w, slice, w->rank)};
    FOR_AXES (a, w) {
        grid.slices[a] = (slice){.window = &plan->axis[a].window, .first = -1};
        grid.counts[a].extent = plan->axis[a].tiles;
    }
    for (int helped = 0; helped < min(shares, each > 1 ? 1 + NEIGHBOURS : 1); helped++) {
        const int number = own + helped - (own + helped < shares ? 0 : shares);
        fp_share *share = &w->call->share[number];
        const int64_t first = number * each + min(number, extra), count = each + (number < extra);
        for (int64_t next = first; count_up(&share->claimed) < count; next++)
            run_task(w, &grid, helped ? first + count - 1 - count_up(&share->stolen) : next);
    }
}

/* Apart from its caller, so that no local variable of the function that calls setjmp changes after it. */
static __attribute__((noinline)) void try_tasks(worker *w, int share) {
    if (!setjmp(w->on_failure)) run_tasks(w, share);
}

void fp_run_share(const fp_plan *plan, fp_call *call, int share, bool is_caller) {
    const int64_t start = call->shares > 1 ? fp_now() : 0;
    const uint64_t mode = fp_reset_float_mode();
    worker w = {.plan = plan,
                .call = call,
                .is_caller = is_caller,
                .kernels = plan->kernels,
                .numerics = &plan->numerics,
                .rank = plan->rank,
                .vector_bytes = plan->kernels->vector_bytes};
    try_tasks(&w, share);
    close_scratch(&w, share);
    fp_restore_float_mode(mode);
    call->share[share].report = w.report;
    if (call->shares > 1) __atomic_store_n(&call->share[share].busy, max(1, fp_now() - start), __ATOMIC_RELAXED);
}

/* Shares take about equally long, so only a long one makes this worth the looks at other cores' lines. */
void fp_await_shares(fp_call *call) {
    if (call->share->busy < SPIN_TIME) return;
    const int64_t start = fp_now();
    for (int share = 1; share < call->shares; share++)
        while (!__atomic_load_n(&call->share[share].busy, __ATOMIC_RELAXED))
            if (fp_now() - start > SPIN_TIME)
                nanosleep(&(struct timespec){0, SPIN_TIME / 20}, NULL), poll_signals(call);
}
