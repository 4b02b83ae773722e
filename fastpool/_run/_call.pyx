"""One call from end to end: its recipe, its windows, its results, and the engine's answer."""

cimport cython
from cpython.object cimport Py_SIZE, PyObject
from cpython.sequence cimport PySequence_GetItem, PySequence_SetItem
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

from .._check._results cimport allocate, checked_outputs, overlaps_inputs
from .._check._windows cimport GIVEN, UNPOOLING, Geometry, find_windows, keep_axes, keep_shape, plane_of, windows_of
from .._core cimport (
    FP_BAD_INDEX, FP_KEPT, FP_MAX_AXES, FP_NEEDS_FLOAT64, FP_NO_MEMORY, FP_OK, FP_OPERANDS, FP_OVERFLOW, FP_REGIONS,
    FP_RESULT, FP_ROIS, FP_STRAY_INDEX, FP_TYPES, block_extents, fp_reduction, fp_report, fp_request, run,
)
from .._numpy cimport (
    PyArray_CheckExact, PyArray_ImportNumPyAPI, array_data, array_dtype_class, array_has_metadata, array_is_swapped,
    array_rank, array_shape, array_strides, item, item_size,
)
from ._tensors cimport address_of

import numpy as np

from .. import _threads
from .._check.arguments import refuse_keywords
from .._check.arrays import (
    as_array, as_pooled, as_template, checked_where, dask_stand_in, refuse_dask, stand_in_for, type_of,
)
from .._check.groups import id_beyond
from ._tensors import view

cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char *ml_name
        void *ml_meth
        int ml_flags
        const char *ml_doc
    int METH_FASTCALL
    object PyCFunction_New(PyMethodDef *, PyObject *)

PyArray_ImportNumPyAPI()

cdef enum:
    SLOTS = 1024
    WAYS = 4  # neighbouring slots that may hold a recipe
    MAX_WORDS = 24

cdef object DTYPE = np.dtype, IMMUTABLE = (np.dtype, np.generic), NOTHING = object()
cdef object thread_count = _threads.thread_count


@cython.final
cdef class Recipe:
    """All of a checked call that doesn't depend on its shapes.

    `dtypes` are the inputs'. `arguments` says what the window arguments are, and `axes` are those that they pool.
    ``blockwise(windows, extents, *inputs, out, threads)``, if given, takes the engine's place; `extents` is None for
    one block. ``indirect(reduction, input, where, windows, threads, out)``, if given, serves what takes more than one
    run of the engine on a plain array: Dask arrays, masks, and reductions that leave short windows to their caller.
    """

    cdef fp_reduction asked
    cdef Geometry geometry
    cdef unsigned char[FP_OPERANDS] types
    cdef int64_t max_index
    cdef tuple results
    cdef readonly object reduction
    cdef object blockwise, indirect
    cdef bint always_indirect

    def __cinit__(self, reduction, dtypes, int arguments, axes=range(0), *, blockwise=None, indirect=None):
        self.reduction, self.blockwise, self.indirect = reduction, blockwise, indirect
        self.always_indirect = indirect is not None and reduction.leaves_short_windows
        self.asked, self.geometry = reduction._asdict(), Geometry(arguments, axes.start, len(axes))
        self.results = reduction.dtypes
        self.max_index = 0 if reduction.index_dtype is None else np.iinfo(reduction.index_dtype).max
        for slot, dtype in enumerate((*dtypes, None, None, None)[:FP_RESULT] + (*self.results, None)[:2]):
            self.types[slot] = FP_TYPES if dtype is None else type_of(dtype)


@cython.final
cdef class Remembered:
    """Never changed once it is in a slot, so threads share the slots without a lock."""

    cdef uint64_t mixed
    cdef uint64_t[MAX_WORDS] words  # `describe`, each array's dtype class and rank, and the options' addresses
    cdef object describe
    cdef tuple options
    cdef Recipe recipe


