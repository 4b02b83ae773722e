/* Variances of long windows that hardly overlap. Each is read as a matrix with a vector to a line, and the moments of
 * its columns and of the taps left over are then merged. */
#include "engine/method.h"
#include "engine/moments.h"

#define LEAST_TAPS 96 /* that pay for the merging */

static void take_window(worker *w, const pass *p, moment_lines l, int64_t taps, char *columns) {
    const int64_t lines = taps / p->lanes;
    const int64_t rest = taps % p->lanes;
    const int64_t line = p->lanes * l.run;
    moment_lines down = l;
    down.src_step *= p->lanes;
    down.dst = columns;
    down.dst_plane = 2 * 8 * line;
    down.dst_planes = moment_planes(w);
    down.result = FP_F64;
    down.run = line;
    run_track(w, down, (track){0, 1, lines, 1, lines});

    down.src += lines * down.src_step;
    down.dst += 8 * line;
    down.run = rest * l.run;
    if (rest) run_track(w, down, (track){0, 1, 1, 1, 1});

    l.src = columns;
    l.src_step = 8 * l.run;
    l.src_plane = down.dst_plane;
    l.src_planes = down.dst_planes;
    l.source = FP_F64;
    run_track(w, l, (track){0, 1, p->lanes + rest, 1, p->lanes + rest});
}

static void visit(worker *w, const pass *p, moment_lines l, loop rows) {
    const slice *s = last_slice(p);
    char *const columns = take(w, moment_planes(w) * 2 * w->vector_bytes * l.run + SLACK);
    for (int64_t row = 0; row < rows.count; row++) {
        for (int64_t o = 0; o < s->count; o++) {
            const taps t = taps_of(s, s->first + o);
            moment_lines one = l;
            one.src += row * rows.src + (t.first - s->low) * l.src_step, one.dst += row * rows.dst + o * l.dst_step;
            take_window(w, p, one, t.count, columns);
        }
    }
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    return ran(w, ID_moments_along), reduce_rows(w, p, src, to, visit);
}

static bool fits(const pass *p) { return last_window(p)->dilation == 1; }

static bool pays(const pass *p) {
    const fp_window *v = last_window(p);
    return has_narrow_pixels(p) && max_taps(v) >= LEAST_TAPS && (2 * v->stride >= max_taps(v) || v->count <= 2);
}

METHOD(moments_along, MOMENTS, .along_row = true, .widens = true, .applies = fits, .pays = pays);
