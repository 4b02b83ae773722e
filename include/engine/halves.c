/* Adds half floats into their cells without a plane of wider ones, for values that are few beside the cells. */
#include "scatter.h"

/* To sum the values that meet, their cell is marked with the number of the first, counted from 1 in its plane.
 * So a plane has fewer than 2 ** 16 values. */
typedef struct {
    const float *values;
    float *sums; /* by that number */
    char **cells;
} marking;

/* Checks the index of a plane's i-th value, which is outside the band. */
static void check_foreign(worker *w, const scatter_job *job, int64_t i, int64_t index) {
    const int64_t pixel = i / job->b.channels;
    const range allowed = job->allowed[(pixel >= job->pixels[0]) + (pixel >= job->pixels[0] + job->pixels[1])];
    if (index < allowed.first || index >= allowed.last) reject(w, &job->b, index);
}

/* Unless it `marks`, this puts values as they are, and gives up and returns false if some may have met. */
INLINE bool visit_cells(bool marks, int index_size, bool one_channel, worker *w, const scatter_job *job, marking m,
                        bool cleared, char *elsewhere) {
    const uint64_t start = job->b.start, places = job->b.size, pixel_bytes = one_channel ? 2 : job->b.pixel_bytes;
    const int64_t count = (job->pixels[0] + job->pixels[1] + job->pixels[2]) * job->b.channels;
    char *data = job->b.data;
    const char *indices = job->indices.data, *halves = job->values.data;
    for (int64_t planes = job->planes.count; planes; planes--) {
        uint64_t met = 0;
        if (!cleared) memset(data, 0, places * pixel_bytes);
        for (int64_t i = 0; i < count;) {
            for (uint64_t channel = 0; channel < pixel_bytes; channel += 2, i++) {
                const uint64_t place = read_signed(index_size, indices + i * index_size) - start;
                if (RARELY(place >= places))
                    check_foreign(w, job, i, (int64_t)(place + start)), memset(elsewhere, 0, 2);
                char *const cell = RARELY(place >= places) ? elsewhere : data + channel + place * pixel_bytes;
                const uint64_t held = read_bits(2, cell);
                if (marks) {
                    const uint64_t number = least((held - 1) & 0xffff, i); /* i if the cell is empty */
                    write_bits(2, m.cells[i] = cell, number + 1);
                    m.sums[number] += m.values[i];
                } else {
                    const uint64_t bits = read_bits(2, halves + 2 * i);
                    write_bits(2, cell, bits == sign_bit(FP_F16) ? 0 : bits), met |= held; /* as 0 + -0 is 0 */
                }
            }
        }
        if (met) return false;
        data += job->planes.src, indices += job->index_planes.src, halves += job->value_planes.src;
        if (marks) m.values += count, m.sums += count, m.cells += count;
    }
    return true;
}

INLINE bool visit_planes(bool marks, worker *w, const scatter_job *job, marking m, bool cleared) {
    char *const elsewhere = take(w, 2); /* stands in for the cells of other bands */
    if (job->indices.type == FP_I64)
        return job->b.channels == 1 ? visit_cells(marks, 8, true, w, job, m, cleared, elsewhere)
                                    : visit_cells(marks, 8, false, w, job, m, cleared, elsewhere);
    return job->b.channels == 1 ? visit_cells(marks, 4, true, w, job, m, cleared, elsewhere)
                                : visit_cells(marks, 4, false, w, job, m, cleared, elsewhere);
}

static __attribute__((noinline)) bool put_halves(worker *w, const scatter_job *job) {
    return visit_planes(false, w, job, (marking){0}, job->b.zeroed);
}

/* The sums go into the cells backwards, so that of the values that met, the first one's stays. */
static __attribute__((noinline)) void sum_halves(worker *w, const scatter_job *job, bool cleared) {
    const box values = dense(w, converted(w, job->values, FP_F32)), sums = new_box(w, values.dim, FP_F32);
    const int64_t total = volume(w, values.dim, 0);
    const marking m = {(const float *)values.data, memset(sums.data, 0, total * sizeof(float)), TAKE(w, char *, total)};
    visit_planes(true, w, job, m, cleared);
    const char *const rounded = converted(w, sums, job->values.type).data;
    _Pragma("GCC unroll 4") for (int64_t i = total - 1; i >= 0; i--) memcpy(m.cells[i], rounded + 2 * i, 2);
}

void add_halves(worker *w, const scatter_job *job) {
    if (!w->math->apart)
        sum_halves(w, job, job->b.zeroed);
    else if (!put_halves(w, job))
        sum_halves(w, job, false);
}
