/* The size of a call's team of threads, in a process that has other work and limits of its own.
 *
 * A team is as large as its call is allowed, however small the job. GNU OpenMP ends the threads that a smaller team
 * leaves out and starts new ones for a larger, and other libraries, such as PyTorch, share those threads. Three things
 * make a team smaller: a fork, a limit that keeps threads from starting, and cores that are too few or too busy. */
#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>

#include "engine/worker.h"

/* Forks. GNU OpenMP hangs in a child whose parent had a team. */

static bool forked;

#ifndef _WIN32
static void note_fork(void) { forked = true; }
static __attribute__((constructor)) void watch_forks(void) { pthread_atfork(NULL, NULL, note_fork); }
#endif

bool fp_was_forked(void) { return forked; }

/* Starting threads. OpenMP ends the process if it can't start one, so those that a team lacks are tried here first.
 *
 * That needs a record of the threads that OpenMP has, which it doesn't tell. They are those of the calling thread's
 * last team, unless another library has since run a smaller one. So each member reports its own end, and the record
 * holds only while no member of any team has ended. */

static _Thread_local struct {
    int size;              /* with the calling thread; 0 before its first team */
    int64_t ended_members; /* the count below, when the team was sized */
} last_team;

static _Atomic int64_t ended_members;
static pthread_key_t membership; /* has a value in each thread that OpenMP started and that has been in a team */
static bool has_membership;      /* false if the process had no key left */

static void note_end_of_member(void *unused) {
    (void)unused;
    ended_members++;
}

static __attribute__((constructor)) void watch_members(void) {
    has_membership = pthread_key_create(&membership, note_end_of_member) == 0;
}

void fp_join_team(int member, int size) {
    if (member == 0) {
        last_team.size = size;
        return;
    }
    static _Thread_local bool is_watched; /* asking the key would read a cache line that each call writes */
    if (is_watched) return;
    is_watched = has_membership && pthread_setspecific(membership, &membership) == 0;
    if (!is_watched) ended_members++; /* its end would go unseen */
}

/* The threads that OpenMP surely has for the calling thread, which is one of them. */
static int running_threads(void) {
    const int64_t ended = ended_members;
    if (ended != last_team.ended_members) {
        last_team.size = 0;
        last_team.ended_members = ended;
    }
    return (int)max(last_team.size, 1);
}

/* The bytes of stack that the environment asks OpenMP to give each thread, or 0 for the default. */
static size_t openmp_stack_size(void) {
    const char *setting = getenv("OMP_STACKSIZE");
    if (!setting) setting = getenv("GOMP_STACKSIZE");
    if (!setting) return 0;
    char *unit;
    const size_t number = strtoull(setting, &unit, 10);
    unit += strspn(unit, " ");
    switch (tolower((unsigned char)*unit)) {
    case 'b': return number;
    case 'm': return number << 20;
    case 'g': return number << 30;
    default: return number << 10;
    }
}

static void *pass_gate(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* How many of `wanted` more threads can start. They wait at a gate, so that all count against a limit at once. */
static int startable_threads(int wanted) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    const size_t stack_size = openmp_stack_size();
    if (stack_size) pthread_attr_setstacksize(&attributes, stack_size);

    pthread_mutex_t gate;
    pthread_mutex_init(&gate, NULL);
    pthread_mutex_lock(&gate);
    pthread_t threads[FP_MAX_THREADS];
    int started = 0;
    while (started < wanted && pthread_create(&threads[started], &attributes, pass_gate, &gate) == 0) started++;
    pthread_mutex_unlock(&gate);

    for (int thread = 0; thread < started; thread++) pthread_join(threads[thread], NULL);
    pthread_mutex_destroy(&gate);
    pthread_attr_destroy(&attributes);
    return started;
}

/* Busy cores. OpenMP's barriers wait for every thread, and one that has no core keeps them for a tick of the scheduler.
 * So calls keep a balance of the time that threads have saved and lost. A loss that it doesn't cover starts a pause, in
 * which jobs that are too short to bear another stay on the calling thread. Races on these figures only blur them. */

#define MOST_CREDIT 4000000 /* nanoseconds saved that may excuse a later loss */
#define FIRST_PAUSE 8       /* times a loss, before threads are tried again; it doubles if they lose again */
#define LONGEST_PAUSE 128
#define MOST_LOSS 16000000 /* nanoseconds: longer ones say that the process was stopped, not that cores are busy */
#define BEARABLE 4         /* a job this many times as long as a loss still gains from threads */

static _Atomic int64_t credit = MOST_CREDIT / 2; /* the balance, in nanoseconds */
static _Atomic int64_t pause_factor = FIRST_PAUSE;
static _Atomic int64_t last_loss;    /* nanoseconds: the one that started the last pause */
static _Atomic int64_t paused_until; /* a time of `fp_now` */

static bool is_paused(const fp_plan *plan, int64_t now) {
    return now < paused_until && plan->nanoseconds < BEARABLE * last_loss;
}

/* The nanoseconds that one thread would have taken over a call. A share that lost its core seems slow, so the speed of
 * the quickest share bounds the estimate. */
static int64_t serial_time(const fp_call *call) {
    double busy = 0;
    double work = 0;
    double least_time_per_work = INFINITY;
    for (int number = 0; number < call->shares; number++) {
        const fp_share *share = &call->share[number];
        busy += (double)share->busy;
        work += (double)share->report.work;
        if (!share->report.work) continue;
        least_time_per_work = fmin(least_time_per_work, (double)share->busy / (double)share->report.work);
    }
    return (int64_t)fmin(busy, 2 * least_time_per_work * work);
}

/* Enters in the balance what a team that began at `start` has saved or lost. */
void fp_settle(fp_plan *plan, const fp_call *call, int64_t start) {
    const int64_t now = fp_now();
    plan->nanoseconds = serial_time(call);
    const int64_t loss = min(now - start - plan->nanoseconds, MOST_LOSS);
    const int64_t balance = credit - loss;
    atomic_store_explicit(&credit, min(max(balance, 0), MOST_CREDIT), memory_order_relaxed);
    if (balance >= MOST_CREDIT) atomic_store_explicit(&pause_factor, FIRST_PAUSE, memory_order_relaxed);
    if (balance >= 0) return;

    const int64_t debt = -balance;
    last_loss = loss;
    paused_until = now + debt * pause_factor;
    if (loss > MOST_CREDIT / 4) pause_factor = min(2 * pause_factor, LONGEST_PAUSE);
}

/* `wanted` is what the call is allowed, up to FP_MAX_THREADS. A team of 1 opens no parallel region, so it leaves
 * OpenMP's threads as they are. */
int fp_team_size(const fp_plan *plan, int wanted, int processors, int64_t now) {
    if (forked) return 1;
    if (!plan->tuning.all_threads) {
        if (is_paused(plan, now)) return 1;
        wanted = (int)min(wanted, processors);
    }
    const int running = running_threads();
    if (wanted <= running) return wanted;
    return running + startable_threads(wanted - running);
}
