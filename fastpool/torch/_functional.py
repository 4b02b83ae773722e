"""The public functions: from ``torch.nn.functional``'s arguments to an operator call.

Pickles of them name this module.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .._api.public import RANK, of_rank
from . import _docstrings, _ops
from ._calls import (
    FLOATS,
    autocast,
    can_pool,
    contiguous,
    entries_of,
    integer,
    is_ours,
    maximum,
    needs_grad,
    output_size_of,
    per_axis,
    window_of,
)
from ._docstrings import of_ranks

_Size = int | Sequence[int]
_AdaptiveSize = int | Sequence[int | None] | None


def _max_poolNd(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    dilation: _Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    if not can_pool(input, RANK):
        pool = getattr(F, f"max_pool{RANK}d")
        return pool(input, kernel_size, stride, padding, dilation, ceil_mode=ceil_mode, return_indices=return_indices)
    if RANK == 3 and not return_indices:
        input = autocast(input)
    window = window_of(kernel_size, stride, RANK)
    options = per_axis("padding", padding, RANK), per_axis("dilation", dilation, RANK), bool(ceil_mode)
    output = maximum(_ops.max_pool, _ops.max_pool_with_indices, RANK, return_indices, input, *window, *options)
    return output.contiguous() if RANK == 1 and not (return_indices or needs_grad(input)) else output


@_docstrings.averages
def avg_pool1d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    return _avg_pool_of_rows(input, kernel_size, stride, padding, ceil_mode, count_include_pad)


def _avg_poolNd(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    if not can_pool(input, RANK):
        arguments = kernel_size, () if stride is None else stride, padding, ceil_mode, count_include_pad
        return getattr(F, f"avg_pool{RANK}d")(input, *arguments, *([divisor_override] if RANK > 1 else []))
    window = window_of(kernel_size, stride, RANK)
    options = per_axis("padding", padding, RANK), bool(ceil_mode), bool(count_include_pad), divisor_override
    if RANK == 3:
        return _ops.avg_pool(autocast(input), *window, *options).contiguous()
    return _ops.avg_pool(input, *window, *options)


def _adaptive_max_poolNd(input: Tensor, output_size: _AdaptiveSize, return_indices: bool = False) -> Any:
    if not can_pool(input, RANK):
        return getattr(F, f"adaptive_max_pool{RANK}d")(input, output_size, return_indices=return_indices)
    size = output_size_of(input, output_size, RANK)
    operators = _ops.adaptive_max_pool, _ops.adaptive_max_pool_with_indices
    if RANK == 3:
        return contiguous(maximum(*operators, RANK, return_indices, autocast(input), size))
    return maximum(*operators, RANK, return_indices, input, size)


def _adaptive_avg_poolNd(input: Tensor, output_size: _AdaptiveSize) -> Tensor:
    if not can_pool(input, RANK):
        return getattr(F, f"adaptive_avg_pool{RANK}d")(input, output_size)
    size = output_size_of(input, output_size, RANK)
    if RANK == 3:
        return _ops.adaptive_avg_pool(autocast(input), size).contiguous()
    return _ops.adaptive_avg_pool(input, size)


def _lp_poolNd(
    input: Tensor, norm_type: float, kernel_size: _Size, stride: _Size | None = None, ceil_mode: bool = False
) -> Tensor:
    if not can_pool(input, RANK, FLOATS):
        return getattr(F, f"lp_pool{RANK}d")(input, norm_type, kernel_size, stride, ceil_mode)
    arguments = float(norm_type), *window_of(kernel_size, stride, RANK), bool(ceil_mode)
    if RANK == 3:
        return _ops.lp_pool(autocast(input), *arguments).contiguous()
    return _ops.lp_pool(input, *arguments)


def _fractional_max_poolNd(
    input: Tensor,
    kernel_size: _Size,
    output_size: _Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    samples = _random_samples
    if not can_pool(input, RANK) or not (samples is None or is_ours(samples, FLOATS)):
        pool = getattr(F, f"fractional_max_pool{RANK}d")
        return pool(
            input, kernel_size, output_size, output_ratio, return_indices=return_indices, _random_samples=samples
        )
    if output_size is None:
        if output_ratio is None:
            raise ValueError(f"fractional_max_pool{RANK}d needs output_size or output_ratio")
        ratios = zip(input.shape[-RANK:], entries_of("output_ratio", output_ratio, RANK), strict=True)
        output_size = [torch.sym_int(length * ratio) for length, ratio in ratios]
    planes = input.shape[:-RANK]
    if samples is None:
        # The same draw as PyTorch's, so that one seed gives both the same windows.
        dtype = input.dtype if input.dtype in FLOATS else torch.float32
        samples = torch.rand((*planes, RANK), dtype=dtype, device=input.device)
    elif samples.dim() == 3:
        samples = samples[0] if len(planes) == 1 else samples[: planes[0]]
    samples = samples.detach().to(torch.promote_types(samples.dtype, torch.float32))
    sizes = per_axis("kernel_size", kernel_size, RANK), output_size_of(input, output_size, RANK)
    operators = _ops.fractional_max_pool, _ops.fractional_max_pool_with_indices
    return contiguous(maximum(*operators, RANK, return_indices, autocast(input), samples, *sizes))


def _max_unpoolNd(
    input: Tensor,
    indices: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    if not (can_pool(input, RANK) and is_ours(indices)):
        return getattr(F, f"max_unpool{RANK}d")(input, indices, kernel_size, stride, padding, output_size)
    try:
        window = *window_of(kernel_size, stride, RANK), per_axis("padding", padding, RANK)
    except (TypeError, ValueError):
        if output_size is None:
            raise
        window = (1,) * RANK, (1,) * RANK, (0,) * RANK  # beside a size, the windows are only a hint
    if output_size is None:
        output_size = [(n - 1) * s + k - 2 * p for n, k, s, p in zip(input.shape[-RANK:], *window, strict=True)]
    elif isinstance(output_size, (tuple, list)) and len(output_size) in (input.dim(), RANK + 2):
        output_size = output_size[-RANK:]
    output = _ops.max_unpool_windows(autocast(input), indices, *window, output_size_of(input, output_size, RANK))
    return output if RANK == 2 else output.contiguous()


@_docstrings.normalised
def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    if not is_ours(input, FLOATS) or input.dim() < 3 or input.numel() == 0:
        return F.local_response_norm(input, size, alpha, beta, k)
    if input.dim() > 3:
        input = autocast(input)
    return _ops.local_response_norm(input, integer("size", size), float(alpha), float(beta), float(k))


max_pool1d, max_pool2d, max_pool3d = of_ranks(_max_poolNd, _docstrings.maxima)
_avg_pool_of_rows = of_rank(_avg_poolNd, 1)  # whose public form has no divisor_override
avg_pool2d, avg_pool3d = of_ranks(_avg_poolNd, _docstrings.averages, (2, 3))
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = of_ranks(
    _adaptive_max_poolNd, _docstrings.adaptive_maxima
)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = of_ranks(
    _adaptive_avg_poolNd, _docstrings.adaptive_averages
)
lp_pool1d, lp_pool2d, lp_pool3d = of_ranks(_lp_poolNd, _docstrings.norms)
fractional_max_pool2d, fractional_max_pool3d = of_ranks(_fractional_max_poolNd, _docstrings.fractional_maxima, (2, 3))
max_unpool1d, max_unpool2d, max_unpool3d = of_ranks(_max_unpoolNd, _docstrings.unpooled)
