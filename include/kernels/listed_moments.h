/* Moments of windows that lie on no track: the same taps for each element of a run, or spans. */
#pragma once

#include "moments.h"

/* Never finishes its results. */
INLINE void moments_of_taps(format source, tap_kind kind, moment_lines l, listed_taps listed) {
    moment_lines earlier = l;
    earlier.src_plane = l.dst_plane;
    earlier.src_planes = l.dst_planes;
    const tap_kind earlier_kind = kind == WEIGHTED_TAPS ? WEIGHTED_TAPS : MOMENT_TAPS;
    assert(l.run % lanes_of(FP_F64) == 0 && l.dst_planes >= MOMENT_PLANES);
    for (int64_t i = 0; i < l.run; i += lanes_of(FP_F64)) {
        const char *const src = l.src + i * size_of(source);
        running_moments run = no_moments();
        if (listed.extends) take_in(FP_F64, earlier_kind, &earlier, &run, l.dst + 8 * i);
        for (int j = 0; j < listed.count; j++) take_in(source, kind, &l, &run, src + listed.offsets[j]);
        store_partial(kind, &l, l.dst + 8 * i, sums_so_far(&run));
    }
}

INLINE centred_sums sums_of_one(tap_kind kind, const moment_lines *l, const char *tap) {
    running_moments run = no_moments();
    take_in(FP_F64, kind, l, &run, tap);
    return run.recent;
}

/* A run of whole vectors of moments is merged into that of dst, which is laid out alike. */
INLINE void merge_run(tap_kind kind, moment_lines l) {
    assert(l.run % lanes_of(FP_F64) == 0 && l.src_plane == l.dst_plane);
    for (int64_t at = 0; at < 8 * l.run; at += VECTOR_BYTES) {
        const centred_sums both = joined(kind, sums_of_one(kind, &l, l.dst + at), sums_of_one(kind, &l, l.src + at));
        store_partial(kind, &l, l.dst + at, both);
    }
}

/* A run of moments without weights becomes finished results. */
INLINE void finish_run(moment_lines l) {
    finishing how = new_finishing(l.rule);
    FOR_VECTORS (i, l.run, lanes_of(FP_F64)) {
        const centred_sums sums = sums_of_one(MOMENT_TAPS, &l, l.src + 8 * i);
        store_moments(MOMENT_TAPS, &l, &how, l.dst + i * size_of(l.result), sums);
    }
    end_finishing(&l, &how);
}

/* Stores the sums of 0 to `taps` taps. */
INLINE void scan_moments(format source, tap_kind kind, const moment_lines *l, char *sums, const char *src,
                         int64_t place, int direction, int64_t taps) {
    const int64_t pitch = head_pitch(l);
    running_moments run = no_moments();
    store_head(kind, sums, pitch, run.recent);
    for (int64_t done = 1; done <= taps; done++) {
        take_in(source, kind, l, &run, src + place * l->src_step);
        store_head(kind, sums + done * head_vectors(kind) * pitch, pitch, sums_so_far(&run));
        place += direction;
    }
}

/* As in spans.h. `l.heads` has room for the heads and the tails of any block, and two more. */
INLINE void moments_of_spans(format source, tap_kind kind, moment_lines l, span_list spans) {
    finishing how = new_finishing(l.rule);
    const int64_t pitch = head_pitch(&l);
    const int64_t step = head_vectors(kind) * pitch;
    FOR_SPAN_BLOCKS (b, spans) {
        const int64_t heads = b.pivot - spans.starts[b.first];
        char *const tails = l.heads + (heads + 1) * step;
        FOR_VECTORS (i, l.run, lanes_of(FP_F64)) {
            const char *const src = l.src + i * size_of(source);
            scan_moments(source, kind, &l, l.heads, src, b.pivot - 1, -1, heads);
            scan_moments(source, kind, &l, tails, src, b.pivot, 1, spans.ends[b.last - 1] - b.pivot);
            for (int64_t o = b.first; o < b.last; o++) {
                const centred_sums head = load_head(kind, l.heads + (b.pivot - spans.starts[o]) * step, pitch);
                const centred_sums tail = load_head(kind, tails + (spans.ends[o] - b.pivot) * step, pitch);
                store_moments(kind, &l, &how, l.dst + o * l.dst_step + i * size_of(l.result), joined(kind, head, tail));
            }
        }
    }
    end_finishing(&l, &how);
}
