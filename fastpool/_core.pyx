# cython: auto_pickle=False, cdivision=True, boundscheck=False, wraparound=False
"""Runs plans: takes the arrays' addresses, releases the GIL, and shares the tasks among OpenMP's threads."""

from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_GetItem, PyTuple_Size
from cython.parallel cimport parallel, threadid
from libc.stdint cimport uintptr_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from ._engine cimport (
    FP_MERGE_PARTS, FP_OK, FP_OPERANDS, FP_REDUCE_PARTS, FP_RESULT, FP_WHOLE_TILES, fp_available_kernels,
    fp_axis, fp_call, fp_kernels_name, fp_outcome, fp_pass, fp_plan, fp_run_share, fp_share, fp_vector_bytes,
)
from ._numpy cimport PyArray_Check, PyArray_ImportNumPyAPI, array_data

cdef extern from * nogil:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define FP_OPENMP 1
    #else
    #define FP_OPENMP 0
    #define omp_get_max_threads() 1
    #define omp_get_num_procs() 1
    #define omp_get_num_threads() 1
    #endif
    """
    bint FP_OPENMP
    int omp_get_max_threads()
    int omp_get_num_procs()
    int omp_get_num_threads()

cdef extern from "fastpool.h":
    cpdef enum:
        STENCIL_TAPS
        HALVE_TAPS
        TRIPLE_TAPS
        FAN_TAPS
        DOUBLINGS
        ROUTE_TAPS
        LADDER_RESULTS
        SCAN_BLOCK
        CROWDING
        BLOCK_BYTES
        SLACK
        HEADROOM

cdef enum:
    MOST_THREADS = 256

OPENMP = FP_OPENMP
PyArray_ImportNumPyAPI()


def openmp_limit():
    """OpenMP's thread limit for the calling thread."""
    return omp_get_max_threads()


def processor_count():
    return omp_get_num_procs()


def instruction_sets():
    """The vector size in bytes of each instruction set that this CPU runs. A plan names one by its position."""
    found = {}
    while fp_available_kernels(len(found)):
        kernels = fp_available_kernels(len(found))
        found[fp_kernels_name(kernels).decode()] = fp_vector_bytes(kernels)
    return found


cdef void run_shares(const fp_plan *plan, const fp_call *call, int share) noexcept nogil:
    while share < call.shares:  # the team may be smaller than was asked for
        fp_run_share(plan, call, share)
        share += omp_get_num_threads()


cdef fp_outcome run_phase(const fp_plan *plan, fp_call *call, int shares) noexcept nogil:
    """The outcome is that of the first task that failed."""
    cdef fp_share room[MOST_THREADS + 1]
    cdef int share
    call.shares, call.share = shares, <fp_share *> (<uintptr_t> &room[1] // sizeof(fp_share) * sizeof(fp_share))
    memset(call.share, 0, shares * sizeof(fp_share))
    cdef fp_outcome first = call.share.outcome
    if shares == 1:  # without a parallel region, which a forked child must never enter
        fp_run_share(plan, call, 0)
    else:
        with parallel(num_threads=shares):  # prange would wait at a second barrier
            run_shares(plan, call, threadid())
    for share in range(shares):
        outcome = call.share[share].outcome
        if outcome.status != FP_OK and (first.status == FP_OK or outcome.task < first.task):
            first = outcome
    return first


cdef fp_outcome run_plan(const fp_plan *plan, fp_call *call, int shares) noexcept nogil:
    cdef fp_outcome outcome
    call.phase = FP_REDUCE_PARTS if call.parts else FP_WHOLE_TILES
    outcome = run_phase(plan, call, shares)
    if call.parts and outcome.status == FP_OK:
        call.phase = FP_MERGE_PARTS
        outcome = run_phase(plan, call, 1)
    return outcome


cdef int list_addresses(char **addresses, tuple arrays, Py_ssize_t slots) except -1:
    cdef PyObject *array
    cdef Py_ssize_t slot, count = PyTuple_Size(arrays)
    for slot in range(slots):
        array = PyTuple_GetItem(arrays, slot) if slot < count else NULL
        if array and not PyArray_Check(array):
            raise TypeError("a plan takes NumPy arrays")
        addresses[slot] = array_data(array) if array else NULL
    return 0


cdef class Plan:
    """A call's work, for arrays of exactly the layouts that it was made for. Nothing here checks those again.

    Parameters that aren't fields of ``fp_plan``: `useful_threads` is the most that the work pays for;
    ``thread_count(threads, useful)`` says how many to use; ``recover(status, index, inputs, outputs, threads)``
    answers a failure; and ``observe(threads)``, if given, hears of each run.
    """

    def __cinit__(self, *, isa, math, operands, axes, passes, row, tiles, parts, part_axis, part_bytes,
                  trim, useful_threads, thread_count, recover, observe):
        self.plan.axis = <fp_axis *> calloc(len(axes), sizeof(fp_axis))
        self.plan.pass_list = <fp_pass *> calloc(len(passes) + 1, sizeof(fp_pass))
        if not self.plan.axis or not self.plan.pass_list:
            raise MemoryError
        self.plan.kernels = fp_available_kernels(isa)
        self.plan.math = math
        for slot, operand in operands.items():
            self.plan.operand[slot] = operand
        for position, axis in enumerate(axes):
            self.plan.axis[position] = axis
        for position, one_pass in enumerate(passes):
            self.plan.pass_list[position].method, self.plan.pass_list[position].axes = one_pass
        self.plan.rank, self.plan.passes, self.plan.row, self.plan.tiles = len(axes), len(passes), row, tiles
        self.plan.parts, self.plan.part_axis, self.plan.part_bytes = parts, part_axis, part_bytes
        self.plan.trim_axis, self.plan.trim_first, self.plan.trim_last = trim
        self.useful_threads = max(1, min(useful_threads, tiles * parts, <int> MOST_THREADS))
        self.thread_count, self.recover, self.observe = thread_count, recover, observe

    def __dealloc__(self):
        free(self.plan.axis)
        free(self.plan.pass_list)

    def __call__(self, tuple inputs, tuple outputs, threads):
        self.run(inputs, outputs, threads)

    cdef int run(self, tuple inputs, tuple outputs, threads) except -1:
        cdef fp_call call
        cdef fp_outcome outcome
        cdef int shares = 1
        if self.useful_threads > 1:
            shares = self.thread_count(threads, self.useful_threads)
        if self.observe is not None:
            self.observe(shares)
        list_addresses(call.data, inputs, FP_RESULT)
        list_addresses(&call.data[<int> FP_RESULT], outputs, FP_OPERANDS - FP_RESULT)
        call.parts = NULL
        if self.plan.parts > 1:
            call.parts = <char *> malloc(self.plan.tiles * self.plan.parts * self.plan.part_bytes)
            if not call.parts:
                raise MemoryError("fastpool could not allocate its scratch memory")
        with nogil:
            outcome = run_plan(&self.plan, &call, shares)
            free(call.parts)
        if outcome.status != FP_OK:
            self.recover(outcome.status, outcome.index, inputs, outputs, threads)
        return 0
