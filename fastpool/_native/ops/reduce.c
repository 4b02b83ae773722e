/* Reduces a tile: in one piece if it can, else by bisecting its inputs and merging the pieces.
 * That bounds scratch for windows of any size, and keeps the error of a float sum logarithmic. */
#include "engine/moments.h"
#include "engine/ops.h"

/* The first input as it lies, in the format that the plan loads it in. */
box fetch_stored(worker *w, const reduction *r, const slice *slices) {
    box b = input_box(w, FP_FIRST, slices, INPUTS);
    assert(size_of(b.type) == size_of(w->numerics->source) &&
           (b.in_place || w->plan->summary.copies || w->plan->bordered));
    return (void)r, b.type = w->numerics->source, b;
}

/* The plan alone says whether inputs are prepared, since its tiles are sized for that. */
reduction planned_reduction(const worker *w, box (*prepare)(worker *, const reduction *, const slice *)) {
    const numerics *n = w->numerics;
    return (reduction){.kind = n->kind, .op = n->op, .acc = n->acc, .fetch = n->prepares ? prepare : fetch_stored};
}

static box new_result(worker *w, const reduction *r, const slice *slices) {
    if (r->kind == MOMENTS) return new_moments(w, dims_of(w, slices, OUTPUTS));
    box b = new_box(w, dims_of(w, slices, OUTPUTS), r->acc);
    if (r->kind != VALUES) b.twin = new_box(w, b.dim, r->acc).data, b.twin_size = size_of(r->acc);
    return b;
}

static void copy_result(worker *w, const reduction *r, box dst, box src) {
    if (r->kind == MOMENTS) return (void)memcpy(dst.data, src.data, MOMENT_PLANES * plane_step(src));
    copy_box(w, dst, src);
    if (dst.twin) copy_box(w, twin_of(dst, dst.type), twin_of(src, dst.type));
}

/* Combines a result into `total`, which has no gaps. Both are scratch, and are overstepped to a whole vector. */
void merge(worker *w, const reduction *r, const slice *slices, box total, box other) {
    if (r->kind == MOMENTS) return combine_moments(w, total, total, &other);
    int64_t count;
    if (run_of(w, other, 0, &count)) {
        const box packed = new_result(w, r, slices);
        copy_result(w, r, packed, other);
        other = packed;
    }
    count = round_up(volume(w, total.dim, 0), w->vector_bytes / size_of(r->acc));
    if (r->kind == ARGMAX) {
        w->kernels->merge_argmax[r->acc](total.data, total.twin, other.data, other.twin, count);
        return;
    }
    const ptrdiff_t offsets[] = {0, (ptrdiff_t)((uintptr_t)other.data - (uintptr_t)total.data)};
    const sweep both = one_line(total.data, total.data, count, 2, offsets);
    w->kernels->reducers[r->op][r->acc][r->acc]->direct(&both);
}

/* A window without taps in this piece must lose to any that has some. */
static void disown_empty_windows(worker *w, const reduction *r, const slice *slices, box result) {
    FOR_AXES (a, w) {
        if (slices[a].window->kind == FP_KEPT) continue;
        box slab = twin_of(result, signed_of(size_of(r->acc)));
        slab.dim = with_extent(w, result.dim, a, 1);
        for (int64_t o = 0; o < slices[a].count; o++, slab.data += result.dim[a].step)
            if (!taps_of(&slices[a], slices[a].first + o).count) fill_box(w, slab, UINT64_MAX);
    }
}

INLINE box run_early_pass(worker *w, pass *p, const planned_pass *one, box data) {
    const destination to = one[1].method->wants_margins ? margins_for(p) : anywhere;
    p->axes = one->axes;
    return run_method(w, one->method, p, data, &to);
}

/* All passes but the last, each over the result of the one before last. The last then has the first stack. */
static box take_turns(worker *w, pass *p, box data) {
    const scratch_mark feet[] = {w->scratch, second_stack(w)};
    for (int i = 0, left = w->plan->passes - 1; left; i++, left--)
        w->scratch = feet[left % 2], data = run_early_pass(w, p, &w->plan->pass[i], data);
    const int64_t held = w->scratch.held;
    return w->scratch = feet[0], w->scratch.held = held, data;
}

