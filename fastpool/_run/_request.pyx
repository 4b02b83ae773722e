"""A request: an operation with one call's windows and arrays. These are the steps that every call takes, in order."""

from cpython.object cimport Py_SIZE
from libc.stdint cimport int64_t

from .._check._results cimport allocate, check_output, check_writable
from .._check._windows cimport ANY_AXES, UNPOOLING, find_windows, keep_axes, keep_shape, plane_of, windows_of
from .._core cimport (
    FP_AT, FP_BAD_INDEX, FP_BAD_WEIGHT, FP_BF16, FP_BOOL, FP_CONSTANT, FP_F16, FP_F32, FP_F64, FP_FOOTPRINT, FP_I8,
    FP_INDICES, FP_INPUTS, FP_KEPT, FP_MAX_AXES, FP_NO_MEMORY, FP_OK, FP_OUT_OF_RANGE, FP_OVERFLOW, FP_REGIONS, FP_ROIS,
    FP_STRAY_INDEX, FP_TOO_MUCH_BORDER, FP_TYPES, FP_U8, FP_U64, fp_report, open_request, run,
)
from .._numpy cimport (
    PyArray_CheckExact, PyArray_ImportNumPyAPI, array_data, array_is_half, array_is_swapped, array_item_size,
    array_kind, array_rank, array_shape, array_strides, as_tuple, item,
)

import numpy as np

from .. import _core
from .._check.advice import FOR_MANY_GROUPS
from .._check.arguments import checked_shape, shown
from .._check.groups import id_beyond
from .._check.missing import clash_error, overflow_error, short_error

PyArray_ImportNumPyAPI()


cdef int refuse_positions(const fp_request *q, Operation operation) except -1:
    """Raises if positions within the pooled axes don't suit one of the outputs."""
    has_border = any([q.axis[axis].border for axis in range(q.rank)])
    plane = 1
    for window in windows_of(q).values():
        plane *= window.length + (window.before + window.after if window.border else 0)
    for output in operation.outputs:
        gives_positions = output.facts.result == _core.FP_GIVES_POSITION
        if gives_positions and has_border:
            what = operation.asked_as(output)
            raise ValueError(f"{what} can't be combined with a padding_mode, since padding has no index")
        if gives_positions and plane - 1 > operation.largest_position:
            raise ValueError(f"index_dtype {output.dtype} can't index a plane of shape {plane_of(q)}; use np.int64")
        if output.facts.uses_positions and plane - 1 > operation.largest_position:
            raise ValueError(f"the method {output.statistic!r} needs a padding that leaves fewer than 2**63 elements")


cdef inline int check_positions(const fp_request *q, Operation operation) except -1:
    cdef double plane = 1
    cdef bint has_border = False
    for axis in range(q.rank):
        has_border |= q.axis[axis].border != 0
        if q.axis[axis].window.kind != FP_KEPT:
            plane *= q.axis[axis].window.length
    if has_border or plane > operation.largest_position:
        refuse_positions(q, operation)


cdef int check_padding_value(const fp_request *q, Operation operation, data) except -1:
    """Raises if no border holds it. It has some bit set, but may be a float's -0."""
    for axis in range(q.rank):
        if q.axis[axis].border == FP_CONSTANT:
            return 0
    sign_bit = 1 << 8 * data.itemsize - 1
    if data.dtype.kind in "biu" or operation.missing.padding_value != sign_bit:
        raise ValueError("padding_value is what a constant border holds, so it needs padding_mode='constant'")


cdef int start_request(
    fp_request *q, Operation operation, Geometry geometry, tuple inputs, like, tuple window
) except -1:
    """Opens a request and gives it its checked windows. `like` is the array that they lie in, or its shape.

    The caller must close the request, even after an error.
    """
    q.axis = NULL
    cdef bint is_array = PyArray_CheckExact(like)
    cdef Py_ssize_t rank = array_rank(like) if is_array else len(like)
    if rank > FP_MAX_AXES:
        checked_shape(like, "input")
    open_request(q, &operation.prepared, max(rank, 1))
    if is_array:
        keep_axes(q, rank, array_shape(like))
    else:
        keep_shape(q, like)
    find_windows(q, geometry, window, inputs)
    if operation.largest_position:
        check_positions(q, operation)
    if operation.prepared.padding_value and geometry.arguments == ANY_AXES:
        check_padding_value(q, operation, inputs[0])


