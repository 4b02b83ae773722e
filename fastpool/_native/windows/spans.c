/* Spans: windows by time along one axis, whose two ends never fall. */
#include "engine/spans.h"

#include "engine/planner.h"
#include "engine/ranks.h"

#define MOST_GROWTH 1.25    /* of a region's work, when it is halved */
#define BYTES_BESIDE 32     /* that a window or an input takes beside its states: its ends, its bounds and its scans */
#define FEW_COLUMNS 16      /* that fill a cache line or two */
#define LARGE_REGION 0x1p23 /* elements, of its inputs and outputs */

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

/* The axis along which to halve a tile; or -1. Its windows are halved until it fits the cache, or until the halves
 * would mostly read the same inputs. If it is still very large, its columns are, since a kernel can't be interrupted.
 */
static int axis_to_halve(worker *w, const slice *slices) {
    const slice *const row = &slices[w->plan->row];
    const double work = work_of(w, row->first, row->count);
    const double columns = (double)volume(w, dims_of(w, slices, OUTPUTS), 0) / (double)row->count;
    if (work * (16 * columns + BYTES_BESIDE) <= budget_of(&w->plan->tuning).far) return -1;

    const int64_t half = row->count / 2;
    if (half && work_of(w, row->first, half) + work_of(w, row->first + half, row->count - half) <= MOST_GROWTH * work)
        return w->plan->row;
    const bool is_large = columns > FEW_COLUMNS && work * columns > LARGE_REGION;
    FOR_AXES (a, w)
        if (a != w->plan->row && slices[a].count > 1 && (is_large || w->plan->tuning.small_tiles)) return a;
    return -1;
}

static void cut_tile(worker *w, slice *slices, region_visitor *visit) {
    const scratch_mark mark = w->scratch;
    slice *const own = copy_slices(w, slices);
    const int a = axis_to_halve(w, slices);
    if (a < 0) {
        visit(w, own);
    } else {
        const int64_t edges[] = {0, slices[a].count / 2, slices[a].count};
        for (int i = 0; i < 2; i++) {
            aim(&own[a], slices[a].first + edges[i], edges[i + 1] - edges[i]);
            cut_tile(w, own, visit);
        }
    }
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