static box reduce_piece(worker *w, const reduction *r, const slice *slices, const box *target, bool partial) {
    FOR_AXES (a, w) {
        if (slices[a].low < slices[a].high) continue;
        const box nothing = new_result(w, r, slices);
        if (r->kind == MOMENTS) return memset(nothing.data, 0, MOMENT_PLANES * plane_step(nothing)), nothing;
        fill_box(w, nothing, neutral_bits(r->op, r->acc));
        if (nothing.twin) fill_box(w, twin_of(nothing, r->acc), UINT64_MAX);
        return nothing;
    }
    const planned_pass *next = w->plan->pass, *const last = next + w->plan->passes - 1;
    pass p = pass_over(w->plan, slices, 0, r->op, r->acc);
    box data = next->method->fetches ? operand_box(w, FP_FIRST, slices, INPUTS) : r->fetch(w, r, slices);
    if (RARELY(w->plan->passes > STACKED_PASSES)) data = take_turns(w, &p, data), next = last;
    for (; next < last; next++) data = run_early_pass(w, &p, next, data);
    p.axes = last->axes;
    const destination to = {.target = target, .divisor = r->divisor};
    if (!partial || r->kind != ARGMAX) return run_method(w, last->method, &p, data, &to);
    disown_empty_windows(w, r, slices, data = run_method(w, last->method, &p, data, &to));
    return data;
}

static box bisect(worker *w, const reduction *r, slice *slices, const box *target, bool partial) {
    if (w->plan->grouped) return reduce_groups(w, r, slices);
    FOR_AXES (a, w) {
        const slice whole = slices[a];
        if (whole.high - whole.low <= w->plan->axis[a].piece) continue;
        const box total = new_result(w, r, slices);
        const scratch_mark mark = w->scratch;
        const int64_t middle = whole.low + (whole.high - whole.low) / 2;
        confine(&slices[a], whole.low, middle);
        copy_result(w, r, total, bisect(w, r, slices, NULL, true));
        w->scratch = mark;
        confine(&slices[a], middle, whole.high);
        merge(w, r, slices, total, bisect(w, r, slices, NULL, true));
        w->scratch = mark, slices[a] = whole;
        return total;
    }
    return reduce_piece(w, r, slices, target, partial);
}

/* The room that the current part's slot has for this result. Moments are alone in theirs. */
static box claim_slot(worker *w, const reduction *r, box like) {
    const int64_t bytes =
        r->kind == MOMENTS ? plane_step(like) : round_up(volume(w, like.dim, 0) * size_of(like.type), FP_CACHE_LINE);
    like.data = w->part, w->part += bytes;
    if (like.twin) like.twin = w->part, w->part += bytes;
    return like;
}

/* The slices' outputs, by this thread in any phase. */
box reduce_alone(worker *w, const reduction *r, slice *slices) { return bisect(w, r, slices, NULL, false); }

/* The slices' outputs. They are in the target, and divided, only if the result has the target's data.
 * While only_reducing, the result goes to a part's slot instead, and the caller has nothing to do with it. */
box reduce(worker *w, const reduction *r, slice *slices, const box *target) {
    if (w->call->phase == FP_WHOLE_TILES) return bisect(w, r, slices, target, false);
    const box total = new_result(w, r, slices);
    box slot = claim_slot(w, r, total);
    if (only_reducing(w)) {
        slice *cut = &slices[w->plan->part_axis];
        const slice whole = *cut;
        const int64_t share = ceil_div(whole.high - whole.low, w->plan->parts),
                      low = whole.low + w->part_number * share;
        confine(cut, low, min(low + share, whole.high));
        copy_result(w, r, slot, bisect(w, r, slices, NULL, true));
        *cut = whole;
        return slot;
    }
    copy_result(w, r, total, slot);
    for (int part = 1; part < w->plan->parts; part++) {
        slot.data += w->plan->slot_bytes;
        if (slot.twin) slot.twin += w->plan->slot_bytes;
        merge(w, r, slices, total, slot);
    }
    return total;
}
