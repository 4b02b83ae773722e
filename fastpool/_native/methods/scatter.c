/* Scatters one value at a time. */
#include "engine/bands.h"
#include "engine/method.h"

#define ZERO_AHEAD 2048  /* bytes cleared beyond an index that calls for it */
#define FETCH_AHEAD 4096 /* bytes beyond the cleared ones that are fetched, so that clearing them doesn't wait */

/* The bytes from which memset beats plain stores. On AMD's CPUs it may leave the lines outside L1. */
static int64_t long_clearing(void) {
#ifdef __x86_64__
    if (__builtin_cpu_is("intel")) return 2048;
#endif
    return 16384;
}

static void zero_until(worker *w, band *b, uint64_t end) {
    char *const first = b->data + b->zeroed * b->pixel_bytes;
    const int64_t bytes = (end - b->zeroed) * b->pixel_bytes;
    if (bytes >= w->vector_bytes && bytes < long_clearing())
        w->kernels->fill_rows(first, 1, 0, bytes, 0);
    else if (bytes)
        memset(first, 0, bytes);
    b->zeroed = end;
}

/* For a place past the cleared ones, so one comparison guards both the bounds and the clearing. */
static __attribute__((noinline)) uint64_t reach_place(worker *w, band *b, uint64_t place) {
    if (place >= (uint64_t)b->size) reject(w, b, (int64_t)(place + b->start));
    zero_until(w, b, min(b->size, place + 1 + ZERO_AHEAD / b->pixel_bytes));
    return b->zeroed;
}

typedef struct {
    worker *w;
    band *b;
} clearing;

static uint64_t reach_from_kernel(void *context, uint64_t place) {
    const clearing *const c = context;
    return reach_place(c->w, c->b, place);
}

/* Rows that only this band reads. An index into another band is a stray. */
static void scatter_own(worker *w, const scatter_job *job, band *b, int64_t plane, range own) {
    const int size = size_of(job->type);
    bool (*const kernel)(const scatter_run *) = w->kernels->regions->scatter[job->type][job->blocks.index_size == 8];
    const char *const values = job->values.data + plane * job->value_planes.src;
    const double places_per_value = b->spacing / (double)b->channels;
    const bool splits_pixels = job->blocks.axis > w->plan->row;
    scatter_run run = {.start = b->start,
                       .channels = b->channels,
                       .numbered = INT32_MAX / b->channels,
                       .channel_of = job->channel_of,
                       .reach = reach_from_kernel,
                       .context = &(clearing){w, b},
                       .group_bytes = min(GROUP_REACH, (int64_t)(INDEX_GROUP * size * b->spacing))};
    int64_t at[w->rank];
    block_walk walk = first_block(w, &job->blocks, indices_of_plane(job, plane), own, at);
    for (; walk.run.count; next_block(w, &job->blocks, &walk)) {
        spend(w, walk.run.count);
        /* Clearing keeps pace with the values, so that it is seldom an index that calls for it. */
        zero_until(w, b, min(b->size, b->zeroed + (int64_t)((double)walk.run.count * places_per_value)));
        run.indices = walk.run;
        run.values = values + walk.first * size;
        run.cells = b->data + (splits_pixels ? walk.first % b->channels * size : 0);
        run.cleared = b->zeroed;
        run.ahead = (uintptr_t)b->data + b->zeroed * b->pixel_bytes + FETCH_AHEAD;
        if (!kernel(&run)) fail(w, FP_STRAY_INDEX, 0);
    }
}

typedef struct {
    fp_type type; /* floats are added, and bits are put */
    int index_size;
} scattering;

