"""From ``torch.nn.functional``'s arguments to an operator call. Each function gives None for a call that is PyTorch's.

Defaults are those of PyTorch's operators too, whose kernels are called without them. A small call goes to
PyTorch with its arguments as they were read here, since PyTorch takes fewer spellings; or gives None too, if it was
`intercepted` on its way there.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from . import _autograd, _ops, _routes  # noqa: F401  (_autograd registers the derivatives)
from ._arguments import entries_of, integer, output_size_of, per_axis, window_of
from ._operator import Operator
from ._routes import KERNEL, OPERATOR, adaptive_taps, is_learnable, is_small, route_of, sliding_taps
from ._standard import PYTORCH
from ._tensors import DTYPES, FLOATS, HALVES


def _autocast(input: Tensor) -> Tensor:
    """Widen half floats under autocast. Callers use it for just those functions that PyTorch runs in float32."""
    return input.float() if input.dtype in HALVES and torch.is_autocast_enabled("cpu") else input


def _maximum(values: Operator, with_indices: Operator, route: int, rank: int, return_indices: bool, *args: Any) -> Any:
    """Find indices only if someone will read them, and keep them narrow if that is only the backward pass."""
    if return_indices:
        return with_indices.routes[route](*args, torch.int64)
    if route != KERNEL and args[0].requires_grad and torch.is_grad_enabled():
        narrow = math.prod(args[0].shape[-rank:]) < 2**31
        return with_indices.routes[route](*args, torch.int32 if narrow else torch.int64)[0]
    return values.routes[route](*args)


def max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: Any = False,
    return_indices: bool = False,
    intercepted: bool = False,
) -> Any:
    if not (route := route_of(input, DTYPES, rank + 1, rank + 2)):
        return None
    kernel, steps = window_of(kernel_size, stride, rank)
    window = kernel, steps, per_axis("padding", padding, rank), per_axis("dilation", dilation, rank)
    if route > OPERATOR and is_small(input, route, _routes.SMALL_MAXIMA, sliding_taps(input.shape, *window), rank):
        return None if intercepted else PYTORCH["max_pool", rank](input, *window, bool(ceil_mode), return_indices)
    if rank == 3 and not return_indices:
        input = _autocast(input)
    operators = _ops.max_pool, _ops.max_pool_with_indices
    return _maximum(*operators, route, rank, return_indices, input, *window, bool(ceil_mode))


def avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: Any = False,
    count_include_pad: Any = True,
    divisor_override: Any = None,
    intercepted: bool = False,
) -> Any:
    if not (route := route_of(input, DTYPES, rank + 1, rank + 2)):
        return None
    window = *window_of(kernel_size, stride, rank), per_axis("padding", padding, rank)
    options = bool(ceil_mode), bool(count_include_pad)
    if divisor_override is not None:
        divisor_override = integer("divisor_override", divisor_override)
    elif route > OPERATOR and is_small(input, route, _routes.SMALL_AVERAGES, sliding_taps(input.shape, *window), rank):
        return None if intercepted else PYTORCH["avg_pool", rank](input, *window, *options)
    return _ops.avg_pool.routes[route](_autocast(input) if rank == 3 else input, *window, *options, divisor_override)


def adaptive_max_pool(
    rank: int, input: Tensor, output_size: Any, return_indices: bool, intercepted: bool = False
) -> Any:
    if not (route := route_of(input, DTYPES, rank + 1, rank + 2)):
        return None
    size = output_size_of(input, output_size, rank)
    if route > OPERATOR and is_small(input, route, _routes.SMALL_MAXIMA, adaptive_taps(input.shape, size), rank):
        return None if intercepted else PYTORCH["adaptive_max_pool", rank](input, size, return_indices)
    operators = _ops.adaptive_max_pool, _ops.adaptive_max_pool_with_indices
    return _maximum(*operators, route, rank, return_indices, _autocast(input) if rank == 3 else input, size)


def adaptive_avg_pool(rank: int, input: Tensor, output_size: Any, intercepted: bool = False) -> Any:
    if not (route := route_of(input, DTYPES, rank + 1, rank + 2)):
        return None
    size = output_size_of(input, output_size, rank)
    if route > OPERATOR and is_small(input, route, _routes.SMALL_AVERAGES, adaptive_taps(input.shape, size), rank):
        return None if intercepted else PYTORCH["adaptive_avg_pool", rank](input, size)
    return _ops.adaptive_avg_pool.routes[route](_autocast(input) if rank == 3 else input, size)


def lp_pool(rank: int, input: Tensor, norm_type: Any, kernel_size: Any, stride: Any, ceil_mode: Any) -> Any:
    if not (route := route_of(input, FLOATS, rank + 1, rank + 2)) or is_learnable(norm_type):
        return None
    arguments = float(norm_type), *window_of(kernel_size, stride, rank), bool(ceil_mode)
    return _ops.lp_pool.routes[route](_autocast(input) if rank == 3 else input, *arguments)


def fractional_max_pool(
    rank: int, input: Tensor, kernel_size: Any, output_size: Any, output_ratio: Any, return_indices: bool, samples: Any
) -> Any:
    route = route_of(input, DTYPES, rank + 1, rank + 2)
    if not route or not (samples is None or route_of(samples, FLOATS)):
        return None
    if output_size is None:
        if output_ratio is None:
            raise ValueError(f"fractional_max_pool{rank}d needs output_size or output_ratio")
        ratios = zip(input.shape[-rank:], entries_of("output_ratio", output_ratio, rank), strict=True)
        output_size = [torch.sym_int(length * ratio) for length, ratio in ratios]
    sizes = per_axis("kernel_size", kernel_size, rank), output_size_of(input, output_size, rank)
    if 0 in sizes[1]:
        return None
    planes = input.shape[:-rank]
    if samples is None:
        # The same draw as PyTorch's, so that one seed gives both the same windows.
        dtype = input.dtype if input.dtype in FLOATS else torch.float32
        samples = torch.rand((*planes, rank), dtype=dtype, device=input.device)
    elif samples.dim() == 3:
        samples = samples[0] if len(planes) == 1 else samples[: planes[0]]
    samples = samples.detach().resolve_neg().to(torch.promote_types(samples.dtype, torch.float32))
    operators = _ops.fractional_max_pool, _ops.fractional_max_pool_with_indices
    return _maximum(*operators, route, rank, return_indices, _autocast(input), samples, *sizes)


def max_unpool(
    rank: int, input: Tensor, indices: Tensor, kernel_size: Any, stride: Any, padding: Any, output_size: Any
) -> Any:
    route, indices_route = route_of(input, DTYPES, rank + 1, rank + 2), route_of(indices, DTYPES)
    if not (route and indices_route):
        return None
    try:
        window = *window_of(kernel_size, stride, rank), per_axis("padding", padding, rank)
    except (TypeError, ValueError):
        if output_size is None:
            raise
        window = (1,) * rank, (1,) * rank, (0,) * rank  # beside a size, the windows are only a hint
    if output_size is None:
        output_size = [(n - 1) * s + k - 2 * p for n, k, s, p in zip(input.shape[-rank:], *window, strict=True)]
    elif isinstance(output_size, (tuple, list)) and len(output_size) in (input.dim(), rank + 2):
        output_size = output_size[-rank:]
    unpool = _ops.max_unpool_windows.routes[OPERATOR if indices_route == OPERATOR else route]
    return unpool(_autocast(input), indices, *window, output_size_of(input, output_size, rank))


def local_response_norm(input: Tensor, size: Any, alpha: Any, beta: Any, k: Any) -> Any:
    if not (route := route_of(input, FLOATS, 3)) or is_learnable(alpha, beta, k):
        return None
    if route > OPERATOR and input.numel() == 0:  # a recorded size may depend on the data
        return None
    arguments = integer("size", size), float(alpha), float(beta), float(k)
    return _ops.local_response_norm.routes[route](_autocast(input) if input.dim() > 3 else input, *arguments)
