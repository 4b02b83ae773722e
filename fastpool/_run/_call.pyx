"""A call on NumPy arrays, from end to end: its operation, its windows, its results, and the engine's answer."""

from cpython.object cimport Py_SIZE, PyObject

from .._check._results cimport overlaps_inputs
from .._check._windows cimport GIVEN, UNPOOLING, Geometry, windows_of
from .._core cimport FP_FOOTPRINT, FP_REGIONS, FP_WEIGHTS, FP_WHERE, block_extents, close_request, fp_request
from .._numpy cimport PyArray_CheckExact, PyArray_ImportNumPyAPI, array_kind, array_rank, array_shape, item
from ._described cimport operation_for
from ._operation cimport Inputs, Operation, find_roles
from ._request cimport add_arrays, check_outputs, is_empty, new_outputs, run_request, start_request

import numpy as np

from .. import _threads
from .._check._offsets import own_offsets
from .._check.arguments import NOT_GIVEN, refuse_keywords
from .._check.arrays import as_array, as_pooled, as_template, checked_where, dask_stand_in, refuse_dask, stand_in_for
from .._check.footprints import bounding_window, checked_footprint, placed_footprint
from .._check.labels import refuse_mixed_columns, where_for
from .._check.weights import checked_weights

cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char *ml_name
        void *ml_meth
        int ml_flags
        const char *ml_doc
    int METH_FASTCALL
    object PyCFunction_New(PyMethodDef *, PyObject *)

PyArray_ImportNumPyAPI()

cdef object thread_count = _threads.thread_count
cdef object NO_SIZE = NOT_GIVEN


cdef bint may_refuse_late(Operation operation, const Inputs *roles) noexcept:
    """Whether the engine may find that a window falls short with no fill, that a result is the fill, or that a weight
    is bad. Those errors must leave `out` as it was."""
    if operation.may_clash:
        return True
    cdef bint has_masks_or_groups = False
    for i in range(roles.count):
        if roles.role[i] == FP_WEIGHTS:
            return True
        has_masks_or_groups |= FP_WHERE <= roles.role[i] <= FP_REGIONS
    return operation.may_refuse_short and (has_masks_or_groups or operation.may_fall_short_unmasked)


cdef int fill_outputs(
    fp_request *q, Operation operation, const Inputs *roles, tuple inputs, tuple outputs, threads
) except -1:
    if is_empty(q):
        np.asarray(outputs[0])[...] = 0
        return 0
    add_arrays(q, operation, roles, inputs, outputs, q.data)
    if operation.blockwise is None:
        return run_request(q, operation, q.data, thread_count, threads)
    extents = block_extents(q)
    is_one_block = tuple(extents) == outputs[0].shape
    operation.blockwise(windows_of(q), None if is_one_block else extents, *inputs, np.asarray(outputs[0]), threads)


cdef tuple compute(
    Operation operation, Geometry geometry, const Inputs *roles, tuple inputs, like, tuple window, tuple given, threads
):
    """An array for each output. `given` is None, or has the caller's own for the first outputs.

    `like` is the array that the windows lie in, or its shape.
    """
    cdef fp_request q
    cdef tuple outputs
    try:
        start_request(&q, operation, geometry, inputs, like, window)
        if not PyArray_CheckExact(like):
            like = inputs[0]
        if given is None:
            outputs = new_outputs(&q, operation, like, 0)
            fill_outputs(&q, operation, roles, inputs, outputs, threads)
            return outputs

        check_outputs(&q, operation, given)
        if overlaps_inputs(given, inputs) or may_refuse_late(operation, roles):
            outputs = new_outputs(&q, operation, like, 0)
            fill_outputs(&q, operation, roles, inputs, outputs, threads)
            for i in range(len(given)):
                np.copyto(given[i], outputs[i])
            return given + outputs[len(given) :]
        outputs = given
        if Py_SIZE(given) < Py_SIZE(operation.outputs):
            outputs += new_outputs(&q, operation, like, Py_SIZE(given))
        fill_outputs(&q, operation, roles, inputs, outputs, threads)
        return outputs
    finally:
        close_request(&q)


