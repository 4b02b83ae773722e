/* The keys that quantiles and modes pick from a window's sorted taps. All of a call's share one sorting. */
#include "engine/ranks.h"
#include "engine/states.h"

/* As they lie, since some methods read only a window or a block at a time. */
static box fetch_elements(worker *w, const reduction *r, const slice *slices) {
    (void)r;
    if (!is_masked(w)) return operand_box(w, FP_DATA, slices, INPUTS);
    const box values = source_box(w, slices);
    return marked_values(w, values, mask_flags(w, slices));
}

/* A method may give a sole output's values instead of its keys, in a box of one plane. */
static reduced reduce_sorted(worker *w, slice *slices) {
    const reduction r = planned_reduction(w);
    const output_plan *const sole = sole_output(w->plan);
    const box out = sole ? output_box(w, sole, slices) : (box){0};
    return (reduced){.values = reduce(w, &r, slices, &(destination){.target = sole ? &out : NULL})};
}

/* A key's lane also counts the taps, so bytes are widened for large windows. A window of floats without a valid tap
 * gets the key of a missing value, which is a NaN. */
state sorted_state(output_plan *o, const call_facts *f) {
    const int size = size_of(f->data);
    const fp_type key = size == 1 && f->kernel > INT8_MAX ? FP_I16 : signed_of(size);
    o->nan_below = is_float(f->data);
    return (state){SORTED,
                   OP_MIN,
                   key,
                   .source = key,
                   .enter = fetch_elements,
                   .reduce = reduce_sorted,
                   .maps_results = true,
                   .needs_whole_tiles = true,
                   .keeps_order = true};
}

void list_order_statistics(state_plan *plan, fp_quantile *room) {
    order_statistics *const wanted = &plan->wanted;
    wanted->quantiles = room;
    for (output_plan *o = plan->outputs; o; o = o->next) {
        if (!o->quantile) continue;
        o->key_plane = 2 * wanted->quantile_count;
        room[wanted->quantile_count++] = *o->quantile;
    }
    for (output_plan *o = plan->outputs; o; o = o->next) {
        if (o->quantile) continue;
        o->key_plane = mode_plane(wanted);
        wanted->has_mode = true;
    }
}

/* The type of the values that these keys stand for. */
static fp_type value_type(const worker *w, box keys) {
    const fp_type data = stored_type(w->plan->source_type);
    return size_of(keys.type) == size_of(data) ? data : FP_I16;
}

box values_of_keys(worker *w, box keys) {
    return mapped(w, MAP_FROM_KEYS, value_type(w, keys),
                  (operands){.in = {keys}, .settings = key_settings_of(w->plan)});
}

/* The narrower of float32 and float64 that holds the values and suits the result. */
fp_type float_between(format values, format result) {
    return result != FP_F64 && (size_of(values) <= 2 || values == FP_F32) ? FP_F32 : FP_F64;
}

void deliver_values(worker *w, box out, box values) {
    if (out.type != values.type && is_float(out.type))
        values = converted(w, values, float_between(values.type, out.type));
    deliver(w, out, values);
}

void deliver_keys(worker *w, box out, box keys) {
    if (out.type != (format)value_type(w, keys)) {
        deliver_values(w, out, values_of_keys(w, keys));
        return;
    }
    const operands given = {.in = {keys}, .settings = key_settings_of(w->plan)};
    map_into(w, w->kernels->maps[MAP_FROM_KEYS][out.type], out, given);
}
