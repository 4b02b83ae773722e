/* Medians and modes by a sorting network, for a vector of windows at once. Vectors run behind the pooled axes. */
#include "engine/method.h"

#define NETWORK_TAPS 512 /* up to here a network, n log(n)**2 per vector, beats selecting in each window */
#define TAPS_PER_LANE 32 /* and only up to this many for each lane that it fills */

/* Batcher's merge exchange, which sorts any count of taps. Returns its comparators, and lists them if given room. */
static int64_t sorting_network(int taps, uint16_t *pairs) {
    int64_t count = 0;
    const int top = taps > 1 ? 1 << (31 - __builtin_clz(taps - 1)) : 0;
    for (int bit = top; bit; bit /= 2) {
        for (int limit = top, distance = bit, side = 0; distance; distance = limit - bit, limit /= 2, side = bit) {
            for (int i = 0; i < taps - distance; i++) {
                if ((i & bit) != side) continue;
                if (pairs) pairs[2 * count] = (uint16_t)i, pairs[2 * count + 1] = (uint16_t)(i + distance);
                count++;
            }
        }
    }
    return count;
}

/* The real taps of each window of a padded row. */
static const char *list_counts(worker *w, const sweeper *p, int64_t taps) {
    const slice *row = last_slice(p->pass);
    const lattice l = p->pass->row;
    char *counts = new_table(w, p);
    set_table(p, counts, (range){0, row->count}, taps, 0);
    const int64_t leading = min(row->count, ceil_div(l.lead, l.stride));
    const int64_t trailing = max(leading, row->count - ceil_div(l.trail, l.stride));
    for (int64_t i = leading ? 0 : trailing; i < row->count; i = i + 1 == leading ? trailing : i + 1)
        set_table(p, counts, (range){i, i + 1}, taps / l.taps * taps_of(row, row->first + i).count, 0);
    return counts;
}

void visit_sort(worker *w, const sweeper *p, sweep *s) {
    const fp_reduction *asked = &w->plan->reduction;
    sorting r = {.upper = twin_at(p, s->dst),
                 .mode = asked->family == FP_MODE,
                 .missing = skips_missing(asked),
                 .floats = is_float(w->plan->operand[FP_FIRST].type),
                 .min_count = asked->min_count,
                 .comparators = sorting_network(s->taps, NULL),
                 .spare = take(w, s->taps * w->vector_bytes)};
    uint16_t *network = TAKE(w, uint16_t, 2 * r.comparators);
    sorting_network(s->taps, network);
    r.network = network;
    if (!r.missing && p->row_run && (p->pass->row.lead || p->pass->row.trail)) r.counts = list_counts(w, p, s->taps);
    w->kernels->sort[p->src.type](s, &r);
}

/* The keys of a whole window, with its gaps, are held in scratch. */
bool fits_network(const pass *p, double taps) {
    double held = 1;
    FOR_EACH (a, p->axes) held *= (double)inputs_of(p->slices[a].window, 1);
    return taps <= NETWORK_TAPS && held <= 64 * NETWORK_TAPS;
}
bool fills_network(double taps, double lanes) { return taps <= TAPS_PER_LANE * lanes; }

static bool fits(const pass *p) { return fits_network(p, taps_along(p, p->axes)); }
static bool pays(const pass *p) { return fills_network(taps_along(p, p->axes), p->pixel); }

static box run(worker *w, const pass *p, box src, const destination *to) {
    return run_sweeps(w, &(sweeper){ID_sort_direct, p, src, .visit = visit_sort, .axes = p->axes, .twins = true}, to);
}

METHOD(sort_direct, SORTED, .applies = fits, .pays = pays);
