/* Transposes squares whose sides have 16 bytes, one in each block of a few vectors. */
#pragma once

#include "common.h"

/* Zipping the first half of the vectors with the second rotates the bits of each element's place by one. */
INLINE void transpose_blocks(fp_type t, vec *v) {
    const int side = BLOCK_BYTES / size_of(t);
    UNROLLED for (int round = 1; round < side; round *= 2) {
        vec zipped[BLOCK_BYTES];
        UNROLLED for (int j = 0; j < side; j++) zipped[j] = v_zip_blocks(t, v[j / 2], v[(j + side) / 2], j % 2);
        UNROLLED for (int j = 0; j < side; j++) v[j] = zipped[j];
    }
}

/* A vector of rows at a time, each of which gives a block. */
INLINE void gather_blocks(fp_type t, transposing m) {
    const int size = size_of(t), side = BLOCK_BYTES / size;
    FOR_VECTORS (r, m.rows, lanes_of(t)) {
        FOR_VECTORS (c, m.columns, side) {
            const char *src = m.src + r * m.src_step + c * size;
            char *dst = m.dst + c * m.dst_step + r * size;
            vec v[BLOCK_BYTES];
            UNROLLED for (int j = 0; j < side; j++, src += m.src_step) {
                __asm__("" : "+r"(src)); /* or the compiler keeps a pointer per load */
                v[j] = v_load_blocks(src, side * m.src_step);
            }
            transpose_blocks(t, v);
            UNROLLED for (int j = 0; j < side; j++, dst += m.dst_step) {
                __asm__("" : "+r"(dst));
                if (j < m.columns) v_store(dst, v[j]);
            }
        }
    }
}

/* A vector of columns at a time, each of which gets a block. */
INLINE void scatter_blocks(fp_type t, transposing m) {
    const int size = size_of(t), side = BLOCK_BYTES / size;
    FOR_VECTORS (c, m.columns, lanes_of(t)) {
        FOR_VECTORS (r, m.rows, side) {
            const char *src = m.src + r * m.src_step + c * size;
            char *dst = m.dst + c * m.dst_step + r * size;
            vec v[BLOCK_BYTES];
            UNROLLED for (int j = 0; j < side; j++) v[j] = v_load(src), src += j + 1 < m.rows ? m.src_step : 0;
            transpose_blocks(t, v);
            UNROLLED for (int j = 0; j < side; j++, dst += m.dst_step) {
                __asm__("" : "+r"(dst));
                v_store_blocks(dst, side * m.dst_step, v[j]);
            }
        }
    }
}

INLINE void transpose(fp_type t, const transposing *m) {
    assert(max(m->rows, m->columns) >= lanes_of(t));
    if (m->rows >= lanes_of(t))
        gather_blocks(t, *m);
    else
        scatter_blocks(t, *m);
}
