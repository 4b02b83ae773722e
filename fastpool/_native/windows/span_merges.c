/* Any state that can be merged, over windows by time: see kernels/spans.h. */
#include "engine/boxed.h"
#include "engine/moments.h"
#include "engine/spans.h"

#define LONG_COMMON 4096 /* inputs that all of a tile's windows hold, which pay for planning a box */

/* The rows' step, in a box that may be read a vector past each. */
static ptrdiff_t fit_rows(worker *w, box *rows, bool oversteps) {
    ptrdiff_t step;
    if (are_streak_rows(w, *rows, &step) && (rows->roomy || !oversteps)) return step;
    *rows = gathered(w, *rows);
    are_streak_rows(w, *rows, &step);
    return step;
}

/* The most heads and tails of a block, and two more. */
static int64_t most_scanned(span_list spans) { return spans.ends[spans.count - 1] - spans.starts[0] + 2; }

static box merge_values(worker *w, const reduction *r, const slice *slices, box rows, span_list spans,
                        const destination *to) {
    const int row = w->plan->row;
    const int size = size_of(r->acc);
    span_lines l = {spans, .pixel = pixel_of(w, rows), .first_index = first_index_of(w, slices)};
    rows = converted(w, rows, r->acc);
    l.src_step = fit_rows(w, &rows, l.pixel > 1 && l.pixel * size % w->vector_bytes);

    const int64_t pitch = l.pixel > 1 ? round_up(l.pixel * size, w->vector_bytes) : size;
    const dim *const dims = dims_of(w, slices, OUTPUTS);
    box results = l.pixel > 1 ? new_pitched(w, dims, r->acc, row + 1, pitch, 0) : states_in(w, r, slices, to);
    if (l.pixel > 1 && r->kind == ARGMAX) {
        results.indices = new_pitched(w, dims, r->acc, row + 1, pitch, 0).data;
        results.index_size = size;
    }
    l.dst_step = results.dim[row].step;
    l.spare = take(w, most_scanned(spans) * (r->kind == ARGMAX ? 2 : 1) * min(pitch, w->vector_bytes));
    const region_table *const kernels = w->kernels->regions;
    FOR_PLANES (at, w, rows) {
        l.src = plane_at(w, rows, at);
        l.dst = plane_at(w, results, at);
        if (r->kind == ARGMAX) l.indices = results.indices + (l.dst - results.data);
        (r->kind == ARGMAX ? kernels->contest_spans[r->acc] : kernels->combine_spans[r->op][r->acc])(&l);
        spend(w, (2 * most_scanned(spans) + spans.count) * ceil_div(pitch, w->vector_bytes));
    }
    return results;
}

static box merge_samples(worker *w, const slice *slices, box samples, span_list spans, const destination *to) {
    const int row = w->plan->row;
    const int64_t pixel = pixel_of(w, samples);
    int64_t run;
    if (!holds_moments(samples)) fit_rows(w, &samples, 8 * pixel < w->vector_bytes);
    const bool target_suits = to->target && run_of(w, *to->target, row + 1, &run) == row + 1;
    const box results = moment_results(w, dims_of(w, slices, OUTPUTS), to, target_suits);
    moment_lines l = lines_between(results, samples, row, pixel, to->variance);
    const moment_kernels *const kernels = prepare_lines(w, &l, w->kernels->moments);
    const int64_t head_bytes = head_vectors(kind_of_taps(l.src_planes)) * min(8 * pixel, w->vector_bytes);
    l.heads = take(w, most_scanned(spans) * head_bytes + w->vector_bytes);
    FOR_PLANES (at, w, samples) {
        l.src = plane_at(w, samples, at);
        l.dst = plane_at(w, results, at);
        kernels->of_spans(&l, &spans);
        spend(w, 4 * (most_scanned(spans) + spans.count) * ceil_div(8 * pixel, w->vector_bytes));
    }
    return results;
}

/* The spans count from the slices' first input. */
static box merge_listed(worker *w, const reduction *r, const slice *slices, span_list spans, const destination *to) {
    if (slices[w->plan->row].low >= slices[w->plan->row].high) return empty_states(w, r, slices);
    const box inputs = r->fetch(w, r, slices);
    ran(w, ID_spans);
    if (r->kind == MOMENTS) return merge_samples(w, slices, inputs, spans, to);
    return merge_values(w, r, slices, inputs, spans, to);
}

/* The slices with only these of their inputs. */
static slice *with_places(worker *w, const slice *slices, range places) {
    slice *const part = copy_slices(w, slices);
    slice *const row = &part[w->plan->row];
    row->high = row->low + places.last;
    row->low += places.first;
    return part;
}

/* The state of some places, as one box that spans them. */
static box reduce_as_box(worker *w, const reduction *r, const slice *slices, range places) {
    const state_plan *const asker = w->plan;
    state_plan *const plan = copy_state_plan(w);
    plan_axis *const axis = &plan->axis[plan->row];
    const int64_t length = axis->window.length;
    axis->window = (fp_window){FP_REGULAR, length, .count = 1, .kernel = length, .stride = length, .dilation = 1};
    axis->forward = axis->window;
    axis->tile = 1;
    plan->state.fuse = NULL;
    plan->pass = TAKE(w, planned_pass, w->rank);
    plan_box_fallback(plan);

    slice *const whole = with_places(w, slices, places);
    whole[plan->row].window = &axis->window;
    whole[plan->row].first = 0;
    whole[plan->row].count = 1;
    enter_state(w, plan);
    const box state = walk_boxes(w, r, whole, &anywhere, true);
    enter_state(w, asker);
    ran(w, ID_common_stretch);
    return state;
}

/* Inputs that every window holds are reduced once, by vectors. So a tile costs little more for a longer window. */
box merge_spans(worker *w, const reduction *r, const slice *slices, const destination *to) {
    const slice *const row = &slices[w->plan->row];
    const span_list spans = spans_of(w, row);
    const range common = {spans.starts[spans.count - 1], spans.ends[0]};
    const int64_t least = w->plan->tuning.small_tiles ? 2 : max(LONG_COMMON, spans.count);
    if (common.last - common.first < least) return merge_listed(w, r, slices, spans, to);

    const box total = new_states(w, r, slices);
    const scratch_mark mark = w->scratch;
    copy_states(w, r, total, repeated_to(w, reduce_as_box(w, r, slices, common), total.dim));
    const range sides[] = {{0, common.first}, {common.last, row->high - row->low}};
    for (int i = 0; i < 2; i++) {
        w->scratch = mark;
        if (sides[i].first == sides[i].last) continue;
        const span_list within = spans_within(w, spans, sides[i]);
        merge(w, r, slices, total, merge_listed(w, r, with_places(w, slices, sides[i]), within, &anywhere));
    }
    w->scratch = mark;
    return total;
}