cdef inline object compute_results(
    Operation operation, const Inputs *roles, tuple inputs, like, tuple window, out, threads
):
    """What a public function returns for plain arrays."""
    given = None if out is None else operation.listed(out)
    return operation.packed(compute(operation, operation.geometry, roles, inputs, like, window, given, threads))


cdef object compute_indirectly(Operation operation, input, dict others, stand_in, tuple window, out, threads):
    """Where the input or one of the others is no plain array. `stand_in` is one with the input's shape and dtype."""
    cdef fp_request q
    try:
        start_request(&q, operation, operation.geometry, (stand_in,), stand_in, window)
        windows = windows_of(&q)
    finally:
        close_request(&q)
    if operation.indirect is None:
        refuse_dask(input=input)
    return operation.indirect(operation, input, windows, threads, out, **others)


cdef inline object checked_threads(threads):
    if threads is None or type(threads) is int and threads > 0:
        return threads
    return _threads.checked_threads(threads)


cdef inline bint are_plain(tuple arrays) noexcept:
    for i in range(Py_SIZE(arrays)):
        if not PyArray_CheckExact(<object> item(arrays, i)):
            return False
    return True


cdef object call_family(describe, tuple inputs, tuple options, tuple window, out, threads, tuple template):
    """A call whose operation is ``describe(*inputs, *template, *options)``. That function also names the inputs.

    `template` is empty, but for a gradient that doesn't need its input's values: it then has that input, or its shape.
    """
    cdef Operation operation
    if not are_plain(template):
        template = (as_template(template[0]),)
    threads = checked_threads(threads)
    if not are_plain(inputs):
        stand_in = dask_stand_in(inputs[0]) if len(inputs) == 1 else None
        if stand_in is not None:
            operation = operation_for(describe, (stand_in, *template), options)
            if template:
                refuse_dask(input=inputs[0])
            return compute_indirectly(operation, inputs[0], {}, stand_in, window, out, threads)
        inputs = tuple(map(as_array, inputs, describe.__code__.co_varnames))

    if Py_SIZE(template):
        operation = operation_for(describe, inputs + template, options)
        like = template[0]
    else:
        operation = operation_for(describe, inputs, options)
        is_last = operation.geometry.backward and operation.geometry.arguments != UNPOOLING
        like = <object> item(inputs, Py_SIZE(inputs) - 1 if is_last else 0)
    return compute_results(operation, &operation.inputs, inputs, like, window, out, threads)


cdef inline bint is_plain_or_absent(array) noexcept:
    return array is None or PyArray_CheckExact(array)


cdef inline tuple with_input(tuple inputs, Inputs *roles, array, int role):
    """The inputs and this one, unless it is None. `roles` follows."""
    if array is None:
        return inputs
    roles.role[roles.count] = role
    roles.count += 1
    return inputs + (array,)


cdef object call_any_axes(describe, input, where, weights, footprint, tuple options, tuple window, out, threads):
    """A call that takes masks, whose operation is ``describe(input, *options)``. `window` has axes and a size first.

    The options must tell whether there are weights.
    """
    if footprint is not None:
        footprint = checked_footprint(footprint)
    if footprint is not None or <object> item(window, 1) is NO_SIZE:
        window = bounding_window(window, footprint)
    labelled = plain = input
    if not PyArray_CheckExact(input):
        refuse_mixed_columns(input, window[0], window[1])
        if where is not None:
            where = where_for(input, where)
        input = as_pooled(input)
        plain = stand_in_for(input)
    if where is not None:
        where = checked_where(where, plain.shape)
    if weights is not None:
        weights = checked_weights(weights, labelled, plain.shape)
    if footprint is not None:
        footprint = placed_footprint(footprint, window[0], plain.shape)
    threads = checked_threads(threads)
    cdef tuple inputs = (plain,)
    cdef Operation operation = operation_for(describe, inputs, options)
    if not (PyArray_CheckExact(input) and is_plain_or_absent(where) and is_plain_or_absent(weights)):
        others = {"where": where, "weights": weights, "footprint": footprint}
        return compute_indirectly(operation, input, others, plain, window, out, threads)

    cdef Inputs roles = operation.inputs
    inputs = with_input(inputs, &roles, where, FP_WHERE)
    inputs = with_input(inputs, &roles, weights, FP_WEIGHTS)
    inputs = with_input(inputs, &roles, footprint, FP_FOOTPRINT)
    return compute_results(operation, &roles, inputs, input, window, out, threads)


