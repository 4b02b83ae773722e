"""Kernels, made ready for inputs of one shape, strides and dtype, so that a repeated call only runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._api import average, recipes
from .._api import max as maximum
from .._check._windows import ADAPTIVE, FRACTIONAL, SLIDING, any_axes_windows
from .._run._call import bind
from . import _layouts
from ._layouts import Layout
from ._repeats import Launch
from ._tensors import in_format, is_in_format

_Sizes = Sequence[int]


def _maxima(input: Tensor, rank: int, layout: Layout, index_dtype: Any, kind: int, window: tuple[Any, ...]) -> Launch:
    def bind_arrays(inputs: Any, outputs: Any) -> Any:
        indices = (False, "int64") if index_dtype is None else (True, outputs[1].dtype)
        return bind(maximum.describe(inputs[0], kind, rank, False, *indices), inputs, window, outputs)

    return Launch(bind_arrays, layout, input.dtype, index_dtype)


def _averages(input: Tensor, rank: int, layout: Layout, kind: int, window: tuple[Any, ...], *divisor: Any) -> Launch:
    """PyTorch truncates integer averages."""

    def bind_arrays(inputs: Any, outputs: Any) -> Any:
        return bind(average.describe(*inputs, kind, rank, False, None, *divisor, "trunc"), inputs, window, outputs)

    return Launch(bind_arrays, layout, input.dtype)


def _backward(
    describe: Any, grad: Tensor, size: _Sizes, channels_last: bool, kind: int, window: tuple[Any, ...], *divisor: Any
) -> Callable[..., Any]:
    """Of a gradient that needs only its input's size, and perhaps indices."""

    def bind_arrays(inputs: Any, outputs: Any) -> Any:
        shape = outputs[0].shape
        return bind(describe(*inputs, shape, kind, len(size), False, *divisor), inputs, window, outputs, shape)

    launch = Launch(bind_arrays, _layouts.dense(grad, size, channels_last), grad.dtype)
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
    return _maxima(input, len(kernel_size), layout, index_dtype, SLIDING, window)


def adaptive_max_pool(input: Tensor, size: _Sizes, index_dtype: torch.dtype | None = None) -> Launch:
    return _maxima(input, len(size), _layouts.pooled(input, size), index_dtype, ADAPTIVE, (size,))


def avg_pool(
    input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, ceil_mode: bool, *rest: Any
) -> Launch:
    layout = _layouts.pooled(input, pooled_size(input, kernel_size, stride, padding, 1, ceil_mode))
    return _averages(input, len(kernel_size), layout, SLIDING, (kernel_size, stride, padding, 1, ceil_mode), *rest)


def adaptive_avg_pool(input: Tensor, size: _Sizes) -> Launch:
    layout = _layouts.adaptive_averages(input, size)
    return _averages(input, len(size), layout, ADAPTIVE, (size,), False, None)


def max_pool_backward(grad: Tensor, size: _Sizes, channels_last: bool, *args: Any) -> Callable[..., Any]:
    return _backward(recipes.to_indices, grad, size, channels_last, SLIDING, args[:-1])


def adaptive_max_pool_backward(grad: Tensor, size: _Sizes, channels_last: bool, _: Tensor) -> Callable[..., Any]:
    return _backward(recipes.to_indices, grad, size, channels_last, ADAPTIVE, ())


def fractional_max_pool_backward(grad: Tensor, size: _Sizes, channels_last: bool, _: Tensor) -> Callable[..., Any]:
    return _backward(recipes.to_indices, grad, size, channels_last, FRACTIONAL, ())


def avg_pool_backward(grad: Tensor, size: _Sizes, channels_last: bool, *args: Any) -> Callable[..., Any]:
    kernel_size, stride, padding, ceil_mode, *divisor = args
    window = kernel_size, stride, padding, 1, ceil_mode
    return _backward(average.describe_gradient, grad, size, channels_last, SLIDING, window, *divisor)


def adaptive_avg_pool_backward(grad: Tensor, size: _Sizes, channels_last: bool) -> Callable[..., Any]:
    return _backward(average.describe_gradient, grad, size, channels_last, ADAPTIVE, (), False, None)


max_pool_with_indices, adaptive_max_pool_with_indices = max_pool, adaptive_max_pool
