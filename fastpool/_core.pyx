"""The door to the engine: borrows a request's plan, releases the GIL, and shares the tasks among OpenMP's threads."""

from cython.parallel cimport parallel, threadid
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

import threading

cdef extern from "Python.h":
    int PyErr_CheckSignals()
    unsigned long PyThread_get_thread_ident() nogil

cdef extern from * nogil:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define FP_OPENMP 1
    #else
    #define FP_OPENMP 0
    #define omp_get_level() 0
    #define omp_get_max_threads() 1
    #define omp_get_num_procs() 1
    #define omp_get_num_threads() 1
    #endif
    """
    bint FP_OPENMP
    int omp_get_level()
    int omp_get_max_threads()
    int omp_get_num_procs()
    int omp_get_num_threads()

cdef extern from "fastpool.h" nogil:
    enum:
        FP_WHOLE_TILES, FP_REDUCE_PARTS, FP_FINISH_PARTS, FP_STAGES, FP_MAX_THREADS

    ctypedef struct fp_statistic:
        const char *name
        int result
        bint takes_ddof, takes_quantile, allows_empty, sorts, uses_positions, backward

    ctypedef struct fp_plan:
        pass

    ctypedef struct fp_id_table:
        pass

    ctypedef struct fp_summary:
        int refusal
        const char *isa
        int64_t tiles, part_bytes
        int64_t[FP_STAGES] tasks
        int threads, finishing_threads
        bint copies

    ctypedef struct fp_share:
        fp_report report

    ctypedef struct fp_call:
        char **data
        char *parts
        int stage, shares
        fp_share *share
        int64_t *task_times
        int (*interrupted)() noexcept nogil
        int64_t next_poll
        bint stopped

    const fp_statistic *fp_statistic_at(int number)
    size_t fp_id_table_bytes(int64_t count)
    void fp_fill_id_table(fp_id_table *table, const uint64_t *ids, const int64_t *groups, int64_t count)
    uint64_t fp_new_serial()
    bint fp_open_request(fp_request *request, const fp_operation *operation, int rank)
    void fp_close_request(fp_request *request)
    fp_plan *fp_borrow_plan(const fp_request *request, char **data)
    void fp_return_plan(fp_plan *plan)
    const fp_summary *fp_summary_of(const fp_plan *plan)
    void fp_block_extents(const fp_request *request, int64_t *extents)
    void fp_open_parts(const fp_plan *plan, char *parts)
    void fp_run_share(const fp_plan *plan, fp_call *call, int share, bint is_caller)
    void fp_await_shares(fp_call *call)
    int fp_team_size(const fp_plan *plan, int wanted, int processors, int64_t now)
    void fp_join_team(int member, int size)
    void fp_settle(fp_plan *plan, const fp_call *call, int64_t start)
    bint fp_was_forked()
    int64_t fp_now()
    uint64_t fp_reset_float_mode()
    void fp_restore_float_mode(uint64_t mode)
    const char *fp_isa_name(int position, int *vector_bytes)
    const char *fp_method_name(int position)

cdef fp_tuning tuning = fp_tuning(isa=-1, all_threads=False, small_tiles=False, forced=0, forbidden=0)
cdef object observer = None
cdef list timed_runs = None
cdef int processors = 1
cdef int64_t processors_read = 0
cdef unsigned long main_thread = threading.main_thread().ident

cdef enum:
    AFFINITY_AGE = 500_000  # nanoseconds after which it is read again; that takes a system call


cdef dict list_vector_bytes():
    cdef int size
    cdef dict found = {}
    while fp_isa_name(len(found), &size):
        name = fp_isa_name(len(found), &size).decode()
        found[name] = size
    return found


cdef list list_methods():
    cdef list found = []
    while fp_method_name(len(found)):
        found.append(fp_method_name(len(found)).decode())
    return found


cdef dict list_statistics():
    cdef dict found = {}
    while fp_statistic_at(len(found)):
        s = fp_statistic_at(len(found))
        facts = [s.result, s.takes_ddof, s.takes_quantile, s.allows_empty, s.sorts, s.uses_positions, s.backward]
        found[s.name.decode()] = len(found), *facts
    return found


OPENMP = FP_OPENMP
LIMIT = FP_LIMIT
VECTOR_BYTES = list_vector_bytes()  # of each instruction set that this CPU runs, best last
METHODS = list_methods()
STATISTICS = list_statistics()  # by name: the number, and the other fields of its fp_statistic


def id_table(bytes ids not None, bytes groups not None):
    """The bytes of an ``fp_id_table``, from those of distinct 64-bit ids and of their groups' int64 numbers."""
    assert len(ids) == len(groups)
    cdef int64_t count = len(ids) // 8
    table = bytearray(fp_id_table_bytes(count))
    fp_fill_id_table(<fp_id_table *> <char *> table, <uint64_t *> <char *> ids, <int64_t *> <char *> groups, count)
    return table


