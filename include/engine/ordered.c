/* The methods in which the order of taps matters: maxima with indices, and medians and modes. */
#include <stdlib.h>

#include "engine.h"

#define REVISITED_BYTES 16384 /* of lines whose padded vectors, which come last, still find them in L1 */

typedef struct {
    lattice l; /* of the row, if the pass runs along it */
    fp_type lanes;
    locating how; /* what all of its sweeps share */
} ordered_pass;

/* Splits rows by position modulo the stride. Each tap then finds its pixels side by side in one of those phases.
 * Returns the first phase, and the taps' offsets from it. */
static box unfolded(worker *w, const reduction *r, const span *row, lattice l, box src, ptrdiff_t *offsets) {
    const int axis = w->plan->row;
    const int64_t pixel_bytes = volume(w, src.dim, axis + 1) * size_of(src.type), length = row->high - row->low;
    int64_t run;
    if (l.stride == 1 && !l.lead && !l.trail && run_of(w, src, axis, &run) == axis) {
        for (int64_t j = 0; j < l.taps; j++) offsets[j] = (l.start + j * l.dilation) * pixel_bytes;
        return src;
    }
    const int64_t reached = row->count + floor_div(l.start + (l.taps - 1) * l.dilation, l.stride);
    const destination margins = {.lead = ceil_div(l.lead, l.stride),
                                 .trail = most(0, reached - length / l.stride),
                                 .padding = neutral_bits(r->op, src.type)};
    const int64_t phases = least(l.taps, l.stride / row->window->common);
    const dim *extents = with_extent(w, src.dim, axis, ceil_div(length, l.stride));
    restriding pick = {.pixel_bytes = pixel_bytes, .src_stride = l.stride, .dst_stride = 1};
    src = as_rows(w, src, axis, true, &pick.rows);
    box first = {0};
    for (int64_t phase = 0; phase < phases; phase++) {
        const box rows = new_rows(w, extents, src.type, &margins);
        const int64_t tap = l.start + phase * l.dilation, residue = tap - floor_div(tap, l.stride) * l.stride;
        if (!phase) first = rows;
        pick.pixels = most(0, ceil_div(length - residue, l.stride));
        if (pick.pixels) {
            pick.dst = rows.data, pick.rows.dst = axis ? rows.dim[axis - 1].step : 0,
            pick.src = src.data + residue * pixel_bytes;
            w->kernels->restride(&pick);
        }
        pad_rows(w, rows, pick.pixels, &margins);
        for (int64_t j = phase; j < l.taps; j += phases)
            offsets[j] = (ptrdiff_t)((uintptr_t)rows.data - (uintptr_t)first.data) +
                         floor_div(l.start + j * l.dilation, l.stride) * pixel_bytes;
    }
    return first;
}

static int lane_size(const sweeper *p) { return size_of(((const ordered_pass *)p->context)->lanes); }

/* A table has an entry for each element of an unfolded row's run, the same for all of a pixel's. */
static char *new_table(worker *w, const sweeper *p) {
    const int64_t bytes = p->row_run * volume(w, p->src.dim, w->plan->row + 1) * lane_size(p);
    return memset(take(w, bytes + SLACK), 0, bytes + w->vector_bytes);
}

INLINE void set_entries(int size, char *table, int64_t pixel, range outputs, int64_t value, int64_t step) {
    table += outputs.first * pixel * size;
    if (pixel == 1)
        for (int64_t o = 0; o < outputs.last - outputs.first; o++) write_bits(size, table + o * size, value + o * step);
    else
        for (int64_t o = outputs.first; o < outputs.last; o++, value += step)
            for (int64_t i = 0; i < pixel; i++, table += size) write_bits(size, table, value);
}

/* Gives these outputs `value`, `value + step` and so on. */
static void set_table(worker *w, const sweeper *p, char *table, range outputs, int64_t value, int64_t step) {
    const int64_t pixel = volume(w, p->src.dim, w->plan->row + 1);
    switch (lane_size(p)) {
    case 1: set_entries(1, table, pixel, outputs, value, step); break;
    case 2: set_entries(2, table, pixel, outputs, value, step); break;
    case 4: set_entries(4, table, pixel, outputs, value, step); break;
    default: set_entries(8, table, pixel, outputs, value, step);
    }
}

