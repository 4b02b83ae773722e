/* Rows by ids whose cells would outgrow the caches are *dealt*. Each part copies its rows into a pile for each portion
 * of the groups. A portion then gathers its piles, in the order of their rows, and reduces them as a call of its own.
 * So no cell is merged or leaves the cache, and no state knows of the deal. */
#pragma once

#include "engine/statistic.h"
#include "engine/window_kind.h"

/* A row's *record* has the low bits of its group's number, then its element of the data, and then any other fields.
 * The portion tells the number's other bits. */
#define GROUP_BYTES 2
#define POSITION_BYTES 4

/* A pile is a chain of blocks of records, which starts with the block that has its portion's number. */
typedef struct {
    uint32_t top;         /* the place of its next record */
    uint32_t full_blocks; /* before the one that holds that place */
} pile;

INLINE bool deals(const fp_plan *call) { return call->deal.block_rows; }
INLINE bool gives_positions(const output_plan *o) { return o->statistic->facts.result == FP_GIVES_POSITION; }

/* plan/deals.c. Cuts the parts and the portions, if a deal would pay for scattered ids. Returns whether it has. */
bool plan_deal(fp_plan *call, int wanted);

/* exec/scattered_ids.c. Whether most rows of a plan that deals would miss the cache without it, by a sample. */
bool are_ids_scattered(const fp_plan *call, char *const *data);

/* windows/group_deals.c: a task of the first stage. */
void deal_part(worker *w, const slice *slices);

/* windows/dealt_portions.c: one of the second. It visits the portion with only its own rows as the inputs. */
void reduce_dealt_portion(worker *w, const slice *slices, region_visitor *visit);
