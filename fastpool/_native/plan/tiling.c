/* Cuts a reduction into tiles, pieces and parts. docs/contributing/engine.md explains the model. */
#include "engine/planner.h"

/* One state's view of the tile. */
typedef struct {
    state_plan *plan;
    budget budget;
    int size;      /* of an input element */
    int lane_size; /* of all that a state holds */
    int vector;
    bool can_cut;       /* whether a window may be reduced in pieces */
    bool shares_inputs; /* other states read them too, so they should stay in the cache */
    bool holds_results; /* they stay in the cache for more work */
    uint64_t own_flat;  /* axes whose cost is flat in the window's span, if tiles are about as long */
    uint64_t flat;      /* the same for any of the states */
    uint64_t fixed;     /* axes whose tile stays as it is */
    double *inputs;     /* the extents of a tile's largest piece */
} tiling;

static void set_tile(const tiling *t, int a, int64_t tile) {
    plan_axis *axis = &t->plan->axis[a];
    axis->tile = tile;
    t->inputs[a] = (double)min(inputs_of(&axis->window, tile), axis->piece);
}

static double tile_outputs(const state_plan *plan) {
    double count = 1;
    FOR_AXES (a, plan) count *= (double)plan->axis[a].tile;
    return count;
}

/* Whether a tile of several windows would mostly hold gaps, which it might have to copy. */
static bool is_sparse(const fp_window *v) {
    return inputs_of(v, v->count) > (double)SPARSE_GAP * v->count * max_taps(v);
}

/* Whole vectors of planes: enough to pay for a tile's set-up, and no more, since each is a stream of its own. They are
 * shared evenly, because a last group that is shorter than a vector is slow to transpose. */
static void group_planes(tiling *t, int wanted) {
    double plane_bytes;
    const int a = t->plan->rank - 1;
    const int lanes = t->vector / t->size;
    const int64_t unit = min_plane_group(t->plan, &plane_bytes);
    const int64_t count = t->plan->axis[a].window.count;
    const double bytes = fmin(PLANE_GROUP_SHARE * t->budget.near, count * plane_bytes / wanted);
    int64_t groups = ceil_div(count, unit * (int64_t)fmax(1, bytes / (unit * plane_bytes)));
    groups += groups % 2 && count >= (groups + 1) * unit && wanted > 1; /* for two threads */
    const int64_t planes = ceil_div(count, groups * lanes) * lanes;
    set_tile(t, a, min(count, planes + lanes * (planes * t->size % CROWDING == 0)));
    t->fixed |= BIT(a);
}

/* Gives each large plane that has its own mask a tile. A mask that is the same for all channels often leaves out only
 * the ends of each plane, which a tile of one plane needn't read: see within_masks. */
static void set_planes_apart(const tiling *t) {
    const state_plan *plan = t->plan;
    const plan_axis *last = &plan->axis[plan->rank - 1];
    if (masks_vary_along(last) || plan->transposed) return;
    for (int a = 0; a < first_of(plan->pooled); a++)
        if (plan->axis[a].step[FP_WHERE] && product(t->inputs, a + 1, plan->rank) * t->size >= MASKED_PLANE)
            set_tile(t, a, 1);
}

/* Whether a lone window's taps are better fetched one by one, than copied with all that lies between them. */
static bool copies_wide_gaps(const state_plan *plan, const plan_axis *axis) {
    const fp_window *const v = &axis->window;
    return v->kind == FP_REGULAR && v->dilation > SPARSE_GAP && axis->tile == 1 && (plan->copies || axis->border.mode);
}

static void limit_taps(const tiling *t, const planned_pass *one) {
    int64_t room = count_of(one->axes) > 1 && !one->needs.flat ? PASS_TAPS : INT64_MAX;
    for (int a = last_of(one->axes); a >= 0; a--) {
        if (!(one->axes & BIT(a))) continue;
        plan_axis *axis = &t->plan->axis[a];
        const fp_window *v = &axis->window;
        const int64_t summable = one->needs.piece_taps ? min(one->needs.piece_taps, room) : room;
        const int64_t limit = copies_wide_gaps(t->plan, axis) ? 1 : summable;
        const int64_t taps = max_taps(v);
        if (taps > limit) {
            axis->piece = limit * (v->kind == FP_REGULAR ? v->dilation : 1);
            const double outputs = (double)axis->piece * v->count / v->length;
            set_tile(t, a, (int64_t)fmax(1, fmin((double)axis->tile, outputs)));
        }
        room = max(1, room / min(taps, limit));
    }
}

