/* Quantiles and modes of windows that overlap. A block's keys are sorted once, and windows then slide over their
 * ordinals: see kernels/slide.h. A result costs a window's face, and a logarithm along a single row. */
#include "engine/method.h"
#include "engine/ranks.h"

#define LEAST_BLOCK 512    /* inputs that pay for a block's set-up */
#define FEW_WINDOWS 4      /* that are as quickly taken one by one */
#define LARGE_WINDOW 65536 /* taps, from which a block has as many outputs and no more */

/* A block's outputs along an axis. A larger block sorts less of a halo, but its sets are sparser. */
static int64_t block_extent(const pass *p, int a) {
    if (!(p->axes & BIT(a))) return 1;
    const fp_window v = first_phase(&p->slices[a]);
    const int axes = count_of(p->axes);
    const int windows = axes > 2 || taps_along(p, p->axes) >= LARGE_WINDOW ? 1 : 4 / axes;
    const double reach = fmax((double)windows * max_taps(&v), pow(LEAST_BLOCK, 1.0 / axes));
    return (int64_t)fmin(ceil(reach / (double)v.stride), (double)v.count);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    (void)to;
    int64_t *const extents = TAKE(w, int64_t, w->rank);
    FOR_AXES (a, w) extents[a] = block_extent(p, a);
    ran(w, ID_slide);
    return slide_blocks(w, p, src, extents, sliding_axis(p, p->axes), slide_over_keys);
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
    return block_inputs(p, 1.5) < 0x1p30 && block_inputs(p, 1) <= fmax(64 * taps_along(p, p->axes), LARGE_WINDOW);
}

static double cost(const pass *p, double behind) {
    const int axis = sliding_axis(p, p->axes);
    const fp_window v = first_phase(&p->slices[axis]);
    double outputs = 1;
    FOR_EACH (a, p->axes) outputs *= (double)block_extent(p, (int)a);
    const double faces = 2.0 * min(v.stride, max_taps(&v)) + (double)max_taps(&v) / block_extent(p, axis);
    (void)behind;
    return sliding_cost(p->plan, block_inputs(p, 1), outputs, faces * taps_along(p, p->axes ^ BIT(axis)));
}

METHOD(slide, SORTED, .fetches = true, .applies = fits, .fallback = &select_method, .cost = cost, .needs = flat_needs);
