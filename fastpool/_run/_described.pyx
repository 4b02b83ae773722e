"""Remembers the operations that calls have described, so that only new dtypes, ranks or options are checked again.

There is a fixed number of slots, and a new entry replaces one old entry.
"""

cimport cython
from cpython.object cimport Py_SIZE
from cpython.sequence cimport PySequence_GetItem, PySequence_SetItem
from libc.stdint cimport uint64_t, uintptr_t
from libc.string cimport memcpy

from .._numpy cimport (
    PyArray_CheckExact, PyArray_ImportNumPyAPI, array_dtype_class, array_has_metadata, array_rank, item,
)

import numpy as np

PyArray_ImportNumPyAPI()

cdef enum:
    SLOTS = 1024
    WAYS = 4  # neighbouring slots that may hold an entry
    MAX_WORDS = 24

cdef object DTYPE = np.dtype
cdef object IMMUTABLE = (np.dtype, np.generic)


cdef struct Key:
    uint64_t hash
    Py_ssize_t first_option, count
    uint64_t[MAX_WORDS] words  # `describe`, each array's dtype class and rank, and the options' addresses


@cython.final
cdef class Entry:
    """Never changed once it is in a slot, so threads share the slots without a lock."""

    cdef Key key
    cdef object describe  # kept alive with the options, since the key has their addresses
    cdef tuple options
    cdef Operation operation


cdef list slots = [None] * SLOTS  # never subscripted: Cython would borrow an entry that another thread may free
cdef unsigned misses = 0


cdef inline uint64_t mixed(uint64_t so_far, uint64_t word) noexcept:
    return (so_far << 7 | so_far >> 57) + word


cdef uint64_t hash_value(value) noexcept:
    """0 for what may change, or can't be told from all that compares equal to it."""
    cdef uint64_t total = 0, own
    if type(value) is tuple:
        for entry in <tuple> value:
            own = 0 if type(entry) is tuple else hash_option(entry)
            if not own:
                return 0
            total = mixed(total, own)
        return total * 2 + 1
    try:
        if isinstance(value, DTYPE) and value.metadata is not None:
            return 0
        return <uint64_t> hash(value) * 2 + 1 if type(value) is float or isinstance(value, IMMUTABLE) else 0
    except (TypeError, ValueError):
        return 0


cdef inline uint64_t hash_option(value) noexcept:
    if value is None or value is True or value is False or type(value) is type:
        return <uintptr_t> <void *> value
    return <uint64_t> hash(value) * 2 + 1 if type(value) is int or type(value) is str else hash_value(value)


cdef bint are_same(tuple these, tuple those) except -1:
    """2 never passes for 2.0, nor True for 1, nor 0.0 for -0.0."""
    if len(these) != len(those):
        return False
    for a, b in zip(these, those):
        if a is b:
            continue
        if type(a) is not type(b):
            return False
        if not (are_same(a, b) if type(a) is tuple else a == b and (a or str(a) == str(b))):
            return False
    return True


cdef inline bint make_key(Key *key, describe, tuple arrays, tuple options) except -1:
    """Returns False for a call that can't be remembered. A shape may stand in place of an array."""
    cdef uint64_t own
    key.first_option = 1 + 2 * Py_SIZE(arrays)
    key.count = key.first_option + Py_SIZE(options)
    assert key.count <= MAX_WORDS
    key.words[0] = <uintptr_t> <void *> describe
    for i in range(Py_SIZE(arrays)):
        array = item(arrays, i)
        is_array = PyArray_CheckExact(<object> array)
        if is_array and array_has_metadata(<object> array):  # which the result keeps
            return False
        key.words[2 * i + 1] = array_dtype_class(<object> array) if is_array else 0
        key.words[2 * i + 2] = array_rank(<object> array) if is_array else len(<object> array)
    key.hash = 0
    for i in range(key.first_option):
        key.hash = mixed(key.hash, key.words[i])
    for i in range(Py_SIZE(options)):
        option = item(options, i)
        own = hash_option(<object> option)
        if not own:
            return False
        key.words[key.first_option + i] = <uintptr_t> option
        key.hash = mixed(key.hash, own)
    return True


cdef inline bint matches(Entry entry, const Key *key, tuple options) except -1:
    if entry is None or entry.key.hash != key.hash or entry.key.count != key.count:
        return False
    cdef Py_ssize_t same = 0
    while same < key.count and entry.key.words[same] == key.words[same]:
        same += 1
    return same == key.count or same >= key.first_option and are_same(entry.options, options)


cdef Operation operation_for(describe, tuple arrays, tuple options):
    """``describe(*arrays, *options)``. That may use a shape only to word an error, so it holds for all such arrays."""
    global misses
    cdef Key key
    cdef Entry entry
    if not make_key(&key, describe, arrays, options):
        return describe(*arrays, *options)
    cdef size_t home = key.hash * 0x9E3779B97F4A7C15ULL >> 32
    for way in range(WAYS):
        entry = <Entry> PySequence_GetItem(slots, (home + way) % SLOTS)
        if matches(entry, &key, options):
            return entry.operation
    entry = Entry()
    memcpy(&entry.key, &key, sizeof(Key))
    entry.describe = describe
    entry.options = options
    entry.operation = describe(*arrays, *options)
    misses += 1
    PySequence_SetItem(slots, (home + misses % WAYS) % SLOTS, entry)
    return entry.operation


def described(describe, tuple arrays, *options):
    """`operation_for`, from Python. The arrays are plain ones."""
    return operation_for(describe, arrays, options)
