/* Windows whose taps are listed, each with a weight. */
#pragma once

#include "combine.h"
#include "region_kernels.h"

#define WEIGHTED_CHAIN 64 /* taps that are summed before the sum is set aside */
#define STRIP 4           /* vectors that share each weight */

typedef struct {
    reduce_op op;
    fp_type source, acc;
} weigher;

INLINE vec weight_of(fp_type t, const weighted_tap *tap) {
    return v_splat(t, t == FP_F32 ? read_bits(4, &tap->narrow_weight) : read_bits(8, &tap->weight));
}

/* Window o, for `width` vectors that lie `apart`. With `scattered` ones, the next strip's are prefetched, and else
 * the next window's taps. */
INLINE void weigh_window(weigher k, int width, bool scattered, const weighing *g, int64_t o, char *dst, const char *src,
                         loop apart) {
    const weighted_tap *tap = g->windows.taps + (o ? g->windows.ends[o - 1] : 0);
    const weighted_tap *const end = g->windows.taps + g->windows.ends[o];
    const bool is_long = k.op == OP_SUM && end - tap > WEIGHTED_CHAIN;
    const ptrdiff_t ahead = scattered ? width * apart.src : (end - tap) * g->tap_step;
    vec v[STRIP], earlier[STRIP];
    UNROLLED for (int j = 0; j < width; j++) v[j] = earlier[j] = neutral(k.op, k.acc);
    do {
        for (const weighted_tap *stop = is_long ? tap + min(end - tap, WEIGHTED_CHAIN) : end; tap < stop; tap++) {
            const vec weight = weight_of(k.acc, tap);
            UNROLLED for (int j = 0; j < width; j++) {
                const char *const p = src + tap->place * g->tap_step + j * apart.src;
                const vec x = load_as(k.acc, k.source, p);
                if (scattered || (width > 1 && j * apart.src % FP_CACHE_LINE == 0)) prefetch(p, ahead);
                v[j] = k.op == OP_SUM ? v_mul_add(k.acc, x, weight, v[j])
                                      : combine(k.op, k.acc, v[j], v_mul(k.acc, x, weight));
            }
        }
        if (!RARELY(is_long)) break;
        UNROLLED for (int j = 0; j < width; j++) {
            set_aside(k.acc, &earlier[j], &v[j]);
            if (tap == end) v[j] = earlier[j];
        }
    } while (tap < end);
    UNROLLED for (int j = 0; j < width; j++) v_store(dst + o * g->window_step + j * apart.dst, v[j]);
}

/* The sum or the maximum of each window's weighted taps. A strip lies along a long run, and else across lines. */
STEP void weigh_windows(weigher k, const weighing *given) {
    const weighing g = *given;
    const int lanes = lanes_of(k.acc), size = size_of(k.acc), source_size = size_of(k.source);
    if (g.run >= STRIP * lanes) {
        const loop along = {STRIP, lanes * source_size, .dst = VECTOR_BYTES};
        for (int64_t line = 0; line < g.lines.count; line++)
            for (int64_t o = 0; o < g.windows.count; o++)
                FOR_VECTORS (i, g.run, STRIP * lanes)
                    weigh_window(k, STRIP, false, &g, o, g.dst + line * g.lines.dst + i * size,
                                 g.src + line * g.lines.src + i * source_size, along);
        return;
    }
    const bool few = g.lines.count < STRIP;
    FOR_VECTORS (line, g.lines.count, few ? 1 : STRIP) {
        FOR_VECTORS (i, g.run, lanes) {
            char *const dst = g.dst + line * g.lines.dst + i * size;
            const char *const src = g.src + line * g.lines.src + i * source_size;
            for (int64_t o = 0; o < g.windows.count; o++)
                few ? weigh_window(k, 1, false, &g, o, dst, src, g.lines)
                    : weigh_window(k, STRIP, true, &g, o, dst, src, g.lines);
        }
    }
}

/* The adjoint of a sum, on one line of float64: adds each window's run to those of its taps, which are then in `dst`.
 * Runs are read in whole vectors, and what lies behind them is stored again as it was. */
INLINE void weigh_back(weighing g) {
    const int64_t lanes = lanes_of(FP_F64), whole = g.run / lanes * VECTOR_BYTES;
    const weighted_tap *tap = g.windows.taps;
    for (int64_t o = 0; o < g.windows.count; o++) {
        const char *const src = g.src + o * g.window_step;
        for (; tap < g.windows.taps + g.windows.ends[o]; tap++) {
            char *const dst = g.dst + tap->place * g.tap_step;
            const vec weight = weight_of(FP_F64, tap);
            TWO_AT_A_TIME for (int64_t at = 0; at < whole; at += VECTOR_BYTES)
                v_store(dst + at, v_mul_add(FP_F64, v_load(src + at), weight, v_load(dst + at)));
            if (g.run % lanes == 0) continue;
            const vec rest = v_and(v_load(src + whole), v_leading(FP_F64, g.run % lanes));
            v_store(dst + whole, v_mul_add(FP_F64, rest, weight, v_load(dst + whole)));
        }
    }
}
