/* Quantiles and modes by a sorting network, for a vector of windows at once. Vectors run behind the pooled axes. */
#include "engine/method.h"

#define COMPARATOR 1.2 /* cycles */
#define BLOCK_SORT 20  /* comparators */
#define BLOCK_MERGE 25

/* Batcher's merge exchange, which sorts any count of taps. Returns its comparators, and lists them if given room. */
static int64_t sorting_network(int taps, uint16_t *pairs) {
    int64_t count = 0;
    const int top = taps > 1 ? 1 << (31 - __builtin_clz(taps - 1)) : 0;
    for (int bit = top; bit; bit /= 2) {
        int limit = top;
        int distance = bit;
        int side = 0;
        while (distance) {
            for (int i = 0; i < taps - distance; i++) {
                if ((i & bit) != side) continue;
                if (pairs) {
                    pairs[2 * count] = (uint16_t)i;
                    pairs[2 * count + 1] = (uint16_t)(i + distance);
                }
                count++;
            }
            distance = limit - bit;
            limit /= 2;
            side = bit;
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

/* How a quantile is picked from the sorted taps. Unless `counts_differ`, every window has all its taps. */
static picking picking_of(worker *w, fp_quantile quantile, int taps, bool counts_differ) {
    places *const too_few = TAKE(w, places, taps);
    places reached = {0, 0};
    for (int count = 1; count <= taps + 1; count++) {
        const places at = count > taps ? (places){taps - 1, taps - 1} : places_of(quantile, count);
        for (; reached.lower <= at.lower; reached.lower++) too_few[reached.lower].lower = count - 1;
        for (; reached.upper <= at.upper; reached.upper++) too_few[reached.upper].upper = count - 1;
    }
    const places full = places_of(quantile, taps);
    return (picking){too_few, .possible = {counts_differ ? 0 : full.lower, full.upper + 1}};
}

/* Sorts a sweep's windows into planes of keys. `plane_step` and `counts` are as in `sorting`. */
void sort_sweep(worker *w, const sweep *s, ptrdiff_t plane_step, const char *counts, fp_type key) {
    const order_statistics *const wanted = &w->plan->wanted;
    const bool missing = skips_values(w->plan->missing);
    picking *const quantiles = TAKE(w, picking, wanted->quantile_count);
    for (int64_t i = 0; i < wanted->quantile_count; i++)
        quantiles[i] = picking_of(w, wanted->quantiles[i], s->taps, missing || counts);

    const int blocks = (int)ceil_div(s->taps, SORTED_BLOCK);
    const int64_t comparators = sorting_network(blocks, NULL);
    uint16_t *const network = TAKE(w, uint16_t, 2 * comparators);
    sorting_network(blocks, network);

    const sorting how = {.plane_step = plane_step,
                         .quantiles = quantiles,
                         .quantile_count = wanted->quantile_count,
                         .has_mode = wanted->has_mode,
                         .missing = missing,
                         .floats = is_float(w->plan->source_type),
                         .counts = counts,
                         .network = network,
                         .comparators = comparators,
                         .spare = take(w, blocks * SORTED_BLOCK * w->vector_bytes)};
    const int64_t vectors = s->outer.count * s->inner.count * (s->run * size_of(key) / w->vector_bytes + 1);
    spend(w, vectors * (2 * SORTED_BLOCK * comparators + max(wanted->quantile_count, 1) * s->taps));
    w->kernels->ranks->sort[key](s, &how);
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    const bool has_padding = p->row_run && (p->pass->row.lead || p->pass->row.trail);
    const bool needs_counts = has_padding && !skips_values(w->plan->missing); /* or padding is counted as missing */
    sort_sweep(w, s, p->dst.plane_step, needs_counts ? list_counts(w, p, s->taps) : NULL, p->src.type);
}

box sweep_network(worker *w, sweeper *s) {
    s->visit = visit;
    s->planes = key_planes(&w->plan->wanted);
    return run_sweeps(w, s, &anywhere);
}

/* The keys of a whole window are held in scratch, with its gaps, which are wasted unless other windows fill them. */
bool fits_network(const pass *p, double taps) {
    double held = 1;
    FOR_EACH (a, p->axes) {
        const fp_window *v = p->slices[a].window;
        held *= (double)inputs_of(v, 1) / min(v->count, ceil_div(v->dilation, v->stride));
    }
    return taps <= NETWORK_TAPS && held <= 64 * NETWORK_TAPS;
}

/* The cost of a result, in runs of so many. Before AVX-512, lanes of 64 bits have no minimum. */
double network_cost(const pass *p, double taps, double run) {
    const double blocks = taps <= 9 ? taps / SORTED_BLOCK : ceil(taps / SORTED_BLOCK);
    const double merges = blocks < 2 ? 0 : blocks * pow(log2(blocks) + 0.3, 2) / 4.2;
    const double comparators = blocks * BLOCK_SORT + merges * BLOCK_MERGE;
    const double slowness = p->size == 8 && p->lanes < WIDE_BYTES / 8 ? 1.5 : 1;
    const double picks = (double)(p->plan->wanted.quantile_count + p->plan->wanted.has_mode);
    return (COMPARATOR * slowness * comparators + (2 + picks) * taps + 10 * picks) * vectors_for(p, run) / run;
}

static bool fits(const pass *p) { return fits_network(p, taps_along(p, p->axes)); }
static double cost(const pass *p, double behind) { return network_cost(p, taps_along(p, p->axes), behind); }

static box run(worker *w, const pass *p, box src, const destination *to) {
    (void)to;
    return sweep_network(w, &(sweeper){ID_sort_direct, p, src, .axes = p->axes});
}

METHOD(sort_direct, SORTED, .applies = fits, .cost = cost);
