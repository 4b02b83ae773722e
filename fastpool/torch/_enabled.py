"""Puts fastpool behind PyTorch's own pooling operators, for a block. Pickles of `enabled` name this module."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from . import _calls, _private
from ._repeats import NO_KEYS_LEFT, Step, needs_grad, step_for
from ._routes import Reader
from ._steps import new_step

_READERS: dict[str, Reader] = {
    "max_pool{}d": _calls.max_pool,
    "max_pool{}d_with_indices": partial(_calls.max_pool, return_indices=True),
    "avg_pool{}d": _calls.avg_pool,
    "adaptive_max_pool{}d": _calls.adaptive_max_pool,
    "adaptive_avg_pool{}d": _calls.adaptive_avg_pool,
}
# The name, reader and rank of each of PyTorch's operators that is overridden.
_OVERRIDDEN = [(pattern.format(rank), read, rank) for pattern, read in _READERS.items() for rank in (1, 2, 3)]
# Those that have CPU kernels of their own. The others are composite: PyTorch writes them in terms of other operators.
_WITH_CPU_KERNELS = {
    pattern.format(rank)
    for pattern in ("max_pool{}d_with_indices", "avg_pool{}d", "adaptive_max_pool{}d")
    for rank in (2, 3)
}
_CPU_KEYS = torch.DispatchKeySet(torch.DispatchKey.CPU)

_lock = threading.Lock()
_open_blocks = 0
_library: Any = None  # which holds the kernels while a block is open


def _new_step(read: Reader, rank: int, input: Tensor, args: tuple[Any, ...]) -> Step | None:
    return new_step(read, rank, input, args, "override")


def _new_step_below_autograd(read: Reader, rank: int, input: Tensor, args: tuple[Any, ...]) -> Step | None:
    return new_step(read, rank, input.detach(), args, "override")


def _autograd_kernel(read: Reader, rank: int, original: Any) -> Callable[..., Any]:
    """Give the kernel that most calls reach first. Nothing that wraps a call lies between it and the CPU's."""

    def kernel(keys: Any, input: Tensor, *args: Any) -> Any:
        step = step_for(_new_step, read, rank, input, args, keys)
        if step is None or step.is_pytorchs:
            return original.call_boxed(keys, input, *args)
        return step.run(input)

    return _private.hide_from_compiler(kernel)


def _cpu_kernel(read: Reader, rank: int, original: Any) -> Callable[..., Any]:
    """Give the kernel that inference reaches, as does a call that the autograd kernel has left to PyTorch."""
    is_average = read is _calls.avg_pool

    def kernel(input: Tensor, *args: Any) -> Any:
        # An average that was left to PyTorch stays there, to have the bits of a converted model's.
        if is_average and needs_grad(input):
            return original.call_boxed(_CPU_KEYS, input, *args)
        step = step_for(_new_step_below_autograd, read, rank, input, args, NO_KEYS_LEFT)
        if step is None:
            return original.call_boxed(_CPU_KEYS, input, *args)
        return step.run(input)

    return _private.hide_from_compiler(kernel)


def _composite_kernel(read: Reader, rank: int, overload: Any) -> Callable[..., Any]:
    """Give the kernel that inference reaches for a composite operator.

    Exporters no longer take an operator apart once it has a CPU kernel. So this one stands at the key just before the
    devices', and passes on what isn't fastpool's.
    """

    def kernel(keys: Any, input: Tensor, *args: Any) -> Any:
        step = step_for(_new_step_below_autograd, read, rank, input, args, keys)
        if step is None:
            return overload.redispatch(keys.remove(torch.DispatchKey.BackendSelect), input, *args)
        return step.run(input)

    return _private.hide_from_compiler(kernel)


def _override() -> torch.library.Library:
    # All the originals are taken first, since a kernel for one key changes what stands in for a missing one.
    originals = {
        (name, key): torch.library.get_kernel(f"aten::{name}", key)
        for name, _, _ in _OVERRIDDEN
        for key in ("AutogradCPU", "CPU")
    }
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, read, rank in _OVERRIDDEN:
            autograd_kernel = _autograd_kernel(read, rank, originals[name, "AutogradCPU"])
            library.impl(name, autograd_kernel, "AutogradCPU", with_keyset=True)
            if name in _WITH_CPU_KERNELS:
                library.impl(name, _cpu_kernel(read, rank, originals[name, "CPU"]), "CPU")
            else:
                overload = getattr(torch.ops.aten, name).default
                library.impl(name, _composite_kernel(read, rank, overload), "BackendSelect", with_keyset=True)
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
    global _open_blocks, _library
    with _lock:
        if not _open_blocks:
            _library = _override()
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if not _open_blocks:
                _private.remove_kernels(_library)
                _library = None
                for name, _, _ in _OVERRIDDEN:
                    _private.forget_kernels(getattr(torch.ops.aten, name).default)
