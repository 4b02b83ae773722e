/* Turns values into keys, and keys into their ordinals: their places in sorted order. */
#include "engine/batches.h"
#include "engine/ranks.h"

#define FEW_KEYS 12     /* that are sorted by insertion */
#define WIDEST_DIGIT 11 /* bits: its counts and the lines being filled stay in L1 */
#define SPARE_BITS 13   /* beyond those that number the keys: a float's exponent tells few of them apart */

/* The values as keys. Bytes are widened if the key is, for a lane that must count many taps. */
box keys_of(worker *w, box values, fp_type key) {
    if (size_of(key) > size_of(values.type)) values = converted(w, values, key);
    box keys = mapped(w, MAP_TO_KEYS, values.type, (operands){.in = {values}, .settings = key_settings_of(w->plan)});
    keys.type = key;
    return keys;
}

void fill_with_missing_keys(worker *w, box planes) {
    for (int64_t plane = 0; plane < key_planes(&w->plan->wanted); plane++)
        fill_box(w, plane_of(planes, plane), highest_bits(planes.type));
}

/* Sorts items by their keys. An item has a key's position in its low half. */
static void sort_by_insertion(const int64_t *keys, uint64_t *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        const uint64_t item = items[i];
        int64_t j = i;
        for (; j && keys[(uint32_t)items[j - 1]] > keys[(uint32_t)item]; j--) items[j] = items[j - 1];
        items[j] = item;
    }
}

/* One round of a radix sort. */
static void distribute(worker *w, uint64_t *to, const uint64_t *from, int64_t count, uint32_t *starts, int shift,
                       uint32_t digits) {
    uint32_t at[AT_ONCE];
    memset(starts, 0, digits * sizeof(uint32_t));
    IN_BATCHES(from, count, FOR_BATCH starts[batch[j] >> shift & (digits - 1)]++)
    uint32_t total = 0;
    for (uint32_t digit = 0; digit < digits; digit++) {
        const uint32_t own = starts[digit];
        starts[digit] = total;
        total += own;
    }
    IN_BATCHES(from, count, FOR_BATCH at[j] = starts[batch[j] >> shift & (digits - 1)]++;
               FOR_BATCH to[at[j]] = batch[j])
}

/* Sorts items by the leading bits in which their keys differ, which go into the items' high halves. Ties are then
 * sorted likewise. */
static void sort_items(worker *w, const int64_t *keys, uint64_t *items, uint64_t *spare, int64_t count) {
    if (count <= FEW_KEYS) {
        sort_by_insertion(keys, items, count);
        return;
    }
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        least = min(least, keys[(uint32_t)items[i]]);
        greatest = max(greatest, keys[(uint32_t)items[i]]);
        if (RARELY(i % LONGEST_STRETCH == LONGEST_STRETCH - 1)) look_up(w);
    }
    if (least == greatest) return;
    const int differing = 1 + last_of((uint64_t)greatest - least);
    const int count_bits = last_of(count);
    const int leading = (int)min(differing, min(count_bits + SPARE_BITS, 32));
    const int dropped = differing - leading;
    const int rounds = (int)min(4, ceil_div(leading, min(count_bits, WIDEST_DIGIT)));
    const int width = (int)ceil_div(leading, rounds);
    const uint32_t digits = 1u << width;
    const scratch_mark mark = w->scratch;
    uint32_t *starts = TAKE(w, uint32_t, digits);
    uint64_t *from = rounds % 2 ? spare : items;
    uint64_t *to = rounds % 2 ? items : spare;
    IN_BATCHES(items, count,
               FOR_BATCH from[i + j] =
                   ((uint64_t)keys[(uint32_t)batch[j]] - least) >> dropped << 32 | (uint32_t)batch[j])
    for (int round = 0; round < rounds; round++) {
        uint64_t *const sorted = to;
        distribute(w, to, from, count, starts, 32 + round * width, digits);
        to = from;
        from = sorted;
    }
    w->scratch = mark;
    int64_t first = 0;
    for (int64_t last = 1; dropped && last <= count; last++) {
        if (last < count && (items[last] ^ items[first]) >> 32 == 0) continue;
        if (RARELY(last - first > 1)) {
            spend(w, last - first);
            sort_items(w, keys, items + first, spare, last - first);
        }
        first = last;
    }
}