cdef bint is_empty(const fp_request *q) noexcept:
    """Whether a request has no results, or is the gradient of none."""
    for axis in range(q.rank):
        if not q.axis[axis].window.count or not q.axis[axis].window.length:
            return True
    return not q.operation.output_count


cdef inline int shape_of_output(const fp_request *q, Operation operation, Py_ssize_t i, int64_t *shape) except -1:
    """Returns its rank."""
    cdef int rank = 0
    if operation.has_layers and operation.layers[i] is not None:
        if q.rank == FP_MAX_AXES:
            raise ValueError(f"a sequence q adds an axis, so input must have fewer than {FP_MAX_AXES}")
        shape[0] = operation.layers[i]
        rank = 1
    for axis in range(q.rank):
        shape[rank + axis] = q.axis[axis].window.length if operation.geometry.backward else q.axis[axis].window.count
    return rank + q.rank


cdef int check_outputs(const fp_request *q, Operation operation, tuple given) except -1:
    """For a caller's arrays, which are for the first outputs."""
    cdef int64_t[FP_MAX_AXES] shape
    for i in range(Py_SIZE(given)):
        rank = shape_of_output(q, operation, i, shape)
        check_output(<object> item(given, i), <object> item(operation.dtypes, i), rank, shape)
    check_writable(given)


cdef str cause_of_size(const fp_request *q, Operation operation):
    """Says which argument makes a result as large as it is."""
    windows = windows_of(q).values()
    kinds = {window.kind for window in windows}
    if operation.geometry.backward:
        if operation.geometry.arguments == UNPOOLING:
            return "output_size asks for it, or without one kernel_size and stride"
        return "the shape of input asks for it"
    if _core.FP_IDS in kinds:
        return FOR_MANY_GROUPS
    if _core.FP_OFFSETS in kinds:
        return "the number of offsets asks for it"
    if _core.FP_SPANS in kinds:
        return "the shape of input and the length of at ask for it"
    if FP_ROIS in kinds:
        return "output_size and the number of boxes ask for it"
    if _core.FP_ADAPTIVE in kinds:
        return "output_size asks for it"
    if any([window.count > window.length for window in windows]):
        return "padding asks for it"
    source = "the shape of input and the length of q ask" if operation.has_layers else "the shape of input asks"
    return f"{source} for it; pool a part at a time, or take a larger stride or a smaller output_size"


cdef inline object new_output(const fp_request *q, Operation operation, like, Py_ssize_t i):
    cdef int64_t[FP_MAX_AXES] shape
    # One image says nothing of where its batch axis lies in memory.
    cdef bint batched = q.rank and q.axis[0].window.kind == FP_ROIS and array_shape(like)[0] == 1
    rank = shape_of_output(q, operation, i, shape)
    output = allocate(<object> item(operation.dtypes, i), rank, shape, like, batched)
    if output is None:
        result = f"a result of shape {shown(as_tuple(rank, shape))} and dtype {operation.dtypes[i]}"
        raise MemoryError(f"{result} is too large to allocate; {cause_of_size(q, operation)}")
    return output


cdef tuple new_outputs(const fp_request *q, Operation operation, like, Py_ssize_t first):
    """Arrays for the outputs from the `first` on, in the memory order of `like`."""
    if first == 0 and Py_SIZE(operation.dtypes) == 1:
        return (new_output(q, operation, like, 0),)
    return tuple([new_output(q, operation, like, i) for i in range(first, Py_SIZE(operation.dtypes))])


cdef inline int type_of_input(array) noexcept:
    """Of an array whose dtype has been checked."""
    cdef int64_t size = array_item_size(array)
    cdef int width = 0 if size == 1 else 1 if size == 2 else 2 if size == 4 else 3
    cdef char kind = array_kind(array)
    if kind == b"b":
        return FP_BOOL
    if kind == b"u":
        return FP_U8 + 2 * width
    if kind == b"i":
        return FP_I8 + 2 * width
    if size > 2:
        return FP_F32 if size == 4 else FP_F64
    return FP_F16 if array_is_half(array) else FP_BF16


