"""What each call on a tensor needs, compiled. It reaches tensors only through their Python methods."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_SIZE
from libc.stdint cimport int64_t, uintptr_t

from .._core cimport FP_MAX_AXES
from .._numpy cimport PyArray_ImportNumPyAPI, array_set_base, as_tuple, item, item_size, new_array

PyArray_ImportNumPyAPI()

cdef enum:
    MAX_WORDS = 64


@cython.final
@cython.no_gc
cdef class Viewer:
    """Makes arrays over plain CPU tensors of one shape, strides and dtype. Each keeps its tensor alive.

    ``Tensor.numpy`` takes longer, and keeps the storage from ever being resized.
    """

    cdef int64_t[FP_MAX_AXES] shape, strides
    cdef int rank
    cdef bint empty
    cdef object dtype

    def __cinit__(self, shape, strides, dtype, /):
        self.rank, self.dtype = len(shape), dtype
        if self.rank > FP_MAX_AXES:
            raise ValueError(f"a tensor must have at most {FP_MAX_AXES} axes, got {self.rank}")
        for axis in range(self.rank):
            self.shape[axis], self.strides[axis] = shape[axis], <int64_t> strides[axis] * item_size(dtype)
            self.empty |= not self.shape[axis]

    def __call__(self, tensor, /):
        if self.empty:
            return new_array(self.dtype, self.rank, self.shape, NULL, NULL)
        cdef uintptr_t address = tensor.data_ptr()
        if address == <uintptr_t> tensor.storage_offset() * item_size(self.dtype):
            raise ValueError(f"the storage of a tensor of shape {as_tuple(self.rank, self.shape)} has been freed")
        array = new_array(self.dtype, self.rank, self.shape, self.strides, <char *> address)
        array_set_base(array, tensor)
        return array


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


def call_key(plan, int flags, tensor, tuple arguments, /):
    """Calls with equal keys differ only in their tensor's data and kind. None where that can't be told.

    `plan` counts by its address, so it must never be freed. Read from its end, a key says what each word is.
    """
    cdef Words key
    try:
        shape, strides = tensor.shape, tensor.stride()
    except RuntimeError:  # a sparse or a nested one
        return None
    dtype = tensor.dtype
    key.at[0], key.at[1], key.at[2], key.count = <uintptr_t> <void *> plan, <uintptr_t> <void *> dtype, flags, 3
    cdef bint known = put_ints(&key, <tuple> shape) and put_ints(&key, <tuple> strides)
    for value in arguments:
        if type(value) is tuple or type(value) is list:
            known = known and put_ints(&key, tuple(value))
        elif value is None or value is True or value is False:
            known = known and put(&key, -<int64_t> <uintptr_t> <void *> value)
        else:
            known = known and put_int(&key, value) and put(&key, -1)
    return (<char *> key.at)[: key.count * sizeof(int64_t)] if known and put(&key, len(arguments)) else None