cdef list slots = [None] * SLOTS  # never subscripted: Cython would borrow an entry that another thread may free
cdef unsigned misses = 0


cdef uint64_t hash_value(value) noexcept:
    """0 for what may change, or can't be told from all that compares equal to it."""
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


cdef bint same_options(tuple these, tuple those) except -1:
    """2 never passes for 2.0, nor True for 1, nor 0.0 for -0.0."""
    for a, b in zip(these, those):
        if a is not b and not (type(a) is type(b) and a == b and (a or str(a) == str(b))):
            return False
    return True


cdef Recipe recipe_for(describe, tuple arrays, tuple options):
    """`describe` may use a shape only to word an error, so what it returned holds for any arrays of the same kinds."""
    global misses
    cdef uint64_t[MAX_WORDS] words
    cdef Py_ssize_t first = 1 + 2 * Py_SIZE(arrays), count = first + Py_SIZE(options)
    cdef Remembered seen
    assert count <= MAX_WORDS
    words[0] = <uintptr_t> <void *> describe
    for i in range(first // 2):
        value = item(arrays, i)
        is_array = PyArray_CheckExact(<object> value)
        if is_array and array_has_metadata(<object> value):  # which the result keeps
            return describe(*arrays, *options)
        words[2 * i + 1] = array_dtype_class(<object> value) if is_array else 0
        words[2 * i + 2] = array_rank(<object> value) if is_array else len(<object> value)
    cdef uint64_t mixed = 0, word
    for i in range(count):
        if i >= first:
            value = item(options, i - first)
            words[i], word = <uintptr_t> value, hash_option(<object> value)
            if not word:
                return describe(*arrays, *options)
        mixed = (mixed << 7 | mixed >> 57) + (words[i] if i < first else word)
    cdef size_t home = mixed * 0x9E3779B97F4A7C15ULL >> 32
    for way in range(WAYS):
        seen = <Remembered> PySequence_GetItem(slots, (home + way) % SLOTS)
        if seen is not None and seen.mixed == mixed:
            same = 0
            while same < count and seen.words[same] == words[same]:
                same += 1
            if same == count or same >= first and same_options(seen.options, options):
                return seen.recipe
    seen = Remembered()
    seen.mixed, seen.describe, seen.options, seen.recipe = mixed, describe, options, describe(*arrays, *options)
    memcpy(seen.words, words, count * sizeof(uint64_t))
    misses += 1
    PySequence_SetItem(slots, (home + misses % WAYS) % SLOTS, seen)
    return seen.recipe


cdef int check_indexable(const fp_request *q, Recipe recipe) except -1:
    cdef double plane = 1
    for axis in range(q.rank):
        plane *= 1 if q.axis[axis].window.kind == FP_KEPT else q.axis[axis].window.length
        if q.axis[axis].border:
            raise ValueError("return_indices can't be combined with a padding_mode, since padding has no index")
    if plane - 1 > recipe.max_index:
        raise ValueError(f"index_dtype {recipe.results[1]} can't index a plane of shape {plane_of(q)}; use np.int64")


cdef void add_operand(fp_request *q, char **data, int slot, array) noexcept:
    data[slot], q.swapped[slot] = array_data(array), array_is_swapped(array)
    for axis in range(q.rank):
        q.axis[axis].stride[slot] = array_strides(array)[axis] if array_shape(array)[axis] > 1 else 0


cdef inline bint is_empty(const fp_request *q) noexcept:
    """Whether a request has no results, or is the gradient of none."""
    for axis in range(q.rank):
        if not q.axis[axis].window.count or not q.axis[axis].window.length:
            return True
    return False


cdef inline void add_operands(fp_request *q, char **data, Recipe recipe, tuple inputs, tuple outputs) noexcept:
    """All arrays have the request's rank, and the lengths of its windows; but a mask may have 1, or be None."""
    cdef int slot
    for axis in range(q.rank):
        memset(q.axis[axis].stride, 0, FP_OPERANDS * sizeof(int64_t))
    for slot in range(FP_OPERANDS):
        q.type[slot], q.swapped[slot], data[slot] = recipe.types[slot], False, NULL
    for slot in range(Py_SIZE(inputs)):
        if <object> item(inputs, slot) is not None:
            add_operand(q, data, slot, <object> item(inputs, slot))
    for slot in range(Py_SIZE(outputs)):
        add_operand(q, data, FP_RESULT + slot, <object> item(outputs, slot))


cdef inline int run_request(fp_request *q, char **data, count_threads, threads, fp_report *report) except -1:
    """Runs the engine, and once more if an index lies outside its window."""
    q.strays = False
    run(q, data, count_threads, threads, report)
    if report.status == FP_STRAY_INDEX:
        q.strays = True
        run(q, data, count_threads, threads, report)


cdef int raise_failure(const fp_request *q, const fp_report *report, tuple inputs, tuple outputs) except -1:
    """Raises the error that a report stands for, if any. The operands are arrays."""
    if report.status == FP_NO_MEMORY:
        raise MemoryError("fastpool could not allocate its scratch memory")
    if report.status == FP_OVERFLOW:
        raise OverflowError(f"a result doesn't fit {outputs[0].dtype}; ask for a float result with dtype=")
    if report.status == FP_NEEDS_FLOAT64:
        raise FloatingPointError("float32 norms are too near their limits")
    if report.status == FP_BAD_INDEX:
        index = <object> report.index % 2**64 if inputs[len(inputs) - 1].dtype.kind == "u" else report.index
        if len(inputs) > FP_REGIONS:
            raise id_beyond(index, max([window.count for window in windows_of(q).values()]))
        raise IndexError(f"indices holds {index}, which is outside a plane of shape {plane_of(q)}")


cdef tuple fill(fp_request *q, Recipe recipe, tuple inputs, tuple outputs, threads):
    """Fills the outputs and returns None, or returns the windows and extents that are left to `blockwise`."""
    cdef char *data[FP_OPERANDS]
    cdef fp_report report
    if not q.rank:
        keep_shape(q, (1,))
        inputs, outputs = (inputs[0][None],), (outputs[0][None],)
    if is_empty(q):
        np.asarray(outputs[0])[...] = 0
        return None
    add_operands(q, data, recipe, inputs, outputs)
    if recipe.blockwise is not None:
        extents = block_extents(q)
        return windows_of(q), None if tuple(extents) == outputs[0].shape else extents
    run_request(q, data, thread_count, threads, &report)
    if report.status != FP_OK:
        raise_failure(q, &report, inputs, outputs)


cdef inline object handed_over(tuple given, tuple outputs):
    if given is not None and given is not outputs:
        for i in range(len(given)):
            np.copyto(given[i], outputs[i])
        outputs = given
    return outputs if Py_SIZE(outputs) > 1 else <object> item(outputs, 0)


cdef inline object start_request(fp_request *q, Recipe recipe, tuple inputs, like, tuple window):
    """Gives a request its reduction and its checked windows. Returns the array whose memory order results take."""
    q.reduction = recipe.asked
    if like is None:
        last = q.reduction.backward and recipe.geometry.arguments != UNPOOLING
        like = <object> item(inputs, len(inputs) - 1 if last else 0)
    if PyArray_CheckExact(like):
        keep_axes(q, array_rank(like), array_shape(like))
    else:
        keep_shape(q, like)
        like = inputs[0]
    find_windows(q, recipe.geometry, window, inputs)
    if recipe.max_index:
        check_indexable(q, recipe)
    return like


cdef inline void find_result_shape(const fp_request *q, int64_t *shape) noexcept:
    for axis in range(q.rank):
        shape[axis] = q.axis[axis].window.length if q.reduction.backward else q.axis[axis].window.count


cdef object follow(Recipe recipe, tuple inputs, like, tuple window, out, threads, bint indirect):
    """Returns the results. For an `indirect` or a blockwise call it returns only what that needs, so that two requests
    never share the stack."""
    cdef fp_request q
    cdef int64_t[FP_MAX_AXES] shape
    like = start_request(&q, recipe, inputs, like, window)
    if indirect:
        return windows_of(&q)

    cdef bint paired = Py_SIZE(recipe.results) > 1
    cdef bint batched = q.rank and q.axis[0].window.kind == FP_ROIS and array_shape(like)[0] == 1  # which says no order
    find_result_shape(&q, shape)
    cdef tuple given = None if out is None else checked_outputs(out, recipe.results, q.rank, shape), outputs = given
    if given is None or overlaps_inputs(given, inputs):
        values = allocate(<object> item(recipe.results, 0), q.rank, shape, like, batched)
        outputs = (values, allocate(recipe.results[1], q.rank, shape, like, batched)) if paired else (values,)
    blocks = fill(&q, recipe, inputs, outputs, threads)
    return handed_over(given, outputs) if recipe.blockwise is None else (blocks, given, outputs)


cdef object make_call(describe, tuple inputs, tuple options, tuple window, out, threads, like, tuple stood_for):
    """Makes a call whose recipe is ``describe(*inputs, like, *options)``, which also names the inputs.

    `like` is NOTHING, but for a gradient that doesn't need its input's values: it is then that input, or its shape.
    `stood_for` is None, or has the input and the `where` that the first of `inputs` stands in for.
    """
    if like is not NOTHING and not PyArray_CheckExact(like):
        like = as_template(like)
    if threads is not None and not (type(threads) is int and threads > 0):
        threads = _threads.checked_threads(threads)
    for i in range(Py_SIZE(inputs)):
        if not PyArray_CheckExact(<object> item(inputs, i)):
            stand_in = dask_stand_in(inputs[0]) if len(inputs) == 1 else None
            stood_for = None if stand_in is None else (inputs[0], None)
            inputs = (stand_in,) if stood_for else tuple(map(as_array, inputs, describe.__code__.co_varnames))
            break
    recipe = recipe_for(describe, inputs if like is NOTHING else inputs + (like,), options)
    cdef bint indirect = stood_for is not None or recipe.always_indirect
    found = follow(recipe, inputs, None if like is NOTHING else like, window, out, threads, indirect)
    if not indirect and recipe.blockwise is None:
        return found
    if not indirect:
        blocks, given, outputs = found
        if blocks is not None:
            recipe.blockwise(*blocks, *inputs, np.asarray(outputs[0]), threads)
        return handed_over(given, outputs)
    if recipe.indirect is None:
        refuse_dask(input=stood_for[0])
    input, where = stood_for or (inputs[0], None)
    return recipe.indirect(recipe.reduction, input, where, found, threads, out)


cdef object call_by_vector(PyObject *_, PyObject **a, Py_ssize_t count):
    assert count == 6 or count == 7
    like = <object> a[6] if count == 7 else NOTHING
    return make_call(<object> a[0], <tuple> a[1], <tuple> a[2], <tuple> a[3], <object> a[4], <object> a[5], like, None)


cdef object pool_by_vector(PyObject *_, PyObject **a, Py_ssize_t count):
    """For the any-axes functions, which take masks."""
    assert count == 8
    input, where, stood_for = <object> a[1], <object> a[2], None
    if <dict> a[7]:
        refuse_keywords(<dict> a[7])
    if not PyArray_CheckExact(input):
        input = as_pooled(input)
    if where is not None or not PyArray_CheckExact(input):
        plain = stand_in_for(input)
        stood_for, input = (input, None if where is None else checked_where(where, plain.shape)), plain
    options, window = <tuple> a[3], <tuple> a[4]
    return make_call(<object> a[0], (input,), options, window, <object> a[5], <object> a[6], NOTHING, stood_for)


# Under the limited API a `def` takes its arguments in a tuple, which costs a small call a twentieth of its time.
cdef PyMethodDef call_definition = PyMethodDef("call", <void *> call_by_vector, METH_FASTCALL, NULL)
cdef PyMethodDef pool_definition = PyMethodDef("pool", <void *> pool_by_vector, METH_FASTCALL, NULL)
call, pool = PyCFunction_New(&call_definition, NULL), PyCFunction_New(&pool_definition, NULL)


def described(describe, input, tuple options):
    """The reduction of ``describe(input, *options)``, which is remembered. The input is a plain array."""
    return recipe_for(describe, (input,), options).reduction


def call_given(Recipe recipe not None, tuple inputs, dict windows, out, threads, like=None):
    """For plain arrays of the recipe's dtypes, and windows that are already checked."""
    assert recipe.geometry.arguments == GIVEN
    return follow(recipe, inputs, like, (windows,), out, threads, False)


def count_threads_lazily(most_threads, useful):
    return thread_count(most_threads(), useful)


@cython.final
cdef class BoundOperation:
    """An operation whose windows and operands' layouts are fixed and checked. `bind` makes one.

    It holds no operand, and never changes, so any number of threads may run it at once.
    """

    cdef bytes request  # an fp_request, up to its last axis
    cdef tuple input_dtypes, output_dtypes
    cdef bint is_empty

    def run(self, tuple inputs not None, tuple outputs not None, thread_count, /):
        """Fills the outputs, or raises what a full call would.

        The operands are plain CPU tensors with the shapes, strides and dtypes of the arrays that were bound, and no
        output overlaps another operand. ``thread_count()`` gives the most threads, and is called only if the work pays
        for several.
        """
        cdef fp_request q
        cdef fp_report report
        cdef char *data[FP_OPERANDS]
        cdef int i
        if Py_SIZE(inputs) != Py_SIZE(self.input_dtypes) or Py_SIZE(outputs) != Py_SIZE(self.output_dtypes):
            raise TypeError("a bound operation takes as many inputs and outputs as it was bound to")
        if self.is_empty:
            view(outputs[0], self.output_dtypes[0])[...] = 0
            return
        memset(data, 0, sizeof(data))
        for i in range(Py_SIZE(inputs)):
            data[i] = address_of(<object> item(inputs, i), item_size(<object> item(self.input_dtypes, i)))
        for i in range(Py_SIZE(outputs)):
            data[FP_RESULT + i] = <char *> <uintptr_t> (<object> item(outputs, i)).data_ptr()
        memcpy(&q, <const char *> self.request, len(self.request))
        run_request(&q, data, count_threads_lazily, thread_count, &report)
        if report.status != FP_OK:
            input_arrays = tuple(map(view, inputs, self.input_dtypes))
            output_arrays = tuple(map(view, outputs, self.output_dtypes))
            raise_failure(&q, &report, input_arrays, output_arrays)


def bind(Recipe operation not None, tuple inputs not None, tuple window not None, tuple outputs not None, like=None):
    """Makes every check of a call, and returns the `BoundOperation` that runs it. No element is read or written.

    The operands are plain arrays, and `operation` was described for these inputs. It must be one run of the engine.
    `like` is the forward input or its shape, for a gradient that doesn't need its values.
    """
    cdef fp_request q
    cdef int64_t[FP_MAX_AXES] shape
    cdef char *data[FP_OPERANDS]
    assert operation.blockwise is None and not operation.always_indirect
    start_request(&q, operation, inputs, like, window)
    find_result_shape(&q, shape)
    checked_outputs(outputs if len(outputs) > 1 else outputs[0], operation.results, q.rank, shape)
    add_operands(&q, data, operation, inputs, outputs)

    cdef BoundOperation bound = BoundOperation()
    cdef Py_ssize_t request_bytes = <const char *> &q.axis[q.rank] - <const char *> &q
    bound.request = (<const char *> &q)[:request_bytes]
    bound.input_dtypes = tuple([array.dtype for array in inputs])
    bound.output_dtypes = operation.results
    bound.is_empty = is_empty(&q)
    return bound
