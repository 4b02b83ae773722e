/* Scatters one value at a time. */
#include "engine/bands.h"
#include "engine/method.h"

#define ZERO_AHEAD 2048  /* bytes cleared beyond an index that calls for it */
#define FETCH_AHEAD 4096 /* bytes beyond the cleared ones that are fetched, so that clearing them doesn't wait */
#define VALUES_AHEAD 256 /* fetched with their indices, which the hardware is too slow to do beside so many stores */
/* Indices that are loaded before their stores, behind which a cautious CPU would hold each load. */
#define LOADED_TOGETHER 4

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
    fp_type type; /* floats are added, and bits are put */
    int index_size;
} scattering;

/* `cell` and `same` are equal. Hiding that from the compiler saves it an instruction to share the address. */
INLINE void land_through(fp_type type, char *cell, const char *same, const char *value) {
    if (type == FP_F32) {
        float a, b;
        memcpy(&a, same, 4);
        memcpy(&b, value, 4);
        a += b;
        memcpy(cell, &a, 4);
    } else if (type == FP_F64) {
        write_bits(8, cell, float_bits(type, read_float(type, same) + read_float(type, value)));
    } else {
        memcpy(cell, value, size_of(type));
    }
}
INLINE void land(fp_type type, char *cell, const char *value) { land_through(type, cell, cell, value); }

/* How a value finds its channel. With whole groups in each pixel, one look at the table serves a group. */
typedef enum { ONE_CHANNEL, GROUPS_OF_CHANNELS, ANY_CHANNELS } pixel_kind;

/* Rows that only this band reads. An index into another band is a stray. */
INLINE void scatter_own(scattering k, pixel_kind kind, uint64_t start, worker *w, band *b, const char *values,
                        const char *indices, int64_t pixels) {
    const int size = size_of(k.type);
    const int64_t pixel_bytes = kind == ONE_CHANNEL ? size : b->pixel_bytes;
    const int64_t group_bytes = b->group_bytes;
#define FOLLOW(from, count)                                                                                            \
    do {                                                                                                               \
        uint64_t place[LOADED_TOGETHER];                                                                               \
        _Pragma("GCC unroll 8") for (int j = 0; j < count; j++) {                                                      \
            place[j] = read_signed(k.index_size, indices + (from + j) * k.index_size) - start;                         \
            if (RARELY(place[j] >= zeroed)) zeroed = reach_place(w, b, place[j]);                                      \
        }                                                                                                              \
        _Pragma("GCC unroll 8") for (int j = 0, n = from; j < count; j++, n++) {                                       \
            const ptrdiff_t at = place[j] * pixel_bytes + (kind == ANY_CHANNELS  ? channel[n]                          \
                                                           : kind == ONE_CHANNEL ? 0                                   \
                                                                                 : n * size);                          \
            land_through(k.type, first + at, same + at, values + n * size);                                            \
        }                                                                                                              \
    } while (0)
    for (int64_t batch; pixels; pixels -= batch) {
        /* Clearing keeps pace with the values, so that it is seldom an index that calls for it. */
        batch = min(pixels, b->batch);
        spend(w, batch * b->channels);
        zero_until(w, b, min(b->size, b->zeroed + b->batch_reach));
        uint64_t zeroed = b->zeroed;
        uintptr_t ahead = (uintptr_t)b->data + zeroed * pixel_bytes + FETCH_AHEAD;
        char *cells = b->data;
        for (int64_t left = batch * pixel_bytes / size; left > 0;
             left -= 2 * BATCH, cells += 2 * BATCH * size * (kind != ONE_CHANNEL)) {
            const int64_t *channel = b->channel_offsets;
            const int64_t count = min(left, 2 * BATCH);
            char *first = cells;
            const char *same = cells;
            __asm__("" : "+r"(same));
            for (const char *const end = values + count / GROUP * GROUP * size; values != end;
                 values += GROUP * size, indices += GROUP * k.index_size, channel += GROUP) {
                prefetch_lines((const char *)ahead, 0, GROUP_REACH);
                prefetch_lines(indices, VALUES_AHEAD * k.index_size, GROUP * k.index_size);
                prefetch_lines(values, VALUES_AHEAD * size, GROUP * size);
                ahead += group_bytes;
                if (kind == GROUPS_OF_CHANNELS) {
                    same = first = cells + *channel;
                    __asm__("" : "+r"(first), "+r"(same));
                }
                _Pragma("GCC unroll 16") for (int i = 0; i < GROUP; i += LOADED_TOGETHER) FOLLOW(i, LOADED_TOGETHER);
            }
            for (int i = 0; kind != GROUPS_OF_CHANNELS && i < count % GROUP;
                 i++, values += size, indices += k.index_size, channel++)
                FOLLOW(0, 1);
        }
    }
#undef FOLLOW
}

/* Each has a function to itself, or its loop's variables are spilled. */
typedef void own_scatter(worker *w, band *b, const char *values, const char *indices, int64_t pixels);
#define OWN_SCATTER(type, index_size)                                                                                  \
    static __attribute__((noinline)) void own_##type##_##index_size(worker *w, band *b, const char *values,            \
                                                                    const char *indices, int64_t pixels) {             \
        const scattering k = {FP_##type, index_size};                                                                  \
        if (b->channels == 1 && !b->start)                                                                             \
            scatter_own(k, ONE_CHANNEL, 0, w, b, values, indices, pixels);                                             \
        else if (b->channels == 1)                                                                                     \
            scatter_own(k, ONE_CHANNEL, b->start, w, b, values, indices, pixels);                                      \
        else if (b->channels % GROUP)                                                                                  \
            scatter_own(k, ANY_CHANNELS, b->start, w, b, values, indices, pixels);                                     \
        else if (b->start)                                                                                             \
            scatter_own(k, GROUPS_OF_CHANNELS, b->start, w, b, values, indices, pixels);                               \
        else                                                                                                           \
            scatter_own(k, GROUPS_OF_CHANNELS, 0, w, b, values, indices, pixels);                                      \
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
    if (is_cleared_plane(job)) {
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
        const char *values = job->values.data + plane * job->value_planes.src;
        const char *indices = job->indices.data + plane * job->index_planes.src;
        for (int part = 0; part < 3; part++) {
            const int64_t pixels = job->pixels[part];
            if (!pixels) continue;
            if (part != 1)
                scatter_shared(k, w, &b, values, indices, pixels, job->allowed[part]);
            else
                own_scatters[k.type][k.index_size == 8](w, &b, values, indices, pixels);
            values += pixels * b.channels * size_of(k.type);
            indices += pixels * b.channels * k.index_size;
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
