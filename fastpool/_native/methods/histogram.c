/* Quantiles and modes of bytes over several axes, by a histogram for each column of the row: see kernels/histogram.h.
 * With two axes, a result costs the same for any window. */
#include "engine/method.h"
#include "engine/ranks.h"

#define COUNTING 6      /* cycles for each key that enters or leaves its column */
#define QUANTILE 40     /* for each result */
#define MODE 150        /* which searches more bins */
#define ROW 300         /* for each row of them */
#define SET_UP 3000     /* and for each block */
#define LEAST_BLOCK 192 /* columns. A wider block's histograms would leave the second-level cache. */

static int64_t block_width(const pass *p) {
    const fp_window v = first_phase(last_slice(p));
    return min(ceil_div(max(LEAST_BLOCK, 2 * max_taps(&v)), v.stride), v.count);
}

static void visit_line(worker *w, const sliding_window *g, void *context) {
    const columns_of_keys *c = context;
    const double taps =
        (double)g->face_taps * min(g->along.taps, g->along.length) * min(c->across.taps, c->across.length);
    spend(w, 2 * g->along.length * g->face_taps * c->across.length);
    w->kernels->ranks->slide_histogram[taps <= INT16_MAX ? FP_I16 : FP_I32](g, c);
}

static void visit_block(worker *w, sliding_block b) {
    const int row = w->plan->row;
    int64_t first_tap;
    columns_of_keys c = {.across = track_of(&b.slices[row], 0, &first_tap),
                         .dst_step = b.results[row].step,
                         .missing = skips_values(w->plan->missing),
                         .wanted = &w->plan->wanted};
    c.memory = take(w, c.across.length * HISTOGRAM_BYTES);
    b.whole = BIT(row);
    visit_lines(w, b, visit_line, &c);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    (void)to;
    int64_t *const extents = TAKE(w, int64_t, w->rank);
    FOR_AXES (a, w) extents[a] = p->axes & BIT(a) ? p->slices[a].count : 1;
    extents[w->plan->row] = block_width(p);
    ran(w, ID_histogram);
    return slide_blocks(w, p, src, extents, sliding_axis(p, outer_axes(p)), visit_block);
}

/* The columns' histograms take a few MiB, or a few times a window. A block holds the gaps between its windows too. */
static bool fits(const pass *p) {
    double gaps = 1;
    FOR_EACH (a, outer_axes(p))
        gaps *= (double)ceil_div(taps_between(p->slices[a].window), max_taps(p->slices[a].window));
    return size_of(p->plan->source_type) == 1 && outer_axes(p) && gaps <= 4 && taps_along(p, p->axes) <= INT32_MAX &&
           (max_taps(last_window(p)) <= 1024 || taps_along(p, outer_axes(p)) >= 64);
}

static double cost(const pass *p, double behind) {
    const int axis = sliding_axis(p, outer_axes(p));
    const fp_window down = first_phase(&p->slices[axis]);
    const fp_window across = first_phase(last_slice(p));
    const double width = (double)block_width(p);
    const double columns = (double)inputs_of(&across, block_width(p)) / width;
    const double rows = 2.0 * min(down.stride, max_taps(&down)) + (max_taps(&down) + 4.0) / (double)down.count;
    const double counting = columns * (COUNTING * rows * taps_along(p, outer_axes(p) ^ BIT(axis)) + 4);
    const double results = QUANTILE * p->plan->wanted.quantile_count + MODE * p->plan->wanted.has_mode;
    (void)behind;
    return counting + (ROW + SET_UP / (double)down.count) / width + results;
}

METHOD(histogram, SORTED, .fetches = true, .applies = fits, .fallback = &slide_method, .cost = cost,
       .needs = flat_needs);
