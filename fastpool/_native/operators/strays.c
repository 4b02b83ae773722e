/* Looks for indices that lie outside their windows. A scatter follows them, but very many in one cell need a wider sum.
 *
 * To test every index would cost as much as to follow it. So this tests one pixel of values in each stretch, at a place
 * that is scrambled but always the same. A run of strays that is two stretches long is found for certain, and n
 * scattered ones are missed with a chance of about exp(-n / spacing) at most. */
#include "engine/bands.h"
#include "engine/operators.h"

/* A number below `count`, which follows no pattern in `seed`. */
static int64_t scrambled(uint64_t seed, int64_t count) {
    uint64_t bits = (seed + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return (int64_t)((unsigned __int128)bits * (uint64_t)count >> 64);
}

/* From a forward window's first tap to its last. For one that isn't known, all that its place allows. */
INLINE range span_at(const fp_window *v, int64_t output) {
    const int64_t start = output * v->stride - v->before;
    if (v->kind == FP_REGULAR) return (range){start, start + span_of(v)};
    if (v->kind == FP_FRACTIONAL) return (range){output, output + v->length - v->count + 1};
    const taps t = taps_of(&(slice){.window = v, .high = v->length}, output);
    return (range){t.first, t.first + t.count};
}

/* The indices of a tile, and the pooled axes. */
typedef struct {
    box indices;
    loop planes;
    int64_t pixels, channels;
    const plan_axis *axis;
    int64_t first_row;
} band_indices;

/* Takes the last of a row-major offset's coordinates off it. */
INLINE int64_t split_off(uint64_t *offset, uint64_t length) {
    const uint64_t above = (*offset | length) >> 32 ? *offset / length : (uint32_t)*offset / (uint32_t)length;
    const int64_t place = (int64_t)(*offset - above * length);
    *offset = above;
    return place;
}

/* Whether one of a pixel's indices strays, in any plane. */
INLINE bool pixel_strays(int rank, const band_indices *b, int64_t pixel) {
    range spans[FP_MAX_AXES];
    uint64_t rest = pixel;
    for (int a = rank - 1; a >= 0; a--) {
        const fp_window *const v = &b->axis[a].forward;
        spans[a] = span_at(v, a ? split_off(&rest, v->count) : b->first_row + (int64_t)rest);
    }
    const int size = size_of(b->indices.type);
    bool strays = false;
    for (int64_t plane = 0; plane < b->planes.count; plane++) {
        const char *const own = b->indices.data + plane * b->planes.src + pixel * b->channels * size;
        for (int64_t c = 0; c < b->channels; c++) {
            uint64_t index = size == 4 ? read_signed(4, own + 4 * c) : read_signed(8, own + 8 * c);
            for (int a = rank - 1; a >= 0; a--) {
                const fp_window *const v = &b->axis[a].forward;
                const uint64_t tap = (a ? split_off(&index, v->length) : (int64_t)index) - spans[a].first;
                strays |= tap >= (uint64_t)(spans[a].last - spans[a].first);
                if (RARELY(v->dilation > 1)) strays |= tap % v->dilation != 0;
            }
        }
    }
    return strays;
}

INLINE bool finds_strays(int rank, band_indices b, int64_t spacing, uint64_t seed) {
    bool strays = false;
    for (int64_t start = 0; start < b.pixels; start += spacing) {
        const int64_t pixel = start + scrambled(seed + start, spacing);
        if (pixel < b.pixels) strays |= pixel_strays(rank, &b, pixel);
    }
    return strays;
}

/* Fails with FP_STRAY_INDEX if it finds one among the slices' inputs. */
void look_for_strays(worker *w, const slice *slices, int64_t spacing) {
    const state_plan *const plan = w->plan;
    const int first = first_of(plan->pooled);
    int64_t in_plane = 1;
    FOR_EACH (a, plan->pooled) in_plane *= plan->axis[a].forward.count;
    if (in_plane <= spacing || slices[first].low >= slices[first].high) return;

    band_indices b = {.axis = &plan->axis[first], .first_row = slices[first].low};
    b.indices = index_planes(w, slices, INPUTS, &b.planes);
    b.channels = volume(w, b.indices.dim, plan->row + 1);
    b.pixels = volume(w, b.indices.dim, first) / b.channels;
    const int rank = plan->row + 1 - first;
    const uint64_t seed = slices->low;
    if (rank == 2 ? finds_strays(2, b, spacing, seed) : finds_strays(rank, b, spacing, seed))
        fail(w, FP_STRAY_INDEX, 0);
}
