/* Kernels that move the bytes of rows, blind to their type. */
#pragma once

#include "common.h"

#define SHUFFLES_AHEAD 512 /* bytes, by which shuffled results are prefetched */

/* Writes the repeating `pattern` over at least a vector's `bytes` of each row. */
static inline void fill_rows(char *dst, int64_t rows, ptrdiff_t step, int64_t bytes, uint64_t pattern) {
    assert(bytes >= VECTOR_BYTES);
    const vec v = v_splat(FP_U64, pattern);
    for (; rows; rows--, dst += step) {
        int64_t i = 0;
        for (; i < bytes - 2 * VECTOR_BYTES; i += 2 * VECTOR_BYTES)
            v_store(dst + i, v), v_store(dst + i + VECTOR_BYTES, v);
        if (i < bytes - VECTOR_BYTES) v_store(dst + i, v);
        v_store(dst + bytes - VECTOR_BYTES, v);
    }
}

#define FOR_ROWS(r) for (int64_t left_ = r.rows.count; left_; left_--, r.src += r.rows.src, r.dst += r.rows.dst)

INLINE void keep_even_pixels(fp_type pixel, restriding r) {
    FOR_ROWS (r) {
        for (int64_t i = 0; i < r.pixels * size_of(pixel); i += VECTOR_BYTES)
            v_store(r.dst + i, v_in_order(v_evens(pixel, v_load(r.src + 2 * i), v_load(r.src + 2 * i + VECTOR_BYTES))));
    }
}

/* As many pixels at a time as one shuffle reaches. */
static void shuffle_pixels(restriding r, int64_t at_once) {
    uint8_t choice[16];
    memset(choice, 0x80, sizeof choice);
    for (int64_t pixel = 0; pixel < at_once; pixel++)
        for (int64_t byte = 0; byte < r.pixel_bytes; byte++)
            choice[pixel * r.dst_stride * r.pixel_bytes + byte] =
                (uint8_t)(pixel * r.src_stride * r.pixel_bytes + byte);
    const ptrdiff_t src_step = at_once * r.src_stride * r.pixel_bytes,
                    dst_step = at_once * r.dst_stride * r.pixel_bytes;
    const int64_t steps = (r.pixels + at_once - 1) / at_once;
    FOR_ROWS (r) {
        const char *src = r.src;
        char *dst = r.dst;
        for (int64_t left = steps / 4; left; left--, src += 4 * src_step, dst += 4 * dst_step) {
            __asm__("" : "+r"(src), "+r"(dst)); /* or the compiler steps both pointers for each shuffle */
            prefetch(dst, SHUFFLES_AHEAD);
            UNROLLED for (int i = 0; i < 4; i++) shuffle_16_bytes(dst + i * dst_step, src + i * src_step, choice);
        }
        for (int64_t i = 0; i < steps % 4; i++) shuffle_16_bytes(dst + i * dst_step, src + i * src_step, choice);
    }
}

INLINE void copy_pixel(int chunk, char *dst, const char *src, int64_t bytes) {
    int64_t byte = 0;
    do memcpy(dst + byte, src + byte, chunk);
    while (chunk == VECTOR_BYTES && (byte += chunk) < bytes);
}

INLINE void copy_pixels(int chunk, restriding r) {
    const ptrdiff_t step = r.src_stride * r.pixel_bytes, bytes = r.pixel_bytes;
    FOR_ROWS (r) {
        const char *src = r.src;
        char *dst = r.dst, *const end = dst + r.pixels * bytes;
        for (int64_t fours = r.pixels / 4; fours; fours--, src += 4 * step, dst += 4 * bytes) {
            __asm__("" : "+r"(src), "+r"(dst)); /* or the compiler steps both pointers for each pixel */
            UNROLLED for (int i = 0; i < 4; i++) copy_pixel(chunk, dst + i * bytes, src + i * step, bytes);
        }
        for (; dst < end; src += step, dst += bytes) copy_pixel(chunk, dst, src, bytes);
    }
}

static inline void restride(const restriding *given) {
    restriding r = *given;
    assert(r.dst_stride == 1 || (r.src_stride == 1 && r.dst_stride * r.pixel_bytes <= BLOCK_BYTES));
    if (r.src_stride == r.dst_stride) r.pixel_bytes *= r.pixels, r.pixels = 1;
    if (r.src_stride == 2) {
        switch (r.pixel_bytes) {
        case 1: keep_even_pixels(FP_U8, r); return;
        case 2: keep_even_pixels(FP_U16, r); return;
        case 4: keep_even_pixels(FP_U32, r); return;
        case 8: keep_even_pixels(FP_U64, r); return;
        }
    }
    if (r.dst_stride > 1)
        shuffle_pixels(r, 16 / (r.dst_stride * r.pixel_bytes));
    else if (r.pixels > 1 && (r.src_stride + 1) * r.pixel_bytes <= 16)
        shuffle_pixels(r, 1 + (16 - r.pixel_bytes) / (r.src_stride * r.pixel_bytes));
    else if (r.pixel_bytes <= 8)
        copy_pixels(8, r);
    else
        copy_pixels(VECTOR_BYTES, r);
}
