"""All that a repeated call runs, compiled: between a model's layers caches are cold, and each Python call is dear.

``torch.compile`` can't trace this module, so code that it may trace asks ``is_dynamo_compiling`` before calling it.
"""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_SIZE
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from .._numpy cimport item
from ._formats cimport CHANNELS_LAST, NO_FORMAT, dense_strides, format_of

import ml_dtypes
import numpy as np
import torch

from .._run import _tensors
from .._threads import chosen
from . import _private

# Each name is looked up once here, since a C variable is read sooner than a module's attribute.
cdef object Tensor = torch.Tensor
cdef object Parameter = torch.nn.Parameter
cdef object TorchDtype = torch.dtype
cdef object FLOAT16 = torch.float16
cdef object BFLOAT16 = torch.bfloat16
cdef object is_grad_enabled = torch.is_grad_enabled
cdef object is_inference_mode_enabled = torch.is_inference_mode_enabled
cdef object is_autocast_enabled = torch.is_autocast_enabled
cdef object has_torch_function = torch.overrides.has_torch_function_unary
cdef object count_dispatch_modes = _private.count_dispatch_modes
cdef object saving_hooks = _private.saving_hooks
cdef object keys_of = _private.keys_of
cdef object keys_of_thread = _private.keys_of_thread
cdef object bits_of = _private.bits_of
cdef bint CAN_READ_KEYS = _private.CAN_READ_KEYS
cdef uint64_t PLAIN_KEY_BITS = _private.PLAIN_KEY_BITS
cdef object profiler, profiler_is_on, forward_mode, dual_level
profiler, profiler_is_on = _private.PROFILER_IS_ON
forward_mode, dual_level = _private.DUAL_LEVEL
cdef object view_as = _tensors.view


# Tensors as arrays

cdef dict ARRAY_DTYPES = {torch.bfloat16: np.dtype(ml_dtypes.bfloat16)}
for name in "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split():
    ARRAY_DTYPES[getattr(torch, name)] = np.dtype(name)

DTYPES = frozenset(ARRAY_DTYPES)


cdef object view(tensor):
    """An array over a plain tensor's memory."""
    dtype = ARRAY_DTYPES.get(tensor.dtype)
    if dtype is None:
        raise TypeError(f"a tensor must hold bools, integers or floats of 16 bits or more, got {tensor.dtype}")
    return view_as(tensor, dtype)


cpdef tuple tensors_among(tuple values):
    return tuple([value for value in values if is_tensor(value)])


cdef inline bint is_tensor(value) except -1:
    """``isinstance`` is slow to say no for PyTorch's classes, so the usual arguments are told first."""
    kind = type(value)
    if kind is tuple or kind is list or kind is bool or kind is int:
        return False
    return isinstance(value, Tensor)


def thread_count():
    """PyTorch's thread count, unless fastpool was given its own."""
    return chosen() or torch.get_num_threads()


cdef object count_threads = thread_count


# The facts that a route follows from

cdef object no_keys_left = object()
NO_KEYS_LEFT = no_keys_left


cpdef bint is_watched() except -1:
    """Whether a profiler, a function mode or a dispatch mode wants to see operators."""
    return getattr(profiler, profiler_is_on) or has_torch_function(None) or count_dispatch_modes()


cdef bint has_plain_keys(tensor, dispatched_keys) except -1:
    """`dispatched_keys` saves asking for the keys. It is None, the keys that the dispatcher gave a kernel, or
    `NO_KEYS_LEFT` from a CPU kernel, which the dispatcher reaches last."""
    cdef uint64_t bits = 0
    if not CAN_READ_KEYS:
        return _private.looks_plain(tensor)
    if dispatched_keys is None:
        bits = <uint64_t> bits_of(keys_of(tensor)) | <uint64_t> bits_of(keys_of_thread())
    elif dispatched_keys is not no_keys_left:
        bits = bits_of(dispatched_keys)
    return not bits & ~PLAIN_KEY_BITS and getattr(forward_mode, dual_level) < 0


