from libc.stdint cimport int64_t


cdef object allocate(dtype, int rank, const int64_t *shape, like, bint batched)
cdef tuple checked_outputs(out, tuple dtypes, int rank, const int64_t *shape)
cdef bint overlaps_inputs(tuple outputs, tuple inputs) except -1