static void list_origins(worker *w, const sweeper *p, ordered_pass *o) {
    const lattice l = o->l;
    const span *row = &p->spans[w->plan->row];
    const int64_t weight = w->plan->axis[w->plan->row].weight;
    char *origins = new_table(w, p), *first_real = new_table(w, p);
    set_table(w, p, origins, (range){0, p->row_run}, (row->low + l.start) * weight, l.stride * weight);
    for (int64_t i = 0, start = l.start; start < 0 && i < p->row_run; i++, start += l.stride)
        set_table(w, p, first_real, (range){i, i + 1}, ceil_div(-start, l.dilation) * l.dilation * weight, 0);
    o->how.origins = origins, o->how.first_real = first_real;
}

static char *twin_at(const sweeper *p, const char *dst) {
    return p->dst.twin + (dst - p->dst.data) / size_of(p->dst.type) * p->dst.twin_size;
}

static void locate_lines(worker *w, const sweeper *p, const sweep *s, locating l) {
    l.indices = twin_at(p, s->dst), l.earlier = p->src.twin ? p->src.twin + (s->src - p->src.data) : NULL;
    (l.earlier ? w->kernels->locate_again : w->kernels->locate)[p->src.type](s, &l);
}

static void visit_locate(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    const ordered_pass *o = p->context;
    locating l = o->how;
    if (!s->taps) return;
    l.index_size = p->dst.twin_size, l.narrow = p->dst.type != o->lanes;
    l.position = where.position, l.deltas = where.deltas, l.spare = take(w, s->taps * w->vector_bytes);
    if (!l.row_taps) l.unpadded = (range){0, s->run};
    const int64_t at_once = most(1, REVISITED_BYTES / most(1, llabs(s->inner.src)));
    if (l.unpadded.last - l.unpadded.first == s->run || s->inner.count <= at_once / 2) {
        locate_lines(w, p, s, l);
        return;
    }
    for (int64_t i = 0; i < s->outer.count; i++) {
        for (int64_t j = 0; j < s->inner.count; j += at_once) {
            sweep some = *s;
            some.src += i * s->outer.src + j * s->inner.src, some.dst += i * s->outer.dst + j * s->inner.dst;
            some.outer.count = 1, some.inner.count = least(at_once, s->inner.count - j);
            l.position = where.position + i * s->outer.position + j * s->inner.position;
            locate_lines(w, p, &some, l);
        }
    }
}

/* For a row whose padding is within HEADROOM. */
static box in_place(worker *w, const span *row, ordered_pass *o, box src, ptrdiff_t *offsets) {
    const lattice l = o->l;
    const int64_t pixel = volume(w, src.dim, w->plan->row + 1);
    for (int64_t j = 0; j < l.taps; j++) offsets[j] = (l.start + j * l.dilation) * pixel * size_of(src.type);
    o->how.alternate = l.stride == 2, o->how.row_taps = (int)l.taps, o->how.real = (range){row->low, row->high};
    o->how.unpadded = (range){ceil_div(l.lead, l.stride) * pixel, (row->count - ceil_div(l.trail, l.stride)) * pixel};
    src = contiguous_rows(w, src);
    return (l.lead && !src.headroom) || ((l.trail || l.stride == 2) && !src.roomy) ? gathered(w, src) : src;
}

/* Batcher's merge exchange, which sorts any count of taps. Returns its comparators, and lists them if given room. */
static int64_t sorting_network(int taps, uint16_t *pairs) {
    int64_t count = 0;
    const int top = taps > 1 ? 1 << (31 - __builtin_clz(taps - 1)) : 0;
    for (int bit = top; bit; bit /= 2) {
        for (int limit = top, distance = bit, side = 0; distance; distance = limit - bit, limit /= 2, side = bit) {
            for (int i = 0; i < taps - distance; i++) {
                if ((i & bit) != side) continue;
                if (pairs) pairs[2 * count] = (uint16_t)i, pairs[2 * count + 1] = (uint16_t)(i + distance);
                count++;
            }
        }
    }
    return count;
}

