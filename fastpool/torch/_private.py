"""Every private or undocumented name of PyTorch that the adapter uses, each with a slower public way.

`_find` looks each name up once, on import, and gives None for one that this PyTorch lacks. Other files use only what
this one defines.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling, is_dynamo_compiling

Variable: TypeAlias = tuple[object, str]  # a value that changes, as the arguments of ``getattr``

FOUND: dict[str, bool] = {}  # for each name, whether this PyTorch has it


def _find(name: str) -> Any:
    """Give what ``module:attribute.attribute`` names, or None."""
    try:
        value = pkgutil.resolve_name(name)
    except (AttributeError, ImportError):
        value = None
    FOUND[name] = value is not None
    return value


# Who is watching

_profiler_flag = _find("torch.autograd.profiler:_is_profiler_enabled")
_dispatch_stack_length = _find("torch._C:_len_torch_dispatch_stack")

# Without these, a watcher is assumed. Every call then goes through the dispatcher, where any watcher sees it.
count_dispatch_modes: Callable[[], int] = _dispatch_stack_length or (lambda: 1)
PROFILER_IS_ON: Variable = torch.autograd.profiler, "_is_profiler_enabled"
if _profiler_flag is None:
    PROFILER_IS_ON = SimpleNamespace(is_on=True), "is_on"


# Transforms

_dual_level = _find("torch.autograd.forward_ad:_current_level")
_are_transforms_active = _find("torch._C:_are_functorch_transforms_active")
_batching_key = _find("torch._C:DispatchKey.FuncTorchBatchedDecomposition")

# The dispatch key at which vmap takes an operator apart. Without it, vmap runs the operator once for each example.
BATCHING_KEY: str | None = None if _batching_key is None else "FuncTorchBatchedDecomposition"


def _is_in_forward_mode(tensors: Sequence[Tensor]) -> bool:
    if _dual_level is not None:
        return forward_ad._current_level >= 0
    try:
        return any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors)
    except RuntimeError:  # which only forward mode raises, in a kernel below autograd
        return True


def _is_in_torch_func(tensors: Sequence[Tensor]) -> bool:
    if _are_transforms_active is not None:
        return _are_transforms_active()
    if is_dynamo_compiling():  # the compiler records the operator, whose own kernels ask again
        return False
    return any(torch.func.debug_unwrap(tensor) is not tensor for tensor in tensors)


def is_transformed(tensors: Sequence[Tensor]) -> bool:
    """Tell whether something is at work on these tensors that understands only PyTorch's own operators."""
    return (
        _is_in_torch_func(tensors)
        or _is_in_forward_mode(tensors)
        or torch.jit.is_tracing()
        or torch.onnx.is_in_onnx_export()
    )


# Plain tensors: dense, in CPU memory that holds their values, and with no transform, tracer or dispatch mode at work

keys_of = _find("torch._C:_dispatch_keys")
keys_of_thread = _find("torch._C:_dispatch_tls_local_include_set")
bits_of = _find("torch._C:DispatchKeySet.raw_repr")
DUAL_LEVEL: Variable = forward_ad, "_current_level"  # negative outside forward mode

# The dispatch keys that need nothing but a kernel. Each feature of PyTorch that must see a call adds another.
_plain_keys = [
    _find(f"torch._C:DispatchKey.{name}")
    for name in ("CPU", "AutogradCPU", "AutocastCPU", "ADInplaceOrView", "BackendSelect")
]

# Whether keys can tell a plain tensor. If they can't, `looks_plain` does, and the four names above mustn't be used.
CAN_READ_KEYS = all(value is not None for value in (keys_of, keys_of_thread, bits_of, _dual_level, *_plain_keys))
PLAIN_KEY_BITS = 0
if CAN_READ_KEYS:
    for _key in _plain_keys:
        PLAIN_KEY_BITS |= bits_of(torch.DispatchKeySet(_key))


def looks_plain(tensor: Tensor) -> bool:
    """Tell a plain tensor by its public attributes. It may say no to one that is."""
    if not tensor.is_cpu or tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
        return False
    if tensor.is_neg() or is_compiling() or is_transformed([tensor]):
        return False
    if _dispatch_stack_length is not None and _dispatch_stack_length():
        return False
    try:
        return tensor.data_ptr() != 0
    except RuntimeError:  # a wrapper, which has no memory of its own
        return False


# What tracers pass in place of tensors

_fake_tensor = _find("torch._subclasses.fake_tensor:FakeTensor")
_functional_tensor = _find("torch._subclasses.functional_tensor:FunctionalTensor")


def is_stand_in(value: Any) -> bool:
    """Tell a tensor without memory, on which a tracer runs a function."""
    if _fake_tensor is None or _functional_tensor is None:
        is_named_so = type(value).__name__ in ("FakeTensor", "FunctionalTensor")
        return isinstance(value, Tensor) and (is_named_so or is_compiling())
    return isinstance(value, (_fake_tensor, _functional_tensor))


