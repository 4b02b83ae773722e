/* Boxes: windows that are a product of one along each axis. They are separable, so a tile goes through a pass for each
 * axis or for several, and a method walks each pass.
 *
 * A tile is reduced in one piece if it can be, else by bisecting its inputs and merging the pieces. That bounds scratch
 * for windows of any size, and keeps the error of a float sum logarithmic. */
#include "engine/boxed.h"
#include "engine/ranks.h"

#define REPEATED_PIXEL 4 /* elements that fit any vector, so that a gradient can repeat them along a row */

static bool takes(const fp_request *request) {
    (void)request;
    return true;
}

/* Fractional windows differ from plane to plane. */
void order_box_axes(const call_facts *f, bool uses_positions, int *order) {
    (void)uses_positions;
    if (type_of_input(f, FP_SAMPLES) != FP_TYPES) put_planes_first(f->request, order, f->request->rank);
}

static bool is_whole(const plan_axis *axis) {
    const fp_window *v = &axis->window;
    return !axis->border.mode && v->kind == FP_REGULAR && v->count == 1 && v->kernel == v->length && v->dilation == 1 &&
           !v->before;
}

/* Global pooling of contiguous planes is one long window, but for narrow pixels, which need rows as their runs. */
void merge_whole_planes(state_plan *plan, const call_facts *f) {
    const double pixel = elements_behind(plan, plan->row);
    if (pixel > (plan->backward ? REPEATED_PIXEL : 1) && pixel < WIDE_PIXEL) return;
    while (plan->row > 0) {
        plan_axis *const row = &plan->axis[plan->row];
        const plan_axis *const above = row - 1;
        if (!is_whole(above) || !is_whole(row) || !follows(above, row, f->request->arrays)) return;
        const int64_t length = above->window.length * row->window.length;
        row->window = (fp_window){FP_REGULAR, length, .count = 1, .kernel = length, .stride = length, .dilation = 1};
        row->forward = row->window;
        remove_axis(plan, plan->row - 1);
    }
}

/* What vectors can't load in place is staged: other byte orders, and gaps in the innermost axes that they run along. */
static void plan_copies(state_plan *plan) {
    int inner = plan->rank - 1;
    for (int i = 0; i < plan->passes; i++)
        if (plan->pass[i].method->along_row) inner = plan->row;
    plan->run_axes = plan->rank - inner;
    plan->staged = plan->operand[plan->source].swapped || !is_contiguous(plan, plan->source, inner);

    slice slices[plan->rank];
    const pass p = whole_pass(plan, slices, false);
    const planned_pass *const first = plan->pass;
    plan->copies = plan->staged || plan->source_type == FP_BOOL || enters_by_copy(&plan->state) ||
                   first->needs.copies || !loads(first->method, &p, plan->state.source);
}

/* These states need every window to have a tap among the slices' inputs, or need those to stay whole. */
static bool can_narrow_to_masks(const state_plan *plan) {
    const state *s = &plan->state;
    return s->kind != ARGMAX && s->kind != SORTED && !s->weighted && !has_input(plan, FP_COUNTS) &&
           !has_input(plan, FP_WEIGHTS);
}

double plan_boxes(fp_plan *plan) {
    const state unfused = plan->states->state;
    choose_passes(plan->states);
    consider_transposing(plan, &unfused);
    plan->narrows_to_masks = plan->states->masked;
    FOR_STATES (s, plan) {
        if (s != plan->states) choose_passes(s);
        plan_copies(s);
        plan->narrows_to_masks &= can_narrow_to_masks(s);
        if (s->pass->needs.sets_edges_apart) plan->edges_apart = s->pooled;
    }
    return cut_tiles(plan);
}

void plan_box_fallback(state_plan *plan) {
    choose_passes(plan);
    plan_copies(plan);
    cut_fallback(plan);
}

slice *find_box_inputs(worker *w, slice *slices) {
    return w->call_plan->narrows_to_masks ? within_masks(w, slices) : slices;
}

INLINE box run_early_pass(worker *w, pass *p, const planned_pass *one, box data) {
    const destination to = one[1].method->wants_margins ? margins_for(p) : anywhere;
    p->axes = one->axes;
    return run_method(w, one->method, p, data, &to);
}

/* All passes but the last, each of which writes over the result of the one before last. They take turns between two
 * stacks of scratch, so that the last pass has the first stack. */
static box take_turns(worker *w, pass *p, box data) {
    const scratch_mark stacks[] = {w->scratch, second_stack(w)};
    const int early_passes = w->plan->passes - 1;
    for (int i = 0; i < early_passes; i++) {
        w->scratch = stacks[(early_passes - i) % 2];
        data = run_early_pass(w, p, &w->plan->pass[i], data);
    }
    const int64_t held = w->scratch.held;
    w->scratch = stacks[0];
    w->scratch.held = held;
    return data;
}

/* Gives an index of -1 to each window that has no tap in this piece, so that it loses to any that has some. */
static void disown_empty_windows(worker *w, const slice *slices, box maxima) {
    FOR_EACH (a, w->plan->pooled) {
        box slab = indices_of(maxima, signed_of(maxima.index_size));
        slab.dim = with_extent(w, maxima.dim, (int)a, 1);
        for (int64_t o = 0; o < slices[a].count; o++) {
            if (!taps_of(&slices[a], slices[a].first + o).count) fill_box(w, slab, UINT64_MAX);
            slab.data += maxima.dim[a].step;
        }
    }
}

