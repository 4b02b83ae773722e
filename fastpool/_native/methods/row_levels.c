/* Long windows along a row, built up in levels. Each level has the results of longer windows than the one before, for a
 * few rows as one flat run. A window then needs a few entries of the top level. */
#include "engine/method.h"

#define LEVEL_BYTES (L1_CACHE / 16 * 3) /* rows at a time, so that all levels stay in L1 */
#define ALIASING 4096                   /* a load waits for stores that are a multiple of so many bytes away */
#define MAX_LEVELS 36

typedef struct {
    const pass *pass;
    int64_t tap_bytes;
    int radix;    /* entries of one level that make one of the next */
    bool doubles; /* but the first DOUBLINGS levels double, in registers */
} long_row;

/* Level 0 is the source. The next `doubled` come from one kernel, which needs a lead of whole vectors. */
typedef struct {
    int top, doubled;
    int64_t lead; /* bytes */
    int64_t taps[MAX_LEVELS];
    char *room[MAX_LEVELS];
    const char *first[MAX_LEVELS];
} levels;

/* Scratch that lags just behind `source` modulo ALIASING, so that a pass from there never loads where it has stored. */
static char *take_in_step(worker *w, const char *source, int64_t bytes) {
    char *const room = take(w, bytes + ALIASING);
    return room + (((uintptr_t)source - 128 - (uintptr_t)room) & (ALIASING - 64));
}

static void lay_out(worker *w, const long_row *row, const char *source, int64_t bytes, levels *all) {
    const int radix = row->radix;
    all->top = 0, all->taps[0] = 1, all->doubled = row->doubles ? DOUBLINGS : 0;
    all->lead = all->doubled ? round_up(((1 << DOUBLINGS) - 1) * row->tap_bytes, w->vector_bytes) : 0;
    while (all->top < all->doubled || row->pass->row.taps > (radix + 2) * all->taps[all->top]) {
        const int level = ++all->top;
        all->taps[level] = all->taps[level - 1] * (level <= all->doubled ? 2 : radix);
        all->first[level] = all->room[level] = take_in_step(w, source, all->lead + bytes + SLACK);
        if (level <= all->doubled)
            all->first[level] += all->lead + (all->taps[level] - (1 << DOUBLINGS)) * row->tap_bytes;
    }
}

static void build(const reducer *kernels, int size, int64_t tap_bytes, int64_t bytes, const levels *all) {
    if (all->doubled) {
        const int64_t early = all->lead - ((1 << DOUBLINGS) - 1) * tap_bytes;
        kernels->double_up(all->room + 1, all->first[0] - early, early + bytes);
    }
    for (int level = all->doubled + 1; level <= all->top; level++) {
        const int radix = (int)(all->taps[level] / all->taps[level - 1]);
        ptrdiff_t offsets[DIRECT_TAPS];
        for (int j = 0; j < radix; j++) offsets[j] = j * all->taps[level - 1] * tap_bytes;
        const int64_t run = (bytes - (all->taps[level] - 1) * tap_bytes) / size;
        const sweep s = one_line(all->room[level], all->first[level - 1], run, radix, offsets);
        kernels->direct(&s);
    }
}

/* Lists a window's entries, from the top level's first, and returns their count. Extremes let the last one overlap;
 * sums take what is left from the lower levels. */
static int list_entries(const long_row *row, const levels *all, ptrdiff_t *offsets) {
    int count = 0, level = all->top;
    for (int64_t covered = 0; covered < row->pass->row.taps; covered += all->taps[level]) {
        if (row->pass->op != OP_SUM) covered = min(covered, row->pass->row.taps - all->taps[level]);
        while (covered + all->taps[level] > row->pass->row.taps) level--;
        offsets[count++] =
            (ptrdiff_t)((uintptr_t)all->first[level] - (uintptr_t)all->first[all->top]) + covered * row->tap_bytes;
    }
    return count;
}

static void visit(worker *w, const sweeper *p, sweep *s) {
    const long_row *row = p->context;
    const reducer *kernels = sweep_kernels(p);
    const int size = size_of(p->src.type);
    assert(p->src.type == (format)p->pass->acc);
    const int64_t pitch = s->inner.src, at_once = pitch ? max(1, min(s->inner.count, LEVEL_BYTES / pitch)) : 1;
    const int64_t row_bytes = s->run * size + (row->pass->row.taps - 1) * row->tap_bytes;
    levels all;
    if (row->doubles) ran(w, ID_doubling);
    lay_out(w, row, s->src, (at_once - 1) * pitch + row_bytes, &all);
    ptrdiff_t *offsets = TAKE(w, ptrdiff_t, (all.top + 2) * row->radix);
    for (int64_t outer = 0; outer < s->outer.count; outer++) {
        for (int64_t done = 0; done < s->inner.count; done += at_once) {
            sweep windows = stepped(stepped(*s, s->outer, outer), s->inner, done);
            windows.outer = once;
            windows.inner.count = min(at_once, s->inner.count - done);
            const loop rows = windows.inner;
            all.first[0] = windows.src + s->offsets[0];
            build(kernels, size, row->tap_bytes, (rows.count - 1) * pitch + row_bytes, &all);
            windows.src = all.first[all.top];
            windows.taps = list_entries(row, &all, offsets);
            windows.offsets = offsets;
            spend(w, rows.count * (row_bytes * all.top * row->radix + s->run * size * windows.taps) / w->vector_bytes);
            apply_direct(kernels, &windows);
        }
    }
}

static bool can_double(const pass *p) { return p->row.dilation == 1 && p->pixel == 1 && p->size <= 4; }

/* In taps. */
static int64_t levels_cost(const long_row *row, int radix) {
    const int64_t taps = row->pass->row.taps, sums = row->pass->op == OP_SUM;
    int64_t unit = row->doubles ? 1 << DOUBLINGS : 1, total = 0;
    for (; taps > (radix + 2) * unit; unit *= radix) total += radix + PASS + sums * (taps / unit % radix);
    return total + (sums ? taps / unit : ceil_div(taps, unit));
}

static box run(worker *w, const pass *given, box src, const destination *to) {
    pass p = *given;
    src = with_margins(w, &p, src);
    /* A float32's four bytes take two shuffles to shift in narrower vectors, and then loads are quicker. */
    const bool pays = p.acc != FP_F32 || w->vector_bytes == WIDE_BYTES || is_forced(w->plan, ID_doubling);
    long_row row = {&p, p.row.dilation * p.pixel * p.size, 3,
                    can_double(&p) && pays && is_allowed(w->plan, ID_doubling)};
    for (int radix = 4; radix < 8; radix++)
        if (levels_cost(&row, radix) < levels_cost(&row, row.radix)) row.radix = radix;
    return sweep_pixels(w, &(sweeper){ID_row_levels, &p, src, .visit = visit, .context = &row}, 1, to);
}

static bool fits(const pass *p) { return !outer_axes(p) && has_short_margins(p) && p->row.taps > DIRECT_TAPS; }
/* The levels of a long window leave L1. */
static double cost(const pass *p, double behind) {
    return every_pixel_cost(p, behind,
                            loads_for(p->row.taps) * (reach_of(p->row) * behind * p->size > LEVEL_BYTES ? 2 : 1));
}

static bool pays_wide(const pass *p) { return can_double(p) && p->row.stride <= 2; }

METHOD(row_levels, VALUES, .along_row = true, .widens = true, .wants_margins = true, .has_epilogue = true,
       .applies = fits, .fallback = &row_direct_method, .pays = has_several_windows, .cost = cost,
       .pays_wide = pays_wide, .needs = every_pixel_needs);
