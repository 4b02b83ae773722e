/* Ends a call early: at a failure, or when the calling thread has found a signal. */
#include <time.h>

#include "engine/worker.h"

#define POLL_INTERVAL 50000000 /* nanoseconds */

void fail(worker *w, fp_status status, int64_t index) {
    w->report.status = status, w->report.index = index;
    longjmp(w->on_failure, 1);
}

int64_t fp_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* For the calling thread alone. A short call never asks. */
void poll_signals(fp_call *call) {
    if (call->stopped) return;
    const int64_t now = fp_now();
    if (now < call->next_poll) return;
    if (call->next_poll && call->interrupted()) __atomic_store_n(&call->stopped, true, __ATOMIC_RELAXED);
    call->next_poll = now + POLL_INTERVAL;
}

void look_up(worker *w) {
    w->last_look = w->report.work;
    if (w->is_caller) poll_signals(w->whole_call);
    if (__atomic_load_n(&w->whole_call->stopped, __ATOMIC_RELAXED)) fail(w, FP_INTERRUPTED, 0);
}
