/* Makes a plan: finds the kind of window, gathers the outputs by their state, and has the kind plan those. */
#include "engine/planner.h"
#include "engine/states.h"

#define BYTES_PER_NANOSECOND 8

#define AS_STATISTIC(name) &name##_statistic,
#define AS_WINDOW_KIND(name) &name##_kind,
static const statistic *const statistics[] = {STATISTICS(AS_STATISTIC) OPERATORS(AS_STATISTIC) NULL};
static const window_kind *const window_kinds[] = {WINDOW_KINDS(AS_WINDOW_KIND)};

const fp_statistic *fp_statistic_at(int number) { return statistics[number] ? &statistics[number]->facts : NULL; }

static const window_kind *kind_of(const fp_request *request) {
    const window_kind *const *kind = window_kinds;
    while (!(*kind)->takes(request)) kind++;
    return *kind;
}

static bool takes_negative_weights(const fp_operation *operation) {
    for (int i = 0; i < operation->output_count; i++)
        if (!statistics[operation->outputs[i].statistic]->takes_negative_weights) return false;
    return true;
}

/* Whether no output can tell that a tap is there twice. */
static bool ignores_repeats(const fp_operation *operation) {
    for (int i = 0; i < operation->output_count; i++) {
        const fp_output *const asked = &operation->outputs[i];
        if (!statistics[asked->statistic]->ignores_repeats || asked->shortfall.min_count > 1) return false;
    }
    return true;
}

/* `axis` has room for the request's rank. */
static void gather_facts(call_facts *f, const fp_request *request, fp_window *axis) {
    const statistic *const first = statistics[request->operation->outputs->statistic];
    f->request = request;
    f->windows = kind_of(request);
    f->source = first->source;
    f->data = stored_type(type_of_input(f, f->source));
    f->backward = first->facts.backward;
    f->missing = request->operation->missing;
    f->has_weights = type_of_input(f, FP_WEIGHTS) != FP_TYPES;
    f->masked = f->has_weights || type_of_input(f, FP_WHERE) != FP_TYPES || type_of_input(f, FP_MASK) != FP_TYPES ||
                type_of_input(f, FP_COUNTS) != FP_TYPES;
    f->may_miss = f->masked || skips_values(f->missing);
    describe_windows(f, axis, ignores_repeats(request->operation), first->takes_any_windows);
}

/* What a plan holds beside its states, in the same allocation. */
typedef struct {
    output_plan *outputs;
    fp_quantile *quantiles;
    operand *operands;
    int64_t *steps;
} plan_room;

static void *carve(char **next, size_t bytes) {
    void *const room = *next;
    *next += bytes;
    return room;
}

static fp_plan *new_plan(const fp_request *request, size_t key_bytes, plan_room *room) {
    const size_t output_bytes = request->operation->output_count * sizeof(output_plan);
    const size_t quantile_bytes = request->operation->output_count * sizeof(fp_quantile);
    const size_t operand_bytes = request->arrays * sizeof(operand);
    const size_t axis_bytes = request->arrays * sizeof(int64_t);
    const size_t step_bytes = (request->rank + 1) * axis_bytes;
    char *next = malloc(sizeof(fp_plan) + output_bytes + quantile_bytes + operand_bytes + step_bytes + key_bytes);
    if (!next) return NULL;
    fp_plan *const plan = carve(&next, sizeof(fp_plan));
    room->outputs = carve(&next, output_bytes);
    room->quantiles = carve(&next, quantile_bytes);
    room->operands = carve(&next, operand_bytes);
    room->steps = carve(&next, step_bytes);
    memcpy(room->steps, request->strides, step_bytes - axis_bytes);
    memset(room->steps + request->rank * request->arrays, 0, axis_bytes);
    *plan = (fp_plan){
        .tuning = request->tuning, .footprint_taps = request->footprint_taps, .parts = 1, .portions = 1, .key = next};
    return plan;
}