/* What a pass along the row holds beside its source and its result. */
static double row_scratch(const tiling *t, const planned_pass *one, const double *extents) {
    const int row = t->plan->row;
    const plan_axis *axis = &t->plan->axis[row];
    const double pixel_bytes = product(extents, row + 1, t->plan->rank) * t->lane_size;
    const bool padded = one->needs.pads_rows && is_clipped(&axis->window);
    const double margins = padded ? fmin(span_of(&axis->window), 2.0 * axis->tile * axis->window.stride) : 0;
    double reduced_rows = one->needs.unstrided;
    for (int a = 0; a < row; a++) reduced_rows *= one->axes & BIT(a) ? t->plan->axis[a].tile : extents[a];
    return product(extents, 0, row) * (2 * t->vector * padded + margins * pixel_bytes) +
           (reduced_rows * extents[row] + one->needs.row_copies * (extents[row] + margins)) * pixel_bytes;
}

/* The bytes of one window's state. Sorted keys may have many planes. */
static double result_size(const tiling *t) {
    const double planes = (double)key_planes(&t->plan->wanted);
    return fmax(t->lane_size, planes * size_of(t->plan->state.acc));
}

/* Of the scratch and the work of sorting each window, what a plan of sorted keys takes. */
static double share_of_sorting(const state_plan *plan) { return plan->pass->needs.sets_edges_apart ? 0.25 : 1; }

/* About what a tile keeps in the cache. What is only streamed counts for little. */
static double tile_bytes(const tiling *t) {
    const state_plan *plan = t->plan;
    const state *n = &plan->state;
    const double built = plan->bordered || plan->masked ? product(t->inputs, 0, plan->rank) * t->size : 0;
    if (plan->pass->method->fetches) return share_of_sorting(plan) * tile_outputs(plan) * result_size(t) + built;
    const bool copies = plan->copies;
    const double streamed = plan->passes == 1 ? 8 : 4;
    double extents[plan->rank];
    memcpy(extents, t->inputs, sizeof extents);
    const double copy_size = (double)max(t->size, n->kind == MOMENTS ? 8 : t->lane_size);
    const double input_size = copies ? copy_size : t->shares_inputs ? t->size : t->size / streamed;
    double total = product(extents, 0, plan->rank) * input_size;
    const planned_pass *const last = plan->pass + plan->passes - 1;
    for (const planned_pass *one = plan->pass; one <= last; one++) {
        if (one->method->along_row) total += row_scratch(t, one, extents);
        FOR_EACH (a, one->axes) extents[a] = (double)plan->axis[a].tile;
        const int inner = last_of(one->axes) + !one->method->along_row;
        const double run_bytes = product(extents, inner, plan->rank) * t->lane_size;
        const bool held = plan->passes <= STACKED_PASSES || one < plan->pass + 2;
        if (held && (one < last || run_bytes < t->vector))
            total += product(extents, 0, inner) * fmax(run_bytes, t->vector);
    }
    const bool held = copies || t->holds_results;
    const bool straight_to_result = t->size == size_of(n->acc) || n->kind == ARGMAX;
    return total + tile_outputs(plan) * result_size(t) / (held ? 1 : straight_to_result ? streamed : 4);
}

/* Whether a window slides over sorted keys. Each tile then sorts its halo too. */
static bool slides_over_keys(const tiling *t) { return t->plan->state.kind == SORTED && t->own_flat; }

