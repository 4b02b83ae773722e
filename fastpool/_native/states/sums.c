/* Sums, and their division into results. Floats are summed in float32 or wider, and integers exactly. */
#include "engine/states.h"
#include "engine/thresholds.h"

#define STRETCH 8192 /* results of a long row that are divided at once */

division simplest_division(const fp_mean *asked, const call_facts *f) {
    if (asked->divide == FP_BY_CONSTANT) return (division){FP_BY_CONSTANT, .divisor = asked->divisor};
    if (f->may_miss || f->windows->may_be_empty) return (division){FP_BY_VALID_TAPS, .divisor = 1};
    const bool by_padded_taps = asked->divide == FP_BY_PADDED_TAPS;
    if (by_padded_taps ? f->within_padding : f->unclipped)
        return (division){FP_BY_CONSTANT, .divisor = (int64_t)f->kernel};
    return (division){asked->divide, .divisor = by_padded_taps ? f->lone_padded_taps : 1};
}

map_kernel divider(const worker *w, fp_type quotient, fp_type result) {
    return w->kernels->maps[quotient == FP_F32 ? MAP_DIVIDE_F32 : MAP_DIVIDE_F64][result];
}

/* The divisor of all of a tile's windows, or 0 if they may differ. */
static int64_t uniform_divisor(const worker *w, const division *d, const slice *slices) {
    return d->divide == FP_BY_CONSTANT ? d->divisor : d->divisor * uniform_count(w, slices);
}

/* An output that takes the sums as they are. Integers that it surely holds are the same with a sign and without. */
static box undivided_output(box out) {
    if (!is_float(out.type)) out.type = signed_of(size_of(out.type));
    return out;
}

/* 64-bit integers, which set the flag in the context unless their sums surely stay exact in a float64. */
static box fetch_small(worker *w, const reduction *r, const slice *slices) {
    box b = contiguous(w, valid_values(w, r, slices), 0);
    const uint64_t limit = (uint64_t)1 << w->plan->state.small_bits;
    const uint64_t raise = is_signed(b.type) ? limit / 2 : 0;
    const int64_t count = volume(w, b.dim, 0);
    uint64_t seen = 0;
    for (int64_t i = 0; i < count; i++) seen |= read_bits(8, b.data + 8 * i) + raise;
    *(bool *)r->context |= seen >= limit;
    b.type = FP_I64;
    return b;
}

/* Most 64-bit integers are small. A tile of those needs no limbs, which only a tile that is whole can find out. */
static box reduce_wide_integers(worker *w, slice *slices) {
    if (w->plan->state.small_bits && w->call->stage == FP_WHOLE_TILES) {
        bool too_large = false;
        const reduction r = {VALUES, OP_SUM, FP_I64, fetch_small, .context = &too_large};
        const box sums = reduce(w, &r, slices, &anywhere);
        if (!too_large) return sums;
    }
    return reduce_limbs(w, slices);
}

static ending byte_division(worker *w, const output_plan *o, const slice *slices) {
    const division *const d = &o->division;
    const int64_t uniform = uniform_divisor(w, d, slices);
    ending how = {.epilogue.rounds_away = o->asked->rounding == FP_HALF_AWAY};
    if (uniform) {
        how.epilogue.divisor = uniform;
        how.epilogue.reciprocal = reciprocal_of((uint32_t)uniform);
        return how;
    }
    how.divisors = tap_counts(w, slices, d->divide, d->divisor, FP_I16);
    const box reciprocals = tap_reciprocals(w, slices, d->divide, d->divisor);
    how.epilogue.to_reciprocals = (ptrdiff_t)((uintptr_t)reciprocals.data - (uintptr_t)how.divisors.data);
    return how;
}

/* A long row whose divisors follow from its windows is taken in stretches, so that they stay in the cache. */
static bool divides_in_stretches(const worker *w, const output_plan *o, const slice *slices) {
    return slices[w->plan->row].count > 4 * STRETCH && !counts_take_a_walk(w) && !o->min_count;
}

/* An epilogue takes a whole tile's divisors at once, in the quotient's type. Wide counts have no conversion to it. */
static bool do_divisors_suit_epilogue(const worker *w, const output_plan *o, const slice *slices) {
    const division *const d = &o->division;
    if (w->plan->state.epilogue == DIVIDE_BY_OWN_COUNT || uniform_divisor(w, d, slices)) return true;
    if (!o->reads_counts || !counts_take_a_walk(w)) return !divides_in_stretches(w, o, slices);
    const fp_type counted = w->call_plan->counts->state.acc;
    return counted == d->quotient || w->kernels->convert[counted][d->quotient];
}