cdef class DefaultFloats:
    """A block in which floats round as the engine's do, whatever mode the caller has set."""

    cdef uint64_t mode

    def __enter__(self):
        self.mode = fp_reset_float_mode()

    def __exit__(self, kind, error, traceback, /):
        fp_restore_float_mode(self.mode)


def openmp_limit():
    """OpenMP's thread limit for the calling thread."""
    return omp_get_max_threads()


def was_forked():
    """Since this module was loaded, by Python or from C."""
    return fp_was_forked()


def tune(**changes):
    """Changes fields of the process's ``fp_tuning``, and returns all as they were."""
    global tuning
    cdef dict before = tuning
    if changes:
        tuning = before | changes
    return before


def observe(listener):
    """Has ``listener(report, isa, tiles, copies, threads, team)`` hear of each run, and returns the one before."""
    global observer
    before, observer = observer, listener
    return before


def time_tasks(list runs):
    """Has each run add to that list, until it is given None.

    An entry has the int64 nanoseconds of its tasks, and for each stage the count of those and the most threads.
    """
    global timed_runs
    timed_runs = runs


cdef uint64_t new_serial() noexcept:
    return fp_new_serial()


cdef int open_request(fp_request *request, const fp_operation *operation, int rank) except -1:
    if not fp_open_request(request, operation, rank):
        raise MemoryError("fastpool could not allocate its scratch memory")


cdef void close_request(fp_request *request) noexcept:
    fp_close_request(request)


cdef list block_extents(fp_request *request):
    cdef int64_t[FP_MAX_AXES] extents
    request.tuning = tuning
    fp_block_extents(request, extents)
    return [extents[axis] for axis in range(request.rank)]


cdef int interrupted() noexcept nogil:
    """Leaves a handler's exception set, for `run` to raise."""
    if PyThread_get_thread_ident() != main_thread and not fp_was_forked():  # no other runs signal handlers
        return 0
    with gil:
        return PyErr_CheckSignals()


cdef void run_shares(const fp_plan *plan, fp_call *call, int thread, int team) noexcept nogil:
    """One member's part in a team. A spare member, whose number is past the last share, finds no task."""
    cdef int share = thread
    fp_join_team(thread, team)
    while share < call.shares:  # the team may be smaller than was asked for
        fp_run_share(plan, call, share, thread == 0)
        share += omp_get_num_threads()
    if thread == 0:
        fp_await_shares(call)


cdef int team_size(const fp_plan *plan, int allowed) noexcept:
    """The threads to ask OpenMP for. That doesn't follow the size of the job; exec/teams.c says why."""
    global processors, processors_read
    if allowed == 1 or omp_get_level() > 0:  # inside another parallel region, a team's threads would all be new
        return 1
    cdef int64_t now = fp_now()
    if now - processors_read > AFFINITY_AGE:
        processors, processors_read = omp_get_num_procs(), now
    return fp_team_size(plan, allowed, processors, now)


cdef inline int first_output(int one, int other) noexcept nogil:
    """Of two that count from 1, where 0 is none."""
    return min(one, other) if one and other else one | other


