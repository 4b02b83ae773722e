/* Adds half floats into their cells without a plane of wider ones, for values that seldom meet. */
#include "engine/bands.h"
#include "engine/method.h"

#define PUT_CELLS 1.5    /* take as long to clear and convert as a half float to be put */
#define MEETING_CELLS 50 /* and to be added */
#define PLANE_CELLS 32   /* and a plane to be started */

/* The values that found their cell taken: that cell, and a pair of what it held and the value. */
typedef struct {
    char **cells;
    uint16_t *pairs;
    int64_t count;
} latecomers;

/* Puts a value into its cell if that is empty, and else lists it. */
INLINE void put_first(char *cell, uint32_t bits, latecomers *late) {
    const uint32_t held = read_bits(2, cell);
    if (RARELY(held))
        late->cells[late->count] = cell, write_bits(4, late->pairs + 2 * late->count++, held | bits << 16);
    else
        write_bits(2, cell, bits == sign_bit(FP_F16) ? 0 : bits); /* as 0 + -0 is 0 */
}

/* In rows that are `shared`, another band's value goes elsewhere, as a 0. */
INLINE void put_rows(int index_size, bool one_channel, bool shared, worker *w, const scatter_job *job, int part,
                     int64_t plane, int64_t first, latecomers *late) {
    const uint64_t start = job->b.start, places = job->b.size, pixel_bytes = one_channel ? 2 : job->b.pixel_bytes;
    const range allowed = job->allowed[part];
    char *const data = job->b.data + plane * job->planes.src, elsewhere[ELSEWHERE] = {0};
    const char *const indices = job->indices.data + plane * job->index_planes.src;
    const char *const values = job->values.data + plane * job->value_planes.src;
    const int64_t end = first + job->pixels[part] * job->b.channels;
    uint64_t channel = 0;
    _Pragma("GCC unroll 4") for (int64_t i = first; i < end; i++) {
        const int64_t index = read_signed(index_size, indices + i * index_size);
        const uint64_t place = index - start, mine = shared ? -(uint64_t)(place < places) : UINT64_MAX;
        if (RARELY(shared ? is_outside(allowed, index) : place >= places)) reject(w, &job->b, index);
        char *const cell = own_or_elsewhere(mine, data, place * pixel_bytes + channel, elsewhere, i);
        put_first(cell, read_bits(2, values + 2 * i) & mine, late);
        if (!one_channel) channel = channel + 2 < pixel_bytes ? channel + 2 : 0;
    }
}

INLINE void put_firsts_of(int index_size, bool one_channel, worker *w, const scatter_job *job, latecomers *list) {
    latecomers late = *list;
    for (int64_t plane = 0; plane < job->planes.count; plane++) {
        if (job->pixels[0]) put_rows(index_size, one_channel, true, w, job, 0, plane, 0, &late);
        put_rows(index_size, one_channel, false, w, job, 1, plane, job->pixels[0] * job->b.channels, &late);
        const int64_t last_rows = (job->pixels[0] + job->pixels[1]) * job->b.channels;
        if (job->pixels[2]) put_rows(index_size, one_channel, true, w, job, 2, plane, last_rows, &late);
    }
    *list = late;
}

static __attribute__((noinline)) void put_firsts(worker *w, const scatter_job *job, latecomers *late) {
    const bool one_channel = job->b.channels == 1;
    if (job->indices.type == FP_I64)
        one_channel ? put_firsts_of(8, true, w, job, late) : put_firsts_of(8, false, w, job, late);
    else
        one_channel ? put_firsts_of(4, true, w, job, late) : put_firsts_of(4, false, w, job, late);
}

/* Each cell is marked with the number of its last latecomer, whose pair takes the sum and is stored last. */
static void add_latecomers(worker *w, fp_type type, latecomers late) {
    const box wide = converted(w, run_box(w, (char *)late.pairs, type, 2 * late.count), FP_F32);
    float *const pairs = (float *)wide.data;
    for (int64_t i = 0; i < late.count; i++) write_bits(2, late.cells[i], i);
    for (int64_t i = 0; i < late.count; i++) pairs[2 * read_bits(2, late.cells[i])] += pairs[2 * i + 1];
    const char *const rounded = converted(w, wide, type).data;
    for (int64_t i = 0; i < late.count; i++) memcpy(late.cells[i], rounded + 4 * i, 2);
}

/* The cells are cleared. Where no values meet, strays do no harm. */
static void fill(worker *w, const scatter_job *job) {
    ran(w, ID_scatter_half);
    const int64_t total = values_in_band(job) * job->planes.count;
    latecomers late = {TAKE(w, char *, total), TAKE(w, uint16_t, 2 * total), 0};
    spend(w, total), put_firsts(w, job, &late);
    if (!late.count) return;
    add_latecomers(w, job->type, late);
    for (int64_t plane = 0; plane < job->planes.count; plane++)
        look_for_strays(w, &job->blocks, indices_of_plane(job, plane), (range){0, values_in_band(job)});
}

static bool fits(const pass *p) {
    double values = p->pixel;
    FOR_EACH (a, p->axes) values *= (double)(p->slices[a].high - p->slices[a].low);
    return is_half(p->plan->source_type) && p->acc == FP_F32 && values <= NUMBERED;
}

/* The places that the windows reach, for each of their taps; 0 if that isn't known. */
static double unshared(const fp_window *v) {
    if (v->kind == FP_ADAPTIVE) return v->length / (double)(v->length + v->count - gcd(v->length, v->count));
    return v->kind == FP_REGULAR ? fmin(1, inputs_per_output(v) / gcd(v->stride, v->dilation) / max_taps(v)) : 0;
}

static bool pays(const pass *p) {
    double cells = 1, alone = 1, plane = (double)p->pixel;
    FOR_EACH (a, p->axes) {
        const fp_window *v = &p->plan->axis[a].forward;
        cells *= inputs_per_output(v), alone *= unshared(v), plane *= (double)v->length;
    }
    const double late = p->plan->state.meeting == 1 ? 0 : 1 - alone; /* about this share finds its cell taken */
    return plane >= PLANE_CELLS && cells >= PUT_CELLS + late * MEETING_CELLS;
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    return scatter_groups(w, open_scatter(w, p, src, *to->target, to->target->type), fill);
}

METHOD(scatter_half, INDEXED, .widens = true, .applies = fits, .fallback = &scatter_method, .pays = pays);
