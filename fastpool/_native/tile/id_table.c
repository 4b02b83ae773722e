/* Makes the hash table of the ids that a caller lists. */
#include "engine/id_table.h"

#define LEAST_BITS 10 /* a small table is in the first cache anyway, so it may as well have few collisions */

/* At most a quarter of the slots are used. */
static int slot_bits(int64_t count) { return (int)max(LEAST_BITS, 66 - __builtin_clzll((uint64_t)count | 1)); }

size_t fp_id_table_bytes(int64_t count) {
    const fp_id_table *table;
    return sizeof *table + (sizeof *table->slots << slot_bits(count));
}

void fp_fill_id_table(fp_id_table *table, const uint64_t *ids, const int64_t *groups, int64_t count) {
    memset(table, 0xff, fp_id_table_bytes(count));
    table->bits = slot_bits(count);
    for (int64_t i = 0; i < count; i++) {
        if (i + IDS_AHEAD < count) prefetch_slot(table, ids[i + IDS_AHEAD]);
        const int64_t slot = slot_for_id(table, ids[i]);
        table->slots[slot].id = ids[i];
        table->slots[slot].group = groups[i];
    }
}
