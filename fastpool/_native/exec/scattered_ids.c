/* A look at a call's ids, before it runs. Ids that are sorted, clustered or mostly alike keep their cells in the cache
 * by themselves, and a deal would only copy their rows. */
#include "engine/deals.h"
#include "engine/id_table.h"

#define SAMPLES 256
#define CACHED_SHARE 32 /* of the cells, one in so many stay in the cache */
#define LINE_GROUPS 8   /* whose cells share a cache line */

/* Negative for a row that no group has. */
static int64_t group_of_row(const state_plan *plan, char *const *data, int64_t row) {
    const operand ids = plan->operand[FP_REGIONS];
    const int size = size_of(ids.type);
    uint64_t bits = read_bits(size, data[FP_REGIONS] + row * plan->axis[plan->row].step[FP_REGIONS]);
    if (ids.swapped) bits = swapped_bits(size, bits);
    if (is_signed(ids.type) && bits & sign_bit(ids.type)) bits |= ~all_bits(ids.type);
    if (has_input(plan, FP_ID_TABLE)) return group_of_id((const fp_id_table *)data[FP_ID_TABLE], bits);
    return bits < (uint64_t)plan->axis[plan->row].window.count ? (int64_t)bits : -1;
}

static int compare_groups(const void *a, const void *b) { return *(const int32_t *)a - *(const int32_t *)b; }

bool are_ids_scattered(const fp_plan *call, char *const *data) {
    const state_plan *const plan = call->states;
    const int64_t rows = plan->axis[plan->row].window.length;
    const int64_t near_groups = plan->axis[plan->row].window.count / CACHED_SHARE;
    int32_t far[SAMPLES]; /* the groups of sampled rows that aren't near the next row's */
    int count = 0;
    uint64_t seed = 0;
    for (int i = 0; i < SAMPLES; i++) {
        const int64_t row = (int64_t)(next_draw(&seed) >> 32) % (rows - 1);
        const int64_t own = group_of_row(plan, data, row);
        const int64_t next = group_of_row(plan, data, row + 1);
        if (own >= 0 && (next < 0 || llabs(next - own) > near_groups)) far[count++] = (int32_t)own;
    }
    qsort(far, count, sizeof *far, compare_groups);
    int apart = 0;
    for (int i = 1; i < count; i++) apart += far[i] - far[i - 1] >= LINE_GROUPS;
    return 4 * apart >= 3 * SAMPLES;
}
