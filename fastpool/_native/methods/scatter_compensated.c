/* Adds into whole float64 planes in which very many values may meet. Each addition's error is kept, and added last. */
#include "engine/bands.h"
#include "engine/method.h"

static void fill(worker *w, const scatter_job *job) {
    const band *b = &job->b;
    const int64_t cells = b->size * b->channels;
    const int index_size = size_of(job->indices.type);
    double *errors = TAKE(w, double, cells);
    ran(w, ID_scatter_compensated);
    for (int64_t plane = 0; plane < job->planes.count; plane++) {
        char *sums = memset(b->data + plane * job->planes.src, 0, 8 * cells);
        memset(errors, 0, 8 * cells);
        for (int64_t i = 0; i < job->pixels[1] * b->channels; i++) {
            const int64_t index =
                read_signed(index_size, job->indices.data + plane * job->index_planes.src + i * index_size);
            if ((uint64_t)index >= (uint64_t)b->size) reject(w, b, index);
            spend(w, 1);
            const int64_t cell = index * b->channels + i % b->channels;
            double sum = read_float(FP_F64, sums + 8 * cell);
            const double value = read_float(FP_F64, job->values.data + plane * job->value_planes.src + 8 * i);
            add_compensated(&sum, &errors[cell], value);
            write_bits(8, sums + 8 * cell, float_bits(FP_F64, sum));
        }
        for (int64_t cell = 0; cell < cells; cell++)
            write_bits(8, sums + 8 * cell, float_bits(FP_F64, read_float(FP_F64, sums + 8 * cell) + errors[cell]));
    }
}

static bool fits(const pass *p) { return p->plan->state.compensated; }

static box run(worker *w, const pass *p, box src, const destination *to) {
    return scatter_groups(w, open_scatter(w, p, src, *to->target, to->target->type), fill);
}

METHOD(scatter_compensated, INDEXED, .applies = fits);
