cimport cython

from .._core cimport fp_request


@cython.final
cdef class Recording:
    cdef object threads
    cdef bytes request
    cdef int inputs

    cdef keep(self, const fp_request *q, int inputs)
    cdef bint replay(self, tuple inputs, tuple outputs, thread_count) except -1
