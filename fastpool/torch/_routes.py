"""Who computes a call. fastpool reads a tensor only where it is known to be plain, and only if that pays."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import _C, Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from ._layouts import is_channels_last

# The routes. PyTorch's own function; ``torch.ops.fastpool.*``, for what records operators; the bare kernel, since the
# dispatcher costs more than a small pooling; and that inside an autograd function.
PYTORCH, OPERATOR, KERNEL, AUTOGRAD = range(4)

_TENSORS = (Tensor, torch.nn.Parameter)
_STAND_INS = (FakeTensor, FunctionalTensor)  # what torch.export passes in place of those
# The dispatch keys that need nothing but a kernel. Each feature of PyTorch that must see a call adds another.
_PLAIN_KEYS = functools.reduce(
    _C.DispatchKeySet.add,
    [getattr(_C.DispatchKey, name) for name in ("AutogradCPU", "AutocastCPU", "ADInplaceOrView", "BackendSelect")],
    _C.DispatchKeySet(_C.DispatchKey.CPU),
).raw_repr()

NAIVE_TAPS = 128  # the most whose float32 sum, taken one by one, keeps fastpool's error bound
# Taps that PyTorch pools in the time that a call here takes to start: in contiguous planes, and with channels last.
# Measured with `python -m bench.layers`.
SMALL_MAXIMA, SMALL_AVERAGES = (300, 3000), (1000, 10000)
SMALL_WITH_GRADIENT = 4  # times as many, for the autograd function


def is_plain(tensor: Any) -> bool:
    """Tell a dense CPU tensor in eager mode, with no transform, tracer or mode active."""
    return (
        type(tensor) in _TENSORS
        and not is_compiling()
        and _C._dispatch_keys(tensor).raw_repr() | _C._dispatch_tls_local_include_set().raw_repr() | _PLAIN_KEYS
        == _PLAIN_KEYS
        and forward_ad._current_level < 0
        and not _C._is_torch_function_mode_enabled()
    )


def is_transformed() -> bool:
    """Tell whether what is active understands only PyTorch's own operators."""
    return (
        forward_ad._current_level >= 0
        or _C._are_functorch_transforms_active()
        or torch.jit.is_tracing()
        or torch.onnx.is_in_onnx_export()
    )


def route_of(tensor: Any, dtypes: frozenset[torch.dtype], fewest_axes: int = 0, most_axes: int = 64) -> int:
    if is_plain(tensor) and not torch.autograd._profiler_enabled():
        needs_grad = tensor.requires_grad and torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
        route = AUTOGRAD if needs_grad else KERNEL
    elif type(tensor) in _TENSORS or isinstance(tensor, _STAND_INS) and is_compiling():
        is_dense = tensor.is_cpu and tensor.layout is torch.strided and not tensor.is_nested
        route = OPERATOR if is_dense and not is_transformed() else PYTORCH
    else:
        return PYTORCH
    return route if route and tensor.dtype in dtypes and fewest_axes <= tensor.dim() <= most_axes else PYTORCH


def is_learnable(*arguments: Any) -> bool:
    """Tell whether some number is a tensor whose derivative may be asked for."""
    return any(isinstance(value, Tensor) and value.requires_grad for value in arguments)


def is_small(input: Tensor, route: int, limits: tuple[int, int], taps: float, rank: int) -> bool:
    """Tell whether PyTorch is quicker with so many taps in all, and as accurate in the input's dtype."""
    if route == AUTOGRAD:
        taps /= SMALL_WITH_GRADIENT
    return (
        taps < limits[1]
        and (input.dtype is torch.float32 or input.dtype is torch.float64)
        and (taps < limits[0] or rank == 2 and is_channels_last(input, rank))
        and not (rank == 3 and is_channels_last(input, 2))  # PyTorch refuses a volume that looks like such a batch
    )


@functools.lru_cache(maxsize=1024)
def sliding_taps(shape: Sequence[int], kernel_size: Any, stride: Any, padding: Any, dilation: Any = None) -> float:
    """About all windows' taps together; infinite unless PyTorch surely takes them, and keeps the error bound."""
    if dilation and set(dilation) != {1} or 0 in shape or math.prod(kernel_size) > NAIVE_TAPS:
        return math.inf
    taps = float(math.prod(shape))
    for length, k, s, p in zip(shape[-len(kernel_size) :], kernel_size, stride, padding, strict=True):
        if not (0 < k <= length and 0 < s <= length and 0 <= 2 * p <= k):
            return math.inf
        taps *= k / s
    return taps


@functools.lru_cache(maxsize=1024)
def adaptive_taps(shape: Sequence[int], size: tuple[int, ...]) -> float:
    """As `sliding_taps`."""
    if 0 in shape or 0 in size:
        return math.inf
    axes = list(zip(shape[-len(size) :], size, strict=True))
    taps = math.prod([length // count + 2 * (length % count > 0) for length, count in axes])
    sharers = math.prod([count // length + 2 * (count % length > 0) for length, count in axes])  # a gradient's terms
    return math.inf if max(taps, sharers) > NAIVE_TAPS else math.prod((*shape[: -len(size)], *size, taps))
