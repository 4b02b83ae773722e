/* Whether rows by ids are dealt, and how a part's slot then holds them. */
#include "engine/deals.h"

#include "engine/planner.h"

#define USUAL_RECORD 10   /* bytes. A longer one needs more groups to pay. */
#define GROUP_RECORDS 320 /* the most bytes of records for each group, so that scratch follows the result's size */
#define MOST_RECORDS (512 << 20) /* and in all, since the input may be a file that is larger than memory */
#define LEAST_PART (1 << 18)     /* rows */
#define PORTION_GROUPS 4096      /* whose cells and usual rows fit L2 */
#define USUAL_PORTIONS 256       /* beyond which the tops of their piles crowd each other out of L1 */
#define MOST_PORTION_GROUPS (1 << 8 * GROUP_BYTES)
#define LEAST_BLOCK 64 /* rows */
#define MOST_BLOCK 512
#define PILE_BLOCKS 4 /* in a usual pile, so that the unused end of its last is a small share */

/* Of single elements along one axis. */
static bool can_deal(const state_plan *plan) {
    const fp_window *const groups = &plan->axis[plan->row].window;
    FOR_AXES (a, plan)
        if (a != plan->row && plan->axis[a].window.length > 1) return false;
    const bool can_be_cut = groups->count > 1 && groups->length > 1;
    return groups->kind == FP_IDS && can_be_cut && groups->count <= INT32_MAX && groups->length <= INT32_MAX;
}

static bool needs_positions(const fp_plan *call) {
    FOR_STATES (s, call)
        FOR_OUTPUTS (o, s->outputs)
            if (gives_positions(o)) return true;
    return false;
}

/* A record has fields for the data, and for the masks and weights that differ from row to row. */
static deal lay_out_record(const fp_plan *call) {
    const state_plan *const plan = call->states;
    deal d = {.record_bytes = GROUP_BYTES};
    for (int input = FP_DATA; input < FP_REGIONS; input++) {
        if (input != FP_DATA && !plan->axis[plan->row].step[input]) continue;
        d.inputs |= BIT(input);
        d.field[input] = (int8_t)d.record_bytes;
        d.record_bytes += size_of(plan->operand[input].type);
    }
    if (needs_positions(call)) {
        d.position_field = (int8_t)d.record_bytes;
        d.record_bytes += POSITION_BYTES;
    }
    return d;
}

/* The groups from which a state's cells miss L3 so often that a deal pays, as measured with 4 million rows on Zen 3.
 * The misses of several states add up. */
static double crowded_from(const fp_plan *call, const state_plan *s) {
    if (s->state.kind == SORTED || s->state.has_pairs) return 75e3;
    if (s->state.kind == ARGMAX) return 250e3;
    if (s->state.kind == MOMENTS) return 470e3;
    const int cell_bytes = s == call->counts ? (int)sizeof(uint64_t) : size_of(s->state.acc);
    return 9.4e6 / cell_bytes;
}

static bool pays_to_deal(const fp_plan *call, const fp_window *groups, double record_bytes) {
    double crowding = 0;
    FOR_STATES (s, call) crowding += (double)groups->count / crowded_from(call, s);
    const bool fits =
        (double)groups->length * record_bytes <= fmin((double)groups->count * GROUP_RECORDS, MOST_RECORDS);
    return fits && crowding >= fmax(1, record_bytes / USUAL_RECORD);
}

static int64_t power_of_two_within(int64_t wanted, int64_t least, int64_t most) {
    return (int64_t)1 << last_of(min(max(wanted, least), most));
}

static void cut_parts_and_portions(fp_plan *call, const fp_window *groups, int wanted) {
    const bool is_small = call->tuning.small_tiles;
    const int64_t least_groups = min(is_small ? 4 : PORTION_GROUPS, groups->count / 2);
    const int64_t usual_groups = 2 * ceil_div(groups->count, USUAL_PORTIONS) - 1; /* so that they are rounded up */
    cut_portions_of(call, power_of_two_within(usual_groups, least_groups, MOST_PORTION_GROUPS));
    call->part_axis = call->states->row;
    call->parts = (int)power_of_two_within(groups->length / (is_small ? 1 : LEAST_PART), 2, max(wanted, 2));
}

/* However the rows fall, each pile has one block that isn't full. */
static void lay_out_slot(fp_plan *call, int64_t part_rows) {
    deal *const d = &call->deal;
    const int64_t usual_block = part_rows / call->portions / PILE_BLOCKS;
    d->block_rows = call->tuning.small_tiles ? 4 : power_of_two_within(usual_block, LEAST_BLOCK, MOST_BLOCK);
    const int64_t blocks = part_rows / d->block_rows + call->portions;
    d->next_blocks = call->portions * sizeof(pile);
    d->records = round_up(d->next_blocks + blocks * sizeof(uint32_t), FP_CACHE_LINE);
    add_to_slots(call, call->states, d->records + blocks * d->block_rows * d->record_bytes);
}

bool plan_deal(fp_plan *call, int wanted) {
    const state_plan *const plan = call->states;
    const fp_window *const groups = &plan->axis[plan->row].window;
    if (!can_deal(plan) || !is_allowed(plan, ID_deal)) return false;
    const deal record = lay_out_record(call);
    if (!is_forced(plan, ID_deal) && !pays_to_deal(call, groups, (double)record.record_bytes)) return false;

    call->deal = record;
    cut_parts_and_portions(call, groups, wanted);
    lay_out_slot(call, ceil_div(groups->length, call->parts));
    return true;
}
