/* Room for the rows of a result: with margins, or for a kernel that oversteps them. */
#include "engine/sweeps.h"

/* Scratch in which each run, made of the axes from `inner` on, starts `pitch` bytes after the last. */
box new_pitched(worker *w, const dim *extents, format type, int inner, int64_t pitch, int64_t lead) {
    dim *dims = copy_dims(w, extents);
    int64_t bytes = size_of(type);
    for (int a = w->rank; a >= 0; a--) {
        if (a < w->rank) dims[a].step = bytes, bytes *= dims[a].extent;
        if (a == inner) bytes = pitch;
    }
    char *const room = take(w, HEADROOM + lead + bytes + SLACK);
    return (box){room + HEADROOM + lead, dims, .type = type, .roomy = true, .headroom = true};
}

static int64_t pixel_bytes(const worker *w, const dim *dims, format type) {
    return volume(w, dims, w->plan->row + 1) * size_of(type);
}

/* The gap between two rows is the trailing margin of one and the leading margin of the next. */
static int64_t gap_bytes(const worker *w, const dim *dims, format type, const destination *to) {
    return round_up(max(to->lead, to->trail) * pixel_bytes(w, dims, type), w->vector_bytes);
}

static int64_t row_pitch(const worker *w, const dim *dims, format type, const destination *to) {
    const int64_t bytes = dims[w->plan->row].extent * pixel_bytes(w, dims, type);
    return round_up(bytes, w->vector_bytes) + gap_bytes(w, dims, type, to);
}

/* Aligned rows with room for margins, which pad_rows fills once the rows are written. */
box new_rows(worker *w, const dim *extents, format type, const destination *to) {
    box b =
        new_pitched(w, extents, type, w->plan->row, row_pitch(w, extents, type, to), gap_bytes(w, extents, type, to));
    b.margins = true;
    return b;
}

/* Pads all but the first `pixels` of each row. */
void pad_rows(worker *w, box b, int64_t pixels, const destination *to) {
    const int64_t gap = gap_bytes(w, b.dim, b.type, to), pitch = row_pitch(w, b.dim, b.type, to);
    const int64_t used = pixels * pixel_bytes(w, b.dim, b.type);
    const uint64_t pattern = to->padding * (UINT64_MAX / all_bits(b.type));
    if (!gap) return;
    w->kernels->fill_rows(b.data - gap, 1, 0, gap, pattern);
    w->kernels->fill_rows(b.data + used, volume(w, b.dim, 0) / volume(w, b.dim, w->plan->row), pitch, pitch - used,
                          pattern);
}

/* The margins that a row's windows need. Long ones are built up in scratch even if they overhang nowhere. */
destination margins_for(const pass *p) {
    return (destination){.margins = p->row.lead || p->row.trail || p->row.taps > DIRECT_TAPS,
                         .lead = p->row.lead,
                         .trail = p->row.trail,
                         .padding = neutral_bits(p->op, p->acc)};
}

/* A result without gaps, from a kernel that oversteps each row by up to two vectors. The last few rows of a target go
 * through scratch. */
box overstepping_rows(worker *w, const dim *extents, fp_type type, const destination *to, row_writer *write,
                      const void *job) {
    int64_t run;
    const bool direct = to->target && to->target->type == (format)type && run_of(w, *to->target, 0, &run) == 0;
    const box result = direct ? *to->target : new_box(w, extents, type);
    const int64_t rows = volume(w, extents, 0) / volume(w, extents, w->plan->row),
                  row_bytes = volume(w, extents, w->plan->row) * size_of(type);
    const int64_t held = direct ? min(rows, ceil_div(2 * w->vector_bytes, row_bytes)) : 0, first = rows - held;
    write(w, job, result.data, (loop){first, 0, .dst = row_bytes}, 0);
    if (!held) return result;
    char *const last_rows = take(w, held * row_bytes + SLACK);
    write(w, job, last_rows, (loop){held, 0, .dst = row_bytes}, first);
    memcpy(result.data + first * row_bytes, last_rows, held * row_bytes);
    return result;
}
