/* A thread's share of a call: which tiles it takes. */
#include <time.h>

#include "engine/deals.h"
#include "engine/outputs.h"

#define NEIGHBOURS 3      /* shares that a thread helps with: a look at each costs a cache miss */
#define SPIN_TIME 2000000 /* nanoseconds that the calling thread waits for the others before it sleeps */

/* A tile with fractional windows has one plane, whose sample places them. */
static void read_sample(const worker *w, const int64_t *at, int a, slice *s) {
    const char *sample = w->call->data[FP_SAMPLES] + w->plan->axis[a].sample;
    FOR_AXES (other, w) sample += at[other] * w->plan->axis[other].step[FP_SAMPLES];
    const fp_type type = w->plan->operand[FP_SAMPLES].type;
    s->sample = read_float(type, sample);
    s->wide_sample = type == FP_F64;
}

/* `at` counts tiles along each axis. */
static void aim_tile(const worker *w, const int64_t *at, slice *slices) {
    FOR_AXES (a, w) {
        const plan_axis *axis = &w->plan->axis[a];
        const int64_t first = at[a] * axis->tile;
        if (axis->window.kind == FP_FRACTIONAL)
            read_sample(w, at, a, &slices[a]);
        else if (slices[a].first == first)
            continue;
        aim(&slices[a], first, min(axis->tile, axis->window.count - first));
    }
}

/* A region is a tile, or what is left of one once its ends or its edges are set apart. */
static void run_region(worker *w, slice *slices) {
    const fp_plan *const plan = w->call_plan;
    w->ignores_masks = false;
    if (plan->windows->find_inputs) slices = plan->windows->find_inputs(w, slices);
    if (RARELY(only_reducing(w)))
        reduce_tile_part(w, slices);
    else if (RARELY(plan->edges_apart))
        set_edges_apart(w, slices, plan->edges_apart, compute_outputs);
    else
        compute_outputs(w, slices);
    enter_state(w, plan->states);
    if (RARELY(w->has_suspect_weights)) refuse_bad_weights(w, slices);
}

static void run_tile(worker *w, slice *slices, int64_t tile) {
    const fp_plan *const plan = w->call_plan;
    const scratch_mark mark = w->scratch;
    slice *const cut = &slices[plan->trim.axis];
    const slice whole = *cut;
    const int64_t head = tile == 0 ? min(plan->trim.first, whole.count) : 0;
    const int64_t tail = tile == plan->summary.tiles - 1 ? min(plan->trim.last, whole.count - head) : 0;
    const int64_t counts[] = {head, whole.count - head - tail, tail};
    int64_t first = whole.first;
    for (int i = 0; i < 3; i++) {
        if (!counts[i]) continue;
        if (counts[i] < whole.count) {
            aim(cut, first, counts[i]);
            ran(w, ID_trim);
        }
        if (RARELY(w->plan->bordered))
            set_edges_apart(w, slices, thin_borders(w, slices), run_region);
        else if (RARELY(plan->windows->cut_tile))
            plan->windows->cut_tile(w, slices, run_region);
        else
            run_region(w, slices);
        w->scratch = mark;
        first += counts[i];
    }
    *cut = whole;
}

/* The tiles along each axis, and which of them the slices cover. */
typedef struct {
    dim *counts;
    int64_t *at;
    int64_t tile;
    slice *slices;
} tile_grid;

static void move_to_tile(const worker *w, tile_grid *grid, int64_t tile) {
    if (tile == grid->tile + 1) {
        advance(grid->at, grid->counts, w->rank);
    } else if (tile != grid->tile) {
        int64_t rest = tile;
        for (int a = w->rank - 1; a >= 0; a--) {
            grid->at[a] = rest % grid->counts[a].extent;
            rest /= grid->counts[a].extent;
        }
    }
    grid->tile = tile;
    aim_tile(w, grid->at, grid->slices);
}

static slice *portion_of(worker *w, const slice *tile, int64_t number) {
    slice *const portion = copy_slices(w, tile);
    const slice whole = tile[w->plan->row];
    const int64_t length = w->call_plan->portion_length;
    aim(&portion[w->plan->row], whole.first + number * length, min(length, whole.count - number * length));
    return portion;
}

