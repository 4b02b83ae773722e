/* Which windows have too few valid taps, and what becomes of them. No statistic and no kernel decides that. */
#include "engine/states.h"
#include "engine/thresholds.h"

static bool is_nan(fp_type type, uint64_t bits) {
    return is_float(type) && (bits & (sign_bit(type) - 1)) > highest_bits(type);
}

static bool is_infinite(fp_type type, uint64_t bits) { return (bits & (sign_bit(type) - 1)) == highest_bits(type); }

/* Leaves `min_count` at 0 where no window can fall short, or where the statistic's own NaN is the fill. An empty window
 * no longer shows once its infinity has been kept apart from the fill. */
void plan_shortfall(output_plan *o, const call_facts *f) {
    const fp_shortfall *const rule = &o->asked->shortfall;
    const int64_t sure_taps = f->may_miss || f->windows->may_be_empty ? 0 : 1;
    const bool fills_itself = is_nan(o->type, rule->fill) && rule->min_count <= o->nan_below;
    o->min_count = rule->min_count > sure_taps && !fills_itself ? rule->min_count : 0;
    o->shows_empty &=
        o->min_count == 1 && !(rule->reserves_fill && is_float(o->type) && is_infinite(o->type, rule->fill));
}

bool can_fill_in_epilogue(const output_plan *o) {
    const fp_shortfall *const rule = &o->asked->shortfall;
    return is_float(o->type) && !rule->is_error && !rule->reserves_fill && o->min_count < EXACT_IN_F32;
}

void add_fill(epilogue *e, const output_plan *o, fp_type acc) {
    const uint64_t fill = o->asked->shortfall.fill;
    e->fills = o->min_count && can_fill_in_epilogue(o);
    e->least_divisor = float_bits(acc, (double)o->min_count);
    e->fill = is_half(o->type) ? float_bits(acc, half_value(o->type, fill)) : fill;
}

/* Counts aren't negative, so those that are floats have the order of their bits. */
INLINE void flag_above(int size, char *restrict flags, const char *restrict counts, int64_t count, int64_t limit) {
    for (int64_t i = 0; i < count; i++) {
        const char *const p = counts + i * size;
        if (size == 2) /* in the counts' own width, which vectors can compare */
            flags[i] = (int16_t)read_bits(2, p) > (int16_t)limit;
        else if (size == 4)
            flags[i] = (int32_t)read_bits(4, p) > (int32_t)limit;
        else
            flags[i] = read_signed(size, p) > limit;
    }
}

/* Clears the flags of the windows whose weights are too uneven to leave a variance a positive divisor. */
static void compare_weights(worker *w, slice *slices, double ddof, box flags) {
    const banded_sums sums = sum_in_bands(w, slices, TIMES_ONE);
    const banded_sums of_squares = sum_in_bands(w, slices, TIMES_WEIGHT);
    const int64_t count = volume(w, flags.dim, 0);
    for (int64_t i = 0; i < count; i++) {
        const scaled_number sum = banded_sum_at(sums, i);
        const scaled_number squares = banded_sum_at(of_squares, i);
        const double squared_sum = ldexp(sum.fraction * sum.fraction, 2 * sum.exponent - squares.exponent);
        flags.data[i] &= squared_sum > ddof * squares.fraction;
        spend(w, 4);
    }
}

/* 0 where the counts alone decide. */
static double ddof_of_weights(const worker *w, const output_plan *o) {
    const double ddof = o->asked->shortfall.ddof;
    return ddof > 1 && has_input(w->plan, FP_WEIGHTS) ? ddof : 0;
}

static box compare_counts(worker *w, slice *slices, int64_t min_count, double ddof) {
    const fp_type exact_float = min_count < EXACT_IN_F32 ? FP_F32 : FP_F64;
    const box counts = contiguous(w, valid_counts(w, slices, exact_float), 0);
    const int64_t too_few = min_count - 1;
    const int64_t limit = is_float(counts.type) ? (int64_t)float_bits(counts.type, (double)too_few)
                                                : min(too_few, (int64_t)highest_bits(counts.type));
    const box flags = new_box(w, counts.dim, FP_U8);
    const int64_t count = volume(w, flags.dim, 0);
    WITH_SIZE(size_of(counts.type), flag_above, flags.data, counts.data, count, limit);
    if (RARELY(ddof)) compare_weights(w, slices, ddof, flags);
    return memchr(flags.data, 0, count) ? flags : (box){0};
}

box flag_enough(worker *w, const output_plan *o, slice *slices) {
    if (!o->min_count) return (box){0};
    if (!may_miss(w) && w->call_plan->windows->fewest_taps(w, slices) >= o->min_count) return (box){0};
    const double ddof = ddof_of_weights(w, o);
    if (w->known.enough_for != o->min_count || w->known.enough_ddof != ddof) {
        w->known.enough = compare_counts(w, slices, o->min_count, ddof);
        w->known.enough_ddof = ddof;
        w->known.enough_for = o->min_count;
        w->known.updates++;
    }
    return w->known.enough;
}

/* Keeps the first of the outputs that a field of the report has been told of. */
static void report_output(int *field, const output_plan *o) {
    const int number = 1 + o->array - FP_INPUTS;
    if (!*field || number < *field) *field = number;
}

void keep_apart_from_fill(worker *w, const output_plan *o, slice *slices) {
    const fp_shortfall *const rule = &o->asked->shortfall;
    const box out = output_box(w, o, slices);
    const operands fills = {.in = {out}, .bits = rule->stand_in, .settings.missing = {.has_nodata = true, rule->fill}};
    box differs = flag_other_than(w, out, rule->fill);
    const int64_t count = volume(w, out.dim, 0);
    if (!memchr(differs.data, 0, count)) return;
    if (is_float(out.type)) {
        map_into(w, w->kernels->maps[MAP_NEUTRALIZE][out.type], out, fills);
        return;
    }
    const box enough = flag_enough(w, o, slices);
    if (enough.data) differs = filled(w, differs, enough, 1);
    if (memchr(differs.data, 0, count)) report_output(&w->report.clashing_output, o);
}

/* Whether the results show that no window is empty, which is quicker to see than to count their taps. */
static bool are_none_empty(worker *w, const output_plan *o, const slice *slices) {
    if (!o->shows_empty || w->known.enough_for == 1) return false;
    return !holds_value(w, output_box(w, o, slices), neutral_bits(w->plan->state.op, o->type));
}

void fill_short_windows(worker *w, const output_plan *o, slice *slices) {
    if (counts_take_a_walk(w) && are_none_empty(w, o, slices)) return;
    const box enough = flag_enough(w, o, slices);
    if (!enough.data) return;
    if (o->asked->shortfall.is_error) {
        report_output(&w->report.short_output, o);
        return;
    }
    const box out = output_box(w, o, slices);
    fill_into(w, out, out, enough, o->asked->shortfall.fill);
}