# Layouts

_empty_strided_cpu = _find("torch._C:_dynamo.guards._empty_strided_cpu")  # which passes the dispatcher by
_is_contiguous_or_false = _find("torch._prims_common:is_contiguous_or_false")
_elementwise_strides = _find("torch._prims_common:compute_elementwise_output_strides")


def _public_empty_strided(shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> Tensor:
    return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")


empty_strided: Callable[..., Tensor] = _empty_strided_cpu or _public_empty_strided


def is_surely_contiguous(tensor: Tensor) -> bool:
    """Give False where the answer depends on the data, as it may for symbolic sizes."""
    if _is_contiguous_or_false is not None and type(tensor) is not Tensor:
        return _is_contiguous_or_false(tensor)
    try:
        return tensor.is_contiguous()
    except RuntimeError:
        return False


def elementwise_strides(first: Tensor, second: Tensor) -> tuple[int, ...]:
    """Give the strides of an elementwise result of two tensors on the meta device."""
    if _elementwise_strides is None:
        return torch.mul(first, second).stride()
    return tuple(_elementwise_strides(first, second))


# Autograd

_function_base = _find("torch._C:_FunctionBase")
_below_autograd = _find("torch._C:_AutoDispatchBelowAutograd")
_keys_after_autograd = _find("torch._C:_after_autograd_keyset")
_top_saving_hooks = _find("torch._C:_autograd._top_saved_tensors_default_hooks")

# Gives the hooks through which autograd saves tensors, as under checkpointing, or None. Without it, some are assumed.
saving_hooks: Callable[[], Any] = (lambda: True) if _top_saving_hooks is None else partial(_top_saving_hooks, False)


def apply_of(function: Any) -> Callable[..., Any]:
    """Give an autograd function's ``apply``, without the layer of Python that only transforms need."""
    if _function_base is None:
        return function.apply
    return super(torch.autograd.Function, function).apply  # type: ignore[misc]


def call_below_autograd(overload: Any, keys: Any, *args: Any) -> Any:
    """Go on with a call from an operator's autograd kernel, which the dispatcher gave these keys."""
    if _keys_after_autograd is None:
        later_keys = keys.remove(keys.highestPriorityTypeId())
    else:
        later_keys = keys & _keys_after_autograd
    with (_below_autograd or torch.no_grad)():
        return overload.redispatch(later_keys, *args)


# The compiler

_set_frame_strategy = _find("torch._C:_dynamo.eval_frame.set_code_exec_strategy")
_frame_strategy = _find("torch._C:_dynamo.eval_frame._FrameExecStrategy")
_skip_frame = _find("torch._C:_dynamo.eval_frame._FrameAction.SKIP")


def hide_from_compiler(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Keep ``torch.compile`` from tracing a kernel that is reached from code that runs eagerly.

    Unlike the public way, the private one costs a call nothing, and doesn't import the compiler.
    """
    if _set_frame_strategy is None or _frame_strategy is None or _skip_frame is None:
        return torch.compiler.disable(kernel)
    _set_frame_strategy(kernel.__code__, _frame_strategy(_skip_frame, _skip_frame))
    return kernel


# Kernels in the place of PyTorch's

_destroy_library = _find("torch.library:Library._destroy")
_dispatch_cache = _find("torch:ops.aten.max_pool2d.default._dispatch_cache")


def remove_kernels(library: torch.library.Library) -> None:
    """Remove a library's kernels now, or else when the caller drops its last reference to it."""
    if _destroy_library is not None:
        _destroy_library(library)


def forget_kernels(overload: Any) -> None:
    """Empty the cache in which the compiler remembers an operator's kernels, if there is one."""
    if _dispatch_cache is not None:
        overload._dispatch_cache.clear()


# PyTorch's own pooling

# By rank: the functions that those of ``torch.nn.functional`` call, at some cost. The maxima come with their indices.
ADAPTIVE_MAX_POOL: dict[int, Callable[..., Any]] = {
    1: torch.adaptive_max_pool1d,
    2: _find("torch._C:_nn.adaptive_max_pool2d") or F.adaptive_max_pool2d_with_indices,
    3: _find("torch._C:_nn.adaptive_max_pool3d") or F.adaptive_max_pool3d_with_indices,
}
ADAPTIVE_AVG_POOL: dict[int, Callable[..., Any]] = {
    1: torch.adaptive_avg_pool1d,
    2: _find("torch._C:_nn.adaptive_avg_pool2d") or F.adaptive_avg_pool2d,
    3: _find("torch._C:_nn.adaptive_avg_pool3d") or F.adaptive_avg_pool3d,
}
# By rank, the gradient of adaptive averages, or None.
ADAPTIVE_AVG_POOL_BACKWARD = {rank: _find(f"torch:ops.aten._adaptive_avg_pool{rank}d_backward") for rank in (2, 3)}
