/* Windows of stride 1 along an outer axis, LADDER_RESULTS rows at once. The taps along each row of the source make a
 * rung, and neighbouring results share the rungs that they have in common. */

/* One vector of each result. `ends`, if given, masks the first and the last tap. */
INLINE void climb(reducing r, int kernel, int taps, const ladder_step *step, const vec *real_rows,
                  const char *const *tap, const vec *ends, vec *results) {
    vec rungs[MOST_RUNGS];
    UNROLLED for (int y = 0; y < LADDER_RESULTS + kernel - 1; y++) {
        rungs[y] = r.load(tap[0] + step->row[y]);
        if (taps > 1) {
            vec last = r.load(tap[2] + step->row[y]);
            if (ends) rungs[y] = r.keep(rungs[y], ends[0]), last = r.keep(last, ends[1]);
            rungs[y] = r.combine_two_more(r.load(tap[1] + step->row[y]), rungs[y], last);
        }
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

INLINE void ladder_of(reducing r, int kernel, int taps, const sweep *given, const ladder_route *route) {
    const sweep s = *given;
    const ladder_route to = *route;
    const ptrdiff_t middle = taps > 1 ? s.offsets[1] - s.offsets[0] : 0, last = s.offsets[taps - 1] - s.offsets[0];
    const vec divisor = divisor_of(r, &s);
    for (line plane = {s.src + s.offsets[0], s.dst, 0, s.outer.count}; plane.left; plane = next_line(plane, s.outer)) {
        for (const ladder_step *next = to.steps; next < to.steps + to.step_count; next++) {
            ladder_step step;
            vec real_rows[MOST_RUNGS];
            UNROLLED for (int y = 0; y < LADDER_RESULTS + kernel - 1; y++) step.row[y] = next->row[y],
                                                                           real_rows[y] =
                                                                               v_splat(FP_U32, next->real[y]);
            for (const stretch *part = to.stretches; part < to.stretches + to.stretch_count; part++) {
                const char *src = plane.src + part->src;
                char *dst = plane.dst + next->dst + part->dst, *const end = dst + part->bytes;
                const vec ends[] = {v_trailing(FP_U8, part->padding_before), v_leading(FP_U8, part->real_after)};
                const bool masked = taps > 1 && (r.op == OP_SUM || part->masked);
                do {
                    const char *tap[] = {src, src + middle, src + last};
                    /* Hides the pointers' strides, or the compiler keeps a pointer per load and spills them. */
                    __asm__("" : "+r"(tap[0]), "+r"(dst));
                    if (taps > 1) __asm__("" : "+r"(tap[1]), "+r"(tap[2]));
                    vec results[LADDER_RESULTS];
                    if (masked)
                        climb(r, kernel, taps, &step, real_rows, tap, ends, results);
                    else
                        climb(r, kernel, taps, &step, real_rows, tap, NULL, results);
                    UNROLLED for (int o = 0; o < LADDER_RESULTS; o++) {
                        if (taps == 1) prefetch(dst + o * to.dst_step, STORE_AHEAD);
                        r.store(dst + o * to.dst_step, divided(r, divisor, results[o]));
                    }
                    src += lanes_of(r.lanes) * size_of(r.source);
                } while ((dst += VECTOR_BYTES) != end);
            }
        }
    }
}

/* Runs the route on each line of the sweep's outer loop. There is one tap, or three if the kernel is 3. */
INLINE void ladder(reducing r, const sweep *s, const ladder_route *route) {
    if (s->taps == 3)
        ladder_of(r, 3, 3, s, route);
    else if (route->kernel == 3)
        ladder_of(r, 3, 1, s, route);
    else
        ladder_of(r, 5, 1, s, route);
}
