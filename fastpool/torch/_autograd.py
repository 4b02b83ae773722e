"""The operators' derivatives, registered on import.

Maxima, averages and unpooling are linear once their indices are known, so each forward and backward operator is
the other's derivative. The gradients of the two norms are not, so they have no rule.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _ops
from ._layouts import is_channels_last
from ._operator import Operator, Rule
from ._standard import gathered


def _derivative_of(operator: Operator) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        operator.register_derivative(rule)
        return rule

    return register


def _layout(input: Tensor, rank: int) -> tuple[tuple[int, ...], bool]:
    """Give all that a linear operator's backward needs of its input: the spatial size and the memory format."""
    return tuple(input.shape[-rank:]), is_channels_last(input, rank)


def _register_maximum(
    values: Operator, with_indices: Operator, backward: Operator, tensors: int = 0, geometry: int = 0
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
        return [indices], lambda grad, indices: gathered(grad, indices, len(input_size))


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
    return [input], lambda grad, input: _ops.lp_pool_backward(grad, input, *args)


@_derivative_of(_ops.local_response_norm)
def _local_response_norm(output: Tensor, input: Tensor, *args: Any) -> Any:
    return [input], lambda grad, input: _ops.local_response_norm_backward(grad, input, *args)
