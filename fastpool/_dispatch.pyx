# cython: auto_pickle=False, boundscheck=False, cdivision=True, wraparound=False
"""The quick way through a repeated call: recognise it, allocate its results, and run what was prepared for it."""

cimport cython
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.list cimport PyList_GetItem, PyList_Size
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_TYPE, PyObject, PyObject_TypeCheck, PyTypeObject
from cpython.tuple cimport PyTuple_GetItem, PyTuple_Size
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy

from ._core cimport Plan
from ._numpy cimport (
    NPY_MAXDIMS, PyArray_Check, PyArray_ImportNumPyAPI, PyArray_Type, array_data, array_dtype, array_is_writeable,
    array_item_size, array_rank, array_set_base, array_shape, array_strides, new_array, npy_intp,
)

from enum import Enum

import numpy as np

PyArray_ImportNumPyAPI()

cdef object numpy_scalar = np.generic, comparable = (np.dtype, np.generic, Enum), byte = np.dtype(np.uint8)

cdef enum:
    MOST_WORDS = 256
    MOST_OBJECTS = 64
    MOST_CALLS = 1024
    RECENT_BITS = 8
    CACHE_LINE = 64
    LEAST_ALIGNED = 32768  # bytes: from here on, aligned stores save more than the second array object costs

# Each value is written behind the tag of its kind, so 2 never passes for 2.0, nor True for 1.
cdef enum Tag:
    NONE, TRUE, FALSE, INTEGER, FLOAT, TUPLE, LIST, OBJECT, ARRAY

cdef struct Extent:
    uintptr_t first, end

# Objects are borrowed from the call's arguments.
cdef struct Fingerprint:
    int64_t words[MOST_WORDS + MOST_OBJECTS]
    PyObject *objects[MOST_OBJECTS]
    int length, object_count


cdef inline bint write(Fingerprint *f, Tag tag, int64_t word) noexcept:
    if f.length + 2 > MOST_WORDS:
        return False
    f.words[f.length], f.words[f.length + 1] = tag, word
    f.length += 2
    return True


cdef inline bint write_object(Fingerprint *f, PyObject *value) noexcept:
    if f.object_count == MOST_OBJECTS:
        return False
    f.objects[f.object_count] = value
    f.object_count += 1
    return write(f, OBJECT, 0)


cdef inline bint write_setting(Fingerprint *f, PyObject *value) noexcept:
    """False for a value that can't be told from all others that compare equal to it. Runs no Python code."""
    cdef int overflow
    cdef int64_t word
    if type(<object> value) is int:
        word = PyLong_AsLongLongAndOverflow(<object> value, &overflow)
        return not overflow and write(f, INTEGER, word)
    if <object> value is None or <object> value is True or <object> value is False:
        return write(f, NONE if <object> value is None else TRUE if <object> value is True else FALSE, 0)
    return write_other(f, <object> value)


cdef bint write_other(Fingerprint *f, value) noexcept:
    cdef int64_t word
    cdef double number
    cdef Py_ssize_t position, count
    if type(value) is str or type(value) is type:
        return write_object(f, <PyObject *> value)
    if type(value) is float:
        number = value
        memcpy(&word, &number, sizeof(word))
        return write(f, FLOAT, word)
    cdef bint is_tuple = type(value) is tuple or isinstance(value, tuple)
    if not is_tuple and not isinstance(value, list):
        return is_comparable(value) and write_object(f, <PyObject *> value)
    count = PyTuple_Size(value) if is_tuple else PyList_Size(value)
    if not write(f, TUPLE if is_tuple else LIST, count):
        return False
    for position in range(count):
        if not write_setting(f, PyTuple_GetItem(value, position) if is_tuple else PyList_GetItem(value, position)):
            return False
    return True


cdef bint is_comparable(value) noexcept:
    cdef Py_ssize_t position
    for position in range(PyTuple_Size(comparable)):
        if PyObject_TypeCheck(value, <PyTypeObject *> PyTuple_GetItem(comparable, position)):
            return True
    return False


cdef bint write_array(Fingerprint *f, PyObject *array) noexcept:
    if not PyArray_Check(array) or not write(f, ARRAY, array_rank(array)) or not write_object(f, array_dtype(array)):
        return False
    if not write_object(f, <PyObject *> Py_TYPE(<object> array)) or f.length + 2 * array_rank(array) > MOST_WORDS:
        return False
    cdef int axis
    for axis in range(array_rank(array)):
        f.words[f.length], f.words[f.length + 1] = array_shape(array)[axis], array_strides(array)[axis]
        f.length += 2
    return True


cdef Extent extent_of(PyObject *array) noexcept:
    cdef Extent extent = Extent(<uintptr_t> array_data(array), <uintptr_t> array_data(array) + array_item_size(array))
    cdef int axis
    for axis in range(array_rank(array)):
        reach = (array_shape(array)[axis] - 1) * array_strides(array)[axis]
        if reach < 0:
            extent.first += reach
        else:
            extent.end += reach
    return extent


cdef bint is_safe_to_write(tuple inputs, tuple outputs) except -1:
    """Whether each output is writeable, and lies apart from all other arrays."""
    cdef Extent own, other
    cdef Py_ssize_t position, before
    cdef tuple arrays = inputs + outputs
    for position in range(len(inputs), len(arrays)):
        if not array_is_writeable(PyTuple_GetItem(arrays, position)):
            return False
        own = extent_of(PyTuple_GetItem(arrays, position))
        for before in range(position):
            other = extent_of(PyTuple_GetItem(arrays, before))
            if other.first < own.end and own.first < other.end:
                return False
    return True


