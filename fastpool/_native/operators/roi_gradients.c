/* The gradient of regions of interest. A tile owns some channels of a band of one image's rows. Channels lie last in
 * its scratch. It adds its regions in their order, in float64. */
#include "engine/operators.h"
#include "engine/regions.h"

/* Together these keep the additions in a row within the error bound of float64. */
#define STRIP_BINS 256 /* columns of bins that are taken at once */
#define ROW_CHAIN 512  /* additions to a pixel, before its row's sums are set aside */

enum { ROWS = 1, COLUMNS };

/* The sums of an image's pixels. Where many terms may meet, each is `recent` plus what was set aside `earlier`. */
typedef struct {
    box recent;
    int64_t first_row;  /* of the image. The functions below count rows from it. */
    int64_t *additions; /* for each row, a bound on those to any of its recent sums; NULL if they needn't be counted */
    bool *has_earlier;  /* for each row */
    double *earlier;
    int64_t row_length;
} pixel_sums;

/* Moves a row's recent sums to the earlier ones, and leaves the rounding errors of that in their place. */
static void set_row_aside(worker *w, const pixel_sums *sums, int64_t row) {
    double *restrict const recent = (double *)sums->recent.data + row * sums->row_length;
    double *restrict const earlier = sums->earlier + row * sums->row_length;
    if (!sums->has_earlier[row]) memset(earlier, 0, sums->row_length * sizeof(double));
    for (int64_t i = 0; i < sums->row_length; i++) {
        const double total = earlier[i] + recent[i];
        const double added = total - earlier[i];
        const double error = (earlier[i] - (total - added)) + (recent[i] - added);
        earlier[i] = total;
        recent[i] = error == error ? error : 0;
    }
    sums->has_earlier[row] = true;
    sums->additions[row] = 0;
    spend(w, sums->row_length / 2);
}

/* To be called before each of a row's pixels gets up to so many terms. */
INLINE void expect_terms(worker *w, const pixel_sums *sums, int64_t row, int64_t terms) {
    if (!sums->additions) return;
    if (RARELY(sums->additions[row] + terms > ROW_CHAIN)) set_row_aside(w, sums, row);
    sums->additions[row] += terms;
}

static box totals_of(const pixel_sums *sums) {
    for (int64_t row = 0; sums->additions && row < sums->recent.dim[ROWS].extent; row++) {
        if (!sums->has_earlier[row]) continue;
        for (int64_t i = row * sums->row_length; i < (row + 1) * sums->row_length; i++)
            ((double *)sums->recent.data)[i] += sums->earlier[i];
    }
    return sums->recent;
}

/* Up to so many of the region's bins from the first on, over the pixels that they read. */
static slice bins_of(const worker *w, fp_roi roi, const slice *slices, int axis, int64_t first, int64_t most) {
    const fp_window *v = slices[axis].window;
    slice s = {.window = v, .first = first, .count = min(most, v->length - first), .high = v->count};
    const range pixels = pixels_under(w, roi.side[axis - ROWS], &s);
    s.low = pixels.first;
    s.high = pixels.last;
    return s;
}

/* The part of a range of the image's rows that the tile owns. It is empty if its first isn't before its last. */
static range in_band(const pixel_sums *sums, range rows) {
    return (range){max(rows.first, sums->first_row), min(rows.last, sums->first_row + sums->recent.dim[ROWS].extent)};
}

/* Adds the gradient of a region's samples. Each row of bins is weighed back onto a line, and that line onto the rows of
 * pixels. */
static void add_samples(worker *w, const pixel_sums *to, box gradient, fp_roi roi, slice rows, slice columns) {
    const box sums = to->recent;
    const range owned = in_band(to, (range){rows.low, rows.high});
    rows.low = owned.first;
    rows.high = owned.last;
    const int64_t top = rows.low - to->first_row;
    bool *const ignored = take(w, max(rows.count, columns.count));
    const weighted_windows down = list_bins(w, roi.side[0], &rows, ignored);
    const weighted_windows across = list_bins(w, roi.side[1], &columns, ignored);
    const int64_t pixel = volume(w, sums.dim, COLUMNS + 1);
    const int64_t run = (columns.high - columns.low) * pixel;
    char *const line = take(w, 8 * run + SLACK);
    char *const corner = sums.data + top * sums.dim[ROWS].step + 8 * columns.low * pixel;
    void (*const kernel)(const weighing *) = w->kernels->regions->weigh_back;
    for (int64_t bin = 0; bin < rows.count; bin++) {
        const int64_t first = bin ? down.ends[bin - 1] : 0;
        int64_t taps = down.ends[bin] - first;
        if (!taps) continue;
        memset(line, 0, 8 * run + w->vector_bytes);
        kernel(&(weighing){line, gradient.data + bin * gradient.dim[ROWS].step, once, pixel, 8 * pixel, 8 * pixel,
                           across});
        for (int64_t tap = first; tap < first + taps; tap++) expect_terms(w, to, top + down.taps[tap].place, 1);
        kernel(&(weighing){corner, line, once, run, sums.dim[ROWS].step, 0, {down.taps + first, &taps, 1}});
        spend(w, (tap_count(across) * pixel + (taps + 1) * run) / 4);
    }
    ran(w, ID_weighted);
}

