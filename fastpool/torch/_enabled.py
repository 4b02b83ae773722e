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
from ._steps import Planner, pool

# Nothing that wraps a call lies between these keys. Inference skips the first.
_KEYS = ("AutogradCPU", "CPU")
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
    def kernel(keys: Any, input: Tensor, *args: Any) -> Any:
        output = None
        # A call that needs a gradient gets below autograd only by having been left to PyTorch.
        if not (below_autograd and input.requires_grad and torch.is_grad_enabled()):
            output = pool(plan, rank, input, args, dispatched=True)
        return original.call_boxed(keys, input, *args) if output is None else output

    # torch.compile would trace it when called from code that runs eagerly. Unlike `disable`, this costs a call nothing.
    eval_frame = torch._C._dynamo.eval_frame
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
                library.impl(name, _kernel(plan, rank, originals[name, key], key == "CPU"), key, with_keyset=True)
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