void free_plan(fp_plan *plan) {
    if (!plan) return;
    while (plan->states) {
        state_plan *const first = plan->states;
        plan->states = first->next;
        free(first);
    }
    free(plan);
}

/* Any byte but 0 is true, which only copies and plain extremes can ignore. */
static bool takes_bools_as_they_are(const state *s, fp_missing missing) {
    return s->kind == INDEXED || (s->kind == VALUES && s->op != OP_SUM && !missing.has_nodata);
}

/* Its axes and passes have room for one more than the request's rank. NULL if there is no memory. */
static state_plan *new_state_plan(const state *s, const call_facts *f, const plan_room *room) {
    const size_t most_axes = f->request->rank + 1;
    char *next = malloc(sizeof(state_plan) + most_axes * (sizeof(plan_axis) + sizeof(planned_pass)));
    if (!next) return NULL;
    state_plan *const plan = carve(&next, sizeof(state_plan));
    *plan = (state_plan){.state = *s,
                         .operation = f->request->operation,
                         .operand = room->operands,
                         .tuning = f->request->tuning,
                         .source = f->source,
                         .backward = f->backward,
                         .masked = f->masked,
                         .takes_negative_weights = takes_negative_weights(f->request->operation),
                         .strays = f->request->strays,
                         .source_type = takes_bools_as_they_are(s, f->missing) ? f->data : type_of_input(f, f->source),
                         .missing = f->missing};
    plan->axis = carve(&next, most_axes * sizeof(plan_axis));
    plan->pass = carve(&next, most_axes * sizeof(planned_pass));
    return plan;
}

static bool are_equal(const state *a, const state *b) {
    return a->kind == b->kind && a->op == b->op && a->acc == b->acc && a->source == b->source && a->enter == b->enter &&
           a->reduce == b->reduce && a->flip == b->flip && a->has_residuals == b->has_residuals &&
           a->small_bits == b->small_bits;
}

static output_plan new_output(const fp_request *request, int number) {
    const fp_output *const asked = &request->operation->outputs[number];
    const statistic *const record = statistics[asked->statistic];
    return (output_plan){.asked = asked,
                         .statistic = record,
                         .array = FP_INPUTS + number,
                         .type = stored_type(request->storage[FP_INPUTS + number].type),
                         .finish = record->finish};
}

/* The list that an output belongs in: that of its state, which is added if it is new. NULL if there is no memory. */
static output_plan **list_for(fp_plan *plan, output_plan *o, const call_facts *f, const plan_room *room) {
    if (!o->statistic->choose) return &plan->stateless;
    const state s = o->statistic->choose(o, f);
    state_plan **link = &plan->states;
    while (*link && !are_equal(&(*link)->state, &s)) link = &(*link)->next;
    if (!*link) *link = new_state_plan(&s, f, room);
    if (!*link) return NULL;
    (*link)->may_redo |= o->redo != NULL;
    return &(*link)->outputs;
}

/* Counts need a state of their own unless they follow from the geometry. A plan needs some state, for its axes. */
static bool add_counts(fp_plan *plan, const call_facts *f, const plan_room *room) {
    bool are_read = false;
    bool are_compared = false;
    bool all_show_empty = true;
    for (int i = 0; i < f->request->operation->output_count; i++) {
        const output_plan *const o = &room->outputs[i];
        are_read |= o->reads_counts || o->statistic->facts.result == FP_GIVES_COUNT;
        are_compared |= o->min_count > 0;
        all_show_empty &= !o->min_count || o->shows_empty;
    }
    const bool take_a_walk = f->may_miss || !f->windows->count_taps;
    if (plan->states && !(take_a_walk && (are_read || are_compared))) return true;
    const state counts = count_state(f, are_compared);
    state_plan **link = &plan->states;
    while (*link) link = &(*link)->next;
    *link = new_state_plan(&counts, f, room);
    plan->counts = *link;
    plan->only_seeks_empty = !are_read && all_show_empty;
    return plan->counts;
}

