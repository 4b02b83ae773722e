/* The part of an operand that a tile covers. Where padding holds taps, the plan pools a longer axis without padding,
 * and the tiles that reach past the real one are put together here. */
#include "engine/boxes.h"

/* So many places of the longer axis, which hold the real elements from `first` on, in steps of 1, -1 or 0. */
typedef struct {
    int64_t first, step, count;
} stretch;

/* After which the longer axis repeats; 0 if it doesn't. */
static int64_t cycle_of(border b) {
    return b.mode == FP_WRAP        ? b.length
           : b.mode == FP_SYMMETRIC ? 2 * b.length
           : b.mode == FP_REFLECT   ? max(2 * b.length - 2, 1)
                                    : 0;
}

/* Places count from the first real element. */
static stretch stretch_from(border b, int64_t place) {
    const int64_t cycle = cycle_of(b);
    if (cycle) place -= floor_div(place, cycle) * cycle;
    if (place < 0) return (stretch){0, 0, -place};
    if (place < b.length) return (stretch){place, 1, b.length - place};
    if (!cycle) return (stretch){b.length - 1, 0, INT64_MAX};
    return (stretch){cycle - place - (b.mode == FP_SYMMETRIC), -1, cycle - place};
}

/* Along these axes `src` starts at the first real element, and along the others it is as `dst`. */
static void copy_stretches(worker *w, box dst, box src, const slice *slices, uint64_t axes, uint64_t constant) {
    if (!axes) return copy_box(w, dst, src);
    const int a = first_of(axes);
    const border b = w->plan->axis[a].border;
    const int64_t extent = dst.dim[a].extent, cycle = cycle_of(b);
    dim *const to_dims = copy_dims(w, dst.dim), *const from_dims = copy_dims(w, src.dim);
    const scratch_mark mark = w->scratch;
    for (int64_t done = 0; done < extent; done += to_dims[a].extent, w->scratch = mark) {
        box to = dst, from = src;
        to.dim = to_dims, to.data += done * dst.dim[a].step;
        if (cycle && done >= cycle) { /* it doubles, so that wide padding takes few copies */
            to_dims[a].extent = min(done - done % cycle, extent - done);
            from = to, from.data = dst.data + done % cycle * dst.dim[a].step;
            copy_box(w, to, from);
            continue;
        }
        const stretch s = stretch_from(b, slices[a].low - b.before + done);
        to_dims[a].extent = min(s.count, extent - done);
        from_dims[a] = (dim){to_dims[a].extent, s.step * src.dim[a].step};
        from.dim = from_dims, from.data += s.first * src.dim[a].step;
        if (b.mode == FP_CONSTANT && !s.step)
            fill_box(w, to, constant);
        else
            copy_stretches(w, to, from, slices, axes ^ BIT(a), constant);
    }
}

/* A copy of an operand's tile that reaches into the borders of these axes. Masks leave a constant border valid. */
static box with_borders(worker *w, fp_slot slot, box real, const slice *slices, uint64_t axes) {
    box copy = new_box(w, real.dim, real.type);
    const uint64_t bits = slot == FP_FIRST ? w->plan->reduction.padding : slot == FP_SECOND;
    copy.swapped = real.swapped, ran(w, ID_border_copy);
    copy_stretches(w, copy, real, slices, axes,
                   real.swapped ? __builtin_bswap64(bits) >> (64 - 8 * size_of(real.type)) : bits);
    return copy;
}

/* In place, unless it reaches into a border. */
box operand_box(worker *w, fp_slot slot, const slice *slices, side which) {
    const operand *array = &w->plan->operand[slot];
    dim *dims = dims_of(w, slices, which);
    ptrdiff_t first = 0, last = 0;
    FOR_AXES (a, w) dims[a].step = w->plan->axis[a].step[slot];
    uint64_t outside = 0;
    FOR_EACH (a, which == INPUTS ? w->plan->bordered : 0) {
        const border b = w->plan->axis[a].border;
        outside |= slices[a].low < b.before || slices[a].high > b.before + b.length ? BIT(a) : 0;
    }
    FOR_AXES (a, w) {
        if (outside & BIT(a)) continue;
        first += (which == INPUTS ? slices[a].low - w->plan->axis[a].border.before : slices[a].first) * dims[a].step;
        last += (dims[a].extent - 1) * dims[a].step;
    }
    const box b = {.data = w->call->data[slot] + first,
                   .dim = dims,
                   .type = array->type,
                   .roomy = array->bytes && first + last + SLACK < array->bytes && !outside,
                   .headroom = array->bytes && first >= HEADROOM,
                   .swapped = array->swapped,
                   .in_place = true};
    return RARELY(outside) ? with_borders(w, slot, b, slices, outside) : b;
}
