/* Tiles that follow indices: the gradient of maxima, unpooling, and its gradient.
 *
 * The axes are those of whole planes, then the pooled ones in their logical order, then maybe channels. A scatter's
 * tile owns a band of rows of its planes, so it needs no atomics, and takes the values in row-major order, so the
 * result is the same for any bands. Every index is checked where it is used. */
#include "engine.h"

#define ZERO_AHEAD 2048   /* bytes cleared at a time, just before they are needed and still in L1 when they are */
#define FETCH_AHEAD 4096  /* bytes beyond those that are fetched meanwhile, so that clearing them doesn't wait */
#define BATCH 256         /* values between clearings */
#define GROUP 8           /* values between prefetches */
#define ROUTED_BYTES 2048 /* of values in one call of the route kernel */

static int first_pooled_axis(const worker *w) {
    int a = 0;
    while (!w->plan->axis[a].weight) a++;
    return a;
}

static box index_planes(worker *w, const span *spans, side which, int axis, loop *planes) {
    box b = input_box(w, FP_SECOND, spans, which);
    if (b.type == FP_U64) b.type = FP_I64; /* the upper half turns negative, and is as bad as before */
    return as_rows(w, b.type == FP_I32 ? b : converted(w, b, FP_I64), axis, false, planes);
}

/* One plane's band. Places count pixels from its start. */
typedef struct {
    char *data;
    int64_t start, size, plane, channels, pixel_bytes;
    uint64_t zeroed;
    int64_t batch, batch_reach; /* so many pixels of values reach about so many more of the result */
    int64_t group_bytes;        /* of the result, for each GROUP of values */
} band;

static _Noreturn void reject(worker *w, const band *b, int64_t index) {
    fail(w, (uint64_t)index < (uint64_t)b->plane ? FP_STRAY_INDEX : FP_BAD_INDEX, index);
}

/* With plain stores, which leave the lines in L1; memset's string instruction may not. */
static void zero_until(worker *w, band *b, uint64_t end) {
    char *const first = b->data + b->zeroed * b->pixel_bytes;
    const int64_t bytes = (end - b->zeroed) * b->pixel_bytes;
    if (bytes >= w->vector_bytes)
        w->kernels->fill_rows(first, 1, 0, bytes, 0);
    else if (bytes)
        memset(first, 0, bytes);
    b->zeroed = end;
}

/* For a place past the cleared ones, so one comparison guards both the bounds and the clearing. */
static __attribute__((noinline)) uint64_t reach_place(worker *w, band *b, uint64_t place) {
    if (place >= (uint64_t)b->size) reject(w, b, (int64_t)(place + b->start));
    zero_until(w, b, least(b->size, place + 1 + ZERO_AHEAD / b->pixel_bytes));
    return b->zeroed;
}

typedef struct {
    fp_type type; /* floats are added, and bits are put */
    int index_size;
} scattering;

INLINE void land(fp_type type, char *cell, const char *value) {
    if (type == FP_F32) {
        float a, b;
        memcpy(&a, cell, 4), memcpy(&b, value, 4), a += b, memcpy(cell, &a, 4);
    } else if (type == FP_F64) {
        write_bits(8, cell, real_bits(type, read_real(type, cell) + read_real(type, value)));
    } else {
        memcpy(cell, value, size_of(type));
    }
}

/* Rows that only this band reads. An index into another band is a stray. */
INLINE void scatter_own(scattering k, bool one_channel, worker *w, band *b, const char *values, const char *indices,
                        int64_t pixels) {
    const int size = size_of(k.type);
    const int64_t pixel_bytes = one_channel ? size : b->pixel_bytes, group_bytes = b->group_bytes,
                  cell_step = one_channel ? 0 : size;
    const uint64_t start = b->start;
#define FOLLOW(i)                                                                                                      \
    do {                                                                                                               \
        const uint64_t place = read_signed(k.index_size, indices + (i) * k.index_size) - start;                        \
        if (RARELY(place >= zeroed)) zeroed = reach_place(w, b, place);                                                \
        land(k.type, cells + place * pixel_bytes + (i) * cell_step, values + (i) * size);                              \
    } while (0)
    for (int64_t batch; pixels; pixels -= batch) {
        /* Clearing keeps pace with the values, so that it is seldom an index that calls for it. */
        batch = least(pixels, b->batch);
        zero_until(w, b, least(b->size, b->zeroed + b->batch_reach));
        uint64_t zeroed = b->zeroed;
        uintptr_t ahead = (uintptr_t)b->data + zeroed * pixel_bytes + FETCH_AHEAD;
        for (int64_t line = one_channel ? 1 : batch; line; line--) {
            char *cells = b->data;
            const char *const end = values + (one_channel ? batch : b->channels) * size;
            for (; end - values >= GROUP * size;
                 values += GROUP * size, indices += GROUP * k.index_size, cells += GROUP * cell_step) {
                prefetch((const void *)ahead, 0), prefetch((const void *)ahead, 64), ahead += group_bytes;
                _Pragma("GCC unroll 8") for (int i = 0; i < GROUP; i++) FOLLOW(i);
            }
            for (; values < end; values += size, indices += k.index_size, cells += cell_step) FOLLOW(0);
        }
    }
#undef FOLLOW
}

