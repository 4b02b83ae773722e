"""From a call of a public function to a *step*: a function of the input alone, which takes the call's route.

Steps are remembered, since working one out takes longer than a small pooling.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import _table
from ._layouts import in_format_of, is_channels_last
from ._repeats import Launch, Step, step_for
from ._routes import Call, Caller, Reader, Route, choose_route


def pool(read: Reader, rank: int, input: Any, arguments: tuple[Any, ...]) -> Any:
    """Make a call whose only tensor is its input. Give None for one that is PyTorch's."""
    if is_dynamo_compiling():
        return pool_once(read, (input,), (rank, input, *arguments))
    step = step_for(new_step, read, rank, input, arguments)
    return None if step is None else step.run(input)


def pool_once(read: Reader, tensors: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
    """Make the call that ``read(*arguments)`` gives, or give None for one that is PyTorch's.

    No step is remembered, since it would hold the tensors after the input. The call must never be a small one.
    """
    route, call = choose_route("function", tensors, read, arguments)
    return None if call is None else _run(route, call, tensors[0])


def new_step(
    read: Reader, rank: int, input: Any, arguments: tuple[Any, ...], caller: Caller = "function"
) -> Step | None:
    """Give None for a call that is PyTorch's."""
    route, call = choose_route(caller, (input,), read, (rank, input, *arguments))
    if call is None:
        return None
    if route == "small":
        return _small_step(call, rank, input)
    if route == "mimic":
        return Step(lambda input: FastpoolMimic.apply(input, call, rank))
    if route == "operator" or call.widens:
        return Step(lambda input: _run(route, call, input), is_reusable=route != "operator")
    args = (input, *call.arguments)
    launch = Launch(call.operator, args)
    if route == "kernel":
        return Step(launch, suits_any_size=call.ignores_sizes and _keeps_format(launch, input, rank))
    return Step(call.operator.differentiable(launch, args, call.drops_indices))


def _keeps_format(launch: Launch, input: Tensor, rank: int) -> bool:
    """Tell results that surely have the input's memory format, and no length of 0.

    With one pixel, the strides of the two formats still differ.
    """
    return 0 not in launch.shape and (launch.shape, launch.strides) == in_format_of(input, launch.shape[-rank:])


def _run(route: Route, call: Call, input: Tensor) -> Any:
    if call.widens:
        input = input.float()
    output = call.operator.run(route, (input, *call.arguments))
    return output[0] if call.drops_indices else output


def _small_step(call: Call, rank: int, input: Tensor) -> Step:
    small = call.operator.small
    if small.finds_maxima and rank == 1 and input.is_contiguous() and not is_channels_last(input, 1):
        return _gathering_step(call, input)
    return Step(small.hand_over(call.drops_indices, *call.arguments), is_pytorchs=True)


def _gathering_step(call: Call, input: Tensor) -> Step:
    """Find only the indices. One ``gather`` then has the values, with a quicker gradient than PyTorch's pooling."""
    *window, _ = call.arguments
    find = Launch(call.operator, (input, *window, torch.int64))
    drops_indices = call.drops_indices

    def run(input: Tensor) -> Any:
        _, indices = find(input)
        values = input.gather(-1, indices)
        return values if drops_indices else (values, indices)

    return Step(run)


class FastpoolMimic(torch.autograd.Function):
    """A max, average or adaptive pooling that saves the tensors that PyTorch's does, so that either may recompute them.

    Those are the input, except for an average of whole planes, and int64 indices for maxima. A row is saved as an image
    that is one row high.
    """

    @staticmethod
    def forward(ctx: Any, input: Tensor, call: Call, rank: int) -> Any:
        operator = call.operator
        if operator in (_table.max_pool_with_indices, _table.adaptive_max_pool_with_indices):
            values, indices = operator(input, *call.arguments[:-1], torch.int64)
            output = values if call.drops_indices else (values, indices)
            saved = [input, indices]
        else:
            output = operator(input, *call.arguments)
            is_global = operator is _table.adaptive_avg_pool and set(call.arguments[0]) == {1}
            saved = [] if is_global else [input]
        if rank == 1:
            saved = [tensor.unsqueeze(-2) for tensor in saved]
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)
        ctx.rank = rank
        ctx.pull_back = operator.gradient(input, *call.arguments).pull_back
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, None, None]:
        if grad is None:
            return None, None, None
        indices = ctx.saved_tensors[1:]  # one tensor or none
        if ctx.rank == 1:
            indices = [tensor.squeeze(-2) for tensor in indices]
        return ctx.pull_back(grad, *indices), None, None