/* Whether the fetch has done the first pass's work, and left each of its windows one tap in its own place. */
static bool is_first_pass_done(const worker *w, const reduction *r, const slice *slices, box fetched) {
    if (fetched.in_place || r->kind != VALUES || w->plan->state.weighted) return false;
    FOR_EACH (a, w->plan->pass->axes) {
        const slice *const s = &slices[a];
        if (s->window->kernel > 1 || s->window->stride > 1 || !is_unclipped(s)) return false;
    }
    return fetched.type == (format)r->acc;
}

static box reduce_piece(worker *w, const reduction *r, const slice *slices, const destination *to, bool partial) {
    const planned_pass *const last = &w->plan->pass[w->plan->passes - 1];
    pass p = pass_over(w->plan, slices, 0, r->op, r->acc);
    box data = r->fetch(w, r, slices);
    if (RARELY(w->plan->passes > STACKED_PASSES)) {
        data = take_turns(w, &p, data);
    } else {
        const planned_pass *const first = w->plan->pass + is_first_pass_done(w, r, slices, data);
        for (const planned_pass *one = first; one < last; one++) data = run_early_pass(w, &p, one, data);
    }
    p.axes = last->axes;
    const box states = run_method(w, last->method, &p, data, to);
    if (partial && r->kind == ARGMAX) disown_empty_windows(w, slices, states);
    return states;
}

/* A border's inputs are copied, and its length is the caller's to choose. So where a tile's windows leave gaps between
 * their taps, they get a smaller dilation, over inputs without those gaps. */
const slice *close_up_borders(worker *w, const slice *slices) {
    slice *const closed = copy_slices(w, slices);
    FOR_EACH (a, w->plan->bordered) {
        slice *const s = &closed[a];
        const int64_t dilation = s->window->dilation;
        const int64_t run = (s->count - 1) * s->window->stride + 1;
        if (dilation <= run) continue;
        fp_window *const denser = memcpy(TAKE(w, fp_window, 1), s->window, sizeof(fp_window));
        const int64_t inputs = s->high - s->low;
        s->high = s->low + inputs / dilation * run + min(inputs % dilation, run);
        s->gap = dilation - run;
        s->window = denser;
        denser->dilation = run;
        denser->length = s->high;
    }
    return closed;
}

/* One pass over all pooled axes, since a median of medians is no median. Fetching may change the worker's plan. */
static box sort_windows(worker *w, const reduction *r, const slice *slices, const destination *to) {
    if (RARELY(w->plan->bordered)) slices = close_up_borders(w, slices);
    box elements = r->fetch(w, r, slices);
    const state_plan *const plan = w->plan;
    const pass p = pass_over(plan, slices, plan->pooled, r->op, plan->state.acc);
    if (!plan->pass->method->fetches) elements = keys_of(w, fit_for_kernels(w, elements, plan->staged), p.acc);
    return run_method(w, plan->pass->method, &p, elements, to);
}

static box reduce_halves(worker *w, const reduction *r, slice *slices, int a, piece_walker *walk) {
    const slice whole = slices[a];
    const int64_t middle = whole.low + (whole.high - whole.low) / 2;
    const box total = new_states(w, r, slices);
    const scratch_mark mark = w->scratch;
    confine(&slices[a], whole.low, middle);
    copy_states(w, r, total, walk_pieces(w, r, slices, &anywhere, true, walk));
    w->scratch = mark;
    confine(&slices[a], middle, whole.high);
    merge(w, r, slices, total, walk_pieces(w, r, slices, &anywhere, true, walk));
    w->scratch = mark;
    slices[a] = whole;
    return total;
}

box walk_pieces(worker *w, const reduction *r, slice *slices, const destination *to, bool partial, piece_walker *walk) {
    if (!have_inputs(w, slices)) return empty_states(w, r, slices);
    FOR_AXES (a, w)
        if (slices[a].high - slices[a].low > w->plan->axis[a].piece) return reduce_halves(w, r, slices, a, walk);
    return walk(w, r, slices, to, partial);
}

box walk_boxes(worker *w, const reduction *r, slice *slices, const destination *to, bool partial) {
    if (r->kind == SORTED) return sort_windows(w, r, slices, to);
    if (RARELY(are_expanding(w, r, slices))) return walk_expanding(w, r, slices, to, walk_boxes);
    return walk_pieces(w, r, slices, to, partial, reduce_piece);
}

box count_box_taps(worker *w, const slice *slices, fp_type type) {
    return tap_counts(w, slices, FP_BY_VALID_TAPS, 1, type);
}

int64_t uniform_box_taps(const worker *w, const slice *slices) { return uniform_taps(slices, w->rank); }

int64_t fewest_box_taps(worker *w, const slice *slices) { return uniform_box_taps(w, slices); }

const window_kind boxes_kind = {.takes = takes, .is_separable = true, AS_BOXES(walk_boxes)};