/* How the last pass divides. */
static ending division_of(worker *w, const output_plan *o, slice *slices) {
    const state *const s = &w->plan->state;
    const division *const d = &o->division;
    if (s->acc == FP_I16) return byte_division(w, o, slices);
    const int64_t uniform = uniform_divisor(w, d, slices);
    ending how = {0};
    if (o->reads_counts && !uniform) add_fill(&how.epilogue, o, d->quotient);
    if (s->epilogue == DIVIDE_BY_OWN_COUNT) return how;
    if (uniform)
        how.epilogue.divisor = float_bits(d->quotient, (double)uniform);
    else if (o->reads_counts)
        how.divisors = converted(w, valid_counts(w, slices, d->quotient), d->quotient);
    else
        how.divisors = tap_counts(w, slices, d->divide, d->divisor, d->quotient);
    return how;
}

static reduced reduce_sums(worker *w, slice *slices) {
    const state *const s = &w->plan->state;
    if (s->limb_bits) return (reduced){.values = reduce_wide_integers(w, slices)};
    const reduction r = planned_reduction(w);
    const output_plan *const sole = sole_output(w->plan);
    if (s->op == OP_MEAN) {
        ran(w, ID_narrow_mean);
        return reduce_into(w, &r, slices, output_box(w, sole, slices));
    }
    if (may_finish(w) && do_divisors_suit_epilogue(w, sole, slices))
        return reduce_and_finish(w, &r, slices, division_of(w, sole, slices));
    FOR_OUTPUTS (o, w->plan->outputs) {
        if (!o->division.only_copies || (o != sole && size_of(o->type) != size_of(s->acc))) continue;
        const box out = undivided_output(output_box(w, o, slices));
        return (reduced){.values = reduce(w, &r, slices, &(destination){.target = &out})};
    }
    return (reduced){.values = reduce(w, &r, slices, &anywhere)};
}

/* What the dividing kernels take beside the sums. */
static operands divisors_of(worker *w, const output_plan *o, slice *slices, fp_type quotient) {
    const division *const d = &o->division;
    operands by = {.number = (double)uniform_divisor(w, d, slices),
                   .settings.division = {o->asked->rounding, d->zero_point}};
    if (by.number == 0 && d->divide == FP_BY_VALID_TAPS)
        by.in[1] = valid_counts(w, slices, quotient);
    else if (by.number == 0)
        by.in[1] = tap_counts(w, slices, d->divide, d->divisor, quotient);
    if (d->zero_point) by.in[2] = valid_counts(w, slices, quotient);
    return by;
}

static void divide_box(worker *w, const output_plan *o, slice *slices, box sums, box out) {
    const division *const d = &o->division;
    operands given = divisors_of(w, o, slices, d->quotient);
    /* A window that falls short mustn't overflow. */
    const box enough = is_float(out.type) ? (box){0} : flag_enough(w, o, slices);
    given.in[0] = enough.data ? filled(w, sums, enough, 0) : sums;
    const box results = divider(w, d->quotient, out.type) ? out : new_box(w, out.dim, d->quotient);
    map_kernel kernel = divider(w, d->quotient, results.type);
    if (d->by_bytes) {
        kernel = w->kernels->maps[MAP_DIVIDE_BYTES][out.type];
        ran(w, ID_divide_bytes);
    }
    if (map_into(w, kernel, results, given)) fail(w, FP_OVERFLOW, 0);
    deliver(w, out, results);
}

static void divide_stretches(worker *w, const output_plan *o, slice *slices, box sums, box out) {
    const int a = w->plan->row;
    const slice whole = slices[a];
    const scratch_mark mark = w->scratch;
    for (int64_t done = 0; done < whole.count; done += STRETCH) {
        const int64_t count = min(STRETCH, whole.count - done);
        slices[a].first = whole.first + done;
        slices[a].count = count;
        divide_box(w, o, slices, part_along(w, sums, a, done, count), part_along(w, out, a, done, count));
        w->scratch = mark;
    }
    slices[a] = whole;
}

void divide_sums(worker *w, const output_plan *o, slice *slices, const reduced *state, box out) {
    const box sums = state->values;
    if (sums.plane_step)
        divide_limbs(w, o, slices, sums, divisors_of(w, o, slices, FP_F64), out);
    else if (o->division.only_copies)
        deliver(w, undivided_output(out), sums);
    else if (RARELY(divides_in_stretches(w, o, slices)))
        divide_stretches(w, o, slices, sums, out);
    else
        divide_box(w, o, slices, sums, out);
}

void redo_sums(worker *w, const output_plan *o, slice *slices, box results) {
    const box sums = shrunk_sums(w, valid_sum, slices);
    deliver_grown(w, results, sums, divisors_of(w, o, slices, FP_F64));
}

/* Whether floats can add up to more than the accumulator holds. */
bool may_overflow(fp_type data, fp_type acc) { return data == acc || (data == FP_BF16 && acc == FP_F32); }

static bool is_undivided(const division *d) { return d->divide == FP_BY_CONSTANT && d->divisor == 1 && !d->zero_point; }

