/* Making boxes, and copies and elementwise kernels between them. */
#pragma once

#include "engine/worker.h"

#define SLACK 256    /* bytes behind every buffer of elements that kernels may overstep into */
#define HEADROOM 128 /* and in front of it, for padding that is loaded and then masked */

/* boxes.c */
dim *dims_of(worker *w, const slice *slices, side which);
/* Whether any window reaches the slices. If none does, no box of their inputs may be made. */
bool have_inputs(const worker *w, const slice *slices);
dim *copy_dims(worker *w, const dim *dims);
slice *copy_slices(worker *w, const slice *slices);
dim *with_extent(worker *w, const dim *dims, int axis, int64_t extent);
box part_along(worker *w, box b, int axis, int64_t first, int64_t count);
box without_repeats(worker *w, box b);
box repeated_to(worker *w, box b, const dim *extents);
int64_t volume(const worker *w, const dim *dims, int from_axis);
box new_box(worker *w, const dim *extents, format type);
box new_planes(worker *w, const dim *extents, format type, int64_t planes);
box new_pitched_planes(worker *w, const dim *extents, format type, int inner, int64_t pitch, int64_t planes);
box run_box(worker *w, char *data, format type, int64_t count);
box indices_of(box b, format type);
box window_of(worker *w, box inputs, const slice *slices, const int64_t *output);
int run_of(const worker *w, box b, int from_axis, int64_t *run);
int repeats_from(const worker *w, box b);
bool rows_of(const worker *w, box b, int row, loop *rows);

/* operands.c */
box operand_box(worker *w, int array, const slice *slices, side which);
/* The element of the data at that position within the pooled axes, and along the others where one of the slices'
 * outputs is. NULL in a constant border. */
const char *find_element(const worker *w, const slice *slices, const int64_t *output, int64_t position);
/* The bits of what that found, in native byte order. */
uint64_t read_element(const worker *w, const char *element);

INLINE box output_box(worker *w, const output_plan *o, const slice *slices) {
    return operand_box(w, o->array, slices, OUTPUTS);
}

/* copies.c */
void transpose_matrix(worker *w, format type, transposing m, bool roomy);
void report_copy(worker *w, box src);
void copy_box(worker *w, box dst, box src);
void fill_box(worker *w, box dst, uint64_t bits);
void fill_scratch(worker *w, box dst, uint64_t bits);
box gathered(worker *w, box b);
box contiguous(worker *w, box b, int from_axis);
box with_room(worker *w, box b, bool before, bool after);
box as_rows(worker *w, box b, int row, bool roomy, loop *rows);

/* maps.c */
typedef struct {
    box in[3]; /* absent ones have no data */
    double number;
    uint64_t bits;
    map_settings settings;
} operands;

bool map_into(worker *w, map_kernel kernel, box out, operands given);
box mapped(worker *w, map_name name, fp_type type, operands given);
box converted(worker *w, box b, format type);
void deliver(worker *w, box out, box b);
box fit_for_kernels(worker *w, box b, bool staged);
box input_box(worker *w, fp_input input, const slice *slices, side which);
void fill_into(worker *w, box out, box values, box flags, uint64_t bits);
box filled(worker *w, box values, box flags, uint64_t bits);
box flag_other_than(worker *w, box b, uint64_t bits);
bool holds_value(worker *w, box b, uint64_t bits);
box flag_nonzero(worker *w, box b);

INLINE box source_box(worker *w, const slice *slices) { return input_box(w, w->plan->source, slices, INPUTS); }

INLINE uint64_t swapped_bits(int size, uint64_t bits) { return __builtin_bswap64(bits) >> (64 - 8 * size); }

/* Steps `at` through a box's coordinates in row-major order. False once it has wrapped around. */
INLINE bool advance(int64_t *at, const dim *dims, int rank) {
    for (int a = rank - 1; a >= 0; a--) {
        at[a]++;
        if (at[a] < dims[a].extent) return true;
        at[a] = 0;
    }
    return false;
}
INLINE char *address(box b, const int64_t *at, int rank) {
    for (int a = rank - 1; a >= 0; a--) b.data += at[a] * b.dim[a].step;
    return b.data;
}
INLINE int64_t *origin(worker *w) { return memset(TAKE(w, int64_t, w->rank), 0, sizeof(int64_t) * w->rank); }
