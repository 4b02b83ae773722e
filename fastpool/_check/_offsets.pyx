"""From offsets to their window, and to the engine's own copy of them, which no other thread can change."""

from libc.stdint cimport int64_t, uint64_t

from .._numpy cimport PyArray_ImportNumPyAPI, array_data

import numpy as np

from .. import _core
from .arguments import Window

PyArray_ImportNumPyAPI()

cdef extern from "fastpool.h":
    enum:
        FP_STRETCHES

cdef object INT64 = np.dtype(np.int64)
cdef object OFFSETS = _core.FP_OFFSETS


cdef bint are_good(const int64_t *offsets, int64_t groups, int64_t length) noexcept:
    """Without a branch, so that it is vectorised: no entry and no step has a sign."""
    cdef uint64_t signs = offsets[0]
    for at in range(groups):
        signs |= <uint64_t> offsets[at + 1] | (<uint64_t> offsets[at + 1] - <uint64_t> offsets[at])
    return not signs >> 63 and offsets[groups] <= length


cdef int64_t kernel_of(const int64_t *offsets, int64_t groups, int64_t length) noexcept:
    """At least the inputs of the fullest stretch of groups. It is rounded, so that similar offsets share a plan."""
    cdef int64_t stretch = max(1, (groups + FP_STRETCHES - 1) // FP_STRETCHES)
    cdef int64_t at = 0, fullest = 0
    cdef uint64_t kernel = 1
    while at < groups:
        fullest = max(fullest, offsets[min(at + stretch, groups)] - offsets[at])
        at += stretch
    while kernel <= <uint64_t> fullest:
        kernel *= 2
    return min(kernel, <uint64_t> max(length, 1))


def own_offsets(given, int64_t length, int axis, int rank):
    """Returns a window and a copy of a vector of integers, along that one of so many axes.

    The window is None if an entry is less than the one before it or than 0, or beyond the length.
    """
    own = given.astype(INT64, "C")
    cdef const int64_t *offsets = <const int64_t *> array_data(own)
    cdef int64_t groups = len(own) - 1
    if not are_good(offsets, groups, length):
        return None, own
    window = tuple.__new__(Window, (OFFSETS, length, groups, kernel_of(offsets, groups, length), 1, 1, 0, 0, 0))
    shape = [1] * rank
    shape[axis] = groups + 1
    return window, own.reshape(shape)
