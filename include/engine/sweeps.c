/* Cuts a pass into sweeps, within which all windows have the same shape, and finds room for its result. */
#include "engine.h"

/* Scratch in which each run, made of the axes from `inner` on, starts `pitch` bytes after the last. */
static box new_pitched(worker *w, const dim *extents, fp_type type, int inner, int64_t pitch, int64_t lead) {
    dim *dims = copy_dims(w, extents);
    int64_t bytes = size_of(type);
    for (int a = w->rank; a >= 0; a--) {
        if (a < w->rank) dims[a].step = bytes, bytes *= dims[a].extent;
        if (a == inner) bytes = pitch;
    }
    lead += HEADROOM;
    return (box){.data = (char *)take(w, lead + bytes + SLACK) + lead,
                 .dim = dims,
                 .type = type,
                 .roomy = true,
                 .headroom = true};
}

static int64_t pixel_bytes(const worker *w, const dim *dims, fp_type type) {
    return volume(w, dims, w->plan->row + 1) * size_of(type);
}

/* The gap between two rows is the trailing margin of one and the leading margin of the next. */
static int64_t gap_bytes(const worker *w, const dim *dims, fp_type type, const destination *to) {
    return round_up(most(to->lead, to->trail) * pixel_bytes(w, dims, type), w->vector_bytes);
}

static int64_t row_pitch(const worker *w, const dim *dims, fp_type type, const destination *to) {
    const int64_t bytes = dims[w->plan->row].extent * pixel_bytes(w, dims, type);
    return round_up(bytes, w->vector_bytes) + gap_bytes(w, dims, type, to);
}

/* Aligned rows with room for margins, which pad_rows fills once the rows are written. */
box new_rows(worker *w, const dim *extents, fp_type type, const destination *to) {
    box b =
        new_pitched(w, extents, type, w->plan->row, row_pitch(w, extents, type, to), gap_bytes(w, extents, type, to));
    b.margins = true;
    return b;
}

/* Pads all but the first `pixels` of each row. */
void pad_rows(worker *w, box b, int64_t pixels, const destination *to) {
    const int64_t gap = gap_bytes(w, b.dim, b.type, to), pitch = row_pitch(w, b.dim, b.type, to);
    const int64_t used = pixels * pixel_bytes(w, b.dim, b.type);
    const uint64_t pattern = to->padding * (UINT64_MAX / all_bits(b.type));
    if (!gap) return;
    w->kernels->fill_rows(b.data - gap, 1, 0, gap, pattern);
    w->kernels->fill_rows(b.data + used, volume(w, b.dim, 0) / volume(w, b.dim, w->plan->row), pitch, pitch - used,
                          pattern);
}

/* A result without gaps, from a kernel that oversteps each row by up to two vectors. The last few rows of a target go
 * through scratch. */
box overstepping_rows(worker *w, const dim *extents, fp_type type, const destination *to, row_writer *write,
                      const void *job) {
    int64_t run;
    const bool direct =
        to->target && to->target->type == type && to->divisor == 0 && run_of(w, *to->target, 0, &run) == 0;
    const box result = direct ? *to->target : new_box(w, extents, type);
    const int64_t rows = volume(w, extents, 0) / volume(w, extents, w->plan->row),
                  row_bytes = volume(w, extents, w->plan->row) * size_of(type);
    const int64_t held = direct ? least(rows, ceil_div(2 * w->vector_bytes, row_bytes)) : 0, first = rows - held;
    write(w, job, result.data, (loop){first, 0, row_bytes, 0}, 0);
    if (!held) return result;
    char *const last_rows = take(w, held * row_bytes + SLACK);
    write(w, job, last_rows, (loop){held, 0, row_bytes, 0}, first);
    memcpy(result.data + first * row_bytes, last_rows, held * row_bytes);
    return result;
}

/* The state of the walk over a pass's segments. */
typedef struct {
    const sweeper *pass;
    int inner; /* the first axis of the run */
    int64_t run;
    segment **segments;
    int *segment_counts;
    int64_t *taps;                 /* by axis, of the current segments */
    int *tap_axes, tap_axis_count; /* the one that weighs least in an index first */
    loop *loops;
} walk;

/* Calls the visitor with the two innermost loops, for each step of the others. */
static void visit_loops(worker *w, const sweeper *p, sweep s, const loop *loops, int count, int64_t position,
                        const int64_t *deltas) {
    if (count > 2) {
        for (int64_t i = 0; i < loops->count; i++) {
            sweep step = s;
            step.src += i * loops->src, step.dst += i * loops->dst;
            visit_loops(w, p, step, loops + 1, count - 1, position + i * loops->position, deltas);
        }
        return;
    }
    const loop once = {1, 0, 0, 0};
    const scratch_mark mark = w->scratch;
    s.inner = count > 0 ? loops[count - 1] : once, s.outer = count > 1 ? loops[0] : once;
    p->visit(w, p, &s, (tap_indices){position, deltas});
    w->scratch = mark;
}

