/* The least or the greatest position of a valid tap, and the element that stands there. */
#include "engine/states.h"

#define GATHERED_AT_ONCE 64 /* elements, whose cache misses then overlap */

static box fetch_positions(worker *w, const reduction *r, const slice *slices) {
    const box positions = positions_of(w, slices, r->acc);
    if (!may_miss(w)) return positions;
    return filled(w, positions, valid_flags(w, r, slices), neutral_bits(r->op, r->acc));
}

/* A window without a valid tap gets the border's value, until it is filled. */
void gather_elements(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)o;
    const box positions = contiguous(w, state->values, 0);
    const int position_size = size_of(positions.type);
    const int size = size_of(out.type);
    const bool are_bools = w->plan->operand[FP_DATA].type == FP_BOOL;
    const box elements = new_box(w, out.dim, out.type);
    const int64_t count = volume(w, out.dim, 0);
    int64_t *const at = origin(w);
    for (int64_t done = 0; done < count; done += GATHERED_AT_ONCE) {
        const int64_t batch = min(count - done, GATHERED_AT_ONCE);
        const char *found[GATHERED_AT_ONCE];
        for (int64_t i = 0; i < batch; i++) {
            const int64_t position = read_signed(position_size, positions.data + (done + i) * position_size);
            const bool has_tap = (uint64_t)position < highest_bits(positions.type);
            found[i] = has_tap ? find_element(w, slices, at, position) : NULL;
            advance(at, out.dim, w->rank);
        }
        for (int64_t i = 0; i < batch; i++) prefetch(found[i], 0);
        for (int64_t i = 0; i < batch; i++) {
            const uint64_t bits = read_element(w, found[i]);
            write_bits(size, elements.data + (done + i) * size, are_bools ? bits != 0 : bits);
        }
        spend(w, batch);
    }
    deliver(w, out, elements);
}

static reduced reduce_positions(worker *w, slice *slices) {
    reduction r = planned_reduction(w);
    r.fetches_positions = !may_miss(w);
    return (reduced){.values = reduce(w, &r, slices, &anywhere)};
}

/* Where windows have all their taps and none is missing, the wanted ones are a strided view of the input. */
static void write_region(worker *w, slice *slices) {
    const output_plan *const o = w->plan->outputs;
    const box out = output_box(w, o, slices);
    if (!uniform_taps(slices, w->rank)) {
        const reduced positions = reduce_positions(w, slices);
        gather_elements(w, o, slices, &positions, out);
        return;
    }
    slice *const wanted = copy_slices(w, slices);
    FOR_AXES (a, w) {
        const fp_window *const v = slices[a].window;
        if (w->plan->state.op == OP_MAX) wanted[a].low += span_of(v) - 1;
        wanted[a].high = wanted[a].low + (slices[a].count - 1) * v->stride + 1;
    }
    box taps = operand_box(w, FP_DATA, wanted, INPUTS);
    dim *const dims = dims_of(w, slices, OUTPUTS);
    FOR_AXES (a, w) dims[a].step = dims[a].extent > 1 ? slices[a].window->stride * taps.dim[a].step : 0;
    taps.dim = dims;
    taps.type = w->plan->operand[FP_DATA].type;
    deliver(w, out, fit_for_kernels(w, taps, false));
}

/* For regular windows, in data that can't be missing. */
static reduced write_by_geometry(worker *w, slice *slices) {
    if (w->call->stage != FP_WHOLE_TILES) return reduce_positions(w, slices);
    set_edges_apart(w, slices, w->plan->pooled, write_region);
    return (reduced){.is_delivered = true};
}

static bool are_regular(const call_facts *f) {
    FOR_AXES (a, f->request)
        if (f->axis[a].kind != FP_KEPT && f->axis[a].kind != FP_REGULAR) return false;
    return true;
}

state position_state(const call_facts *f, reduce_op op) {
    const fp_type acc = f->plane < INT32_MAX ? FP_I32 : FP_I64;
    return (state){VALUES,
                   op,
                   acc,
                   .source = acc,
                   .enter = fetch_positions,
                   .reduce = !f->may_miss && !f->windows->may_be_empty && are_regular(f) ? write_by_geometry
                                                                                         : reduce_positions,
                   .uses_positions = true,
                   .keeps_order = true};
}
