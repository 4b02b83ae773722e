/* The gradient of unpooling. */
#include "scatter.h"

/* Backwards, so that of repeated indices the last one meets its place untaken. */
INLINE void gather_plane(int size, worker *w, char *dst, const char *src, box indices, const band *b, int64_t pixels,
                         uint8_t *taken) {
    const int index_size = size_of(indices.type);
    const int64_t channels = b->channels, plane = b->plane;
    memset(taken, 0, plane * channels);
    for (int64_t i = pixels * channels - 1, c = channels - 1; i >= 0; i--, c = (c ? c : channels) - 1) {
        const int64_t index =
            index_size == 4 ? read_signed(4, indices.data + 4 * i) : read_signed(8, indices.data + 8 * i);
        if (RARELY((uint64_t)index >= (uint64_t)plane)) fail(w, FP_BAD_INDEX, index);
        const int64_t place = index * channels + c;
        write_bits(size, dst + i * size, read_bits(size, src + place * size) & ((uint64_t)taken[place] - 1));
        taken[place] = 1;
    }
}

void gather_tile(worker *w, span *spans) {
    const int axis = first_pooled_axis(w);
    loop sources, index_loop, planes;
    const box src = as_rows(w, input_box(w, FP_FIRST, spans, INPUTS), axis, false, &sources);
    box indices = index_planes(w, spans, OUTPUTS, axis, &index_loop);
    const box out = operand_box(w, FP_RESULT, spans, OUTPUTS);
    box result = out;
    if (!rows_of(w, out, axis, &planes)) rows_of(w, result = new_box(w, out.dim, out.type), axis, &planes);
    const int64_t channels = volume(w, out.dim, w->plan->row + 1), pixels = volume(w, out.dim, axis) / channels;
    const band b = {.plane = volume(w, src.dim, axis) / channels, .channels = channels};
    uint8_t *taken = take(w, b.plane * channels);
    for (int64_t plane = 0; plane < planes.count; plane++, indices.data += index_loop.src) {
        char *dst = result.data + plane * planes.src;
        const char *from = src.data + plane * sources.src;
        switch (size_of(out.type)) {
        case 2: gather_plane(2, w, dst, from, indices, &b, pixels, taken); break;
        case 4: gather_plane(4, w, dst, from, indices, &b, pixels, taken); break;
        default: gather_plane(8, w, dst, from, indices, &b, pixels, taken);
        }
    }
    deliver(w, out, result);
}
