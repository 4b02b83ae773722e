"""Puts fastpool behind PyTorch's own pooling operators, for the length of a block."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from . import _steps
from ._repeats import needs_grad, step_of
from ._routes import is_plain
from ._steps import Planner, Step

# Nothing that wraps a call lies between these keys. Inference skips the first.
_KEYS = ("AutogradCPU", "CPU")
_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_PLANNERS: dict[str, Planner] = {
    "max_pool{}d": _steps.max_pool,
    "max_pool{}d_with_indices": partial(_steps.max_pool, return_indices=True),
    "avg_pool{}d": _steps.avg_pool,
    "adaptive_max_pool{}d": _steps.adaptive_max_pool,
    "adaptive_avg_pool{}d": _steps.adaptive_avg_pool,
}
_PLACES = [(pattern.format(rank), plan, rank) for pattern, plan in _PLANNERS.items() for rank in (1, 2, 3)]

_lock = threading.Lock()
_blocks = 0
_library: Any = None


def _new_step(plan: Planner, rank: int, input: Tensor, args: tuple[Any, ...]) -> tuple[Step | None, bool]:
    return _steps.new_step(plan, rank, input, args) if is_plain(input) else (None, False)


def _new_step_below_autograd(plan: Planner, rank: int, input: Tensor, args: tuple[Any, ...]) -> Any:
    return _steps.new_step(plan, rank, input.detach(), args) if is_plain(input) else (None, False)


def _kernel(plan: Planner, rank: int, original: Any, below_autograd: bool) -> Callable[..., Any]:
    sums = plan in (_steps.avg_pool, _steps.adaptive_avg_pool)

    def with_autograd(keys: Any, input: Tensor, *args: Any) -> Any:
        step = step_of(_new_step, plan, rank, input, args, keys.raw_repr())
        return original.call_boxed(keys, input, *args) if step is None or step.is_pytorchs else step.run(input)

    def on_cpu(input: Tensor, *args: Any) -> Any:
        # A call that needs a gradient was left to PyTorch's autograd. A converted model's sums are then PyTorch's too.
        step = None if sums and needs_grad(input) else step_of(_new_step_below_autograd, plan, rank, input, args, 0)
        return original.call_boxed(_CPU, input, *args) if step is None else step.run(input)

    # torch.compile would trace it when called from code that runs eagerly. Unlike `disable`, this costs a call nothing.
    kernel, eval_frame = on_cpu if below_autograd else with_autograd, torch._C._dynamo.eval_frame
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(kernel.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return kernel


def _override() -> Any:
    # All are taken first, since a kernel for one key changes what stands in for a missing one.
    originals = {(name, key): torch.library.get_kernel(f"aten::{name}", key) for name, *_ in _PLACES for key in _KEYS}
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, plan, rank in _PLACES:
            for key in _KEYS:
                library.impl(
                    name, _kernel(plan, rank, originals[name, key], key == "CPU"), key, with_keyset=key != "CPU"
                )
    return library


@contextmanager
def enabled() -> Iterator[None]:
    """Run PyTorch's own max, average and adaptive pooling of CPU tensors on fastpool, with its gradient, in a block.

    It reaches modules and ``torch.nn.functional`` alike, and the results are those of a converted model. Blocks nest,
    and the last to end leaves PyTorch as it was. It holds for the whole process, so enter and leave it while no other
    thread is pooling.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> with fastpool.torch.enabled():
    ...     torch.nn.functional.avg_pool1d(torch.tensor([[2, 4, 6, 8]], dtype=torch.int8), 2).tolist()
    [[3, 7]]
    """
    global _blocks, _library
    with _lock:
        if not _blocks:
            _library = _override()
        _blocks += 1
    try:
        yield
    finally:
        with _lock:
            _blocks -= 1
            if not _blocks:
                _library._destroy()
                for name, *_ in _PLACES:  # the compiler remembers which kernels an operator has
                    getattr(torch.ops.aten, name).default._dispatch_cache.clear()
