/* Lays out the band of a scatter, and takes its planes in groups. */
#include "engine/bands.h"

#define TOGETHER 24576 /* bytes of small bands that are cleared, filled and converted at once, while they are in L1 */
#define FEW_VALUES 256 /* half floats that pay for the set-up of their sums */

_Noreturn void reject(worker *w, const band *b, int64_t index) {
    fail(w, (uint64_t)index < (uint64_t)b->plane ? FP_STRAY_INDEX : FP_BAD_INDEX, index);
}

box signed_indices(worker *w, const slice *slices, side which) {
    box b = input_box(w, FP_INDICES, slices, which);
    if (b.type == FP_U64) b.type = FP_I64; /* the upper half turns negative, and is as bad as before */
    return b.type == FP_I32 ? b : converted(w, b, FP_I64);
}

box index_planes(worker *w, const slice *slices, side which, loop *planes) {
    return as_rows(w, signed_indices(w, slices, which), first_of(w->plan->pooled), false, planes);
}

/* Bands are at least a window high, or only two, so a row of values is shared with one neighbour at most. */
static void share_rows(const plan_axis *axis, const slice *rows, int64_t row_pixels, scatter_job *job) {
    const int64_t end = rows->first + rows->count, after = min(axis->tile, axis->window.count - end);
    slice other = *rows;
    int64_t own_first = rows->low, own_end = rows->high;
    if (rows->first)
        aim(&other, rows->first - axis->tile, axis->tile), own_first = min(max(own_first, other.high), own_end);
    if (after) aim(&other, end, after), own_end = max(min(own_end, other.low), own_first);
    job->pixels[0] = (own_first - rows->low) * row_pixels;
    job->pixels[1] = (own_end - own_first) * row_pixels;
    job->pixels[2] = (rows->high - own_end) * row_pixels;
    job->allowed[0] = (range){(rows->first - axis->tile) * axis->weight, end * axis->weight};
    job->allowed[1] = (range){rows->first * axis->weight, end * axis->weight};
    job->allowed[2] = (range){rows->first * axis->weight, (end + after) * axis->weight};
}

/* The channel of each of a block's values, from that of its first. NULL if there is only one. */
static const uint32_t *list_channels(worker *w, const index_blocks *blocks, int64_t channels) {
    if (channels == 1) return NULL;
    const int64_t count = blocks->height * blocks->behind;
    uint32_t *const channel_of = TAKE(w, uint32_t, count);
    for (int64_t i = 0, c = 0; i < count; i++, c = c + 1 < channels ? c + 1 : 0) channel_of[i] = (uint32_t)c;
    return channel_of;
}

/* Takes a few planes at a time. Unless the result has the values' type, they all go through the same scratch. */
box scatter_groups(worker *w, scatter_job job, void (*fill)(worker *, const scatter_job *)) {
    const box result = job.result;
    const format acc = job.values.type;
    const loop planes = job.planes;
    const bool half_floats = is_half(job.type), converts = result.type != acc;
    const int64_t cells = job.b.size * job.b.channels, band_bytes = cells * size_of(acc), values = values_in_band(&job);
    const bool adjoin = planes.count == 1 || planes.src == cells * size_of(result.type);
    const bool clears = half_floats || (adjoin && 2 * band_bytes <= TOGETHER);
    const int64_t wanted = max(TOGETHER / band_bytes, half_floats ? FEW_VALUES / values : 0);
    /* Half floats that meet mark their cell with a number, which must be unique in the group. */
    const int64_t together = adjoin ? max(min(wanted, NUMBERED / values), 1) : 1;
    char *const wide = converts ? take(w, together * band_bytes + SLACK) : NULL;
    if (converts) job.planes.src = band_bytes;
    job.b.zeroed = clears ? job.b.size : 0;
    job.blocks = cut_into_blocks(w, job.slices, job.indices);
    if (!half_floats && !is_cleared_plane(w, &job)) job.channel_of = list_channels(w, &job.blocks, job.b.channels);
    const scratch_mark mark = w->scratch;
    for (int64_t done = 0; done < planes.count; done += together, w->scratch = mark) {
        char *const first = result.data + done * planes.src;
        job.planes.count = min(together, planes.count - done), job.b.data = converts ? wide : first;
        if (clears) memset(job.b.data, 0, job.planes.count * band_bytes);
        fill(w, &job);
        if (converts)
            deliver(w, run_box(w, first, result.type, job.planes.count * cells),
                    run_box(w, wide, acc, job.planes.count * cells));
        job.values.data += job.planes.count * job.value_planes.src,
            job.indices.data += job.planes.count * job.index_planes.src;
    }
    return result;
}

/* Its result is `out` if that has cells of this type in evenly spaced planes, and else scratch. */
scatter_job open_scatter(worker *w, const pass *p, box values, box out, format cells) {
    const slice *slices = p->slices;
    const int axis = first_of(p->axes), size = size_of(values.type);
    const int64_t weight = w->plan->axis[axis].weight, channels = p->pixel;
    scatter_job job = {.result = out, .type = w->plan->state.overwrites ? unsigned_of(size) : (fp_type)values.type};
    job.slices = slices;
    job.values = as_rows(w, values, axis, false, &job.value_planes);
    job.indices = index_planes(w, slices, INPUTS, &job.index_planes);
    if (out.type != cells || !rows_of(w, out, axis, &job.planes))
        rows_of(w, job.result = new_box(w, out.dim, cells), axis, &job.planes);
    const double spacing = (double)volume(w, out.dim, axis) / (double)volume(w, job.values.dim, axis);
    job.b = (band){.data = job.result.data,
                   .start = slices[axis].first * weight,
                   .size = slices[axis].count * weight,
                   .plane = slices[axis].window->count * weight,
                   .channels = channels,
                   .pixel_bytes = channels * size,
                   .spacing = spacing};
    share_rows(&w->plan->axis[axis], &slices[axis], volume(w, job.values.dim, axis + 1) / channels, &job);
    return job;
}
