/* The part of one of the call's arrays that a tile covers. Where padding holds taps, the plan pools a longer axis
 * without padding, and the tiles that reach past the real one are put together here. */
#include "engine/boxes.h"

/* So many places of the longer axis, which hold the real elements from `first` on, in steps of 1, -1 or 0. */
typedef struct {
    int64_t first, step, count;
} stretch;

/* The places after which the longer axis repeats; 0 if it doesn't. */
static int64_t cycle_of(border b) {
    switch (b.mode) {
    case FP_WRAP: return b.length;
    case FP_SYMMETRIC: return 2 * b.length;
    case FP_REFLECT: return max(2 * b.length - 2, 1);
    default: return 0;
    }
}

/* The stretch that starts at a place, counted from the first real element. */
static stretch stretch_from(border b, int64_t place) {
    const int64_t cycle = cycle_of(b);
    if (cycle) place -= floor_div(place, cycle) * cycle;
    if (place < 0) return (stretch){0, 0, -place};
    if (place < b.length) return (stretch){place, 1, b.length - place};
    if (!cycle) return (stretch){b.length - 1, 0, INT64_MAX};
    return (stretch){cycle - place - (b.mode == FP_SYMMETRIC), -1, cycle - place};
}

static bool is_constant(border b, stretch s) { return b.mode == FP_CONSTANT && !s.step; }

/* Along these axes `src` starts at the first real element, and along the others it is as `dst`. */
static void copy_stretches(worker *w, box dst, box src, const slice *slices, uint64_t axes, uint64_t constant) {
    if (!axes) {
        copy_box(w, dst, src);
        return;
    }
    const int a = first_of(axes);
    const border b = w->plan->axis[a].border;
    const int64_t extent = dst.dim[a].extent;
    const int64_t cycle = cycle_of(b);
    const int64_t gap = slices[a].gap;
    const int64_t run = gap ? slices[a].window->dilation : extent;
    dim *const to_dims = copy_dims(w, dst.dim);
    dim *const from_dims = copy_dims(w, src.dim);
    const scratch_mark mark = w->scratch;
    for (int64_t done = 0; done < extent; done += to_dims[a].extent) {
        box to = dst;
        to.dim = to_dims;
        to.data += done * dst.dim[a].step;
        if (cycle && done >= cycle && !gap) { /* What is done is doubled, so that wide padding takes few copies. */
            to_dims[a].extent = min(done - done % cycle, extent - done);
            box from = to;
            from.data = dst.data + done % cycle * dst.dim[a].step;
            copy_box(w, to, from);
        } else {
            const stretch s = stretch_from(b, slices[a].low - b.before + done + done / run * gap);
            to_dims[a].extent = min(s.count, min(run - done % run, extent - done));
            from_dims[a] = (dim){to_dims[a].extent, s.step * src.dim[a].step};
            box from = src;
            from.dim = from_dims;
            from.data += s.first * src.dim[a].step;
            if (is_constant(b, s))
                fill_box(w, to, constant);
            else
                copy_stretches(w, to, from, slices, axes ^ BIT(a), constant);
        }
        w->scratch = mark;
    }
}

/* What a constant border holds, in native byte order. The masks leave it valid, and it weighs 1. */
static uint64_t border_bits(const worker *w, int array) {
    const fp_type type = w->plan->operand[array].type;
    if (array == FP_WEIGHTS && is_float(type)) return highest_bits(type) >> 1 & highest_bits(type);
    return array == FP_DATA ? w->plan->operation->padding_value : array != FP_MASK;
}

/* A copy of an input's tile that reaches into the borders of these axes. */
static box with_borders(worker *w, int array, box real, const slice *slices, uint64_t axes) {
    box copy = new_box(w, real.dim, real.type);
    copy.swapped = real.swapped;
    const uint64_t bits = border_bits(w, array);
    copy_stretches(w, copy, real, slices, axes, real.swapped ? swapped_bits(size_of(real.type), bits) : bits);
    ran(w, ID_border_copy);
    return copy;
}

/* The axes along which the slices' inputs reach into a border. */
static uint64_t axes_in_borders(const worker *w, const slice *slices) {
    uint64_t axes = 0;
    FOR_EACH (a, w->plan->bordered) {
        const border b = w->plan->axis[a].border;
        if (slices[a].gap || slices[a].low < b.before || slices[a].high > b.before + b.length) axes |= BIT(a);
    }
    return axes;
}

/* In place, unless it reaches into a border. */
box operand_box(worker *w, int array, const slice *slices, side which) {
    const state_plan *const plan = w->plan;
    const operand *const whole = &plan->operand[array];
    const uint64_t in_borders = which == INPUTS ? axes_in_borders(w, slices) : 0;
    dim *const dims = dims_of(w, slices, which);
    ptrdiff_t first = 0; /* bytes to the first element, and from there to the last */
    ptrdiff_t last = 0;
    FOR_AXES (a, w) {
        dims[a].step = plan->axis[a].step[array];
        if (in_borders & BIT(a)) continue;
        const int64_t start = which == INPUTS ? slices[a].low - plan->axis[a].border.before : slices[a].first;
        first += start * dims[a].step;
        last += (dims[a].extent - 1) * dims[a].step;
    }
    const box b = {.data = w->call->data[array] + first,
                   .dim = dims,
                   .type = array == (int)plan->source ? plan->source_type : stored_type(whole->type),
                   .roomy = whole->bytes && first + last + SLACK < whole->bytes && !in_borders,
                   .headroom = whole->bytes && first >= HEADROOM,
                   .swapped = whole->swapped,
                   .in_place = true};
    return RARELY(in_borders) ? with_borders(w, array, b, slices, in_borders) : b;
}

const char *find_element(const worker *w, const slice *slices, const int64_t *output, int64_t position) {
    const char *element = w->call->data[FP_DATA];
    FOR_AXES (a, w) {
        const plan_axis *const axis = &w->plan->axis[a];
        int64_t place = slices[a].first + output[a];
        if (axis->weight) place = floor_div(position, axis->weight);
        if (axis->weight && place >= axis->window.length) place %= axis->window.length;
        if (RARELY(axis->border.mode)) {
            const stretch s = stretch_from(axis->border, place - axis->border.before);
            if (is_constant(axis->border, s)) return NULL;
            place = s.first;
        }
        element += place * axis->step[FP_DATA];
    }
    return element;
}

uint64_t read_element(const worker *w, const char *element) {
    if (!element) return border_bits(w, FP_DATA);
    const operand *const data = &w->plan->operand[FP_DATA];
    const uint64_t bits = read_bits(size_of(data->type), element);
    return data->swapped ? swapped_bits(size_of(data->type), bits) : bits;
}
