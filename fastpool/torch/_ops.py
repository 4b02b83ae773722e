"""The operators, ``torch.ops.fastpool.*``: each joins a kernel to a fake one, which only allocates.

Exported programs refer to these names and schemas.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _kernels
from ._tensors import empty, result

_Sizes = Sequence[int]


class Operator:
    """A custom operator that skips the dispatcher, which costs more than a small pooling, when nothing needs it."""

    def __init__(self, kernel: Callable[..., Any], fake: Callable[..., Any]) -> None:
        self.kernel = kernel
        self.op = torch.library.custom_op(f"fastpool::{kernel.__name__}", kernel, mutates_args=(), device_types="cpu")
        self.op.register_fake(fake)
        self.differentiably: Callable[..., Any] = self.op

    def register_autograd(self, backward: Callable[..., Any], setup_context: Callable[..., None]) -> None:
        """Give the derivative to the operator, and to a lighter autograd function around the bare kernel."""
        self.op.register_autograd(backward, setup_context=setup_context)

        def forward(ctx: Any, *args: Any) -> Any:
            output = self.kernel(*args)
            setup_context(ctx, args, output)
            return output

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(f"fastpool_{self.kernel.__name__}", (torch.autograd.Function,), methods)
        self.differentiably = function.apply

    def __call__(self, tensor: Tensor, *args: Any) -> Any:
        if (
            torch.compiler.is_compiling()
            or type(tensor) is not Tensor
            or not torch._C._has_storage(tensor)  # a batched gradient
            or torch._C._len_torch_dispatch_stack()
            or torch.autograd._profiler_enabled()
        ):
            return self.op(tensor, *args)
        if tensor.requires_grad and torch.is_grad_enabled():
            return self.differentiably(tensor, *args)
        return self.kernel(tensor, *args)


def _windowed(
    input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, dilation: _Sizes, ceil_mode: bool
) -> Tensor:
    """Allocate one element per window: `fastpool.output_shape` for symbolic sizes, with no branch on them."""
    size = []
    for length, k, s, p, d in zip(
        input.shape[-len(kernel_size) :], kernel_size, stride, padding, dilation, strict=True
    ):
        room = length + 2 * p - d * (k - 1) - 1
        if ceil_mode:
            room = torch.sym_min(room + s - 1, length + p - 1)
        size.append(room // s + 1)
    return result(input, size)


def _fake_avg(input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, ceil_mode: bool, *_: Any) -> Tensor:
    return _windowed(input, kernel_size, stride, padding, [1] * len(stride), ceil_mode)


def _fake_lp(input: Tensor, norm_type: float, kernel_size: _Sizes, stride: _Sizes, ceil_mode: bool) -> Tensor:
    return _fake_avg(input, kernel_size, stride, [0] * len(stride), ceil_mode)


def _fake_sized(input: Tensor, *args: Any) -> Tensor:
    """Fake an operator whose last argument is the output size."""
    return result(input, args[-1])


def _fake_backward(grad: Tensor, input_size: _Sizes, channels_last: bool, *_: Any) -> Tensor:
    return empty(grad, input_size, channels_last)


def _fake_lp_backward(grad: Tensor, input: Tensor, norm_type: float, kernel_size: _Sizes, *_: Any) -> Tensor:
    return result(input, input.shape[-len(kernel_size) :])


def _fake_unpool_backward(grad: Tensor, indices: Tensor, rank: int) -> Tensor:
    return result(grad, indices.shape[-rank:])


def _fake_norm(input: Tensor, *_: Any) -> Tensor:
    return result(input, input.shape[2:])


def _fake_norm_backward(grad: Tensor, input: Tensor, *_: Any) -> Tensor:
    return _fake_norm(input)


def _with_indices(fake: Callable[..., Tensor]) -> Callable[..., tuple[Tensor, Tensor]]:
    def fake_with_indices(*args: Any) -> tuple[Tensor, Tensor]:
        output = fake(*args[:-1])
        return output, output.new_empty_strided(output.shape, output.stride(), dtype=args[-1])

    return fake_with_indices


max_pool = Operator(_kernels.max_pool, _windowed)
max_pool_with_indices = Operator(_kernels.max_pool_with_indices, _with_indices(_windowed))
adaptive_max_pool = Operator(_kernels.adaptive_max_pool, _fake_sized)
adaptive_max_pool_with_indices = Operator(_kernels.adaptive_max_pool_with_indices, _with_indices(_fake_sized))
fractional_max_pool = Operator(_kernels.fractional_max_pool, _fake_sized)
fractional_max_pool_with_indices = Operator(_kernels.fractional_max_pool_with_indices, _with_indices(_fake_sized))
max_pool_backward = Operator(_kernels.max_pool_backward, _fake_backward)
adaptive_max_pool_backward = Operator(_kernels.adaptive_max_pool_backward, _fake_backward)
fractional_max_pool_backward = Operator(_kernels.fractional_max_pool_backward, _fake_backward)
avg_pool = Operator(_kernels.avg_pool, _fake_avg)
avg_pool_backward = Operator(_kernels.avg_pool_backward, _fake_backward)
adaptive_avg_pool = Operator(_kernels.adaptive_avg_pool, _fake_sized)
adaptive_avg_pool_backward = Operator(_kernels.adaptive_avg_pool_backward, _fake_backward)
lp_pool = Operator(_kernels.lp_pool, _fake_lp)
lp_pool_backward = Operator(_kernels.lp_pool_backward, _fake_lp_backward)
max_unpool = Operator(_kernels.max_unpool, _fake_sized)
max_unpool_windows = Operator(_kernels.max_unpool_windows, _fake_sized)
max_unpool_backward = Operator(_kernels.max_unpool_backward, _fake_unpool_backward)
local_response_norm = Operator(_kernels.local_response_norm, _fake_norm)
local_response_norm_backward = Operator(_kernels.local_response_norm_backward, _fake_norm_backward)
