/* Tiles of maxima and minima, with or without their indices. */
#include "engine/ops.h"

static void values_tile(worker *w, slice *slices) {
    const fp_reduction *asked = &w->plan->reduction;
    const box out = operand_box(w, FP_RESULT, slices, OUTPUTS);
    const reduction r = planned_reduction(w, fetch_valid);
    const bool counts = may_fall_short(w, slices);
    const box values = reduce(w, &r, slices, counts ? NULL : &out);
    if (counts && (!w->plan->grouped || may_have_short_group(w, slices))) {
        const box flags = flag_enough(w, slices);
        if (!only_reducing(w)) deliver_filled(w, out, values, flags);
    } else if (only_reducing(w)) {
        return;
    } else if (asked->clamp) {
        map_into(w, w->kernels->maps[MAP_CLAMP][out.type], out, (operands){.in = {values}});
    } else {
        deliver(w, out, values);
    }
}

static box flipped(worker *w, box b, fp_type type) {
    return w->numerics->flip ? mapped(w, MAP_FLIP, type, (operands){.in = {b}, .bits = w->numerics->flip}) : b;
}

static box bit_for_bit(const worker *w, box b) { return b.type = argmax_format(b.type, w->numerics->acc), b; }

static box fetch_ordered(worker *w, const reduction *r, const slice *slices) {
    const box data = input_box(w, FP_FIRST, slices, INPUTS), b = bit_for_bit(w, data);
    const box ordered = flipped(w, size_of(b.type) < size_of(r->acc) ? converted(w, b, r->acc) : b, r->acc);
    return may_miss(w) ? filled(w, ordered, valid_flags(w, slices, data), lowest_bits(r->acc)) : ordered;
}

static box fetch_validity(worker *w, const reduction *r, const slice *slices) {
    return converted(w, fetch_flags(w, r, slices), r->acc);
}

/* A missing tap ties with the lowest value. Where that has won, so has the first valid tap. */
static box settle_ties(worker *w, reduction r, slice *slices, box values, box indices) {
    const int size = size_of(r.acc);
    const char *const won = contiguous(w, values, 0).data, *first_valid = NULL;
    for (int64_t i = 0, count = volume(w, values.dim, 0); i < count; i++) {
        if (read_bits(size, won + i * size) != lowest_bits(r.acc)) continue;
        if (!first_valid) {
            r.fetch = fetch_validity, indices = gathered(w, indices);
            first_valid = contiguous(w, twin_of(reduce_alone(w, &r, slices), indices.type), 0).data;
        }
        memcpy(indices.data + i * size, first_valid + i * size, size);
    }
    return indices;
}

/* Widening a signalling NaN to float64 changes it, so NaNs are copied again from where their indices point. */
static void restore_nans(worker *w, const slice *slices, box out, box values, box indices) {
    const int size = size_of(values.type), out_size = size_of(out.type);
    const int64_t count = volume(w, out.dim, 0);
    int64_t *at = origin(w);
    for (int64_t i = 0; i < count; i++, advance(at, out.dim, w->rank)) {
        if (!isnan(read_float(values.type, values.data + i * size))) continue;
        const int64_t index = read_signed(size, address(indices, at, w->rank));
        const char *element = w->call->data[FP_FIRST];
        FOR_AXES (a, w) {
            const plan_axis *axis = &w->plan->axis[a];
            element += axis->step[FP_FIRST] *
                       (axis->weight ? index / axis->weight % axis->window.length : slices[a].first + at[a]);
        }
        const uint64_t bits = read_bits(out_size, element);
        write_bits(out_size, address(out, at, w->rank),
                   w->plan->operand[FP_FIRST].swapped ? __builtin_bswap64(bits) >> (64 - 8 * out_size) : bits);
    }
}

/* Windows that fall short are left to the caller, with any value and index. */
static void argmax_tile(worker *w, slice *slices) {
    const fp_type acc = w->numerics->acc;
    box out = bit_for_bit(w, operand_box(w, FP_RESULT, slices, OUTPUTS));
    const box out_indices = operand_box(w, FP_BESIDE, slices, OUTPUTS);
    const int size = size_of(out.type);
    out.twin = out_indices.data, out.twin_size = size_of(out_indices.type);
    bool direct = !w->numerics->prepares && (out.type == (format)acc || w->plan->passes == 1);
    FOR_AXES (a, w)
        direct &= out.dim[a].step % size == 0 && out.dim[a].step / size * out.twin_size == out_indices.dim[a].step;

    const reduction r = planned_reduction(w, fetch_ordered);
    const box found = reduce(w, &r, slices, direct ? &out : NULL);
    if (found.data == out.data || only_reducing(w)) return;
    box indices = twin_of(found, signed_of(size_of(acc)));
    if (may_miss(w)) indices = settle_ties(w, r, slices, found, indices);
    const bool widened = size < size_of(acc);
    const box values =
        flipped(w, widened && acc == FP_F64 ? contiguous(w, found, 0) : found, widened ? (format)acc : out.type);
    deliver(w, out_indices, indices);
    deliver(w, out, values);
    if (widened && acc == FP_F64) restore_nans(w, slices, out, values, indices);
}

void extreme_tile(worker *w, slice *slices) { (w->numerics->kind == ARGMAX ? argmax_tile : values_tile)(w, slices); }
