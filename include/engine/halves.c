/* Adds half floats into their cells without a plane of wider ones, for values that are few beside the cells. */
#include "scatter.h"

/* A value and its cell. A cell that is marked holds the number, from 1, of the first value that reached it. */
typedef struct {
    const char *values; /* half floats to put, or float32 to sum */
    float *sums;        /* by that number */
    char **cells;
    char *elsewhere; /* stands in for the cells of other bands */
} half_lists;

/* For an index outside the band. */
INLINE char *stand_in(worker *w, const scatter_job *job, int64_t part, int64_t index, char *elsewhere) {
    if (index < job->allowed[part].first || index >= job->allowed[part].last) reject(w, &job->b, index);
    return memset(elsewhere, 0, 2);
}

/* One plane. Without `marks`, values are put as they are, and this returns whether any may have met another. */
INLINE bool visit_cells(bool marks, int index_size, bool one_channel, worker *w, const scatter_job *job, int64_t plane,
                        half_lists list) {
    char *const data = job->b.data + plane * job->planes.src;
    const char *const indices = job->indices.data + plane * job->index_planes.src;
    const uint64_t start = job->b.start, places = job->b.size, pixel_bytes = one_channel ? 2 : job->b.pixel_bytes;
    uint64_t met = 0;
    for (int64_t part = 0, i = 0; part < 3; part++) {
        for (const int64_t end = i + job->pixels[part] * job->b.channels; i < end;) {
            for (char *channel = data; channel != data + pixel_bytes; channel += 2, i++) {
                const uint64_t place = read_signed(index_size, indices + i * index_size) - start;
                char *const cell = RARELY(place >= places)
                                       ? stand_in(w, job, part, (int64_t)(place + start), list.elsewhere)
                                       : channel + place * pixel_bytes;
                const uint64_t held = read_bits(2, cell);
                if (marks) {
                    const uint64_t number = least((held - 1) & 0xffff, i);
                    write_bits(2, list.cells[i] = cell, number + 1);
                    list.sums[number] += ((const float *)list.values)[i];
                } else {
                    const uint64_t bits = read_bits(2, list.values + 2 * i);
                    write_bits(2, cell, bits == sign_bit(FP_F16) ? 0 : bits), met |= held; /* as 0 + -0 is 0 */
                }
            }
        }
    }
    return met;
}

INLINE bool visit_plane(bool marks, worker *w, const scatter_job *job, int64_t plane, half_lists list) {
    if (job->indices.type == FP_I64)
        return job->b.channels == 1 ? visit_cells(marks, 8, true, w, job, plane, list)
                                    : visit_cells(marks, 8, false, w, job, plane, list);
    return job->b.channels == 1 ? visit_cells(marks, 4, true, w, job, plane, list)
                                : visit_cells(marks, 4, false, w, job, plane, list);
}

static void clear_plane(const scatter_job *job, int64_t plane) {
    memset(job->b.data + plane * job->planes.src, 0, job->b.size * job->b.pixel_bytes);
}

static __attribute__((noinline)) bool put_halves(worker *w, const scatter_job *job) {
    char elsewhere[2];
    for (int64_t plane = 0; plane < job->planes.count; plane++) {
        if (!job->b.zeroed) clear_plane(job, plane);
        const half_lists list = {.values = job->values.data + plane * job->value_planes.src, .elsewhere = elsewhere};
        if (visit_plane(false, w, job, plane, list)) return false;
    }
    return true;
}

/* The sums go into the cells backwards, so that of the values that met, the first one's stays. */
static __attribute__((noinline)) void sum_halves(worker *w, const scatter_job *job, bool cleared) {
    const box values = dense(w, converted(w, job->values, FP_F32)), sums = new_box(w, values.dim, FP_F32);
    const int64_t total = volume(w, values.dim, 0), count = total / job->planes.count;
    char **const cells = TAKE(w, char *, total), elsewhere[2];
    memset(sums.data, 0, total * sizeof(float));
    for (int64_t plane = 0, i = 0; i < total; plane++, i += count) {
        if (!cleared) clear_plane(job, plane);
        visit_plane(true, w, job, plane,
                    (half_lists){values.data + 4 * i, (float *)sums.data + i, cells + i, elsewhere});
    }
    const char *const rounded = converted(w, sums, job->values.type).data;
    _Pragma("GCC unroll 4") for (int64_t i = total - 1; i >= 0; i--) memcpy(cells[i], rounded + 2 * i, 2);
}

void add_halves(worker *w, const scatter_job *job) {
    if (!w->math->apart)
        sum_halves(w, job, job->b.zeroed);
    else if (!put_halves(w, job))
        sum_halves(w, job, false);
}
