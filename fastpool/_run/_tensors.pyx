"""The engine on tensors, which it reaches only through their Python methods."""

cimport cython
from cpython.object cimport Py_SIZE
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy, memset

from .._core cimport FP_MAX_AXES, FP_OK, FP_OPERANDS, FP_RESULT, fp_report, run
from .._numpy cimport PyArray_ImportNumPyAPI, array_set_base, as_tuple, item, item_size, new_array

PyArray_ImportNumPyAPI()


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

    cdef bint replay(self, tuple inputs, tuple outputs, thread_count) except -1:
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
        run(&q, data, thread_count, None, &report)
        return report.status == FP_OK
