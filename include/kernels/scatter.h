/* Scatters one value at a time. Vectors first check the indices, and turn them into the numbers of cells. */
#pragma once

#include "are_taps.h"

#define VALUES_AHEAD 256 /* fetched with their indices, which the hardware is too slow to do beside so many stores */
/* Values by which listing leads landing. The two then overlap, and no load waits for a vector's store. */
#define LEAD 32
#define RING 64 /* listed cells: a power of 2 above that */
/* Numbers that are loaded before their stores, behind which a cautious CPU would hold each load. */
#define LOADED_TOGETHER 4

/* The last place that is cleared, and whose index and cells' numbers fit 31 bits; or -1. */
INLINE int64_t last_quick_place(const scatter_run *run) {
    const int64_t numbered = min(INT32_MAX - (int64_t)run->start, run->numbered);
    return max(min((int64_t)run->cleared, numbered), 0) - 1;
}

/* Lists the cells of the group that starts with the `first`-th value, unless it has a place beyond the last.
 * Each index is loaded once, so that no other thread can change it between its check and its use. */
INLINE bool list_cells(fp_type type, int index_size, const scatter_run *run, int64_t first, vec last_place,
                       uint32_t *cells, vec *rests) {
    const fp_type index = unsigned_of(index_size);
    index_group group = load_group(index_size, run->indices.data + first * index_size);
    vec largest = v_zero();
    UNROLLED for (int v = 0; v < GROUP_WORDS * index_size / 4; v++) {
        V_HOLD(group.of[v]);
        group.of[v] = v_sub(index, group.of[v], v_splat(index, run->start));
        largest = v ? v_max(FP_U32, largest, group.of[v]) : group.of[v];
    }
    if (RARELY(!is_at_most(largest, last_place))) return false;
    if (is_float(type) && run->indices.corners)
        *rests = largest_rest_of_group(index_size, run->indices, first, &group, *rests);
    UNROLLED for (int v = 0; v < GROUP_WORDS; v++) {
        const int lane = v * lanes_of(FP_U32);
        vec numbers = low_words(index_size, &group, v);
        if (run->channel_of) {
            numbers = v_mul(FP_U32, numbers, v_splat(FP_U32, run->channels));
            numbers = v_add(FP_U32, numbers, v_load(run->channel_of + first + lane));
        }
        v_store(cells + lane, numbers);
    }
    return true;
}

/* Loads are what a scatter runs short of, so each takes two numbers. */
INLINE void land_group(fp_type type, const scatter_run *run, int64_t first, const uint32_t *cells) {
    const int size = size_of(type);
    const char *values = run->values + first * size;
    const char *held = run->cells;
    /* Or the compiler works out each pair's address anew, and each cell's in an instruction of its own. */
    __asm__("" : "+r"(cells), "+r"(values), "+r"(held));
    UNROLLED for (int batch = 0; batch < INDEX_GROUP; batch += LOADED_TOGETHER) {
        uint64_t cell[LOADED_TOGETHER];
        UNROLLED for (int j = 0; j < LOADED_TOGETHER; j += 2) {
            const uint64_t pair = read_bits(8, (const char *)(cells + batch + j));
            cell[j] = (uint32_t)pair;
            cell[j + 1] = pair >> 32;
        }
        UNROLLED for (int j = 0; j < LOADED_TOGETHER; j++)
            land_on(type, run->cells + cell[j] * size, held + cell[j] * size, values + (batch + j) * size);
    }
}

INLINE void prefetch_group(fp_type type, int index_size, const scatter_run *run, int64_t first, uintptr_t *ahead) {
    const int size = size_of(type);
    prefetch_lines((const char *)*ahead, 0, GROUP_REACH);
    prefetch_lines(run->indices.data + first * index_size, VALUES_AHEAD * index_size, INDEX_GROUP * index_size);
    prefetch_lines(run->values + first * size, VALUES_AHEAD * size, INDEX_GROUP * size);
    *ahead += run->group_bytes;
}

/* Takes whole groups from the `first`-th value on, until one has a place that isn't quick. Returns where it stopped. */
INLINE int64_t scatter_groups_from(fp_type type, int index_size, scatter_run run, int64_t first, bool *has_strays) {
    const vec last_place = v_splat(unsigned_of(index_size), last_quick_place(&run));
    run.indices.first_corner -= (uint32_t)run.start; /* since it is places that are tested */
    vec rests = v_zero();
    uint32_t ring[RING];
    uintptr_t ahead = run.ahead + first / INDEX_GROUP * run.group_bytes;
    const int64_t end = run.indices.count / INDEX_GROUP * INDEX_GROUP;
    int64_t listed = first;
    for (; listed < min(first + LEAD, end); listed += INDEX_GROUP)
        if (!list_cells(type, index_size, &run, listed, last_place, ring + (listed & (RING - 1)), &rests)) break;
    const int64_t lead = listed - first;
    for (; lead == LEAD && listed < end; listed += INDEX_GROUP) {
        if (!list_cells(type, index_size, &run, listed, last_place, ring + (listed & (RING - 1)), &rests)) break;
        prefetch_group(type, index_size, &run, listed, &ahead);
        land_group(type, &run, listed - LEAD, ring + ((listed - LEAD) & (RING - 1)));
    }
    for (int64_t i = listed - lead; i < listed; i += INDEX_GROUP) {
        prefetch_group(type, index_size, &run, i + LEAD, &ahead);
        land_group(type, &run, i, ring + (i & (RING - 1)));
    }
    *has_strays |= !is_allowed_rest(run.indices, rests);
    return listed;
}

/* The loop is short enough for its branches to count. So this and the next give it a copy for each usual kind of run,
 * in which a field that is set to what it already is becomes a constant. */
INLINE int64_t scatter_tested(fp_type type, int index_size, scatter_run run, int64_t first, bool *has_strays) {
    const bool tests_only_rests = is_float(type) && run.indices.corners && !run.indices.offsets.step_count;
    if (!tests_only_rests) return scatter_groups_from(type, index_size, run, first, has_strays);
    run.indices.offsets.step_count = 0;
    return scatter_groups_from(type, index_size, run, first, has_strays);
}

INLINE int64_t scatter_quickly(fp_type type, int index_size, scatter_run run, int64_t first, bool *has_strays) {
    if (last_quick_place(&run) < 0) return first;
    if (run.channel_of) return scatter_tested(type, index_size, run, first, has_strays);
    run.channel_of = NULL;
    return scatter_tested(type, index_size, run, first, has_strays);
}

/* A group that isn't whole or quick. */
INLINE void scatter_singly(fp_type type, int index_size, scatter_run *run, range values) {
    for (int64_t i = values.first; i < values.last; i++) {
        const uint64_t place = read_signed(index_size, run->indices.data + i * index_size) - run->start;
        if (RARELY(place >= run->cleared)) run->cleared = run->reach(run->context, place);
        const uint64_t cell = place * run->channels + (run->channel_of ? run->channel_of[i] : 0);
        land(type, run->cells + cell * size_of(type), run->values + i * size_of(type));
    }
}

INLINE bool scatter(fp_type type, int index_size, scatter_run run) {
    bool has_strays = false;
    for (int64_t done = 0; done < run.indices.count;) {
        const int64_t stop = scatter_quickly(type, index_size, run, done, &has_strays);
        done = min(stop + INDEX_GROUP, run.indices.count);
        scatter_singly(type, index_size, &run, (range){stop, done});
        index_run so_far = run.indices;
        so_far.count = done;
        if (is_float(type) && so_far.corners && stop < done) has_strays |= !are_taps(&so_far, stop);
    }
    return !has_strays;
}
