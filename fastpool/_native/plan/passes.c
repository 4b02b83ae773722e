/* Chooses the vector size, splits the pooled axes into passes, and gives each a method. It knows only their records. */
#include "engine/planner.h"

#define FOR_METHODS(m) for (const method *const *m = all_methods; *m; m++)
#define LAST_RESORT 1e300

static pass along(pass p, uint64_t axes) {
    p.axes = axes;
    return p;
}

static bool serves(const method *m, const pass *p) {
    const state *const s = &p->plan->state;
    return m->kind == (s->weighted ? WEIGHTED : s->kind) && (!m->along_row || takes_row(p)) && applies(m, p);
}

static double price(const method *m, const pass *p) {
    if (!serves(m, p)) return INFINITY;
    if (is_forced(p->plan, m->id)) return -1;
    const bool full = m->along_row && m->kind == VALUES && p->pixel >= FULL_PIXEL * p->lanes;
    if (full || !is_allowed(p->plan, m->id) || (m->pays && !m->pays(p))) return LAST_RESORT * (2 - !m->applies);
    return m->cost ? cost_of(m, p, elements_behind(p->plan, last_of(p->axes))) : 0;
}

typedef struct {
    const method *method;
    double price;
} offer;

/* The cheapest method for a pass. Behind an argmax pass, only a method that carries its indices on will do. */
static offer cheapest(pass p, bool follows_argmax) {
    offer best = {NULL, INFINITY};
    FOR_METHODS (listed) {
        const method *const m = *listed;
        const double asked = follows_argmax && !m->takes_indices ? INFINITY : price(m, &p);
        if (asked < best.price) best = (offer){m, asked};
    }
    return best;
}

static void add_pass(state_plan *plan, const method *m, uint64_t axes) {
    planned_pass *const added = &plan->pass[plan->passes];
    plan->passes++;
    added->method = m;
    added->axes = axes;
}

/* The method that reduces a pass's axes at once, if one does and that pays. */
static const method *joining(pass p, const method *outer, const method *inner) {
    FOR_METHODS (listed) {
        const method *const m = *listed;
        if (m->joins && m != inner && is_forced(p.plan, m->id) && serves(m, &p)) return m;
    }
    FOR_METHODS (listed) {
        const method *const m = *listed;
        const bool displaces =
            (m != inner && is_forced(p.plan, inner->id)) || (m != outer && is_forced(p.plan, outer->id));
        if (m->joins && !displaces && is_allowed(p.plan, m->id) && serves(m, &p) && m->joins(&p, outer, inner))
            return m;
    }
    return NULL;
}

static void reverse_passes(state_plan *plan) {
    for (int i = 0; i < plan->passes / 2; i++) {
        planned_pass *const opposite = &plan->pass[plan->passes - 1 - i];
        const planned_pass held = plan->pass[i];
        plan->pass[i] = *opposite;
        *opposite = held;
    }
}

/* Maxima, minima and sums are separable. From the row outwards, each axis joins the pass within it or starts one. */
static void separable_passes(state_plan *plan, pass p) {
    double inputs_per_row = 1;
    for (int a = plan->row; a >= 0; a--) {
        if (!(plan->pooled & BIT(a))) continue;
        const method *alone = cheapest(along(p, BIT(a)), false).method;
        const method *both = NULL;
        planned_pass *inner = &plan->pass[max(plan->passes - 1, 0)];
        if (a < plan->row) {
            inputs_per_row *= inputs_per_output(&plan->axis[a].window);
            both = joining(along(p, inner->axes | BIT(a)), alone, inner->method);
        }
        if (both) {
            inner->method = both;
            inner->axes |= BIT(a);
        } else {
            add_pass(plan, alone, BIT(a));
        }
    }
    /* The row's pass should meet the least data: first when rows multiply, and last when they dwindle. */
    if (inputs_per_row < 1 || (plan->pass->method->goes_first && count_of(plan->pass->axes) > 1)) return;
    reverse_passes(plan);
}

const method *cheapest_method(pass p) { return cheapest(p, false).method; }

/* One pass for each axis. Axes that grow go last. */
static void weighted_passes(state_plan *plan, pass p) {
    FOR_EACH (a, plan->pooled)
        if (inputs_per_output(&plan->axis[a].window) >= 1) add_pass(plan, cheapest_method(along(p, BIT(a))), BIT(a));
    FOR_EACH (a, plan->pooled)
        if (inputs_per_output(&plan->axis[a].window) < 1) add_pass(plan, &weighted_method, BIT(a));
}

static int lightest(const state_plan *plan, uint64_t axes) {
    int found = axes & BIT(plan->row) ? plan->row : first_of(axes);
    FOR_EACH (a, axes) found = plan->axis[a].weight < plan->axis[found].weight ? (int)a : found;
    return found;
}

/* Reducing the axes that weigh least first keeps the rule for ties. Only a first pass can run along the row, so it
 * takes all axes up to that. If they have too many taps, they follow it, and compare their indices too. */
static void argmax_in_order(state_plan *plan, pass p, uint64_t axes, const method *first) {
    uint64_t lighter = 0;
    FOR_EACH (a, axes) lighter |= plan->axis[a].weight < plan->axis[plan->row].weight ? BIT(a) : 0;
    const bool row_goes_ahead = first->along_row && taps_along(&p, lighter) > FUSED_ARGMAX;
    if (row_goes_ahead) {
        add_pass(plan, first, BIT(plan->row));
        axes ^= BIT(plan->row);
    }
    if (lighter && (row_goes_ahead || !first->along_row))
        first = cheapest(along(p, BIT(lightest(plan, axes))), true).method;
    add_pass(plan, first, 0);
    while (axes) {
        const int a = lightest(plan, axes);
        axes ^= BIT(a);
        planned_pass *last = &plan->pass[plan->passes - 1];
        const pass joined = along(p, last->axes | BIT(a));
        if (!last->axes || (last->method->along_row && !(last->axes & BIT(plan->row))) ||
            (applies(last->method, &joined) && pays_to_fuse(&p, last->axes, BIT(a), FUSED_ARGMAX, 1)))
            last->axes = joined.axes;
        else
            add_pass(plan, cheapest(along(p, BIT(a)), true).method, BIT(a));
    }
}

