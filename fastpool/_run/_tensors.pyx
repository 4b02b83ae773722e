"""What each call on a tensor needs, compiled. It reaches tensors only through their Python methods."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_SIZE
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy, memset

from .._core cimport FP_MAX_AXES, FP_OK, FP_OPERANDS, FP_RESULT, fp_report, run
from .._numpy cimport PyArray_ImportNumPyAPI, array_set_base, as_tuple, item, item_size, new_array

from .._threads import thread_count

PyArray_ImportNumPyAPI()

cdef enum:
    MAX_WORDS = 64


def view(tensor, dtype, /):
    """An array over a plain CPU tensor, which it keeps alive.

    ``Tensor.numpy`` takes longer, and keeps the storage from ever being resized.
    """
    cdef int64_t[FP_MAX_AXES] shape, strides
    cdef tuple lengths = <tuple> tensor.shape, steps = tensor.stride()
    cdef int rank = Py_SIZE(lengths)
    cdef bint empty = False
    if rank > FP_MAX_AXES:
        raise ValueError(f"a tensor must have at most {FP_MAX_AXES} axes, got {rank}")
    for axis in range(rank):
        shape[axis], strides[axis] = <object> item(lengths, axis), <int64_t> steps[axis] * item_size(dtype)
        empty |= not shape[axis]
    if empty:
        return new_array(dtype, rank, shape, NULL, NULL)
    cdef uintptr_t address = tensor.data_ptr()
    if address == <uintptr_t> tensor.storage_offset() * item_size(dtype):
        raise ValueError(f"the storage of a tensor of shape {as_tuple(rank, shape)} has been freed")
    array = new_array(dtype, rank, shape, strides, <char *> address)
    array_set_base(array, tensor)
    return array


@cython.final
cdef class Recording:
    """Passed to a call as its `threads`, it keeps the request, which can then be run on other tensors without checks.

    The call must be one run of the engine, on the arrays that it was given.
    """

    def __cinit__(self, threads, /):
        self.threads = threads

    cdef keep(self, const fp_request *q, int inputs):
        self.inputs = inputs
        self.request = (<const char *> q)[: <const char *> &q.axis[q.rank] - <const char *> q]

    def replay(self, tuple inputs, tuple outputs, threads, /):
        """The tensors are laid out as that call's arrays. If it returns False, the call must be made in full."""
        cdef fp_request q
        cdef fp_report report
        cdef char *data[FP_OPERANDS]
        if self.request is None or Py_SIZE(inputs) != self.inputs:
            return False
        memset(data, 0, sizeof(data))
        for slot, tensor in enumerate(inputs):
            data[slot] = <char *> <uintptr_t> tensor.data_ptr()
            if <uintptr_t> data[slot] <= <uintptr_t> tensor.storage_offset() * 8:  # its storage may have been freed
                return False
        for slot, tensor in enumerate(outputs, FP_RESULT):
            data[slot] = <char *> <uintptr_t> tensor.data_ptr()
        memcpy(&q, <const char *> self.request, len(self.request))
        run(&q, data, thread_count, threads, &report)
        return report.status == FP_OK


cdef struct Words:
    int count
    int64_t[MAX_WORDS] at


cdef inline bint put(Words *key, int64_t word) noexcept:
    key.at[key.count % MAX_WORDS] = word
    key.count += 1
    return key.count <= MAX_WORDS


cdef inline bint put_int(Words *key, value) noexcept:
    cdef int overflow = 1
    cdef int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow) if type(value) is int else 0
    return not overflow and put(key, number)


cdef bint put_ints(Words *key, tuple values) noexcept:
    for i in range(Py_SIZE(values)):
        if not put_int(key, <object> item(values, i)):
            return False
    return put(key, Py_SIZE(values))


cdef bint put_tensor(Words *key, tensor) except -1:
    try:
        shape, strides = tensor.shape, tensor.stride()
    except RuntimeError:  # a sparse or a nested one
        return False
    dtype = tensor.dtype
    return put(key, <uintptr_t> <void *> dtype) and put_ints(key, <tuple> shape) and put_ints(key, <tuple> strides)


def call_key(plan, int flags, tuple tensors, tuple arguments, /):
    """Calls with equal keys differ only in their tensors' data and kind. None where that can't be told.

    `plan` counts by its address, so it must never be freed. Read from its end, a key says what each word is.
    """
    cdef Words key
    key.at[0], key.at[1], key.count = <uintptr_t> <void *> plan, flags, 2
    cdef bint known = True
    for tensor in tensors:
        known = known and put_tensor(&key, tensor)
    for value in arguments:
        if type(value) is tuple or type(value) is list:
            known = known and put_ints(&key, tuple(value))
        elif value is None or value is True or value is False:
            known = known and put(&key, -<int64_t> <uintptr_t> <void *> value)
        else:
            known = known and put_int(&key, value) and put(&key, -1)
    return (<char *> key.at)[: key.count * sizeof(int64_t)] if known and put(&key, len(arguments)) else None
