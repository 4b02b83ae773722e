/* One thread's state during a call: its scratch, which is a stack, and its report. */
#pragma once

#include <setjmp.h>

#include "engine/plan.h"

#define LOOK_WORK 200000          /* from a tenth of a millisecond to a few */
#define LONGEST_STRETCH (1 << 21) /* elements that a loop takes without reporting its work */

typedef struct block block;
typedef struct {
    block *block;
    char *next, *end;
    int64_t held;
} scratch_mark;

typedef struct {
    const fp_plan *plan;
    fp_call *call;
    const kernel_table *kernels;
    const numerics *numerics;
    int rank, vector_bytes;
    block *first_block, *second_block; /* of its two stacks; few plans need the second */
    scratch_mark scratch;
    char *part; /* the free room in the current part's slot; when merging, in that of the tile's first part */
    int part_number;
    uint64_t *tallies; /* of the current tile's groups, once they are known */
    bool is_caller;
    bool ignores_masks; /* they leave out none of the current tile's inputs */
    int64_t last_look;  /* the work at which it last looked for an interruption */
    fp_report report;
    jmp_buf on_failure;
} worker;

/* Abandons the thread's share of the call. */
_Noreturn void fail(worker *w, fp_status status, int64_t index);
void open_scratch(worker *w, int share);
void close_scratch(worker *w, int share);
void grow_scratch(worker *w, size_t bytes);
scratch_mark second_stack(worker *w);
void poll_signals(fp_call *call);
void look_up(worker *w);

/* Aligned to a cache line. Assigning an earlier value to w->scratch gives back all that was taken since. */
INLINE void *take(worker *w, int64_t bytes) {
    bytes = round_up(bytes, FP_CACHE_LINE);
    if (RARELY(w->scratch.end - w->scratch.next < bytes)) grow_scratch(w, bytes);
    w->report.scratch = max(w->report.scratch, w->scratch.held += bytes);
    return (w->scratch.next += bytes) - bytes;
}
#define TAKE(w, type, count) ((type *)take(w, (int64_t)sizeof(type) * (count)))

/* Called beside the work itself, so that no fallback goes unreported. */
INLINE void ran(worker *w, method_id id) { w->report.methods |= BIT(id); }
/* Reports work. Every long loop does, since this is also where a call is interrupted. */
INLINE void spend(worker *w, int64_t work) {
    if (RARELY((w->report.work += work) - w->last_look > LOOK_WORK)) look_up(w);
}
INLINE bool only_reducing(const worker *w) { return w->call->phase == FP_REDUCE_PARTS; }