/* The real taps of each window of a padded row. */
static const char *list_counts(worker *w, const sweeper *p, lattice l, int64_t taps) {
    const span *row = &p->spans[w->plan->row];
    char *counts = new_table(w, p);
    set_table(w, p, counts, (range){0, row->count}, taps, 0);
    const int64_t leading = least(row->count, ceil_div(l.lead, l.stride));
    const int64_t trailing = most(leading, row->count - ceil_div(l.trail, l.stride));
    for (int64_t i = leading ? 0 : trailing; i < row->count; i = i + 1 == leading ? trailing : i + 1)
        set_table(w, p, counts, (range){i, i + 1}, taps / l.taps * taps_of(row, row->first + i).count, 0);
    return counts;
}

static void visit_rank(worker *w, const sweeper *p, sweep *s, tap_indices where) {
    (void)where;
    const ordered_pass *o = p->context;
    ranking r = {.upper = twin_at(p, s->dst),
                 .mode = w->math->family == FP_MODE,
                 .missing = skips_missing(w->math),
                 .floats = is_float(w->math->lanes),
                 .min_count = w->math->min_count,
                 .comparators = sorting_network(s->taps, NULL),
                 .spare = take(w, s->taps * w->vector_bytes)};
    uint16_t *network = TAKE(w, uint16_t, 2 * r.comparators);
    sorting_network(s->taps, network);
    r.network = network;
    if (!r.missing && (o->l.lead || o->l.trail)) r.counts = list_counts(w, p, o->l, s->taps);
    w->kernels->rank[p->src.type](s, &r);
}

static box locate_along_rows(worker *w, const span *spans, box src) {
    const span *row = &spans[w->plan->row];
    loop rows;
    const char *earlier = src.twin ? as_rows(w, twin_of(src, src.type), w->plan->row, true, &rows).data : NULL;
    src = as_rows(w, src, w->plan->row, true, &rows);
    const ptrdiff_t skipped = row->low * size_of(src.type);
    range *windows = TAKE(w, range, row->count);
    list_windows(row, 1, windows);
    /* Offsets count from the start of the whole axis. */
    for (int64_t o = 0; o < row->count; o++) windows[o].first += row->low, windows[o].last += row->low;
    spread_rows s = {NULL, (const char *)((uintptr_t)src.data - skipped), rows.count, rows.src, windows, row->count};
    box result = new_box(w, with_extent(w, src.dim, w->plan->row, s.count), src.type);
    result.twin = new_box(w, result.dim, src.type).data, result.twin_size = size_of(src.type);
    s.dst = result.data;
    w->kernels->locate_along[src.type](&s, earlier ? (const char *)((uintptr_t)earlier - skipped) : NULL, result.twin);
    return result;
}

/* Only a spread or a first pass may run along the row. Later passes carry the indices of earlier ones. */
box reduce_ordered(worker *w, const reduction *r, fp_pass pass, const span *spans, box src, const destination *to) {
    if (pass.method == FP_SPREAD) return locate_along_rows(w, spans, converted(w, src, r->lanes));
    ordered_pass o = {.lanes = r->lanes};
    sweeper p = {.src = src,
                 .spans = spans,
                 .axes = pass.axes,
                 .twins = true,
                 .narrows = true,
                 .visit = r->kind == LOCATED ? visit_locate : visit_rank,
                 .context = &o};
    o.how.unordered = pass.axes >> w->plan->row & 1 && w->plan->axis[w->plan->row].weight == 1;
    if (pass.method != FP_STENCIL) {
        const span *row = &spans[w->plan->row];
        o.l = lattice_of(row);
        ptrdiff_t *offsets = TAKE(w, ptrdiff_t, o.l.taps);
        const int64_t padding = most(o.l.lead, o.l.trail) * volume(w, src.dim, w->plan->row + 1) * size_of(src.type);
        p.src = pass.method == FP_IN_PLACE && padding <= HEADROOM ? in_place(w, row, &o, src, offsets)
                                                                  : unfolded(w, r, row, o.l, src, offsets);
        p.axes &= ~((uint64_t)1 << w->plan->row);
        p.row_run = row->count, p.row_taps = (int)o.l.taps, p.row_offsets = offsets;
        if (r->kind == LOCATED) list_origins(w, &p, &o);
    }
    return run_sweeps(w, &p, r->lanes, to);
}
