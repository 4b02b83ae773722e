/* The states of some of each window's taps, and how two such are merged. */
#include "engine/moments.h"
#include "engine/tile.h"

/* Scratch without gaps for a state for each of the slices' outputs. */
box new_states(worker *w, const reduction *r, const slice *slices) {
    return new_states_like(w, r, dims_of(w, slices, OUTPUTS));
}

box states_in(worker *w, const reduction *r, const slice *slices, const destination *to) {
    const bool suits = r->kind == VALUES && to->target && to->target->type == (format)r->acc && !to->ending;
    return suits ? *to->target : new_states(w, r, slices);
}

box new_states_like(worker *w, const reduction *r, const dim *dims) {
    if (r->kind == MOMENTS) return new_moments(w, dims);
    box states = new_box(w, dims, r->acc);
    if (r->kind == ARGMAX) {
        states.indices = new_box(w, dims, r->acc).data;
        states.index_size = size_of(r->acc);
    }
    return states;
}

/* The states of no taps, which change nothing that they are merged with. */
box empty_states(worker *w, const reduction *r, const slice *slices) {
    const box states = new_states(w, r, slices);
    if (r->kind == MOMENTS)
        memset(states.data, 0, states.planes * states.plane_step);
    else
        fill_box(w, states, neutral_bits(r->op, r->acc));
    if (r->kind == ARGMAX) fill_box(w, indices_of(states, r->acc), UINT64_MAX);
    return states;
}

void copy_states(worker *w, const reduction *r, box dst, box src) {
    const int planes = r->kind == MOMENTS ? src.planes : 1;
    for (int plane = 0; plane < planes; plane++) copy_box(w, plane_of(dst, plane), plane_of(src, plane));
    if (r->kind == ARGMAX) copy_box(w, indices_of(dst, dst.type), indices_of(src, dst.type));
}

/* Merges states into `total`, which has no gaps. Both are scratch, and are overstepped to a whole vector. */
void merge(worker *w, const reduction *r, const slice *slices, box total, box other) {
    if (r->kind == MOMENTS) {
        merge_moments(w, total, other);
        return;
    }
    int64_t run;
    const bool has_gaps = run_of(w, other, 0, &run) > 0;
    if (has_gaps) {
        const box packed = new_states(w, r, slices);
        copy_states(w, r, packed, other);
        other = packed;
    }
    const int64_t count = round_up(volume(w, total.dim, 0), w->vector_bytes / size_of(r->acc));
    if (r->kind == ARGMAX) {
        w->kernels->merge_argmax[r->acc](total.data, total.indices, other.data, other.indices, count);
        return;
    }
    const ptrdiff_t offsets[] = {0, (ptrdiff_t)((uintptr_t)other.data - (uintptr_t)total.data)};
    const sweep both = one_line(total.data, total.data, count, 2, offsets);
    w->kernels->reducers[r->op][r->acc][r->acc]->direct(&both);
}
