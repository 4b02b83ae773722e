/* Quantiles and modes over windows by time, a block of one column at a time: by sliding over its ordinals, or where its
 * windows share too little for that, by selecting in each. */
#include "engine/ranks.h"
#include "engine/spans.h"

#define LEAST_BLOCK 768 /* inputs that pay for a block's set-up */
#define BLOCK_WINDOWS 4 /* times that a block is as long as its first window; a longer one has sparser sets */

/* The windows of a block that starts with that one. */
static span_list block_from(const worker *w, span_list all, int64_t first) {
    const int64_t start = all.starts[first];
    const int64_t least = w->plan->tuning.small_tiles ? 4 : LEAST_BLOCK;
    const int64_t end = start + max(least, BLOCK_WINDOWS * (all.ends[first] - start));
    int64_t last = first + 1;
    while (last < all.count && all.ends[last] <= end) last++;
    return (span_list){all.starts + first, all.ends + first, last - first};
}

/* As samples with equal times do. */
static bool repeats_window(span_list spans, int64_t o) {
    return o && spans.starts[o] == spans.starts[o - 1] && spans.ends[o] == spans.ends[o - 1];
}

static bool pays_to_slide(const worker *w, span_list spans) {
    const double inputs = (double)spans.ends[spans.count - 1];
    const double outputs = (double)spans.count;
    int64_t taps = 0;
    int64_t distinct = 0;
    for (int64_t o = 0; o < spans.count; o++) {
        const bool is_new = !repeats_window(spans, o);
        taps += is_new * (spans.ends[o] - spans.starts[o]);
        distinct += is_new;
    }
    const double sliding = sliding_cost(w->plan, (sliding_work){inputs, outputs, .moved = 2 * inputs / outputs});
    const double selecting = selecting_cost(w->plan, (double)taps / (double)distinct) * (double)distinct / outputs;
    return inputs > 0 && inputs < MOST_KEYS &&
           tuned_cost(w->plan, ID_slide, sliding) < tuned_cost(w->plan, ID_select, selecting);
}

static void slide_line(worker *w, sliding_block b, sliding_visitor *visit, void *context) {
    static const ptrdiff_t here = 0;
    const span_list *const spans = b.spans;
    sliding_window line = new_sliding_window(w, 1);
    line.along = (track){.count = spans->count, .length = spans->ends[spans->count - 1]};
    line.src = b.src.data;
    line.src_step = sizeof(uint32_t);
    line.face = &here;
    line.face_taps = 1;
    line.spans = spans;
    line.to = b.to;
    visit(w, &line, context);
}

static void select_each(worker *w, box column, span_list spans, key_results to) {
    const box keys = gathered(w, column);
    turn_into_keys(w, keys);
    selection how = new_selection(w);
    const int64_t planes = key_planes(&w->plan->wanted);
    char *const copy = spans.count > 1 ? take(w, volume(w, keys.dim, 0) * to.size + SLACK) : keys.data;
    for (int64_t o = 0; o < spans.count; o++) {
        char *const result = to.data + o * to.step * to.size;
        if (repeats_window(spans, o)) {
            for (int64_t plane = 0; plane < planes; plane++) {
                char *const own = result + plane * to.plane_step;
                write_bits(to.size, own, read_bits(to.size, own - to.step * to.size));
            }
            spend(w, planes);
            continue;
        }
        const key_list taps = {copy, spans.ends[o] - spans.starts[o], to.size};
        memmove(copy, keys.data + spans.starts[o] * to.size, taps.count * to.size);
        select_keys(w, &how, taps, valid_keys(w, taps), result, to.plane_step);
    }
    ran(w, ID_select);
}

/* The spans count from the block's first input. */
static void rank_block(worker *w, box inputs, span_list spans, box results) {
    const int row = w->plan->row;
    const bool slides = pays_to_slide(w, spans);
    const int size = size_of(results.type);
    const dim *const columns = with_extent(w, results.dim, row, 1);
    dim *const one_column = copy_dims(w, inputs.dim);
    FOR_AXES (a, w)
        if (a != row) one_column[a].extent = 1;
    int64_t *const at = origin(w);
    const scratch_mark mark = w->scratch;
    do {
        box column = inputs;
        column.data = address(inputs, at, w->rank);
        column.dim = one_column;
        const key_results to = {address(results, at, w->rank), results.plane_step, results.dim[row].step / size, size};
        if (slides) {
            const box keys = keys_of(w, fit_for_kernels(w, column, false), results.type);
            slide_over_keys(w, (sliding_block){keys, to, .face_taps = 1, .visit_lines = slide_line, .spans = &spans});
            ran(w, ID_slide);
        } else {
            select_each(w, column, spans, to);
        }
        w->scratch = mark;
    } while (advance(at, columns, w->rank));
}

/* Gives keys that are as wide as the elements. */
box rank_spans(worker *w, const slice *slices, box elements) {
    const int row = w->plan->row;
    const span_list all = spans_of(w, &slices[row]);
    const fp_type key = signed_of(size_of(elements.type));
    const box results = new_planes(w, dims_of(w, slices, OUTPUTS), key, key_planes(&w->plan->wanted));
    const scratch_mark mark = w->scratch;
    for (int64_t first = 0; first < all.count;) {
        const span_list block = block_from(w, all, first);
        const range places = {block.starts[0], block.ends[block.count - 1]};
        const box own = part_along(w, results, row, first, block.count);
        if (places.first < places.last)
            rank_block(w, part_along(w, elements, row, places.first, places.last - places.first),
                       spans_within(w, block, places), own);
        else
            fill_with_missing_keys(w, own);
        first += block.count;
        w->scratch = mark;
    }
    ran(w, ID_spans);
    return results;
}
