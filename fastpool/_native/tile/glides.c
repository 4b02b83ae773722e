/* Cuts a tile into phases that have no dilation, a phase into blocks, and a block into glides: lines of windows, each
 * of which is the one before moved on. */
#include "engine/ranks.h"

/* The windows of every period-th output from `phase` on, counted along the grid of their taps. */
static fp_window phase_of(const slice *s, int64_t phase, int64_t *first_tap) {
    const track t = track_of(s, phase, first_tap);
    return (fp_window){s->window->kind, t.length, t.count, t.taps, t.advance, 1, -t.first, 0};
}

fp_window first_phase(const slice *s) {
    int64_t first_tap;
    return phase_of(s, 0, &first_tap);
}

/* Of these axes, the one along which the least of a window changes. The outermost has faces without gaps. */
int sliding_axis(const pass *p, uint64_t axes) {
    int best = first_of(axes);
    double most = 0;
    FOR_EACH (a, axes) {
        const fp_window v = first_phase(&p->slices[a]);
        const double stay = fmin((double)max_taps(&v) / (double)v.stride, (double)v.count);
        if (stay > most) most = stay, best = (int)a;
    }
    return best;
}

static key_results moved(key_results to, int64_t elements) {
    to.lower += elements * to.size, to.upper += elements * to.size;
    if (to.valid) to.valid += elements;
    return to;
}

static void visit_blocks(worker *w, const fp_window *windows, const int64_t *extents, sliding_block phase,
                         block_visitor *visit) {
    dim *blocks = copy_dims(w, phase.results), *inputs = copy_dims(w, phase.src.dim);
    FOR_AXES (a, w) blocks[a].extent = max(1, (windows[a].count + extents[a] / 2) / extents[a]);
    slice *slices = TAKE(w, slice, w->rank);
    int64_t *at = origin(w);
    const scratch_mark mark = w->scratch;
    do {
        sliding_block b = phase;
        FOR_AXES (a, w) {
            const int64_t each = windows[a].count / blocks[a].extent, extra = windows[a].count % blocks[a].extent;
            slices[a] = (slice){.window = &windows[a]};
            aim(&slices[a], at[a] * each + min(at[a], extra), each + (at[a] < extra));
            b.src.data += slices[a].low * inputs[a].step, inputs[a].extent = slices[a].high - slices[a].low;
            b.to = moved(b.to, slices[a].first * b.results[a].step);
        }
        b.slices = slices, b.src.dim = inputs;
        b.src = keys_of(w, fit_for_kernels(w, b.src, false), signed_of(b.to.size));
        visit(w, b);
        w->scratch = mark;
    } while (advance(at, blocks, w->rank));
}

/* `src` is the tile's input as it lies. Blocks have about so many of a phase's outputs along each axis. Keys are as
 * wide as the data. */
box slide_blocks(worker *w, const pass *p, box src, const destination *to, const int64_t *extents, int axis,
                 block_visitor *visit) {
    const int size = size_of(src.type);
    box keys = new_box(w, dims_of(w, p->slices, OUTPUTS), signed_of(size));
    keys.twin = new_box(w, keys.dim, keys.type).data;
    if (to->valid) *to->valid = new_box(w, keys.dim, FP_I64);
    dim *phases = copy_dims(w, keys.dim), *inputs = copy_dims(w, src.dim), *results = copy_dims(w, keys.dim);
    FOR_AXES (a, w) {
        phases[a].extent = min(period_of(p->slices[a].window), p->slices[a].count);
        results[a].step *= phases[a].extent, results[a].step /= size;
    }
    fp_window *windows = TAKE(w, fp_window, w->rank);
    int64_t *at = origin(w), first_tap;
    const scratch_mark mark = w->scratch;
    do {
        sliding_block phase = {
            NULL,   axis, 0, src, {keys.data, keys.twin, to->valid ? (int64_t *)to->valid->data : NULL, 0, size},
            results};
        phase.to = moved(phase.to, (address(keys, at, w->rank) - keys.data) / size), phase.src.dim = inputs;
        FOR_AXES (a, w) {
            windows[a] = phase_of(&p->slices[a], at[a], &first_tap);
            phase.src.data += first_tap * src.dim[a].step;
            inputs[a].step = windows[a].length > 1 ? p->slices[a].window->dilation * src.dim[a].step : 0;
        }
        visit_blocks(w, windows, extents, phase, visit);
        w->scratch = mark;
    } while (advance(at, phases, w->rank));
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
                face[j * listed + i] = face[i] + (t.first - s->low + j) * b.src.dim[a].step;
        listed *= t.count;
    }
    return listed;
}

static void pause_glide(void *w) { look_up(w); }

void visit_glides(worker *w, sliding_block b, glide_visitor *visit, void *context) {
    const uint64_t face_axes = w->plan->pooled & ~b.whole & ~BIT(b.axis);
    dim *lines = dims_of(w, b.slices, OUTPUTS);
    FOR_EACH (a, b.whole | BIT(b.axis)) lines[a].extent = 1;
    int64_t most = (int64_t)window_taps(b.slices, face_axes), *at = origin(w), first_tap;
    ptrdiff_t *face = TAKE(w, ptrdiff_t, most);
    glide g = {track_of(&b.slices[b.axis], 0, &first_tap), b.src.data, b.src.dim[b.axis].step, face,
               .reduction = &w->plan->reduction};
    int64_t at_each_place = most;
    FOR_EACH (a, b.whole) at_each_place *= b.src.dim[a].extent;
    g.pause = pause_glide, g.worker = w, g.pause_mask = (int64_t)BIT(last_of(max(1, LOOK_WORK / at_each_place))) - 1;
    do {
        g.face_taps = list_face(b, face_axes, at, face), g.to = b.to, g.to.step = b.results[b.axis].step;
        FOR_EACH (a, face_axes) g.to = moved(g.to, at[a] * b.results[a].step);
        visit(w, &g, context);
    } while (advance(at, lines, w->rank));
}
