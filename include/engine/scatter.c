/* Tiles of the gradient of maxima, and of unpooling. */
#include "scatter.h"

#define TOGETHER 24576 /* bytes of small bands that are cleared, filled and converted at once, while they are in L1 */
#define FEW_VALUES 256 /* half floats that pay for the set-up of their sums */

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

static fp_type lanes_for(worker *w, const span *spans, int axis) {
    const bool as_halves = w->math->seldom_meet && volume(w, dims_of(w, spans, INPUTS), axis) <= NUMBERED;
    return as_halves ? w->plan->operand[FP_RESULT].type : w->math->lanes;
}

/* Where each of a batch's first values lies in its pixel. */
static const int64_t *list_channels(worker *w, const band *b, int64_t values, int size) {
    const int64_t count = b->channels > 1 ? least(least(b->batch * b->channels, values), 2 * BATCH) : 0;
    int64_t *offsets = TAKE(w, int64_t, count);
    for (int64_t i = 0, c = 0; i < count; i++, c = c + 1 < b->channels ? c + 1 : 0) offsets[i] = c * size;
    return offsets;
}

/* Takes a few planes at a time. Unless the result has the lanes' type, they all go through the same scratch. */
static void scatter_groups(worker *w, scatter_job job, fp_type lanes, box result) {
    const loop planes = job.planes;
    const bool as_halves = is_half(job.type), converts = result.type != lanes;
    const int64_t cells = job.b.size * job.b.channels, band_bytes = cells * size_of(lanes),
                  values = values_in_band(&job);
    const bool adjoin = planes.count == 1 || planes.src == cells * size_of(result.type);
    const bool clears = as_halves || (adjoin && 2 * band_bytes <= TOGETHER);
    const int64_t wanted = most(TOGETHER / band_bytes, as_halves ? FEW_VALUES / values : 0);
    /* Half floats that meet mark their cell with a number, which must be unique in the group. */
    const int64_t together = adjoin ? most(least(wanted, NUMBERED / values), 1) : 1;
    char *const wide = converts ? take(w, together * band_bytes + SLACK) : NULL;
    if (converts) job.planes.src = band_bytes;
    job.b.zeroed = clears ? job.b.size : 0;
    if (!as_halves && !is_cleared_plane(&job)) job.b.channel_offsets = list_channels(w, &job.b, values, size_of(lanes));
    const scratch_mark mark = w->scratch;
    for (int64_t done = 0; done < planes.count; done += together, w->scratch = mark) {
        char *const first = result.data + done * planes.src;
        job.planes.count = least(together, planes.count - done), job.b.data = converts ? wide : first;
        if (clears) memset(job.b.data, 0, job.planes.count * band_bytes);
        (as_halves ? add_halves : follow_indices)(w, &job);
        if (converts)
            deliver(w, run_box(w, first, result.type, job.planes.count * cells),
                    run_box(w, wide, lanes, job.planes.count * cells));
        job.values.data += job.planes.count * job.value_planes.src,
            job.indices.data += job.planes.count * job.index_planes.src;
    }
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
    const int64_t channels = volume(w, out.dim, w->plan->row + 1);
    const bool routes = w->math->routes && channels * size_of(lanes) >= w->vector_bytes;
    scatter_job job = {.type = w->math->family == FP_SCATTER_ADD ? lanes : unsigned_of(size_of(lanes))};
    job.values = as_rows(w, converted(w, input_box(w, FP_FIRST, spans, INPUTS), lanes), axis, false, &job.value_planes);
    job.indices = index_planes(w, spans, INPUTS, axis, &job.index_planes);
    box result = out;
    if ((routes && out.type != lanes) || !rows_of(w, out, axis, &job.planes))
        rows_of(w, result = new_box(w, out.dim, routes ? lanes : out.type), axis, &job.planes);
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
    share_rows(&w->plan->axis[axis], &spans[axis], volume(w, job.values.dim, axis + 1) / channels, &job);
    if (routes)
        route_indices(w, &job, result);
    else
        scatter_groups(w, job, lanes, result);
    deliver(w, out, result);
}
