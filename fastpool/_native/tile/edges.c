/* Cuts the edges off a tile, so that the rest can take a quicker way. */
#include "engine/tile.h"

#define THIN_EDGE 8     /* times that a tile must be as long as a window, or each region would read its halo anew */
#define LEAST_TILE 4096 /* inputs that take longer to copy than more regions take to set up */

/* The outputs whose windows lie within the real axis. */
static range inner_outputs(const worker *w, const slice *slices, int a) {
    const border b = w->plan->axis[a].border;
    slice real = slices[a];
    if (b.mode) {
        real.low = max(real.low, b.before);
        real.high = min(real.high, b.before + b.length);
    }
    return unclipped_outputs(&real);
}

/* Along each of these axes, the windows that reach into padding are regions of their own. */
void set_edges_apart(worker *w, slice *slices, uint64_t axes, region_visitor *visit) {
    if (!axes) {
        visit(w, slices);
        return;
    }
    slice *const cut = &slices[first_of(axes)];
    const slice whole = *cut;
    const range inner = inner_outputs(w, slices, first_of(axes));
    const int64_t bounds[] = {whole.first, inner.first, inner.last, whole.first + whole.count};
    const scratch_mark mark = w->scratch;
    for (int i = 0; i < 3; i++) {
        if (bounds[i] == bounds[i + 1]) continue;
        aim(cut, bounds[i], bounds[i + 1] - bounds[i]);
        set_edges_apart(w, slices, i == 1 ? axes & (axes - 1) : 0, visit);
        w->scratch = mark;
    }
    *cut = whole;
}

/* The axes whose borders are worth setting apart, so that only they are copied. */
uint64_t thin_borders(const worker *w, const slice *slices) {
    uint64_t axes = 0;
    double inputs = 1;
    FOR_AXES (a, w) inputs *= (double)(slices[a].high - slices[a].low);
    if (w->plan->copies || w->call_plan->parts > 1 || inputs < LEAST_TILE) return 0;
    FOR_EACH (a, w->plan->bordered)
        axes |= slices[a].high - slices[a].low >= THIN_EDGE * (span_of(slices[a].window) - 1) ? BIT(a) : 0;
    return axes;
}
