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
from ._launches import remembered
from ._routes import are_plain, is_plain, is_profiled
from ._steps import Planner, key_of, step_of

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


def _kernel(plan: Planner, rank: int, original: Any, below_autograd: bool) -> Callable[..., Any]:
    """A remembered call asks PyTorch little: between a model's layers, each question takes microseconds."""

    def serve(keys: Any, input: Tensor, args: tuple[Any, ...], has_plain_keys: bool) -> Any:
        is_known = has_plain_keys and type(input) is Tensor and not is_profiled()
        step = remembered.get(key_of(plan, rank, input, args)) if is_known else None
        if step is None and is_plain(input):
            step = step_of(plan, rank, input, args)
        return original.call_boxed(keys, input, *args) if step is None or step.is_pytorchs else step.run(input)

    def with_autograd(keys: Any, input: Tensor, *args: Any) -> Any:
        return serve(keys, input, args, are_plain(keys.raw_repr()))

    def on_cpu(input: Tensor, *args: Any) -> Any:
        if input.requires_grad and torch.is_grad_enabled():  # it got below autograd by being left to PyTorch
            return original.call_boxed(_CPU, input, *args)
        return serve(_CPU, input, args, True)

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
