/* Spans: windows by time along one axis, whose two ends never fall. */
#include "engine/spans.h"

#include "engine/planner.h"
#include "engine/ranks.h"

#define MOST_GROWTH 1.25 /* of a region's work, when it is halved */
#define BYTES_BESIDE 32  /* that a window or an input takes beside its states: its ends, its bounds and its scans */

static bool takes(const fp_request *request) {
    FOR_AXES (a, request)
        if (request->axis[a].window.kind == FP_SPANS) return true;
    return false;
}

static double plan_spans(fp_plan *plan) {
    FOR_STATES (s, plan) {
        if (elements_behind(s, s->row) * size_of(s->state.acc) >= 2 * WIDE_BYTES)
            choose_wide_kernels(s);
        else
            choose_narrow_kernels(s);
        s->copies = true;
    }
    return cut_spans(plan);
}

static double work_of(const worker *w, int64_t first, int64_t count) {
    const range inputs = inputs_of_spans(w, first, count);
    return (double)(count + inputs.last - inputs.first);
}

/* Halves a tile until it fits the cache, or until its halves would mostly read the same inputs. */
static void cut_tile(worker *w, slice *slices, region_visitor *visit) {
    slice *const row = &slices[w->plan->row];
    const slice whole = *row;
    const int64_t half = whole.count / 2;
    const double work = work_of(w, whole.first, whole.count);
    const double columns = (double)volume(w, dims_of(w, slices, OUTPUTS), 0) / (double)whole.count;
    const bool fits = work * (16 * columns + BYTES_BESIDE) <= budget_of(&w->plan->tuning).far;
    const scratch_mark mark = w->scratch;
    if (fits || !half ||
        work_of(w, whole.first, half) + work_of(w, whole.first + half, whole.count - half) > MOST_GROWTH * work) {
        visit(w, slices);
    } else {
        row->count = half;
        cut_tile(w, slices, visit);
        row->first += half;
        row->count = whole.count - half;
        cut_tile(w, slices, visit);
    }
    *row = whole;
    w->scratch = mark;
}

static slice *find_inputs(worker *w, slice *slices) {
    slice *const row = &slices[w->plan->row];
    w->spans = list_spans(w, row);
    w->first_span = row->first;
    return slices;
}

static box walk(worker *w, const reduction *r, slice *slices, const destination *to, bool partial) {
    (void)partial;
    if (r->kind != SORTED) return merge_spans(w, r, slices, to);
    if (slices[w->plan->row].low < slices[w->plan->row].high) return rank_spans(w, slices, r->fetch(w, r, slices));
    const fp_type key = signed_of(size_of(w->plan->source_type));
    const box keys = new_planes(w, dims_of(w, slices, OUTPUTS), key, key_planes(&w->plan->wanted));
    fill_with_missing_keys(w, keys);
    return keys;
}

static box count_taps(worker *w, const slice *slices, fp_type type) {
    const int row = w->plan->row;
    const span_list spans = spans_of(w, &slices[row]);
    dim *const dims = dims_of(w, slices, OUTPUTS);
    FOR_AXES (a, w) dims[a].extent = a == row ? spans.count : 1;
    const box lengths = new_box(w, dims, FP_I64);
    int64_t *const length = (int64_t *)lengths.data;
    for (int64_t o = 0; o < spans.count; o++) length[o] = spans.ends[o] - spans.starts[o];
    const box counts = converted(w, converted(w, lengths, FP_F64), type);
    return contiguous(w, repeated_to(w, counts, dims_of(w, slices, OUTPUTS)), 0);
}

static int64_t fewest_taps(worker *w, const slice *slices) {
    const span_list spans = spans_of(w, &slices[w->plan->row]);
    int64_t fewest = INT64_MAX;
    for (int64_t o = 0; o < spans.count; o++) fewest = min(fewest, spans.ends[o] - spans.starts[o]);
    return fewest;
}

const window_kind spans_kind = {.takes = takes,
                                .may_be_empty = true,
                                .plan = plan_spans,
                                .cut_tile = cut_tile,
                                .find_inputs = find_inputs,
                                .walk = walk,
                                .count_taps = count_taps,
                                .fewest_taps = fewest_taps};
