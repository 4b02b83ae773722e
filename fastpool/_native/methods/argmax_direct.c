/* Maxima with indices, by comparing every tap. Vectors run along the axes behind the pooled ones. */
#include "engine/method.h"

#define REVISITED_BYTES (L1_CACHE / 2) /* of lines whose padded vectors, which come last, still find them in L1 */

static void argmax_lines(worker *w, const sweeper *p, const sweep *s, argmax_args l) {
    l.indices = indices_at(p, s->dst), l.earlier = p->src.indices ? p->src.indices + (s->src - p->src.data) : NULL;
    (l.earlier ? w->kernels->argmax_again : w->kernels->argmax)[p->src.type](s, &l);
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    argmax_args l = *(const argmax_args *)p->context;
    if (!s->taps) return;
    l.index_size = p->dst.index_size, l.narrow = p->dst.type != (format)p->pass->acc;
    l.spare = take(w, s->taps * w->vector_bytes);
    if (!l.row_taps) l.unpadded = (range){0, s->run};
    const int64_t at_once = max(1, REVISITED_BYTES / max(1, llabs(s->inner.src)));
    if (l.unpadded.last - l.unpadded.first == s->run || s->inner.count <= at_once / 2) {
        argmax_lines(w, p, s, l);
        return;
    }
    for (int64_t i = 0; i < s->outer.count; i++) {
        for (int64_t j = 0; j < s->inner.count; j += at_once) {
            sweep some = *s;
            some.src += i * s->outer.src + j * s->inner.src, some.dst += i * s->outer.dst + j * s->inner.dst;
            some.outer.count = 1, some.inner.count = min(at_once, s->inner.count - j);
            some.position += i * s->outer.position + j * s->inner.position;
            argmax_lines(w, p, &some, l);
        }
    }
}

/* For a row that is part of the run: each window's first index, and the way from there to its first real tap. */
static void list_origins(worker *w, const sweeper *p, argmax_args *how) {
    const lattice l = p->pass->row;
    const slice *row = last_slice(p->pass);
    const int64_t weight = w->plan->axis[w->plan->row].weight;
    char *origins = new_table(w, p), *first_real = new_table(w, p);
    set_table(p, origins, (range){0, p->row_run}, (row->low + l.start) * weight, l.stride * weight);
    for (int64_t i = 0, start = l.start; start < 0 && i < p->row_run; i++, start += l.stride)
        set_table(p, first_real, (range){i, i + 1}, ceil_div(-start, l.dilation) * l.dilation * weight, 0);
    how->origins = origins, how->first_real = first_real;
}

/* Later passes carry the indices of earlier ones, which their source has. */
box sweep_argmax(worker *w, sweeper *s, argmax_args how, const destination *to) {
    const int64_t row_weight = w->plan->axis[w->plan->row].weight;
    how.unordered = takes_row(s->pass) && row_weight == 1;
    FOR_EACH (a, s->pass->axes) how.unordered |= w->plan->axis[a].weight < row_weight; /* the row may have gone first */
    if (s->row_run) list_origins(w, s, &how);
    s->has_indices = s->narrows = true, s->visit = visit, s->context = &how;
    return run_sweeps(w, s, to);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    return sweep_argmax(w, &(sweeper){ID_argmax_direct, p, src, .axes = p->axes}, (argmax_args){0}, to);
}

static double cost(const pass *p, double behind) {
    return last_window(p)->count * vectors_for(p, behind) * (CONTEST * taps_along(p, p->axes) + 8) +
           listing_cost(p, behind, 18);
}

METHOD(argmax_direct, ARGMAX, .widens = true, .takes_indices = true, .cost = cost, .needs = direct_needs);
