/* Long windows that overlap: running results from both sides of a pivot. See kernels/van_herk.h. */
#include "engine/method.h"

#define BLOCK 64      /* outputs: their rows stay cached between the two directions */
#define MIN_OVERLAP 6 /* windows per element from which three loads and two stores beat loading every tap */
#define PIECE_TAPS 1024

static int64_t within(int64_t place, int64_t length) { return min(max(place, 0), length); }

/* The windows of every `period`-th output from `phase` on share a grid of taps; here they count along it. */
static void run_phase(worker *w, const sweeper *p, const sweep *s, int a, int64_t phase, int64_t period) {
    const slice *axis = &p->pass->slices[a];
    const fp_window *v = axis->window;
    const int64_t start = (axis->first + phase) * v->stride - v->before - axis->low;
    const int64_t first_tap = floor_div(start, v->dilation), grid = start - first_tap * v->dilation;
    const int64_t on_grid = max(0, ceil_div(axis->high - axis->low - grid, v->dilation));
    const int64_t count = ceil_div(axis->count - phase, period), advance = v->stride / gcd(v->stride, v->dilation);
    growth *windows = TAKE(w, growth, min(BLOCK, count));
    van_herk_block block = {.windows = windows,
                            .longest = min(v->kernel, on_grid),
                            .tap_step = on_grid > 1 ? v->dilation * p->src.dim[a].step : 0,
                            .dst_step = count > 1 ? period * p->dst.dim[a].step : 0};
    const char *const src = s->src + (on_grid ? grid * p->src.dim[a].step : 0);
    sweep part = *s;
    part.dst += phase * p->dst.dim[a].step;
    for (int64_t left = count, first = first_tap; left; left -= block.count, part.dst += block.count * block.dst_step) {
        const int64_t pivot = within(first + v->kernel, on_grid);
        int64_t end = pivot;
        for (block.count = 0; block.count < min(BLOCK, left) && within(first, on_grid) <= pivot; first += advance) {
            const int64_t last = within(first + v->kernel, on_grid);
            windows[block.count] = (growth){pivot - within(first, on_grid), last - end}, end = last;
            if (block.count) windows[block.count - 1].head -= windows[block.count].head;
            block.count++;
        }
        part.src = (const char *)((uintptr_t)src + pivot * block.tap_step);
        sweep_kernels(p)->van_herk(&part, &block);
    }
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    const int a = first_of(p->whole);
    const slice *axis = &p->pass->slices[a];
    const int64_t period = axis->window->dilation / gcd(axis->window->stride, axis->window->dilation);
    for (int64_t phase = 0; phase < min(period, axis->count); phase++) run_phase(w, p, s, a, phase, period);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    return run_sweeps(w, &(sweeper){ID_van_herk, p, src, .visit = visit, .whole = p->axes}, undivided(to));
}

static bool fits(const pass *p) { return !outer_axes(p) && last_window(p)->kind == FP_REGULAR; }
static int64_t taps_between(const fp_window *v) { return v->stride / gcd(v->stride, v->dilation); }

/* `direct` makes a call for every eight taps, which a short run can't pay for. */
static bool pays(const pass *p) {
    const fp_window *v = last_window(p);
    return min(max_taps(v) / taps_between(v), v->count) >= MIN_OVERLAP ||
           (max_taps(v) > 4 * DIRECT_TAPS && elements_behind(p->plan, last_of(p->axes)) < 8 * p->lanes);
}

static double cost(const pass *p, double behind) {
    const double taps = taps_along(p, p->axes);
    return direct_cost(p, behind, fmin(taps, 2.0 * taps_between(last_window(p)) + 4 + taps / BLOCK));
}

static needs asks(const pass *p) {
    const fp_window *v = last_window(p);
    return (needs){.piece_taps = PIECE_TAPS,
                   .block = min(BLOCK, v->kernel / v->stride + 1) * v->dilation,
                   .free_halo_from = 2 * span_of(v)};
}

METHOD(van_herk, VALUES, .applies = fits, .pays = pays, .cost = cost, .needs = asks);
