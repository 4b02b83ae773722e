from .._check._windows cimport Geometry
from .._core cimport fp_request
from ._operation cimport Inputs, Operation


cdef int start_request(
    fp_request *q, Operation operation, Geometry geometry, tuple inputs, like, tuple window
) except -1
cdef bint is_empty(const fp_request *q) noexcept
cdef int check_outputs(const fp_request *q, Operation operation, tuple given) except -1
cdef tuple new_outputs(const fp_request *q, Operation operation, like, Py_ssize_t first)
cdef int add_arrays(
    fp_request *q, Operation operation, const Inputs *roles, tuple inputs, tuple outputs, char **data
) except -1
cdef int run_request(const fp_request *q, Operation operation, char **data, count_threads, threads) except -1
