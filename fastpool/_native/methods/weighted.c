/* Sums cells that tile an axis, with each input weighted by its share. Shares are whole numbers, so integers' sums stay
 * exact. */
#include "engine/method.h"
#include "engine/regions.h"

#define SHARING_LINES 32 /* that pay for listing the taps of a row's cells */

/* One walk along the edges of both inputs and cells, in units of a share. */
static weighted_windows list_cells(worker *w, const slice *s) {
    const shares unit = shares_of(s->window);
    const weighted_windows cells = new_windows(w, s->count, s->high - s->low + s->count);
    __int128 start = (__int128)s->first * unit.cell;
    if (start < (__int128)s->low * unit.input) start = (__int128)s->low * unit.input;
    int64_t o = min((int64_t)(start / unit.cell) - s->first, s->count), place = (int64_t)(start / unit.input) - s->low;
    int64_t in_cell = unit.cell - (int64_t)(start % unit.cell), in_input = unit.input - (int64_t)(start % unit.input);
    memset(cells.ends, 0, o * sizeof(int64_t));
    int64_t taps = 0;
    for (const int64_t places = s->high - s->low, count = s->count; place < places && o < count;) {
        const int64_t share = min(in_cell, in_input);
        const double weight = (double)share;
        cells.taps[taps++] = (weighted_tap){weight, (float)weight, (int32_t)place}, cells.ends[o] = taps;
        o += in_cell == share, in_cell = in_cell == share ? unit.cell : in_cell - share;
        place += in_input == share, in_input = in_input == share ? unit.input : in_input - share;
    }
    while (o < s->count) cells.ends[o++] = taps;
    return cells;
}

/* An early pass over small integers is often exact in float32, where the later ones aren't. */
static box run(worker *w, const pass *p, box src, const destination *to) {
    (void)to;
    const int axis = first_of(p->axes);
    const int bits = 8 * size_of(src.type);
    const bool is_early = axis < w->plan->row && p->axes != w->plan->pass[w->plan->passes - 1].axes;
    const bool narrow =
        is_early && !is_float(src.type) && bits <= 16 && shares_of(p->slices[axis].window).cell <= 1 << (24 - bits);
    return weigh_axis(w, OP_SUM, narrow ? FP_F32 : p->acc, src, axis, list_cells(w, &p->slices[axis]), NULL);
}

static needs needs_of(const pass *p) {
    return (needs){.piece_taps = DIRECT_PIECE, .step = takes_row(p) ? 0 : SHARING_LINES};
}

METHOD(weighted, WEIGHTED, .widens = true, .needs = needs_of);
