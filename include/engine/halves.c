/* Adds half floats into their cells without a plane of wider ones, for values that seldom meet. */
#include "scatter.h"

/* The values that found their cell taken: that cell, and a pair of what it held and the value. */
typedef struct {
    char **cells;
    uint16_t *pairs;
    int64_t count;
} latecomers;

/* Checks the index of a plane's i-th value, which is outside the band. */
static void check_foreign(worker *w, const scatter_job *job, int64_t i, int64_t index) {
    const int64_t pixel = i / job->b.channels;
    const range allowed = job->allowed[(pixel >= job->pixels[0]) + (pixel >= job->pixels[0] + job->pixels[1])];
    if (index < allowed.first || index >= allowed.last) reject(w, &job->b, index);
}

/* Puts values into cells that are empty, and lists the others. */
INLINE void put_firsts_of(int index_size, bool one_channel, worker *w, const scatter_job *job, latecomers *late) {
    const uint64_t start = job->b.start, places = job->b.size, pixel_bytes = one_channel ? 2 : job->b.pixel_bytes;
    const int64_t count = values_in_band(job);
    for (int64_t plane = 0; plane < job->planes.count; plane++) {
        char *const data = job->b.data + plane * job->planes.src;
        const char *const indices = job->indices.data + plane * job->index_planes.src;
        const char *const values = job->values.data + plane * job->value_planes.src;
        for (int64_t i = 0; i < count;) {
            char *channel = data;
            do {
                const uint64_t place = read_signed(index_size, indices + i * index_size) - start;
                const uint32_t bits = read_bits(2, values + 2 * i);
                if (RARELY(place >= places)) {
                    check_foreign(w, job, i, (int64_t)(place + start));
                } else if (RARELY(read_bits(2, channel + place * pixel_bytes))) {
                    char *const cell = late->cells[late->count] = channel + place * pixel_bytes;
                    write_bits(4, late->pairs + 2 * late->count++, read_bits(2, cell) | bits << 16);
                } else {
                    write_bits(2, channel + place * pixel_bytes, bits == sign_bit(FP_F16) ? 0 : bits); /* 0 + -0 */
                }
            } while (i++, !one_channel && (channel += 2) != data + pixel_bytes);
        }
    }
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

/* The cells are cleared. */
void add_halves(worker *w, const scatter_job *job) {
    const int64_t total = values_in_band(job) * job->planes.count;
    latecomers late = {TAKE(w, char *, total), TAKE(w, uint16_t, 2 * total), 0};
    put_firsts(w, job, &late);
    if (late.count) add_latecomers(w, job->type, late);
}
