"""Who computes a call. `choose_route` alone decides, and fastpool reads a tensor only where that found it plain."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ._private import is_stand_in, is_transformed, saving_hooks
from ._repeats import are_plain, is_watched, needs_grad

Route: TypeAlias = Literal[
    "pytorch",  # PyTorch's own operators, with their results and errors
    "operator",  # torch.ops.fastpool.*, through the dispatcher, for whatever watches or records operators
    "kernel",  # the bare kernel, since the dispatcher costs more than a small pooling
    "autograd",  # the kernel inside an autograd function
    "small",  # PyTorch's autograd, for a call that is too small to repay an autograd function in Python
    "mimic",  # the operator inside an autograd function that saves the same tensors as PyTorch's own would
]
Caller: TypeAlias = Literal[
    "function",  # a public function
    "override",  # a kernel that `enabled` put behind one of PyTorch's operators
    "gradient",  # an operator's gradient, which calls other operators
    "dispatcher",  # an operator's own autograd kernel; its "kernel" is the rest of the dispatch
]


class Call(NamedTuple):
    """A call of a public function, read as a call of an operator on the same input."""

    operator: Any  # an `Operator`
    arguments: tuple[Any, ...]  # after the input
    widens: bool = False  # autocast has the input turned into float32 first
    drops_indices: bool = False  # the operator's indices are only for the gradient
    ignores_sizes: bool = False  # an input of other sizes would be read as the same call, of an operator that binds


# Takes the number of pooled axes and a function's arguments. Gives None if no operator computes that call.
Reader: TypeAlias = Callable[..., Call | None]


def _can_be_dispatched(value: Any) -> bool:
    """Tell a dense CPU tensor of no subclass, or what stands in for one."""
    if type(value) not in (Tensor, torch.nn.Parameter) and not is_stand_in(value):
        return False
    return value.is_cpu and value.layout is torch.strided and not value.is_nested


def choose_route(
    caller: Caller, tensors: tuple[Any, ...], read: Reader | None = None, arguments: tuple[Any, ...] = ()
) -> tuple[Route, Call | None]:
    """Choose the route of a call on these tensors, of which the first is its input.

    A function or an override also gets ``read(*arguments)``. Arguments are read only once the tensors are known to be
    fastpool's, so that PyTorch alone judges the calls that go to it.
    """
    is_plain = not is_dynamo_compiling() and are_plain(tensors)
    if not is_plain:
        if caller == "override":
            return "pytorch", None
        if caller == "gradient":
            return "operator", None
        if caller == "function" and not all([_can_be_dispatched(tensor) for tensor in tensors]):
            return "pytorch", None
        if is_transformed(tensors):
            return "pytorch", None

    call = None
    if read is not None:
        call = read(*arguments)
        if call is None:
            return "pytorch", None

    # A checkpoint runs the forward pass twice, and both runs must save alike, though only one may be watched or inside
    # `enabled`. So an override saves what PyTorch does, and a function what its operator does.
    is_checkpointed = is_plain and call is not None and needs_grad(tensors[0]) and saving_hooks() is not None
    if is_checkpointed and caller == "override":
        return "mimic", call
    if caller != "dispatcher" and (not is_plain or is_watched()):
        return "operator", call
    if call is None:
        route: Route = "autograd" if any(map(needs_grad, tensors)) else "kernel"
        return route, None

    input = tensors[0]  # a function's other tensors get no gradient
    if not needs_grad(input):
        return "kernel", call
    small = call.operator.small
    if small is not None and not is_checkpointed and small.applies(input, *call.arguments):
        return "small", call
    return "autograd", call
