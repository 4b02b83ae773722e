/* Quantiles and modes of windows that overlap. A block's keys are sorted once, and windows then slide over their
 * ordinals: see kernels/slide.h. A result costs a window's face, and a logarithm along a single row. */
#include "engine/method.h"
#include "engine/ranks.h"

#define LEAST_BLOCK 512    /* inputs that pay for a block's set-up */
#define MOST_PADDING 4     /* times its inputs, that a block may have with its padding */
#define RUNS_MARGIN 1.05   /* by which runs may seem slower, since modes of few values are then much quicker */
#define FEW_WINDOWS 4      /* that are as quickly taken one by one */
#define LARGE_WINDOW 65536 /* taps, from which a block has as many outputs and no more */

/* A block's outputs along an axis. A larger block sorts less of a halo, but its sets are sparser. */
static int64_t block_extent(const pass *p, int a) {
    if (!(p->axes & BIT(a))) return 1;
    const fp_window v = first_phase(&p->slices[a]);
    const int axes = count_of(p->axes);
    const int windows = axes > 3 || taps_along(p, p->axes) >= LARGE_WINDOW ? 1 : axes > 1 ? 2 : 4;
    const double reach = fmax((double)windows * max_taps(&v), pow(LEAST_BLOCK, 1.0 / axes));
    return (int64_t)fmin(ceil(reach / (double)v.stride), (double)v.count);
}

/* The inputs of a block that is so many times its usual size. */
static double block_inputs(const pass *p, double times) {
    double inputs = 1;
    FOR_EACH (a, p->axes) {
        const fp_window v = first_phase(&p->slices[a]);
        inputs *= (double)inputs_of(&v, (int64_t)fmin(times * block_extent(p, (int)a), (double)v.count));
    }
    return inputs;
}

/* Sorting takes some 40 bytes a key. Huge windows that hardly share a sort aren't worth that. */
static bool is_lone_large_window(const pass *p) {
    double sharing = 1;
    FOR_EACH (a, p->axes) sharing *= (double)block_extent(p, (int)a);
    return taps_along(p, p->axes) >= LARGE_WINDOW && sharing <= FEW_WINDOWS;
}

/* Ordinals have 32 bits, and other phases may have a few more than the first. The halos of many axes multiply. */
static bool fits(const pass *p) {
    if (is_lone_large_window(p)) return false;
    return block_inputs(p, 1.5) < MOST_KEYS && block_inputs(p, 1) <= fmax(64 * taps_along(p, p->axes), LARGE_WINDOW);
}

static double block_outputs(const pass *p) {
    double outputs = 1;
    FOR_EACH (a, p->axes) outputs *= (double)block_extent(p, (int)a);
    return outputs;
}

/* Windows exchange their faces, along whichever axis those are smallest. */
static double cost_by_faces(const pass *p) {
    const int axis = sliding_axis(p, p->axes);
    const fp_window v = first_phase(&p->slices[axis]);
    const double faces = 2.0 * min(v.stride, max_taps(&v)) + (double)max_taps(&v) / block_extent(p, axis);
    const double moved = faces * taps_along(p, p->axes ^ BIT(axis));
    return sliding_cost(p->plan, (sliding_work){block_inputs(p, 1), block_outputs(p), .moved = moved});
}

/* Or they are runs along the row, which can slide in lanes. */
static double cost_by_runs(const pass *p) {
    if (!is_allowed(p->plan, ID_slide_lanes)) return INFINITY;
    const line_of_runs line = {taps_along(p, outer_axes(p)), taps_along(p, p->axes),
                               (double)block_extent(p, p->plan->row), (double)first_phase(last_slice(p)).stride,
                               .is_contiguous = true};
    return sliding_cost(p->plan, (sliding_work){block_inputs(p, 1), block_outputs(p), moved_by_runs(line), line});
}

static double cost(const pass *p, double behind) {
    (void)behind;
    return fmin(cost_by_faces(p), cost_by_runs(p));
}

/* Runs need windows that are all alike, and so the padding. A block that would be mostly that slides by faces. */
static void slide_by_runs(worker *w, sliding_block b) {
    double padded = 1;
    FOR_AXES (a, w) padded *= (double)padded_extent(&b.slices[a]);
    if (!have_inputs(w, b.slices) || padded > fmin(MOST_PADDING * (double)volume(w, b.src.dim, 0), MOST_KEYS)) {
        slide_over_keys(w, b);
        return;
    }
    padded_block block = new_padded_block(w, b.slices, b.src, (box){0});
    block.runs = runs_of_box(w, &block);
    slide_over_keys(w, by_runs(b, &block));
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    (void)to;
    int64_t *const extents = TAKE(w, int64_t, w->rank);
    FOR_AXES (a, w) extents[a] = block_extent(p, a);
    const bool takes_runs = tuned_cost(p->plan, ID_slide_lanes, cost_by_runs(p)) < RUNS_MARGIN * cost_by_faces(p);
    ran(w, ID_slide);
    return slide_blocks(w, p, src, extents, sliding_axis(p, p->axes), takes_runs ? slide_by_runs : slide_over_keys);
}

METHOD(slide, SORTED, .fetches = true, .applies = fits, .fallback = &select_method, .cost = cost, .needs = flat_needs);
