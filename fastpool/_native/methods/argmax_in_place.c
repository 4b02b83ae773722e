/* Maxima with indices along a row at stride 1 or 2. Taps are compared where they lie, and padding is ignored by its
 * index. */
#include "engine/method.h"

static bool fits(const pass *p) {
    return has_short_margins(p) && p->plan->axis[p->plan->row].weight == 1 &&
           (p->row.stride == 1 || (p->row.stride == 2 && p->pixel == 1)) &&
           padding_bytes(p, size_of(p->plan->state.source)) <= HEADROOM;
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    const lattice l = p->row;
    const slice *row = last_slice(p);
    sweeper s = {ID_argmax_in_place, p, with_room(w, src, l.lead, l.trail || l.stride == 2), .axes = outer_axes(p)};
    run_along_row(w, &s, (int)l.taps, row->count);
    const range unpadded = {ceil_div(l.lead, l.stride) * p->pixel,
                            (row->count - ceil_div(l.trail, l.stride)) * p->pixel};
    const argmax_args how = {
        .alternate = l.stride == 2, .row_taps = (int)l.taps, .real = {row->low, row->high}, .unpadded = unpadded};
    return sweep_argmax(w, &s, how, to);
}

static double cost(const pass *p, double behind) {
    const lattice l = p->row;
    const double vectors = vectors_for(p, last_window(p)->count * behind);
    const double padded = vectors_for(p, l.lead * behind / l.stride) + vectors_for(p, l.trail * behind / l.stride);
    return taps_along(p, outer_axes(p)) * l.taps * (vectors * 1.8 * l.stride + 4.4 * fmin(padded, vectors)) +
           2.2 * vectors;
}

static needs asks(const pass *p) {
    return (needs){.piece_taps = DIRECT_PIECE, .free_halo_from = 1, .room_before = p->row.lead, .room_after = true};
}

METHOD(argmax_in_place, ARGMAX, .along_row = true, .widens = true, .applies = fits,
       .fallback = &argmax_polyphase_method, .cost = cost, .needs = asks);
