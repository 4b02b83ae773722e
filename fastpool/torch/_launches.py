"""Forward kernels, made ready for inputs of one shape, strides and dtype, so that a repeated call only runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import fastpool

from .._check._windows import any_axes_windows
from . import _layouts
from ._layouts import Layout
from ._tensors import threads, viewer

Launch = Callable[..., Any]
_Sizes = Sequence[int]


def launch(
    family: str, rank: int, input: Tensor, layout: Layout, index_dtype: torch.dtype | None, *args: Any, **options: Any
) -> Launch:
    """Of one of fastpool's functions, with indices if they have a dtype. It holds on to no tensor."""
    pool, (shape, strides) = getattr(fastpool, f"{family}{rank}d"), layout
    read, write = viewer(input.shape, input.stride(), input.dtype), viewer(shape, strides, input.dtype)

    def values(input: Tensor) -> Tensor:
        output = input.new_empty_strided(shape, strides)
        pool(read(input), *args, out=write(output), threads=threads(), **options)
        return output

    if index_dtype is None:
        return values
    write_indices = viewer(shape, strides, index_dtype)

    def with_indices(input: Tensor) -> tuple[Tensor, Tensor]:
        both = input.new_empty_strided(shape, strides), input.new_empty_strided(shape, strides, dtype=index_dtype)
        out = write(both[0]), write_indices(both[1])
        pool(read(input), *args, return_indices=True, index_dtype=out[1].dtype, out=out, threads=threads(), **options)
        return both

    return with_indices


def pooled_size(input: Tensor, *window: Any) -> list[int]:
    """Given the kernel size, stride, padding, dilation and `ceil_mode`."""
    return [axis.count for axis in any_axes_windows(tuple(input.shape), None, *window, None).values()]


def max_pool(
    input: Tensor,
    kernel_size: _Sizes,
    stride: _Sizes,
    padding: _Sizes,
    dilation: _Sizes,
    ceil_mode: bool,
    index_dtype: torch.dtype | None = None,
) -> Launch:
    window = kernel_size, stride, padding, dilation, ceil_mode
    layout = _layouts.maxima(input, pooled_size(input, *window), index_dtype is not None)
    return launch("max_pool", len(kernel_size), input, layout, index_dtype, *window)


def adaptive_max_pool(input: Tensor, size: _Sizes, index_dtype: torch.dtype | None = None) -> Launch:
    return launch("adaptive_max_pool", len(size), input, _layouts.pooled(input, size), index_dtype, size)


def avg_pool(
    input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, ceil_mode: bool, *rest: Any
) -> Launch:
    """PyTorch truncates integer averages."""
    layout = _layouts.pooled(input, pooled_size(input, kernel_size, stride, padding, 1, ceil_mode))
    arguments = kernel_size, stride, padding, ceil_mode, *rest
    return launch("avg_pool", len(kernel_size), input, layout, None, *arguments, rounding="trunc")


def adaptive_avg_pool(input: Tensor, size: _Sizes) -> Launch:
    layout = _layouts.adaptive_averages(input, size)
    return launch("adaptive_avg_pool", len(size), input, layout, None, size, rounding="trunc")


max_pool_with_indices, adaptive_max_pool_with_indices = max_pool, adaptive_max_pool
