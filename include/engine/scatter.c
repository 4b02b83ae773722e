/* Tiles of the gradient of maxima, and of unpooling. */
#include "scatter.h"

#define SMALL_BAND 8192   /* bytes: such planes are cleared together, and share their loops */
#define MOST_MEETINGS 256 /* in a plane, whose list is searched for each */

/* The cells in which half floats met, and their sums. */
typedef struct {
    char **cells;
    double *sums;
    int64_t count, first; /* the first of the current plane */
} meetings;

static __attribute__((noinline)) bool meet(meetings *m, fp_type type, char *cell, uint64_t bits) {
    int64_t i = m->count - 1;
    while (i >= m->first && m->cells[i] != cell) i--;
    if (i < m->first) m->cells[i = m->count++] = cell, m->sums[i] = half_value(type, read_bits(2, cell));
    m->sums[i] += half_value(type, bits);
    return m->count - m->first < MOST_MEETINGS;
}

/* Puts half floats into whole planes as they are, so that only the cells in which some meet need a wider sum. */
static bool add_halves(worker *w, const scatter_job *job) {
    const fp_type type = job->values.type;
    const int64_t channels = job->b.channels, count = job->pixels[1] * channels;
    const bool wide = job->indices.type == FP_I64;
    const uint64_t places = job->b.size;
    const int64_t room = job->planes.count * least(count, MOST_MEETINGS);
    meetings m = {TAKE(w, char *, room), take(w, 8 * room + SLACK), 0, 0};
    for (int64_t plane = 0; plane < job->planes.count; plane++, m.first = m.count) {
        char *const cells = job->b.data + plane * job->planes.src;
        const char *values = job->values.data + plane * job->value_planes.src,
                   *indices = job->indices.data + plane * job->index_planes.src;
        if (!job->b.zeroed) memset(cells, 0, places * channels * 2);
        for (int64_t i = 0, c = 0; i < count; i++, c = c + 1 < channels ? c + 1 : 0) {
            const uint64_t place = wide ? read_signed(8, indices + 8 * i) : read_signed(4, indices + 4 * i),
                           bits = read_bits(2, values + 2 * i);
            if (RARELY(place >= places)) reject(w, &job->b, (int64_t)place);
            char *const cell = cells + (place * channels + c) * 2;
            if (!RARELY(read_bits(2, cell)))
                write_bits(2, cell, bits == sign_bit(FP_F16) ? 0 : bits); /* as 0 + -0 is 0 */
            else if (!meet(&m, type, cell, bits))
                return false;
        }
    }
    if (!m.count) return true;
    dim *list = TAKE(w, dim, w->rank);
    FOR_AXES (a, w) list[a] = (dim){a ? 1 : m.count, 8};
    const box sums = converted(w, (box){.data = (char *)m.sums, .dim = list, .type = FP_F64}, type);
    for (int64_t i = 0; i < m.count; i++) memcpy(m.cells[i], sums.data + 2 * i, 2);
    return true;
}

/* Bands are at least a window high, so a row of values is shared with one neighbour at most. */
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
    job->allowed[2] = (range){rows->first * axis->weight, (end + after) * axis->weight};
}

/* Returns false if the lanes are half floats, and too many of them met. */
static bool scatter_in(worker *w, span *spans, fp_type lanes) {
    const int axis = first_pooled_axis(w);
    const int64_t weight = w->plan->axis[axis].weight;
    const box out = operand_box(w, FP_RESULT, spans, OUTPUTS);
    if (spans[axis].low >= spans[axis].high) {
        fill_box(w, out, 0);
        return true;
    }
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
                   .group_bytes = (int64_t)fmin(128, GROUP * size_of(lanes) * spacing)};
    job.b.batch_reach = (int64_t)fmin((double)job.b.size, (double)job.b.batch * spacing);
    if (w->math->routes && job.b.pixel_bytes >= w->vector_bytes) {
        route_indices(w, &job, result);
        deliver(w, out, result);
        return true;
    }
    int64_t *offsets = TAKE(w, int64_t, 2 * BATCH);
    for (int64_t i = 0; channels > 1 && i < least(job.b.batch * channels, 2 * BATCH); i++)
        offsets[i] = i < channels ? i * size_of(lanes) : offsets[i - channels];
    job.b.channel_offsets = offsets;
    const int64_t band_bytes = job.b.size * job.b.pixel_bytes;
    if (band_bytes <= SMALL_BAND && job.planes.src == band_bytes) {
        memset(result.data, 0, job.planes.count * band_bytes);
        job.b.zeroed = job.b.size;
    }
    share_rows(&w->plan->axis[axis], &spans[axis], volume(w, job.values.dim, axis + 1) / channels, &job);
    if (w->math->family == FP_SCATTER_ADD && is_half(lanes)) {
        if (!add_halves(w, &job)) return false;
    } else {
        follow_indices(w, &job);
    }
    deliver(w, out, result);
    return true;
}

void scatter_tile(worker *w, span *spans) {
    const span *rows = &spans[first_pooled_axis(w)];
    const bool may_put = w->math->seldom_meet && rows->count == rows->window->count;
    if (!may_put || !scatter_in(w, spans, w->plan->operand[FP_RESULT].type)) scatter_in(w, spans, w->math->lanes);
}
