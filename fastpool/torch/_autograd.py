"""The operators' derivatives, registered on import.

Maxima, averages and unpooling are linear once their indices are known, so each forward and backward operator is
the other's derivative. The gradients of the two norms are not: under ``create_graph`` they are spelled out in
differentiable operations.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _ops
from ._tensors import is_channels_last

# Takes an operator's output and arguments. Gives the tensors to save, and the function that turns the output's
# gradient and those tensors into the first argument's gradient. That function must hold on to no tensor itself.
_Rule = Callable[..., tuple[Sequence[Tensor], Callable[..., Tensor]]]


def _derivative_of(operator: _ops.Operator) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            saved, ctx.pull_back = rule(output, *inputs)
            ctx.save_for_backward(*saved)
            ctx.set_materialize_grads(False)  # or autograd fills a tensor with zeros as the indices' gradient

        def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
            others = (None,) * (len(ctx.needs_input_grad) - 1)
            return None if grad is None else ctx.pull_back(grad, *ctx.saved_tensors), *others

        operator.register_autograd(backward, setup_context)
        return rule

    return register


def _layout(input: Tensor, rank: int) -> tuple[tuple[int, ...], bool]:
    """Give all that a linear operator's backward needs of its input: the spatial size and the memory format."""
    return tuple(input.shape[-rank:]), is_channels_last(input, rank)


def _register_maximum(
    values: _ops.Operator, with_indices: _ops.Operator, backward: _ops.Operator, tensors: int = 0, geometry: int = 0
) -> None:
    """Register one family of maxima.

    After its input come `tensors` more tensors, then a per-axis argument. `backward` repeats the first `geometry`
    of these arguments.
    """

    @_derivative_of(with_indices)
    def follow_indices(output: tuple[Tensor, Tensor], input: Tensor, *args: Any) -> Any:
        layout, windows = _layout(input, len(args[tensors])), args[:geometry]
        return [output[1]], lambda grad, indices: backward(grad, *layout, indices, *windows)

    # Reached by a graph that was traced without gradients and is then differentiated.
    @_derivative_of(values)
    def find_indices(output: Tensor, input: Tensor, *args: Any) -> Any:
        layout, windows, options = _layout(input, len(args[tensors])), args[:geometry], args[tensors:]

        def pull_back(grad: Tensor, input: Tensor, *others: Tensor) -> Tensor:
            _, indices = with_indices(input.detach(), *others, *options, torch.int64)
            return backward(grad, *layout, indices, *windows)

        return [input, *args[:tensors]], pull_back

    @_derivative_of(backward)
    def gather(output: Tensor, grad: Tensor, input_size: Sequence[int], _: bool, indices: Tensor, *args: Any) -> Any:
        first = -len(input_size)

        def pull_back(grad: Tensor, indices: Tensor) -> Tensor:
            return grad.flatten(first).gather(-1, indices.flatten(first).long()).view(indices.shape)

        return [indices], pull_back


_register_maximum(_ops.max_pool, _ops.max_pool_with_indices, _ops.max_pool_backward, geometry=5)
_register_maximum(_ops.adaptive_max_pool, _ops.adaptive_max_pool_with_indices, _ops.adaptive_max_pool_backward)
_register_maximum(
    _ops.fractional_max_pool, _ops.fractional_max_pool_with_indices, _ops.fractional_max_pool_backward, tensors=1
)


@_derivative_of(_ops.avg_pool)
def _avg_pool(output: Tensor, input: Tensor, *args: Any) -> Any:
    layout = _layout(input, len(args[0]))
    return [], lambda grad: _ops.avg_pool_backward(grad, *layout, *args)


@_derivative_of(_ops.avg_pool_backward)
def _avg_pool_backward(output: Tensor, grad: Tensor, input_size: Sequence[int], _: bool, *args: Any) -> Any:
    return [], lambda grad: _ops.avg_pool(grad, *args)


