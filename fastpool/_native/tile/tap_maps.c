/* The map that tells which neighbouring windows hold an ordinal: see kernels/quantile_lanes.h. */
#include "engine/batches.h"
#include "engine/ranks.h"

/* The ordinals that lanes can walk while a set exchanges the ends of one run, and while it finds one result. */
#define WALKED_FOR_A_RUN 8
#define WALKED_FOR_A_RESULT 48

/* The elements from a window's start to the end of its last run. */
static int64_t reach_of_runs(tap_runs runs) {
    int64_t reach = 0;
    for (int64_t i = 0; i < runs.count; i++) reach = max(reach, runs.run[i].offset + runs.run[i].length);
    return reach;
}

tap_map map_taps(worker *w, tap_runs runs, box ordinals, int64_t count) {
    const int64_t lanes = w->vector_bytes / sizeof(uint32_t);
    const int64_t beyond = lanes + reach_of_runs(runs);
    int8_t *const holders = memset(TAKE(w, int8_t, beyond + lanes), 0, beyond + lanes);
    for (const tap_run *run = runs.run; run < runs.run + runs.count; run++)
        memset(holders + beyond - run->offset - run->length, -1, run->length);
    spend(w, runs.count + beyond / 16);

    /* Past both ends, any value will do: a walk gets there only once it has met all that it lacked. The padding writes
     * to the first entry behind the end. */
    uint32_t *const entries = TAKE(w, uint32_t, count + 2 * WALKED_AT_ONCE) + WALKED_AT_ONCE;
    memset(entries - WALKED_AT_ONCE, 0, WALKED_AT_ONCE * sizeof(uint32_t));
    memset(entries + count, 0, WALKED_AT_ONCE * sizeof(uint32_t));
    const uint32_t *const ordinal = (const uint32_t *)ordinals.data;
    const int64_t elements = volume(w, ordinals.dim, 0);
    IN_BATCHES(ordinal, elements, FOR_BATCH entries[batch[j]] = (uint32_t)(beyond - 1 - i - j))

    const int64_t walk_limit = w->plan->tuning.small_tiles ? 0 : WALKED_FOR_A_RUN * runs.count + WALKED_FOR_A_RESULT;
    return (tap_map){ordinals.data, entries, holders, (uint32_t)beyond, walk_limit};
}
