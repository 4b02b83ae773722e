/* Quantiles and modes of one list of keys. A few quantiles are each narrowed down by counting, with vectors. Many share
 * a quickselect, and a mode counts the keys equal to each of its pivots. */
#include "engine/ranks.h"

#define FEW_QUANTILES 16
#define SHRINKING 8    /* times that a list is longer than its candidates, before those are copied together */
#define MANY_BYTES 256 /* keys, which pay for a count of each of their values */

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

static key_list keys_from(key_list keys, int64_t first, int64_t last) {
    return (key_list){keys.data + first * keys.size, last - first, keys.size};
}

static int64_t partition_keys(worker *w, key_list keys, int64_t limit, bool inclusive) {
    int64_t front = 0;
    for (int64_t done = 0; done < keys.count; done += LONGEST_STRETCH) {
        const range part = {done, min(done + LONGEST_STRETCH, keys.count)};
        front = WITH_SIZE(keys.size, partition_of, keys.data, front, part, limit, inclusive);
        spend(w, part.last - part.first);
    }
    return front;
}

/* Pivots are drawn by a generator that `seed` carries, so that no pattern in the data makes the work quadratic. */
INLINE int64_t drawn_key(int size, key_list keys, uint64_t *seed) {
    return read_signed(size,
                       keys.data + (int64_t)((unsigned __int128)next_draw(seed) * (uint64_t)keys.count >> 64) * size);
}

/* Puts the keys equal to one of them between the lower and the higher ones, and returns where. */
static range split(worker *w, key_list keys, uint64_t *seed, int64_t *pivot) {
    *pivot = drawn_key(keys.size, keys, seed);
    const int64_t lower = partition_keys(w, keys, *pivot, false);
    return (range){lower, lower + partition_keys(w, keys_from(keys, lower, keys.count), *pivot, true)};
}

/* Puts the right key at each of the `wanted` places, which count from `offset` places before these keys. They are
 * int64s, and are reordered. Recurses only into the smaller side. */
