/* Reductions that load every tap. The count of taps is a constant in each loop, so their offsets stay in registers. */

#define SHORT_LINE 4 /* vectors; above this, restarting the loop for each line costs less than visiting it again */

/* `so_far`, combined with taps [first, taps). */
INLINE vec combine_taps(reducing r, vec so_far, const char *p, const ptrdiff_t *offsets, int first, int taps) {
    if ((taps - first) % 2) so_far = combine(r.op, r.lanes, so_far, load_tap(r, p + offsets[first++]));
    UNROLLED for (int j = first; j < taps; j += 2) {
        so_far = combine_two_more(r.op, r.lanes, so_far, load_tap(r, p + offsets[j]), load_tap(r, p + offsets[j + 1]));
    }
    return so_far;
}

INLINE vec divided(reducing r, double divisor, vec v) {
    return r.op == OP_SUM && is_float(r.lanes) && real_bits(FP_F64, divisor)
               ? v_div(r.lanes, v, v_real(r.lanes, divisor))
               : v;
}

/* One vector of results. With `halves`, each tap stands for two neighbours, and results are two elements apart. */
INLINE vec stencil_vector(reducing r, bool halves, int taps, const char *p, const ptrdiff_t *offsets, vec first_kept) {
    if (taps == 0) return neutral(r.op, r.lanes);
    if (!halves) return combine_taps(r, load_tap(r, p), p, offsets, 1, taps);
    vec sides[2];
    UNROLLED for (int side = 0; side < 2; side++) {
        const char *q = p + side * lanes_of(r.lanes) * size_of(r.source);
        const vec first = r.op == OP_SUM && taps > 1 ? v_and(load_tap(r, q), first_kept) : load_tap(r, q);
        sides[side] = combine_taps(r, first, q, offsets, 1, taps);
    }
    return combine_pairs(r.op, r.lanes, sides[0], sides[1]);
}

/* A sweep as three loops. The innermost goes `along` until its last vector, to which it may step back. */
typedef struct {
    char *dst;
    const char *src;
    loop outer, inner, along;
    ptrdiff_t last_src, last_dst;
    int taps;
    const ptrdiff_t *offsets;
    double divisor;
    bool lone_first;
} strokes;

INLINE void stencil_of(reducing r, bool halves, int taps, const strokes *given) {
    static const uint64_t even_lanes[3][8] = {
#define EIGHT(a, b) {a, b, a, b, a, b, a, b}
        EIGHT(0xffff0000ffff, 0xffff0000ffff), EIGHT(0xffffffff, 0xffffffff), EIGHT(UINT64_MAX, 0)
#undef EIGHT
    };
    strokes s = *given;
    ptrdiff_t offsets[STENCIL_TAPS];
    UNROLLED for (int j = 0; j < taps; j++) offsets[j] = s.offsets[j] - s.offsets[0];
    if (taps) s.src += s.offsets[0];
    const vec first_kept = s.lone_first ? v_load(even_lanes[size_of(r.lanes) / 4]) : v_splat(FP_U64, UINT64_MAX);
    const ptrdiff_t src_step = s.along.src, dst_step = s.along.dst, src_last = s.last_src, dst_last = s.last_dst;
    FOR_LINES (at, s) {
        const char *src = at.src;
        char *dst = at.dst, *const last = dst + dst_last;
        for (;;) {
            /* Hides the pointer's stride, or the compiler keeps a pointer per tap and spills them. */
            __asm__("" : "+r"(src));
            store_result(r, dst, divided(r, s.divisor, stencil_vector(r, halves, taps, src, offsets, first_kept)));
            src += src_step, dst += dst_step;
            if (!RARELY(dst > last)) continue;
            if (dst == last + dst_step) break;
            src = at.src + src_last, dst = last;
        }
    }
}

/* Lines of a few vectors are swept column by column, so that the innermost loop is the long one. */
INLINE void sweep_by(reducing r, bool halves, void (*loops)(const strokes *), const sweep *s) {
    const int lanes = lanes_of(r.lanes), size = size_of(r.lanes), src_size = size_of(r.source) * (halves ? 2 : 1);
    const int64_t last = most(s->run - lanes, 0);
    strokes all = {s->dst,          s->src,      s->outer, s->inner,   {0, lanes * src_size, VECTOR_BYTES, 0},
                   last * src_size, last * size, s->taps,  s->offsets, s->divisor,
                   s->lone_first};
    if (s->run > SHORT_LINE * lanes || s->inner.count * lanes <= s->run || s->inner.dst <= 0) {
        loops(&all);
        return;
    }
    const loop columns = {(s->run + lanes - 1) / lanes, all.along.src, all.along.dst, 0};
    all.along = s->inner, all.last_src = (s->inner.count - 1) * s->inner.src,
    all.last_dst = (s->inner.count - 1) * s->inner.dst;
    all.inner = columns, all.inner.count -= last % lanes != 0;
    loops(&all);
    if (last % lanes == 0) return;
    all.inner.count = 1, all.src += last * src_size, all.dst += last * size;
    loops(&all);
}

#define TAPS_CASE(halves, taps)                                                                                        \
    case taps: stencil_of(r, halves, taps, s); break

/* dst[i] = the taps src[offsets[j] + i] combined, for up to STENCIL_TAPS taps. dst may be a tap, if the run is a whole
 * number of vectors. */
INLINE void stencil(reducing r, const strokes *s) {
    switch (s->taps) {
        TAPS_CASE(false, 0);
        TAPS_CASE(false, 1);
        TAPS_CASE(false, 2);
        TAPS_CASE(false, 3);
        TAPS_CASE(false, 4);
        TAPS_CASE(false, 5);
        TAPS_CASE(false, 6);
        TAPS_CASE(false, 7);
        TAPS_CASE(false, 8);
        TAPS_CASE(false, 9);
    }
}

/* dst[i] = the taps src[offsets[j] + 2i] and src[offsets[j] + 2i + 1] combined, for 1 to HALVE_TAPS offsets. */
INLINE void halve(reducing r, const strokes *s) {
    switch (s->taps) {
        TAPS_CASE(true, 1);
        TAPS_CASE(true, 2);
        TAPS_CASE(true, 3);
        TAPS_CASE(true, 4);
    }
}

/* Combines EXTEND_TAPS more taps into dst. */
INLINE void extend(reducing r, const sweep *given) {
    const sweep s = *given;
    ptrdiff_t offsets[EXTEND_TAPS];
    UNROLLED for (int j = 0; j < EXTEND_TAPS; j++) offsets[j] = s.offsets[j] - s.offsets[0];
    const int lanes = lanes_of(r.lanes), size = size_of(r.lanes);
    const int64_t last = most(s.run - lanes, 0);
    FOR_LINES (at, s) {
        /* The last vector may overlap the one before, so it is read before that one is written. */
        const vec at_last = v_load(at.dst + last * size);
        FOR_VECTORS (i, s.run, lanes) {
            const char *src = at.src + s.offsets[0] + i * size_of(r.source);
            __asm__("" : "+r"(src));
            const vec before = enter(r.op, r.lanes, i == last ? at_last : v_load(at.dst + i * size));
            const vec more = combine_taps(r, load_tap(r, src), src, offsets, 1, EXTEND_TAPS - 1);
            const vec all = combine_two_more(r.op, r.lanes, more, before, load_tap(r, src + offsets[EXTEND_TAPS - 1]));
            store_result(r, at.dst + i * size, divided(r, s.divisor, all));
        }
    }
}
