/* Masks: `where`, and that of a masked array. Neither is expanded beyond a tile. */
#include "engine/ops.h"

/* Whether the masks are the same all along the axis. */
static bool is_broadcast(const plan_axis *axis) {
    return !axis->step[FP_SECOND] && !axis->step[FP_THIRD] && axis->border.mode != FP_CONSTANT;
}

/* A byte for each element: 0 if all its bits are, else 1. */
box flag_nonzero(worker *w, box b) {
    const box flags = new_box(w, b.dim, FP_U8);
    b.type = unsigned_of(size_of(b.type)), b.swapped = false;
    map_into(w, w->kernels->maps[MAP_FLAG_VALID][b.type], flags,
             (operands){.in = {b}, .reduction = &(fp_reduction){.has_nodata = true}});
    return flags;
}

static box nonzero(worker *w, fp_slot slot, const slice *slices) {
    return flag_nonzero(w, operand_box(w, slot, slices, INPUTS));
}

/* Without gaps, and with one element along the axes where the masks are broadcast. */
static box compact_flags(worker *w, const slice *slices) {
    slice *own = memcpy(TAKE(w, slice, w->rank), slices, w->rank * sizeof(slice));
    FOR_AXES (a, w)
        if (is_broadcast(&w->plan->axis[a])) own[a].low = w->plan->axis[a].border.before, own[a].high = own[a].low + 1;
    if (!w->call->data[FP_THIRD]) return nonzero(w, FP_SECOND, own);
    const box flags = nonzero(w, FP_THIRD, own);
    for (int64_t i = 0, count = volume(w, flags.dim, 0); i < count; i++) flags.data[i] ^= 1;
    return w->call->data[FP_SECOND] ? filled(w, flags, nonzero(w, FP_SECOND, own), 0) : flags;
}

/* A byte for each of the slices' inputs: 0 if a mask leaves it out, else 1. */
box mask_flags(worker *w, const slice *slices) {
    box flags = compact_flags(w, slices);
    dim *dims = dims_of(w, slices, INPUTS);
    FOR_AXES (a, w) dims[a].step = flags.dim[a].extent > 1 ? flags.dim[a].step : 0;
    return flags.dim = dims, flags;
}

/* From the first to the last place along an axis where some flag is set. */
static range flagged_along(const worker *w, box flags, int a) {
    const int64_t extent = flags.dim[a].extent, inner = flags.dim[a].step;
    range found = {extent, 0};
    for (const char *line = flags.data, *end = line + volume(w, flags.dim, 0); line < end; line += extent * inner) {
        const char *first = memchr(line, 1, found.first * inner), *last = line + extent * inner;
        const char *const known = line + found.last * inner;
        while (last - known >= 8 && !read_bits(8, last - 8)) last -= 8;
        while (last > known && !last[-1]) last--;
        if (first) found.first = (first - line) / inner;
        if (last > known) found.last = ceil_div(last - line, inner);
    }
    return found;
}

/* The slices without the inputs at their ends that the masks leave out. If they leave out no others, as in a batch of
 * padded sequences, the worker is told to ignore them. */
slice *within_masks(worker *w, slice *slices) {
    double compact = 1;
    FOR_AXES (a, w) compact *= is_broadcast(&w->plan->axis[a]) ? 1 : (double)max(slices[a].high - slices[a].low, 0);
    w->ignores_masks = false;
    const pass_kind kind = w->numerics->kind;
    if (kind == ARGMAX || kind == SORTED || w->plan->reduction.tallied || w->plan->reduction.family == FP_AREA ||
        !compact || compact * w->plan->parts > budget_of(&w->plan->tuning).far)
        return slices;
    slice *const narrowed = memcpy(TAKE(w, slice, w->rank), slices, w->rank * sizeof(slice));
    const scratch_mark mark = w->scratch;
    const box flags = compact_flags(w, slices);
    int32_t set = 0;
    int64_t held = volume(w, flags.dim, 0);
    for (int64_t i = 0; i < held; i++) set += flags.data[i];
    if (!set) narrowed[w->plan->row].high = narrowed[w->plan->row].low;
    FOR_EACH (a, set && set < held ? w->plan->pooled : 0) {
        if (flags.dim[a].extent == 1) continue;
        const range found = flagged_along(w, flags, (int)a);
        confine(&narrowed[a], slices[a].low + found.first, slices[a].low + found.last);
        held = held / flags.dim[a].extent * (found.last - found.first);
    }
    w->ignores_masks = !set || set == held, w->scratch = mark;
    return narrowed;
}
