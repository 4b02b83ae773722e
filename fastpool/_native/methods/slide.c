/* Quantiles and modes of windows that overlap. A block's keys are sorted once, and windows then slide over their
 * ordinals: see kernels/slide.h. A result costs a window's face, and a logarithm along a single row. */
#include "engine/method.h"
#include "engine/ranks.h"

#define SORTING 15         /* cycles for each key of a block */
#define ROUND 12           /* for each of its first three bytes */
#define VOTE 8             /* for each tap of a mode that enters or leaves */
#define TOGGLE 3           /* and of a quantile */
#define RESULT 35          /* for each result */
#define SET_UP 3000        /* and for each block */
#define LEAST_BLOCK 512    /* inputs that pay for a block's set-up */
#define LARGE_WINDOW 65536 /* taps, from which a block has as many outputs and no more */

/* A larger block sorts less of a halo, but its sets are sparser. */
static int64_t block_extent(const pass *p, int a) {
    if (!(p->axes & BIT(a))) return 1;
    const fp_window v = first_phase(&p->slices[a]);
    const int axes = count_of(p->axes), windows = axes > 2 || taps_along(p, p->axes) >= LARGE_WINDOW ? 1 : 4 / axes;
    const double reach = fmax((double)windows * max_taps(&v), pow(LEAST_BLOCK, 1.0 / axes));
    return (int64_t)fmin(ceil(reach / (double)v.stride), (double)v.count);
}

static int64_t state_bytes(bool mode, int64_t count) { return mode ? tournament_bytes(count) : set_bytes(count); }

static void visit_glide(worker *w, const glide *g, void *context) {
    const ordinals *all = context;
    const bool mode = g->reduction->family == FP_MODE;
    spend(w, 2 * g->along.length * g->face_taps);
    const int64_t bytes = state_bytes(mode, all->count);
    for (int64_t done = 0; done < bytes; done += LONGEST_STRETCH, spend(w, min(bytes, LONGEST_STRETCH) / 32))
        memset(all->state + done, 0, min(bytes - done, LONGEST_STRETCH));
    (mode ? w->kernels->ranks->slide_tournament : w->kernels->ranks->slide_set)(g, all);
}

static void visit_block(worker *w, sliding_block b) {
    const bool mode = w->plan->reduction.family == FP_MODE;
    ordinals all = replace_by_ordinals(w, &b.src, mode);
    all.state = take(w, state_bytes(mode, all.count));
    /* The cursor may have to cross the whole set at each step, which must cost no more than the step itself. */
    const int64_t face = (int64_t)window_taps(b.slices, w->plan->pooled ^ BIT(b.axis));
    const int64_t words = w->plan->tuning.small_tiles ? 1 : max(128, 16 * face);
    while (set_words(all.count) >> FANOUT_BITS * all.levels > words) all.levels++;
    visit_glides(w, b, visit_glide, &all);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    int64_t *extents = TAKE(w, int64_t, w->rank);
    FOR_AXES (a, w) extents[a] = block_extent(p, a);
    return ran(w, ID_slide), slide_blocks(w, p, src, to, extents, sliding_axis(p, p->axes), visit_block);
}

/* Of a block that is so many times its usual size. */
static double block_inputs(const pass *p, double times) {
    double inputs = 1;
    FOR_EACH (a, p->axes) {
        const fp_window v = first_phase(&p->slices[a]);
        inputs *= (double)inputs_of(&v, (int64_t)fmin(times * block_extent(p, (int)a), (double)v.count));
    }
    return inputs;
}

/* Ordinals have 32 bits, and other phases may have a few more than the first. The halos of many axes multiply. */
static bool fits(const pass *p) {
    return block_inputs(p, 1.5) < 0x1p30 && block_inputs(p, 1) <= fmax(64 * taps_along(p, p->axes), LARGE_WINDOW);
}

static double cost(const pass *p, double behind) {
    const int axis = sliding_axis(p, p->axes);
    const fp_window v = first_phase(&p->slices[axis]);
    double outputs = 1;
    FOR_EACH (a, p->axes) outputs *= (double)block_extent(p, (int)a);
    const double sorting = SORTING + ROUND * min(size_of(p->plan->operand[FP_FIRST].type), 3);
    const double faces = 2.0 * min(v.stride, max_taps(&v)) + (double)max_taps(&v) / block_extent(p, axis);
    const double moving =
        (p->plan->reduction.family == FP_MODE ? VOTE : TOGGLE) * faces * taps_along(p, p->axes ^ BIT(axis));
    return (void)behind, (sorting * block_inputs(p, 1) + SET_UP) / outputs + moving + RESULT;
}

METHOD(slide, SORTED, .fetches = true, .applies = fits, .fallback = &select_method, .cost = cost, .needs = flat_needs);
