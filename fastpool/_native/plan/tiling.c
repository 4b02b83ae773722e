/* Cuts a reduction into tiles, pieces and parts. docs/architecture.md explains the model. */
#include "engine/planner.h"

typedef struct {
    fp_plan *plan;
    budget budget;
    int size, lane_size; /* of an input element, and of an accumulator with its twins */
    int vector;
    bool can_cut;   /* whether a window may be reduced in pieces */
    uint64_t fixed; /* axes whose tile stays as it is */
    uint64_t flat;  /* axes whose cost is flat in the window's span, if tiles are about as long */
    double *inputs; /* the extents of a tile's largest piece */
} tiling;

static void set_tile(const tiling *t, int a, int64_t tile) {
    plan_axis *axis = &t->plan->axis[a];
    axis->tile = tile, t->inputs[a] = (double)min(inputs_of(&axis->window, tile), axis->piece);
}

static double tile_outputs(const fp_plan *plan) {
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
    const int a = t->plan->rank - 1, lanes = t->vector / t->size;
    const int64_t unit = min_plane_group(t->plan, &plane_bytes), count = t->plan->axis[a].window.count;
    const double bytes = fmin(PLANE_GROUP_SHARE * t->budget.near, count * plane_bytes / wanted);
    int64_t groups = ceil_div(count, unit * (int64_t)fmax(1, bytes / (unit * plane_bytes)));
    groups += groups % 2 && count >= (groups + 1) * unit && wanted > 1; /* for two threads */
    const int64_t planes = ceil_div(count, groups * lanes) * lanes;
    set_tile(t, a, min(count, planes + lanes * (planes * t->size % CROWDING == 0)));
    t->fixed |= BIT(a);
}

/* A mask that is the same for all channels often leaves out only the ends of each plane, which a tile of one plane
 * needn't read: see within_masks. */
static void set_planes_apart(const tiling *t) {
    const fp_plan *plan = t->plan;
    const plan_axis *last = &plan->axis[plan->rank - 1];
    if (last->step[FP_SECOND] || last->step[FP_THIRD] || plan->transposed) return;
    for (int a = 0; a < first_of(plan->pooled); a++)
        if (plan->axis[a].step[FP_SECOND] && product(t->inputs, a + 1, plan->rank) * t->size >= MASKED_PLANE)
            set_tile(t, a, 1);
}

