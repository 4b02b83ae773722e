/* What the families share that compute in floats. */
#include "engine/ops.h"

box float_input(worker *w, fp_slot slot, const slice *slices, side which, fp_type type) {
    return converted(w, input_box(w, slot, slices, which), type);
}

/* In the narrower of float32 and float64 that holds them. Rounding 64-bit integers stays within the error bound. */
box as_floats(worker *w, box b) {
    if (size_of(b.type) < 8 || is_float(b.type))
        return converted(w, b, size_of(b.type) <= 2 || b.type == FP_F32 ? FP_F32 : FP_F64);
    const char *const integers = contiguous(w, b, 0).data;
    const box floats = new_box(w, b.dim, FP_F64);
    for (int64_t i = 0, count = volume(w, b.dim, 0); i < count; i++)
        ((double *)floats.data)[i] =
            is_signed(b.type) ? (double)read_signed(8, integers + 8 * i) : (double)read_bits(8, integers + 8 * i);
    return floats;
}

/* Where results of that type go, before they are delivered to `out`. */
box results_for(worker *w, box out, fp_type type) { return out.type == (format)type ? out : new_box(w, out.dim, type); }

static box fetch_squares(worker *w, const reduction *r, const slice *slices) {
    box x = float_input(w, *(const fp_slot *)r->context, slices, INPUTS, r->acc);
    assert(x.in_place || w->plan->summary.copies || r->acc != w->numerics->acc);
    return x.type = squares_of(r->acc), x;
}

box sums_of_squares(worker *w, fp_slot slot, slice *slices, fp_type type) {
    return reduce(w, &(reduction){.op = OP_SUM, .acc = type, .fetch = fetch_squares, .context = &slot}, slices, NULL);
}