cdef object call_by_vector(PyObject *_, PyObject **a, Py_ssize_t count):
    assert count == 6 or count == 7
    template = (<object> a[6],) if count == 7 else ()
    return call_family(<object> a[0], <tuple> a[1], <tuple> a[2], <tuple> a[3], <object> a[4], <object> a[5], template)


cdef object call_masked_by_vector(PyObject *_, PyObject **a, Py_ssize_t count):
    """The last argument has the keywords that the public function doesn't take."""
    assert count == 10
    if <dict> a[9]:
        refuse_keywords(<dict> a[9])
    return call_any_axes(
        <object> a[0], <object> a[1], <object> a[2], <object> a[3], <object> a[4], <tuple> a[5], <tuple> a[6],
        <object> a[7], <object> a[8],
    )


# Under the limited API a `def` takes its arguments in a tuple, which costs a small call a twentieth of its time.
cdef PyMethodDef call_definition = PyMethodDef("call", <void *> call_by_vector, METH_FASTCALL, NULL)
cdef PyMethodDef masked_definition = PyMethodDef("call_masked", <void *> call_masked_by_vector, METH_FASTCALL, NULL)
call = PyCFunction_New(&call_definition, NULL)
call_masked = PyCFunction_New(&masked_definition, NULL)


def call_given(Operation operation not None, dict inputs, dict windows, tuple out, threads, like=None):
    """An array for each output, from plain arrays by their names and windows that are already checked.

    An input that is None is absent. `out` is None, or has arrays for the first outputs. `like` is the array that the
    windows lie in, or its shape; by default, the data.
    """
    cdef Inputs roles
    present = {name: array for name, array in inputs.items() if array is not None}
    find_roles(present, &roles)
    geometry = Geometry(GIVEN, 0, 0, operation.geometry.backward, False)
    if like is None:
        like = inputs["data"]
    return compute(operation, geometry, &roles, tuple(present.values()), like, (windows,), out, threads)


def call_by_offsets(Operation operation not None, input, offsets, axis, where, weights, out, threads):
    """What `segment_pool` returns for its usual call by offsets, whose `where` and weights are already checked.

    Any other call gives None, and takes the steps for all arrays and errors. Those would double a small call's time.
    """
    if not (are_plain((input, offsets)) and is_plain_or_absent(where) and is_plain_or_absent(weights)):
        return None
    if type(axis) is not int or not 0 <= axis < array_rank(input) or operation.may_refuse_short:
        return None
    if array_rank(offsets) != 1 or array_kind(offsets) not in b"iu" or not offsets.size or not input.size:
        return None
    window, regions = own_offsets(offsets, array_shape(input)[<int> axis], axis, array_rank(input))
    if window is None:
        return None
    cdef Inputs roles = operation.inputs
    inputs = with_input((input,), &roles, regions, FP_REGIONS)
    inputs = with_input(inputs, &roles, where, FP_WHERE)
    inputs = with_input(inputs, &roles, weights, FP_WEIGHTS)
    return compute_results(operation, &roles, inputs, input, ({axis: window},), out, threads)
