from ._engine cimport fp_plan


cdef class Plan:
    cdef fp_plan plan
    cdef int useful_threads
    cdef object thread_count, recover, observe

    cdef int run(self, tuple inputs, tuple outputs, threads) except -1
