"""An operation with its request, for callers that run it again and again on tensors that are laid out alike."""

cimport cython
from cpython.object cimport Py_SIZE
from libc.stdint cimport uintptr_t
from libc.string cimport memset

from .._core cimport FP_INPUTS, close_request, fp_request
from .._numpy cimport PyArray_ImportNumPyAPI, item, item_size
from ._operation cimport Operation
from ._request cimport add_arrays, check_outputs, is_empty, run_request, start_request
from ._tensors cimport address_of

from .._threads import thread_count
from ._tensors import view

PyArray_ImportNumPyAPI()

cdef enum:
    MOST_OUTPUTS = 2  # values and their indices


def count_threads_lazily(most_threads, most):
    return thread_count(most_threads(), most)


@cython.final
cdef class BoundOperation:
    """An operation whose windows and arrays' layouts are fixed and checked. `bind` makes one.

    It holds no array, and never changes, so any number of threads may run it at once.
    """

    cdef Operation operation
    cdef fp_request request
    cdef tuple input_dtypes, window

    def __dealloc__(self):
        close_request(&self.request)

    def result_shape(self, tuple input_shape not None, /):
        """That of the same pooling for an input of another shape. Raises if the windows don't suit that."""
        cdef fp_request request
        try:
            start_request(&request, self.operation, self.operation.geometry, (), input_shape, self.window)
            return tuple([request.axis[axis].window.count for axis in range(request.rank)])
        finally:
            close_request(&request)

    def bind_again(self, tuple outputs not None, input, /):
        """The same pooling, for other arrays of the same dtypes and rank."""
        return bind(self.operation, (input,), self.window, outputs)

    def run(self, tuple inputs not None, tuple outputs not None, most_threads, /):
        """Fills the outputs, or raises what a full call would.

        The operands are plain CPU tensors with the shapes, strides and dtypes of the arrays that were bound, and no
        output overlaps another operand. ``most_threads()`` gives the most threads, and is called only if the work pays
        for several.
        """
        cdef char *data[FP_INPUTS + MOST_OUTPUTS]
        cdef Operation operation = self.operation
        if Py_SIZE(inputs) != Py_SIZE(self.input_dtypes) or Py_SIZE(outputs) != Py_SIZE(operation.dtypes):
            raise TypeError("a bound operation takes as many inputs and outputs as it was bound to")
        if is_empty(&self.request):
            view(outputs[0], operation.dtypes[0])[...] = 0
            return
        memset(data, 0, sizeof(data))
        for i in range(Py_SIZE(inputs)):
            element_bytes = item_size(<object> item(self.input_dtypes, i))
            data[operation.inputs.role[i]] = address_of(<object> item(inputs, i), element_bytes)
        for i in range(Py_SIZE(outputs)):
            data[FP_INPUTS + i] = <char *> <uintptr_t> (<object> item(outputs, i)).data_ptr()
        run_request(&self.request, operation, data, count_threads_lazily, most_threads)


cpdef BoundOperation bind(Operation operation, tuple inputs, tuple window, tuple outputs, like=None):
    """Makes every check of a call, and returns the `BoundOperation` that runs it. No element is read or written.

    The operands are plain arrays, and `operation` was described for these inputs. It must be one run of the engine.
    `like` is the forward input or its shape, for a gradient that doesn't need its values.
    """
    cdef char *data[FP_INPUTS + MOST_OUTPUTS]
    assert operation.blockwise is None and not operation.has_layers
    assert len(outputs) == len(operation.outputs) <= MOST_OUTPUTS and len(inputs) == operation.inputs.count
    cdef BoundOperation bound = BoundOperation()
    bound.operation = operation
    bound.window = window
    bound.input_dtypes = tuple([array.dtype for array in inputs])
    start_request(&bound.request, operation, operation.geometry, inputs, inputs[0] if like is None else like, window)
    check_outputs(&bound.request, operation, outputs)
    add_arrays(&bound.request, operation, &operation.inputs, inputs, outputs, data)
    return bound
