/* Quantiles and modes of groups. Once a group's rows are together, each column of those is selected in; or a vector
 * of columns is sorted by a network. */
#include "engine/cells.h"
#include "engine/method.h"
#include "engine/ranks.h"

/* The keys of the arranged rows. */
static box keys_in_place(worker *w, arranged_rows rows) {
    box keys = rows.flags.data ? marked_values(w, rows.values, rows.flags) : rows.values;
    turn_into_keys(w, keys);
    keys.type = signed_of(size_of(keys.type));
    return keys;
}

/* One group of one plane. */
typedef struct {
    char *keys, *results;
    int64_t rows, pixel;
    ptrdiff_t plane_step;
    fp_type type;
} group;

static void sort_columns(worker *w, group g) {
    ptrdiff_t *const offsets = TAKE(w, ptrdiff_t, g.rows);
    for (int64_t j = 0; j < g.rows; j++) offsets[j] = j * g.pixel * size_of(g.type);
    const sweep columns = one_line(g.results, g.keys, g.pixel, (int)g.rows, offsets);
    sort_sweep(w, &columns, g.plane_step, NULL, g.type);
    ran(w, ID_sort_direct);
}

INLINE void copy_column(int size, char *column, const char *first, int64_t rows, int64_t pixel) {
    for (int64_t j = 0; j < rows; j++) memcpy(column + j * size, first + j * pixel * size, size);
}

static void select_columns(worker *w, selection *how, group g) {
    const int size = size_of(g.type);
    const key_list column = {g.pixel > 1 ? take(w, g.rows * size + SLACK) : g.keys, g.rows, size};
    for (int64_t i = 0; i < g.pixel; i++) {
        if (g.pixel > 1) WITH_SIZE(size, copy_column, column.data, g.keys + i * size, g.rows, g.pixel);
        select_keys(w, how, column, valid_keys(w, column), g.results + i * size, g.plane_step);
    }
    ran(w, ID_select);
}

static bool pays_to_sort(const worker *w, const pass *p, group g) {
    if (g.pixel < p->lanes || g.rows < 1 || g.rows > min(NETWORK_TAPS, highest_bits(g.type))) return false;
    const double network = network_cost(p, (double)g.rows, (double)g.pixel);
    const double selecting = selecting_cost(w->plan, (double)g.rows);
    return tuned_cost(w->plan, ID_sort_direct, network) < tuned_cost(w->plan, ID_select, selecting);
}

box rank_groups(worker *w, slice *slices) {
    if (only_reducing(w)) {
        arrange_part(w, slices);
        return (box){0};
    }
    const int row = w->plan->row;
    const arranged_rows arranged = arrange_by_group(w, slices);
    const int64_t *const starts = arranged.starts;
    const box keys = keys_in_place(w, arranged);
    const box results = new_planes(w, dims_of(w, slices, OUTPUTS), keys.type, key_planes(&w->plan->wanted));
    const pass p = pass_over(w->plan, slices, w->plan->pooled, OP_MIN, keys.type);
    selection how = new_selection(w);
    FOR_PLANES (at, w, results) {
        const scratch_mark mark = w->scratch;
        group g = {.results = plane_at(w, results, at), .pixel = p.pixel, results.plane_step, keys.type};
        for (int64_t number = 0; number < slices[row].count; number++) {
            g.keys = plane_at(w, keys, at) + starts[number] * keys.dim[row].step;
            g.rows = starts[number + 1] - starts[number];
            if (pays_to_sort(w, &p, g))
                sort_columns(w, g);
            else
                select_columns(w, &how, g);
            g.results += results.dim[row].step;
            w->scratch = mark;
        }
    }
    return results;
}
