"""Where results go: into new arrays, or into the caller's `out` once that is checked."""

from libc.stdint cimport INT64_MAX, uintptr_t
from libc.stdlib cimport llabs

from .._core cimport FP_CACHE_LINE, FP_MAX_AXES, fp_memory_order
from .._numpy cimport (
    PyArray_Check, PyArray_CheckExact, PyArray_ImportNumPyAPI, array_data, array_dtype, array_is_writeable, array_rank,
    array_set_base, array_shape, array_strides, as_tuple, has_shape, item_size, new_array,
)

import numpy as np

cdef extern from *:
    bint overflows "__builtin_mul_overflow"(int64_t a, int64_t b, int64_t *product)

PyArray_ImportNumPyAPI()

cdef object BYTE = np.dtype(np.uint8)

cdef enum:
    MIN_ALIGNED = 32768  # bytes: from here on, aligned stores save more than the second array object costs

cdef struct Extent:
    uintptr_t first, end


cdef object allocate_in_order(dtype, int rank, const int64_t *shape, const int *order):
    """NumPy aligns to 16 bytes; a large result starts on a cache line, so that no vector's store straddles two."""
    cdef int64_t[FP_MAX_AXES] strides
    cdef int64_t size = item_size(dtype)
    cdef bint empty = False
    for i in range(rank - 1, -1, -1):
        strides[order[i]] = size
        empty |= not shape[order[i]]
        if overflows(size, max(shape[order[i]], 1), &size) or size > INT64_MAX - FP_CACHE_LINE:
            return None
    if empty or size < MIN_ALIGNED:
        return new_array(dtype, rank, shape, NULL if empty else &strides[0], NULL)
    cdef int64_t room = size + FP_CACHE_LINE
    try:
        memory = new_array(BYTE, 1, &room, NULL, NULL)
    except MemoryError:
        return None
    cdef char *data = array_data(memory)
    array = new_array(dtype, rank, shape, strides, data + FP_CACHE_LINE - <uintptr_t> data % FP_CACHE_LINE)
    array_set_base(array, memory)
    return array


cdef object allocate(dtype, int rank, const int64_t *shape, like, bint batched):
    """Without gaps, in the memory order of `like`; but if `batched`, with the first axis outermost.

    If the shape has one more axis than `like`, that is its first, and is outermost. Returns None if it is too large.
    """
    cdef int[FP_MAX_AXES] order
    cdef int added = rank - array_rank(like)
    order[0] = -1
    fp_memory_order(array_rank(like), array_shape(like), array_strides(like), &order[added])
    for i in range(rank):
        order[i] += added
    if batched:
        for i in range(rank - 1, 0, -1):
            if order[i] == 0:
                order[i] = order[i - 1]
                order[i - 1] = 0
    return allocate_in_order(dtype, rank, shape, order)


cdef bint overlaps_itself(array) except -1:
    cdef int[FP_MAX_AXES] order
    cdef const int64_t *shape = array_shape(array)
    cdef const int64_t *strides = array_strides(array)
    cdef int64_t reach = item_size(array_dtype(array))
    fp_memory_order(array_rank(array), shape, strides, order)
    for i in range(array_rank(array) - 1, -1, -1):
        if shape[order[i]] > 1 and llabs(strides[order[i]]) < reach:  # only a list of the offsets settles this
            if not 0 < array.size <= 2**20:
                return array.size > 0
            offsets = sum(np.ix_(*[np.arange(n) * step for n, step in zip(array.shape, array.strides)]))
            return (np.diff(np.sort(offsets, axis=None)) < array.itemsize).any()
        reach += llabs(strides[order[i]]) * (shape[order[i]] - 1)
    return False


cdef int check_output(array, dtype, int rank, const int64_t *shape) except -1:
    if not PyArray_CheckExact(array) and (not PyArray_Check(array) or hasattr(array, "mask")):
        raise TypeError(f"out must be a NumPy array without a mask, got {type(array).__name__}")
    if array_dtype(array) is not dtype and array_dtype(array) != dtype:
        raise TypeError(f"out must have the result's dtype {dtype}, got {array.dtype}")
    if not has_shape(array, rank, shape):
        raise ValueError(f"out must have the result's shape {as_tuple(rank, shape)}, got {array.shape}")
    if overlaps_itself(array):
        raise ValueError(f"out must give each element its own memory, got strides {array.strides}")


cdef int check_writable(tuple outputs) except -1:
    """For arrays that `check_output` has passed."""
    for array in outputs:
        if not array_is_writeable(array):
            raise ValueError("out must be writeable, got a read-only array")
    for i in range(1, len(outputs)):
        for earlier in range(i):
            if share_memory(outputs[earlier], outputs[i]):
                raise ValueError(f"out must be {'two ' * (len(outputs) == 2)}arrays that don't share memory")


cdef Extent extent_of(array) except *:
    cdef uintptr_t start = <uintptr_t> array_data(array)
    cdef Extent extent = Extent(start, start + item_size(array_dtype(array)))
    for axis in range(array_rank(array)):
        reach = (array_shape(array)[axis] - 1) * array_strides(array)[axis]
        extent.first, extent.end = extent.first + min(reach, 0), extent.end + max(reach, 0)
    return extent


cdef bint share_memory(a, b) except -1:
    """True also where it is too hard to tell."""
    cdef Extent own = extent_of(a), other = extent_of(b)
    return other.first < own.end and own.first < other.end and np.may_share_memory(a, b, 10_000)


cdef bint overlaps_inputs(tuple outputs, tuple inputs) except -1:
    for array in outputs:
        for source in inputs:
            if share_memory(array, source):
                return True
    return False
