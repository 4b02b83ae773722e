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
    for (int64_t done = 0; done < keys.count; done += LONGEST_STRETCH) {
        const range part = {done, min(done + LONGEST_STRETCH, keys.count)};
        front = WITH_SIZE(keys.size, partition_of, keys.data, front, part, limit, inclusive);
        spend(w, part.last - part.first);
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

/* Puts the right key at each of the `wanted` places, which count from `offset` places before these keys. They are
 * int64s, and are reordered. Recurses only into the smaller side. */
static void select_places(worker *w, key_list keys, int64_t offset, key_list wanted, uint64_t *seed) {
    while (wanted.count) {
        int64_t pivot;
        const range equal = split(w, keys, seed, &pivot);
        const key_list below = keys_from(wanted, 0, partition(w, wanted, offset + equal.first, false));
        const key_list rest = keys_from(wanted, below.count, wanted.count);
        const key_list above = keys_from(rest, partition(w, rest, offset + equal.last, false), rest.count);
        const key_list lower = keys_from(keys, 0, equal.first);
        const key_list higher = keys_from(keys, equal.last, keys.count);
        if (lower.count < higher.count) {
            select_places(w, lower, offset, below, seed);
            keys = higher;
            wanted = above;
            offset += equal.last;
        } else {
            select_places(w, higher, offset + equal.last, above, seed);
            keys = lower;
            wanted = below;
        }
    }
}

typedef struct {
    int64_t key, count;
} frequency;

/* Looks only into parts that could match the best so far, and recurses only into the smaller one. */
static void find_mode(worker *w, key_list keys, frequency *best, uint64_t *seed) {
    while (keys.count >= max(best->count, 1)) {
        int64_t pivot;
        const range equal = split(w, keys, seed, &pivot);
        const int64_t count = equal.last - equal.first;
        if (count > best->count || (count == best->count && pivot < best->key)) *best = (frequency){pivot, count};
        const key_list lower = keys_from(keys, 0, equal.first);
        const key_list higher = keys_from(keys, equal.last, keys.count);
        find_mode(w, lower.count < higher.count ? lower : higher, best, seed);
        keys = lower.count < higher.count ? higher : lower;
    }
}

/* The keys of a window's valid taps, in scratch. */
static key_list valid_keys(worker *w, box taps) {
    const int size = size_of(taps.type);
    const map_settings settings = key_settings_of(w->plan);
    key_list keys = {gathered(w, taps).data, volume(w, taps.dim, 0), size};
    for (int64_t done = 0; done < keys.count; done += LONGEST_STRETCH) {
        char *const first = keys.data + done * size;
        const int64_t count = round_up(min(keys.count - done, LONGEST_STRETCH), w->vector_bytes / size);
        const elements e = {first, {first}, .count = count, .settings = &settings};
        if (taps.type == FP_BOOL) w->kernels->convert[FP_BOOL][FP_U8](&e);
        w->kernels->maps[MAP_TO_KEYS][stored_type(taps.type)](&e);
        spend(w, count / 8);
    }
    if (skips_values(w->plan->missing)) keys.count = partition(w, keys, (int64_t)highest_bits(signed_of(size)), false);
    return keys;
}

static void find_quantiles(worker *w, key_list keys, int64_t *found, uint64_t *seed) {
    const order_statistics *const wanted = &w->plan->wanted;
    const int64_t count = 2 * wanted->quantile_count;
    for (int64_t i = 0; i < wanted->quantile_count; i++) {
        const places at = places_of(wanted->quantiles[i], keys.count);
        found[2 * i] = at.lower;
        found[2 * i + 1] = at.upper;
    }
    char *const copy = memcpy(TAKE(w, int64_t, count), found, count * sizeof(int64_t));
    select_places(w, keys, 0, (key_list){copy, count, sizeof(int64_t)}, seed);
    for (int64_t i = 0; i < count; i++) found[i] = read_signed(keys.size, keys.data + found[i] * keys.size);
}

/* Gives `found` one window's key for each plane. */
static void rank_window(worker *w, box taps, int64_t *found, uint64_t *seed) {
    const order_statistics *const wanted = &w->plan->wanted;
    const key_list keys = valid_keys(w, taps);
    const int64_t missing = (int64_t)highest_bits(signed_of(keys.size));
    const int64_t nan = -missing - 1;
    const bool has_nan = is_float(taps.type) && partition(w, keys, nan, true);
    if (has_nan || !keys.count) {
        for (int64_t plane = 0; plane < key_planes(wanted); plane++) found[plane] = has_nan ? nan : missing;
        return;
    }
    if (wanted->quantile_count) find_quantiles(w, keys, found, seed);
    if (wanted->has_mode) {
        frequency best = {0, 0};
        find_mode(w, keys, &best, seed);
        found[mode_plane(wanted)] = best.key;
    }
}

/* Gives planes of keys that are as wide as the data, whatever the accumulator. */
static box run(worker *w, const pass *p, box inputs, const destination *to) {
    (void)to;
    const int size = size_of(inputs.type);
    const int64_t planes = key_planes(&w->plan->wanted);
    const box keys = new_planes(w, dims_of(w, p->slices, OUTPUTS), signed_of(size), planes);
    int64_t *const found = TAKE(w, int64_t, planes);
    int64_t *const at = origin(w);
    char *next = keys.data;
    uint64_t seed = 0;
    const scratch_mark mark = w->scratch;
    do {
        rank_window(w, window_of(w, inputs, p->slices, at), found, &seed);
        for (int64_t plane = 0; plane < planes; plane++)
            write_bits(size, next + plane * keys.plane_step, (uint64_t)found[plane]);
        next += size;
        w->scratch = mark;
    } while (advance(at, keys.dim, w->rank));
    ran(w, ID_select);
    return keys;
}

static double cost(const pass *p, double behind) {
    (void)behind;
    const order_statistics *const wanted = &p->plan->wanted;
    const double taps = taps_along(p, p->axes);
    const double for_quantiles = 20 * log2(1 + fmin((double)wanted->quantile_count, taps));
    return 400 + taps * (for_quantiles + wanted->has_mode * 8 * log2(taps));
}

METHOD(select, SORTED, .fetches = true, .cost = cost);
