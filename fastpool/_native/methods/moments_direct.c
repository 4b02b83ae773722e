/* Variances with vectors that run behind the pooled axis: see kernels/moments.h. It serves any windows. */
#include "engine/method.h"
#include "engine/moments.h"

static box run(worker *w, const pass *p, box src, const destination *to) {
    const int axis = first_of(p->axes);
    int64_t run, target_run;
    int inner = run_of(w, src, axis + 1, &run);
    if (run < p->lanes && (inner > axis + 1 || !src.roomy)) {
        src = gathered(w, src);
        inner = run_of(w, src, axis + 1, &run);
    }
    const bool target_suits = to->target && run_of(w, *to->target, inner, &target_run) == inner;
    const box dst = moment_results(w, with_extent(w, src.dim, axis, p->slices[axis].count), to, target_suits);
    const dim *lines = with_extent(w, dst.dim, axis, 1);
    moment_lines l = lines_between(dst, src, axis, run, to->variance);
    int64_t *at = origin(w);
    do {
        l.src = address(src, at, inner);
        l.dst = address(dst, at, inner);
        run_slice(w, l, &p->slices[axis]);
    } while (advance(at, lines, inner));
    ran(w, ID_moments_direct);
    return dst;
}

METHOD(moments_direct, MOMENTS, .widens = true, .needs = flat_needs);