/* Each has a function to itself, or its loop's variables are spilled. */
typedef void own_scatter(worker *w, band *b, const char *values, const char *indices, int64_t pixels);
#define OWN_SCATTER(type, index_size)                                                                                  \
    static __attribute__((noinline)) void own_##type##_##index_size(worker *w, band *b, const char *values,            \
                                                                    const char *indices, int64_t pixels) {             \
        if (b->channels == 1)                                                                                          \
            scatter_own((scattering){FP_##type, index_size}, true, w, b, values, indices, pixels);                     \
        else                                                                                                           \
            scatter_own((scattering){FP_##type, index_size}, false, w, b, values, indices, pixels);                    \
    }
#define SCATTERED(F) F(U8) F(U16) F(U32) F(U64) F(F32) F(F64)
#define DEFINE_OWN(type) OWN_SCATTER(type, 4) OWN_SCATTER(type, 8)
#define LIST_OWN(type) [FP_##type] = {own_##type##_4, own_##type##_8},
SCATTERED(DEFINE_OWN)
static own_scatter *const own_scatters[FP_TYPES][2] = {SCATTERED(LIST_OWN)};

/* Rows that a neighbouring band reads too. Between them they own the indices in `allowed`. */
INLINE void scatter_shared(scattering k, worker *w, band *b, const char *values, const char *indices, int64_t pixels,
                           range allowed) {
    const int size = size_of(k.type);
    char elsewhere[8] = {0};
    for (; pixels; pixels--) {
        for (int64_t c = 0; c < b->channels; c++, values += size, indices += k.index_size) {
            const int64_t index = read_signed(k.index_size, indices);
            if (RARELY(index < allowed.first || index >= allowed.last)) reject(w, b, index);
            const uint64_t mine = -(uint64_t)((uint64_t)(index - b->start) < (uint64_t)b->size),
                           place = (index - b->start) & mine;
            if (RARELY(place >= b->zeroed)) reach_place(w, b, place);
            const uintptr_t cell = (uintptr_t)(b->data + place * b->pixel_bytes + c * size);
            land(k.type, (char *)((cell & mine) | ((uintptr_t)elsewhere & ~mine)), values);
        }
    }
}

/* A band's pixels of values: those shared with the band before, its own, and those shared with the one after. */
typedef struct {
    band b;
    box values, indices;
    loop value_planes, index_planes, planes;
    int64_t pixels[3];
    range allowed[3];
    const span *spans;
} scatter_job;

/* The taps of the forward windows, in the order of their indices. */
static void list_taps(worker *w, routing *r) {
    r->taps = 1;
    FOR_AXES (a, w) r->taps *= (int)w->plan->axis[a].forward.kernel;
    int64_t *deltas = TAKE(w, int64_t, r->taps);
    r->deltas = deltas, deltas[0] = 0;
    for (int a = w->plan->row, listed = 1; a >= 0; listed *= (int)w->plan->axis[a--].forward.kernel) {
        const fp_axis *axis = &w->plan->axis[a];
        for (int j = listed; j < listed * axis->forward.kernel; j++)
            deltas[j] = deltas[j - listed] + axis->forward.dilation * axis->weight;
    }
}

/* The band's own values, from its `done`-th pixel on. Those whose taps all lie in the band are routed. */
static void route_own(worker *w, scattering k, const scatter_job *job, band *b, const char *values, const char *indices,
                      int64_t done, int64_t pixels) {
    own_scatter *const one_by_one = own_scatters[k.type][k.index_size == 8];
    routing r = {.values = values,
                 .indices = indices,
                 .channels = b->channels,
                 .index_size = k.index_size,
                 .advance = w->plan->axis[w->plan->row].forward.stride};
    const scratch_mark mark = w->scratch;
    list_taps(w, &r);
    r.spare = take(w, 2 * (ROUTED_BYTES + b->pixel_bytes));
    r.ahead_step =
        (int)least(64, b->group_bytes * w->vector_bytes / size_of(k.type) / GROUP / ceil_div(r.taps, ROUTE_GROUP));
    const int64_t width = job->values.dim[w->plan->row].extent, last_start = b->size - 1 - r.deltas[r.taps - 1];
    for (int64_t end = done + pixels, row_end = done, place = 0; done < end;
         done += r.pixels, place += r.pixels * r.advance) {
        if (done == row_end) {
            place = -b->start, row_end = least(end, (done / width + 1) * width);
            for (int64_t a = w->plan->row, rest = done; a >= first_pooled_axis(w);
                 rest /= job->values.dim[a--].extent) {
                const fp_axis *axis = &w->plan->axis[a];
                place += ((job->spans[a].low + rest % job->values.dim[a].extent) * axis->forward.stride -
                          axis->forward.before) *
                         axis->weight;
            }
        }
        r.pixels = least(row_end - done, place < 0 ? ceil_div(-place, r.advance) : INT64_MAX);
        if (place < 0 || place > last_start) {
            one_by_one(w, b, r.values, r.indices, r.pixels);
        } else {
            r.pixels = least(r.pixels, least((last_start - place) / r.advance, ROUTED_BYTES / b->pixel_bytes) + 1);
            const uint64_t reach = place + (r.pixels - 1) * r.advance + r.deltas[r.taps - 1];
            if (reach >= b->zeroed) zero_until(w, b, reach + 1);
            r.cells = b->data + place * b->pixel_bytes, r.first_index = b->start + place;
            r.ahead = b->data + b->zeroed * b->pixel_bytes;
            if (!w->kernels->route[k.type](&r)) fail(w, FP_STRAY_INDEX, 0);
        }
        r.values += r.pixels * b->pixel_bytes, r.indices += r.pixels * b->channels * k.index_size;
    }
    w->scratch = mark;
}

INLINE void scatter_planes(scattering k, worker *w, const scatter_job *job) {
    for (int64_t plane = 0; plane < job->planes.count; plane++) {
        band b = job->b;
        b.data += plane * job->planes.src;
        const char *values = job->values.data + plane * job->value_planes.src,
                   *indices = job->indices.data + plane * job->index_planes.src;
        for (int part = 0; part < 3; part++) {
            const int64_t pixels = job->pixels[part];
            if (part != 1)
                scatter_shared(k, w, &b, values, indices, pixels, job->allowed[part]);
            else if (w->math->routes && b.pixel_bytes >= w->vector_bytes)
                route_own(w, k, job, &b, values, indices, job->pixels[0], pixels);
            else
                own_scatters[k.type][k.index_size == 8](w, &b, values, indices, pixels);
            values += pixels * b.channels * size_of(k.type), indices += pixels * b.channels * k.index_size;
        }
        if (b.zeroed < (uint64_t)b.size) zero_until(w, &b, b.size);
    }
}

INLINE void scatter_as(fp_type type, worker *w, const scatter_job *job) {
    if (job->indices.type == FP_I32)
        scatter_planes((scattering){type, 4}, w, job);
    else
        scatter_planes((scattering){type, 8}, w, job);
}

/* For whole float64 planes in which very many values may meet: each addition's error is kept, and added at the end. */
static void scatter_compensated(worker *w, const scatter_job *job) {
    const band *b = &job->b;
    const int64_t cells = b->size * b->channels;
    const int index_size = size_of(job->indices.type);
    double *errors = TAKE(w, double, cells);
    for (int64_t plane = 0; plane < job->planes.count; plane++) {
        char *sums = memset(b->data + plane * job->planes.src, 0, 8 * cells);
        memset(errors, 0, 8 * cells);
        for (int64_t i = 0; i < job->pixels[1] * b->channels; i++) {
            const int64_t index =
                read_signed(index_size, job->indices.data + plane * job->index_planes.src + i * index_size);
            if ((uint64_t)index >= (uint64_t)b->size) reject(w, b, index);
            const int64_t cell = index * b->channels + i % b->channels;
            const double old = read_real(FP_F64, sums + 8 * cell);
            const double value = read_real(FP_F64, job->values.data + plane * job->value_planes.src + 8 * i);
            const double sum = old + value, added = sum - old;
            if (isfinite(sum)) errors[cell] += (old - (sum - added)) + (value - added);
            write_bits(8, sums + 8 * cell, real_bits(FP_F64, sum));
        }
        for (int64_t cell = 0; cell < cells; cell++) land(FP_F64, sums + 8 * cell, (const char *)&errors[cell]);
    }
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

void scatter_tile(worker *w, span *spans) {
    const int axis = first_pooled_axis(w);
    const fp_type lanes = w->math->lanes;
    const int64_t weight = w->plan->axis[axis].weight;
    const box out = operand_box(w, FP_RESULT, spans, OUTPUTS);
    if (spans[axis].low >= spans[axis].high) {
        fill_box(w, out, 0);
        return;
    }
    scatter_job job = {.spans = spans};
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
    const int64_t band_bytes = job.b.size * job.b.pixel_bytes;
    if (band_bytes <= ZERO_AHEAD && job.planes.src == band_bytes) {
        memset(result.data, 0, job.planes.count * band_bytes);
        job.b.zeroed = job.b.size;
    }
    share_rows(&w->plan->axis[axis], &spans[axis], volume(w, job.values.dim, axis + 1) / channels, &job);
    switch (w->math->family == FP_SCATTER_ADD ? lanes : unsigned_of(size_of(lanes))) {
    case FP_F32: scatter_as(FP_F32, w, &job); break;
    case FP_F64:
        if (w->math->one_by_one)
            scatter_compensated(w, &job);
        else
            scatter_as(FP_F64, w, &job);
        break;
    case FP_U8: scatter_as(FP_U8, w, &job); break;
    case FP_U16: scatter_as(FP_U16, w, &job); break;
    case FP_U32: scatter_as(FP_U32, w, &job); break;
    default: scatter_as(FP_U64, w, &job);
    }
    deliver(w, out, result);
}

/* Backwards, so that of repeated indices the last one meets its place untaken. */
INLINE void gather_plane(int size, worker *w, char *dst, const char *src, box indices, const band *b, int64_t pixels,
                         uint8_t *taken) {
    const int index_size = size_of(indices.type);
    const int64_t channels = b->channels, plane = b->plane;
    memset(taken, 0, plane * channels);
    for (int64_t i = pixels * channels - 1, c = channels - 1; i >= 0; i--, c = (c ? c : channels) - 1) {
        const int64_t index =
            index_size == 4 ? read_signed(4, indices.data + 4 * i) : read_signed(8, indices.data + 8 * i);
        if (RARELY((uint64_t)index >= (uint64_t)plane)) fail(w, FP_BAD_INDEX, index);
        const int64_t place = index * channels + c;
        write_bits(size, dst + i * size, read_bits(size, src + place * size) & ((uint64_t)taken[place] - 1));
        taken[place] = 1;
    }
}

void gather_tile(worker *w, span *spans) {
    const int axis = first_pooled_axis(w);
    loop sources, index_loop, planes;
    const box src = as_rows(w, input_box(w, FP_FIRST, spans, INPUTS), axis, false, &sources);
    box indices = index_planes(w, spans, OUTPUTS, axis, &index_loop);
    const box out = operand_box(w, FP_RESULT, spans, OUTPUTS);
    box result = out;
    if (!rows_of(w, out, axis, &planes)) rows_of(w, result = new_box(w, out.dim, out.type), axis, &planes);
    const int64_t channels = volume(w, out.dim, w->plan->row + 1), pixels = volume(w, out.dim, axis) / channels;
    const band b = {.plane = volume(w, src.dim, axis) / channels, .channels = channels};
    uint8_t *taken = take(w, b.plane * channels);
    for (int64_t plane = 0; plane < planes.count; plane++, indices.data += index_loop.src) {
        char *dst = result.data + plane * planes.src;
        const char *from = src.data + plane * sources.src;
        switch (size_of(out.type)) {
        case 2: gather_plane(2, w, dst, from, indices, &b, pixels, taken); break;
        case 4: gather_plane(4, w, dst, from, indices, &b, pixels, taken); break;
        default: gather_plane(8, w, dst, from, indices, &b, pixels, taken);
        }
    }
    deliver(w, out, result);
}
