/* Deals a part's rows onto the piles of their portions: see engine/deals.h. */
#include "engine/deals.h"
#include "engine/regions.h"
#include "engine/tile.h"

#define DEALT_AT_ONCE 1024 /* rows, whose lists stay in L1 */

typedef struct {
    pile *piles;
    uint32_t *next_blocks;
    char *records;
    size_t record_bytes;
    uint32_t block_rows, used_blocks;
    int portion_bits;
} dealer;

/* Returns the first place of an unused block. */
static uint32_t new_block(dealer *d) {
    const uint32_t place = d->used_blocks * d->block_rows;
    d->used_blocks++;
    prefetch(d->records, place * d->record_bytes);
    return place;
}

static dealer new_dealer(const worker *w) {
    const fp_plan *const call = w->call_plan;
    dealer d = {.piles = (pile *)w->part,
                .next_blocks = (uint32_t *)(w->part + call->deal.next_blocks),
                .records = w->part + call->deal.records,
                .record_bytes = call->deal.record_bytes,
                .block_rows = (uint32_t)call->deal.block_rows,
                .portion_bits = first_of(call->portion_length)};
    for (int portion = 0; portion < call->portions; portion++) d.piles[portion] = (pile){.top = new_block(&d)};
    return d;
}

/* For a pile whose top has just left its block. */
static __attribute__((noinline, cold)) void extend_pile(dealer *d, pile *p) {
    d->next_blocks[(p->top - 1) >> first_of(d->block_rows)] = d->used_blocks;
    p->top = new_block(d);
    p->full_blocks++;
}

/* Starts a record on top of the group's pile. Each pile fills a cache line of its own, so the next one is fetched. */
INLINE char *start_record(int size, dealer d, dealer *changing, uint32_t group, const char *element) {
    pile *const p = &d.piles[group >> d.portion_bits];
    const uint32_t place = p->top;
    char *const record = d.records + place * d.record_bytes;
    p->top = place + 1;
    prefetch(record, FP_CACHE_LINE);
    write_bits(GROUP_BYTES, record, group);
    memcpy(record + GROUP_BYTES, element, size);
    if (RARELY(!((place + 1) & (d.block_rows - 1)))) extend_pile(changing, p);
    return record;
}

/* The loop reads a copy of the dealer, which stays in registers. */
INLINE void start_records(int size, dealer *changing, const char *data, shuffled_rows own, char **records) {
    const dealer d = *changing;
    int64_t i = 0;
    for (; i + AT_ONCE <= own.count; i += AT_ONCE) {
        prefetch_next_piece(own.next, i);
        _Pragma("GCC unroll 8") for (int j = 0; j < AT_ONCE; j++) {
            records[i + j] = start_record(size, d, changing, own.cells[i + j], data + (i + j) * size);
        }
    }
    for (; i < own.count; i++) records[i] = start_record(size, d, changing, own.cells[i], data + i * size);
}

INLINE void fill_field(int size, char *const *records, int64_t field, const char *elements, int64_t count) {
    for (int64_t i = 0; i < count; i++) memcpy(records[i] + field, elements + i * size, size);
}

static const char *own_elements(worker *w, int input, const slice *piece, shuffled_rows own) {
    box elements = operand_box(w, input, piece, INPUTS);
    elements.swapped = false; /* so their bytes stay in that order */
    return elements_of_rows(w, elements, own);
}

static int element_size(const worker *w, int input) { return size_of(w->plan->operand[input].type); }

static void deal_piece(worker *w, dealer *d, const slice *piece) {
    const deal *const layout = &w->call_plan->deal;
    const box ids = ids_of(w, piece);
    const shuffled_rows own = number_rows(w, ids, piece);
    /* This fails at the bad id. If another thread has changed that since, the piece's rows are left out. */
    if (!own.cells) streaks_of(w, ids, piece);
    if (!own.count) return;

    char **const records = TAKE(w, char *, own.count);
    WITH_SIZE(element_size(w, FP_DATA), start_records, d, own_elements(w, FP_DATA, piece, own), own, records);
    FOR_EACH (input, layout->inputs & ~BIT(FP_DATA)) {
        const char *const elements = own_elements(w, input, piece, own);
        WITH_SIZE(element_size(w, input), fill_field, records, layout->field[input], elements, own.count);
    }
    const int64_t field = layout->position_field;
    const int64_t first = piece[w->plan->row].low;
    for (int64_t i = 0; field && i < own.count; i++)
        write_bits(POSITION_BYTES, records[i] + field, first + (own.rows ? own.rows[i] : i));
    spend(w, own.count);
}

void deal_part(worker *w, const slice *slices) {
    enter_state(w, w->call_plan->states); /* which has the slot */
    slice *const piece = copy_slices(w, slices);
    confine_to_part(w, piece);
    slice *const rows = &piece[w->plan->row];
    const int64_t end = rows->high;
    dealer d = new_dealer(w);
    ran(w, ID_deal);
    const scratch_mark mark = w->scratch;
    for (; rows->low < end; rows->low = rows->high) {
        rows->high = min(rows->low + DEALT_AT_ONCE, end);
        deal_piece(w, &d, piece);
        w->scratch = mark;
    }
}
