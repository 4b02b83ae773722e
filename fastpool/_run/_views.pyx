"""Arrays over the memory of tensors. ``Tensor.numpy`` takes longer, and keeps the storage from ever being resized."""

from libc.stdint cimport int64_t, uintptr_t

from .._core cimport FP_MAX_AXES
from .._numpy cimport PyArray_ImportNumPyAPI, array_set_base, item, item_size, new_array

PyArray_ImportNumPyAPI()


def array_over(tensor, dtype):
    """For a plain CPU tensor with elements of that dtype. The array keeps it alive."""
    cdef int64_t[FP_MAX_AXES] shape, strides
    cdef tuple steps = tensor.stride()
    cdef uintptr_t address = tensor.data_ptr()
    cdef int rank = len(steps)
    cdef bint empty = False
    if rank > FP_MAX_AXES:
        raise ValueError(f"a tensor must have at most {FP_MAX_AXES} axes, got {rank}")
    lengths = tensor.shape
    for axis in range(rank):
        shape[axis], strides[axis] = <object> item(<tuple> lengths, axis), <int64_t> steps[axis] * item_size(dtype)
        empty |= not shape[axis]
    if empty:
        return new_array(dtype, rank, shape, NULL, NULL)
    if address == <uintptr_t> tensor.storage_offset() * item_size(dtype):
        raise ValueError(f"a tensor of shape {tuple(lengths)} has no memory: its storage has been freed")
    array = new_array(dtype, rank, shape, strides, <char *> address)
    array_set_base(array, tensor)
    return array