def are_plain(tuple values, /):
    """Whether all are dense CPU tensors of no subclass, with no transform, tracer or dispatch mode at work."""
    for value in values:
        if type(value) is not Tensor and type(value) is not Parameter:
            return False
        if not has_plain_keys(value, None):
            return False
    return True


cpdef bint needs_grad(tensor) except -1:
    return tensor.requires_grad and is_grad_enabled() and not is_inference_mode_enabled()


# Keys: calls with equal keys differ only in their tensors' data and dispatch keys

cdef enum:
    MAX_WORDS = 64

cdef enum:  # The word that follows a value, so that a key can be read back from its end. A sequence's is its length.
    INTEGER = -1
    FLOAT = -2
    CONSTANT = -3
    TENSOR = -4
    FAMILY = -5

cdef struct Key:
    bint is_complete  # False once something didn't fit, or couldn't be told from its neighbours
    int count
    int64_t[MAX_WORDS] words


cdef inline void start_key(Key *key) noexcept:
    key.is_complete = True
    key.count = 0


cdef inline void add_word(Key *key, int64_t word) noexcept:
    if key.count == MAX_WORDS:
        key.is_complete = False
    else:
        key.words[key.count] = word
        key.count += 1


cdef inline void add_address(Key *key, value) noexcept:
    """For an object that is never freed."""
    add_word(key, <uintptr_t> <void *> value)


cdef inline void add_integer(Key *key, value) noexcept:
    cdef int overflow = 1
    if type(value) is int:
        add_word(key, PyLong_AsLongLongAndOverflow(value, &overflow))
    if overflow:
        key.is_complete = False


cdef inline void add_float(Key *key, double value) noexcept:
    cdef int64_t bits
    memcpy(&bits, &value, sizeof(bits))
    add_word(key, bits)


cdef void add_integers(Key *key, tuple values) noexcept:
    cdef Py_ssize_t i
    for i in range(Py_SIZE(values)):
        add_integer(key, <object> item(values, i))
    add_word(key, Py_SIZE(values))


cdef int add_tensor(Key *key, tensor, dtype) except -1:
    """Its words are its shape, its rank, its strides, its rank again, and two more."""
    try:
        shape = tensor.shape
        strides = tensor.stride()
    except RuntimeError:  # a sparse or a nested one
        key.is_complete = False
        return 0
    add_integers(key, <tuple> shape)
    add_integers(key, <tuple> strides)
    add_address(key, dtype)
    add_word(key, TENSOR)


cdef int add_arguments(Key *key, tuple arguments, bint takes_tensors) except -1:
    """Unless it `takes_tensors`, a tensor is a size whose value matters, and leaves the key incomplete."""
    for value in arguments:
        kind = type(value)
        if kind is tuple or kind is list:
            add_integers(key, tuple(value))
        elif value is None or kind is bool or kind is TorchDtype:
            add_address(key, value)
            add_word(key, CONSTANT)
        elif kind is float:
            add_float(key, value)
            add_word(key, FLOAT)
        elif takes_tensors and kind is Tensor:
            add_tensor(key, value, value.dtype)
        else:
            add_integer(key, value)
            add_word(key, INTEGER)
    add_word(key, Py_SIZE(arguments))


cdef int forget_sizes(Key *key, int start, int pooled, dtype) noexcept:
    """Turns a key that ends with a tensor into that of its family: all in the same format, which it returns."""
    cdef int rank = key.words[key.count - 3]
    cdef int format = format_of(&key.words[start], &key.words[start + rank + 1], rank, pooled)
    key.count = start
    add_address(key, dtype)
    add_word(key, format)
    add_word(key, FAMILY)
    key.is_complete = format != NO_FORMAT
    return format


cdef inline bytes finish_key(Key *key):
    if not key.is_complete:
        return None
    return (<char *> key.words)[: key.count * sizeof(int64_t)]


# What is remembered

MOST_REMEMBERED = 2048
remembered = {}  # steps and launches, by their keys


