/* The cells of a row that has too few others beside it to fill the lanes of `weighted`. A cell has its first and its
 * last input in part. Those between weigh alike, so vectors run along them, as in `horizontal`. */
#include "engine/method.h"

#define FEW_LINES 4

/* A cell's inputs between its ends, in bytes, and the shares of the ends. */
typedef struct {
    range *between;
    double *first_share, *last_share;
    range lengths;
} cell_list;

/* Each cell has at least two inputs. */
static cell_list list_cells(worker *w, const slice *s) {
    const shares unit = shares_of(s->window);
    cell_list cells = {TAKE(w, range, s->count), TAKE(w, double, s->count), TAKE(w, double, s->count), {0}};
    const range lengths = list_windows(s, sizeof(double), cells.between);
    cells.lengths = (range){lengths.first - 2 * sizeof(double), lengths.last - 2 * sizeof(double)};
    const int64_t advance = unit.cell % unit.input;
    int64_t taken = (int64_t)((__int128)s->first * unit.cell % unit.input); /* of an input, by the cell before */
    for (int64_t o = 0; o < s->count; o++) {
        cells.between[o].first += sizeof(double);
        cells.between[o].last -= sizeof(double);
        cells.first_share[o] = (double)(unit.input - taken);
        taken += taken + advance >= unit.input ? advance - unit.input : advance;
        cells.last_share[o] = (double)(taken ? taken : unit.input);
    }
    return cells;
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    (void)to;
    const slice *const row = last_slice(p);
    const cell_list cells = list_cells(w, row);
    const double whole_share = (double)shares_of(row->window).input;
    loop rows;
    src = as_rows(w, src, w->plan->row, true, &rows);
    const box results = new_box(w, with_extent(w, src.dim, w->plan->row, row->count), FP_F64);
    const scratch_mark mark = w->scratch;
    for (int64_t line = 0; line < rows.count; line++) {
        const char *const inputs = src.data + line * rows.src;
        const window_list between = {
            NULL, inputs, cells.between, row->count, row->count, cells.lengths.first, cells.lengths.last, 0};
        const double *const sums = (const double *)reduce_windows(w, p, between);
        double *const dst = (double *)results.data + line * row->count;
        for (int64_t o = 0; o < row->count; o++) {
            const double first = read_float(FP_F64, inputs + cells.between[o].first - sizeof(double));
            const double last = read_float(FP_F64, inputs + cells.between[o].last);
            dst[o] = cells.first_share[o] * first + whole_share * sums[o] + cells.last_share[o] * last;
        }
        w->scratch = mark;
    }
    ran(w, ID_weighted_row);
    return results;
}

/* The slice must hold its cells whole, which a piece may not. */
static bool fits(const pass *p) {
    const slice *const row = last_slice(p);
    const fp_window *const v = row->window;
    if (p->pixel > 1 || p->acc != FP_F64 || v->kind != FP_ADAPTIVE || v->length <= v->count) return false;
    slice whole = *row;
    aim(&whole, row->first, row->count);
    return whole.low == row->low && whole.high == row->high;
}

static bool pays(const pass *p) {
    double lines = 1;
    for (int a = 0; a < p->plan->row; a++) lines *= (double)p->slices[a].window->count;
    return lines < FEW_LINES || max_taps(last_window(p)) > DIRECT_PIECE;
}

METHOD(weighted_row, WEIGHTED, .along_row = true, .applies = fits, .fallback = &weighted_method, .pays = pays,
       .needs = horizontal_needs);
