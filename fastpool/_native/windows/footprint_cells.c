/* The cells of a footprint: their runs, and how many of them a window has among a tile's inputs. */
#include "engine/footprints.h"

#define FEWER_RUNS 4     /* times, for which runs go along another axis than the row */
#define SHORTEST_BAND 32 /* elements that take as long as a run takes to start */

/* The taps along one axis that the slice's o-th window has among its inputs, counted from the window's first. */
static range real_cells(const slice *s, int64_t o) {
    const fp_window *const v = s->window;
    const int64_t start = (s->first + o) * v->stride - v->before;
    const int64_t first = min(max(ceil_div(s->low - start, v->dilation), 0), v->kernel);
    return (range){first, min(max(ceil_div(s->high - start, v->dilation), first), v->kernel)};
}

/* Those from the first to the last that any window has. */
static range reached_cells(const slice *s) { return (range){real_cells(s, s->count - 1).first, real_cells(s, 0).last}; }

/* Those that every window has. */
static range common_cells(const slice *s) { return (range){real_cells(s, 0).first, real_cells(s, s->count - 1).last}; }

/* A part of the footprint. No box if it is empty. */
static box cells_within(worker *w, const slice *slices, range (*along)(const slice *)) {
    dim *const dims = TAKE(w, dim, w->rank);
    box cells = {.data = w->call->data[FP_FOOTPRINT], .dim = dims, .type = FP_U8};
    FOR_AXES (a, w) {
        const range part = along(&slices[a]);
        if (part.first >= part.last) return (box){0};
        dims[a] = (dim){part.last - part.first, w->plan->axis[a].step[FP_FOOTPRINT]};
        cells.data += part.first * dims[a].step;
    }
    return cells;
}

/* Counts the runs along an axis and their taps, and lists them if there is room, in the order of their lines. */
static tap_runs find_runs(worker *w, box cells, int axis, const ptrdiff_t *tap_steps, tap_run *room) {
    tap_runs found = {.run = room, .axis = axis, .step = tap_steps[axis]};
    const dim line = cells.dim[axis];
    const dim *const lines = with_extent(w, cells.dim, axis, 1);
    int64_t *const at = origin(w);
    do {
        const char *const cell = address(cells, at, w->rank);
        ptrdiff_t offset = 0;
        FOR_AXES (a, w) offset += at[a] * tap_steps[a];
        for (int64_t j = 0; j < line.extent; j++) {
            const int64_t first = j;
            while (j < line.extent && cell[j * line.step]) j++;
            if (j == first) continue;
            if (room) room[found.count] = (tap_run){offset + first * found.step, j - first};
            found.count++;
            found.taps += j - first;
        }
        spend(w, line.extent / 2 + 1);
    } while (advance(at, lines, w->rank));
    return found;
}

/* A counting sort, which keeps the order of equal lengths. */
static tap_run *longest_first(worker *w, tap_runs runs, int64_t longest) {
    tap_run *const sorted = TAKE(w, tap_run, runs.count);
    int64_t *const next = memset(TAKE(w, int64_t, longest + 1), 0, (longest + 1) * sizeof(int64_t));
    for (int64_t i = 0; i < runs.count; i++) next[runs.run[i].length - 1]++;
    for (int64_t length = longest - 1; length > 0; length--) next[length - 1] += next[length];
    for (int64_t i = 0; i < runs.count; i++) sorted[next[runs.run[i].length]++] = runs.run[i];
    return sorted;
}

/* About the elements that these runs load for all windows. Each takes a flat band from its axis on, and its own reach.
 */
static double loads_of(const worker *w, const slice *slices, const ptrdiff_t *steps, tap_runs runs) {
    double bands = 1;
    double band = SHORTEST_BAND;
    FOR_AXES (a, w) {
        if (a < runs.axis)
            bands *= (double)slices[a].count;
        else
            band += (double)((slices[a].count - 1) * slices[a].window->stride * steps[a]);
    }
    return bands * ((double)runs.count * band + (double)(runs.taps - runs.count) * (double)runs.step);
}

