/* Finding an id's group in an fp_id_table. */
#pragma once

#include "types.h"

#define IDS_AHEAD 24 /* whose slots are prefetched */

INLINE uint64_t hash_of_id(uint64_t id) { return (id ^ id >> 32) * 0x9e3779b97f4a7c15u; }

INLINE void prefetch_slot(const fp_id_table *table, uint64_t id) {
    prefetch(&table->slots[hash_of_id(id) >> (64 - table->bits)], 0);
}

/* The slot that has the id, or the free one that would. The first try spreads neighbouring ids evenly, but crowds those
 * of some strides. So the others are a step apart that follows no pattern, and is odd so as to reach every slot. */
INLINE int64_t slot_for_id(const fp_id_table *table, uint64_t id) {
    const uint64_t last = ((uint64_t)1 << table->bits) - 1;
    const uint64_t hash = hash_of_id(id);
    uint64_t slot = hash >> (64 - table->bits);
    while (RARELY(table->slots[slot].id != id && table->slots[slot].group >= 0)) {
        const uint64_t step = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9u >> (64 - table->bits) | 1;
        slot = (slot + step) & last;
    }
    return (int64_t)slot;
}

/* -1 for an id that isn't listed. */
INLINE int64_t group_of_id(const fp_id_table *table, uint64_t id) { return table->slots[slot_for_id(table, id)].group; }