/* Sorts the keys of a box without gaps. */
sorted_keys sort_keys(worker *w, box b) {
    const int64_t count = volume(w, b.dim, 0);
    const int64_t *const keys = (const int64_t *)converted(w, b, FP_I64).data;
    uint64_t *const items = TAKE(w, uint64_t, count);
    int64_t *const sorted = TAKE(w, int64_t, count + 1);
    for (int64_t done = 0; done < count; done += LONGEST_STRETCH) {
        const int64_t end = min(count, done + LONGEST_STRETCH);
        for (int64_t i = done; i < end; i++) items[i] = i;
        spend(w, min(count, LONGEST_STRETCH));
    }
    sort_items(w, keys, items, (uint64_t *)sorted, count);
    IN_BATCHES(items, count, FOR_BATCH sorted[i + j] = keys[(uint32_t)batch[j]])
    return (sorted_keys){sorted, items, count};
}

/* Keeps one of each run of equal keys, and puts each item's place among those into its high half. Returns their count.
 */
static int64_t merge_equal_keys(sorted_keys sorted) {
    int64_t distinct = 0;
    for (int64_t i = 0; i < sorted.count; i++) {
        if (!i || sorted.keys[i] != sorted.keys[distinct - 1]) sorted.keys[distinct++] = sorted.keys[i];
        sorted.items[i] = (uint64_t)(distinct - 1) << 32 | (uint32_t)sorted.items[i];
    }
    return distinct;
}

/* Replaces the box of keys by one of their ordinals. If equal keys have a `shared` one, `sorted` is used up. */
ordinals number_keys(worker *w, sorted_keys sorted, bool shared, box *keys) {
    const int64_t missing = (int64_t)highest_bits(keys->type);
    const int64_t nan = -missing - 1;
    const int64_t listed = shared ? merge_equal_keys(sorted) : sorted.count;
    sorted.keys[listed] = missing;
    *keys = new_box(w, keys->dim, FP_U32);
    uint32_t *const ordinal = (uint32_t *)keys->data;
    IN_BATCHES(sorted.items, sorted.count,
               FOR_BATCH ordinal[(uint32_t)batch[j]] = (uint32_t)(shared ? batch[j] >> 32 : (uint64_t)i + j))
    range numbers = {0, listed};
    if (is_float(w->plan->source_type))
        while (numbers.first < listed && sorted.keys[numbers.first] == nan) numbers.first++;
    if (skips_values(w->plan->missing))
        while (numbers.last && sorted.keys[numbers.last - 1] == missing) numbers.last--;
    return (ordinals){.keys = sorted.keys, .count = listed, .numbers = numbers};
}

/* The least key, and the greatest that isn't missing. */
INLINE range range_of_keys(int size, const char *keys, int64_t count, bool skips, int64_t missing) {
    range found = {INT64_MAX, INT64_MIN};
    for (int64_t i = 0; i < count; i++) {
        const int64_t key = read_signed(size, keys + i * size);
        found.first = min(found.first, key);
        found.last = max(found.last, skips && key == missing ? found.last : key);
    }
    return found;
}

/* How far each key is from the least. Those that are further than the greatest, being missing, are just behind it. */
INLINE void count_from(int size, uint32_t *distances, bool *occurs, const char *keys, int64_t count, range used) {
    const uint64_t behind = used.last - used.first + 1;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t beyond_least = (uint64_t)read_signed(size, keys + i * size) - used.first;
        const uint64_t distance = beyond_least < behind ? beyond_least : behind;
        distances[i] = (uint32_t)distance;
        occurs[distance] = true;
    }
}

bool number_close_keys(worker *w, box *keys, ordinals *all) {
    if (is_float(w->plan->source_type)) return false;
    const int size = size_of(keys->type);
    const int64_t count = volume(w, keys->dim, 0);
    const int64_t missing = (int64_t)highest_bits(keys->type);
    const range used = WITH_SIZE(size, range_of_keys, keys->data, count, skips_values(w->plan->missing), missing);
    spend(w, 2 * count);
    if (used.first > used.last || (uint64_t)used.last - used.first >= FEW_ORDINALS - 1) return false;

    const box numbered = new_box(w, keys->dim, FP_U32);
    uint32_t *const numbers = (uint32_t *)numbered.data;
    bool occurs[FEW_ORDINALS] = {0};
    WITH_SIZE(size, count_from, numbers, occurs, keys->data, count, used);

    const int64_t behind = used.last - used.first + 1;
    int64_t *const listed = TAKE(w, int64_t, behind + 2);
    uint32_t ordinal_at[FEW_ORDINALS];
    uint32_t different = 0;
    for (int64_t distance = 0; distance < behind; distance++) {
        ordinal_at[distance] = different;
        listed[different] = used.first + distance;
        different += occurs[distance];
    }
    ordinal_at[behind] = different;
    listed[different] = missing;
    listed[different + 1] = missing;
    if (different < behind)
        for (int64_t i = 0; i < count; i++) numbers[i] = ordinal_at[numbers[i]];
    *keys = numbered;
    *all = (ordinals){.keys = listed, .count = different + 1, .numbers = {0, different}};
    return true;
}
