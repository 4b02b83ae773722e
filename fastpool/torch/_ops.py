"""The operators, ``torch.ops.fastpool.*``: each joins a kernel to a fake one, which only allocates.

Exported programs refer to these names and schemas.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _kernels, _layouts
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


def _fake_max(input: Tensor, *window: Any) -> Tensor:
    return _layouts.maxima(input, _windowed(input, *window), False)


def _fake_argmax(input: Tensor, *window: Any) -> Tensor:
    return _layouts.maxima(input, _windowed(input, *window), True)


def _fake_avg(input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, ceil_mode: bool, *_: Any) -> Tensor:
    return _layouts.pooled(input, _windowed(input, kernel_size, stride, padding, [1] * len(stride), ceil_mode))


def _fake_lp(input: Tensor, norm_type: float, kernel_size: _Sizes, stride: _Sizes, ceil_mode: bool) -> Tensor:
    return _layouts.norms(input, _windowed(input, kernel_size, stride, [0] * len(stride), [1] * len(stride), ceil_mode))


def _fake_fractional(input: Tensor, *args: Any) -> Tensor:
    return _layouts.empty(input, args[-1])


def _fake_unpool(input: Tensor, *args: Any) -> Tensor:
    return _layouts.unpooled(input, args[-1])


def _fake_backward(grad: Tensor, input_size: _Sizes, channels_last: bool, *_: Any) -> Tensor:
    return _layouts.empty(grad, input_size, channels_last)


def _fake_lp_backward(grad: Tensor, input: Tensor, norm_type: float, kernel_size: _Sizes, *_: Any) -> Tensor:
    return _layouts.in_format_of(input, input.shape[-len(kernel_size) :])


def _fake_unpool_backward(grad: Tensor, indices: Tensor, rank: int) -> Tensor:
    return _layouts.in_format_of(grad, indices.shape[-rank:])


def _fake_norm(input: Tensor, *_: Any) -> Tensor:
    return _layouts.normalised(input)


def _fake_norm_backward(grad: Tensor, input: Tensor, *_: Any) -> Tensor:
    return _layouts.in_format_of(input, input.shape[2:])


def _with_indices(fake: Callable[..., Tensor]) -> Callable[..., tuple[Tensor, Tensor]]:
    def fake_with_indices(*args: Any) -> tuple[Tensor, Tensor]:
        output = fake(*args[:-1])
        return output, _layouts.indices_for(output, args[-1])

    return fake_with_indices


max_pool = Operator(_kernels.max_pool, _fake_max)
max_pool_with_indices = Operator(_kernels.max_pool_with_indices, _with_indices(_fake_argmax))
adaptive_max_pool = Operator(_kernels.adaptive_max_pool, _layouts.pooled)
adaptive_max_pool_with_indices = Operator(_kernels.adaptive_max_pool_with_indices, _with_indices(_layouts.pooled))
fractional_max_pool = Operator(_kernels.fractional_max_pool, _fake_fractional)
fractional_max_pool_with_indices = Operator(_kernels.fractional_max_pool_with_indices, _with_indices(_fake_fractional))
max_pool_backward = Operator(_kernels.max_pool_backward, _fake_backward)
adaptive_max_pool_backward = Operator(_kernels.adaptive_max_pool_backward, _fake_backward)
fractional_max_pool_backward = Operator(_kernels.fractional_max_pool_backward, _fake_backward)
avg_pool = Operator(_kernels.avg_pool, _fake_avg)
avg_pool_backward = Operator(_kernels.avg_pool_backward, _fake_backward)
adaptive_avg_pool = Operator(_kernels.adaptive_avg_pool, _layouts.adaptive_averages)
adaptive_avg_pool_backward = Operator(_kernels.adaptive_avg_pool_backward, _fake_backward)
lp_pool = Operator(_kernels.lp_pool, _fake_lp)
lp_pool_backward = Operator(_kernels.lp_pool_backward, _fake_lp_backward)
max_unpool = Operator(_kernels.max_unpool, _fake_unpool)
max_unpool_windows = Operator(_kernels.max_unpool_windows, _fake_unpool)
max_unpool_backward = Operator(_kernels.max_unpool_backward, _fake_unpool_backward)
local_response_norm = Operator(_kernels.local_response_norm, _fake_norm)
local_response_norm_backward = Operator(_kernels.local_response_norm_backward, _fake_norm_backward)
