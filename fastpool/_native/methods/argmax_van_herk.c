/* Maxima with indices of long windows that overlap: running winners from both sides of a pivot, as in van_herk.c. */
#include "engine/method.h"

/* The windows of every period-th output from `phase` on, for the line that starts at `src` and `dst`. */
contest_line contest_along(const pass *p, box source, box result, const char *src, char *dst, int64_t phase) {
    const int a = first_of(p->axes);
    const slice *axis = &p->slices[a];
    int64_t first;
    contest_line c = {track_of(axis, phase, &first), .dst = dst + phase * result.dim[a].step};
    const int64_t spacing = c.along.length > 1 ? axis->window->dilation : 0, weight = p->plan->axis[a].weight;
    c.src = src + first * source.dim[a].step,
    c.earlier = source.indices ? source.indices + (c.src - source.data) : NULL;
    c.indices = result.indices + (c.dst - result.data);
    c.src_step = spacing * source.dim[a].step,
    c.dst_step = c.along.count > 1 ? period_of(axis->window) * result.dim[a].step : 0;
    c.first_index = (axis->low + first) * weight, c.index_step = spacing * weight;
    return c;
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    const slice *axis = last_slice(p->pass);
    const int64_t lanes = p->pass->lanes, last = max(s->run - lanes, 0), size = p->pass->size;
    for (int64_t line = 0; line < s->outer.count * s->inner.count; line++) {
        const int64_t i = line / s->inner.count, j = line % s->inner.count;
        const char *src = s->src + i * s->outer.src + j * s->inner.src;
        char *dst = s->dst + i * s->outer.dst + j * s->inner.dst;
        for (int64_t phase = 0; phase < min(period_of(axis->window), axis->count); phase++) {
            for (int64_t next = 0; next < s->run; next += lanes) {
                const contest_line c = contest_along(p->pass, p->src, p->dst, src + min(next, last) * size,
                                                     dst + min(next, last) * size, phase);
                spend(w, 2 * (c.along.length + 2 * c.along.count)), w->kernels->argmax_van_herk[p->pass->acc](&c);
            }
        }
    }
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    return (void)to,
           run_sweeps(w, &(sweeper){ID_argmax_van_herk, p, src, .visit = visit, .whole = p->axes, .has_indices = true},
                      &anywhere);
}

/* With so many cycles for each result and for each input. */
double contest_cost(const pass *p, double cycles) {
    const fp_window *v = last_window(p);
    return cycles * (v->count + fmin(v->length, (double)v->count * max_taps(v))) + 27.0 * min(period_of(v), v->count);
}

static double cost(const pass *p, double behind) { return vectors_for(p, behind) * contest_cost(p, 15); }

METHOD(argmax_van_herk, ARGMAX, .takes_indices = true, .applies = has_one_regular_axis,
       .fallback = &argmax_direct_method, .cost = cost, .needs = flat_needs);
