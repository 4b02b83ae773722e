/* The gradient of unpooling. */
#include "engine/bands.h"
#include "engine/method.h"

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
        if (RARELY(i % 4096 == 0)) spend(w, min(4096, pixels * channels));
    }
}

static box run(worker *w, const pass *p, box src, const destination *to) {
    const int axis = first_of(p->axes);
    loop sources, index_loop, planes;
    src = as_rows(w, src, axis, false, &sources);
    box indices = index_planes(w, p->slices, OUTPUTS, &index_loop);
    const box out = *to->target;
    box result = out;
    if (!rows_of(w, out, axis, &planes)) rows_of(w, result = new_box(w, out.dim, out.type), axis, &planes);
    const int64_t channels = p->pixel, pixels = volume(w, out.dim, axis) / channels;
    const band b = {.plane = volume(w, src.dim, axis) / channels, .channels = channels};
    uint8_t *taken = take(w, b.plane * channels);
    ran(w, ID_gather);
    for (int64_t plane = 0; plane < planes.count; plane++, indices.data += index_loop.src) {
        char *dst = result.data + plane * planes.src;
        const char *from = src.data + plane * sources.src;
        WITH_SIZE(size_of(out.type), gather_plane, w, dst, from, indices, &b, pixels, taken);
    }
    return result;
}

static bool fits(const pass *p) { return !p->plan->backward; }

METHOD(gather, INDEXED, .applies = fits);
