# cython: auto_pickle=False, boundscheck=False, wraparound=False
"""The quick way through a repeated call: recognise it, allocate its results, and run what was prepared for it."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_GetItem, PyTuple_Size
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy

from enum import Enum

import numpy as np

cdef object ndarray = np.ndarray, numpy_scalar = np.generic, numpy_dtype = np.dtype
cdef object empty = np.empty, byte = np.dtype(np.uint8)

cdef enum:
    MOST_WORDS = 256
    MOST_ARRAYS = 5
    MOST_CALLS = 1024
    RECENT_BITS = 8
    CACHE_LINE = 64
    LEAST_ALIGNED = 32768  # bytes: from here on, aligned stores save more than the second array object costs

# Each value is written behind the tag of its kind, so 2 never passes for 2.0, nor True for 1.
cdef enum Tag:
    NONE, TRUE, FALSE, INTEGER, FLOAT, TUPLE, LIST, OBJECT, ARRAY

cdef struct Extent:
    uintptr_t first, end

cdef struct Fingerprint:
    int64_t words[MOST_WORDS]
    int length, arrays
    Extent extents[MOST_ARRAYS]
    bint read_only  # the last array is


cdef inline bint write(Fingerprint *f, Tag tag, int64_t word) noexcept:
    if f.length + 2 > MOST_WORDS:
        return False
    f.words[f.length], f.words[f.length + 1] = tag, word
    f.length += 2
    return True


cdef bint write_setting(Fingerprint *f, list objects, value) except -1:
    """False for a value that can't be told from all others that compare equal to it."""
    cdef int overflow
    cdef int64_t word
    cdef double number
    cdef Py_ssize_t position, count
    if type(value) is int:
        word = PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow and write(f, INTEGER, word)
    if value is None or value is True or value is False:
        return write(f, NONE if value is None else TRUE if value is True else FALSE, 0)
    if type(value) is tuple:
        count = PyTuple_Size(value)
        if not write(f, TUPLE, count):
            return False
        for position in range(count):
            if not write_setting(f, objects, <object> PyTuple_GetItem(value, position)):
                return False
        return True
    if type(value) is not type and isinstance(value, (tuple, list)):
        if not write(f, TUPLE if isinstance(value, tuple) else LIST, len(value)):
            return False
        for item in value:
            if not write_setting(f, objects, item):
                return False
        return True
    if type(value) is float:
        number = value
        memcpy(&word, &number, sizeof(word))
        return write(f, FLOAT, word)
    if type(value) is str or type(value) is type or isinstance(value, (numpy_dtype, numpy_scalar, Enum)):
        objects.append(value)
        return write(f, OBJECT, 0)
    return False


cdef bint write_array(Fingerprint *f, list objects, array) except -1:
    cdef Py_buffer view
    cdef Py_ssize_t reach
    cdef int axis
    cdef Extent extent
    if f.arrays == MOST_ARRAYS or not isinstance(array, ndarray):
        return False
    objects.append(array.dtype)
    if type(array) is not ndarray:
        objects.append(type(array))
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef bint fits = write(f, ARRAY, type(array) is ndarray) and f.length + 2 * view.ndim + 1 <= MOST_WORDS
    extent.first = <uintptr_t> view.buf
    extent.end = extent.first + view.itemsize
    for axis in range(view.ndim if fits else 0):
        f.words[f.length], f.words[f.length + 1] = -1 - view.shape[axis], view.strides[axis]
        f.length += 2
        reach = (view.shape[axis] - 1) * view.strides[axis]
        if reach < 0:
            extent.first += reach
        else:
            extent.end += reach
    f.extents[f.arrays], f.read_only = extent, view.readonly
    f.arrays += 1
    PyBuffer_Release(&view)
    return fits


cdef bint last_array_is_safe_to_write(const Fingerprint *f) noexcept:
    cdef Extent last = f.extents[f.arrays - 1]
    cdef int other
    for other in range(f.arrays - 1):
        if f.extents[other].first < last.end and last.first < f.extents[other].end:
            return False
    return not f.read_only


