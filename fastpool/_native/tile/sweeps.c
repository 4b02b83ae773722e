/* Cuts a pass into sweeps, within which all windows have the same shape, and finds room for its result. */
#include "engine/sweeps.h"
#include "engine/thresholds.h"

/* The state of the walk over a pass's sections. */
typedef struct {
    const sweeper *sweeper;
    int inner; /* the first axis of the run */
    int64_t run;
    section **sections;
    int *section_counts;
    int64_t *taps; /* by axis, of the current sections */
    int *tap_axes; /* the one that weighs least in an index first */
    int tap_axis_count;
    loop *loops;
} walk;

/* Where a sweep starts. */
typedef struct {
    const char *src;
    char *dst;
    int64_t position;
    ptrdiff_t divisors;
} place;

/* Calls the visitor with the two innermost loops, for each step of the others. */
static void visit_loops(worker *w, const sweeper *p, sweep *s, const loop *loops, int count) {
    if (count > 2) {
        for (int64_t i = 0; i < loops->count; i++) {
            sweep step = stepped(*s, *loops, i);
            visit_loops(w, p, &step, loops + 1, count - 1);
        }
        return;
    }
    const scratch_mark mark = w->scratch;
    s->inner = count > 0 ? loops[count - 1] : once;
    s->outer = count > 1 ? loops[0] : once;
    spend(w, s->outer.count * s->inner.count * (s->run * p->pass->size / 32 + 1) * (s->taps + 1));
    p->visit(w, p, s);
    w->scratch = mark;
}

static void visit_sections(worker *w, const walk *k, place at, int loops) {
    const sweeper *p = k->sweeper;
    int64_t total = 1;
    int64_t run = k->run;
    for (int i = 0; i < k->tap_axis_count; i++) total *= k->taps[k->tap_axes[i]];
    const scratch_mark mark = w->scratch;
    ptrdiff_t *offsets = TAKE(w, ptrdiff_t, total + 1);
    int64_t *deltas = TAKE(w, int64_t, total + 1);
    offsets[0] = 0;
    deltas[0] = 0;
    int64_t listed = 1;
    for (int i = 0; total && i < k->tap_axis_count; i++) {
        const int a = k->tap_axes[i];
        for (int64_t j = k->taps[a] - 1; j >= 0; j--) {
            const int64_t distance = j * tap_step(p->pass->slices[a].window);
            const ptrdiff_t offset = a >= k->inner ? p->row_offsets[j] : distance * p->src.dim[a].step;
            const int64_t delta = distance * w->plan->axis[a].weight;
            for (int64_t t = 0; t < listed; t++) {
                offsets[j * listed + t] = offsets[t] + offset;
                deltas[j * listed + t] = deltas[t] + delta;
            }
        }
        listed *= k->taps[a];
    }
    /* Lines that follow each other on all sides make one longer run. */
    const int divisor_size = p->epilogue && p->epilogue->follows_run ? p->pass->size : 0;
    while (loops && !p->row_run && total) {
        const loop *last = &k->loops[loops - 1];
        if (last->position || last->src != run * size_of(p->src.type) || last->dst != run * size_of(p->dst.type)) break;
        if (last->divisors != run * divisor_size) break;
        run *= last->count;
        loops--;
    }
    sweep s = one_line(at.dst, at.src, run, (int)total, offsets);
    s.epilogue = p->epilogue;
    s.divisors = at.divisors;
    s.position = at.position;
    s.deltas = deltas;
    visit_loops(w, p, &s, k->loops, loops);
    w->scratch = mark;
}

static void walk_axis(worker *w, const walk *k, int a, place at, int loops) {
    const sweeper *p = k->sweeper;
    for (; a < k->inner && !(p->axes >> a & 1); a++) {
        k->loops[loops] = (loop){p->dst.dim[a].extent, p->src.dim[a].step, p->dst.dim[a].step, 0, divisor_step(p, a)};
        loops += p->dst.dim[a].extent > 1 && !(p->whole >> a & 1);
    }
    if (a == k->inner) {
        visit_sections(w, k, at, loops);
        return;
    }
    const ptrdiff_t src_step = p->src.dim[a].step;
    const ptrdiff_t dst_step = p->dst.dim[a].step;
    const int64_t weight = w->plan->axis[a].weight;
    for (const section *g = k->sections[a]; g < k->sections[a] + k->section_counts[a]; g++) {
        k->taps[a] = g->taps;
        k->loops[loops] = (loop){g->count, g->advance * src_step, g->stride * dst_step, g->advance * weight,
                                 g->stride * divisor_step(p, a)};
        const place first = {at.src + g->start * src_step, at.dst + g->first * dst_step,
                             at.position + (p->pass->slices[a].low + g->start) * weight,
                             at.divisors + g->first * divisor_step(p, a)};
        walk_axis(w, k, a + 1, first, loops + (g->count > 1));
    }
}

