/* Tiles of means over cells that needn't hold whole elements. */
#include "engine/ops.h"

static box fetch_numbers(worker *w, const reduction *r, const slice *slices) {
    const box b = fetch_valid(w, r, slices);
    return size_of(b.type) == 8 ? as_floats(w, b) : b;
}

static box fetch_presence(worker *w, const reduction *r, const slice *slices) {
    return (void)r, fetch_flags(w, &(reduction){.acc = FP_U8}, slices);
}

/* For integers beyond the range of the kernels' rounding, or that rounding errors have taken past their type's. */
static void round_widely(worker *w, box out, box means) {
    const int size = size_of(out.type);
    const double limit = (double)sign_bit(out.type) * (is_signed(out.type) ? 1 : 2);
    double (*const rounded[])(double) = {
        [FP_HALF_EVEN] = nearbyint, [FP_HALF_AWAY] = round, [FP_TRUNC] = trunc, [FP_FLOOR] = floor};
    const box results = new_box(w, out.dim, out.type);
    for (int64_t i = 0, count = volume(w, out.dim, 0); i < count; i++) {
        const double mean = rounded[w->plan->reduction.rounding](((const double *)means.data)[i]);
        write_bits(size, results.data + i * size,
                   mean >= limit                                  ? highest_bits(out.type)
                   : !(mean > (is_signed(out.type) ? -limit : 0)) ? lowest_bits(out.type)
                   : mean < 0                                     ? (uint64_t)(int64_t)mean
                                                                  : (uint64_t)mean);
    }
    deliver(w, out, results);
}

static void divide_into(worker *w, box out, operands sums) {
    const map_name name = sums.in[0].type == FP_F32 ? MAP_DIVIDE_F32 : MAP_DIVIDE_F64;
    const map_kernel straight = w->kernels->maps[name][out.type];
    if (straight && (is_float(out.type) || size_of(out.type) < 8) && !map_into(w, straight, out, sums)) return;
    const box means = mapped(w, name, sums.in[0].type, sums);
    is_float(out.type) ? deliver(w, out, means) : round_widely(w, out, converted(w, means, FP_F64));
}

void area_tile(worker *w, slice *slices) {
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS);
    reduction r = planned_reduction(w, fetch_numbers);
    operands sums = {.in = {reduce(w, &r, slices, NULL)}, .number = 1};
    FOR_EACH (a, w->plan->pooled) {
        const shares unit = shares_of(slices[a].window);
        sums.number *= (double)unit.cell * unit.weight;
    }
    if (may_miss(w)) r.fetch = fetch_presence, sums.in[1] = contiguous(w, reduce(w, &r, slices, NULL), 0);
    const int64_t min_count = w->plan->reduction.min_count;
    if (min_count <= !may_miss(w)) return divide_into(w, out, sums);
    const box means = new_box(w, out.dim, out.type),
              flags = min_count > 1 ? flag_enough(w, slices) : flag_nonzero(w, sums.in[1]);
    divide_into(w, means, sums), deliver_filled(w, out, means, flags);
}
