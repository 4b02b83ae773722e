/* Quantiles and modes of long windows, one at a time: by quickselect, or by counting the keys equal to each pivot. */
#include "engine/method.h"
#include "engine/ranks.h"

/* Moves the keys below `limit`, or up to it, behind the `front` ones, and counts all those. No branch depends on a key.
 */
INLINE int64_t partition_of(int size, char *keys, int64_t front, range part, int64_t limit, bool inclusive) {
    for (int64_t i = part.first; i < part.last; i++) {
        const int64_t key = read_signed(size, keys + i * size);
        write_bits(size, keys + i * size, read_bits(size, keys + front * size));
        write_bits(size, keys + front * size, (uint64_t)key);
        front += (key < limit) | (inclusive & (key == limit));
    }
    return front;
}

typedef struct {
    char *data;
    int64_t count;
    int size;
} key_list;

static key_list keys_from(key_list keys, int64_t first, int64_t last) {
    return (key_list){keys.data + first * keys.size, last - first, keys.size};
}

static int64_t partition(worker *w, key_list keys, int64_t limit, bool inclusive) {
    int64_t front = 0;
    for (range part = {0, 0}; part.last < keys.count; spend(w, part.last - part.first)) {
        part = (range){part.last, min(part.last + LONGEST_STRETCH, keys.count)};
        front = WITH_SIZE(keys.size, partition_of, keys.data, front, part, limit, inclusive);
    }
    return front;
}

/* Puts the keys equal to one of them between the lower and the higher ones, and returns where. The pivot is drawn
 * by a generator that `seed` carries, so that no pattern in the data makes the work quadratic. */
static range split(worker *w, key_list keys, uint64_t *seed, int64_t *pivot) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    *pivot = read_signed(keys.size,
                         keys.data + (int64_t)((unsigned __int128)*seed * (uint64_t)keys.count >> 64) * keys.size);
    const int64_t lower = partition(w, keys, *pivot, false);
    return (range){lower, lower + partition(w, keys_from(keys, lower, keys.count), *pivot, true)};
}

/* The key of that place in their order. Afterwards no key behind that place is lower. */
static int64_t select_key(worker *w, key_list keys, int64_t place, uint64_t *seed) {
    for (;;) {
        int64_t pivot;
        const range equal = split(w, keys, seed, &pivot);
        if (place < equal.first)
            keys.count = equal.first;
        else if (place >= equal.last)
            keys = keys_from(keys, equal.last, keys.count), place -= equal.last;
        else
            return pivot;
    }
}

typedef struct {
    int64_t key, count;
} tally;

/* Looks only into parts that could match the best so far, and recurses only into the smaller one. */
static void find_mode(worker *w, key_list keys, tally *best, uint64_t *seed) {
    while (keys.count >= max(best->count, 1)) {
        int64_t pivot;
        const range equal = split(w, keys, seed, &pivot);
        const int64_t count = equal.last - equal.first;
        if (count > best->count || (count == best->count && pivot < best->key)) *best = (tally){pivot, count};
        const key_list lower = keys_from(keys, 0, equal.first), higher = keys_from(keys, equal.last, keys.count);
        find_mode(w, lower.count < higher.count ? lower : higher, best, seed);
        keys = lower.count < higher.count ? higher : lower;
    }
}

/* One window's lower and upper key. */
static range keys_of_window(worker *w, box taps, uint64_t *seed, int64_t *valid) {
    const fp_reduction *asked = &w->plan->reduction;
    const int size = size_of(taps.type);
    const fp_type key = signed_of(size);
    key_list keys = {gathered(w, taps).data, volume(w, taps.dim, 0), size};
    for (int64_t done = 0; done < keys.count; done += LONGEST_STRETCH) {
        const int64_t count = round_up(min(keys.count - done, LONGEST_STRETCH), w->vector_bytes / size);
        const elements e = {keys.data + done * size, {keys.data + done * size}, .count = count, .reduction = asked};
        if (taps.type == FP_BOOL) w->kernels->convert[FP_BOOL][FP_U8](&e);
        w->kernels->maps[MAP_TO_KEYS][stored_type(taps.type)](&e), spend(w, count / 8);
    }
    const int64_t highest = (int64_t)highest_bits(key), lowest = -highest - 1;
    if (skips_missing(asked)) keys.count = partition(w, keys, highest, false);
    *valid = keys.count;
    if (keys.count < asked->min_count) return (range){SHORT_KEY(key), 0};
    if (is_float(taps.type) && partition(w, keys, lowest, true)) return (range){lowest, lowest};
    if (asked->family == FP_MODE) {
        tally best = {0, 0};
        find_mode(w, keys, &best, seed);
        return (range){best.key, best.key};
    }
    const places at = places_of(asked, keys.count);
    const int64_t lower = select_key(w, keys, at.lower, seed);
    return (range){lower, at.upper == at.lower ? lower : select_key(w, keys_from(keys, at.upper, keys.count), 0, seed)};
}

/* Its keys are as wide as the data, whatever the accumulator. */
static box run(worker *w, const pass *p, box inputs, const destination *to) {
    const int size = size_of(inputs.type);
    box keys = new_box(w, dims_of(w, p->slices, OUTPUTS), signed_of(size));
    keys.twin = new_box(w, keys.dim, keys.type).data;
    if (to->valid) *to->valid = new_box(w, keys.dim, FP_I64);
    ran(w, ID_select);
    int64_t *at = origin(w), offset = 0, valid;
    uint64_t seed = 0;
    const scratch_mark mark = w->scratch;
    do {
        const range middle = keys_of_window(w, window_of(w, inputs, p->slices, at), &seed, &valid);
        if (to->valid) write_bits(8, to->valid->data + offset / size * 8, valid);
        write_bits(size, keys.data + offset, (uint64_t)middle.first);
        write_bits(size, keys.twin + offset, (uint64_t)middle.last);
        w->scratch = mark, offset += size;
    } while (advance(at, keys.dim, w->rank));
    return keys;
}

static double cost(const pass *p, double behind) {
    const double taps = taps_along(p, p->axes);
    return (void)behind, 400 + taps * (p->plan->reduction.family == FP_MODE ? 8 * log2(taps) : 20);
}

METHOD(select, SORTED, .fetches = true, .cost = cost);