cdef remember(bytes key, value):
    if key is None:
        return
    if len(remembered) >= MOST_REMEMBERED:
        remembered.popitem()  # the newest, so that a cycle of more shapes than this still finds most of them
    remembered[key] = value


@cython.final
cdef class Step:
    """`run` makes one call of a public function, on the route that was chosen for it, and takes only the input.

    If it `is_reusable`, it serves any plain input of the same layout, with the same arguments and modes. If it
    `is_pytorchs`, it only hands the call to PyTorch. If it `suits_any_size`, its `run` is a `Launch` from which those
    for other sizes can be made.
    """

    cdef readonly object run
    cdef readonly bint is_reusable, is_pytorchs, suits_any_size

    def __cinit__(self, run, *, bint is_reusable=True, bint is_pytorchs=False, bint suits_any_size=False):
        self.run = run
        self.is_reusable = is_reusable
        self.is_pytorchs = is_pytorchs
        self.suits_any_size = suits_any_size


def step_for(new_step, read, int rank, input, tuple arguments, dispatched_keys=None, /):
    """The step that ``new_step(read, rank, input, arguments)`` gives, which is remembered if it may be reused.

    `new_step` and `read` must never be freed.
    """
    cdef Key words
    cdef bytes key = None, family = None
    cdef Step step
    cdef int format = NO_FORMAT, tensor_start
    if type(input) is Tensor and not is_watched():
        dtype = input.dtype
        has_gradient = needs_grad(input)
        start_key(&words)
        add_address(&words, new_step)
        add_address(&words, read)
        add_word(&words, rank)
        add_word(&words, has_gradient)
        add_word(&words, has_gradient and saving_hooks() is not None)
        add_word(&words, (dtype is FLOAT16 or dtype is BFLOAT16) and is_autocast_enabled("cpu"))
        add_arguments(&words, arguments, False)
        tensor_start = words.count
        add_tensor(&words, input, dtype)
        key = finish_key(&words)
        step = remembered.get(key)
        # PyTorch is right for any kind of tensor.
        if step is not None and (step.is_pytorchs or has_plain_keys(input, dispatched_keys)):
            return step
        if key is not None:
            format = forget_sizes(&words, tensor_start, rank, dtype)
            family = finish_key(&words)
            step = remembered.get(family)
        if step is not None and (<Launch> step.run).bound is not None and has_plain_keys(input, dispatched_keys):
            step = Step((<Launch> step.run).resized(tuple(input.shape), format == CHANNELS_LAST))
            remember(key, step)
            return step
    step = new_step(read, rank, input, arguments)
    if step is not None and step.is_reusable:
        remember(key, step)
        if step.suits_any_size:
            remember(family, step)
    return step


def run_kernel(operator, tuple arguments, /):
    """Runs an `Operator` on plain tensors."""
    cdef Key words
    cdef bytes key = None
    cdef Launch launch = None
    if operator.is_remembered:
        start_key(&words)
        add_address(&words, operator)
        add_arguments(&words, arguments, True)
        key = finish_key(&words)
        launch = remembered.get(key)
    if launch is None:
        launch = Launch(operator, arguments)
        remember(key, launch)
    return launch.run(tensors_among(arguments))


# Launches

cdef object TENSOR_PLACE = object()  # among a launch's arguments


cdef object channels_moved_last(tensor, bint channels_last):
    return tensor.movedim(1, -1) if channels_last else tensor


