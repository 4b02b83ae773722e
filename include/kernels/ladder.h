/* Windows of stride 1 along an outer axis, LADDER_RESULTS rows at once. The taps along each row of the source make a
 * rung, and neighbouring results share the rungs that they have in common. */

/* One vector of each result. */
INLINE void climb(reducing r, int kernel, int taps, const ladder_step *step, const vec *real_rows,
                  const char *const *tap, vec *results) {
    vec rungs[MOST_RUNGS];
    UNROLLED for (int y = 0; y < LADDER_RESULTS + kernel - 1; y++) {
        rungs[y] = r.load(tap[0] + step->row[y]);
        if (taps == 2) rungs[y] = r.combine(rungs[y], r.load(tap[2] + step->row[y]));
        if (taps == 3)
            rungs[y] = r.combine_two_more(r.load(tap[1] + step->row[y]), rungs[y], r.load(tap[2] + step->row[y]));
        /* The row that stands in for padding is in the window anyway, which only a sum minds. */
        if (r.op == OP_SUM && (y < kernel / 2 || y >= LADDER_RESULTS + kernel / 2))
            rungs[y] = v_and(rungs[y], real_rows[y]);
        if (y < kernel - 1) continue;
        /* Pairs start at odd rungs, so that the compiler finds them shared. */
        const int first = y - kernel + 1, pair = first | 1;
        results[first] = r.combine_two_more(rungs[first % 2 ? y : first], rungs[pair], rungs[pair + 1]);
        if (kernel == 5) results[first] = r.combine_two_more(results[first], rungs[pair + 2], rungs[pair + 3]);
    }
}

INLINE void ladder_of(reducing r, int kernel, int taps, sweep s, ladder_route to) {
    const ptrdiff_t middle = s.offsets[s.taps / 2] - s.offsets[0], last = s.offsets[s.taps - 1] - s.offsets[0];
    const vec divisor = divisor_of(r, &s);
    for (line plane = {s.src + s.offsets[0], s.dst, 0, s.outer.count}; plane.left; plane = next_line(plane, s.outer)) {
        for (const ladder_step *next = to.steps; next < to.steps + to.step_count; next++) {
            ladder_step step;
            vec real_rows[MOST_RUNGS];
            UNROLLED for (int y = 0; y < LADDER_RESULTS + kernel - 1; y++) {
                step.row[y] = next->row[y], real_rows[y] = v_splat(FP_U32, next->real[y]);
            }
            for (line at = {plane.src, plane.dst + next->dst, 0, s.inner.count}; at.left; at = next_line(at, s.inner)) {
                FOR_VECTORS (i, s.run, lanes_of(r.lanes)) {
                    const char *const src = at.src + i * size_of(r.source), *tap[] = {src, src + middle, src + last};
                    char *dst = at.dst + i * size_of(r.lanes);
                    /* Hides the pointers' strides, or the compiler keeps a pointer per load and spills them. */
                    __asm__("" : "+r"(tap[0]), "+r"(dst));
                    if (taps > 1) __asm__("" : "+r"(tap[1]), "+r"(tap[2]));
                    vec results[LADDER_RESULTS];
                    climb(r, kernel, taps, &step, real_rows, tap, results);
                    UNROLLED for (int o = 0; o < LADDER_RESULTS; o++) {
                        prefetch(dst + o * to.dst_step, STORE_AHEAD);
                        r.store(dst + o * to.dst_step, divided(r, divisor, results[o]));
                    }
                }
            }
        }
    }
}

/* Takes each step on the sweep's inner lines, for each of its outer ones. There is one tap, or up to three if the
 * kernel is 3; an extreme takes the second of two twice. */
INLINE void ladder(reducing r, const sweep *s, const ladder_route *route) {
    if (r.op == OP_SUM && s->taps == 2)
        ladder_of(r, 3, 2, *s, *route);
    else if (s->taps > 1)
        ladder_of(r, 3, 3, *s, *route);
    else if (route->kernel == 3)
        ladder_of(r, 3, 1, *s, *route);
    else
        ladder_of(r, 5, 1, *s, *route);
}
