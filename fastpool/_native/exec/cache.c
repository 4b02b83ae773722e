/* Keeps recent plans, one in each slot. A miss costs only the planning, so there is nothing to tune or to evict.
 *
 * A borrowed plan has left its slot, by one atomic exchange. So no plan is ever shared or locked: a thread that finds
 * its slot empty plans for itself. */
#include <stdatomic.h>

#include "engine/planner.h"

#define SLOT_BITS 9

/* The plan's passes and its key follow its axes. */
typedef struct {
    fp_plan plan;
    size_t slot, key_bytes;
    const void *key;
    plan_axis axis[];
} entry;

static _Atomic(entry *) slots[1 << SLOT_BITS];

/* Several sums side by side, since one would wait for each rotation. */
static size_t slot_of(const fp_request *request, size_t bytes) {
    uint64_t sums[4] = {0};
    const char *word = (const char *)request, *const end = word + bytes;
    for (; word + sizeof sums <= end; word += sizeof sums)
        for (int i = 0; i < 4; i++) sums[i] = (sums[i] << 7 | sums[i] >> 57) + read_bits(8, word + 8 * i);
    uint64_t mixed = 0;
    for (int i = 0; i < 4; i++) mixed = (mixed + sums[i]) * 0x9e3779b97f4a7c15u;
    return mixed >> (64 - SLOT_BITS);
}

fp_plan *fp_borrow_plan(const fp_request *request) {
    const size_t key_bytes = (const char *)&request->axis[request->rank] - (const char *)request;
    const size_t slot = slot_of(request, key_bytes), room = request->rank + 1;
    entry *e = atomic_exchange(&slots[slot], NULL);
    if (e && e->key_bytes == key_bytes && !memcmp(e->key, request, key_bytes)) return &e->plan;
    free(e);
    if (!(e = malloc(sizeof(entry) + room * (sizeof(plan_axis) + sizeof(planned_pass)) + key_bytes))) return NULL;
    e->plan = (fp_plan){.axis = e->axis, .pass = (planned_pass *)(e->axis + room)};
    e->slot = slot, e->key_bytes = key_bytes, e->key = memcpy(e->plan.pass + room, request, key_bytes);
    const uint64_t mode = fp_reset_float_mode();
    make_plan(&e->plan, request), fp_restore_float_mode(mode);
    return &e->plan;
}

void fp_return_plan(fp_plan *plan) { free(atomic_exchange(&slots[((entry *)plan)->slot], (entry *)plan)); }

const fp_summary *fp_summary_of(const fp_plan *plan) { return &plan->summary; }