cdef inline void add_array(fp_request *q, int number, array, int first_axis) noexcept:
    """The array's axes from that one on are the request's."""
    cdef const int64_t *shape = array_shape(array)
    cdef const int64_t *strides = array_strides(array)
    for axis in range(first_axis, array_rank(array)):
        q.strides[<Py_ssize_t> (axis - first_axis) * q.arrays + number] = strides[axis] if shape[axis] > 1 else 0


cdef int add_arrays(
    fp_request *q, Operation operation, const Inputs *roles, tuple inputs, tuple outputs, char **data
) except -1:
    """Gives the request the arrays' types and strides, and `data` their addresses. Each array has the lengths of the
    request's windows; but a mask may have 1."""
    cdef int number
    cdef const char *types = operation.types
    if q.rank == 0:
        keep_shape(q, (1,))
    for number in range(FP_INPUTS):
        data[number] = NULL
    for i in range(roles.count):
        array = item(inputs, i)
        number = roles.role[i]
        data[number] = array_data(<object> array)
        q.storage[number].type = type_of_input(<object> array)
        q.storage[number].swapped = array_is_swapped(<object> array)
        if number < FP_AT:
            add_array(q, number, <object> array, 0)
        if number == FP_FOOTPRINT:
            q.footprint_taps = np.count_nonzero(<object> array)
    number = FP_INPUTS
    for i in range(Py_SIZE(outputs)):
        array = item(outputs, i)
        has_layers = operation.has_layers and operation.layers[i] is not None
        for layer in range(array_shape(<object> array)[0] if has_layers else 1):
            data[number] = array_data(<object> array) + (layer * array_strides(<object> array)[0] if layer else 0)
            q.storage[number].type = types[number - FP_INPUTS]
            add_array(q, number, <object> array, has_layers)
            number += 1


cdef object output_at(Operation operation, int number):
    """The one that an output of the engine belongs to."""
    for output in operation.outputs:
        number -= 1 if output.layers is None else output.layers
        if number < 0:
            return output


cdef object failure_of(const fp_request *q, Operation operation, const fp_report *report):
    cdef bint has_regions = q.storage[FP_REGIONS].type != FP_TYPES
    kernel = "kernel_size" if q.storage[FP_FOOTPRINT].type == FP_TYPES else "footprint"
    if report.status == FP_NO_MEMORY:
        of_regions = "the number of ids, num_segments or output_size"
        cause = of_regions if has_regions else f"{kernel}, dilation and padding, or output_size"
        return MemoryError(f"fastpool could not allocate its scratch memory, which grows with {cause}")
    if report.status == FP_OUT_OF_RANGE:
        return FloatingPointError("an intermediate result is too near the limits of its type")
    if report.status == FP_TOO_MUCH_BORDER:
        return ValueError(
            f"{kernel} and padding reach too far: with a padding_mode, the windows may span 2**31 elements of "
            f"border, plus 64 for each element of the input and the result; use a smaller {kernel} or dilation"
        )
    if report.status == FP_BAD_INDEX:
        index = report.index
        is_unsigned = q.storage[FP_REGIONS if has_regions else FP_INDICES].type == FP_U64
        wrong = <object> index % 2**64 if is_unsigned else <object> index
        if has_regions:
            return id_beyond(wrong, max([window.count for window in windows_of(q).values()]))
        return IndexError(f"indices holds {wrong}, which is outside a plane of shape {plane_of(q)}")
    if report.status == FP_BAD_WEIGHT:
        return ValueError(
            "weights must be finite, and may be negative only in a sum; to leave an element out, give it a weight of 0 "
            "or mark it with where="
        )
    if report.short_output:
        of_groups = has_regions and not any([window.kind == _core.FP_SPANS for window in windows_of(q).values()])
        return short_error(output_at(operation, report.short_output - 1), of_groups)
    if report.status == FP_OVERFLOW:
        return overflow_error(output_at(operation, report.output))
    assert report.clashing_output
    return clash_error(output_at(operation, report.clashing_output - 1))


cdef int run_request(const fp_request *q, Operation operation, char **data, count_threads, threads) except -1:
    """Runs the engine, and once more if an index lies outside its window. Several threads may run one request."""
    cdef fp_request own = q[0]
    cdef fp_report report
    run(&own, data, count_threads, threads, &report)
    if report.status == FP_STRAY_INDEX:
        own.strays = True
        run(&own, data, count_threads, threads, &report)
    if report.status != FP_OK or report.short_output or report.clashing_output:
        raise failure_of(q, operation, &report)