static void walk_pass(worker *w, const sweeper *p, int inner, int64_t run) {
    walk k = {p, inner, run, TAKE(w, section *, w->rank), TAKE(w, int, w->rank), .taps = TAKE(w, int64_t, w->rank)};
    k.tap_axes = TAKE(w, int, w->rank);
    k.loops = TAKE(w, loop, w->rank + 1);
    for (int a = w->plan->row; a >= 0; a--) {
        if (p->axes >> a & 1)
            k.section_counts[a] = sections_of(w, &p->pass->slices[a], &k.sections[a]);
        else if (a == w->plan->row && p->row_run)
            k.taps[a] = p->row_taps;
        else
            continue;
        int i = k.tap_axis_count;
        k.tap_axis_count++;
        for (; i && w->plan->axis[k.tap_axes[i - 1]].weight > w->plan->axis[a].weight; i--)
            k.tap_axes[i] = k.tap_axes[i - 1];
        k.tap_axes[i] = a;
    }
    walk_axis(w, &k, 0, (place){p->src.data, .dst = p->dst.data}, 0);
}

static int behind_pass(const sweeper *p) { return p->axes | p->whole ? last_of(p->axes | p->whole) + 1 : 0; }

/* The first axis of the run that the source offers, no further out than `limit`. */
static int source_run(worker *w, const sweeper *p, int limit) {
    int64_t run;
    if (p->row_run) return w->plan->row;
    return run_of(w, p->src, (int)max(limit, behind_pass(p)), &run);
}

/* Whether a copy without gaps has longer runs, and pays. */
static bool closes_up(worker *w, const sweeper *p, const dim *results, int inner, int limit) {
    return !p->row_run && !p->src.indices && (p->axes | p->whole) && inner > max(limit, behind_pass(p)) &&
           pays_to_close_up((double)volume(w, p->src.dim, 0), (double)volume(w, results, 0));
}

/* The kernels that take the pass's source through the ending to the target's type, or NULL. Windows of many taps come
 * back to their sums, for which a narrower result has no room. */
static const reducer *ending_kernels(const worker *w, const sweeper *p, const destination *to) {
    const bool has_one_divisor = to->ending->kind == DIVIDE && !to->ending->divisors.data;
    const reducer *const quicker = has_one_divisor ? w->kernels->with_epilogue[DIVIDE_BY_CONSTANT][p->src.type] : NULL;
    const reducer *const kernels = quicker ? quicker : w->kernels->with_epilogue[to->ending->kind][p->src.type];
    if (!kernels || kernels->acc != p->pass->acc || (format)kernels->result != to->target->type) return NULL;
    const bool is_one_call = taps_along(p->pass, p->axes) * (p->row_run ? p->row_taps : 1) <= DIRECT_TAPS;
    return is_one_call || kernels->extend ? kernels : NULL;
}

/* The first axis of the runs in which the pass can write its target, no further out than `inner`; or -1. Divisors must
 * either follow such a run or be the same all along it. */
static int target_run(worker *w, const sweeper *p, const destination *to, int inner) {
    if (!to->target) return -1;
    const bool has_kernels =
        to->ending ? ending_kernels(w, p, to) != NULL : to->target->type == (format)p->pass->acc || p->narrows;
    if (!has_kernels) return -1;
    int64_t run;
    inner = run_of(w, *to->target, inner, &run);
    if (to->ending && to->ending->divisors.data) {
        const box divisors = to->ending->divisors;
        inner = (int)max(inner, min(run_of(w, divisors, 0, &run), repeats_from(w, divisors)));
    }
    const bool fills_vectors = volume(w, to->target->dim, inner) * p->pass->size >= w->vector_bytes;
    return fills_vectors && (!p->row_run || inner == w->plan->row) ? inner : -1;
}

