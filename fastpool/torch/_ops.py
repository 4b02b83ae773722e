"""The operators, ``torch.ops.fastpool.*``: each joins a kernel to the layout of its result, for tracing.

Exported programs refer to these names and schemas.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _kernels, _layouts
from ._layouts import Layout
from ._operator import Operator

_Sizes = Sequence[int]


def _windowed(
    input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, dilation: _Sizes, ceil_mode: bool
) -> list[int]:
    """`fastpool.output_shape` for symbolic sizes, with no branch on them."""
    size = []
    for length, k, s, p, d in zip(
        input.shape[-len(kernel_size) :], kernel_size, stride, padding, dilation, strict=True
    ):
        room = length + 2 * p - d * (k - 1) - 1
        if ceil_mode:
            room = torch.sym_min(room + s - 1, length + p - 1)
        size.append(room // s + 1)
    return size


def _max(input: Tensor, *window: Any) -> Layout:
    return _layouts.maxima(input, _windowed(input, *window), False)


def _argmax(input: Tensor, *window: Any) -> Layout:
    return _layouts.maxima(input, _windowed(input, *window), True)


def _avg(input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, ceil_mode: bool, *_: Any) -> Layout:
    return _layouts.pooled(input, _windowed(input, kernel_size, stride, padding, [1] * len(stride), ceil_mode))


def _lp(input: Tensor, norm_type: float, kernel_size: _Sizes, stride: _Sizes, ceil_mode: bool) -> Layout:
    return _layouts.norms(input, _windowed(input, kernel_size, stride, [0] * len(stride), [1] * len(stride), ceil_mode))


def _fractional(input: Tensor, *args: Any) -> Layout:
    return _layouts.dense(input, args[-1])


def _unpool(input: Tensor, *args: Any) -> Layout:
    return _layouts.unpooled(input, args[-1])


def _backward(grad: Tensor, input_size: _Sizes, channels_last: bool, *_: Any) -> Layout:
    return _layouts.dense(grad, input_size, channels_last)


def _lp_backward(grad: Tensor, input: Tensor, norm_type: float, kernel_size: _Sizes, *_: Any) -> Layout:
    return _layouts.in_format_of(input, input.shape[-len(kernel_size) :])


def _unpool_backward(grad: Tensor, indices: Tensor, rank: int) -> Layout:
    return _layouts.in_format_of(grad, indices.shape[-rank:])


def _norm(input: Tensor, *_: Any) -> Layout:
    return _layouts.normalised(input)


def _norm_backward(grad: Tensor, input: Tensor, *_: Any) -> Layout:
    return _layouts.in_format_of(input, input.shape[2:])


max_pool = Operator(_kernels.max_pool, _max)
max_pool_with_indices = Operator(_kernels.max_pool_with_indices, _argmax)
adaptive_max_pool = Operator(_kernels.adaptive_max_pool, _layouts.pooled)
adaptive_max_pool_with_indices = Operator(_kernels.adaptive_max_pool_with_indices, _layouts.pooled)
fractional_max_pool = Operator(_kernels.fractional_max_pool, _fractional)
fractional_max_pool_with_indices = Operator(_kernels.fractional_max_pool_with_indices, _fractional)
max_pool_backward = Operator(_kernels.max_pool_backward, _backward)
adaptive_max_pool_backward = Operator(_kernels.adaptive_max_pool_backward, _backward)
fractional_max_pool_backward = Operator(_kernels.fractional_max_pool_backward, _backward)
avg_pool = Operator(_kernels.avg_pool, _avg)
avg_pool_backward = Operator(_kernels.avg_pool_backward, _backward)
adaptive_avg_pool = Operator(_kernels.adaptive_avg_pool, _layouts.adaptive_averages)
adaptive_avg_pool_backward = Operator(_kernels.adaptive_avg_pool_backward, _backward)
lp_pool = Operator(_kernels.lp_pool, _lp)
lp_pool_backward = Operator(_kernels.lp_pool_backward, _lp_backward)
max_unpool = Operator(_kernels.max_unpool, _unpool)
max_unpool_windows = Operator(_kernels.max_unpool_windows, _unpool)
max_unpool_backward = Operator(_kernels.max_unpool_backward, _unpool_backward)
local_response_norm = Operator(_kernels.local_response_norm, _norm)
local_response_norm_backward = Operator(_kernels.local_response_norm_backward, _norm_backward)
