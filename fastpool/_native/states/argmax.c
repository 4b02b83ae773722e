/* Extremes with their indices. The methods know only signed maxima, so minima and unsigned values have bits flipped on
 * their way in and out. An index shares its value's lane. */
#include "engine/states.h"

/* Half floats are loaded so that they come back bit for bit. */
static format exact_format(format data, fp_type acc) {
    if (!is_half(data) || acc != FP_F32) return data;
    return data == FP_F16 ? FP_F16_BITS : FP_BF16_BITS;
}

static box bit_for_bit(const worker *w, box b) {
    b.type = exact_format(b.type, w->plan->state.acc);
    return b;
}

static box flipped(worker *w, box b, fp_type type) {
    const uint64_t flip = w->plan->state.flip;
    return flip ? mapped(w, MAP_FLIP, type, (operands){.in = {b}, .bits = flip}) : b;
}

static box fetch_ordered(worker *w, const reduction *r, const slice *slices) {
    const box elements = source_box(w, slices);
    box values = bit_for_bit(w, elements);
    if (size_of(values.type) < size_of(r->acc)) values = converted(w, values, r->acc);
    return replace_missing(w, slices, elements, flipped(w, values, r->acc), lowest_bits(r->acc));
}

static box fetch_validity(worker *w, const reduction *r, const slice *slices) {
    return converted(w, valid_flags(w, r, slices), r->acc);
}

/* A missing tap ties with the lowest value. Where that has won, so has the first valid tap. Returns the maxima without
 * gaps if it has changed an index. */
static box settle_ties(worker *w, slice *slices, box maxima) {
    const fp_type acc = w->plan->state.acc;
    const int size = size_of(acc);
    const int64_t count = volume(w, maxima.dim, 0);
    const char *const values = contiguous(w, maxima, 0).data;
    int64_t first_tie = 0;
    while (first_tie < count && read_bits(size, values + first_tie * size) != lowest_bits(acc)) first_tie++;
    if (first_tie == count) return maxima;

    const reduction validity = {ARGMAX, OP_MAX, acc, .fetch = fetch_validity};
    const box settled = new_states(w, &validity, slices);
    copy_states(w, &validity, settled, maxima);
    const char *const first_valid = contiguous(w, indices_of(reduce_alone(w, &validity, slices), acc), 0).data;
    for (int64_t i = first_tie; i < count; i++)
        if (read_bits(size, values + i * size) == lowest_bits(acc))
            memcpy(settled.indices + i * size, first_valid + i * size, size);
    return settled;
}

/* The two outputs as one box, if the state has both and a kernel can store them. Else no box. */
static box both_outputs(worker *w, const slice *slices) {
    const output_plan *const first = w->plan->outputs;
    const output_plan *const second = first->next;
    if (!second || second->next || w->plan->state.enter) return (box){0};
    const bool indices_first = first->finish == deliver_indices;
    box out = bit_for_bit(w, output_box(w, indices_first ? second : first, slices));
    if (out.type != (format)w->plan->state.acc && w->plan->passes > 1) return (box){0};

    const box indices = output_box(w, indices_first ? first : second, slices);
    const int size = size_of(out.type);
    out.indices = indices.data;
    out.index_size = size_of(indices.type);
    FOR_AXES (a, w)
        if (out.dim[a].step % size || out.dim[a].step / size * out.index_size != indices.dim[a].step) return (box){0};
    return out;
}

static reduced reduce_argmax(worker *w, slice *slices) {
    const reduction r = planned_reduction(w);
    const box out = both_outputs(w, slices);
    const box maxima = reduce(w, &r, slices, &(destination){.target = out.data ? &out : NULL});
    if (maxima.data == out.data || only_reducing(w)) return (reduced){.is_delivered = true};
    return (reduced){.values = may_miss(w) ? settle_ties(w, slices, maxima) : maxima};
}

static box winning_indices(box maxima) { return indices_of(maxima, signed_of(maxima.index_size)); }

void deliver_indices(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)o;
    (void)slices;
    deliver(w, out, winning_indices(state->values));
}

/* Widening a signalling NaN to float64 changes it, so NaNs are copied again from where their indices point. */
static void restore_nans(worker *w, const slice *slices, box out, box maxima) {
    const box indices = winning_indices(maxima);
    int64_t *const at = origin(w);
    do {
        if (!isnan(read_float(FP_F64, address(maxima, at, w->rank)))) continue;
        const int64_t index = read_signed(8, address(indices, at, w->rank));
        write_bits(size_of(out.type), address(out, at, w->rank), read_element(w, find_element(w, slices, at, index)));
    } while (advance(at, out.dim, w->rank));
}

void deliver_indexed_values(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    (void)o;
    const fp_type acc = w->plan->state.acc;
    const bool was_widened = size_of(out.type) < size_of(acc);
    out = bit_for_bit(w, out);
    deliver(w, out, flipped(w, state->values, was_widened ? (format)acc : out.type));
    if (was_widened && acc == FP_F64) restore_nans(w, slices, out, state->values);
}

/* The margin below 2**31 is for lanes past the end of a row. */
state argmax_state(const call_facts *f, reduce_op op) {
    const bool is_wide = size_of(f->data) == 8 || f->plane >= 0x1p31 - 64;
    const fp_type integer = is_wide ? FP_I64 : FP_I32;
    const fp_type acc = !is_float(f->data) ? integer : is_wide ? FP_F64 : FP_F32;
    uint64_t flip = 0;
    if (op == OP_MIN) flip = is_float(acc) ? sign_bit(acc) : all_bits(acc);
    if (f->data == unsigned_of(size_of(acc))) flip ^= sign_bit(acc);
    const bool is_prepared = flip || (is_wide && f->data != acc) || f->may_miss;
    return (state){ARGMAX,
                   OP_MAX,
                   acc,
                   .source = is_prepared ? (format)acc : exact_format(f->data, acc),
                   .enter = is_prepared ? fetch_ordered : NULL,
                   .reduce = reduce_argmax,
                   .uses_positions = true,
                   .flip = flip};
}