/* Some rows of the forward input, without gaps. No box unless the bins took maxima. */
typedef struct {
    box pixels;
    int64_t first;
} image_rows;

/* Each row of bins finds its maxima as groups do: every row of pixels gives each bin a streak. */
static void add_maxima(worker *w, const pixel_sums *to, box gradient, image_rows image, fp_roi roi, slice rows,
                       slice columns) {
    const box sums = to->recent;
    const int size = size_of(image.pixels.type);
    const int64_t pixel = volume(w, sums.dim, COLUMNS + 1);
    const int64_t width = sums.dim[COLUMNS].extent;
    const int64_t places = sums.dim[ROWS].extent * width;
    streak *const list = TAKE(w, streak, columns.count);
    grouping g = {.cell_step = round_up(pixel * size, pixel > 1 ? w->vector_bytes : 1),
                  .row_step = pixel * size,
                  .pixel = pixel,
                  .streaks = list};
    int64_t sharing = 0; /* the most bins that hold one column */
    int64_t oldest = 0;  /* the first that reaches the current one */
    for (int64_t bin = 0; bin < columns.count; bin++) {
        const range x = pooled_bin(w, roi.side[1], columns.first + bin, &columns);
        if (x.first >= x.last) continue;
        list[g.count++] = (streak){bin, (int32_t)x.first, (uint32_t)(x.last - x.first), false};
        while (list[oldest].first + (int64_t)list[oldest].count <= x.first) oldest++;
        sharing = max(sharing, g.count - oldest);
    }
    const int64_t bytes = columns.count * g.cell_step;
    g.cells = memset(take(w, bytes), 0, bytes);
    g.indices = take(w, bytes);
    for (int64_t bin = 0; bin < rows.count; bin++) {
        const range y = pooled_bin(w, roi.side[0], bin, &rows);
        const range owned = in_band(to, y);
        if (owned.first >= owned.last) continue;
        memset(g.indices, -1, bytes);
        for (int64_t row = y.first; row < y.last; row++) {
            g.src = image.pixels.data + (row - image.first) * image.pixels.dim[ROWS].step;
            g.first_index = row * width;
            if (row >= owned.first && row < owned.last) expect_terms(w, to, row - to->first_row, sharing);
            w->kernels->regions->contest_streaks[image.pixels.type](&g);
            spend(w, (columns.high - columns.low) * pixel / 4 + g.count);
        }
        for (const streak *s = list; s < list + g.count; s++) {
            const double *const values =
                (const double *)(gradient.data + bin * gradient.dim[ROWS].step) + s->group * pixel;
            const char *const winners = g.indices + s->group * g.cell_step;
            for (int64_t i = 0; i < pixel; i++) {
                const int64_t place = read_signed(size, winners + i * size) - to->first_row * width;
                if (place >= 0 && place < places) ((double *)sums.data)[place * pixel + i] += values[i];
            }
        }
    }
    ran(w, ID_streaks);
}

