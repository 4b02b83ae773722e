cimport cython
from libc.stdint cimport int64_t

from .._check._windows cimport Geometry
from .._core cimport FP_INPUTS, fp_operation, fp_output


cdef struct Inputs:
    int count
    unsigned char[FP_INPUTS] role  # the fp_input that each of a call's input arrays is


@cython.final
cdef class Operation:
    cdef fp_operation prepared
    cdef fp_output *prepared_outputs
    cdef Geometry geometry
    cdef Inputs inputs
    cdef tuple dtypes, layers  # by output
    cdef bytes types  # by output of the engine
    cdef bint has_layers, may_refuse_short, may_fall_short_unmasked, may_clash
    cdef int64_t largest_position  # that its outputs can tell; 0 if they use none
    cdef readonly tuple outputs
    cdef readonly object missing, span, indirect, blockwise
    cdef readonly bint is_keyed, takes_masks
    cdef public object for_masked_arrays

    cpdef tuple listed(self, out)
    cpdef object packed(self, tuple results)


cdef int find_roles(names, Inputs *inputs) except -1
