from libc.stdint cimport int64_t

from .._core cimport fp_request

# What a call's window arguments are.
cpdef enum:
    SLIDING  # kernel_size, stride, padding, dilation, ceil_mode
    ANY_AXES  # axes, then those, then padding_mode; and perhaps what errors call the kernel's size
    AREAS  # axes, output_size
    ADAPTIVE  # output_size; in a gradient, none
    FRACTIONAL  # kernel_size, output_size, output_ratio; in a gradient, none
    UNPOOLING  # kernel_size, stride, padding, output_size; in a gradient, none
    NEIGHBOURS  # size
    GIVEN  # Windows

cdef struct Geometry:
    int arguments  # one of the above
    int first, count  # of the pooled axes, unless the arguments name them
    bint backward  # the first input has an element for each window
    bint follows_indices  # and the second an index for each

cdef int keep_axes(fp_request *q, int rank, const int64_t *shape) noexcept
cdef int keep_shape(fp_request *q, shape) except -1
cdef int find_windows(fp_request *q, Geometry g, tuple arguments, tuple inputs) except -1
cdef tuple plane_of(const fp_request *q)
cdef dict windows_of(const fp_request *q)
