/* Tiles of medians and modes. Both start as a lower and an upper key: see kernels/keys.h and kernels/rank.h. */
#include "engine.h"

static fp_type key_type(const worker *w) { return signed_of(size_of(w->math->lanes)); }

static box fetch_keys(worker *w, const reduction *r, const span *spans) {
    box keys = mapped(w, MAP_TO_KEYS, w->math->lanes,
                      (operands){.in = {converted(w, input_box(w, FP_FIRST, spans, INPUTS), w->math->lanes)}});
    keys.type = r->lanes;
    return keys;
}

/* Moves the keys below `limit`, or up to it, to the front, and counts them. No branch depends on a key. */
INLINE int64_t partition_of(int size, char *keys, int64_t count, int64_t limit, bool inclusive) {
    int64_t front = 0;
    for (int64_t i = 0; i < count; i++) {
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

static int64_t partition(key_list keys, int64_t limit, bool inclusive) {
    switch (keys.size) {
    case 1: return partition_of(1, keys.data, keys.count, limit, inclusive);
    case 2: return partition_of(2, keys.data, keys.count, limit, inclusive);
    case 4: return partition_of(4, keys.data, keys.count, limit, inclusive);
    default: return partition_of(8, keys.data, keys.count, limit, inclusive);
    }
}

/* Puts the keys equal to one of them between the lower and the higher ones, and returns where. The pivot is drawn
 * by a generator that `seed` carries, so that no pattern in the data makes the work quadratic. */
static range split(key_list keys, uint64_t *seed, int64_t *pivot) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    *pivot = read_signed(keys.size,
                         keys.data + (int64_t)((unsigned __int128)*seed * (uint64_t)keys.count >> 64) * keys.size);
    const int64_t lower = partition(keys, *pivot, false);
    return (range){lower, lower + partition(keys_from(keys, lower, keys.count), *pivot, true)};
}

/* The key of that rank. Afterwards no key behind that place is lower. */
static int64_t select_key(key_list keys, int64_t rank, uint64_t *seed) {
    for (;;) {
        int64_t pivot;
        const range equal = split(keys, seed, &pivot);
        if (rank < equal.first)
            keys.count = equal.first;
        else if (rank >= equal.last)
            keys = keys_from(keys, equal.last, keys.count), rank -= equal.last;
        else
            return pivot;
    }
}

typedef struct {
    int64_t key, count;
} tally;

/* Looks only into parts that could match the best so far, and recurses only into the smaller one. */
static void find_mode(key_list keys, tally *best, uint64_t *seed) {
    while (keys.count >= most(best->count, 1)) {
        int64_t pivot;
        const range equal = split(keys, seed, &pivot);
        const int64_t count = equal.last - equal.first;
        if (count > best->count || (count == best->count && pivot < best->key)) *best = (tally){pivot, count};
        const key_list lower = keys_from(keys, 0, equal.first), higher = keys_from(keys, equal.last, keys.count);
        find_mode(lower.count < higher.count ? lower : higher, best, seed);
        keys = lower.count < higher.count ? higher : lower;
    }
}

/* One window's lower and upper key. */
static range rank_window(worker *w, box taps, uint64_t *seed) {
    const fp_math *math = w->math;
    const fp_type key = key_type(w);
    const int size = size_of(key);
    key_list keys = {gathered(w, taps).data, volume(w, taps.dim, 0), size};
    elements e = {
        .out = keys.data, .in = {keys.data}, .count = round_up(keys.count, w->vector_bytes / size), .math = math};
    if (taps.type == FP_BOOL) w->kernels->convert[FP_BOOL][FP_U8](&e);
    w->kernels->maps[MAP_TO_KEYS][math->lanes](&e);
    const int64_t highest = (int64_t)highest_bits(key), lowest = -highest - 1;
    if (skips_missing(math)) keys.count = partition(keys, highest, false);
    if (keys.count < math->min_count) return (range){SHORT_KEY(key), 0};
    if (is_float(math->lanes) && partition(keys, lowest, true)) return (range){lowest, lowest};
    if (math->family == FP_MODE) {
        tally best = {0, 0};
        find_mode(keys, &best, seed);
        return (range){best.key, best.key};
    }
    const int64_t lower = select_key(keys, (keys.count - 1) / 2, seed);
    return (range){lower, keys.count % 2 ? lower : select_key(keys_from(keys, keys.count / 2, keys.count), 0, seed)};
}

static box rank_one_by_one(worker *w, const span *spans) {
    const box inputs = operand_box(w, FP_FIRST, spans, INPUTS);
    box keys = new_box(w, dims_of(w, spans, OUTPUTS), key_type(w));
    keys.twin = new_box(w, keys.dim, keys.type).data;
    const int size = size_of(keys.type);
    int64_t *at = origin(w), offset = 0;
    uint64_t seed = 0;
    const scratch_mark mark = w->scratch;
    do {
        const range middle = rank_window(w, window_of(w, inputs, spans, at), &seed);
        write_bits(size, keys.data + offset, (uint64_t)middle.first),
            write_bits(size, keys.twin + offset, (uint64_t)middle.last);
        w->scratch = mark, offset += size;
    } while (advance(at, keys.dim, w->rank));
    return keys;
}

static box values_of(worker *w, box keys) { return mapped(w, MAP_FROM_KEYS, w->math->lanes, (operands){.in = {keys}}); }

INLINE void flag_ordered(int size, char *restrict flags, const char *lower, const char *upper, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        flags[i] = read_bits(size, lower + i * size) == read_bits(size, upper + i * size);
}

static void deliver_modes(worker *w, box out, box keys) {
    const box lower = dense(w, keys), upper = dense(w, twin_of(keys, keys.type)), flags = new_box(w, out.dim, FP_U8);
    const int64_t count = volume(w, out.dim, 0);
    switch (size_of(keys.type)) {
    case 1: flag_ordered(1, flags.data, lower.data, upper.data, count); break;
    case 2: flag_ordered(2, flags.data, lower.data, upper.data, count); break;
    case 4: flag_ordered(4, flags.data, lower.data, upper.data, count); break;
    default: flag_ordered(8, flags.data, lower.data, upper.data, count);
    }
    deliver_filled(w, out, converted(w, values_of(w, lower), out.type), flags);
}

/* No float holds the sum of two 64-bit integers. */
static void deliver_wide_medians(worker *w, box out, box lower, box upper) {
    const box results = new_box(w, out.dim, out.type);
    const int size = size_of(out.type);
    for (int64_t i = 0, count = volume(w, out.dim, 0); i < count; i++) {
        const uint64_t a = read_bits(8, lower.data + 8 * i), b = read_bits(8, upper.data + 8 * i);
        const __int128 low = lower.type == FP_I64 ? (__int128)(int64_t)a : a,
                       high = lower.type == FP_I64 ? (__int128)(int64_t)b : b;
        if (low > high)
            write_bits(size, results.data + i * size, w->math->fill);
        else
            write_quotient(w, out.type, results.data + i * size, low + high, 2);
    }
    deliver(w, out, results);
}

static void deliver_medians(worker *w, box out, box keys) {
    const fp_type real = w->math->real;
    const box lower = values_of(w, keys), upper = values_of(w, twin_of(keys, keys.type));
    if (w->math->limb_bits) {
        deliver_wide_medians(w, out, lower, upper);
        return;
    }
    const box middles =
        mapped(w, MAP_MIDPOINT, real, (operands){.in = {converted(w, lower, real), converted(w, upper, real)}});
    if (is_float(out.type))
        deliver(w, out, middles);
    else
        map_into(w, w->kernels->maps[real == FP_F32 ? MAP_DIVIDE_F32 : MAP_DIVIDE_F64][out.type], out,
                 (operands){.in = {middles}, .number = 1});
}

/* The math's divisor is 1 if the two keys are always the same, and 2 if a median may lie between them. */
void rank_tile(worker *w, span *spans) {
    const fp_math *math = w->math;
    const box out = operand_box(w, FP_RESULT, spans, OUTPUTS);
    const reduction r = {.kind = RANKED, .op = OP_MIN, .lanes = key_type(w), .fetch = fetch_keys};
    const box keys = math->one_by_one ? rank_one_by_one(w, spans) : reduce(w, &r, spans, NULL);
    if (math->family == FP_MODE && math->min_count)
        deliver_modes(w, out, keys);
    else if (math->divisor == 2)
        deliver_medians(w, out, keys);
    else if (out.type != math->lanes)
        deliver(w, out, values_of(w, keys));
    else
        map_into(w, w->kernels->maps[MAP_FROM_KEYS][out.type], out, (operands){.in = {keys}});
}
