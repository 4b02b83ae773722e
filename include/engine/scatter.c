/* Tiles of the gradient of maxima, and of unpooling. */
#include "scatter.h"

#define SMALL_BAND 8192 /* bytes: such planes are cleared together, and share their loops */

/* Bands are at least a window high, or only two, so a row of values is shared with one neighbour at most. */
static void share_rows(const fp_axis *axis, const span *rows, int64_t row_pixels, scatter_job *job) {
    const int64_t end = rows->first + rows->count, after = least(axis->tile, axis->window.count - end);
    span other = *rows;
    int64_t own_first = rows->low, own_end = rows->high;
    if (rows->first)
        aim(&other, rows->first - axis->tile, axis->tile), own_first = least(most(own_first, other.high), own_end);
    if (after) aim(&other, end, after), own_end = most(least(own_end, other.low), own_first);
    job->pixels[0] = (own_first - rows->low) * row_pixels;
    job->pixels[1] = (own_end - own_first) * row_pixels;
    job->pixels[2] = (rows->high - own_end) * row_pixels;
    job->allowed[0] = (range){(rows->first - axis->tile) * axis->weight, end * axis->weight};
    job->allowed[1] = (range){rows->first * axis->weight, end * axis->weight};
    job->allowed[2] = (range){rows->first * axis->weight, (end + after) * axis->weight};
}

/* A half float's cell can number so many values. */
static fp_type lanes_for(worker *w, const span *spans, int axis) {
    const bool as_halves = w->math->seldom_meet && volume(w, dims_of(w, spans, INPUTS), axis) < 1 << 16;
    return as_halves ? w->plan->operand[FP_RESULT].type : w->math->lanes;
}

/* Where each of a batch's first values lies in its pixel. */
static const int64_t *list_channels(worker *w, const band *b, int64_t values, int size) {
    const int64_t count = b->channels > 1 ? least(least(b->batch * b->channels, values), 2 * BATCH) : 0;
    int64_t *offsets = TAKE(w, int64_t, count);
    for (int64_t i = 0, c = 0; i < count; i++, c = c + 1 < b->channels ? c + 1 : 0) offsets[i] = c * size;
    return offsets;
}

void scatter_tile(worker *w, span *spans) {
    const int axis = first_pooled_axis(w);
    const int64_t weight = w->plan->axis[axis].weight;
    const box out = operand_box(w, FP_RESULT, spans, OUTPUTS);
    if (spans[axis].low >= spans[axis].high) {
        fill_box(w, out, 0);
        return;
    }
    const fp_type lanes = lanes_for(w, spans, axis);
    scatter_job job = {.type = w->math->family == FP_SCATTER_ADD ? lanes : unsigned_of(size_of(lanes))};
    job.values = as_rows(w, converted(w, input_box(w, FP_FIRST, spans, INPUTS), lanes), axis, false, &job.value_planes);
    job.indices = index_planes(w, spans, INPUTS, axis, &job.index_planes);
    box result = out;
    if (out.type != lanes || !rows_of(w, out, axis, &job.planes))
        rows_of(w, result = new_box(w, out.dim, lanes), axis, &job.planes);
    const int64_t channels = volume(w, out.dim, w->plan->row + 1);
    const double spacing = (double)volume(w, out.dim, axis) / (double)volume(w, job.values.dim, axis);
    job.b = (band){.data = result.data,
                   .start = spans[axis].first * weight,
                   .size = spans[axis].count * weight,
                   .plane = spans[axis].window->count * weight,
                   .channels = channels,
                   .pixel_bytes = channels * size_of(lanes),
                   .batch = ceil_div(BATCH, channels),
                   .group_bytes = (int64_t)fmin(GROUP_REACH, GROUP * size_of(lanes) * spacing)};
    job.b.batch_reach = (int64_t)fmin((double)job.b.size, (double)job.b.batch * spacing);
    const int64_t band_bytes = job.b.size * job.b.pixel_bytes;
    const bool routes = w->math->routes && job.b.pixel_bytes >= w->vector_bytes;
    if (!routes && band_bytes <= SMALL_BAND && job.planes.src == band_bytes) {
        memset(result.data, 0, job.planes.count * band_bytes);
        job.b.zeroed = job.b.size;
    }
    share_rows(&w->plan->axis[axis], &spans[axis], volume(w, job.values.dim, axis + 1) / channels, &job);
    if (routes) {
        route_indices(w, &job, result);
    } else if (w->math->family == FP_SCATTER_ADD && is_half(lanes)) {
        add_halves(w, &job);
    } else {
        job.b.channel_offsets = list_channels(w, &job.b, volume(w, job.values.dim, axis), size_of(lanes));
        follow_indices(w, &job);
    }
    deliver(w, out, result);
}
