/* Long windows of neighbouring elements, by van Herk's method with vectors that run along the row.
 *
 * A lane's running result is that of the same lane in the vector before, and of the elements between the two. Those are
 * a window as long as a vector, which is built up by doubling in registers. */
#pragma once

#include "horizontal.h"
#include "van_herk.h"

#define HEADS_AHEAD 1024   /* bytes, by which the backward scan prefetches its results */
#define MOST_DOUBLINGS 5   /* for elements of two bytes */
#define COMMON_PIECE 16384 /* bytes that are summed before the sum is set aside */

typedef struct {
    vec passed[MOST_DOUBLINGS]; /* the last vector of windows of 1, 2, 4 and more elements */
    vec recent, earlier;        /* together, the running results */
} scanner;

INLINE int doublings_of(fp_type t) { return __builtin_ctz(lanes_of(t)); }

INLINE scanner start_scan(reducing r, vec so_far) {
    scanner s = {.recent = r.neutral(), .earlier = so_far};
    UNROLLED for (int level = 0; level < doublings_of(r.acc); level++) s.passed[level] = r.neutral();
    return s;
}

/* The running results that end at each element of the next vector, or if the scan goes `backward`, start there. */
INLINE vec scan_vector(reducing r, bool backward, scanner *s, vec v) {
    UNROLLED for (int level = 0; level < doublings_of(r.acc); level++) {
        const int bytes = size_of(r.acc) << level;
        const vec beside = backward ? v_shift_out(bytes, v, s->passed[level]) : v_shift_in(bytes, s->passed[level], v);
        s->passed[level] = v;
        v = r.combine(beside, v);
    }
    s->recent = r.combine(v, s->recent);
    return r.combine(s->earlier, s->recent);
}

INLINE void limit_chain(reducing r, scanner *s, int64_t done) {
    const bool is_due = done % (VAN_HERK_CHAIN * lanes_of(r.acc)) == 0;
    if (r.op == OP_SUM && is_float(r.acc) && RARELY(is_due && done)) set_aside(r.acc, &s->earlier, &s->recent);
}

/* The elements that all of a block's windows hold, combined, in every lane. */
INLINE vec common_part(reducing r, const char *p, int64_t count) {
    const int64_t bytes = count * size_of(r.acc);
    vec earlier = r.neutral();
    vec recent = r.neutral();
    for (int64_t done = 0; done < bytes; done += COMMON_PIECE) {
        if (r.op == OP_SUM && is_float(r.acc) && RARELY(done)) set_aside(r.acc, &earlier, &recent);
        recent = r.combine(recent, horizontal_window(r, p + done, min(bytes - done, COMMON_PIECE)));
    }
    vec v = r.combine(earlier, recent);
    UNROLLED for (int level = 0; level < doublings_of(r.acc); level++) {
        v = r.combine(v, v_shift_in(size_of(r.acc) << level, v, v));
    }
    return v;
}

/* The `count` windows from a line's `first` on: whole vectors of them, and fewer than their taps. Each is a head up to
 * the block's end, the common part, and a tail that starts at the first window's last tap. */
INLINE void scan_block(reducing r, const epilogue *e, line at, int64_t first, int64_t count, int64_t taps) {
    const int size = size_of(r.acc);
    const int lanes = lanes_of(r.acc);
    const char *const heads = at.src + first * size;
    const char *const tails = heads + (taps - 1) * size;
    char *const dst = at.dst + first * size;
    scanner s = start_scan(r, common_part(r, heads + count * size, taps - 1 - count));
    for (int64_t done = 0; done < count; done += lanes) {
        const int64_t i = count - lanes - done;
        limit_chain(r, &s, done);
        prefetch(dst + i * size, -HEADS_AHEAD);
        r.store(dst + i * size, scan_vector(r, true, &s, r.load(heads + i * size)));
    }
    s = start_scan(r, r.neutral());
    for (int64_t i = 0; i < count; i += lanes) {
        limit_chain(r, &s, i);
        prefetch(tails + i * size, STREAM_AHEAD);
        prefetch(dst + i * size, STREAM_AHEAD);
        const vec tail = scan_vector(r, false, &s, r.load(tails + i * size));
        r.finish(e, dst + i * size, r.combine(r.reload(dst + i * size), tail), at.divisors, first + i);
    }
}

/* dst[i] = src[i] to src[i + taps - 1] combined, for more taps than a vector has lanes. */
STEP void scan(reducing r, const sweep *given, int64_t taps) {
    const sweep s = *given;
    const epilogue e = epilogue_of(r, &s);
    const int lanes = lanes_of(r.acc);
    const int64_t run = max(s.run, lanes);
    const int64_t block = min(taps - 1, run) / lanes * lanes;
    assert(taps > lanes && size_of(r.source) == size_of(r.acc));
    FOR_LINES (at, s) {
        for (int64_t done = 0; done < run; done += block) {
            const int64_t count = min(block, round_up(run - done, lanes));
            scan_block(r, &e, at, min(done, run - count), count, taps);
        }
    }
}
