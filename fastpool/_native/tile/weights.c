/* A pass over one axis of a box, whose windows are lists of weighted taps. */
#include "engine/regions.h"

/* A copy in which the axis is outermost, so that the others make one run. */
static box with_axis_first(worker *w, box b, int axis) {
    box copy = new_box(w, b.dim, b.type);
    dim *const dims = copy_dims(w, b.dim);
    ptrdiff_t step = size_of(b.type);
    for (int a = w->rank - 1; a >= 0; a--)
        if (a != axis) dims[a].step = step, step *= dims[a].extent;
    dims[axis].step = step, copy.dim = dims;
    return copy_box(w, copy, b), copy;
}

/* Vectors run along the axes behind this one. Where it has none, the box is transposed, and so is the result. That is
 * the target only if it can be written as it lies. */
box weigh_axis(worker *w, reduce_op op, fp_type acc, box src, int axis, weighted_windows windows, const box *target) {
    void (*const(*kernels)[FP_TYPES])(const weighing *) = w->kernels->regions->weigh_windows[op];
    const int size = size_of(acc);
    const int64_t others = volume(w, src.dim, 0) / src.dim[axis].extent, behind = volume(w, src.dim, axis + 1);
    if (!kernels[src.type][acc]) src = converted(w, src, acc);
    dim *const dims = with_extent(w, src.dim, axis, windows.count);
    dim *const loops = with_extent(w, src.dim, axis, 1);
    weighing g = {.lines = once, .windows = windows};
    int inner = 0;
    box dst;
    if (behind == 1 && others > 2) {
        src = with_axis_first(w, src, axis), g.run = others;
        const int64_t pitch = max(others * size, w->vector_bytes);
        dst = run_box(w, take(w, windows.count * pitch + SLACK), acc, 0), dst.dim = dims, dst.roomy = true;
        FOR_AXES (a, w) dims[a].step = a == axis ? pitch : src.dim[a].step / size_of(src.type) * size;
    } else {
        inner = run_of(w, src, axis + 1, &g.run);
        if (g.run * size < w->vector_bytes && (!src.roomy || g.run < behind))
            inner = run_of(w, src = gathered(w, src), axis + 1, &g.run);
        int64_t run;
        const bool suits = target && target->type == (format)acc && g.run * size >= w->vector_bytes &&
                           run_of(w, *target, inner, &run) == inner;
        dst = suits ? *target : new_pitched(w, dims, acc, inner, max(g.run * size, w->vector_bytes), 0);
        int longest = axis;
        for (int a = 0; a < inner; a++) longest = loops[a].extent > loops[longest].extent ? a : longest;
        g.lines = (loop){loops[longest].extent, src.dim[longest].step, .dst = dst.dim[longest].step};
        loops[longest].extent = 1;
    }
    g.tap_step = src.dim[axis].step, g.window_step = dst.dim[axis].step;
    ran(w, ID_weighted);
    int64_t *const at = origin(w);
    do {
        g.src = address(src, at, inner), g.dst = address(dst, at, inner);
        spend(w, g.lines.count * (g.run * size / 32 + 1) * (tap_count(windows) + windows.count));
        kernels[src.type][acc](&g);
    } while (advance(at, loops, inner));
    return dst;
}