/* Rows that a neighbouring band reads too. Between them they own the indices in `allowed`. */
INLINE void scatter_shared(scattering k, worker *w, band *b, const char *values, const char *indices, int64_t pixels,
                           range allowed) {
    const int size = size_of(k.type);
    const uint64_t start = b->start;
    const uint64_t places = b->size;
    const uint64_t pixel_bytes = b->pixel_bytes;
    const uint64_t count = pixels * b->channels;
    char *const cells = b->data;
    char elsewhere[ELSEWHERE] = {0};
    for (uint64_t i = 0, channel = 0, zeroed = b->zeroed; i < count; i++) {
        const int64_t index = read_signed(k.index_size, indices + i * k.index_size);
        if (RARELY(is_outside(allowed, index))) reject(w, b, index);
        const uint64_t mine = -(uint64_t)(index - start < places);
        const uint64_t place = (index - start) & mine;
        if (RARELY(place >= zeroed)) zeroed = reach_place(w, b, place);
        land(k.type, own_or_elsewhere(mine, cells, place * pixel_bytes + channel, elsewhere, i), values + i * size);
        channel = channel + size < pixel_bytes ? channel + size : 0;
    }
}

/* Whole planes that are already cleared. */
INLINE void scatter_cleared(scattering k, bool one_channel, worker *w, const scatter_job *job) {
    const int size = size_of(k.type);
    const int64_t channels = one_channel ? 1 : job->b.channels;
    const int64_t count = job->pixels[1] * channels;
    const int64_t planes = job->planes.count;
    const ptrdiff_t cell_step = job->planes.src;
    const ptrdiff_t value_step = job->value_planes.src;
    const ptrdiff_t index_step = job->index_planes.src;
    const uint64_t places = job->b.size;
    char *cells = job->b.data;
    const char *values = job->values.data;
    const char *indices = job->indices.data;
    for (int64_t plane = 0; plane < planes; plane++, cells += cell_step, values += value_step, indices += index_step) {
        _Pragma("GCC unroll 4") for (int64_t i = 0, c = 0; i < count; i++, c = c + 1 < channels ? c + 1 : 0) {
            const uint64_t place = read_signed(k.index_size, indices + i * k.index_size);
            if (RARELY(place >= places)) reject(w, &job->b, (int64_t)place);
            land(k.type, cells + (place * channels + (one_channel ? 0 : c)) * size, values + i * size);
        }
    }
}

INLINE void scatter_planes(scattering k, worker *w, const scatter_job *job) {
    if (is_cleared_plane(w, job)) {
        spend(w, job->planes.count * values_in_band(job));
        if (job->b.channels == 1)
            scatter_cleared(k, true, w, job);
        else
            scatter_cleared(k, false, w, job);
        return;
    }
    for (int64_t plane = 0; plane < job->planes.count; plane++) {
        band b = job->b;
        b.data += plane * job->planes.src;
        const char *const values = job->values.data + plane * job->value_planes.src;
        const char *const indices = indices_of_plane(job, plane);
        range rows = {0, 0};
        for (int part = 0; part < 3; part++) {
            rows = (range){rows.last, rows.last + job->pixels[part] * b.channels};
            if (rows.first == rows.last) continue;
            if (part == 1) {
                scatter_own(w, job, &b, plane, rows);
                continue;
            }
            scatter_shared(k, w, &b, values + rows.first * size_of(k.type), indices + rows.first * k.index_size,
                           job->pixels[part], job->allowed[part]);
            look_for_strays(w, &job->blocks, indices, rows);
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

static void fill(worker *w, const scatter_job *job) {
    ran(w, ID_scatter);
    switch (job->type) {
    case FP_F32: scatter_as(FP_F32, w, job); break;
    case FP_F64: scatter_as(FP_F64, w, job); break;
    case FP_U8: scatter_as(FP_U8, w, job); break;
    case FP_U16: scatter_as(FP_U16, w, job); break;
    case FP_U32: scatter_as(FP_U32, w, job); break;
    default: scatter_as(FP_U64, w, job);
    }
}

static bool fits(const pass *p) { return p->plan->backward && !p->plan->state.compensated; }

static box run(worker *w, const pass *p, box src, const destination *to) {
    return scatter_groups(w, open_scatter(w, p, src, *to->target, to->target->type), fill);
}

METHOD(scatter, INDEXED, .applies = fits);
