/* Cuts a tile into blocks, and a block into glides: lines of windows, each of which is the one before moved on. */
#include "engine/ranks.h"

static key_results moved(key_results to, int64_t elements) {
    to.lower += elements * to.size, to.upper += elements * to.size;
    if (to.valid) to.valid += elements;
    return to;
}

/* Blocks have about so many outputs along each axis. Their keys are as wide as the data. */
box slide_blocks(worker *w, const pass *p, const destination *to, const int64_t *extents, int axis,
                 void (*visit)(worker *, sliding_block)) {
    const fp_type key = signed_of(size_of(w->plan->operand[FP_FIRST].type));
    box keys = new_box(w, dims_of(w, p->slices, OUTPUTS), key);
    keys.twin = new_box(w, keys.dim, key).data;
    if (to->valid) *to->valid = new_box(w, keys.dim, FP_I64);
    const key_results all = {keys.data, keys.twin, to->valid ? (int64_t *)to->valid->data : NULL, 0, size_of(key)};
    dim *blocks = copy_dims(w, keys.dim);
    FOR_AXES (a, w) blocks[a].extent = max(1, (blocks[a].extent + extents[a] / 2) / extents[a]);
    slice *slices = memcpy(TAKE(w, slice, w->rank), p->slices, w->rank * sizeof(slice));
    int64_t *at = origin(w);
    const scratch_mark mark = w->scratch;
    do {
        ptrdiff_t offset = 0;
        FOR_AXES (a, w) {
            const int64_t each = p->slices[a].count / blocks[a].extent, extra = p->slices[a].count % blocks[a].extent;
            const int64_t first = at[a] * each + min(at[a], extra);
            aim(&slices[a], p->slices[a].first + first, each + (at[a] < extra));
            offset += first * keys.dim[a].step;
        }
        const box src = keys_of(w, input_box(w, FP_FIRST, slices, INPUTS), key);
        visit(w, (sliding_block){slices, axis, 0, src, moved(all, offset / all.size), keys.dim});
        w->scratch = mark;
    } while (advance(at, blocks, w->rank));
    return keys;
}

/* The real taps of a window along these axes. Returns their count. */
static int64_t list_face(sliding_block b, uint64_t axes, const int64_t *output, ptrdiff_t *face) {
    int64_t listed = 1;
    face[0] = 0;
    for (int a; axes; axes ^= BIT(a)) {
        const slice *s = &b.slices[a = last_of(axes)];
        const taps t = taps_of(s, s->first + output[a]);
        for (int64_t j = t.count - 1; j >= 0; j--)
            for (int64_t i = 0; i < listed; i++)
                face[j * listed + i] = face[i] + (t.first - s->low + j * s->window->dilation) * b.src.dim[a].step;
        listed *= t.count;
    }
    return listed;
}

void visit_glides(worker *w, sliding_block b, glide_visitor *visit, void *context) {
    const uint64_t face_axes = w->plan->pooled & ~b.whole & ~BIT(b.axis);
    const slice *along = &b.slices[b.axis];
    const int64_t period = min(period_of(along->window), along->count);
    dim *lines = dims_of(w, b.slices, OUTPUTS);
    FOR_EACH (a, b.whole) lines[a].extent = 1;
    lines[b.axis].extent = period;
    int64_t most = 1, *at = origin(w);
    FOR_EACH (a, face_axes) most *= max_taps(b.slices[a].window);
    ptrdiff_t *face = TAKE(w, ptrdiff_t, most);
    do {
        int64_t first;
        glide g = {track_of(along, at[b.axis], &first), .face = face, .reduction = &w->plan->reduction};
        g.src = b.src.data + first * b.src.dim[b.axis].step;
        g.src_step = g.along.length > 1 ? along->window->dilation * b.src.dim[b.axis].step : 0;
        g.face_taps = list_face(b, face_axes, at, face);
        g.to = moved(b.to, (address((box){b.to.lower, b.results, .type = 0}, at, w->rank) - b.to.lower) / b.to.size);
        g.to.step = period * b.results[b.axis].step / b.to.size;
        visit(w, &g, context);
    } while (advance(at, lines, w->rank));
}
