/* Lists the windows that cover each cell of a scatter's tile, and walks the lines of cells that have the same ones. */
#include "engine/covers.h"

int64_t values_behind(const pass *p, int axis) {
    int64_t values = p->pixel;
    for (int a = axis + 1; a <= p->plan->row; a++) values *= covering_of(p, a).windows;
    return values;
}

range reach_of_slab(const pass *p, int64_t height) {
    range reach = {0, p->pixel};
    FOR_EACH (a, p->axes) {
        const covering c = covering_of(p, a);
        const int64_t cells = BIT(a) & inner_axes(p) ? c.cells : height;
        const int64_t first_window = ceil_div(c.lead - span_of(c.v) + 1, c.v->stride);
        const int64_t last_window = floor_div(c.lead + cells - 1, c.v->stride);
        reach.first += first_window * values_behind(p, a);
        reach.last += last_window * values_behind(p, a);
    }
    return reach;
}

/* Appends each of the outer axes' offsets, plus each that this axis has for cells at that phase of its stride. */
static ptrdiff_t *extend_cover(ptrdiff_t *end, cover outer, covering c, int64_t phase, ptrdiff_t window_step) {
    for (const ptrdiff_t *offset = outer.offsets; offset < outer.offsets + outer.count; offset++) {
        for (int64_t tap = c.v->kernel - 1; tap >= 0; tap--) {
            const int64_t start = phase + c.lead - tap * c.v->dilation;
            if (start % c.v->stride) continue;
            *end = *offset + start / c.v->stride * window_step;
            end++;
        }
    }
    return end;
}

/* Together they have each tap of a window once. */
static const cover *list_covers(worker *w, const pass *p) {
    static const ptrdiff_t origin = 0;
    static const cover whole = {&origin, 1};
    const cover *covers = &whole;
    int64_t count = 1;
    int64_t taps = 1;
    FOR_EACH (a, p->axes) {
        const covering c = covering_of(p, a);
        const ptrdiff_t window_step = values_behind(p, a) * MATCHED_SIZE;
        count *= c.v->stride;
        taps *= c.v->kernel;
        cover *const extended = TAKE(w, cover, count);
        ptrdiff_t *end = TAKE(w, ptrdiff_t, taps);
        for (int64_t i = 0; i < count; i++) {
            extended[i].offsets = end;
            end = extend_cover(end, covers[i / c.v->stride], c, i % c.v->stride, window_step);
            extended[i].count = end - extended[i].offsets;
        }
        covers = extended;
    }
    return covers;
}

slab_walk new_slab_walk(worker *w, const pass *p) {
    const int outermost = first_of(p->axes);
    slab_axis *const axes = TAKE(w, slab_axis, w->rank);
    int64_t cover_step = 1;
    for (int a = w->plan->row; a >= outermost; a--) {
        const covering c = covering_of(p, a);
        axes[a - outermost] = (slab_axis){.cells = c.cells,
                                          .stride = c.v->stride,
                                          .index_step = w->plan->axis[a].weight,
                                          .window_step = values_behind(p, a) * MATCHED_SIZE,
                                          .cover_step = cover_step};
        cover_step *= c.v->stride;
    }
    const slab_axis *const row = &axes[w->plan->row - outermost];
    const line_kind along_row = row->stride == 1 ? PIXELS : PIXEL_PAIRS;
    return (slab_walk){.kernel = w->kernels->regions->match_cells,
                       .axes = axes,
                       .within = p->pixel > 1 ? row + 1 : row,
                       .covers = list_covers(w, p),
                       .kind = p->pixel > 1 ? CHANNELS : along_row,
                       .channels = p->pixel};
}

/* Takes the cells from this axis on. The kernel takes the last axis in front of the lines, a phase at a time. */
static int64_t match_from(const slab_walk *walk, const slab_axis *axis, matching m) {
    if (axis == walk->within) return walk->kernel(&m);
    const ptrdiff_t pixel_bytes = walk->channels * MATCHED_SIZE;
    const int64_t turns = axis + 1 == walk->within ? min(axis->stride, axis->cells) : axis->cells;
    m.index_step = axis->stride * axis->index_step;
    m.cell_step = m.index_step * pixel_bytes;
    m.window_step = axis->window_step;
    int64_t found = 0;
    int64_t phase = 0;
    for (int64_t cell = 0; cell < turns; cell++) {
        matching at = m;
        at.cells += cell * axis->index_step * pixel_bytes;
        at.first_index += cell * axis->index_step;
        at.covers += phase * axis->cover_step;
        at.lines = ceil_div(axis->cells - cell, axis->stride);
        found += match_from(walk, axis + 1, at);
        phase++;
        if (phase < axis->stride) continue;
        phase = 0;
        m.values += axis->window_step;
        m.indices += axis->window_step;
    }
    return found;
}

int64_t match_slab(slab_walk *walk, int64_t height, matching first) {
    walk->axes[0].cells = height;
    first.kind = walk->kind;
    first.covers = walk->covers;
    first.lines = 1;
    first.length = walk->kind == CHANNELS ? walk->channels : walk->within->cells;
    return match_from(walk, walk->axes, first);
}