static void visit_segments(worker *w, const walk *k, const char *src, char *dst, int64_t position, int loops) {
    const sweeper *p = k->pass;
    int64_t total = 1, run = k->run;
    for (int i = 0; i < k->tap_axis_count; i++) total *= k->taps[k->tap_axes[i]];
    const scratch_mark mark = w->scratch;
    ptrdiff_t *offsets = TAKE(w, ptrdiff_t, total + 1);
    int64_t *deltas = TAKE(w, int64_t, total + 1);
    offsets[0] = deltas[0] = 0;
    for (int64_t i = 0, listed = 1; total && i < k->tap_axis_count; listed *= k->taps[k->tap_axes[i++]]) {
        const int a = k->tap_axes[i];
        for (int64_t j = k->taps[a] - 1; j >= 0; j--) {
            const int64_t distance = j * tap_step(p->spans[a].window);
            const ptrdiff_t offset = a >= k->inner ? p->row_offsets[j] : distance * p->src.dim[a].step;
            for (int64_t t = 0; t < listed; t++)
                offsets[j * listed + t] = offsets[t] + offset,
                                     deltas[j * listed + t] = deltas[t] + distance * w->plan->axis[a].weight;
        }
    }
    /* Lines that follow each other on both sides make one longer run. */
    for (; loops && !p->row_run && total; run *= k->loops[--loops].count) {
        const loop *last = &k->loops[loops - 1];
        if (last->position || last->src != run * size_of(p->src.type) || last->dst != run * size_of(p->dst.type)) break;
    }
    const sweep s = {.dst = dst, .src = src, .run = run, .taps = (int)total, .offsets = offsets, .divisor = p->divisor};
    visit_loops(w, p, s, k->loops, loops, position, deltas);
    w->scratch = mark;
}

static void walk_axis(worker *w, const walk *k, int a, const char *src, char *dst, int64_t position, int loops) {
    const sweeper *p = k->pass;
    for (; a < k->inner && !(p->axes >> a & 1); a++) {
        k->loops[loops] = (loop){p->dst.dim[a].extent, p->src.dim[a].step, p->dst.dim[a].step, 0};
        loops += p->dst.dim[a].extent > 1 && !(p->whole >> a & 1);
    }
    if (a == k->inner) {
        visit_segments(w, k, src, dst, position, loops);
        return;
    }
    const ptrdiff_t src_step = p->src.dim[a].step, dst_step = p->dst.dim[a].step;
    const int64_t weight = w->plan->axis[a].weight;
    for (const segment *g = k->segments[a]; g < k->segments[a] + k->segment_counts[a]; g++) {
        k->taps[a] = g->taps;
        k->loops[loops] = (loop){g->count, g->advance * src_step, g->stride * dst_step, g->advance * weight};
        walk_axis(w, k, a + 1, src + g->start * src_step, dst + g->first * dst_step,
                  position + (p->spans[a].low + g->start) * weight, loops + (g->count > 1));
    }
}

static void walk_pass(worker *w, const sweeper *p, int inner, int64_t run) {
    walk k = {p,
              inner,
              run,
              TAKE(w, segment *, w->rank),
              TAKE(w, int, w->rank),
              TAKE(w, int64_t, w->rank),
              TAKE(w, int, w->rank),
              0,
              TAKE(w, loop, w->rank + 1)};
    for (int a = w->plan->row; a >= 0; a--) {
        if (p->axes >> a & 1)
            k.segment_counts[a] = segments_of(w, &p->spans[a], &k.segments[a]);
        else if (a == w->plan->row && p->row_run)
            k.taps[a] = p->row_taps;
        else
            continue;
        int i = k.tap_axis_count++;
        for (; i && w->plan->axis[k.tap_axes[i - 1]].weight > w->plan->axis[a].weight; i--)
            k.tap_axes[i] = k.tap_axes[i - 1];
        k.tap_axes[i] = a;
    }
    walk_axis(w, &k, 0, p->src.data, p->dst.data, 0, 0);
}

/* The first axis of the run that the source offers, no further out than `limit`. */
static int source_run(worker *w, const sweeper *p, int limit) {
    int64_t run;
    if (p->row_run) return w->plan->row;
    const uint64_t pooled = p->axes | p->whole;
    return run_of(w, p->src, (int)most(limit, pooled ? 64 - __builtin_clzll(pooled) : 0), &run);
}

/* Runs a pass. Its result has the spans' outputs along the axes that it reduces, and goes straight to the target
 * unless runs would be shorter than a vector there. Such runs get a vector each in scratch. */
box run_sweeps(worker *w, sweeper *p, fp_type lanes, const destination *to) {
    const int row = w->plan->row, size = size_of(lanes), limit = to->margins ? row : 0;
    dim *dims = copy_dims(w, p->src.dim);
    FOR_AXES (a, w)
        if ((p->axes | p->whole) >> a & 1) dims[a].extent = p->spans[a].count;
    if (p->row_run) dims[row].extent = p->row_run;

    int inner = source_run(w, p, limit);
    if (volume(w, dims, inner) * size < w->vector_bytes && !p->src.roomy) {
        p->src = gathered(w, p->src);
        inner = source_run(w, p, limit);
    }
    int64_t run = 0;
    const bool offered = to->target && (to->target->type == lanes || p->narrows);
    const int target_inner = offered ? run_of(w, *to->target, inner, &run) : 0;
    if (run * size >= w->vector_bytes && (!p->row_run || target_inner == row)) {
        p->dst = *to->target, p->divisor = to->divisor, inner = target_inner;
    } else {
        run = volume(w, dims, inner);
        const int64_t pitch = most(run * size, w->vector_bytes);
        p->dst =
            to->margins && inner == row ? new_rows(w, dims, lanes, to) : new_pitched(w, dims, lanes, inner, pitch, 0);
        if (p->twins) p->dst.twin = new_pitched(w, dims, lanes, inner, pitch, 0).data, p->dst.twin_size = size;
    }
    walk_pass(w, p, inner, run);
    if (p->dst.margins) pad_rows(w, p->dst, dims[row].extent, to);
    return p->dst;
}
