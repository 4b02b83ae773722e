/* The adjoint of two or three taps at stride 2, along the pass's last axis: each input gives two results, which are
 * written in memory order. */
#include "engine/method.h"

bool doubles_length(const fp_window *v) {
    return v->kind == FP_ADJOINT && v->stride == 2 && v->dilation == 1 && (v->kernel == 2 || v->kernel == 3);
}

static bool fits(const pass *p) {
    return doubles_length(last_window(p)) && taps_along(p, outer_axes(p)) <= UPSAMPLE_TAPS;
}

/* Results go in pairs, of which the first has one tap. Where a tap is missing they go singly. */
static void visit(worker *w, const sweeper *p, sweep *s) {
    const int a = first_of(p->whole);
    const slice *axis = &p->pass->slices[a];
    const ptrdiff_t src_step = p->src.dim[a].step, dst_step = p->dst.dim[a].step;
    const bool overlap = axis->window->kernel == 3;
    for (int64_t o = 0; o < axis->count;) {
        const taps t = taps_of(axis, axis->first + o);
        const bool leads = t.count == 1 && ((axis->first + o + axis->window->before) & 1) == overlap;
        const int64_t pairs = leads ? min((axis->count - o) / 2, axis->high - overlap - t.first) : 0;
        const upsampling to = {pairs ? overlap : t.count == 2, src_step, pairs ? dst_step : 0};
        sweep part = *s;
        part.src += (t.first - axis->low) * src_step, part.dst += o * dst_step, part.taps *= t.count > 0;
        part.outer = s->inner, part.inner = (loop){max(pairs, 1), src_step, .dst = 2 * dst_step};
        for (int64_t i = 0; i < s->outer.count; i++, part.src += s->outer.src, part.dst += s->outer.dst)
            w->kernels->upsample[p->dst.type](&part, to);
        o += max(2 * pairs, 1);
    }
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    sweeper s = {ID_upsample, p, src, .visit = visit, .axes = outer_axes(p), .whole = BIT(last_of(p->axes))};
    s.narrows = p->acc == FP_F32 && to->target && is_half(to->target->type);
    return run_sweeps(w, &s, to);
}

static double cost(const pass *p, double behind) { return direct_cost(p, behind, taps_along(p, p->axes)); }

static bool joins(const pass *p, const method *outer, const method *inner) {
    return (void)p, inner == &upsample_method && (outer == inner || outer == &direct_method);
}

METHOD(upsample, VALUES, .applies = fits, .cost = cost, .joins = joins, .pays_wide = fills_wide_vectors);
