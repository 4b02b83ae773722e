/* Cuts a tile into phases that have no dilation, a phase into blocks, and a block into lines of windows, each of which
 * is the one before moved on. */
#include "engine/ranks.h"

fp_window phase_of(const slice *s, int64_t phase, int64_t *first_tap) {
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
    double longest_stay = 0;
    FOR_EACH (a, axes) {
        const fp_window v = first_phase(&p->slices[a]);
        const double stay = fmin((double)max_taps(&v) / (double)v.stride, (double)v.count);
        if (stay <= longest_stay) continue;
        longest_stay = stay;
        best = (int)a;
    }
    return best;
}

static void visit_blocks(worker *w, const fp_window *windows, const int64_t *extents, sliding_block phase,
                         block_visitor *visit) {
    dim *const blocks = copy_dims(w, phase.results);
    dim *const inputs = copy_dims(w, phase.src.dim);
    FOR_AXES (a, w) blocks[a].extent = max(1, (windows[a].count + extents[a] / 2) / extents[a]);
    slice *const slices = TAKE(w, slice, w->rank);
    int64_t *const at = origin(w);
    const scratch_mark mark = w->scratch;
    do {
        sliding_block b = phase;
        FOR_AXES (a, w) {
            const int64_t each = windows[a].count / blocks[a].extent;
            const int64_t extra = windows[a].count % blocks[a].extent;
            slices[a] = (slice){.window = &windows[a]};
            aim(&slices[a], at[a] * each + min(at[a], extra), each + (at[a] < extra));
            inputs[a].extent = slices[a].high - slices[a].low;
            b.src.data += slices[a].low * inputs[a].step;
            b.to.data += slices[a].first * b.results[a].step * b.to.size;
        }
        b.slices = slices;
        b.face_taps = (int64_t)window_taps(slices, w->plan->pooled ^ BIT(b.axis));
        b.src.dim = inputs;
        b.src = keys_of(w, fit_for_kernels(w, b.src, false), signed_of(b.to.size));
        visit(w, b);
        w->scratch = mark;
    } while (advance(at, blocks, w->rank));
}

/* `src` is the tile's input as it lies. Blocks have about so many of a phase's outputs along each axis. Keys are as
 * wide as the data. */
box slide_blocks(worker *w, const pass *p, box src, const int64_t *extents, int axis, block_visitor *visit) {
    const int size = size_of(src.type);
    const box keys = new_planes(w, dims_of(w, p->slices, OUTPUTS), signed_of(size), key_planes(&w->plan->wanted));
    dim *const phases = copy_dims(w, keys.dim);
    dim *const inputs = copy_dims(w, src.dim);
    dim *const results = copy_dims(w, keys.dim);
    FOR_AXES (a, w) {
        phases[a].extent = min(period_of(p->slices[a].window), p->slices[a].count);
        results[a].step = keys.dim[a].step * phases[a].extent / size;
    }
    fp_window *const windows = TAKE(w, fp_window, w->rank);
    int64_t *const at = origin(w);
    const scratch_mark mark = w->scratch;
    do {
        const key_results to = {.data = address(keys, at, w->rank), .plane_step = keys.plane_step, .size = size};
        sliding_block phase = {.axis = axis, .src = src, .to = to, .results = results, .visit_lines = visit_lines};
        phase.src.dim = inputs;
        FOR_AXES (a, w) {
            int64_t first_tap;
            windows[a] = phase_of(&p->slices[a], at[a], &first_tap);
            phase.src.data += first_tap * src.dim[a].step;
            inputs[a].step = windows[a].length > 1 ? p->slices[a].window->dilation * src.dim[a].step : 0;
        }
        visit_blocks(w, windows, extents, phase, visit);
        w->scratch = mark;
    } while (advance(at, phases, w->rank));
    return keys;
}

