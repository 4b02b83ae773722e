"""One of ``torch.ops.fastpool.*``, with a way to call it on each route."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import _C, Tensor

from . import _standard
from ._routes import AUTOGRAD, KERNEL, OPERATOR, is_plain, is_transformed

# Takes an operator's output and arguments. Gives the tensors to save, and the function that turns the output's
# gradient and those tensors into the first argument's gradient. That function must hold on to no tensor itself.
Rule = Callable[..., tuple[Sequence[Tensor], Callable[..., Tensor]]]

_LIBRARY = torch.library.Library("fastpool", "FRAGMENT")


class Operator:
    """Without a rule for its derivative, and under any transform, it is its namesake in `_standard`."""

    def __init__(self, kernel: Callable[..., Any], fake: Callable[..., Any]) -> None:
        name = kernel.__name__
        self.kernel, self.standard = kernel, getattr(_standard, name)
        self.record: Callable[..., Any] | None = None
        _LIBRARY.define(name + torch.library.infer_schema(kernel, mutates_args=()), tags=[torch.Tag.pt2_compliant_tag])
        _LIBRARY.impl(name, torch._disable_dynamo(kernel), "CPU")
        _LIBRARY.impl(name, self._with_autograd, "Autograd", with_keyset=True)
        _LIBRARY.impl(name, self.standard, "FuncTorchBatchedDecomposition")
        torch.library.register_fake(f"fastpool::{name}", fake, lib=_LIBRARY)
        self.op = getattr(torch.ops.fastpool, name).default
        self.routes: dict[int, Callable[..., Any]] = {OPERATOR: self.op, KERNEL: kernel, AUTOGRAD: self.standard}

    def register_derivative(self, rule: Rule) -> None:
        def forward(ctx: Any, tensor: Tensor, run: Callable[..., Any], args: tuple[Any, ...]) -> Any:
            output = run(tensor, *args)
            saved, ctx.pull_back = rule(output, tensor, *args)
            ctx.save_for_backward(*saved)
            ctx.set_materialize_grads(False)  # or autograd fills a tensor with zeros as the indices' gradient
            return output

        def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, None, None]:
            return None if grad is None else ctx.pull_back(grad, *ctx.saved_tensors), None, None

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(f"fastpool_{self.kernel.__name__}", (torch.autograd.Function,), methods)
        # The `apply` in Python only adds what transforms need.
        record = self.record = super(torch.autograd.Function, function).apply  # type: ignore[misc]
        self.routes[AUTOGRAD] = lambda tensor, *args: record(tensor, self.kernel, args)

    def _with_autograd(self, keys: Any, *args: Any) -> Any:
        def below_autograd(*args: Any) -> Any:
            with _C._AutoDispatchBelowAutograd():
                return self.op.redispatch(keys & _C._after_autograd_keyset, *args)

        needs_grad = torch.is_grad_enabled() and _C._any_requires_grad(*args)
        if is_transformed() or needs_grad and self.record is None:
            return self.standard(*args)
        return self.record(args[0], below_autograd, args[1:]) if self.record and needs_grad else below_autograd(*args)

    def __call__(self, *args: Any) -> Any:
        """For tensors that haven't been looked at."""
        needs_grad = False
        for value in args:
            if isinstance(value, Tensor):
                if not is_plain(value) or torch.autograd._profiler_enabled():
                    return self.op(*args)
                needs_grad |= value.requires_grad
        return self.routes[AUTOGRAD if needs_grad and torch.is_grad_enabled() else KERNEL](*args)
