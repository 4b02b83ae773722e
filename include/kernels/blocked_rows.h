/* Windows of stride 1 along an outer axis, BLOCKED_ROWS rows at once. The taps along each row of the source are
 * combined once, and neighbouring results share the rows that they have in common. */
#pragma once

#include "direct.h"

/* One vector of each result. */
INLINE void reduce_block(reducing r, int kernel, int taps, const row_block *step, const vec *real_rows,
                         const char *const *tap, vec *results) {
    vec rows[MAX_BLOCK_INPUTS];
    UNROLLED for (int y = 0; y < BLOCKED_ROWS + kernel - 1; y++) {
        rows[y] = r.load(tap[0] + step->row[y]);
        if (taps == 2) rows[y] = r.combine(rows[y], r.load(tap[2] + step->row[y]));
        if (taps == 3)
            rows[y] = r.combine_two_more(r.load(tap[1] + step->row[y]), rows[y], r.load(tap[2] + step->row[y]));
        /* The row that stands in for padding is in the window anyway, which only a sum minds. */
        if (r.op == OP_SUM && (y < kernel / 2 || y >= BLOCKED_ROWS + kernel / 2))
            rows[y] = v_and(rows[y], real_rows[y]);
        if (y < kernel - 1) continue;
        /* Pairs start at odd rows, so that the compiler finds them shared. */
        const int first = y - kernel + 1, pair = first | 1;
        results[first] = r.combine_two_more(rows[first % 2 ? y : first], rows[pair], rows[pair + 1]);
        if (kernel == 5) results[first] = r.combine_two_more(results[first], rows[pair + 2], rows[pair + 3]);
    }
}

INLINE void blocked_rows_of(reducing r, int kernel, int taps, sweep s, row_blocks to) {
    const ptrdiff_t middle = s.offsets[s.taps / 2] - s.offsets[0], last = s.offsets[s.taps - 1] - s.offsets[0];
    const epilogue e = epilogue_of(r, &s);
    s.src += s.offsets[0];
    for (line plane = first_line(&s); plane.left; plane = next_line(plane, s.outer)) {
        for (const row_block *next = to.steps; next < to.steps + to.step_count; next++) {
            row_block step;
            vec real_rows[MAX_BLOCK_INPUTS];
            UNROLLED for (int y = 0; y < BLOCKED_ROWS + kernel - 1; y++) {
                step.row[y] = next->row[y], real_rows[y] = v_splat(FP_U32, next->real[y]);
            }
            const line first = next_line(plane, (loop){.dst = next->dst, .divisors = next->divisors});
            for (line at = counted_from(first, s.inner.count); at.left; at = next_line(at, s.inner)) {
                FOR_VECTORS (i, s.run, lanes_of(r.acc)) {
                    const char *const src = at.src + i * size_of(r.source), *tap[] = {src, src + middle, src + last};
                    char *dst = at.dst + i * size_of(r.result);
                    /* Hides the pointers' strides, or the compiler keeps a pointer per load and spills them. */
                    __asm__("" : "+r"(tap[0]), "+r"(dst));
                    if (taps > 1) __asm__("" : "+r"(tap[1]), "+r"(tap[2]));
                    vec results[BLOCKED_ROWS];
                    reduce_block(r, kernel, taps, &step, real_rows, tap, results);
                    UNROLLED for (int o = 0; o < BLOCKED_ROWS; o++) {
                        prefetch(dst + o * to.dst_step, STORE_AHEAD);
                        r.finish(&e, dst + o * to.dst_step, results[o], at.divisors + o * to.divisor_step, i);
                    }
                }
            }
        }
    }
}

/* Takes each step on the sweep's inner lines, for each of its outer ones. There is one tap, or up to three if the
 * kernel is 3; an extreme takes the second of two twice. */
STEP void blocked_rows(reducing r, const sweep *s, const row_blocks *blocks) {
    assert(s->taps >= 1 && (blocks->kernel == 3 ? s->taps <= 3 : blocks->kernel == 5 && s->taps == 1));
    if (r.op == OP_SUM && s->taps == 2)
        blocked_rows_of(r, 3, 2, *s, *blocks);
    else if (s->taps > 1)
        blocked_rows_of(r, 3, 3, *s, *blocks);
    else if (blocks->kernel == 3)
        blocked_rows_of(r, 3, 1, *s, *blocks);
    else
        blocked_rows_of(r, 5, 1, *s, *blocks);
}
