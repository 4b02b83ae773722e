"""From the arguments of Lp, fractional and unpooling functions, and of response norm, to an operator call.

Each function gives None for a call that is PyTorch's.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import _ops
from ._arguments import entries_of, integer, output_size_of, per_axis, window_of
from ._routes import OPERATOR, is_learnable, route_of
from ._steps import index_dtype_for
from ._tensors import DTYPES, FLOATS, is_autocast


def _autocast(input: Tensor) -> Tensor:
    return input.float() if is_autocast(input) else input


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
    if (index_dtype := index_dtype_for(input, rank, route, return_indices)) is None:
        return _ops.fractional_max_pool.routes[route](_autocast(input), samples, *sizes)
    both = _ops.fractional_max_pool_with_indices.routes[route](_autocast(input), samples, *sizes, index_dtype)
    return both if return_indices else both[0]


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
