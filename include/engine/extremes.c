/* Tiles of maxima and minima, with or without their indices; and the missing data that sums share with them. */
#include "engine.h"

static bool omits_on_loading(const worker *w) { return is_float(w->math->tally); }

/* The input, with missing values made neutral. */
box fetch_valid(worker *w, const reduction *r, const span *spans) {
    box b = input_box(w, FP_FIRST, spans, INPUTS);
    if (omits_on_loading(w)) b.type = b.type == FP_F32 ? FP_F32_NAN_AS_0 : FP_F64_NAN_AS_0;
    if (!skips_missing(w->math) || omits_on_loading(w)) return b;
    return mapped(w, MAP_NEUTRALIZE, b.type, (operands){.in = {b}, .bits = neutral_bits(r->op, b.type)});
}

static box fetch_flags(worker *w, const reduction *r, const span *spans) {
    (void)r;
    box b = input_box(w, FP_FIRST, spans, INPUTS);
    if (omits_on_loading(w)) return b.type = b.type == FP_F32 ? FP_F32_COUNTED : FP_F64_COUNTED, b;
    const box flags = new_box(w, b.dim, FP_U8);
    map_into(w, w->kernels->maps[MAP_FLAG_VALID][b.type], flags, (operands){.in = {b}});
    return flags;
}

/* Each window's count of valid taps. */
box count_valid(worker *w, span *spans) {
    return reduce(w, &(reduction){.op = OP_SUM, .lanes = w->math->tally, .fetch = fetch_flags}, spans, NULL);
}

INLINE void flag_enough(int size, char *restrict flags, const char *restrict counts, int64_t count, int64_t min_count) {
    const int64_t too_few = least(min_count - 1, (int64_t)highest_bits(signed_of(size)));
    for (int64_t i = 0; i < count; i++)
        flags[i] = size == 2 ? (int16_t)read_bits(2, counts + 2 * i) > (int16_t)too_few
                             : read_signed(size, counts + i * size) > too_few;
}

/* Writes the values, but the fill where the flag is 0. */
void deliver_filled(worker *w, box out, box values, box flags) {
    map_into(w, w->kernels->maps[MAP_FILL_SHORT][unsigned_of(size_of(out.type))], out,
             (operands){.in = {values, flags}});
}

static void values_tile(worker *w, span *spans) {
    const fp_math *math = w->math;
    const box out = operand_box(w, FP_RESULT, spans, OUTPUTS);
    const reduction r = {.op = math->family == FP_MAX ? OP_MAX : OP_MIN, .lanes = math->lanes, .fetch = fetch_valid};
    const box values = reduce(w, &r, spans, math->min_count ? NULL : &out);
    if (math->min_count) {
        const box counts = dense(w, count_valid(w, spans)), flags = new_box(w, out.dim, FP_U8);
        if (only_reducing(w)) return;
        const int64_t count = volume(w, out.dim, 0);
        switch (size_of(counts.type)) {
        case 2: flag_enough(2, flags.data, counts.data, count, math->min_count); break;
        case 4: flag_enough(4, flags.data, counts.data, count, math->min_count); break;
        default: flag_enough(8, flags.data, counts.data, count, math->min_count);
        }
        deliver_filled(w, out, values, flags);
    } else if (only_reducing(w)) {
        return;
    } else if (math->clamp) {
        map_into(w, w->kernels->maps[MAP_CLAMP][out.type], out, (operands){.in = {values}});
    } else {
        deliver(w, out, values);
    }
}

/* Only maxima of signed lanes are located. Flipping these bits brings minima and unsigned values into that order. */
static uint64_t flipped_bits(const worker *w) {
    const fp_type lanes = w->math->lanes, data = w->plan->operand[FP_FIRST].type;
    const uint64_t reversal = w->math->family == FP_MAX ? 0 : is_float(lanes) ? sign_bit(lanes) : all_bits(lanes);
    return reversal ^ (data == unsigned_of(size_of(lanes)) ? sign_bit(lanes) : 0);
}

static box flipped(worker *w, box b, fp_type type) {
    const uint64_t bits = flipped_bits(w);
    return bits ? mapped(w, MAP_FLIP, type, (operands){.in = {b}, .bits = bits}) : b;
}

static bool is_located_as_stored(const worker *w) {
    const fp_type data = w->plan->operand[FP_RESULT].type;
    return !flipped_bits(w) && (data == w->math->lanes || (size_of(data) < 4 && size_of(w->math->lanes) == 4));
}

static box bit_for_bit(const worker *w, box b) {
    if (is_half(b.type) && w->math->lanes == FP_F32) b.type = b.type == FP_F16 ? FP_F16_BITS : FP_BF16_BITS;
    return b;
}

static box fetch_located(worker *w, const reduction *r, const span *spans) {
    const box b = bit_for_bit(w, input_box(w, FP_FIRST, spans, INPUTS));
    if (is_located_as_stored(w)) return b;
    return flipped(w, size_of(b.type) < size_of(r->lanes) ? converted(w, b, r->lanes) : b, r->lanes);
}

/* Widening a signalling NaN to float64 changes it, so NaNs are copied again from where their indices point. */
static void restore_nans(worker *w, const span *spans, box out, box values, box indices) {
    const int size = size_of(values.type), out_size = size_of(out.type);
    const int64_t count = volume(w, out.dim, 0);
    int64_t *at = origin(w);
    for (int64_t i = 0; i < count; i++, advance(at, out.dim, w->rank)) {
        if (!isnan(read_real(values.type, values.data + i * size))) continue;
        const int64_t index = read_signed(size, address(indices, at, w->rank));
        const char *element = w->call->data[FP_FIRST];
        FOR_AXES (a, w) {
            const fp_axis *axis = &w->plan->axis[a];
            element += axis->step[FP_FIRST] *
                       (axis->weight ? index / axis->weight % axis->window.length : spans[a].first + at[a]);
        }
        const uint64_t bits = read_bits(out_size, element);
        write_bits(out_size, address(out, at, w->rank),
                   w->plan->operand[FP_FIRST].swapped ? __builtin_bswap64(bits) >> (64 - 8 * out_size) : bits);
    }
}

static void located_tile(worker *w, span *spans) {
    const fp_type lanes = w->math->lanes;
    box out = bit_for_bit(w, operand_box(w, FP_RESULT, spans, OUTPUTS));
    const box out_indices = operand_box(w, FP_INDICES, spans, OUTPUTS);
    const int size = size_of(out.type);
    out.twin = out_indices.data, out.twin_size = size_of(out_indices.type);
    bool direct = is_located_as_stored(w) && (out.type == lanes || w->plan->passes == 1);
    FOR_AXES (a, w)
        direct &= out.dim[a].step % size == 0 && out.dim[a].step / size * out.twin_size == out_indices.dim[a].step;

    const reduction r = {.kind = LOCATED, .op = OP_MAX, .lanes = lanes, .fetch = fetch_located};
    const box found = reduce(w, &r, spans, direct ? &out : NULL);
    if (found.data == out.data || only_reducing(w)) return;
    const box indices = twin_of(found, signed_of(size_of(lanes)));
    const bool widened = size < size_of(lanes);
    const box values = flipped(w, widened && lanes == FP_F64 ? dense(w, found) : found, widened ? lanes : out.type);
    deliver(w, out_indices, indices);
    deliver(w, out, values);
    if (widened && lanes == FP_F64) restore_nans(w, spans, out, values, indices);
}

void extreme_tile(worker *w, span *spans) { (w->math->indices ? located_tile : values_tile)(w, spans); }
