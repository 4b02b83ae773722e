/* Windows of 3 or 5 rows at stride 1, by register blocking: several rows of results share the rows that they load.
 * Three taps of a row of wide pixels may go with them. */
#include "engine/method.h"

int64_t first_row(const slice *axis) { return axis->first - axis->window->before - axis->low; }

/* A second axis must be the row, with as many taps. No padding is wider than half a window. */
bool fits_row_blocks(const pass *p) {
    const slice *axis = &p->slices[first_of(p->axes)];
    const fp_window *v = axis->window;
    if (v->kind != FP_REGULAR || v->stride != 1 || v->dilation != 1 || (v->kernel != 3 && v->kernel != 5)) return false;
    const int64_t centre = first_row(axis) + v->kernel / 2;
    if (axis->count < BLOCKED_ROWS || centre < 0 || centre + axis->count > axis->high - axis->low) return false;
    return !outer_axes(p) || (count_of(p->axes) == 2 && takes_row(p) && p->row.taps == v->kernel &&
                              max(p->row.lead, p->row.trail) <= v->kernel / 2 * p->row.dilation);
}

static bool fits(const pass *p) { return fits_row_blocks(p) && (!outer_axes(p) || p->row.taps == 3); }

static row_blocks list_blocks(worker *w, const sweeper *p) {
    const int a = first_of(p->whole);
    const slice *axis = &p->pass->slices[a];
    const int kernel = (int)axis->window->kernel;
    const int64_t count = ceil_div(axis->count, BLOCKED_ROWS), last_row = axis->high - axis->low - 1;
    row_block *steps = TAKE(w, row_block, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t output = min(i * BLOCKED_ROWS, axis->count - BLOCKED_ROWS), top = first_row(axis) + output;
        steps[i].dst = output * p->dst.dim[a].step;
        steps[i].divisors = output * divisor_step(p, a);
        for (int y = 0; y < BLOCKED_ROWS + kernel - 1; y++) {
            const int64_t row = min(max(top + y, 0), last_row);
            steps[i].row[y] = row * p->src.dim[a].step, steps[i].real[y] = row == top + y ? UINT32_MAX : 0;
        }
    }
    return (row_blocks){kernel, steps, count, p->dst.dim[a].step, divisor_step(p, a)};
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    const row_blocks blocks = list_blocks(w, p);
    const int64_t rows = blocks.step_count * BLOCKED_ROWS;
    spend(w, s->outer.count * s->inner.count * rows * (s->run / p->pass->lanes + 1) * s->taps);
    loop planes = once;
    if (llabs(s->inner.src) > llabs(p->src.dim[first_of(p->whole)].step)) {
        planes = s->outer;
        s->outer = s->inner;
        s->inner = once;
    }
    for (int64_t i = 0; i < planes.count; i++) {
        const sweep plane = stepped(*s, planes, i);
        last_kernels(p)->blocked_rows(&plane, &blocks);
    }
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    const uint64_t first = BIT(first_of(p->axes));
    return run_sweeps(w, &(sweeper){ID_blocked_rows, p, src, .visit = visit, .axes = p->axes ^ first, .whole = first},
                      to);
}

static double cost(const pass *p, double behind) { return direct_cost(p, behind, fmin(taps_along(p, p->axes), 6)); }

static bool joins(const pass *p, const method *outer, const method *inner) {
    return (void)outer, inner->mergeable && !has_narrow_pixels(p);
}

static bool pays_wide(const pass *p) { return p->op == OP_SUM ? fills_wide_vectors(p) : is_float(p->acc); }
static needs asks(const pass *p) { return (void)p, (needs){.step = BLOCKED_ROWS, .free_halo_from = 1}; }

METHOD(blocked_rows, VALUES, .widens = true, .mergeable = true, .has_epilogue = true, .applies = fits,
       .fallback = &direct_method, .cost = cost, .joins = joins, .pays_wide = pays_wide, .needs = asks);
