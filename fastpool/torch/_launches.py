"""Kernels, made ready for inputs of one shape, strides and dtype, so that a repeated call only runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

import fastpool

from .._check._windows import any_axes_windows
from . import _layouts
from ._layouts import Layout
from ._repeats import Launch
from ._tensors import in_format, is_in_format

_Sizes = Sequence[int]


def forward(
    family: str, input: Tensor, rank: int, layout: Layout, index_dtype: torch.dtype | None, *args: Any, **options: Any
) -> Launch:
    """Of one of fastpool's functions, with indices if they have a dtype."""
    function = getattr(fastpool, f"{family}{rank}d")

    def pool(input: Any, out: Any, threads: Any) -> None:
        indices = {} if index_dtype is None else {"return_indices": True, "index_dtype": out[1].dtype}
        function(input, *args, out=out, threads=threads, **indices, **options)

    return Launch(pool, layout, input.dtype, index_dtype)


def _backward(family: str, grad: Tensor, size: _Sizes, channels_last: bool, *args: Any) -> Callable[..., Any]:
    """Of a gradient that needs only its input's size, and perhaps indices, which follow the other arguments."""
    function = getattr(fastpool, f"{family}{len(size)}d_backward")
    options = [tuple(value) if type(value) is list else value for value in args if not isinstance(value, Tensor)]

    def pool(grad: Any, *indices: Any, out: Any, threads: Any) -> None:
        function(grad, out.shape, *options, *indices, out=out, threads=threads)

    launch = Launch(pool, _layouts.dense(grad, size, channels_last), grad.dtype)
    if is_in_format(grad, channels_last):
        return launch
    return lambda grad, *indices: launch(in_format(grad, channels_last), *indices)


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
    return forward("max_pool", input, len(kernel_size), layout, index_dtype, *window)


def adaptive_max_pool(input: Tensor, size: _Sizes, index_dtype: torch.dtype | None = None) -> Launch:
    return forward("adaptive_max_pool", input, len(size), _layouts.pooled(input, size), index_dtype, size)


def avg_pool(
    input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, ceil_mode: bool, *rest: Any
) -> Launch:
    """PyTorch truncates integer averages."""
    layout = _layouts.pooled(input, pooled_size(input, kernel_size, stride, padding, 1, ceil_mode))
    arguments = kernel_size, stride, padding, ceil_mode, *rest
    return forward("avg_pool", input, len(kernel_size), layout, None, *arguments, rounding="trunc")


def adaptive_avg_pool(input: Tensor, size: _Sizes) -> Launch:
    layout = _layouts.adaptive_averages(input, size)
    return forward("adaptive_avg_pool", input, len(size), layout, None, size, rounding="trunc")


max_pool_with_indices, adaptive_max_pool_with_indices = max_pool, adaptive_max_pool
max_pool_backward = partial(_backward, "max_pool")
adaptive_max_pool_backward = partial(_backward, "adaptive_max_pool")
fractional_max_pool_backward = partial(_backward, "fractional_max_pool")
avg_pool_backward = partial(_backward, "avg_pool")
adaptive_avg_pool_backward = partial(_backward, "adaptive_avg_pool")