cdef tuple by_value(const Fingerprint *f, list objects):
    """A key that equal objects share."""
    values = [(type(value), value.tobytes() if isinstance(value, numpy_scalar) else value) for value in objects]
    return PyBytes_FromStringAndSize(<char *> f.words, f.length * sizeof(int64_t)), *values


cdef object new_array(tuple result):
    """NumPy aligns to 16 bytes. A large result starts on a cache line, so that no vector's store straddles two."""
    cdef Py_buffer view
    shape, dtype, strides, size = result
    if size < LEAST_ALIGNED:
        return empty(shape, dtype) if strides is None else ndarray(shape, dtype, None, 0, strides)
    memory = empty(size + CACHE_LINE, byte)
    PyObject_GetBuffer(memory, &view, PyBUF_STRIDES)
    cdef int offset = (CACHE_LINE - <uintptr_t> view.buf % CACHE_LINE) % CACHE_LINE
    PyBuffer_Release(&view)
    return ndarray(shape, dtype, memory, offset, strides)


cdef class Dispatcher:
    """``dispatcher(describe, inputs, settings, out, threads)`` makes a call. `slow` is the module that does the rest.

    `describe` sees only the settings and the arrays' layouts, so what it returned once holds for every such call.
    """

    cdef object slow
    cdef dict prepared  # by the values of all arguments
    cdef list recent  # the same, found sooner: by the identity of arguments that are objects, which it keeps alive

    def __cinit__(self, slow):
        self.slow = slow
        self.forget()

    def forget(self):
        self.prepared, self.recent = {}, [None] * (1 << RECENT_BITS)

    cdef tuple recall(self, Fingerprint *f, list objects, describe, inputs, settings, out):
        cdef int position, length = f.length
        cdef uint64_t mixed = 0
        for value in objects:
            f.words[length] = <int64_t> <uintptr_t> <PyObject *> value
            length += 1
        for position in range(length):
            mixed = (mixed + <uint64_t> f.words[position]) * 0x9E3779B97F4A7C15ULL
        cdef Py_ssize_t slot = mixed >> (64 - RECENT_BITS), size = length * sizeof(int64_t)
        cdef tuple seen = self.recent[slot]
        if seen is not None and len(<bytes> seen[0]) == size and not memcmp(PyBytes_AsString(seen[0]), f.words, size):
            return seen[1]
        key = by_value(f, objects)
        entry = self.prepared.get(key)
        if entry is None:
            entry = self.slow.prepare(describe, inputs, settings, out)
            if len(self.prepared) >= MOST_CALLS:
                self.forget()
            self.prepared[key] = entry
        self.recent[slot] = PyBytes_FromStringAndSize(<char *> f.words, size), entry, objects
        return entry

    def __call__(self, describe, tuple inputs, tuple settings, out, threads):
        cdef Fingerprint f
        cdef tuple results, outputs
        cdef bint known = True, safe = True
        if threads is not None:
            threads = self.slow.checked_threads(threads)
        for array in inputs:
            if type(array) is not ndarray:
                return self.slow.call_converted(describe, inputs, settings, out, threads)

        f.length = f.arrays = 0
        objects = [describe]
        for array in inputs:
            known = known and write_array(&f, objects, array)
        if out is not None:
            outputs = tuple(out) if isinstance(out, (tuple, list)) else (out,)
            known = known and write(&f, TUPLE, len(outputs) if isinstance(out, (tuple, list)) else -1)
            for array in outputs:
                known = known and write_array(&f, objects, array)
                safe = safe and known and last_array_is_safe_to_write(&f)
        known = known and write_setting(&f, objects, settings)

        if known and f.length + len(objects) <= MOST_WORDS:
            results, run = self.recall(&f, objects, describe, inputs, settings, out)
        else:
            results, run = self.slow.prepare(describe, inputs, settings, out)

        if out is None:
            outputs = (new_array(results[0]), new_array(results[1])) if len(results) > 1 else (new_array(results[0]),)
            run(inputs, outputs, threads)
            return outputs if len(outputs) > 1 else outputs[0]
        if safe and known:
            run(inputs, outputs, threads)
        else:
            self.slow.run_carefully(run, describe, inputs, settings, outputs, threads)
        return outputs if len(outputs) > 1 else out