cdef void add_report(fp_report *total, const fp_report *own) noexcept nogil:
    """The total's failure is that of the first task that failed."""
    cdef int word
    for word in range(FP_METHOD_WORDS):
        total.methods[word] |= own.methods[word]
    total.work += own.work
    total.copied += own.copied
    total.scratch = max(total.scratch, own.scratch)
    total.short_output = first_output(total.short_output, own.short_output)
    total.clashing_output = first_output(total.clashing_output, own.clashing_output)
    if own.status != FP_OK and (total.status == FP_OK or own.task < total.task):
        total.status = own.status
        total.output = own.output
        total.task = own.task
        total.index = own.index


cdef void run_stage(fp_plan *plan, fp_call *call, int stage, int shares, int team, fp_report *total) noexcept nogil:
    cdef int share
    cdef int64_t start
    call.stage, call.shares = stage, shares
    memset(call.share, 0, shares * sizeof(fp_share))
    if shares == 1:  # without a parallel region, which a forked child must never enter
        fp_run_share(plan, call, 0, True)
    else:
        start = fp_now()
        with parallel(num_threads=team):  # prange would wait at a second barrier
            run_shares(plan, call, threadid(), team)
        fp_settle(plan, call, start)
    for share in range(shares):
        add_report(total, &call.share[share].report)


cdef void run_stages(fp_plan *plan, fp_call *call, int shares, int team, fp_report *total) noexcept nogil:
    cdef const fp_summary *summary = fp_summary_of(plan)
    if not call.parts:
        run_stage(plan, call, FP_WHOLE_TILES, shares, team, total)
        return
    fp_open_parts(plan, call.parts)
    run_stage(plan, call, FP_REDUCE_PARTS, shares, team, total)
    if call.task_times:
        call.task_times += summary.tasks[FP_REDUCE_PARTS]
    if total.status == FP_OK:
        run_stage(plan, call, FP_FINISH_PARTS, min(shares, summary.finishing_threads), team, total)


cdef int64_t *task_times_for(const fp_summary *summary) except? NULL:
    """Room for the times of all stages, if a benchmark wants them."""
    if timed_runs is None:
        return NULL
    stages = [(summary.tasks[FP_WHOLE_TILES], summary.threads)]
    if summary.part_bytes:
        stages = [
            (summary.tasks[FP_REDUCE_PARTS], summary.threads),
            (summary.tasks[FP_FINISH_PARTS], summary.finishing_threads),
        ]
    times = bytearray(8 * sum([tasks for tasks, _ in stages]))
    timed_runs.append((times, stages))
    return <int64_t *> <char *> times


cdef int run(fp_request *request, char **data, thread_count, threads, fp_report *report) except -1:
    """``thread_count(threads, most)`` says how many threads the call is allowed, if its work pays for several."""
    cdef fp_call call
    cdef fp_share own
    cdef char *memory = NULL
    memset(report, 0, sizeof(fp_report))
    report.status = FP_NO_MEMORY
    request.tuning = tuning
    cdef fp_plan *plan = fp_borrow_plan(request, data)
    if not plan:
        return 0
    cdef fp_summary summary = fp_summary_of(plan)[0]
    cdef int allowed = 1, team = 1, shares = 1
    call.stopped, call.next_poll, call.interrupted = False, 0, interrupted
    try:
        if summary.refusal != FP_OK:
            report.status = summary.refusal
            return 0
        if summary.threads > 1:
            allowed = thread_count(threads, FP_MAX_THREADS)
            team = team_size(plan, allowed)
            shares = min(team, summary.threads)
        call.share = &own
        if shares > 1 or summary.part_bytes:
            memory = <char *> malloc((shares + 1) * sizeof(fp_share) + summary.part_bytes)
            if not memory:
                return 0
            call.share = <fp_share *> (memory + FP_CACHE_LINE - <uintptr_t> memory % FP_CACHE_LINE)
        call.data = data
        call.parts = <char *> (call.share + shares) if summary.part_bytes else NULL
        report.status = FP_OK
        call.task_times = task_times_for(&summary)
        with nogil:
            run_stages(plan, &call, shares, team, report)
    finally:
        free(memory)
        fp_return_plan(plan)
    if call.stopped:
        return -1
    if observer is not None:
        observer(report[0], summary.isa.decode(), summary.tiles, summary.copies, min(allowed, summary.threads), shares)