static bool reaches_band(const pixel_sums *sums, slice rows) {
    const range owned = in_band(sums, (range){rows.low, rows.high});
    return owned.first < owned.last;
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

/* For so many regions. Results narrower than float64 can bear any number of terms. */
static pixel_sums new_sums(worker *w, const slice *slices, box out, int64_t rois) {
    pixel_sums sums = {new_box(w, out.dim, FP_F64), slices[ROWS].first, .row_length = volume(w, out.dim, COLUMNS)};
    const int64_t count = volume(w, out.dim, 0);
    for (int64_t done = 0; done <= count; done += LONGEST_STRETCH) {
        memset(sums.recent.data + 8 * done, 0, 8 * min(count - done, LONGEST_STRETCH) + w->vector_bytes);
        spend(w, min(count, LONGEST_STRETCH) / 4);
    }
    const double bins = (double)slices[ROWS].window->length * (double)slices[COLUMNS].window->length;
    if (out.type != FP_F64 || (double)rois * bins <= ROW_CHAIN) return sums;

    const int64_t rows = out.dim[ROWS].extent;
    sums.additions = memset(TAKE(w, int64_t, rows), 0, rows * sizeof(int64_t));
    sums.has_earlier = memset(TAKE(w, bool, rows), 0, rows * sizeof(bool));
    sums.earlier = TAKE(w, double, count);
    return sums;
}

/* The tile's rows, and the others of the bins that reach into them. */
static image_rows rows_under_bins(worker *w, const pixel_sums *sums, const slice *slices, range rois) {
    range needed = {slices[ROWS].first, slices[ROWS].first + slices[ROWS].count};
    for (int64_t k = rois.first; k < rois.last && slices[ROWS].count < slices[ROWS].window->count; k++) {
        const slice rows = bins_of(w, roi_at(w, k), slices, ROWS, 0, INT64_MAX);
        if (rows.low >= needed.first && rows.high <= needed.last) continue;
        for (int64_t bin = 0; reaches_band(sums, rows) && bin < rows.count; bin++) {
            const range y = pooled_bin(w, roi_at(w, k).side[0], bin, &rows);
            const range owned = in_band(sums, y);
            if (owned.first < owned.last) needed = (range){min(needed.first, y.first), max(needed.last, y.last)};
            spend(w, 4);
        }
        spend(w, 4);
    }
    slice *const wider = copy_slices(w, slices);
    wider[ROWS].first = needed.first;
    wider[ROWS].count = needed.last - needed.first;
    return (image_rows){packed_as(w, operand_box(w, FP_DATA, wider, OUTPUTS), w->plan->state.acc), needed.first};
}

static void add_region(worker *w, const pixel_sums *sums, box gradient, image_rows image, fp_roi roi, slice rows,
                       const slice *slices) {
    const scratch_mark mark = w->scratch;
    for (int64_t first = 0; first < slices[COLUMNS].window->length; first += STRIP_BINS) {
        const slice columns = bins_of(w, roi, slices, COLUMNS, first, STRIP_BINS);
        if (image.pixels.data)
            add_maxima(w, sums, gradient, image, roi, rows, columns);
        else
            add_samples(w, sums, gradient, roi, rows, columns);
        gradient.data += columns.count * gradient.dim[COLUMNS].step;
        w->scratch = mark;
    }
}

/* In float64, for results like `out`. */
static box sum_regions(worker *w, const slice *slices, box out, bool are_shrunk) {
    const range rois = {first_in(w, slices->first), first_in(w, slices->first + 1)};
    const pixel_sums sums = new_sums(w, slices, out, rois.last - rois.first);
    const bool finds_maxima = w->plan->state.whole_pixels && rois.first < rois.last;
    const image_rows image = finds_maxima ? rows_under_bins(w, &sums, slices, rois) : (image_rows){0};
    slice *const own = copy_slices(w, slices);
    const scratch_mark mark = w->scratch;
    for (int64_t k = rois.first; k < rois.last; k++) {
        const fp_roi roi = roi_at(w, k);
        const slice rows = bins_of(w, roi, slices, ROWS, 0, INT64_MAX);
        spend(w, 4);
        if (!reaches_band(&sums, rows)) continue;
        own->low = (int64_t)roi.number;
        own->high = own->low + 1;
        box gradient = packed_as(w, operand_box(w, FP_GRADIENT, own, INPUTS), FP_F64);
        if (RARELY(are_shrunk)) gradient = shrunk_floats(w, gradient);
        add_region(w, &sums, gradient, image, roi, rows, slices);
        w->scratch = mark;
    }
    return totals_of(&sums);
}

static reduced compute(worker *w, slice *slices) {
    const box out = result_box(w, slices);
    deliver(w, out, converted(w, sum_regions(w, slices, out, false), out.type));
    return delivered;
}

static void redo(worker *w, const output_plan *o, slice *slices, box results) {
    (void)o;
    ran(w, ID_shrunk_sums);
    deliver_grown(w, results, sum_regions(w, slices, results, true), (operands){.number = 1});
}

static state choose_for_samples(output_plan *o, const call_facts *f) {
    if (o->type == FP_F64) o->redo = redo;
    return (state){VALUES, OP_SUM, FP_F64, .source = f->data, .reduce = compute};
}

/* The accumulator is that of the maxima, whose lanes hold indices too. */
static state choose_for_maxima(output_plan *o, const call_facts *f) {
    if (o->type == FP_F64) o->redo = redo;
    const fp_type acc = type_of_input(f, FP_DATA) == FP_F64 || f->plane >= 0x1p31 ? FP_F64 : FP_F32;
    return (state){VALUES, OP_MAX, acc, .source = f->data, .reduce = compute, .whole_pixels = true};
}

STATISTIC(roi_align_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_for_samples);
STATISTIC(roi_pool_gradient, .facts.backward = true, .source = FP_GRADIENT, .choose = choose_for_maxima);