/* A task is a tile, a part of its inputs, or a portion of its outputs. */
static void run_task(worker *w, tile_grid *grid, int64_t task) {
    const fp_plan *const plan = w->call_plan;
    const int each = only_reducing(w) ? plan->parts : plan->portions;
    const int64_t tile = floor_div(task, each);
    const scratch_mark mark = w->scratch;
    w->report.task = task;
    w->part_number = only_reducing(w) ? (int)(task % plan->parts) : 0;
    if (w->call->parts) w->slot = w->call->parts + (tile * plan->parts + w->part_number) * plan->slot_bytes;
    if (only_reducing(w)) ask_for_huge_pages(w->slot, plan->slot_bytes);
    const int64_t start = RARELY(w->call->task_times) ? fp_now() : 0;
    move_to_tile(w, grid, tile);
    w->whole_tile = grid->slices;
    const bool is_portion = !only_reducing(w) && each > 1;
    run_tile(w, RARELY(is_portion) ? portion_of(w, grid->slices, task % each) : grid->slices, tile);
    w->scratch = mark;
    if (RARELY(w->call->task_times)) w->call->task_times[task] = fp_now() - start;
}

INLINE int64_t count_up(int64_t *counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }

/* A thread keeps to its own range while it can, since that is what its cache holds from the call before. Cores that are
 * shared or of another kind differ in speed, so it then takes tasks from the far end of others' ranges. */
static __attribute__((noinline)) void run_tasks(worker *w, int own) {
    const int shares = w->call->shares;
    const int64_t tasks = w->call_plan->summary.tasks[w->call->stage];
    const int64_t each = floor_div(tasks, shares);
    const int64_t extra = tasks - each * shares;
    open_scratch(w, own);
    if (w->plan->transposed) ran(w, ID_transpose);
    tile_grid grid = {.counts = TAKE(w, dim, w->rank), .at = origin(w), .slices = TAKE(w, slice, w->rank)};
    FOR_AXES (a, w) {
        grid.slices[a] = (slice){.window = &w->plan->axis[a].window, .first = -1};
        grid.counts[a].extent = w->plan->axis[a].tiles;
    }
    const int ranges = (int)min(shares, each > 1 ? 1 + NEIGHBOURS : 1);
    for (int helped = 0; helped < ranges; helped++) {
        const int number = own + helped < shares ? own + helped : own + helped - shares;
        fp_share *const share = &w->call->share[number];
        const int64_t first = number * each + min(number, extra);
        const int64_t count = each + (number < extra);
        for (int64_t next = first; count_up(&share->claimed) < count; next++)
            run_task(w, &grid, helped ? first + count - 1 - count_up(&share->stolen) : next);
    }
}

/* Apart from its caller, so that no local variable of the function that calls setjmp changes after it. */
static __attribute__((noinline)) void try_tasks(worker *w, int share) {
    if (!setjmp(w->on_failure)) run_tasks(w, share);
}

/* Dealt rows fill their slots. Other slots may stay nearly empty, so each asks for huge pages only if it is large. */
void fp_open_parts(const fp_plan *plan, char *parts) {
    if (deals(plan)) ask_for_huge_pages(parts, plan->summary.part_bytes);
    for (int64_t task = 0; task < plan->summary.tasks[FP_REDUCE_PARTS]; task++)
        FOR_STATES (s, plan) memset(parts + task * plan->slot_bytes + s->slot_offset, 0, sizeof(slot_header));
}

/* The calling thread has just written these, so each is a wait for its cache. Here the waits overlap. */
static void prefetch_call(const fp_call *call, int share) {
    __builtin_prefetch(&call->share[share], 1);
    __builtin_prefetch(call->data);
    __builtin_prefetch(call->data + FP_INPUTS);
}

void fp_run_share(const fp_plan *plan, fp_call *call, int share, bool is_caller) {
    prefetch_call(call, share);
    const int64_t start = call->shares > 1 ? fp_now() : 0;
    const uint64_t mode = fp_reset_float_mode();
    worker w = {
        .call_plan = plan, .call = call, .whole_call = call, .rank = plan->states->rank, .is_caller = is_caller};
    enter_state(&w, plan->states);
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
    for (int share = 1; share < call->shares; share++) {
        while (!__atomic_load_n(&call->share[share].busy, __ATOMIC_RELAXED)) {
            if (fp_now() - start <= SPIN_TIME) continue;
            nanosleep(&(struct timespec){0, SPIN_TIME / 20}, NULL);
            poll_signals(call);
        }
    }
}
