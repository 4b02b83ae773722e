/* Scatters one value at a time. Vectors first check a group of indices, which saves a branch for each. */
#pragma once

#include "are_taps.h"

#define VALUES_AHEAD 256 /* fetched with their indices, which the hardware is too slow to do beside so many stores */
/* Places that are loaded before their stores, behind which a cautious CPU would hold each load. */
#define LOADED_TOGETHER 4

/* How a value finds its channel. With whole groups in each pixel, one look at the table serves a group. */
typedef enum { ONE_CHANNEL, GROUPS_OF_CHANNELS, ANY_CHANNELS } pixel_kind;

/* All are constants. */
typedef struct {
    fp_type type;
    int index_size;
    pixel_kind pixels;
    bool has_start;
} scatter_form;

/* The group starts with the `first`-th value. Its places are cleared ones. */
INLINE void land_group(scatter_form k, const scatter_run *run, int64_t first, const volatile uint32_t *places) {
    const int size = size_of(k.type);
    char *const cells = run->cells + (k.pixels == GROUPS_OF_CHANNELS ? run->channel_offsets[first] : 0);
    const char *same = cells;
    __asm__("" : "+r"(same));
    UNROLLED for (int batch = 0; batch < INDEX_GROUP; batch += LOADED_TOGETHER) {
        ptrdiff_t place[LOADED_TOGETHER];
        UNROLLED for (int j = 0; j < LOADED_TOGETHER; j++) place[j] = places[batch + j];
        UNROLLED for (int j = 0; j < LOADED_TOGETHER; j++) {
            const int i = batch + j;
            ptrdiff_t at = place[j] * (k.pixels == ONE_CHANNEL ? size : run->pixel_bytes);
            if (k.pixels == GROUPS_OF_CHANNELS) at += i * size;
            if (k.pixels == ANY_CHANNELS) at += run->channel_offsets[first + i];
            land_through(k.type, cells + at, same + at, run->values + (first + i) * size);
        }
    }
}

/* The last place that is cleared, and whose index fits 31 bits; or -1. */
INLINE int64_t last_quick_place(const scatter_run *run) {
    return max(min((int64_t)run->cleared, INT32_MAX - (int64_t)run->start), 0) - 1;
}

/* Takes whole groups from the `first`-th value on, until one has a place that isn't quick. Returns where it stopped. */
INLINE int64_t scatter_groups_of(scatter_form k, scatter_run run, int64_t first, bool *has_strays) {
    if (last_quick_place(&run) < 0) return first;
    const int size = size_of(k.type);
    const fp_type index = unsigned_of(k.index_size);
    const vec start = v_splat(index, run.start);
    const vec last_place = v_splat(index, last_quick_place(&run));
    const bool tests = is_float(k.type) && run.indices.corners;
    run.indices.first_corner -= (uint32_t)run.start; /* since it is places that are tested */
    vec rests = v_zero();
    uintptr_t ahead = run.ahead + first / INDEX_GROUP * run.group_bytes;
    int64_t i = first;
    for (; i + INDEX_GROUP <= run.indices.count; i += INDEX_GROUP, ahead += run.group_bytes) {
        const char *const indices = run.indices.data + i * k.index_size;
        prefetch_lines((const char *)ahead, 0, GROUP_REACH);
        prefetch_lines(indices, VALUES_AHEAD * k.index_size, INDEX_GROUP * k.index_size);
        prefetch_lines(run.values + i * size, VALUES_AHEAD * size, INDEX_GROUP * size);

        /* Each index is loaded once, so that no other thread can change it between its check and its use. */
        index_group group = load_group(k.index_size, indices);
        vec largest = v_zero();
        UNROLLED for (int v = 0; v < GROUP_WORDS * k.index_size / 4; v++) {
            V_HOLD(group.of[v]);
            if (k.has_start) group.of[v] = v_sub(index, group.of[v], start);
            largest = v ? v_max(FP_U32, largest, group.of[v]) : group.of[v];
        }
        if (RARELY(!is_at_most(largest, last_place))) break;

        uint32_t places[INDEX_GROUP];
        UNROLLED for (int v = 0; v < GROUP_WORDS; v++)
            v_store(places + v * lanes_of(FP_U32), low_words(k.index_size, &group, v));
        if (tests) rests = largest_rest_of_group(k.index_size, run.indices, i, &group, rests);
        land_group(k, &run, i, places);
    }
    *has_strays |= !is_allowed_rest(run.indices, rests);
    return i;
}

INLINE int64_t scatter_groups_from(fp_type type, int index_size, scatter_run run, int64_t first, bool *has_strays) {
    const bool has_groups = run.pixel_bytes % (INDEX_GROUP * size_of(type)) == 0;
#define IN_FORM(...) scatter_groups_of((scatter_form){type, index_size, __VA_ARGS__}, run, first, has_strays)
    if (!run.channel_offsets) return run.start ? IN_FORM(ONE_CHANNEL, true) : IN_FORM(ONE_CHANNEL, false);
    if (has_groups) return run.start ? IN_FORM(GROUPS_OF_CHANNELS, true) : IN_FORM(GROUPS_OF_CHANNELS, false);
    return IN_FORM(ANY_CHANNELS, true);
#undef IN_FORM
}

/* A group that isn't whole or quick. */
INLINE void scatter_singly(fp_type type, int index_size, scatter_run *run, range values) {
    for (int64_t i = values.first; i < values.last; i++) {
        const uint64_t place = read_signed(index_size, run->indices.data + i * index_size) - run->start;
        if (RARELY(place >= run->cleared)) run->cleared = run->reach(run->context, place);
        const int64_t channel = run->channel_offsets ? run->channel_offsets[i] : 0;
        land(type, run->cells + place * run->pixel_bytes + channel, run->values + i * size_of(type));
    }
}

INLINE bool scatter(fp_type type, int index_size, scatter_run run) {
    bool has_strays = false;
    for (int64_t done = 0; done < run.indices.count;) {
        const int64_t stop = scatter_groups_from(type, index_size, run, done, &has_strays);
        done = min(stop + INDEX_GROUP, run.indices.count);
        scatter_singly(type, index_size, &run, (range){stop, done});
        index_run so_far = run.indices;
        so_far.count = done;
        if (is_float(type) && so_far.corners && stop < done) has_strays |= !are_taps(&so_far, stop);
    }
    return !has_strays;
}
