"""All that a repeated call runs, compiled: between a model's layers caches are cold, and each Python call is dear."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_SIZE
from libc.stdint cimport int64_t, uint64_t, uintptr_t

from .._numpy cimport item

import torch
from torch import _C

from ._tensors import is_autocast, threads, view

cdef enum:
    MAX_WORDS = 64
    OPERANDS = -1  # as a key's flags: tensors among its arguments are data, not sizes

MOST_REMEMBERED = 2048
remembered = {}  # steps and launches, by their `call_key`

cdef object Tensor = torch.Tensor, dtype_type = torch.dtype, forward_ad = torch.autograd.forward_ad
cdef object is_grad_enabled = torch.is_grad_enabled, is_inference_mode_enabled = torch.is_inference_mode_enabled
cdef object profiler = torch.autograd.profiler, has_function_mode = _C._is_torch_function_mode_enabled
cdef object count_dispatch_modes = _C._len_torch_dispatch_stack
cdef object dispatch_keys = _C._dispatch_keys, included_keys = _C._dispatch_tls_local_include_set
cdef object empty_strided = _C._dynamo.guards._empty_strided_cpu  # which passes the dispatcher by

# The dispatch keys that need nothing but a kernel. Each feature of PyTorch that must see a call adds another.
cdef uint64_t PLAIN_KEYS = 0
for name in "CPU", "AutogradCPU", "AutocastCPU", "ADInplaceOrView", "BackendSelect":
    PLAIN_KEYS |= _C.DispatchKeySet(getattr(_C.DispatchKey, name)).raw_repr()


cpdef bint is_watched() except -1:
    """Tell whether the profiler or a mode wants to see operators."""
    return profiler._is_profiler_enabled or has_function_mode() or count_dispatch_modes() > 0


cdef bint are_plain(uint64_t keys) except -1:
    return keys | PLAIN_KEYS == PLAIN_KEYS and forward_ad._current_level < 0


cpdef bint has_plain_keys(tensor) except -1:
    return are_plain(<uint64_t> dispatch_keys(tensor).raw_repr() | <uint64_t> included_keys().raw_repr())


cpdef bint needs_grad(tensor) except -1:
    return tensor.requires_grad and is_grad_enabled() and not is_inference_mode_enabled()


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
    return put_ints(key, <tuple> shape) and put_ints(key, <tuple> strides) and put(key, -<int64_t> <void *> dtype)


cdef bytes call_key(make, plan, int flags, tensor, tuple arguments):
    """Calls with equal keys differ only in their tensors' data and kind. None where that can't be told.

    `make` and `plan` count by their addresses, so they must never be freed. Read from its end, a key says what each
    word is.
    """
    cdef Words key
    key.at[0], key.at[1], key.at[2], key.count = <uintptr_t> <void *> make, <uintptr_t> <void *> plan, flags, 3
    cdef bint known = put_tensor(&key, tensor)
    for value in arguments:
        if type(value) is tuple or type(value) is list:
            known = known and put_ints(&key, tuple(value))
        elif value is None or value is True or value is False or type(value) is dtype_type:
            known = known and put(&key, -<int64_t> <void *> value)
        elif flags == OPERANDS and type(value) is Tensor:
            known = known and put_tensor(&key, value) and put(&key, -2)
        else:
            known = known and put_int(&key, value) and put(&key, -1)
    return (<char *> key.at)[: key.count * sizeof(int64_t)] if known and put(&key, len(arguments)) else None


cdef remember(bytes key, ready):
    if key is not None:
        if len(remembered) >= MOST_REMEMBERED:
            remembered.popitem()  # the newest, so that a cycle of more shapes than this still finds most of them
        remembered[key] = ready


@cython.final
cdef class Launch:
    """Allocates results and fills them, for tensors that are laid out alike.

    ``bind(inputs, outputs)`` takes arrays over the first call's tensors, and gives the `BoundOperation`. A launch holds
    on to no tensor. With an `index_dtype` there are two results.
    """

    cdef object bind, bound, shape, strides, dtype, index_dtype

    def __cinit__(self, bind, layout, dtype, index_dtype=None):
        self.bind, self.dtype, self.index_dtype = bind, dtype, index_dtype
        self.shape, self.strides = layout
        if max(self.shape + self.strides) >> 63:
            raise ValueError(f"a result of shape {self.shape} is too large")

    def __call__(self, *inputs):
        cdef tuple outputs = (empty_strided(self.shape, self.strides, self.dtype),)
        if self.index_dtype is not None:
            outputs += (empty_strided(self.shape, self.strides, self.index_dtype),)
        if self.bound is None:
            self.bound = self.bind(tuple(map(view, inputs)), tuple(map(view, outputs)))
        self.bound.run(inputs, outputs, threads)
        return outputs[0] if self.index_dtype is None else outputs


def launched(prepare, first, *arguments):
    """Run ``prepare(first, *arguments)``, a function of the tensors among those, which is remembered."""
    key = call_key(prepare, None, OPERANDS, first, arguments)
    launch = remembered.get(key)
    if launch is None:
        launch = prepare(first, *arguments)
        remember(key, launch)
    return launch(first, *[value for value in arguments if isinstance(value, Tensor)])


def step_of(make, plan, int rank, input, tuple arguments, keys=None):
    """Remember what ``make(plan, rank, input, arguments)`` gives: a `Step` or None, and whether it may be used again.

    A kernel passes the dispatcher's `keys`, which save asking for them.
    """
    cdef bytes key = None
    cdef bint widens
    if type(input) is Tensor and not is_watched():
        widens = rank == 3 and is_autocast(input)
        key = call_key(make, plan, 4 * rank + 2 * widens + needs_grad(input), input, arguments)
        step = remembered.get(key)
        # PyTorch is right for any kind of tensor.
        if step is not None and (step.is_pytorchs or (has_plain_keys(input) if keys is None else are_plain(keys))):
            return step
    step, is_reusable = make(plan, rank, input, arguments)
    if is_reusable:
        remember(key, step)
    return step