/* A row with few results may go last instead, when few rows are left. It then compares the indices too. */
static void argmax_passes(state_plan *plan, pass p) {
    const uint64_t row = BIT(plan->row);
    const uint64_t others = plan->pooled ^ row;
    const offer early = cheapest(along(p, row), false);
    if (others && plan->axis[plan->row].weight == 1 && has_narrow_pixels(&p)) {
        const offer late = cheapest(along(p, row), true);
        const int next = lightest(plan, others);
        const fp_window *above = &plan->axis[next].window;
        double rows_left = 1;
        FOR_EACH (a, others) rows_left /= inputs_per_output(&plan->axis[a].window);
        const double vectors = vectors_for(&p, (double)plan->axis[plan->row].window.length * p.pixel);
        if (CONTEST * vectors * max_taps(above) / inputs_per_output(above) + 2 * rows_left * late.price < early.price) {
            argmax_in_order(plan, p, others, cheapest(along(p, BIT(next)), true).method);
            add_pass(plan, late.method, row);
            return;
        }
    }
    argmax_in_order(plan, p, plan->pooled, early.method);
}

/* The widest vectors gain about a quarter: in runs that fill them, with work enough beside the loads. Float sums, and
 * most extremes along a row, wait for their loads, which at that size nearly all straddle two lines. Their division
 * is work enough. */
static bool pays_to_widen(pass p) {
    const state *n = &p.plan->state;
    const fp_type data = stored_type(p.plan->source_type);
    if (n->kind == INDEXED) return n->acc != data; /* every cell is converted */
    const double pixel_bytes = (double)p.pixel * p.size;
    const int64_t run = max(last_window(&p)->count, n->kind == ARGMAX ? max_taps(last_window(&p)) : 0);
    if (pixel_bytes * (pixel_bytes >= WIDE_BYTES / 2 ? 1 : run) < WIDE_BYTES) return false;
    const bool slow_to_order = is_half(data) || data == FP_I64 || data == FP_U64;
    if (n->kind != VALUES || n->maps_results || data != n->acc || slow_to_order) return true;
    p.axes = BIT(p.plan->row);
    FOR_METHODS (listed) {
        const method *const m = *listed;
        if (m->pays_wide && serves(m, &p) && m->pays_wide(&p)) return true;
    }
    if (n->epilogue && is_float(n->acc)) return true;
    return n->op != OP_SUM && fills_wide_vectors(&p);
}

/* Chooses the kernels that are asked for, or else the best short of the widest. Returns their position. */
int choose_narrow_kernels(state_plan *plan) {
    int isa = plan->tuning.isa;
    if (isa < 0) {
        isa = 0;
        while (available_kernels(isa + 1) && available_kernels(isa + 1)->vector_bytes < WIDE_BYTES) isa++;
    }
    plan->kernels = available_kernels(isa);
    return isa;
}

/* The same, or else the best. */
void choose_wide_kernels(state_plan *plan) {
    const int isa = choose_narrow_kernels(plan);
    if (plan->tuning.isa < 0 && available_kernels(isa + 1)) plan->kernels = available_kernels(isa + 1);
}

static bool has_epilogue(const state_plan *plan, const pass *whole) {
    const output_plan *const sole = sole_output(plan);
    if (!plan->state.epilogue || !sole || !is_allowed(plan, ID_epilogue)) return false;
    const method *const last = plan->pass[plan->passes - 1].method;
    const bool loads_source = plan->passes == 1 && loads(last, whole, plan->state.source);
    const format source = loads_source ? plan->state.source : (format)plan->state.acc;
    const reducer *const kernels = plan->kernels->with_epilogue[plan->state.epilogue][source];
    return last->has_epilogue && kernels && kernels->acc == plan->state.acc && kernels->result == sole->type;
}

void choose_passes(state_plan *plan) {
    const bool indexed = plan->state.kind == INDEXED;
    const int isa = choose_narrow_kernels(plan);
    plan->passes = 0;
    slice slices[plan->rank];
    pass p = whole_pass(plan, slices, indexed);
    if (plan->tuning.isa < 0 && available_kernels(isa + 1) && pays_to_widen(p)) {
        plan->kernels = available_kernels(isa + 1);
        p.lanes = plan->kernels->vector_bytes / p.size;
    }

    switch (plan->state.weighted ? WEIGHTED : plan->state.kind) {
    case WEIGHTED: weighted_passes(plan, p); break;
    case VALUES: separable_passes(plan, p); break;
    case ARGMAX: argmax_passes(plan, p); break;
    case MOMENTS: /* The row goes last, when the others have left it the least to transpose. */
        FOR_EACH (a, plan->pooled) add_pass(plan, cheapest_method(along(p, BIT(a))), BIT(a));
        break;
    case SORTED:
    case INDEXED: add_pass(plan, cheapest_method(p), p.axes);
    }
    if (plan->state.fuse) plan->state.fuse(plan, &p);
    plan->has_epilogue = has_epilogue(plan, &p);
    for (planned_pass *one = plan->pass; one < plan->pass + plan->passes; one++) {
        p.axes = one->axes;
        one->needs = one->method->needs ? one->method->needs(&p) : (needs){0};
    }
}
