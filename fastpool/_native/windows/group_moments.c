/* From the cells of a tile of groups to their moments, or to the results that those give. */
#include "engine/cells.h"
#include "engine/moments.h"

#define FINISHED_ELEMENTS 384 /* at a time, whose moments then stay in L1 */

box new_group_moments(worker *w, const slice *slices, const destination *to) {
    if (to->moments) return *to->moments;
    int64_t run;
    const bool target_suits = to->target && run_of(w, *to->target, 0, &run) == 0;
    return moment_results(w, dims_of(w, slices, OUTPUTS), to, target_suits);
}

void finish_group_moments(worker *w, box results, const destination *to, moment_writer *write, const void *job) {
    const int64_t pixel = pixel_of(w, results);
    const int64_t count = volume(w, results.dim, 0) / pixel;
    if (!to->target) {
        write(w, results, job, (range){0, count});
        return;
    }
    const int64_t at_once = min(count, ceil_div(FINISHED_ELEMENTS, pixel));
    const box moments = new_moments(w, run_box(w, NULL, FP_F64, at_once * pixel).dim);
    for (int64_t first = 0; first < count; first += at_once) {
        const range cells = {first, min(first + at_once, count)};
        write(w, moments, job, cells);
        finish_some(w, results, moments, (cells.last - first) * pixel, to->variance);
        results.data += at_once * pixel * size_of(results.type);
    }
}