static void choose_float_sums(state *s, output_plan *o, const call_facts *f) {
    division *const d = &o->division;
    s->acc = f->data == FP_F64 || o->type == FP_F64 ? FP_F64 : FP_F32;
    const bool only_nan = f->missing.omit_nan && !f->missing.has_nodata && !f->masked;
    if (only_nan && f->data == s->acc) {
        s->source = f->data == FP_F32 ? FP_F32_NAN_AS_0 : FP_F64_NAN_AS_0;
        s->enter = NULL;
    }
    const bool has_large_counts = (f->may_miss || f->windows->may_be_empty) && f->taps >= EXACT_IN_F32;
    d->quotient = has_large_counts ? FP_F64 : s->acc;
    d->only_copies = is_undivided(d);
    if (may_overflow(f->data, s->acc)) o->redo = redo_sums;
}

/* Whether 16-bit lanes can divide the sums, for a result that is a byte as the data is. */
static bool divides_bytes(const output_plan *o, const call_facts *f) {
    const division *const d = &o->division;
    const bool allowed = !(f->request->tuning.forbidden & BIT(ID_divide_bytes));
    const bool is_uniform = d->divide == FP_BY_CONSTANT && !d->zero_point;
    return allowed && is_uniform && size_of(f->data) == 1 && o->type == f->data && d->divisor >= fmax(f->taps, 2) &&
           d->divisor <= 128;
}

static double largest_divisor(const division *d, const call_facts *f) {
    return d->divide == FP_BY_CONSTANT ? fabs((double)d->divisor) : f->kernel;
}

/* Below this, a divisor is exact in that type, and a float64 quotient that is rounded to it again is still the nearest.
 */
static double exact_divisors(fp_type result) { return result == FP_F64 ? 0x1p53 : 0x1p24; }

static void choose_integer_sums(state *s, output_plan *o, const call_facts *f) {
    division *const d = &o->division;
    const double terms = d->zero_point ? f->kernel : f->taps;
    const double largest = terms * (double)sign_bit(f->data) * (is_signed(f->data) ? 1 : 2);
    const bool divides_widely = is_float(o->type) && largest_divisor(d, f) >= exact_divisors(o->type);
    if (largest >= BIT(EXACT_IN_F64_BITS) || divides_widely) {
        s->acc = FP_I64;
        s->source = FP_I64;
        s->enter = valid_values;
        s->limb_bits = terms < 0x1p30 ? 32 : 8;
        if (size_of(f->data) == 8 && !divides_widely) s->small_bits = (int)max(0, EXACT_IN_F64_BITS - 1 - ilogb(terms));
    } else {
        s->acc = size_of(f->data) == 1 && largest <= 0x1p15 ? FP_I16 : largest < 0x1p31 ? FP_I32 : FP_I64;
    }
    const bool has_narrow_result = size_of(o->type) <= 2 || o->type == FP_F32;
    d->quotient = largest < EXACT_IN_F32 && has_narrow_result ? FP_F32 : FP_F64;
    d->by_bytes = divides_bytes(o, f);
    const bool keeps_sign = is_signed(o->type) || !is_signed(f->data);
    d->only_copies = is_undivided(d) && !is_float(o->type) && size_of(o->type) >= size_of(s->acc) && keeps_sign;
}

/* Whether an epilogue's division is right for the output. It can't tell that an integer doesn't fit. */
static bool can_divide_in_epilogue(const state *s, const output_plan *o, const call_facts *f) {
    const division *const d = &o->division;
    if (is_float(s->acc)) return d->quotient == s->acc && !(d->only_copies && o->type == s->acc);
    const bool is_mean = d->divide != FP_BY_CONSTANT || d->divisor >= f->taps;
    if (!is_mean || d->zero_point || f->may_miss || o->type != f->data || d->quotient != FP_F32) return false;
    if (s->acc != FP_I16) return o->asked->rounding == FP_HALF_EVEN && largest_divisor(d, f) < EXACT_IN_F32;
    return (o->asked->rounding == FP_HALF_EVEN || o->asked->rounding == FP_HALF_AWAY) && largest_divisor(d, f) <= 128;
}

state sum_state(output_plan *o, const call_facts *f) {
    state s = {VALUES, OP_SUM, .source = f->data, .reduce = reduce_sums, .fuse = fuse_mean};
    s.enter = f->may_miss ? valid_values : NULL;
    if (is_float(f->data))
        choose_float_sums(&s, o, f);
    else
        choose_integer_sums(&s, o, f);
    if (type_of_input(f, FP_COUNTS) != FP_TYPES) o->division.quotient = FP_F64;
    if (can_divide_in_epilogue(&s, o, f)) s.epilogue = DIVIDE;
    o->reads_counts = o->division.divide == FP_BY_VALID_TAPS;
    return s;
}
