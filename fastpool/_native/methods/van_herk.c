/* Long windows that overlap: running results from both sides of a pivot. See kernels/van_herk.h. */
#include "engine/method.h"

#define MIN_TAPS 7 /* from which three loads and two stores may beat loading every tap */

static void run_phase(worker *w, const sweeper *p, const sweep *s, int a, int64_t phase) {
    const fp_window *v = p->pass->slices[a].window;
    int64_t first_tap;
    const track along = track_of(&p->pass->slices[a], phase, &first_tap);
    const scratch_mark mark = w->scratch;
    van_herk_block block = {.longest = min(along.taps, along.length),
                            .tap_step = along.length > 1 ? v->dilation * p->src.dim[a].step : 0,
                            .dst_step = along.count > 1 ? period_of(v) * p->dst.dim[a].step : 0,
                            .divisor_step = along.count > 1 ? period_of(v) * divisor_step(p, a) : 0};
    sweep part = *s;
    for (int64_t first = 0; first < along.count; first += block.count, w->scratch = mark) {
        const int64_t pivot = window_on(along, first).last;
        growth *windows = TAKE(w, growth, block.count = windows_at_pivot(along, first));
        range before = {pivot, pivot};
        for (int64_t i = 0; i < block.count; i++) {
            const range own = window_on(along, first + i);
            windows[i] = (growth){pivot - own.first, own.last - before.last}, before = own;
            if (i) windows[i - 1].head -= windows[i].head;
        }
        block.windows = windows;
        part.src = (const char *)((uintptr_t)s->src + first_tap * p->src.dim[a].step + pivot * block.tap_step);
        part.dst = s->dst + phase * p->dst.dim[a].step + first * block.dst_step;
        part.divisors = s->divisors + phase * divisor_step(p, a) + first * block.divisor_step;
        spend(w, s->outer.count * s->inner.count * (s->run / p->pass->lanes + 1) *
                     (before.last - window_on(along, first).first + 2 * block.count));
        last_kernels(p)->van_herk(&part, &block);
    }
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    const int a = first_of(p->whole);
    const slice *axis = &p->pass->slices[a];
    for (int64_t phase = 0; phase < min(period_of(axis->window), axis->count); phase++) run_phase(w, p, s, a, phase);
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    return run_sweeps(w, &(sweeper){ID_van_herk, p, src, .visit = visit, .whole = p->axes}, to);
}

static bool fits(const pass *p) {
    const fp_window *v = last_window(p);
    return has_one_regular_axis(p) || (!outer_axes(p) && v->kind == FP_ADJOINT && v->dilation == 1);
}

static bool pays(const pass *p) { return max_taps(last_window(p)) >= MIN_TAPS; }

/* A block takes one whole window, and what each other one adds. In a short run, each tap waits for the last. */
static double cost(const pass *p, double behind) {
    const fp_window *v = last_window(p);
    const double vectors = vectors_for(p, behind), taps = taps_along(p, p->axes);
    const double blocks = v->count / fmax(1, min(max_taps(v) / taps_between(v), v->count / period_of(v)));
    const double each_tap = fmax(1.25 * vectors * scratch_load_cost(p), is_float(p->acc) ? 2.5 : 2);
    return (blocks * taps + (v->count - blocks) * taps_between(v)) * each_tap + 24 * blocks +
           v->count * (1.9 * vectors + 2 * (behind < p->lanes));
}

static needs asks(const pass *p) {
    const fp_window *v = last_window(p);
    return (needs){.flat = true,
                   .block = v->kind == FP_REGULAR ? (v->kernel / v->stride + 1) * v->dilation : 0,
                   .free_halo_from = 2 * span_of(v)};
}

METHOD(van_herk, VALUES, .omits_nan = true, .has_epilogue = true, .applies = fits, .pays = pays, .cost = cost,
       .needs = asks);