/* Returns false if there is no memory. */
static bool choose_states(fp_plan *plan, const call_facts *f, const plan_room *room) {
    for (int i = 0; i < f->request->operation->output_count; i++) {
        output_plan *const o = &room->outputs[i];
        *o = new_output(f->request, i);
        output_plan **const list = list_for(plan, o, f, room);
        if (!list) return false;
        o->next = *list;
        *list = o;
        plan_shortfall(o, f);
    }
    FOR_STATES (s, plan)
        if (s->state.kind == SORTED) list_order_statistics(s, room->quantiles);
    return add_counts(plan, f, room);
}

/* Gives every state the same axes. Those that have no use for positions get no weights. */
static void share_axes(fp_plan *plan, const call_facts *f, const plan_room *room) {
    state_plan *const first = plan->states;
    bool uses_positions = false;
    FOR_STATES (s, plan) uses_positions |= s->state.uses_positions;
    arrange_axes(first, f, uses_positions, room->steps);
    describe_operands(first, f->request, room->operands);
    for (state_plan *s = first->next; s; s = s->next) {
        memcpy(s->axis, first->axis, first->rank * sizeof(plan_axis));
        s->rank = first->rank;
        s->row = first->row;
        s->pooled = first->pooled;
        s->bordered = first->bordered;
    }
    FOR_STATES (s, plan)
        if (!s->state.uses_positions)
            FOR_AXES (a, s) s->axis[a].weight = 0;
}

/* A border costs what real elements do, but takes no memory, so a small array can ask for a walk without an end. */
static bool has_too_much_border(const state_plan *plan) {
    double walked = 1;
    double inputs = 1;
    double outputs = 1;
    FOR_AXES (a, plan) {
        const plan_axis *const axis = &plan->axis[a];
        const fp_window *const v = &axis->window;
        walked *= fmin((double)v->length, (double)v->count * (double)max_taps(v));
        inputs *= (double)(axis->border.mode ? axis->border.length : v->length);
        outputs *= (double)v->count;
    }
    return walked > FP_BORDER_LIMIT + 64 * (inputs + outputs);
}

/* `work` is in bytes that take as long to move. */
static void summarize(fp_plan *plan, double work) {
    state_plan *const first = plan->states;
    int64_t tiles = 1;
    FOR_AXES (a, first) {
        first->axis[a].tiles = ceil_div(first->axis[a].window.count, first->axis[a].tile);
        tiles *= first->axis[a].tiles;
    }
    const double tasks = (double)tiles * (double)max(plan->parts, plan->portions);
    const double paid_for = work / budget_of(&plan->tuning).thread;
    const int threads = (int)fmax(1, fmin(paid_for, fmin(tasks, FP_MAX_THREADS)));
    plan->summary = (fp_summary){.isa = first->kernels->name,
                                 .tiles = tiles,
                                 .tasks = {tiles, tiles * plan->parts, tiles * plan->portions},
                                 .threads = threads,
                                 .finishing_threads = (int)min(threads, plan->portions),
                                 .part_bytes = plan->parts > 1 ? tiles * plan->parts * plan->slot_bytes : 0,
                                 .copies = first->copies};
    if (first->bordered && has_too_much_border(first)) plan->summary.refusal = FP_TOO_MUCH_BORDER;
    plan->nanoseconds = (int64_t)fmin(work / BYTES_PER_NANOSECOND, 0x1p62);
}

fp_plan *make_plan(const fp_request *request, size_t key_bytes) {
    plan_room room;
    fp_plan *const plan = new_plan(request, key_bytes, &room);
    if (!plan) return NULL;
    fp_window windows[request->rank];
    call_facts facts;
    gather_facts(&facts, request, windows);
    plan->windows = facts.windows;
    if (!choose_states(plan, &facts, &room)) {
        free_plan(plan);
        return NULL;
    }
    share_axes(plan, &facts, &room);
    summarize(plan, plan->windows->plan(plan));
    return plan;
}