/* The share of work that bisecting this axis adds: inputs that both tiles need, and shorter runs. */
static double harm(const tiling *t, int a) {
    const state_plan *plan = t->plan;
    const int64_t tile = plan->axis[a].tile;
    const int64_t smaller = ceil_div(tile, 2);
    const double inputs = (double)inputs_of(&plan->axis[a].window, smaller);
    double repeated = fmax(0, inputs * tile / smaller / inputs_of(&plan->axis[a].window, tile) - 1);
    const needs *first = &plan->pass->needs;
    if (plan->pass->axes & BIT(a) && first->free_halo_from && tile >= first->free_halo_from && !plan->copies)
        repeated /= 8;
    for (const planned_pass *one = plan->pass; one < plan->pass + plan->passes; one++) {
        const int64_t step = one->needs.step;
        if (step && a == first_of(one->axes))
            repeated += 2.0 * ceil_div(smaller, step) / ceil_div(tile, step) - 1 + 0.5 * (smaller < step);
    }
    const double shortness = SHORT_RUN / (fmin(inputs, t->inputs[a]) * product(t->inputs, a + 1, plan->rank) * t->size);
    const double streaming = fmax(shortness, sqrt(shortness) / 2); /* prefetchers take some pages to get going */
    return slides_over_keys(t) ? SLIDING_HALO * (repeated + streaming / 4) : repeated + streaming;
}

/* How often an input is read, if one axis has such tiles. */
static double repeats_with(const tiling *t, int cut, int64_t tile) {
    double repeats = 1;
    FOR_EACH (a, t->plan->pooled) {
        const fp_window *v = &t->plan->axis[a].window;
        const int64_t own = (int)a == cut ? tile : t->plan->axis[a].tile;
        if (own < v->count) repeats *= fmax(1, (double)inputs_of(v, own) * v->count / own / inputs_of(v, v->count));
    }
    return repeats;
}

/* Where windows outnumber the inputs, neighbouring tiles reduce the same inputs along the other axes. This many
 * windows keep that work within their own. */
static double least_growing_tile(const state_plan *plan, int a) {
    double taps = 1;
    FOR_EACH (other, plan->pooled & ~BIT(a)) taps *= (double)max_taps(&plan->axis[other].window);
    const fp_window *v = &plan->axis[a].window;
    return v->kind == FP_ADAPTIVE ? fmin(taps, (double)v->count / v->length) : 1;
}

/* Whether the tile may be halved along this axis. A flat pass stays flat only in tiles about as long as its window,
 * and the halos of many axes multiply. Scratch then grows in proportion to a window. */
static bool may_bisect(const tiling *t, int a) {
    const plan_axis *axis = &t->plan->axis[a];
    const int64_t smaller = ceil_div(axis->tile, 2);
    if (axis->tile == 1 || t->fixed & BIT(a) || smaller < least_growing_tile(t->plan, a)) return false;
    if (count_of(t->plan->pooled) > 3 &&
        repeats_with(t, a, smaller) > fmax(MOST_REPEATS, repeats_with(t, a, axis->tile)))
        return false;
    const fp_window *v = &axis->window;
    const double stretch = v->kind == FP_ADJOINT ? (double)smaller / v->stride : (double)smaller * v->stride;
    if (a == t->plan->row && stretch < (double)t->plan->pass->needs.row_spans * (double)(inputs_of(v, 1) - 1))
        return false;
    const double most_halo = count_of(t->flat) > 1 ? 1 : 1.5; /* times the stretch */
    if (t->flat & BIT(a)) return most_halo * stretch >= (double)inputs_of(v, 1);
    return !t->flat || a <= t->plan->row || t->plan->pass->method->fetches ||
           smaller * product(t->inputs, a + 1, t->plan->rank) * size_of(t->plan->state.acc) >= t->vector;
}

/* Whether a tile has several lines in front of this axis, which a cut along it would set apart in memory. */
static bool breaks_runs(const state_plan *plan, int cut) {
    for (int a = 0; a < cut; a++)
        if (plan->axis[a].tile > 1) return true;
    return false;
}

/* Whether a cut along this axis gains more than the share of work that it adds. A tile that fits a nearer cache, or
 * already has more siblings, has less to gain. */
