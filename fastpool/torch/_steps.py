"""Max, average and adaptive pooling, from a function's arguments to a *step*: a function of the input alone.

Steps are remembered, since working one out takes longer than a small pooling. Defaults are those of PyTorch's operators
too, whose kernels are called without them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import _autograd, _ops  # noqa: F401  (_autograd registers the derivatives)
from ._arguments import integer, output_size_of, per_axis, window_of
from ._layouts import is_channels_last
from ._operator import Operator
from ._repeats import step_of
from ._routes import AUTOGRAD, KERNEL, OPERATOR, route_of
from ._small import adaptive_taps, global_taps, is_small, sliding_taps
from ._standard import PYTORCH
from ._tensors import DTYPES, is_autocast


class Step(NamedTuple):
    run: Callable[[Tensor], Any]
    is_pytorchs: bool = False


# Takes the rank, the route, the input and the function's other arguments.
Planner = Callable[..., Step]


def new_step(plan: Planner, rank: int, input: Any, arguments: tuple[Any, ...]) -> tuple[Step | None, bool]:
    """Give None for a call that fastpool can't take, and say whether the step may be used again."""
    route = route_of(input, DTYPES, rank + 1, rank + 2)
    return (plan(rank, route, input, *arguments), route != OPERATOR) if route else (None, False)


def pool(plan: Planner, rank: int, input: Any, arguments: tuple[Any, ...]) -> Any:
    if is_dynamo_compiling():
        step, _ = new_step(plan, rank, input, arguments)
    else:
        step = step_of(new_step, plan, rank, input, arguments)
    return None if step is None else step.run(input)


def index_dtype_for(input: Tensor, rank: int, route: int, return_indices: Any) -> torch.dtype | None:
    """Find indices only if someone will read them, and keep them narrow if that is only the backward pass."""
    if return_indices:
        return torch.int64
    if route != KERNEL and input.requires_grad and torch.is_grad_enabled():
        return torch.int32 if math.prod(input.shape[-rank:]) < 2**31 else torch.int64
    return None


def _handed_back(function: Callable[..., Any], *args: Any) -> Step:
    args = tuple([a[0] if type(a) is tuple and len(set(a)) == 1 else a for a in args])  # PyTorch reads these sooner
    return Step(lambda input: function(input, *args), True)


def _is_contiguous_row(input: Tensor, rank: int) -> bool:
    return rank == 1 and input.is_contiguous() and not is_channels_last(input, 1)


def _gathered(operator: Operator, return_indices: Any, input: Tensor, *args: Any) -> Step:
    """Find only the indices. One ``gather`` then has the values, with a quicker gradient than PyTorch's pooling."""
    find = operator.bound(KERNEL, input, (*args, torch.int64), drops_indices=False)

    def run(input: Tensor) -> Any:
        _, indices = find(input)
        values = input.gather(-1, indices)
        return (values, indices) if return_indices else values

    return Step(run)


def _ours(operator: Operator, route: int, widens: bool, input: Tensor, *args: Any, drops_indices: bool = False) -> Step:
    if not (widens and is_autocast(input)):
        return Step(operator.bound(route, input, args, drops_indices))
    run = operator.routes[route]
    return Step(lambda input: run(input.float(), *args)[0] if drops_indices else run(input.float(), *args))


def _maxima(
    operators: tuple[Operator, Operator], rank: int, route: int, widens: bool, indices: Any, input: Tensor, *args: Any
) -> Step:
    if (index_dtype := index_dtype_for(input, rank, route, indices)) is None:
        return _ours(operators[0], route, widens, input, *args)
    return _ours(operators[1], route, widens, input, *args, index_dtype, drops_indices=not indices)


def max_pool(
    rank: int,
    route: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: Any = False,
    return_indices: Any = False,
) -> Step:
    sizes = *window_of(kernel_size, stride, rank), per_axis("padding", padding, rank)
    window = *sizes, per_axis("dilation", dilation, rank), bool(ceil_mode)
    if route == AUTOGRAD and set(window[3]) == {1} and is_small("max", input, rank, sliding_taps(input, *sizes)):
        if _is_contiguous_row(input, rank):
            return _gathered(_ops.max_pool_with_indices, return_indices, input, *window)
        return _handed_back(PYTORCH["argmax" if return_indices else "max", rank], *window)
    operators = _ops.max_pool, _ops.max_pool_with_indices
    return _maxima(operators, rank, route, rank == 3 and not return_indices, return_indices, input, *window)


def avg_pool(
    rank: int,
    route: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: Any = False,
    count_include_pad: Any = True,
    divisor_override: Any = None,
) -> Step:
    window = *window_of(kernel_size, stride, rank), per_axis("padding", padding, rank)
    options = bool(ceil_mode), bool(count_include_pad)
    if divisor_override is not None:
        divisor_override = integer("divisor_override", divisor_override)
    elif route == AUTOGRAD and is_small("average", input, rank, sliding_taps(input, *window)):
        return _handed_back(PYTORCH["avg_pool", rank], *window, *options)
    return _ours(_ops.avg_pool, route, rank == 3, input, *window, *options, divisor_override)


def adaptive_max_pool(rank: int, route: int, input: Tensor, output_size: Any, return_indices: Any = True) -> Step:
    size = output_size_of(input, output_size, rank)
    if route == AUTOGRAD and is_small("max", input, rank, adaptive_taps(input, size, sums=False)):
        if _is_contiguous_row(input, rank):
            return _gathered(_ops.adaptive_max_pool_with_indices, return_indices, input, size)
        both = _handed_back(PYTORCH["adaptive_argmax", rank], size)
        return both if return_indices else Step(lambda input: both.run(input)[0], True)
    operators = _ops.adaptive_max_pool, _ops.adaptive_max_pool_with_indices
    return _maxima(operators, rank, route, rank == 3, return_indices, input, size)


def adaptive_avg_pool(rank: int, route: int, input: Tensor, output_size: Any) -> Step:
    size = output_size_of(input, output_size, rank)
    if route == AUTOGRAD and (
        is_small("mean", input, rank, global_taps(input, size))
        or is_small("average", input, rank, adaptive_taps(input, size, sums=True))
    ):
        return _handed_back(PYTORCH["adaptive_average", rank], size)
    return _ours(_ops.adaptive_avg_pool, route, rank == 3, input, size)
