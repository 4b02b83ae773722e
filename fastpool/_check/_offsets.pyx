"""From offsets to the engine's own copy of them, which no other thread can change once it is checked."""

from libc.stdint cimport int64_t

from .._numpy cimport PyArray_ImportNumPyAPI, array_data

import numpy as np

PyArray_ImportNumPyAPI()

cdef extern from "fastpool.h":
    enum:
        FP_STRETCHES

cdef object INT64 = np.dtype(np.int64)


def own_offsets(given, int64_t length):
    """Returns a copy of a list of integers, the place of its first bad entry or None, and its fullest stretch's inputs.

    An entry is bad if it is less than the one before it or than 0, or beyond the length.
    """
    own = given.astype(INT64, "C")
    cdef const int64_t *offsets = <const int64_t *> array_data(own)
    cdef int64_t groups = len(own) - 1, before = 0, fullest = 0
    cdef int64_t at, stretch = max(1, (groups + FP_STRETCHES - 1) // FP_STRETCHES)
    for at in range(groups + 1):
        if not before <= offsets[at] <= length:
            return own, at, 0
        before = offsets[at]
    at = 0
    while at < groups:
        fullest = max(fullest, offsets[min(at + stretch, groups)] - offsets[at])
        at += stretch
    return own, None, fullest
