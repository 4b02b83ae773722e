"""The memory of PyTorch's tensors, which is reached only through their Python methods."""

from cpython.object cimport Py_SIZE
from libc.stdint cimport int64_t, uintptr_t

from .._core cimport FP_MAX_AXES
from .._numpy cimport PyArray_ImportNumPyAPI, array_set_base, item, item_size, new_array

PyArray_ImportNumPyAPI()


cdef char *address_of(tensor, int64_t element_bytes) except NULL:
    """The first element of a plain CPU tensor that isn't empty."""
    cdef uintptr_t address = tensor.data_ptr()
    cdef uintptr_t offset = tensor.storage_offset()
    if address == offset * element_bytes:
        raise ValueError(f"the storage of a tensor of shape {tuple(tensor.shape)} has been freed")
    return <char *> address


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
    array = new_array(dtype, rank, shape, strides, address_of(tensor, item_size(dtype)))
    array_set_base(array, tensor)
    return array
