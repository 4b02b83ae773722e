"""One of ``torch.ops.fastpool.*``, with a way to call it on each route."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import _C, Tensor

from . import _launches, _standard
from ._layouts import Layout
from ._repeats import is_watched
from ._routes import AUTOGRAD, KERNEL, OPERATOR, is_plain, is_transformed

# Takes an operator's output and arguments. Gives the tensors to save, and the function that turns the output's
# gradient and those tensors into the first argument's gradient. That function must hold on to no tensor itself.
Rule = Callable[..., tuple[Sequence[Tensor], Callable[..., Tensor]]]

_LIBRARY = torch.library.Library("fastpool", "FRAGMENT")


class Operator:
    """Without a rule for its derivative, and under any transform, it is `standard`: by default its namesake there.

    `layout` and `dtype` take its arguments. By default the result has the dtype of the first.
    """

    def __init__(
        self, kernel: Callable[..., Any], layout: Callable[..., Layout], standard: Any = None, dtype: Any = None
    ) -> None:
        def fake(like: Tensor, *args: Any) -> Any:
            if not name.endswith("with_indices"):
                return like.new_empty_strided(*layout(like, *args), dtype=dtype and dtype(like, *args))
            both = layout(like, *args[:-1])
            return like.new_empty_strided(*both), like.new_empty_strided(*both, dtype=args[-1])

        name = kernel.__name__
        self.kernel, self.standard = kernel, standard or getattr(_standard, name)
        self.rule: Any = None
        _LIBRARY.define(name + torch.library.infer_schema(kernel, mutates_args=()), tags=[torch.Tag.pt2_compliant_tag])
        _LIBRARY.impl(name, torch._disable_dynamo(kernel), "CPU")
        _LIBRARY.impl(name, self._with_autograd, "Autograd", with_keyset=True)
        _LIBRARY.impl(name, self.standard, "FuncTorchBatchedDecomposition")
        torch.library.register_fake(f"fastpool::{name}", fake, lib=_LIBRARY)
        self.op = getattr(torch.ops.fastpool, name).default
        self.routes: dict[int, Callable[..., Any]] = {OPERATOR: self.op, KERNEL: kernel, AUTOGRAD: self.standard}

    def register_derivative(self, rule: Rule) -> None:
        def forward(ctx: Any, tensor: Tensor, run: Callable[[Tensor], Any]) -> Any:
            output, ctx.to_save, ctx.pull_back = run(tensor)
            ctx.materialize_grads = False  # or autograd fills a tensor with zeros as the indices' gradient
            return output

        def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, None]:
            return None if grad is None else ctx.pull_back(grad, *ctx.saved_tensors), None

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(f"fastpool_{self.kernel.__name__}", (torch.autograd.Function,), methods)
        # The `apply` in Python only adds what transforms need.
        self.rule, self.apply = rule, super(torch.autograd.Function, function).apply  # type: ignore[misc]
        self.routes[AUTOGRAD] = partial(self._recorded, self.kernel)

    def _recorded(self, kernel: Callable[..., Any], first: Tensor, *args: Any) -> Any:
        def run(first: Tensor) -> Any:
            output = kernel(first, *args)
            saved, pull_back = self.rule(output, first, *args)
            return output, tuple(saved), pull_back

        return self.apply(first, run)

    def bound(self, route: int, input: Tensor, args: tuple[Any, ...], drops_indices: bool) -> Callable[[Tensor], Any]:
        """Give a function of an input like this one, for an operator that has a namesake in `_launches`.

        Its rule must save only the indices, if there are any.
        """
        if route == OPERATOR:
            return lambda input: self.op(input, *args)[0] if drops_indices else self.op(input, *args)
        launch: Callable[[Tensor], Any] = getattr(_launches, self.kernel.__name__)(input, *args)
        if route == KERNEL:
            return launch
        apply, (_, pull_back) = self.apply, self.rule((None, None), input, *args)

        def run(input: Tensor) -> Any:
            output = launch(input)
            if type(output) is not tuple:
                return output, (), pull_back
            return output[0] if drops_indices else output, output[1:], pull_back

        return lambda input: apply(input, run)

    def _with_autograd(self, keys: Any, *args: Any) -> Any:
        def below_autograd(*args: Any) -> Any:
            with _C._AutoDispatchBelowAutograd():
                return self.op.redispatch(keys & _C._after_autograd_keyset, *args)

        needs_grad = torch.is_grad_enabled() and _C._any_requires_grad(*args)
        if is_transformed() or needs_grad and self.rule is None:
            return self.standard(*args)
        return self._recorded(below_autograd, *args) if needs_grad else below_autograd(*args)

    def __call__(self, *args: Any) -> Any:
        """For tensors that haven't been looked at."""
        needs_grad = False
        for value in args:
            if isinstance(value, Tensor):
                if not is_plain(value) or is_watched():
                    return self.op(*args)
                needs_grad |= value.requires_grad
        return self.routes[AUTOGRAD if needs_grad and torch.is_grad_enabled() else KERNEL](*args)
