/* Elementwise kernels over boxes of any layout. */
#include "engine/boxes.h"

/* A run must fill a vector of bytes. Below this length it is also quicker to pack runs than to make a call for each. */
#define SHORTEST_RUN 64

static bool is_short(worker *w, box b) {
    int64_t run;
    run_of(w, b, 0, &run);
    return run < SHORTEST_RUN;
}

/* Scratch that can pass for a run of SHORTEST_RUN elements or more. */
static box new_run(worker *w, const dim *extents, format type) {
    box b = new_box(w, extents, type);
    if (volume(w, extents, 0) < SHORTEST_RUN) b.data = take(w, SHORTEST_RUN * size_of(type) + SLACK);
    return b;
}

/* A copy without gaps, filled up to SHORTEST_RUN. The filler repeats real elements, so it raises no flag of its own. */
static box packed(worker *w, box b) {
    const box copy = new_run(w, b.dim, b.type);
    const int size = size_of(b.type);
    copy_box(w, copy, b);
    for (int64_t filled = volume(w, b.dim, 0); filled < SHORTEST_RUN; filled *= 2)
        memcpy(copy.data + filled * size, copy.data, min(filled, SHORTEST_RUN - filled) * size);
    return copy;
}

/* Runs an elementwise kernel over boxes of one shape. Returns the kernel's flag. */
bool map_into(worker *w, map_kernel kernel, box out, operands given) {
    const box result = is_short(w, out) ? new_run(w, out.dim, out.type) : out;
    elements e = {.result = out.type, .settings = &given.settings, .number = given.number, .bits = given.bits};
    int64_t run;
    int outer = run_of(w, result, 0, &run);
    int inputs = 0;
    for (int i = 0; i < 3; i++) {
        if (!given.in[i].data) continue;
        if (is_short(w, given.in[i]))
            given.in[i] = packed(w, given.in[i]);
        else if (!out.in_place)
            report_copy(w, given.in[i]);
        outer = (int)max(outer, run_of(w, given.in[i], 0, &run));
        e.type[i] = given.in[i].type;
        inputs = i + 1;
    }
    const int64_t count = max(volume(w, out.dim, outer), SHORTEST_RUN);
    int64_t *at = origin(w);
    bool flag = false;
    do {
        for (int64_t done = 0; done < count; done += e.count) {
            e.count = count - done < 2 * LONGEST_STRETCH ? count - done : LONGEST_STRETCH;
            e.out = address(result, at, outer) + done * size_of(result.type);
            for (int i = 0; i < inputs; i++)
                e.in[i] = given.in[i].data ? address(given.in[i], at, outer) + done * size_of(e.type[i]) : NULL;
            flag |= kernel(&e);
            spend(w, e.count / 8);
        }
    } while (advance(at, out.dim, outer));
    if (result.data != out.data) copy_box(w, out, result);
    return flag;
}

/* The result of the kernel for that type, in new scratch. */
box mapped(worker *w, map_name name, fp_type type, operands given) {
    const box out = new_box(w, given.in[0].dim, type);
    map_into(w, w->kernels->maps[name][type], out, given);
    return out;
}

/* Writes the box's values in out's type, through a third type if no kernel goes straight there. */
void deliver(worker *w, box out, box b) {
    if (out.data == b.data) return;
    if (out.type == b.type) {
        copy_box(w, out, b);
        return;
    }
    if (!w->kernels->convert[b.type][out.type])
        b = converted(w, b, is_half(b.type) || is_half(out.type) ? FP_F32 : FP_I32);
    map_into(w, w->kernels->convert[b.type][out.type], out, (operands){.in = {b}});
}

box converted(worker *w, box b, format type) {
    if (b.type == type) return b;
    const box out = new_box(w, b.dim, type);
    deliver(w, out, b);
    return out;
}

/* A part of an operand in native byte order, and with booleans as the bytes 0 and 1. */
box fit_for_kernels(worker *w, box b, bool staged) {
    if (b.swapped || staged) b = gathered(w, b);
    return b.type == FP_BOOL ? converted(w, b, FP_U8) : b;
}

box input_box(worker *w, fp_input input, const slice *slices, side which) {
    const bool staged = input == w->plan->source && w->plan->staged;
    return fit_for_kernels(w, operand_box(w, input, slices, which), staged);
}

/* Writes the values, but `bits` where the flag is 0. They may be `out` itself. */
void fill_into(worker *w, box out, box values, box flags, uint64_t bits) {
    const map_kernel fill = w->kernels->maps[MAP_FILL][unsigned_of(size_of(out.type))];
    map_into(w, fill, out, (operands){.in = {values, flags}, .bits = bits});
}

/* The same in new scratch. */
box filled(worker *w, box values, box flags, uint64_t bits) {
    const box result = new_box(w, values.dim, values.type);
    fill_into(w, result, values, flags, bits);
    return result;
}

/* A byte for each element: 0 if it has that value, else 1. */
box flag_other_than(worker *w, box b, uint64_t bits) {
    const box flags = new_box(w, b.dim, FP_U8);
    const operands given = {.in = {b}, .settings.missing = {.has_nodata = true, .nodata = bits}};
    map_into(w, w->kernels->maps[MAP_FLAG_VALID][b.type], flags, given);
    return flags;
}

bool holds_value(worker *w, box b, uint64_t bits) {
    const scratch_mark mark = w->scratch;
    const bool found = memchr(flag_other_than(w, b, bits).data, 0, volume(w, b.dim, 0));
    w->scratch = mark;
    return found;
}

/* A byte for each element: 0 if all its bits are, else 1. */
box flag_nonzero(worker *w, box b) {
    b.type = unsigned_of(size_of(b.type));
    b.swapped = false;
    return flag_other_than(w, b, 0);
}