@cython.final
cdef class Result:
    """How to allocate one. NumPy aligns to 16 bytes; a large result starts on a cache line, so that no vector's store
    straddles two."""

    cdef object dtype
    cdef int rank
    cdef npy_intp size
    cdef npy_intp[NPY_MAXDIMS] shape, strides

    def __cinit__(self, shape, strides, dtype, size):
        if len(shape) > NPY_MAXDIMS or max(size, *shape, *strides, 0) >= 2**63 - CACHE_LINE:
            raise MemoryError(f"a result of shape {shape} is too large")
        self.dtype, self.rank, self.size = dtype, len(shape), size
        for axis in range(self.rank):
            self.shape[axis], self.strides[axis] = shape[axis], strides[axis]

    cdef object allocate(self):
        if self.size < LEAST_ALIGNED:
            return new_array(self.dtype, self.rank, self.shape, self.strides if self.size else NULL, NULL)
        cdef npy_intp room = self.size + CACHE_LINE
        memory = new_array(byte, 1, &room, NULL, NULL)
        cdef char *data = array_data(<PyObject *> memory)
        data += (CACHE_LINE - <uintptr_t> data % CACHE_LINE) % CACHE_LINE
        array = new_array(self.dtype, self.rank, self.shape, self.strides, data)
        array_set_base(array, memory)
        return array


@cython.final
cdef class Prepared:
    cdef Result first, second
    cdef object runner

    def __cinit__(self, results, runner):
        self.first, self.runner = Result(*results[0]), runner
        self.second = Result(*results[1]) if len(results) > 1 else None

    cdef int run(self, tuple inputs, tuple outputs, threads) except -1:
        if type(self.runner) is Plan:
            return (<Plan> self.runner).run(inputs, outputs, threads)
        self.runner(inputs, outputs, threads)
        return 0


@cython.final
cdef class Seen:
    """A fingerprint with the addresses of its objects, which it keeps alive."""

    cdef bytes words
    cdef Py_ssize_t size
    cdef list objects
    cdef Prepared prepared


cdef class Dispatcher:
    """``dispatcher(describe, inputs, settings, out, threads)`` makes a call. The module `slow` does the rest.

    `describe` sees only the settings and the arrays' layouts, so what it returned once holds for every such call.
    """

    cdef object slow
    cdef dict prepared  # by the values of all arguments
    cdef list recent  # the same, found sooner by the identity of arguments that are objects

    def __cinit__(self, slow):
        self.slow = slow
        self.forget()

    def forget(self):
        self.prepared, self.recent = {}, [None] * (1 << RECENT_BITS)

    cdef Prepared prepare(self, describe, inputs, settings, out):
        return Prepared(*self.slow.prepare(describe, inputs, settings, out))

    cdef Prepared recall(self, Fingerprint *f, describe, inputs, settings, out):
        cdef int position, length = f.length + f.object_count
        cdef uint64_t mixed = 0
        for position in range(f.object_count):
            f.words[f.length + position] = <int64_t> <uintptr_t> f.objects[position]
        for position in range(length):
            mixed = (mixed << 7 | mixed >> 57) + <uint64_t> f.words[position]
        cdef Py_ssize_t slot = mixed * 0x9E3779B97F4A7C15ULL >> (64 - RECENT_BITS), size = length * sizeof(int64_t)
        cdef Seen seen = <Seen> PyList_GetItem(self.recent, slot)
        if seen is not None and seen.size == size and not memcmp(PyBytes_AsString(seen.words), f.words, size):
            return seen.prepared

        seen = Seen()
        seen.objects = [<object> f.objects[position] for position in range(f.object_count)]
        seen.words, seen.size = PyBytes_FromStringAndSize(<char *> f.words, size), size
        values = [(type(v), v.tobytes() if isinstance(v, numpy_scalar) else v) for v in seen.objects]
        key = seen.words[: f.length * sizeof(int64_t)], *values
        seen.prepared = self.prepared.get(key)
        if seen.prepared is None:
            seen.prepared = self.prepare(describe, inputs, settings, out)
            if len(self.prepared) >= MOST_CALLS:
                self.forget()
            self.prepared[key] = seen.prepared
        self.recent[slot] = seen
        return seen.prepared

    def __call__(self, describe, tuple inputs, tuple settings, out, threads):
        cdef Fingerprint f
        cdef tuple outputs
        cdef Py_ssize_t position
        if threads is not None:
            threads = self.slow.checked_threads(threads)
        if out is not None:
            outputs = tuple(out) if isinstance(out, (tuple, list)) else (out,)

        f.length = f.object_count = 0
        cdef bint known = write_object(&f, <PyObject *> describe)
        for position in range(PyTuple_Size(inputs)):
            array = PyTuple_GetItem(inputs, position)
            if Py_TYPE(<object> array) != &PyArray_Type:
                return self.slow.call_converted(describe, inputs, settings, out, threads)
            known = known and write_array(&f, array)
        if out is not None:
            known = known and write(&f, TUPLE, len(outputs) if isinstance(out, (tuple, list)) else -1)
            for position in range(len(outputs)):
                known = known and write_array(&f, PyTuple_GetItem(outputs, position))
        cdef Prepared prepared
        if known and write_other(&f, settings):
            prepared = self.recall(&f, describe, inputs, settings, out)
        else:
            prepared = self.prepare(describe, inputs, settings, out)

        if out is None:
            out = prepared.first.allocate()
            outputs = (out,) if prepared.second is None else (out, prepared.second.allocate())
            prepared.run(inputs, outputs, threads)
        elif known and is_safe_to_write(inputs, outputs):
            prepared.run(inputs, outputs, threads)
        else:
            self.slow.run_carefully(prepared.runner, describe, inputs, settings, outputs, threads)
        return out if prepared.second is None else outputs
