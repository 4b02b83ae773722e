/* Requests, and the recent plans that were made for them: one in each slot. A miss costs only the planning, so there is
 * nothing to tune or to evict.
 *
 * A borrowed plan has left its slot, by one atomic exchange. So no plan is ever shared or locked: a thread that finds
 * its slot empty plans for itself. A plan may outlive its operation, but is then never found again. */
#include <stdatomic.h>

#include "engine/deals.h"
#include "engine/planner.h"

#define SLOT_BITS 9
#define LANES 4 /* of a hash. One sum alone would wait for each rotation. */

uint64_t fp_new_serial(void) {
    static _Atomic uint64_t next;
    return next++;
}

/* A request's axes, strides and storage lie in one block, in that order. Its size is filled up to whole lanes.
 * The room for addresses lies behind it. */
static size_t layout_bytes(const fp_request *request) {
    const size_t axes = request->rank * sizeof(fp_axis);
    const size_t strides = (size_t)request->rank * request->arrays * sizeof(int64_t);
    return round_up(axes + strides + request->arrays * sizeof(fp_storage), LANES * 8);
}

bool fp_open_request(fp_request *request, const fp_operation *operation, int rank) {
    *request = (fp_request){.operation = operation, .rank = rank, .arrays = FP_INPUTS + operation->output_count};
    const size_t bytes = layout_bytes(request);
    request->axis = malloc(bytes + request->arrays * sizeof(char *));
    if (!request->axis) return false;
    request->strides = (int64_t *)(request->axis + rank);
    request->storage = (fp_storage *)(request->strides + (size_t)rank * request->arrays);
    request->data = (char **)((char *)request->axis + bytes);
    memset(request->strides, 0, bytes - rank * sizeof(fp_axis));
    for (int array = 0; array < request->arrays; array++) request->storage[array].type = FP_TYPES;
    return true;
}

void fp_close_request(fp_request *request) {
    free(request->axis);
    request->axis = NULL;
}

/* All of the request that a plan was made for. */
typedef struct {
    size_t slot;
    uint64_t serial;
    fp_tuning tuning;
    bool strays;
    int64_t footprint_taps;
    int rank;
    char layout[];
} key;

static _Atomic(fp_plan *) slots[1 << SLOT_BITS];

static size_t slot_of(const fp_request *request, size_t bytes) {
    const char *const layout = (const char *)request->axis;
    uint64_t sums[LANES] = {request->operation->serial, request->strays, request->footprint_taps};
    for (size_t at = 0; at < bytes; at += sizeof sums)
        for (int i = 0; i < LANES; i++) sums[i] = (sums[i] << 7 | sums[i] >> 57) + read_bits(8, layout + at + 8 * i);
    uint64_t mixed = 0;
    for (int i = 0; i < LANES; i++) mixed = (mixed + sums[i]) * 0x9e3779b97f4a7c15u;
    return mixed >> (64 - SLOT_BITS);
}

static bool matches(const key *k, const fp_request *request, size_t bytes) {
    return k->serial == request->operation->serial && k->rank == request->rank && k->strays == request->strays &&
           k->footprint_taps == request->footprint_taps && !memcmp(&k->tuning, &request->tuning, sizeof(fp_tuning)) &&
           !memcmp(k->layout, request->axis, bytes);
}

static fp_plan *borrow_plan(const fp_request *request) {
    const size_t bytes = layout_bytes(request);
    const size_t slot = slot_of(request, bytes);
    fp_plan *plan = atomic_exchange(&slots[slot], NULL);
    if (plan && matches(plan->key, request, bytes)) return plan;
    free_plan(plan);

    const uint64_t mode = fp_reset_float_mode();
    plan = make_plan(request, sizeof(key) + bytes);
    fp_restore_float_mode(mode);
    if (!plan) return NULL;
    key *const k = plan->key;
    *k = (key){slot,         request->operation->serial, request->tuning, request->strays, request->footprint_taps,
               request->rank};
    memcpy(k->layout, request->axis, bytes);
    return plan;
}

fp_plan *fp_borrow_plan(const fp_request *request, char *const *data) {
    fp_plan *const plan = borrow_plan(request);
    if (!plan || !deals(plan) || is_forced(plan->states, ID_deal) || are_ids_scattered(plan, data)) return plan;
    free_plan(plan);
    fp_request without_deal = *request;
    without_deal.tuning.forbidden |= BIT(ID_deal);
    return borrow_plan(&without_deal);
}

void fp_return_plan(fp_plan *plan) {
    const key *const k = plan->key;
    free_plan(atomic_exchange(&slots[k->slot], plan));
}

const fp_summary *fp_summary_of(const fp_plan *plan) { return &plan->summary; }
