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

/* What is known of the current tile's counts of valid taps. They are worked out once, for all outputs. */
typedef struct {
    box counts;
    box enough;         /* as flag_enough gives it */
    int64_t enough_for; /* the `min_count` of those flags; 0 if there are none yet */
    double enough_ddof; /* and what else they were compared with */
    int updates;        /* how often any of that has been worked out */
} tile_counts;

/* Stands in front of each state's share of a part's slot, on a cache line of its own. */
typedef struct {
    bool has_doubts;
    bool met_extremes; /* as `reduced` has it */
    /* For each of the state's reductions: whether one of the two runs of parts that meet at this part is merged. */
    bool is_half_done[FP_CACHE_LINE - 2];
} slot_header;

struct worker {
    const fp_plan *call_plan;
    const state_plan *plan; /* of the state that it is working on */
    fp_call *call;
    fp_call *whole_call;         /* the same, except while it reduces dealt rows as a call of their own */
    const kernel_table *kernels; /* that state's */
    int vector_bytes;
    int rank;
    bool is_caller;

    block *first_block, *second_block; /* of its two stacks; few plans need the second */
    scratch_mark scratch;

    char *slot; /* of the current part; when finishing, of the tile's first part */
    char *part; /* the free room in it */
    int part_number;
    const slice *whole_tile; /* of which it has a part, or finishes a portion */
    int reductions;          /* that the current state has put in the slot */

    bool ignores_masks;       /* they leave out none of the current tile's inputs */
    bool has_doubts;          /* the current state met a value that only a `redo` gets right */
    bool has_suspect_weights; /* the current tile met one that may be bad */
    tile_counts known;        /* in scratch */
    uint64_t *group_sizes;    /* of the current tile: see cells.h */
    bool has_group_sizes;
    bool are_sizes_cleared;   /* in the current walk */
    bool walk_copies;         /* its rows, as it fetches them */
    struct cells *valid_rows; /* of the current tile's groups, if they may miss some and are counted; else NULL */
    bool has_valid_rows;
    span_list spans;    /* of the current tile, counted from its first input */
    int64_t first_span; /* the output that the first of them is */

    int64_t last_look; /* the work at which it last looked for an interruption */
    fp_report report;
    jmp_buf on_failure;
};

INLINE void enter_state(worker *w, const state_plan *plan) {
    w->plan = plan;
    w->kernels = plan->kernels;
    w->vector_bytes = plan->kernels->vector_bytes;
    if (w->slot) w->part = w->slot + plan->slot_offset + sizeof(slot_header);
}

/* Of the current state, so many parts after the current one. */
INLINE slot_header *header_of(const worker *w, int64_t parts) {
    return (slot_header *)(w->slot + parts * w->call_plan->slot_bytes + w->plan->slot_offset);
}

/* Abandons the thread's share of the call. */
_Noreturn void fail(worker *w, fp_status status, int64_t index);
void open_scratch(worker *w, int share);
void close_scratch(worker *w, int share);
/* Does nothing for a small stretch. */
void ask_for_huge_pages(char *memory, size_t bytes);
void grow_scratch(worker *w, size_t bytes);
scratch_mark second_stack(worker *w);
bool take_overflow(void);
bool take_underflow(void);
void poll_signals(fp_call *call);
void look_up(worker *w);

/* Aligned to a cache line. Assigning an earlier value to w->scratch gives back all that was taken since. */
INLINE void *take(worker *w, int64_t bytes) {
    bytes = round_up(bytes, FP_CACHE_LINE);
    if (RARELY(w->scratch.end - w->scratch.next < bytes)) grow_scratch(w, bytes);
    char *const room = w->scratch.next;
    w->scratch.next += bytes;
    w->scratch.held += bytes;
    w->report.scratch = max(w->report.scratch, w->scratch.held);
    return room;
}
#define TAKE(w, type, count) ((type *)take(w, (int64_t)sizeof(type) * (count)))

/* Pseudo-random, and the same from the same seed. Its low bits have short periods. */
INLINE uint64_t next_draw(uint64_t *seed) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return *seed;
}

/* Called beside the work itself, so that no fallback goes unreported. */
INLINE void ran(worker *w, method_id id) { w->report.methods[id / 64] |= BIT(id % 64); }
/* Reports work. Every long loop does, since this is also where a call is interrupted. */
INLINE void spend(worker *w, int64_t work) {
    w->report.work += work;
    if (RARELY(w->report.work - w->last_look > LOOK_WORK)) look_up(w);
}
INLINE bool only_reducing(const worker *w) { return w->call->stage == FP_REDUCE_PARTS; }