@_derivative_of(_ops.adaptive_avg_pool)
def _adaptive_avg_pool(output: Tensor, input: Tensor, output_size: Sequence[int]) -> Any:
    layout = _layout(input, len(output_size))
    return [], lambda grad: _ops.adaptive_avg_pool_backward(grad, *layout)


@_derivative_of(_ops.adaptive_avg_pool_backward)
def _adaptive_avg_pool_backward(output: Tensor, grad: Tensor, input_size: Sequence[int], _: bool) -> Any:
    output_size = grad.shape[-len(input_size) :]
    return [], lambda grad: _ops.adaptive_avg_pool(grad, output_size)


@_derivative_of(_ops.max_unpool)
@_derivative_of(_ops.max_unpool_windows)
def _max_unpool(output: Tensor, input: Tensor, indices: Tensor, *sizes: Sequence[int]) -> Any:
    return [indices], lambda grad, indices: _ops.max_unpool_backward(grad, indices, len(sizes[-1]))


@_derivative_of(_ops.max_unpool_backward)
def _max_unpool_backward(output: Tensor, grad: Tensor, indices: Tensor, rank: int) -> Any:
    output_size = grad.shape[-rank:]
    return [indices], lambda grad, indices: _ops.max_unpool(grad, indices, output_size)


@_derivative_of(_ops.lp_pool)
def _lp_pool(output: Tensor, input: Tensor, *args: Any) -> Any:
    def pull_back(grad: Tensor, input: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            return _lp_gradient(grad.double(), input.double(), *args).to(input.dtype)
        return _ops.lp_pool_backward(grad, input, *args)

    return [input], pull_back


def _lp_gradient(
    grad: Tensor, input: Tensor, p: float, kernel_size: Sequence[int], stride: Sequence[int], ceil_mode: bool
) -> Tensor:
    """Give sign(x) * |x|**(p - 1) times the sum of grad * norm**(1 - p) over the windows that hold x."""
    rank = len(kernel_size)
    layout, window = _layout(input, rank), (kernel_size, stride, [0] * rank)
    if p == math.inf:
        geometry = *window, [1] * rank, ceil_mode
        _, indices = _ops.max_pool_with_indices(input.detach().abs(), *geometry, torch.int64)
        return input.sign() * _ops.max_pool_backward(grad, *layout, indices, *geometry)
    norm = _ops.lp_pool(input, p, kernel_size, stride, ceil_mode)
    spread = _ops.avg_pool_backward(grad * _signed_power(norm, 1 - p), *layout, *window, ceil_mode, False, 1)
    return _signed_power(input, p - 1) * spread


def _signed_power(x: Tensor, exponent: float) -> Tensor:
    """Give sign(x) * |x|**exponent, with the value 0 and a finite derivative at 0."""
    if exponent == 1:
        return x
    return x.sign() * torch.where(x == 0, 1, x.abs()) ** exponent


@_derivative_of(_ops.local_response_norm)
def _local_response_norm(output: Tensor, input: Tensor, *args: Any) -> Any:
    def pull_back(grad: Tensor, input: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            wide = torch.promote_types(input.dtype, torch.float32)
            return _response_gradient(grad.to(wide), input.to(wide), *args).to(input.dtype)
        return _ops.local_response_norm_backward(grad, input, *args)

    return [input], pull_back


def _response_gradient(grad: Tensor, input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    def channel_mean(x: Tensor, below: int, above: int) -> Tensor:
        padded = torch.nn.functional.pad(x.movedim(1, -1), (below, above))
        return _ops.avg_pool(padded, [size], [1], [0], False, True, None).movedim(-1, 1)

    below, above = size // 2, (size - 1) // 2
    base = k + alpha * channel_mean(input * input, below, above)
    direct = grad * base**-beta
    return direct - 2 * alpha * beta * input * channel_mean(direct * input / base, above, below)
