/* What the states share that compute in floats. */
#include "engine/tile.h"

box float_input(worker *w, fp_input input, const slice *slices, side which, fp_type type) {
    return converted(w, input_box(w, input, slices, which), type);
}

box loadable_input(worker *w, fp_input input, const slice *slices, side which, fp_type type) {
    const box b = input_box(w, input, slices, which);
    return is_loadable(b.type, type) ? b : converted(w, b, type);
}

/* In the narrower of float32 and float64 that holds them. Rounding 64-bit integers stays within the error bound. */
box as_floats(worker *w, box b) {
    if (size_of(b.type) <= 2 || b.type == FP_F32) return converted(w, b, FP_F32);
    if (size_of(b.type) == 4 || b.type == FP_F64) return converted(w, b, FP_F64);
    const char *const integers = contiguous(w, b, 0).data;
    const box floats = new_box(w, b.dim, FP_F64);
    double *const to = (double *)floats.data;
    const int64_t count = volume(w, b.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const char *const integer = integers + 8 * i;
        to[i] = is_signed(b.type) ? (double)read_signed(8, integer) : (double)read_bits(8, integer);
    }
    return floats;
}

box new_floats(worker *w, box b, fp_type type) {
    const box floats = new_box(w, b.dim, type);
    deliver(w, floats, as_floats(w, b));
    return floats;
}

/* Where results of that type go, before they are delivered to `out`. */
box results_for(worker *w, box out, fp_type type) { return out.type == (format)type ? out : new_box(w, out.dim, type); }
