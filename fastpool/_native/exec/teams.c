/* How many threads a call really takes, in a process that has other work and limits of its own.
 *
 * OpenMP's barriers wait for every thread, and one that has no core keeps them for a tick of the scheduler. So calls
 * keep a balance of the time that threads have saved and lost. While a loss is being repaid, jobs that are too short to
 * bear another stay on the calling thread. Races on these figures only blur them. */
#include <pthread.h>
#include <stdatomic.h>

#include "engine/worker.h"

#define MOST_CREDIT 4000000 /* nanoseconds saved that may excuse a later loss */
#define FIRST_PAUSE 8       /* times a loss, before threads are tried again; it doubles if they lose again */
#define LONGEST_PAUSE 128
#define MOST_LOSS 16000000 /* nanoseconds: longer ones say that the process was stopped, not that cores are busy */
#define BEARABLE 4         /* a job this many times as long as a loss still gains from threads */

static _Atomic int64_t credit = MOST_CREDIT / 2, pause_factor = FIRST_PAUSE, last_loss, paused_until;
static bool forked;
static _Thread_local int started = 1; /* OpenMP keeps a team for each calling thread */

#ifndef _WIN32
static void note_fork(void) { forked = true; }
static __attribute__((constructor)) void watch_forks(void) { pthread_atfork(NULL, NULL, note_fork); }
#endif
bool fp_was_forked(void) { return forked; }

static void *idle(void *nothing) { return nothing; }

/* In kibibytes, unless a letter follows. */
static void take_openmps_stack_size(pthread_attr_t *attributes) {
    char *rest = getenv("OMP_STACKSIZE") ? getenv("OMP_STACKSIZE") : getenv("GOMP_STACKSIZE");
    if (!rest) return;
    const size_t size = strtoull(rest, &rest, 10);
    const int unit = rest[strspn(rest, " ")] | 0x20;
    pthread_attr_setstacksize(attributes, size << (unit == 'b' ? 0 : unit == 'm' ? 20 : unit == 'g' ? 30 : 10));
}

/* OpenMP ends the process if it can't start a thread, so that is tried here first. */
static int startable(int wanted) {
    pthread_t threads[FP_MAX_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes), take_openmps_stack_size(&attributes);
    int count = 0;
    while (started + count < wanted && !pthread_create(&threads[count], &attributes, idle, NULL)) count++;
    for (started += count; count;) pthread_join(threads[--count], NULL);
    return pthread_attr_destroy(&attributes), started;
}

int fp_team_size(const fp_plan *plan, int wanted, int processors, int64_t now) {
    const bool spares_cores = now < paused_until && plan->nanoseconds < BEARABLE * last_loss;
    if (!plan->tuning.all_threads) wanted = spares_cores ? 1 : (int)min(wanted, processors);
    return forked ? 1 : wanted <= started ? wanted : startable(wanted);
}

/* A share that lost its core seems slow, so the others' speed bounds what one thread would have taken. */
void fp_settle(fp_plan *plan, const fp_call *call, int64_t start) {
    const int64_t now = fp_now();
    double busy = 0, work = 0, quickest = INFINITY;
    for (const fp_share *share = call->share; share < call->share + call->shares; share++) {
        busy += (double)share->busy, work += (double)share->report.work;
        if (share->report.work) quickest = fmin(quickest, (double)share->busy / (double)share->report.work);
    }
    plan->nanoseconds = (int64_t)fmin(busy, 2 * quickest * work);
    const int64_t loss = min(now - start - plan->nanoseconds, MOST_LOSS), balance = credit - loss;
    atomic_store_explicit(&credit, min(max(balance, 0), MOST_CREDIT), memory_order_relaxed);
    if (balance >= MOST_CREDIT) atomic_store_explicit(&pause_factor, FIRST_PAUSE, memory_order_relaxed);
    if (balance >= 0) return;
    last_loss = loss;
    paused_until = now - balance * pause_factor;
    if (loss > MOST_CREDIT / 4) pause_factor = min(2 * pause_factor, LONGEST_PAUSE);
}