tap_runs list_tap_runs(worker *w, const slice *slices, const ptrdiff_t *steps) {
    const box cells = cells_within(w, slices, reached_cells);
    if (!cells.data) return (tap_runs){0};
    ptrdiff_t *const tap_steps = TAKE(w, ptrdiff_t, w->rank);
    FOR_AXES (a, w) tap_steps[a] = cells.dim[a].extent > 1 ? steps[a] * slices[a].window->dilation : 0;

    tap_runs best = find_runs(w, cells, w->plan->row, tap_steps, NULL);
    FOR_EACH (a, w->plan->pooled ^ BIT(w->plan->row)) {
        const int64_t lines = volume(w, cells.dim, 0) / cells.dim[a].extent;
        if (FEWER_RUNS * min(lines, best.taps / cells.dim[a].extent) >= best.count) continue;
        const tap_runs other = find_runs(w, cells, (int)a, tap_steps, NULL);
        if (FEWER_RUNS * other.count >= best.count) continue;
        if (loads_of(w, slices, steps, other) < loads_of(w, slices, steps, best)) best = other;
    }
    best = find_runs(w, cells, best.axis, tap_steps, TAKE(w, tap_run, best.count));
    best.run = longest_first(w, best, cells.dim[best.axis].extent);
    return best;
}

int64_t fewest_footprint_taps(worker *w, const slice *slices) {
    if (uniform_taps(slices, w->rank)) return w->call_plan->footprint_taps;
    const box cells = cells_within(w, slices, common_cells);
    const ptrdiff_t *const no_steps = (const ptrdiff_t *)origin(w);
    return cells.data ? find_runs(w, cells, w->plan->row, no_steps, NULL).taps : 0;
}

/* Replaces an axis of cells by one of the slice's windows, each with the sum of the cells that it has there. */
static box sum_real_cells(worker *w, box counts, int axis, const slice *s) {
    const int64_t cells = counts.dim[axis].extent;
    const int64_t inner = volume(w, counts.dim, axis + 1);
    const int64_t lines = volume(w, counts.dim, 0) / (cells * inner);
    const box sums = new_box(w, with_extent(w, counts.dim, axis, s->count), FP_F64);
    const int64_t skipped = reached_cells(s).first;
    range *const real = TAKE(w, range, s->count);
    for (int64_t o = 0; o < s->count; o++) real[o] = real_cells(s, o);

    double *const before = TAKE(w, double, (cells + 1) * inner); /* each cell, the sum of the earlier ones */
    memset(before, 0, inner * sizeof(double));
    double *sum = (double *)sums.data;
    for (int64_t line = 0; line < lines; line++) {
        const double *const count = (const double *)counts.data + line * cells * inner;
        for (int64_t i = 0; i < cells * inner; i++) before[i + inner] = before[i] + count[i];
        for (int64_t o = 0; o < s->count; o++) {
            const double *const first = before + (real[o].first - skipped) * inner;
            const double *const last = before + (real[o].last - skipped) * inner;
            for (int64_t i = 0; i < inner; i++) sum[i] = last[i] - first[i];
            sum += inner;
        }
        spend(w, (cells + s->count) * (inner / 2 + 1));
    }
    return sums;
}

box count_footprint_taps(worker *w, const slice *slices, fp_type type) {
    const box cells = cells_within(w, slices, reached_cells);
    if (!cells.data) {
        const box none = new_box(w, dims_of(w, slices, OUTPUTS), type);
        fill_box(w, none, 0);
        return none;
    }
    box counts = converted(w, converted(w, flag_nonzero(w, cells), FP_I32), FP_F64);
    /* The axes that shrink go first, so that no step is larger than both the first and the last. */
    for (int shrinks = 1; shrinks >= 0; shrinks--)
        for (int a = w->rank - 1; a >= 0; a--)
            if ((slices[a].count < cells.dim[a].extent) == shrinks) counts = sum_real_cells(w, counts, a, &slices[a]);
    return converted(w, counts, type);
}
