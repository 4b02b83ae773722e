/* Missing data: it is made neutral, counted, and filled in where a window has too little. */
#include "engine/ops.h"

/* The input, with missing values made neutral. */
box fetch_valid(worker *w, const reduction *r, const slice *slices) {
    const box b = input_box(w, FP_FIRST, slices, INPUTS);
    if (!skips_missing(&w->plan->reduction)) return b;
    return mapped(w, MAP_NEUTRALIZE, b.type, (operands){.in = {b}, .bits = neutral_bits(r->op, b.type)});
}

static box fetch_flags(worker *w, const reduction *r, const slice *slices) {
    box b = input_box(w, FP_FIRST, slices, INPUTS);
    if (is_float(r->acc)) return b.type = b.type == FP_F32 ? FP_F32_COUNTED : FP_F64_COUNTED, b;
    const box flags = new_box(w, b.dim, FP_U8);
    map_into(w, w->kernels->maps[MAP_FLAG_VALID][b.type], flags, (operands){.in = {b}});
    return flags;
}

/* Each window's count of valid taps. */
box count_valid(worker *w, slice *slices) {
    return reduce(w, &(reduction){.op = OP_SUM, .acc = w->numerics->tally, .fetch = fetch_flags}, slices, NULL);
}

/* Writes the values, but the fill where the flag is 0. */
void deliver_filled(worker *w, box out, box values, box flags) {
    map_into(w, w->kernels->maps[MAP_FILL_SHORT][unsigned_of(size_of(out.type))], out,
             (operands){.in = {values, flags}});
}
