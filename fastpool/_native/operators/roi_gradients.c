/* The gradient of regions of interest. A tile owns some channels of one image, which lie last in its scratch,
 * and adds its regions in their order, in float64. */
#include "engine/operators.h"
#include "engine/regions.h"

enum { ROWS = 1, COLUMNS };

/* The region's bins, over the pixels that they read. */
static slice bins_of(const worker *w, fp_roi roi, const slice *slices, int axis) {
    const fp_window *v = slices[axis].window;
    slice s = {.window = v, .count = v->length, .high = v->count};
    const range pixels = pixels_under(w, roi.side[axis - ROWS], &s);
    s.low = pixels.first;
    s.high = pixels.last;
    return s;
}

/* Adds the gradient of a region's samples. Each row of bins is weighed back onto a line, and that line onto the rows of
 * pixels. */
static void add_samples(worker *w, box sums, box gradient, fp_roi roi, slice rows, slice columns) {
    bool *const ignored = take(w, max(rows.count, columns.count));
    const weighted_windows down = list_bins(w, roi.side[0], &rows, ignored);
    const weighted_windows across = list_bins(w, roi.side[1], &columns, ignored);
    const int64_t pixel = volume(w, sums.dim, COLUMNS + 1);
    const int64_t run = (columns.high - columns.low) * pixel;
    char *const line = take(w, 8 * run + SLACK);
    char *const corner = sums.data + rows.low * sums.dim[ROWS].step + 8 * columns.low * pixel;
    void (*const kernel)(const weighing *) = w->kernels->regions->weigh_back;
    for (int64_t bin = 0; bin < rows.count; bin++) {
        const int64_t first = bin ? down.ends[bin - 1] : 0;
        int64_t taps = down.ends[bin] - first;
        memset(line, 0, 8 * run + w->vector_bytes);
        kernel(&(weighing){line, gradient.data + bin * gradient.dim[ROWS].step, once, pixel, 8 * pixel, 8 * pixel,
                           across});
        kernel(&(weighing){corner, line, once, run, sums.dim[ROWS].step, 0, {down.taps + first, &taps, 1}});
        spend(w, (tap_count(across) * pixel + (taps + 1) * run) / 4);
    }
    ran(w, ID_weighted);
}

/* Each row of bins finds its maxima as groups do: every row of pixels gives each bin a streak. */
static void add_maxima(worker *w, box sums, box gradient, box image, fp_roi roi, slice rows, slice columns) {
    const int size = size_of(image.type);
    const int64_t pixel = volume(w, sums.dim, COLUMNS + 1);
    const int64_t width = sums.dim[COLUMNS].extent;
    streak *const list = TAKE(w, streak, columns.count);
    grouping g = {.cell_step = round_up(pixel * size, pixel > 1 ? w->vector_bytes : 1),
                  .row_step = pixel * size,
                  .pixel = pixel,
                  .streaks = list};
    for (int64_t bin = 0; bin < columns.count; bin++) {
        const range x = pooled_bin(w, roi.side[1], bin, &columns);
        if (x.first < x.last) list[g.count++] = (streak){bin, (int32_t)x.first, (uint32_t)(x.last - x.first), false};
    }
    const int64_t bytes = columns.count * g.cell_step;
    g.cells = memset(take(w, bytes), 0, bytes);
    g.indices = take(w, bytes);
    for (int64_t bin = 0; bin < rows.count; bin++) {
        const range y = pooled_bin(w, roi.side[0], bin, &rows);
        if (y.first >= y.last) continue;
        memset(g.indices, -1, bytes);
        for (int64_t row = y.first; row < y.last; row++) {
            g.src = image.data + row * image.dim[ROWS].step;
            g.first_index = row * width;
            w->kernels->regions->contest_streaks[image.type](&g);
            spend(w, (columns.high - columns.low) * pixel / 4 + g.count);
        }
        for (const streak *s = list; s < list + g.count; s++) {
            const double *const values = (const double *)gradient.data + (bin * columns.count + s->group) * pixel;
            const char *const winners = g.indices + s->group * g.cell_step;
            for (int64_t i = 0; i < pixel; i++)
                ((double *)sums.data)[read_signed(size, winners + i * size) * pixel + i] += values[i];
        }
    }
    ran(w, ID_streaks);
}

/* A copy in that type, without gaps, and with room behind. */
static box packed_as(worker *w, box b, fp_type type) { return converted(w, gathered(w, b), type); }

/* The first region of that image or a later one. */
static int64_t first_in(const worker *w, int64_t image) {
    int64_t first = 0;
    for (int64_t end = w->plan->axis->window.length; first < end;) {
        const int64_t middle = (first + end) / 2;
        if (roi_at(w, middle).image < (double)image)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static box new_sums(worker *w, const dim *extents) {
    const box sums = new_box(w, extents, FP_F64);
    const int64_t count = volume(w, extents, 0);
    for (int64_t done = 0; done <= count; done += LONGEST_STRETCH) {
        memset(sums.data + 8 * done, 0, 8 * min(count - done, LONGEST_STRETCH) + w->vector_bytes);
        spend(w, min(count, LONGEST_STRETCH) / 4);
    }
    return sums;
}

static reduced compute(worker *w, slice *slices) {
    const box out = result_box(w, slices);
    const box sums = new_sums(w, out.dim);
    const range rois = {first_in(w, slices->first), first_in(w, slices->first + 1)};
    const bool finds_maxima = w->plan->state.whole_pixels && rois.first < rois.last;
    const box image =
        finds_maxima ? packed_as(w, operand_box(w, FP_DATA, slices, OUTPUTS), w->plan->state.acc) : (box){0};
    slice *const own = copy_slices(w, slices);
    const scratch_mark mark = w->scratch;
    for (int64_t k = rois.first; k < rois.last; k++) {
        const fp_roi roi = roi_at(w, k);
        own->low = (int64_t)roi.number;
        own->high = own->low + 1;
        const box gradient = packed_as(w, operand_box(w, FP_GRADIENT, own, INPUTS), FP_F64);
        const slice rows = bins_of(w, roi, slices, ROWS);
        const slice columns = bins_of(w, roi, slices, COLUMNS);
        if (finds_maxima)
            add_maxima(w, sums, gradient, image, roi, rows, columns);
        else
            add_samples(w, sums, gradient, roi, rows, columns);
        w->scratch = mark;
    }
    deliver(w, out, converted(w, sums, out.type));
    return delivered;
}

static state choose_for_samples(output_plan *o, const call_facts *f) {
    (void)o;
    return (state){VALUES, OP_SUM, FP_F64, .source = f->data, .reduce = compute};
}

/* The accumulator is that of the maxima, whose lanes hold indices too. */
static state choose_for_maxima(output_plan *o, const call_facts *f) {
    (void)o;
    const fp_type acc = type_of_input(f, FP_DATA) == FP_F64 || f->plane >= 0x1p31 ? FP_F64 : FP_F32;
    return (state){VALUES, OP_MAX, acc, .source = f->data, .reduce = compute, .whole_pixels = true};
}

STATISTIC(roi_align_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_for_samples);
STATISTIC(roi_pool_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_for_maxima);
