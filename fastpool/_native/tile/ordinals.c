/* Turns values into keys, and keys into their ordinals: their places in sorted order. */
#include "engine/ranks.h"

#define FEW_KEYS 12     /* that are sorted by insertion */
#define WIDEST_DIGIT 11 /* bits: its counts and the lines being filled stay in L1 */
#define SPARE_BITS 13   /* beyond those that number the keys: a float's exponent tells few of them apart */

/* Bytes are widened if the key is, for a lane that must count many taps. */
box keys_of(worker *w, box values, fp_type key) {
    if (size_of(key) > size_of(values.type)) values = converted(w, values, key);
    box keys = mapped(w, MAP_TO_KEYS, values.type, (operands){.in = {values}});
    return keys.type = key, keys;
}

/* An item has a key's position in its low half. */
static void sort_by_insertion(const int64_t *keys, uint64_t *items, int64_t count) {
    for (int64_t i = 1, j; i < count; i++) {
        const uint64_t item = items[i];
        for (j = i; j && keys[(uint32_t)items[j - 1]] > keys[(uint32_t)item]; j--) items[j] = items[j - 1];
        items[j] = item;
    }
}

/* Runs the statement for each `batch` of items from the i-th on, which are all loaded first: see AT_ONCE. */
#define IN_BATCHES(from, count, ...)                                                                                   \
    for (int64_t i = 0; i < count;) {                                                                                  \
        uint64_t batch[AT_ONCE];                                                                                       \
        if (count - i >= AT_ONCE) {                                                                                    \
            enum { size = AT_ONCE };                                                                                   \
            FOR_BATCH batch[j] = from[i + j];                                                                          \
            __VA_ARGS__;                                                                                               \
            i += size, spend(w, size / 2);                                                                             \
        } else {                                                                                                       \
            enum { size = 1 };                                                                                         \
            batch[0] = from[i];                                                                                        \
            __VA_ARGS__;                                                                                               \
            i++;                                                                                                       \
        }                                                                                                              \
    }
#define FOR_BATCH _Pragma("GCC unroll 8") for (int j = 0; j < size; j++)

/* One round of a radix sort. */
static void distribute(worker *w, uint64_t *to, const uint64_t *from, int64_t count, uint32_t *starts, int shift,
                       uint32_t digits) {
    uint32_t at[AT_ONCE];
    memset(starts, 0, digits * sizeof(uint32_t));
    IN_BATCHES(from, count, FOR_BATCH starts[batch[j] >> shift & (digits - 1)]++)
    for (uint32_t digit = 0, total = 0, own; digit < digits; digit++, total += own)
        own = starts[digit], starts[digit] = total;
    IN_BATCHES(from, count, FOR_BATCH at[j] = starts[batch[j] >> shift & (digits - 1)]++;
               FOR_BATCH to[at[j]] = batch[j])
}

/* By the leading bits in which the keys differ, which go into the items' high halves. Ties are then sorted likewise. */
static void sort_items(worker *w, const int64_t *keys, uint64_t *items, uint64_t *spare, int64_t count) {
    if (count <= FEW_KEYS) return sort_by_insertion(keys, items, count);
    int64_t least = INT64_MAX, greatest = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        least = min(least, keys[(uint32_t)items[i]]), greatest = max(greatest, keys[(uint32_t)items[i]]);
        if (RARELY(i % LONGEST_STRETCH == LONGEST_STRETCH - 1)) look_up(w);
    }
    if (least == greatest) return;
    const int differing = 1 + last_of((uint64_t)greatest - least), count_bits = last_of(count);
    const int leading = (int)min(differing, min(count_bits + SPARE_BITS, 32)), dropped = differing - leading;
    const int rounds = (int)min(4, ceil_div(leading, min(count_bits, WIDEST_DIGIT))),
              width = (int)ceil_div(leading, rounds);
    const uint32_t digits = 1u << width;
    const scratch_mark mark = w->scratch;
    uint32_t *starts = TAKE(w, uint32_t, digits);
    uint64_t *from = rounds % 2 ? spare : items, *to = rounds % 2 ? items : spare;
    IN_BATCHES(items, count,
               FOR_BATCH from[i + j] =
                   ((uint64_t)keys[(uint32_t)batch[j]] - least) >> dropped << 32 | (uint32_t)batch[j])
    for (int round = 0; round < rounds; round++) {
        uint64_t *const sorted = to;
        distribute(w, to, from, count, starts, 32 + round * width, digits);
        to = from, from = sorted;
    }
    w->scratch = mark;
    for (int64_t first = 0, last = 1; dropped && last <= count; last++) {
        if (last < count && (items[last] ^ items[first]) >> 32 == 0) continue;
        if (RARELY(last - first > 1)) spend(w, last - first), sort_items(w, keys, items + first, spare, last - first);
        first = last;
    }
}

/* Gives the box, which has no gaps, ordinals in place of its keys. Equal keys may have a `shared` one. */
ordinals replace_by_ordinals(worker *w, box *b, bool shared) {
    const int64_t count = volume(w, b->dim, 0), highest = (int64_t)highest_bits(b->type);
    const int64_t *keys = (const int64_t *)converted(w, *b, FP_I64).data;
    uint64_t *items = TAKE(w, uint64_t, count);
    int64_t *sorted = TAKE(w, int64_t, count), listed = shared ? 0 : count;
    for (int64_t i = 0; i < count; spend(w, min(count, LONGEST_STRETCH)))
        for (const int64_t end = min(count, i + LONGEST_STRETCH); i < end; i++) items[i] = i;
    sort_items(w, keys, items, (uint64_t *)sorted, count);
    *b = new_box(w, b->dim, FP_U32);
    uint32_t *const ordinal = (uint32_t *)b->data;
    IN_BATCHES(items, count, FOR_BATCH sorted[i + j] = keys[(uint32_t)batch[j]])

    if (shared) {
        for (int64_t i = 0; i < count; i++) {
            if (!i || sorted[i] != sorted[listed - 1]) sorted[listed++] = sorted[i];
            items[i] = (uint64_t)(listed - 1) << 32 | (uint32_t)items[i];
        }
    }
    IN_BATCHES(items, count,
               FOR_BATCH ordinal[(uint32_t)batch[j]] = (uint32_t)(shared ? batch[j] >> 32 : (uint64_t)i + j))
    range numbers = {0, listed};
    if (is_float(w->plan->operand[FP_FIRST].type))
        while (numbers.first < listed && sorted[numbers.first] == -highest - 1) numbers.first++;
    if (skips_missing(&w->plan->reduction))
        while (numbers.last && sorted[numbers.last - 1] == highest) numbers.last--;
    return (ordinals){.keys = sorted, .count = listed, .numbers = numbers};
}
