/* Rows split into phases, by position modulo the stride, for passes in which the order of taps matters. */
#include "engine/sweeps.h"

/* Makes the row part of each run. Each tap finds its pixels side by side in one phase, and padding in its margins. */
void split_phases(worker *w, sweeper *p) {
    const int axis = w->plan->row;
    const slice *row = &p->pass->slices[axis];
    const lattice l = p->pass->row;
    const int64_t pixel_bytes = p->pass->pixel * size_of(p->src.type), length = row->high - row->low;
    int64_t run;
    run_along_row(w, p, (int)l.taps, row->count);
    if (l.stride == 1 && !l.lead && !l.trail && run_of(w, p->src, axis, &run) == axis) return;

    const int64_t reached = row->count + floor_div(l.start + (l.taps - 1) * l.dilation, l.stride);
    const destination margins = {.lead = ceil_div(l.lead, l.stride),
                                 .trail = max(0, reached - length / l.stride),
                                 .padding = neutral_bits(p->pass->op, p->src.type)};
    const int64_t phases = min(l.taps, l.stride / gcd(l.stride, l.dilation));
    const dim *extents = with_extent(w, p->src.dim, axis, ceil_div(length, l.stride));
    restriding pick = {.pixel_bytes = pixel_bytes, .src_stride = l.stride, .dst_stride = 1};
    const box src = as_rows(w, p->src, axis, true, &pick.rows);
    ptrdiff_t *offsets = TAKE(w, ptrdiff_t, l.taps);
    p->row_offsets = offsets, report_copy(w, src);
    for (int64_t phase = 0; phase < phases; phase++) {
        const box rows = new_rows(w, extents, src.type, &margins);
        const int64_t tap = l.start + phase * l.dilation, residue = tap - floor_div(tap, l.stride) * l.stride;
        if (!phase) p->src = rows;
        pick.pixels = max(0, ceil_div(length - residue, l.stride));
        if (pick.pixels) {
            pick.dst = rows.data, pick.rows.dst = axis ? rows.dim[axis - 1].step : 0,
            pick.src = src.data + residue * pixel_bytes;
            w->kernels->restride(&pick);
        }
        pad_rows(w, rows, pick.pixels, &margins);
        for (int64_t j = phase; j < l.taps; j += phases)
            offsets[j] = (ptrdiff_t)((uintptr_t)rows.data - (uintptr_t)p->src.data) +
                         floor_div(l.start + j * l.dilation, l.stride) * pixel_bytes;
    }
}

/* A table has an entry for each element of a split row's run, the same for all of a pixel's. */
char *new_table(worker *w, const sweeper *p) {
    const int64_t bytes = p->row_run * p->pass->pixel * p->pass->size;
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
void set_table(const sweeper *p, char *table, range outputs, int64_t value, int64_t step) {
    const int64_t pixel = p->pass->pixel;
    WITH_SIZE(p->pass->size, set_entries, table, pixel, outputs, value, step);
}