static bool is_worth_a_cut(const tiling *t, int axis, double added, int wanted) {
    const state_plan *plan = t->plan;
    const budget b = t->budget;
    const double bytes = tile_bytes(t);
    const int64_t tiles = tile_count(plan);
    if (slides_over_keys(t) && added > CHEAP_SHARING && bytes <= b.near && tiles >= 2 * USUAL_TILES) return false;
    if (added > TOLERABLE && bytes <= b.far && (tiles >= min(wanted, 2) || added > RUINOUS)) return false;
    /* Single values wait for memory, which broken runs stream badly. */
    const int enough = plan->state.kind == VALUES ? (int)min(wanted, USUAL_TILES) : wanted;
    if (bytes <= b.whole && tiles >= enough && breaks_runs(plan, axis)) return false;
    const bool can_stay = 8 * tile_outputs(plan) <= b.most / 4 && (bytes <= b.most || t->can_cut);
    return added <= RUINOUS || !can_stay;
}

static void shrink_tiles(const tiling *t, int wanted) {
    const state_plan *plan = t->plan;
    while (tile_bytes(t) > t->budget.near || tile_count(plan) < wanted) {
        int axis = -1;
        double least = INFINITY;
        FOR_AXES (a, plan) {
            const double added = may_bisect(t, a) ? harm(t, a) : INFINITY;
            if (added < least) {
                least = added;
                axis = a;
            }
        }
        if (axis < 0 || !is_worth_a_cut(t, axis, least, wanted)) return;
        set_tile(t, axis, ceil_div(plan->axis[axis].tile, 2));
    }
}

static void fit_blocks(const tiling *t, const planned_pass *one) {
    const int a = first_of(one->axes);
    const int64_t tile = t->plan->axis[a].tile;
    const int64_t block = one->needs.block;
    if (block && block < tile && tile < t->plan->axis[a].window.count) set_tile(t, a, tile - tile % block);
}

/* The results of a piece along one axis. Each piece gives all of a tile's results, and some methods also those that the
 * stride skips. */
static double results_of_piece(const state_plan *plan, int a) {
    for (const planned_pass *one = plan->pass; a == plan->row && one < plan->pass + plan->passes; one++)
        if (one->needs.unstrided) return (plan->axis[a].tile - 1.0) * plan->axis[a].window.stride + 1;
    return (double)plan->axis[a].tile;
}

/* Halves the pieces until they fit in scratch. An input at the array's end, or of an odd layout, is copied whole, so
 * its size counts in full here. */
static void shrink_pieces(const tiling *t) {
    const state_plan *plan = t->plan;
    while (t->can_cut && fmax(tile_bytes(t), product(t->inputs, 0, plan->rank) * t->size) > t->budget.most) {
        int longest = -1;
        FOR_EACH (a, plan->pooled) {
            const double results = results_of_piece(plan, (int)a);
            /* A border's pieces are all built in scratch, and so are their masks. */
            const double times = !plan->axis[a].border.mode ? 4 : plan->masked ? 1 : 2;
            const double least = t->own_flat & BIT(a) ? times * results : fmax(t->own_flat ? 16 : 1, 2 * results - 1);
            if (t->inputs[a] > least && (longest < 0 || t->inputs[a] > t->inputs[longest])) longest = (int)a;
        }
        if (longest < 0) return;
        plan->axis[longest].piece = (int64_t)ceil(t->inputs[longest] / 2);
        set_tile(t, longest, plan->axis[longest].tile);
    }
}

static double work_of(const tiling *t) {
    const state_plan *plan = t->plan;
    double inputs = 1;
    double outputs = 1;
    double taps = 0;
    FOR_AXES (a, plan) {
        const fp_window *v = &plan->axis[a].window;
        inputs *= fmin(v->length, (double)v->count * max_taps(v));
        outputs *= (double)v->count;
    }
    for (const planned_pass *one = plan->pass; one < plan->pass + plan->passes; one++) {
        double own = 1;
        FOR_EACH (a, one->axes) own *= (double)max_taps(&plan->axis[a].window);
        if (plan->state.kind == SORTED) return share_of_sorting(plan) * outputs * own * t->lane_size;
        taps += fmin(own, 16);
    }
    const bool maps = plan->copies || plan->state.maps_results;
    return (inputs + outputs * (1 + floor(taps / 4))) * t->lane_size * (maps ? 2 : 1);
}

