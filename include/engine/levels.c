/* Long windows along a row, built up in levels. Each level has the results of longer windows than the one before, for a
 * few rows as one flat run. A window then needs a few entries of the top level. */
#include "engine.h"

#define LEVEL_BYTES 6144 /* rows at a time, so that all levels stay in L1 */
#define ALIASING 4096    /* a load waits for stores that are a multiple of so many bytes away */
#define MOST_LEVELS 36

typedef struct {
    const reduction *r;
    lattice l;
    int64_t tap_bytes;
} long_row;

/* Level 0 is the source. The next `doubled` come from one kernel, which needs a lead of whole vectors. */
typedef struct {
    int top, doubled;
    int64_t lead; /* bytes */
    int64_t taps[MOST_LEVELS];
    char *room[MOST_LEVELS];
    const char *first[MOST_LEVELS];
} levels;

/* Scratch that lags just behind `source` modulo ALIASING, so that a pass from there never loads where it has stored. */
static char *take_in_step(worker *w, const char *source, int64_t bytes) {
    char *const room = take(w, bytes + ALIASING);
    return room + (((uintptr_t)source - 128 - (uintptr_t)room) & (ALIASING - 64));
}

static void lay_out(worker *w, const long_row *row, const char *source, int64_t bytes, levels *all) {
    const int radix = w->math->radix;
    const bool doubles = w->math->doubles && size_of(row->r->lanes) <= 4; /* counts may be wider than the values */
    all->top = 0, all->taps[0] = 1, all->doubled = doubles ? DOUBLINGS : 0;
    all->lead = all->doubled ? round_up(((1 << DOUBLINGS) - 1) * row->tap_bytes, w->vector_bytes) : 0;
    while (all->top < all->doubled || row->l.taps > (radix + 2) * all->taps[all->top]) {
        const int level = ++all->top;
        all->taps[level] = all->taps[level - 1] * (level <= all->doubled ? 2 : radix);
        all->first[level] = all->room[level] = take_in_step(w, source, all->lead + bytes + SLACK);
        if (level <= all->doubled)
            all->first[level] += all->lead + (all->taps[level] - (1 << DOUBLINGS)) * row->tap_bytes;
    }
}

static void build(const reducer *kernels, int size, int64_t tap_bytes, int64_t bytes, const levels *all) {
    const loop once = {1, 0, 0, 0};
    if (all->doubled) {
        const int64_t early = all->lead - ((1 << DOUBLINGS) - 1) * tap_bytes;
        kernels->double_up(all->room + 1, all->first[0] - early, early + bytes);
    }
    for (int level = all->doubled + 1; level <= all->top; level++) {
        const int radix = (int)(all->taps[level] / all->taps[level - 1]);
        ptrdiff_t offsets[STENCIL_TAPS];
        for (int j = 0; j < radix; j++) offsets[j] = j * all->taps[level - 1] * tap_bytes;
        const int64_t run = (bytes - (all->taps[level] - 1) * tap_bytes) / size;
        kernels->stencil(&(sweep){all->room[level], all->first[level - 1], once, once, run, radix, offsets, 0, false});
    }
}

/* Lists a window's entries, from the top level's first, and returns their count. Extremes let the last one overlap;
 * sums take what is left from the lower levels. */
static int list_entries(const long_row *row, const levels *all, ptrdiff_t *offsets) {
    int count = 0, level = all->top;
    for (int64_t covered = 0; covered < row->l.taps; covered += all->taps[level]) {
        if (row->r->op != OP_SUM) covered = least(covered, row->l.taps - all->taps[level]);
        while (covered + all->taps[level] > row->l.taps) level--;
        offsets[count++] =
            (ptrdiff_t)((uintptr_t)all->first[level] - (uintptr_t)all->first[all->top]) + covered * row->tap_bytes;
    }
    return count;
}

static void visit_long_row(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    const long_row *row = p->context;
    const reducer *kernels = reducer_for(w, row->r, p->src.type);
    const int size = size_of(p->src.type);
    const int64_t pitch = s->inner.src, at_once = pitch ? most(1, least(s->inner.count, LEVEL_BYTES / pitch)) : 1;
    const int64_t row_bytes = s->run * size + (row->l.taps - 1) * row->tap_bytes;
    levels all;
    lay_out(w, row, s->src, (at_once - 1) * pitch + row_bytes, &all);
    ptrdiff_t *offsets = TAKE(w, ptrdiff_t, (all.top + 2) * w->math->radix);
    for (int64_t outer = 0; outer < s->outer.count; outer++) {
        for (int64_t done = 0; done < s->inner.count; done += at_once) {
            const loop once = {1, 0, 0, 0}, rows = {least(at_once, s->inner.count - done), pitch, s->inner.dst, 0};
            all.first[0] = s->src + s->offsets[0] + outer * s->outer.src + done * pitch;
            build(kernels, size, row->tap_bytes, (rows.count - 1) * pitch + row_bytes, &all);
            char *dst = s->dst + outer * s->outer.dst + done * s->inner.dst;
            const int count = list_entries(row, &all, offsets);
            apply_stencil(kernels,
                          &(sweep){dst, all.first[all.top], once, rows, s->run, count, offsets, s->divisor, false});
        }
    }
}

/* The source is rows with margins, in the lanes' type. */
box long_row_pass(worker *w, const reduction *r, const span *spans, lattice l, box src, const destination *to) {
    const long_row row = {r, l, l.dilation * volume(w, src.dim, w->plan->row + 1) * size_of(src.type)};
    sweeper p = {.src = src, .spans = spans, .row_taps = 1, .visit = visit_long_row, .context = &row};
    return run_dense(w, &p, r->lanes, l, to);
}