/* Lists the offsets of a window's real taps along these axes. Returns their count. */
static int64_t list_face(sliding_block b, uint64_t axes, const int64_t *output, ptrdiff_t *face) {
    int64_t listed = 1;
    face[0] = 0;
    while (axes) {
        const int a = last_of(axes);
        const slice *const s = &b.slices[a];
        const taps t = taps_of(s, s->first + output[a]);
        for (int64_t j = t.count - 1; j >= 0; j--) {
            const ptrdiff_t offset = (t.first - s->low + j) * b.src.dim[a].step;
            for (int64_t i = 0; i < listed; i++) face[j * listed + i] = face[i] + offset;
        }
        listed *= t.count;
        axes ^= BIT(a);
    }
    return listed;
}

static void look_up_from_kernel(void *w) { look_up(w); }

sliding_window new_sliding_window(worker *w, int64_t keys_at_each_place) {
    const int64_t places = max(1, LOOK_WORK / keys_at_each_place);
    return (sliding_window){.pause = look_up_from_kernel, .worker = w, .pause_mask = (int64_t)BIT(last_of(places)) - 1};
}

void visit_lines(worker *w, sliding_block b, sliding_visitor *visit, void *context) {
    const uint64_t face_axes = w->plan->pooled & ~b.whole & ~BIT(b.axis);
    dim *const lines = dims_of(w, b.slices, OUTPUTS);
    FOR_EACH (a, b.whole | BIT(b.axis)) lines[a].extent = 1;
    const int64_t most_face_taps = (int64_t)window_taps(b.slices, face_axes);
    ptrdiff_t *const face = TAKE(w, ptrdiff_t, most_face_taps);
    int64_t keys_at_each_place = most_face_taps;
    FOR_EACH (a, b.whole) keys_at_each_place *= b.src.dim[a].extent;

    int64_t first_tap;
    sliding_window line = new_sliding_window(w, keys_at_each_place);
    line.along = track_of(&b.slices[b.axis], 0, &first_tap);
    line.src = b.src.data;
    line.src_step = b.src.dim[b.axis].step;
    line.face = face;
    int64_t *const at = origin(w);
    do {
        line.face_taps = list_face(b, face_axes, at, face);
        line.to = b.to;
        line.to.step = b.results[b.axis].step;
        FOR_EACH (a, face_axes) line.to.data += at[a] * b.results[a].step * b.to.size;
        visit(w, &line, context);
    } while (advance(at, lines, w->rank));
}

/* The block's `src` is padded. */
static void visit_lines_of_runs(worker *w, sliding_block b, sliding_visitor *visit, void *context) {
    const tap_runs runs = b.padded->runs;
    const int size = size_of(b.src.type);
    const slice *const along = &b.padded->slices[runs.axis];
    ptrdiff_t *const starts = TAKE(w, ptrdiff_t, runs.count);
    ptrdiff_t *const ends = TAKE(w, ptrdiff_t, runs.count);
    const ptrdiff_t step = b.padded->steps[runs.axis] * size;
    for (int64_t i = 0; i < runs.count; i++) {
        starts[i] = runs.run[i].offset * size;
        ends[i] = starts[i] + runs.run[i].length * step;
    }
    sliding_window line = new_sliding_window(w, runs.count);
    line.src_step = step;
    line.face = starts;
    line.face_taps = runs.count;
    line.run_ends = ends;
    line.has_padding = b.padded->has_padding;
    const int64_t stride = along->window->stride;
    line.along = (track){.advance = stride, .taps = runs.taps, .count = along->count, .length = along->count * stride};

    dim *const lines = dims_of(w, b.padded->slices, OUTPUTS);
    lines[runs.axis].extent = 1;
    int64_t *const at = origin(w);
    do {
        line.src = b.src.data + window_start(w, b.padded, at) * size;
        line.to = b.to;
        line.to.step = b.results[runs.axis].step;
        FOR_AXES (a, w) line.to.data += at[a] * b.results[a].step * b.to.size;
        visit(w, &line, context);
    } while (advance(at, lines, w->rank));
}

sliding_block by_runs(sliding_block b, const padded_block *padded) {
    b.padded = padded;
    b.face_taps = padded->runs.count;
    b.visit_lines = visit_lines_of_runs;
    return b;
}