@cython.final
cdef class Launch:
    """An `Operator`'s kernel, ready for tensors that are laid out as those among these arguments.

    Called with such tensors, it allocates the results and fills them. It holds on to no tensor.
    """

    cdef object allocate, bind, fill  # as in the operator
    cdef list arguments
    cdef readonly tuple shape, strides, dtypes  # of the results
    cdef bint copies_grad  # into the result's memory format
    cdef bint channels_last  # that format
    cdef object bound, run_bound  # the BoundOperation and its `run`, once the first call has made that

    def __init__(self, operator, tuple arguments):
        self.allocate = operator.allocate
        self.bind = operator.bind
        self.fill = operator.fill
        self.arguments = [TENSOR_PLACE if is_tensor(value) else value for value in arguments]
        self.shape, self.strides = operator.layout(*arguments)
        self.dtypes = operator.dtypes(*arguments)
        if max(self.shape + self.strides) >> 63:
            raise ValueError(f"a result of shape {self.shape} is too large")
        if operator.reformats_grad:
            self.channels_last = len(self.strides) > 2 and self.strides[1] < self.strides[len(self.strides) - 1]
            self.copies_grad = not channels_moved_last(arguments[0], self.channels_last).is_contiguous()

    def __call__(self, *tensors):
        return self.run(tensors)

    cdef object run(self, tuple tensors):
        cdef tuple results = (self.allocate(self.shape, self.strides, self.dtypes[0]),)
        if Py_SIZE(self.dtypes) > 1:
            results += (self.allocate(self.shape, self.strides, self.dtypes[1]),)
        if self.copies_grad:
            tensors = (self.reformatted(tensors[0]), *tensors[1:])
        if self.bind is None:
            self.call_with_arrays(self.fill, tensors, results)
        else:
            if self.run_bound is None:
                self.bound = self.call_with_arrays(self.bind, tensors, results)
                self.run_bound = self.bound.run
            self.run_bound(tensors, results, count_threads)
        return results if Py_SIZE(results) > 1 else results[0]

    cdef Launch resized(self, tuple input_shape, bint channels_last):
        """The same for an input of other sizes. This launch has run, and all its tensors share that format."""
        cdef int64_t[MAX_WORDS] shape, strides
        cdef Launch launch = Launch.__new__(Launch)
        launch.allocate = self.allocate
        launch.bind = self.bound.bind_again
        launch.arguments = [TENSOR_PLACE]
        launch.dtypes = self.dtypes
        launch.shape = self.bound.result_shape(input_shape)
        for axis in range(Py_SIZE(launch.shape)):
            shape[axis] = launch.shape[axis]
        dense_strides(strides, shape, Py_SIZE(launch.shape), channels_last)
        launch.strides = tuple([strides[axis] for axis in range(Py_SIZE(launch.shape))])
        return launch

    cdef object reformatted(self, grad):
        copy = channels_moved_last(grad, self.channels_last).contiguous()
        return copy.movedim(-1, 1) if self.channels_last else copy

    cdef object call_with_arrays(self, kernel, tuple tensors, tuple results):
        remaining = iter(tensors)
        arguments = [view(next(remaining)) if value is TENSOR_PLACE else value for value in self.arguments]
        outputs = tuple([view(result) for result in results])
        return kernel(outputs, *arguments)


# The forward pass of an operator's autograd function

@cython.final
cdef class ForwardPass:
    """All that it needs besides the operator's first argument.

    `compute` takes that argument and gives the results. `saved_positions` count through the arguments and then the
    results. `pull_back` is as in a `Gradient`.
    """

    cdef object compute, pull_back
    cdef tuple other_arguments, saved_positions
    cdef bint drops_indices

    def __cinit__(self, compute, tuple other_arguments, tuple saved_positions, pull_back, bint drops_indices, /):
        self.compute = compute
        self.other_arguments = other_arguments
        self.saved_positions = saved_positions
        self.pull_back = pull_back
        self.drops_indices = drops_indices


def forward(ctx, ForwardPass forward_pass not None, first, /):
    output = forward_pass.compute(first)
    cdef tuple results = output if type(output) is tuple else (output,)
    if Py_SIZE(forward_pass.saved_positions):
        operands = (first,) + forward_pass.other_arguments + results
        ctx.save_for_backward(*[operands[position] for position in forward_pass.saved_positions])
    ctx.set_materialize_grads(False)  # or autograd fills a tensor with zeros as the indices' gradient
    ctx.pull_back = forward_pass.pull_back
    return results[0] if forward_pass.drops_indices else output