static void add_epilogue(worker *w, sweeper *p, const destination *to, int inner) {
    const box divisors = to->ending->divisors;
    epilogue *const e = TAKE(w, epilogue, 1);
    *e = to->ending->epilogue;
    e->kernels = ending_kernels(w, p, to);
    e->divisors = divisors.data;
    e->follows_run = divisors.data && repeats_from(w, divisors) > inner;
    p->epilogue = e;
    p->divisors = divisors.dim;
}

/* Runs a pass. Its result has the slices' outputs along the axes that it reduces, and goes straight to the target
 * unless runs would be shorter than a vector there. Such runs get a vector each in scratch. */
box run_sweeps(worker *w, sweeper *p, const destination *to) {
    const format acc = p->pass->acc;
    const int row = w->plan->row;
    const int size = p->pass->size;
    const int limit = to->margins ? row : 0;
    dim *dims = copy_dims(w, p->src.dim);
    FOR_AXES (a, w)
        if ((p->axes | p->whole) >> a & 1) dims[a].extent = p->pass->slices[a].count;
    if (p->row_run) dims[row].extent = p->row_run;

    int inner = source_run(w, p, limit);
    if (volume(w, dims, inner) * size < w->vector_bytes && (!p->src.roomy || closes_up(w, p, dims, inner, limit))) {
        p->src = gathered(w, p->src);
        inner = source_run(w, p, limit);
    }
    const int target_inner = target_run(w, p, to, inner);
    if (target_inner >= 0) inner = target_inner;
    const int64_t run = volume(w, dims, inner);
    if (target_inner >= 0) {
        p->dst = *to->target;
        if (to->ending) add_epilogue(w, p, to, inner);
    } else {
        const int64_t pitch = max(run * size, w->vector_bytes);
        if (p->planes)
            p->dst = new_pitched_planes(w, dims, acc, inner, pitch, p->planes);
        else if (to->margins && inner == row)
            p->dst = new_rows(w, dims, acc, to);
        else
            p->dst = new_pitched(w, dims, acc, inner, pitch, 0);
        if (p->has_indices) {
            p->dst.indices = new_pitched(w, dims, acc, inner, pitch, 0).data;
            p->dst.index_size = size;
        }
    }
    ran(w, p->id);
    walk_pass(w, p, inner, run);
    if (p->dst.margins) pad_rows(w, p->dst, dims[row].extent, to);
    return p->dst;
}

/* Makes the row part of each run, with so many results and the first `taps` taps of its lattice. */
void run_along_row(worker *w, sweeper *p, int taps, int64_t results) {
    const lattice l = p->pass->row;
    ptrdiff_t *offsets = TAKE(w, ptrdiff_t, taps);
    for (int j = 0; j < taps; j++) offsets[j] = (l.start + j * l.dilation) * p->pass->pixel * size_of(p->src.type);
    p->row_run = results;
    p->row_taps = taps;
    p->row_offsets = offsets;
}

static void pick_rows(worker *w, const void *job, char *dst, loop rows, int64_t first) {
    restriding pick = *(const restriding *)job;
    pick.dst = dst;
    pick.src += first * pick.rows.src;
    pick.rows.count = rows.count;
    pick.rows.dst = rows.dst;
    w->kernels->restride(&pick);
}

/* Takes a result at every pixel from the first window's to the last's, of which the stride then keeps some. */
box sweep_pixels(worker *w, sweeper *p, int taps, const destination *to) {
    const lattice l = p->pass->row;
    const int row = w->plan->row;
    const int64_t count = p->pass->slices[row].count;
    run_along_row(w, p, taps, (count - 1) * l.stride + 1);
    if (p->row_run == count) return run_sweeps(w, p, to);

    const bool only_picks = l.taps == 1 && !l.start && !p->axes && p->src.type == (format)p->pass->acc;
    restriding pick = {NULL, NULL, {0}, count, p->pass->pixel * p->pass->size, l.stride, 1};
    const box all = as_rows(w, only_picks ? p->src : run_sweeps(w, p, &anywhere), row, true, &pick.rows);
    pick.src = all.data;
    ran(w, p->id);
    return overstepping_rows(w, with_extent(w, all.dim, row, count), p->pass->acc, without_ending(to), pick_rows,
                             &pick);
}
