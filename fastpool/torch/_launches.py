"""Kernels, made ready for inputs of one shape, strides and dtype, so that a repeated call only runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import fastpool

from .._check._windows import any_axes_windows
from .._run._tensors import Recording, call_key
from . import _layouts
from ._layouts import Layout
from ._tensors import in_format, threads, view

Launch = Callable[..., Any]
_Sizes = Sequence[int]
_MOST_REMEMBERED = 2048

remembered: dict[bytes | None, Any] = {}  # launches, and the steps that hold some, by their `call_key`


def remember(key: bytes | None, ready: Any) -> None:
    if key is not None:
        if len(remembered) >= _MOST_REMEMBERED:
            remembered.popitem()  # the newest, so that a cycle of more shapes than this still finds most of them
        remembered[key] = ready


def _launch(pool: Callable[..., Any], layout: Layout, index_dtype: torch.dtype | None = None) -> Launch:
    """Of ``pool(*arrays, out=, threads=)``, which must suit a `Recording`. It holds on to no tensor."""
    (shape, strides), recorded = layout, Recording(1)

    def launch(*inputs: Tensor) -> Any:
        nonlocal recorded
        outputs: tuple[Tensor, ...] = (inputs[0].new_empty_strided(shape, strides),)
        if index_dtype is not None:
            outputs += (inputs[0].new_empty_strided(shape, strides, dtype=index_dtype),)
        if not recorded.replay(inputs, outputs, threads()):
            recording, out = Recording(threads()), tuple(map(view, outputs))
            pool(*map(view, inputs), out=out[0] if index_dtype is None else out, threads=recording)
            recorded = recording
        return outputs[0] if index_dtype is None else outputs

    return launch


def forward(
    family: str, rank: int, layout: Layout, index_dtype: torch.dtype | None, *args: Any, **options: Any
) -> Launch:
    """Of one of fastpool's functions, with indices if they have a dtype."""
    function = getattr(fastpool, f"{family}{rank}d")

    def pool(input: Any, out: Any, threads: Any) -> None:
        indices = {} if index_dtype is None else {"return_indices": True, "index_dtype": out[1].dtype}
        function(input, *args, out=out, threads=threads, **indices, **options)

    return _launch(pool, layout, index_dtype)


def backward(
    function: Callable[..., Any], grad: Tensor, size: _Sizes, channels_last: bool, args: Any, *indices: Tensor
) -> Tensor:
    """Run a gradient that needs only its input's size. Its `args` come before the indices, if it takes those."""
    inputs = in_format(grad, channels_last), *indices
    key = call_key(function, channels_last, inputs, (size, *args))
    if (launch := remembered.get(key)) is None:

        def pool(grad: Any, *indices: Any, out: Any, threads: Any) -> None:
            function(grad, out.shape, *args, *indices, out=out, threads=threads)

        remember(key, launch := _launch(pool, _layouts.dense(grad, size, channels_last)))
    output: Tensor = launch(*inputs)
    return output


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
    return forward("max_pool", len(kernel_size), layout, index_dtype, *window)


def adaptive_max_pool(input: Tensor, size: _Sizes, index_dtype: torch.dtype | None = None) -> Launch:
    return forward("adaptive_max_pool", len(size), _layouts.pooled(input, size), index_dtype, size)


def avg_pool(
    input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, ceil_mode: bool, *rest: Any
) -> Launch:
    """PyTorch truncates integer averages."""
    layout = _layouts.pooled(input, pooled_size(input, kernel_size, stride, padding, 1, ceil_mode))
    arguments = kernel_size, stride, padding, ceil_mode, *rest
    return forward("avg_pool", len(kernel_size), layout, None, *arguments, rounding="trunc")


def adaptive_avg_pool(input: Tensor, size: _Sizes) -> Launch:
    layout = _layouts.adaptive_averages(input, size)
    return forward("adaptive_avg_pool", len(size), layout, None, size, rounding="trunc")


max_pool_with_indices, adaptive_max_pool_with_indices = max_pool, adaptive_max_pool
