/* Gathers the piles of a portion, and reduces their rows as a call of its own: see engine/deals.h. */
#include "engine/deals.h"
#include "engine/tile.h"

#define ROOM (2 * SLACK) /* behind each gathered array, so that kernels can read all of it in place */

typedef struct {
    const char *records;
    int64_t rows;
} dealt_block;

/* A portion's blocks, in the order of their rows. */
typedef struct {
    dealt_block *block;
    int64_t count, rows;
} dealt_blocks;

/* Their fields, each without gaps. */
typedef struct {
    char **data; /* by array, with the call's own for those that weren't dealt */
    const uint32_t *positions;
    int64_t count;
} gathered_rows;

static const char *slot_of_part(const worker *w, int part) { return w->part + part * w->call_plan->slot_bytes; }

static pile pile_of(const worker *w, int part, int64_t portion) {
    return ((const pile *)slot_of_part(w, part))[portion];
}

static dealt_blocks list_blocks(worker *w, int64_t portion) {
    const fp_plan *const call = w->call_plan;
    const int64_t block_rows = call->deal.block_rows;
    const int64_t block_bytes = block_rows * call->deal.record_bytes;
    int64_t count = 0;
    for (int part = 0; part < call->parts; part++) count += pile_of(w, part, portion).full_blocks + 1;
    dealt_blocks list = {.block = TAKE(w, dealt_block, count)};
    for (int part = 0; part < call->parts; part++) {
        const char *const records = slot_of_part(w, part) + call->deal.records;
        const uint32_t *const next_blocks = (const uint32_t *)(slot_of_part(w, part) + call->deal.next_blocks);
        const pile p = pile_of(w, part, portion);
        int64_t block = portion;
        for (int64_t i = 0; i < p.full_blocks; i++) {
            list.block[list.count++] = (dealt_block){records + block * block_bytes, block_rows};
            block = next_blocks[block];
        }
        list.block[list.count++] = (dealt_block){records + block * block_bytes, p.top % block_rows};
        list.rows += p.full_blocks * block_rows + p.top % block_rows;
    }
    return list;
}

/* The two fields that each record starts with. The next block is fetched meanwhile. */
INLINE void copy_first_fields(int size, uint32_t *groups, char *data, dealt_block b, int64_t record_bytes,
                              uint32_t first_group, const char *next_block) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < b.rows; i++) {
        const char *const record = b.records + i * record_bytes;
        prefetch(next_block, i * record_bytes);
        groups[i] = first_group | (uint32_t)read_bits(GROUP_BYTES, record);
        memcpy(data + i * size, record + GROUP_BYTES, size);
    }
}

INLINE void copy_field(int size, char *array, int64_t first, dealt_block b, int64_t record_bytes, int64_t field) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < b.rows; i++)
        memcpy(array + (first + i) * size, b.records + i * record_bytes + field, size);
}

static int array_count(const worker *w) { return FP_INPUTS + w->plan->operation->output_count; }

static void *copy_of(worker *w, const void *data, int64_t bytes) { return memcpy(take(w, bytes), data, bytes); }

static gathered_rows gather_rows(worker *w, int64_t first_group) {
    const deal *const layout = &w->call_plan->deal;
    const operand *const operands = w->plan->operand;
    const dealt_blocks list = list_blocks(w, first_group / w->call_plan->portion_length);
    char **const data = copy_of(w, w->call->data, array_count(w) * sizeof(char *));
    FOR_EACH (input, layout->inputs) data[input] = take(w, list.rows * size_of(operands[input].type) + ROOM);
    uint32_t *const groups = take(w, list.rows * sizeof(uint32_t) + ROOM);
    data[FP_REGIONS] = (char *)groups;
    char *const positions = layout->position_field ? take(w, list.rows * POSITION_BYTES) : NULL;

    const int size = size_of(operands[FP_DATA].type);
    const int64_t step = layout->record_bytes;
    int64_t done = 0;
    for (int64_t i = 0; i < list.count; i++) {
        const dealt_block b = list.block[i];
        const char *const next_block = list.block[min(i + 1, list.count - 1)].records;
        WITH_SIZE(size, copy_first_fields, groups + done, data[FP_DATA] + done * size, b, step, (uint32_t)first_group,
                  next_block);
        FOR_EACH (input, layout->inputs & ~BIT(FP_DATA))
            WITH_SIZE(size_of(operands[input].type), copy_field, data[input], done, b, step, layout->field[input]);
        if (positions) copy_field(POSITION_BYTES, positions, done, b, step, layout->position_field);
        done += b.rows;
        spend(w, 1 + b.rows);
    }
    return (gathered_rows){data, (const uint32_t *)positions, list.rows};
}

/* The call's plan, but for one that takes so many gathered rows in one stage. */
static const fp_plan *plan_for_rows(worker *w, int64_t rows) {
    const fp_plan *const call = w->call_plan;
    operand *const operands = copy_of(w, w->plan->operand, array_count(w) * sizeof(operand));
    int64_t *const steps = copy_of(w, w->plan->axis[w->plan->row].step, array_count(w) * sizeof(int64_t));
    operands[FP_REGIONS] = (operand){.type = FP_U32};
    operands[FP_ID_TABLE].type = FP_TYPES;
    FOR_EACH (input, call->deal.inputs | BIT(FP_REGIONS)) {
        steps[input] = size_of(operands[input].type);
        operands[input].bytes = rows * steps[input] + ROOM;
    }

    fp_plan *const own = TAKE(w, fp_plan, 1);
    *own = (fp_plan){.tuning = call->tuning,
                     .windows = call->windows,
                     .only_seeks_empty = call->only_seeks_empty,
                     .stateless = call->stateless,
                     .parts = 1,
                     .portions = 1};
    state_plan **link = &own->states;
    FOR_STATES (s, call) {
        enter_state(w, s);
        state_plan *const copy = copy_state_plan(w);
        copy->operand = operands;
        copy->axis[copy->row].step = steps;
        if (s == call->counts) own->counts = copy;
        *link = copy;
        link = &copy->next;
    }
    return own;
}

/* Turns positions among the gathered rows into those among the call's. A group that falls short keeps its -1. */
static void restore_positions(worker *w, box out, gathered_rows rows) {
    const dim groups = out.dim[w->plan->row];
    for (int64_t g = 0; g < groups.extent; g++) {
        char *const result = out.data + g * groups.step;
        const uint64_t row = read_bits(8, result);
        if (row < (uint64_t)rows.count) write_bits(8, result, rows.positions[row]);
    }
}

void reduce_dealt_portion(worker *w, const slice *slices, region_visitor *visit) {
    const fp_plan *const call = w->call_plan;
    enter_state(w, call->states); /* which has the slots */
    const gathered_rows rows = gather_rows(w, slices[w->plan->row].first);
    slice *const own = copy_slices(w, slices);
    own[w->plan->row].high = rows.count;

    w->call = copy_of(w, &(fp_call){.data = rows.data, .stage = FP_WHOLE_TILES}, sizeof(fp_call));
    w->call_plan = plan_for_rows(w, rows.count);
    enter_state(w, w->call_plan->states);
    visit(w, own);
    w->call = w->whole_call;
    w->call_plan = call;
    enter_state(w, call->states);

    FOR_STATES (s, call)
        FOR_OUTPUTS (o, s->outputs)
            if (gives_positions(o)) restore_positions(w, output_box(w, o, slices), rows);
}
