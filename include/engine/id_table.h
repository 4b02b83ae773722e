/* Finding an id's group in an fp_id_table. */
#pragma once

#include "types.h"

/* The slot that has the id, or the free one that would. */
INLINE int64_t slot_for_id(const fp_id_table *table, uint64_t id) {
    const uint64_t last = ((uint64_t)1 << table->bits) - 1;
    uint64_t slot = (id ^ id >> 32) * 0x9e3779b97f4a7c15u >> (64 - table->bits);
    while (RARELY(table->slots[slot].id != id && table->slots[slot].group >= 0)) slot = (slot + 1) & last;
    return (int64_t)slot;
}

/* -1 for an id that isn't listed. */
INLINE int64_t group_of_id(const fp_id_table *table, uint64_t id) { return table->slots[slot_for_id(table, id)].group; }