static bool can_merge_parts(const tiling *all, int states) {
    for (int i = 0; i < states; i++)
        if (!all[i].can_cut || all[i].plan->state.needs_whole_tiles) return false;
    return true;
}

/* Where tiles are too few for the threads, each is first reduced in parts along its longest window. */
static void cut_parts(fp_plan *call, const tiling *t, int wanted) {
    const state_plan *const plan = t->plan;
    const double result_bytes = 8 * tile_outputs(plan);
    if (wanted < 2 || result_bytes > t->budget.far / 16) return;
    int64_t longest = 0;
    FOR_EACH (a, plan->pooled) {
        const int64_t reach = inputs_of(&plan->axis[a].window, plan->axis[a].tile) / plan->axis[a].tile;
        if (min(reach, wanted) <= min(longest, wanted)) continue;
        longest = reach;
        call->part_axis = (int)a;
    }
    call->parts = (int)max(1, min(wanted / tile_count(plan), longest / 4));
    FOR_STATES (s, call) add_to_slots(call, s, round_up((int64_t)result_bytes, FP_CACHE_LINE) * MOST_PLANES + SLACK);
}

/* Sets apart the outputs whose kernels would read past the array's ends. A small tile is copied sooner than another is
 * set up. */
static void trim_ends(fp_plan *call, const tiling *t) {
    const state_plan *const plan = t->plan;
    int a = 0;
    while (a <= plan->row && plan->axis[a].tile == 1) a++;
    if (a > plan->row || plan->copies || plan->bordered || call->parts > 1 || !is_allowed(plan, ID_trim)) return;
    const bool is_small = product(t->inputs, 0, plan->rank) * t->size < t->budget.thread / 3;
    if (is_small || !plan->operand[plan->source].bytes) return;

    const fp_window *const v = &plan->axis[a].window;
    const int64_t reach = ceil_div(SLACK, max(1, llabs(plan->axis[a].step[plan->source]))) + span_of(v) - 1;
    const double outputs = ceil((double)reach * v->count / v->length);
    if (4 * outputs > plan->axis[a].tile) return;

    const needs *const first = &plan->pass->needs;
    const fp_window *const row = &plan->axis[plan->row].window;
    const int64_t pixels = first->run ? first->run : plan->pass->method->along_row ? row->count : row->length;
    const bool short_runs = (double)pixels * elements_behind(plan, plan->row) * t->lane_size <= t->vector;
    call->trim.axis = a;
    if (first->room_before) call->trim.first = (int64_t)outputs;
    if (first->room_after || short_runs) call->trim.last = (int64_t)outputs;
}

/* Whether the state's results are compared with counts or divided by them, after its passes. */
static bool meets_counts(const state_plan *plan) {
    FOR_OUTPUTS (o, plan->outputs)
        if (o->min_count || (o->reads_counts && (plan->masked || skips_values(plan->missing)))) return true;
    return false;
}

/* `inputs` has room for the plan's rank. */
static tiling tiling_of(state_plan *plan, double *inputs) {
    const state *const s = &plan->state;
    const int planes = s->kind == VALUES ? 1 : s->kind == MOMENTS ? MOMENT_PLANES : 2;
    tiling t = {.plan = plan,
                .budget = budget_of(&plan->tuning),
                .size = size_of(plan->source_type),
                .lane_size = size_of(s->acc) * planes,
                .vector = plan->kernels->vector_bytes,
                .can_cut = s->kind != SORTED && s->op != OP_MEAN,
                .holds_results = s->maps_results || (s->epilogue != DIVIDE_BY_OWN_COUNT && meets_counts(plan)),
                .inputs = inputs};
    FOR_AXES (a, plan) {
        const fp_window *v = &plan->axis[a].window;
        if (v->dilation > 1 && !is_sparse(v)) t.own_flat |= BIT(a); /* a shorter tile would hold mostly gaps */
    }
    for (int i = 0; i < plan->passes; i++) {
        if (plan->pass[i].method->along_row) t.fixed |= ~(2 * BIT(plan->row) - 1); /* pixels stay whole */
        if (plan->pass[i].needs.flat) t.own_flat |= plan->pass[i].axes;
    }
    return t;
}

