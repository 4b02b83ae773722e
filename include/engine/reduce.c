/* Reduces a tile: in one piece if it can, else by halving its inputs and merging the halves.
 * The halving bounds scratch for windows of any size, and keeps the error of a float sum logarithmic. */
#include "engine.h"

static fp_type index_lanes(const reduction *r) { return signed_of(size_of(r->lanes)); }

static box new_result(worker *w, const reduction *r, const span *spans) {
    box b = new_box(w, dims_of(w, spans, OUTPUTS), r->lanes);
    if (r->kind != VALUES) b.twin = new_box(w, b.dim, r->lanes).data, b.twin_size = size_of(r->lanes);
    return b;
}

static void copy_result(worker *w, box dst, box src) {
    copy_box(w, dst, src);
    if (dst.twin) copy_box(w, twin_of(dst, dst.type), twin_of(src, dst.type));
}

/* Combines a result into `total`, which has no gaps. */
static void merge(worker *w, const reduction *r, const span *spans, box total, box other) {
    int64_t count;
    if (run_of(w, other, 0, &count)) {
        const box packed = new_result(w, r, spans);
        copy_result(w, packed, other);
        other = packed;
    }
    count = round_up(volume(w, total.dim, 0), w->vector_bytes / size_of(r->lanes));
    if (r->kind == LOCATED) {
        w->kernels->merge_located[r->lanes](total.data, total.twin, other.data, other.twin, count);
        return;
    }
    const loop once = {1, 0, 0, 0};
    const ptrdiff_t offsets[] = {0, (ptrdiff_t)((uintptr_t)other.data - (uintptr_t)total.data)};
    w->kernels->reducers[r->op][r->lanes][r->lanes]->stencil(
        &(sweep){total.data, total.data, once, once, count, 2, offsets, 0, false});
}

/* A window without taps in this piece must lose to any that has some. */
static void disown_empty_windows(worker *w, const reduction *r, const span *spans, box result) {
    FOR_AXES (a, w) {
        if (spans[a].window->kind == FP_KEPT) continue;
        box slab = twin_of(result, index_lanes(r));
        slab.dim = with_extent(w, result.dim, a, 1);
        for (int64_t o = 0; o < spans[a].count; o++, slab.data += result.dim[a].step)
            if (!taps_of(&spans[a], spans[a].first + o).count) fill_box(w, slab, UINT64_MAX);
    }
}

static box reduce_piece(worker *w, const reduction *r, const span *spans, const box *target, bool partial) {
    FOR_AXES (a, w) {
        if (spans[a].low < spans[a].high) continue;
        const box nothing = new_result(w, r, spans);
        fill_box(w, nothing, neutral_bits(r->op, r->lanes));
        if (nothing.twin) fill_box(w, twin_of(nothing, r->lanes), UINT64_MAX);
        return nothing;
    }
    box data = r->fetch(w, r, spans);
    for (const fp_pass *pass = w->plan->pass, *last = pass + w->plan->passes - 1; pass <= last; pass++) {
        const destination to =
            pass < last ? wanted_by(w, r, pass[1], spans) : (destination){.target = target, .divisor = r->divisor};
        data = (r->kind == VALUES ? reduce_values : reduce_ordered)(w, r, *pass, spans, data, &to);
    }
    if (partial && r->kind == LOCATED) disown_empty_windows(w, r, spans, data);
    return data;
}

static box reduce_halves(worker *w, const reduction *r, span *spans, const box *target, bool partial) {
    FOR_AXES (a, w) {
        const span whole = spans[a];
        if (whole.high - whole.low <= w->plan->axis[a].piece) continue;
        const box total = new_result(w, r, spans);
        const scratch_mark mark = w->scratch;
        const int64_t middle = whole.low + (whole.high - whole.low) / 2;
        confine(&spans[a], whole.low, middle);
        copy_result(w, total, reduce_halves(w, r, spans, NULL, true));
        w->scratch = mark;
        confine(&spans[a], middle, whole.high);
        merge(w, r, spans, total, reduce_halves(w, r, spans, NULL, true));
        w->scratch = mark, spans[a] = whole;
        return total;
    }
    return reduce_piece(w, r, spans, target, partial);
}

/* The room that the current part's slot has for this result. */
static box claim_slot(worker *w, box like) {
    const int64_t bytes = round_up(volume(w, like.dim, 0) * size_of(like.type), 64);
    like.data = w->part, w->part += bytes;
    if (like.twin) like.twin = w->part, w->part += bytes;
    return like;
}

/* The spans' outputs. They are in the target, and divided, only if the result has the target's data.
 * While only_reducing, the result goes to a part's slot instead, and the caller has nothing to do with it. */
box reduce(worker *w, const reduction *r, span *spans, const box *target) {
    if (w->call->phase == FP_WHOLE_TILES) return reduce_halves(w, r, spans, target, false);
    const box total = new_result(w, r, spans);
    box slot = claim_slot(w, total);
    if (only_reducing(w)) {
        span *cut = &spans[w->plan->part_axis];
        const span whole = *cut;
        const int64_t share = ceil_div(whole.high - whole.low, w->plan->parts),
                      low = whole.low + w->part_number * share;
        confine(cut, low, least(low + share, whole.high));
        copy_result(w, slot, reduce_halves(w, r, spans, NULL, true));
        *cut = whole;
        return slot;
    }
    copy_result(w, total, slot);
    for (int part = 1; part < w->plan->parts; part++) {
        slot.data += w->plan->part_bytes;
        if (slot.twin) slot.twin += w->plan->part_bytes;
        merge(w, r, spans, total, slot);
    }
    return total;
}