static void select_places(worker *w, key_list keys, int64_t offset, key_list wanted, uint64_t *seed) {
    while (wanted.count) {
        int64_t pivot;
        const range equal = split(w, keys, seed, &pivot);
        const key_list below = keys_from(wanted, 0, partition_keys(w, wanted, offset + equal.first, false));
        const key_list rest = keys_from(wanted, below.count, wanted.count);
        const key_list above = keys_from(rest, partition_keys(w, rest, offset + equal.last, false), rest.count);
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

/* Neighbours are counted apart, since equal ones would wait for each other. */
static void count_bytes(const char *keys, int64_t count, int64_t *totals) {
    uint32_t counts[4][256] = {0};
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        const uint64_t eight = read_bits(8, keys + i);
        for (int j = 0; j < 8; j++) counts[j % 4][(uint8_t)(eight >> 8 * j)]++;
    }
    for (; i < count; i++) counts[0][(uint8_t)keys[i]]++;
    for (int key = 0; key < 256; key++)
        totals[key] += counts[0][key] + counts[1][key] + counts[2][key] + counts[3][key];
}

static int64_t mode_of_bytes(worker *w, key_list keys) {
    int64_t counts[256] = {0};
    for (int64_t done = 0; done < keys.count; done += LONGEST_STRETCH) {
        const int64_t count = min(keys.count - done, LONGEST_STRETCH);
        count_bytes(keys.data + done, count, counts);
        spend(w, count);
    }
    frequency best = {0, 0};
    for (int key = INT8_MIN; key <= INT8_MAX; key++)
        if (counts[(uint8_t)key] > best.count) best = (frequency){key, counts[(uint8_t)key]};
    return best.key;
}

static int64_t mode_of(worker *w, key_list keys, int64_t valid, uint64_t *seed) {
    if (valid < keys.count) partition_keys(w, keys, (int64_t)highest_bits(signed_of(keys.size)), false);
    keys.count = valid;
    if (keys.size == 1 && keys.count >= MANY_BYTES) return mode_of_bytes(w, keys);
    frequency best = {0, 0};
    find_mode(w, keys, &best, seed);
    return best.key;
}

static key_counts counts_at(worker *w, key_list keys, int64_t pivot) {
    spend(w, keys.count * keys.size / 32 + 1);
    return w->kernels->ranks->count_keys[signed_of(keys.size)](keys.data, keys.count, pivot);
}

/* The keys of a list that may stand at a wanted place: those from the least to the greatest. */
typedef struct {
    key_list list;
    int64_t least, greatest;
    range places; /* that they have in the sorted list */
} candidates;

INLINE int64_t drawn_candidate(int size, candidates c, uint64_t *seed) {
    for (;;) {
        const int64_t key = drawn_key(size, c.list, seed);
        if ((uint64_t)key - c.least <= (uint64_t)c.greatest - c.least) return key;
    }
}

/* The least of the candidates above a key, given that there is one. */
INLINE int64_t next_above(int size, candidates c, int64_t key) {
    int64_t next = c.greatest;
    for (int64_t i = 0; i < c.list.count; i++) {
        const int64_t other = read_signed(size, c.list.data + i * size);
        next = min(next, other > key ? other : next);
    }
    return next;
}

/* Finds the lower key, and then the upper one beside it. `spare` has room for a list that has shrunk. */
static void find_pair(worker *w, key_list keys, places at, char *spare, uint64_t *seed, int64_t *found) {
    const fp_type type = signed_of(keys.size);
    candidates c = {keys, -(int64_t)highest_bits(type) - 1, (int64_t)highest_bits(type), {0, keys.count}};
    int64_t place = at.lower;
    for (;;) {
        const int64_t pivot = WITH_SIZE(keys.size, drawn_candidate, c, seed);
        const key_counts counts = counts_at(w, c.list, pivot);
        if (place < counts.below) {
            c.greatest = pivot - 1;
            c.places.last = counts.below;
        } else if (place >= counts.up_to) {
            c.least = pivot + 1;
            c.places.first = counts.up_to;
        } else {
            found[0] = pivot;
            if (at.upper == at.lower || place + 1 < counts.up_to)
                found[1] = pivot;
            else /* The last pivot that was too high is just above the greatest. */
                found[1] = place + 1 < c.places.last ? WITH_SIZE(keys.size, next_above, c, pivot) : c.greatest + 1;
            return;
        }
        const int64_t left = c.places.last - c.places.first;
        if (SHRINKING * left > c.list.count) continue;
        w->kernels->ranks->keep_keys[type](spare, c.list.data, c.list.count, c.least, c.greatest);
        place -= c.places.first;
        c.list = (key_list){spare, left, keys.size};
        c.places = (range){0, left};
    }
}

static void find_few_quantiles(worker *w, selection *how, key_list keys, int64_t valid) {
    const order_statistics *const wanted = &w->plan->wanted;
    const scratch_mark mark = w->scratch;
    char *const spare = take(w, keys.count / SHRINKING * keys.size + SLACK);
    for (int64_t i = 0; i < wanted->quantile_count; i++)
        find_pair(w, keys, places_of(wanted->quantiles[i], valid), spare, &how->seed, how->found + 2 * i);
    w->scratch = mark;
}

static void find_many_quantiles(worker *w, selection *how, key_list keys, int64_t valid) {
    const order_statistics *const wanted = &w->plan->wanted;
    const int64_t count = 2 * wanted->quantile_count;
    int64_t *const found = how->found;
    for (int64_t i = 0; i < wanted->quantile_count; i++) {
        const places at = places_of(wanted->quantiles[i], valid);
        found[2 * i] = at.lower;
        found[2 * i + 1] = at.upper;
    }
    memcpy(how->places, found, count * sizeof(int64_t));
    select_places(w, keys, 0, (key_list){(char *)how->places, count, sizeof(int64_t)}, &how->seed);
    for (int64_t i = 0; i < count; i++) found[i] = read_signed(keys.size, keys.data + found[i] * keys.size);
}

selection new_selection(worker *w) {
    const int64_t planes = key_planes(&w->plan->wanted);
    return (selection){.found = TAKE(w, int64_t, planes), .places = TAKE(w, int64_t, planes)};
}

void turn_into_keys(worker *w, box values) {
    const int size = size_of(values.type);
    const int64_t total = volume(w, values.dim, 0);
    const map_settings settings = key_settings_of(w->plan);
    for (int64_t done = 0; done < total; done += LONGEST_STRETCH) {
        char *const first = values.data + done * size;
        const int64_t count = round_up(min(total - done, LONGEST_STRETCH), w->vector_bytes / size);
        const elements e = {first, {first}, .count = count, .settings = &settings};
        if (values.type == FP_BOOL) w->kernels->convert[FP_BOOL][FP_U8](&e);
        w->kernels->maps[MAP_TO_KEYS][stored_type(values.type)](&e);
        spend(w, count / 8);
    }
}

int64_t valid_keys(worker *w, key_list keys) {
    if (!skips_values(w->plan->missing)) return keys.count;
    return counts_at(w, keys, (int64_t)highest_bits(signed_of(keys.size))).below;
}

void select_keys(worker *w, selection *how, key_list keys, int64_t valid, char *dst, ptrdiff_t plane_step) {
    const order_statistics *const wanted = &w->plan->wanted;
    const int64_t missing = (int64_t)highest_bits(signed_of(keys.size));
    const int64_t nan = -missing - 1;
    const bool has_nan = is_float(w->plan->source_type) && counts_at(w, keys, nan).up_to;
    if (has_nan || !valid) {
        for (int64_t plane = 0; plane < key_planes(wanted); plane++) how->found[plane] = has_nan ? nan : missing;
    } else {
        (wanted->quantile_count > FEW_QUANTILES ? find_many_quantiles : find_few_quantiles)(w, how, keys, valid);
        if (wanted->has_mode) how->found[mode_plane(wanted)] = mode_of(w, keys, valid, &how->seed);
    }
    for (int64_t plane = 0; plane < key_planes(wanted); plane++)
        write_bits(keys.size, dst + plane * plane_step, (uint64_t)how->found[plane]);
    spend(w, 1);
}

double selecting_cost(const state_plan *plan, double taps) {
    const order_statistics *const wanted = &plan->wanted;
    const double quantiles = (double)wanted->quantile_count;
    const double rounds = log2(fmax(taps, 1));
    const double for_quantiles =
        quantiles > FEW_QUANTILES ? 20 * taps * log2(1 + fmin(quantiles, taps)) : quantiles * (3 * taps + 90 * rounds);
    return 300 + for_quantiles + wanted->has_mode * 8 * taps * rounds;
}