static void limit_taps(const tiling *t, const planned_pass *one) {
    int64_t room = count_of(one->axes) > 1 ? PASS_TAPS : INT64_MAX;
    for (int a = last_of(one->axes); a >= 0; a--) {
        if (!(one->axes & BIT(a))) continue;
        plan_axis *axis = &t->plan->axis[a];
        const fp_window *v = &axis->window;
        const int64_t limit = one->needs.piece_taps ? min(one->needs.piece_taps, room) : room, taps = max_taps(v);
        if (taps > limit) {
            axis->piece = limit * (v->kind == FP_REGULAR ? v->dilation : 1);
            set_tile(t, a, (int64_t)fmax(1, fmin(v->count, (double)axis->piece * v->count / v->length)));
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

/* About what a tile keeps in the cache. What is only streamed counts for little. */
static double tile_bytes(const tiling *t) {
    const fp_plan *plan = t->plan;
    const numerics *n = &plan->numerics;
    const double built = plan->bordered || plan->reduction.masked ? product(t->inputs, 0, plan->rank) * t->size : 0;
    if (plan->pass->method->fetches) return tile_outputs(plan) * t->lane_size + built;
    const bool copies = plan->summary.copies;
    const double streamed = plan->passes == 1 ? 8 : 4;
    double extents[plan->rank];
    memcpy(extents, t->inputs, sizeof extents);
    double total = product(extents, 0, plan->rank) *
                   (copies ? max(t->size, n->kind == MOMENTS ? 8 : t->lane_size) : t->size / streamed);
    for (const planned_pass *one = plan->pass, *last = one + plan->passes - 1; one <= last; one++) {
        if (one->method->along_row) total += row_scratch(t, one, extents);
        FOR_EACH (a, one->axes) extents[a] = (double)plan->axis[a].tile;
        const int inner = last_of(one->axes) + !one->method->along_row;
        const double run_bytes = product(extents, inner, plan->rank) * t->lane_size;
        const bool held = plan->passes <= STACKED_PASSES || one < plan->pass + 2;
        if (held && (one < last || run_bytes < t->vector))
            total += product(extents, 0, inner) * fmax(run_bytes, t->vector);
    }
    const bool counts_apart = plan->reduction.min_count && n->division != DIVIDE_BY_OWN_COUNT;
    const bool held = copies || counts_apart || !is_plain(plan->reduction.family);
    const bool straight_to_result = t->size == size_of(n->acc) || n->kind == ARGMAX;
    return total + tile_outputs(plan) * t->lane_size / (held ? 1 : straight_to_result ? streamed : 4);
}

/* The share of work that bisecting this axis adds: inputs that both tiles need, and shorter runs. */
static double harm(const tiling *t, int a) {
    const fp_plan *plan = t->plan;
    const int64_t tile = plan->axis[a].tile, smaller = ceil_div(tile, 2);
    const double inputs = (double)inputs_of(&plan->axis[a].window, smaller);
    double repeated = fmax(0, inputs * tile / smaller / inputs_of(&plan->axis[a].window, tile) - 1);
    const needs *first = &plan->pass->needs;
    if (plan->pass->axes & BIT(a) && first->free_halo_from && tile >= first->free_halo_from && !plan->summary.copies)
        repeated /= 8;
    for (const planned_pass *one = plan->pass; one < plan->pass + plan->passes; one++) {
        const int64_t step = one->needs.step;
        if (step && a == first_of(one->axes))
            repeated += 2.0 * ceil_div(smaller, step) / ceil_div(tile, step) - 1 + 0.5 * (smaller < step);
    }
    const double shortness = SHORT_RUN / (fmin(inputs, t->inputs[a]) * product(t->inputs, a + 1, plan->rank) * t->size);
    return repeated + fmax(shortness, sqrt(shortness) / 2); /* prefetchers take some pages to get going */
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

/* A flat pass stays flat only in tiles about as long as its window, and the halos of many axes multiply. Scratch then
 * grows in proportion to a window. */
static bool may_bisect(const tiling *t, int a) {
    const plan_axis *axis = &t->plan->axis[a];
    const int64_t smaller = ceil_div(axis->tile, 2);
    if (axis->tile == 1 || t->fixed & BIT(a)) return false;
    if (count_of(t->plan->pooled) > 3 &&
        repeats_with(t, a, smaller) > fmax(MOST_REPEATS, repeats_with(t, a, axis->tile)))
        return false;
    const fp_window *v = &axis->window;
    const double stretch = v->kind == FP_ADJOINT ? (double)smaller / v->stride : (double)smaller * v->stride;
    if (t->flat & BIT(a)) return 1.5 * stretch >= (double)inputs_of(v, 1);
    return !t->flat || a <= t->plan->row || t->plan->pass->method->fetches ||
           smaller * product(t->inputs, a + 1, t->plan->rank) * size_of(t->plan->numerics.acc) >= t->vector;
}

/* Whether a tile has several lines in front of this axis, which a cut along it would set apart in memory. */
static bool breaks_runs(const fp_plan *plan, int cut) {
    for (int a = 0; a < cut; a++)
        if (plan->axis[a].tile > 1) return true;
    return false;
}

static void shrink_tiles(const tiling *t, int wanted) {
    const fp_plan *plan = t->plan;
    for (;;) {
        const double bytes = tile_bytes(t);
        const int64_t tiles = tile_count(plan);
        if (bytes <= t->budget.near && tiles >= wanted) return;
        int axis = -1;
        double least = INFINITY;
        FOR_AXES (a, plan) {
            const double added = may_bisect(t, a) ? harm(t, a) : INFINITY;
            if (added < least) least = added, axis = a;
        }
        if (axis < 0) return;
        if (least > TOLERABLE && bytes <= t->budget.far && (tiles >= min(wanted, 2) || least > RUINOUS)) return;
        if (bytes <= t->budget.whole && tiles >= wanted && breaks_runs(plan, axis)) return;
        if (least > RUINOUS && 8 * tile_outputs(plan) <= t->budget.most / 4 && (bytes <= t->budget.most || t->can_cut))
            return;
        set_tile(t, axis, ceil_div(plan->axis[axis].tile, 2));
    }
}

static void fit_blocks(const tiling *t, const planned_pass *one) {
    const int a = first_of(one->axes);
    const int64_t tile = t->plan->axis[a].tile, block = one->needs.block;
    if (block && block < tile && tile < t->plan->axis[a].window.count) set_tile(t, a, tile - tile % block);
}

/* Along one axis. Each piece gives all of a tile's results, and some methods also those that the stride skips. */
static double results_of_piece(const fp_plan *plan, int a) {
    for (const planned_pass *one = plan->pass; a == plan->row && one < plan->pass + plan->passes; one++)
        if (one->needs.unstrided) return (plan->axis[a].tile - 1.0) * plan->axis[a].window.stride + 1;
    return (double)plan->axis[a].tile;
}

/* An input at the array's end, or of an odd layout, is copied whole, so its size counts in full here. */
static void shrink_pieces(const tiling *t) {
    const fp_plan *plan = t->plan;
    while (t->can_cut && fmax(tile_bytes(t), product(t->inputs, 0, plan->rank) * t->size) > t->budget.most) {
        int longest = -1;
        FOR_EACH (a, plan->pooled) {
            const double results = results_of_piece(plan, (int)a);
            const double least = t->flat & BIT(a) ? 4 * results : fmax(t->flat ? 16 : 1, 2 * results - 1);
            if (t->inputs[a] > least && (longest < 0 || t->inputs[a] > t->inputs[longest])) longest = (int)a;
        }
        if (longest < 0) return;
        plan->axis[longest].piece = (int64_t)ceil(t->inputs[longest] / 2);
        set_tile(t, longest, plan->axis[longest].tile);
    }
}

static double work_of(const tiling *t) {
    const fp_plan *plan = t->plan;
    double inputs = 1, outputs = 1, taps = 0;
    FOR_AXES (a, plan) {
        const fp_window *v = &plan->axis[a].window;
        inputs *= fmin(v->length, (double)v->count * max_taps(v)), outputs *= (double)v->count;
    }
    for (const planned_pass *one = plan->pass; one < plan->pass + plan->passes; one++) {
        double own = 1;
        FOR_EACH (a, one->axes) own *= (double)max_taps(&plan->axis[a].window);
        if (plan->numerics.kind == SORTED) return outputs * own * t->lane_size;
        taps += fmin(own, 16);
    }
    const bool maps = plan->summary.copies || !is_plain(plan->reduction.family);
    return (inputs + outputs * (1 + floor(taps / 4))) * t->lane_size * (maps ? 2 : 1);
}

/* Where tiles are too few for the threads, each is first reduced in parts along its longest window. */
static void cut_parts(const tiling *t, int wanted) {
    fp_plan *plan = t->plan;
    const double result_bytes = 8 * tile_outputs(plan);
    const bool merges = is_plain(plan->reduction.family) || plan->numerics.kind == MOMENTS;
    if (wanted < 2 || !t->can_cut || !merges || result_bytes > t->budget.far / 16) return;
    int64_t longest = 0;
    FOR_EACH (a, plan->pooled) {
        const int64_t reach = inputs_of(&plan->axis[a].window, plan->axis[a].tile) / plan->axis[a].tile;
        if (min(reach, t->budget.tiles) > min(longest, t->budget.tiles)) longest = reach, plan->part_axis = (int)a;
    }
    plan->parts = (int)max(1, min(wanted / tile_count(plan), longest / 4));
    plan->slot_bytes = round_up((int64_t)result_bytes, FP_CACHE_LINE) * 9 + SLACK; /* eight limbs and a count */
}

/* Sets apart the outputs whose kernels would read past the array's ends. A small tile is copied sooner than another is
 * set up. */
static void trim_ends(const tiling *t) {
    fp_plan *plan = t->plan;
    int a = 0;
    while (a <= plan->row && plan->axis[a].tile == 1) a++;
    if (a > plan->row || plan->summary.copies || plan->bordered || plan->parts > 1 || !plan->operand[FP_FIRST].bytes ||
        product(t->inputs, 0, plan->rank) * t->size < t->budget.thread / 3 || !is_allowed(plan, ID_trim))
        return;
    const needs *first = &plan->pass->needs;
    const fp_window *row = &plan->axis[plan->row].window, *v = &plan->axis[a].window;
    const int64_t pixels = first->run ? first->run : plan->pass->method->along_row ? row->count : row->length;
    const bool short_runs = (double)pixels * elements_behind(plan, plan->row) * t->lane_size <= t->vector;
    const int64_t reach = ceil_div(SLACK, max(1, llabs(plan->axis[a].step[FP_FIRST]))) + span_of(v) - 1;
    const double outputs = ceil((double)reach * v->count / v->length);
    if (4 * outputs > plan->axis[a].tile) return;
    plan->trim_axis = a, plan->trim_first = first->room_before ? (int64_t)outputs : 0;
    plan->trim_last = first->room_after || short_runs ? (int64_t)outputs : 0;
}

double cut_tiles(fp_plan *plan) {
    const numerics *n = &plan->numerics;
    double inputs[plan->rank];
    tiling t = {.plan = plan,
                .budget = budget_of(&plan->tuning),
                .size = size_of(plan->operand[FP_FIRST].type),
                .lane_size = size_of(n->acc) * (n->kind == VALUES    ? 1
                                                : n->kind == MOMENTS ? 3
                                                                     : 2),
                .vector = plan->kernels->vector_bytes,
                .can_cut = n->kind != SORTED && n->op != OP_MEAN,
                .inputs = inputs};
    const bool fractional = plan->axis[plan->row].window.kind == FP_FRACTIONAL;
    FOR_AXES (a, plan) {
        const fp_window *v = &plan->axis[a].window;
        set_tile(&t, a, (v->kind == FP_KEPT ? fractional : is_sparse(v)) ? 1 : v->count);
        if (v->dilation > 1 && !is_sparse(v)) t.flat |= BIT(a); /* a shorter tile would hold mostly gaps */
    }
    const double work = work_of(&t);
    const int wanted = tiles_for(t.budget, work);
    if (plan->transposed) group_planes(&t, wanted);
    if (plan->reduction.masked) set_planes_apart(&t);
    for (int i = 0; i < plan->passes; i++) {
        if (plan->pass[i].method->along_row) t.fixed |= ~(2 * BIT(plan->row) - 1); /* pixels stay whole */
        if (plan->pass[i].needs.flat) t.flat |= plan->pass[i].axes;
        if (t.can_cut) limit_taps(&t, &plan->pass[i]);
    }
    shrink_tiles(&t, wanted);
    for (int i = 0; i < plan->passes; i++) fit_blocks(&t, &plan->pass[i]);
    shrink_pieces(&t);
    cut_parts(&t, wanted);
    trim_ends(&t);
    return work;
}