/* Starts with the whole result as one tile. */
static tiling start_tiling(state_plan *plan, double *inputs) {
    const tiling t = tiling_of(plan, inputs);
    const bool fractional = plan->axis[plan->row].window.kind == FP_FRACTIONAL;
    FOR_AXES (a, plan) {
        const fp_window *v = &plan->axis[a].window;
        const bool one_at_a_time = v->kind == FP_KEPT ? fractional : is_sparse(v);
        set_tile(&t, a, one_at_a_time ? 1 : v->count);
    }
    return t;
}

/* Only pieces, for tiles that are cut already. */
void cut_fallback(state_plan *plan) {
    double inputs[plan->rank];
    int64_t tiles[plan->rank];
    const tiling t = tiling_of(plan, inputs);
    FOR_AXES (a, plan) {
        tiles[a] = plan->axis[a].tile;
        plan->axis[a].piece = INT64_MAX;
    }
    for (int i = 0; i < plan->passes; i++) limit_taps(&t, &plan->pass[i]);
    FOR_AXES (a, plan) set_tile(&t, a, tiles[a]);
    shrink_pieces(&t);
}

/* Gives every state the tile that one of them has come to. */
static void share_tile(const tiling *all, int states, const tiling *from) {
    for (const tiling *t = all; t < all + states; t++)
        if (t != from)
            FOR_AXES (a, t->plan) set_tile(t, a, from->plan->axis[a].tile);
}

/* An axis that one state can't have cut is one that none cuts. */
static void share_limits(tiling *all, int states, bool shares_inputs) {
    uint64_t fixed = 0;
    uint64_t flat = 0;
    for (int i = 0; i < states; i++) {
        fixed |= all[i].fixed;
        flat |= all[i].own_flat;
    }
    for (int i = 0; i < states; i++) {
        all[i].fixed = fixed;
        all[i].flat = flat;
        all[i].shares_inputs = shares_inputs;
    }
}

/* Chooses the tile, the pieces and the parts, and returns the call's work. The states take turns at shrinking the one
 * tile. Counts come last, and are small beside what they serve, so they have no say in its size unless they are alone.
 */
double cut_tiles(fp_plan *call) {
    int states = 0;
    FOR_STATES (s, call) states++;
    const int sizing = call->counts && states > 1 ? states - 1 : states;
    double inputs[states][call->states->rank];
    tiling all[states];
    int started = 0;
    FOR_STATES (s, call) {
        all[started] = start_tiling(s, inputs[started]);
        started++;
    }
    double work = 0;
    for (int i = 0; i < sizing; i++) work += work_of(&all[i]);
    const int wanted = tiles_for(all->budget, work);

    if (all->plan->transposed) group_planes(all, wanted);
    if (all->plan->masked) set_planes_apart(all);
    share_tile(all, states, all);
    share_limits(all, states, sizing > 1);
    for (const tiling *t = all; t < all + states; t++) {
        for (int i = 0; t->can_cut && i < t->plan->passes; i++) limit_taps(t, &t->plan->pass[i]);
        share_tile(all, states, t);
    }
    for (const tiling *t = all; t < all + sizing; t++) {
        shrink_tiles(t, wanted);
        for (int i = 0; i < t->plan->passes; i++) fit_blocks(t, &t->plan->pass[i]);
        share_tile(all, states, t);
    }
    for (const tiling *t = all; t < all + states; t++) shrink_pieces(t);
    if (can_merge_parts(all, states)) cut_parts(call, all, wanted);
    for (const tiling *t = all; t < all + sizing; t++) trim_ends(call, t);
    return work;
}
