from libc.stdint cimport int64_t


cdef object allocate(dtype, int rank, const int64_t *shape, like, bint batched)
cdef int check_output(array, dtype, int rank, const int64_t *shape) except -1
cdef int check_writable(tuple outputs) except -1
cdef bint overlaps_inputs(tuple outputs, tuple inputs) except -1
