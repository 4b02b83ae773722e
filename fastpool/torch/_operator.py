"""What a row of the table in ``_table.py`` holds, how PyTorch is told of it, and how it runs on each route."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from . import _private
from ._layouts import Layout
from ._repeats import ForwardPass, forward, run_kernel, tensors_among
from ._routes import Route, choose_route
from ._small import SmallCalls

_LIBRARY = torch.library.Library("fastpool", "FRAGMENT")


class Gradient(NamedTuple):
    """How a call's first argument gets its gradient.

    `saved` names the tensors to keep: arguments by their names in the schema, "result" or "result_indices".
    `pull_back` takes the result's gradient and those tensors. It must hold on to no tensor itself.
    """

    saved: tuple[str, ...]
    pull_back: Callable[..., Tensor]


def like_first(first: Tensor, *_: Any) -> tuple[torch.dtype, ...]:
    """The `dtypes` of one result like the first argument."""
    return (first.dtype,)


def with_indices(first: Tensor, *args: Any) -> tuple[torch.dtype, ...]:
    """The `dtypes` of such a result and its indices, whose dtype is the last argument."""
    return first.dtype, args[-1]


def refuse(name: str) -> NoReturn:
    """Refuse a call that would go to PyTorch, which has no such operator."""
    raise NotImplementedError(
        f"fastpool's {name} needs dense CPU tensors, outside torch.func's transforms, forward-mode differentiation, "
        "torch.jit.trace and ONNX export"
    )


@dataclass(eq=False)
class Operator:
    """One of ``torch.ops.fastpool.*``, which is registered when it is made.

    Each function here takes the operator's arguments. The kernel is either `bind` or `fill`. It takes a tuple of arrays
    for the results first, and arrays in the place of tensors.
    """

    schema: str
    _: KW_ONLY
    layout: Callable[..., Layout]  # the results' shape and strides, for real and fake tensors alike
    dtypes: Callable[..., tuple[torch.dtype, ...]] = like_first  # one for each result
    allocate: Callable[..., Tensor] = _private.empty_strided  # takes a shape, strides and a dtype instead
    bind: Callable[..., Any] | None = None  # gives a `BoundOperation` on all the tensors, which later calls reuse
    fill: Callable[..., None] | None = None  # fills the results, through a public function of fastpool
    # Whether the first argument is copied into the result's memory format. Gradients arrive in any format, or
    # broadcast, and the kernels are fastest when all their arrays share one.
    reformats_grad: bool = False
    is_remembered: bool = True  # False where shapes change with each batch, and would crowd out those that repeat
    gradient: Callable[..., Gradient] | None = None  # without one, autograd differentiates `standard`
    standard: Callable[..., Any] | None = (
        None  # the same in PyTorch's own operators; without it, transforms are refused
    )
    small: SmallCalls | None = None  # which calls with a gradient go to PyTorch

    def __post_init__(self) -> None:
        self.name, parameters = re.split(r"[()]", self.schema)[:2]
        parameter_names = [parameter.split()[-1] for parameter in parameters.split(",")]
        self._operand_names = [*parameter_names, "result", "result_indices"]

        methods = {"forward": staticmethod(forward), "backward": staticmethod(_backward)}
        self._apply = _private.apply_of(type(f"fastpool_{self.name}", (torch.autograd.Function,), methods))

        _LIBRARY.define(self.schema, tags=[torch.Tag.pt2_compliant_tag])
        _LIBRARY.impl(self.name, _private.hide_from_compiler(self._cpu_kernel), "CPU")
        _LIBRARY.impl(self.name, self._autograd_kernel, "Autograd", with_keyset=True)
        if _private.BATCHING_KEY is not None:
            _LIBRARY.impl(self.name, self._standard_kernel, _private.BATCHING_KEY)
        torch.library.register_fake(f"fastpool::{self.name}", self._fake_kernel, lib=_LIBRARY)
        self.overload = getattr(torch.ops.fastpool, self.name).default

    def __call__(self, *args: Any) -> Any:
        """Call the operator from a gradient, on tensors of any kind."""
        tensors = () if torch.compiler.is_dynamo_compiling() else tensors_among(args)
        route, _ = choose_route("gradient", tensors)
        return self.run(route, args)

    def run(self, route: Route, args: tuple[Any, ...]) -> Any:
        """Call the operator on the route "kernel", "autograd" or "operator"."""
        if route == "kernel":
            return run_kernel(self, args)
        if route == "autograd":
            return self._run_with_autograd(self._cpu_kernel, args)
        return self.overload(*args)

    def differentiable(
        self, compute: Callable[[Tensor], Any], args: tuple[Any, ...], drops_indices: bool = False
    ) -> Callable[[Tensor], Any]:
        """Give `compute` the operator's gradient. Both are functions of a first argument like that of `args`."""
        assert self.gradient is not None
        saved, pull_back = self.gradient(*args)
        saved_positions = tuple(map(self._operand_names.index, saved))
        return partial(self._apply, ForwardPass(compute, args[1:], saved_positions, pull_back, drops_indices))

    def _run_with_autograd(self, kernel: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        if self.gradient is None:
            return self._standard_kernel(*args)
        run = self.differentiable(lambda first: kernel(first, *args[1:]), args)
        return run(args[0])

    def _cpu_kernel(self, *args: Any) -> Any:
        return run_kernel(self, args)

    def _fake_kernel(self, *args: Any) -> Any:
        shape, strides = self.layout(*args)
        results = tuple([args[0].new_empty_strided(shape, strides, dtype=dtype) for dtype in self.dtypes(*args)])
        return results if len(results) > 1 else results[0]

    def _standard_kernel(self, *args: Any) -> Any:
        if self.standard is None:
            refuse(self.name)
        return self.standard(*args)

    def _autograd_kernel(self, keys: Any, *args: Any) -> Any:
        route, _ = choose_route("dispatcher", tensors_among(args))
        if route == "pytorch":
            return self._standard_kernel(*args)
        rest_of_dispatch = partial(_private.call_below_autograd, self.overload, keys)
        if route == "autograd":
            return self._run_with_autograd(rest_of_dispatch, args)
        return rest_of_dispatch(*args)


def _backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[None, Tensor | None]:
    if grad is None:
        return None, None
    return None, ctx.pull_back(grad, *ctx.saved_tensors)
