/* Masks: `where`, that of a masked array, and counts or weights of 0. None is expanded beyond a tile. */
#include "engine/thresholds.h"
#include "engine/tile.h"

/* A byte for each of the slices' inputs: 0 if this mask leaves it out, else 1. */
static box kept_by(worker *w, fp_input mask, const slice *slices) {
    if (mask == FP_WEIGHTS) return contiguous(w, weight_flags(w, slices), 0);
    const box flags = flag_nonzero(w, operand_box(w, mask, slices, INPUTS));
    const int64_t count = volume(w, flags.dim, 0);
    if (mask == FP_MASK)
        for (int64_t i = 0; i < count; i++) flags.data[i] ^= 1;
    return flags;
}

/* The flags of all masks together, without gaps, and with one element along the axes where they are broadcast. */
static box compact_flags(worker *w, const slice *slices) {
    slice *const compact = copy_slices(w, slices);
    FOR_AXES (a, w) {
        if (!are_masks_broadcast(&w->plan->axis[a])) continue;
        compact[a].low = w->plan->axis[a].border.before;
        compact[a].high = compact[a].low + 1;
    }
    static const fp_input masks[] = {FP_WHERE, FP_MASK, FP_COUNTS, FP_WEIGHTS};
    box flags = {0};
    for (int i = 0; i < 4; i++) {
        if (!has_input(w->plan, masks[i])) continue;
        const box kept = kept_by(w, masks[i], compact);
        flags = flags.data ? filled(w, flags, kept, 0) : kept;
    }
    return flags;
}

/* A byte for each of the slices' inputs: 0 if a mask leaves it out, else 1. */
box mask_flags(worker *w, const slice *slices) {
    return repeated_to(w, compact_flags(w, slices), dims_of(w, slices, INPUTS));
}

/* From the first to the last place along an axis where some flag is set. */
static range flagged_along(const worker *w, box flags, int a) {
    const int64_t extent = flags.dim[a].extent;
    const int64_t step = flags.dim[a].step;
    const char *const end = flags.data + volume(w, flags.dim, 0);
    range found = {extent, 0};
    for (const char *line = flags.data; line < end; line += extent * step) {
        const char *const first = memchr(line, 1, found.first * step);
        if (first) found.first = (first - line) / step;

        const char *const known = line + found.last * step;
        const char *last = line + extent * step;
        while (last - known >= 8 && !read_bits(8, last - 8)) last -= 8;
        while (last > known && !last[-1]) last--;
        if (last > known) found.last = ceil_div(last - line, step);
    }
    return found;
}

/* Whether the tile's masks are few enough to be read ahead. */
static bool has_small_masks(const worker *w, const slice *slices) {
    double flags = 1;
    FOR_AXES (a, w)
        if (!are_masks_broadcast(&w->plan->axis[a])) flags *= (double)max(slices[a].high - slices[a].low, 0);
    return flags > 0 && flags * w->call_plan->parts <= budget_of(&w->plan->tuning).far;
}

/* The slices without the inputs at their ends that the masks leave out. If they leave out no others, as in a batch of
 * padded sequences, the worker is told to ignore them. */
slice *within_masks(worker *w, slice *slices) {
    if (!has_small_masks(w, slices)) return slices;
    slice *const narrowed = copy_slices(w, slices);
    const scratch_mark mark = w->scratch;
    const box flags = compact_flags(w, slices);
    int64_t held = volume(w, flags.dim, 0);
    int32_t kept = 0;
    for (int64_t i = 0; i < held; i++) kept += flags.data[i];

    if (!kept) {
        narrowed[w->plan->row].high = narrowed[w->plan->row].low;
    } else if (kept < held) {
        FOR_EACH (a, w->plan->pooled) {
            if (flags.dim[a].extent == 1) continue;
            const range found = flagged_along(w, flags, (int)a);
            confine(&narrowed[a], slices[a].low + found.first, slices[a].low + found.last);
            held = held / flags.dim[a].extent * (found.last - found.first);
        }
    }
    w->ignores_masks = !kept || kept == held;
    w->scratch = mark;
    return narrowed;
}
