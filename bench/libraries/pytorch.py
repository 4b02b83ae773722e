"""PyTorch, in the input's memory format and in the other one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from bench.case import FORWARD_OPS, LRN_ALPHA, Case
from bench.libraries.job import Job, require


def _tensor(array: np.ndarray) -> Any:
    import torch

    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _read(result: Any) -> np.ndarray:
    return (result[0] if isinstance(result, tuple) else result).detach().double().numpy()


def _operation(case: Case, threads: int, lay: Callable[[Any], Any]) -> tuple[Callable[..., Any], list[Any]]:
    """A function and its tensors. `lay` puts what a backward pass saved in the format that it will run in."""
    import torch
    from torch.nn import functional

    require(case.has_channels and (case.forward_op == "max" or not case.dilated))
    require(case.forward_op != "lp2" or not any(case.padding))
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    x, window = _tensor(case.input()), (case.kernel, case.stride, case.padding)
    stem = f"{case.forward_op.removesuffix('2')}_pool{case.rank}d"
    pool = getattr(functional, "local_response_norm" if case.op == "response_norm" else stem)
    by_op: dict[str, tuple[Any, ...]] = {
        "max": (*window, case.dilation, False, case.op in ("argmax", "unpool")),
        "avg": window,
        "lp2": (2, case.kernel, case.stride) if case.rank > 1 else (2, *case.kernel, *case.stride),
        "response_norm": (case.kernel[0], LRN_ALPHA),
    }
    settings = by_op.get(case.forward_op, (case.output_size,))

    def backward_of(source: Any) -> Callable[[Any], Any]:
        leaf = source.detach().requires_grad_()
        with torch.enable_grad():
            y = pool(leaf, *settings)
        if hasattr(y.grad_fn.next_functions[0][0], "variable"):  # a single node runs without the engine's overhead
            return y.grad_fn  # type: ignore[no-any-return, unused-ignore]
        return lambda grad: torch.autograd.grad(y, leaf, grad, retain_graph=True)[0]

    if case.op in FORWARD_OPS:
        return lambda source: pool(source, *settings), [x]
    if case.op == "unpool":
        unpool = getattr(functional, f"max_unpool{case.rank}d")
        return lambda values, indices: unpool(values, indices, *window, case.spatial), list(pool(x, *settings))
    grad = _tensor(case.grad_output())
    if case.op == "max_gradient":
        return lambda source, grad: backward_of(source)(grad), [x, grad]
    return backward_of(lay(x)), [grad]


def direct(case: Case, threads: int) -> Job:
    function, tensors = _operation(case, threads, lambda tensor: tensor)
    return Job(lambda: function(*tensors), _read)


def relaid(case: Case, threads: int) -> Job:
    """To the other memory format and back, which is sometimes faster and sometimes the only way."""
    import torch

    require(case.has_channels and case.rank > 1 and case.shape[1] > 1)
    own, other = torch.contiguous_format, torch.channels_last if case.rank == 2 else torch.channels_last_3d
    if case.layout == "last":
        own, other = other, own
    function, tensors = _operation(case, threads, lambda tensor: tensor.contiguous(memory_format=other))

    def call() -> tuple[Any, ...]:
        result = function(*(tensor.contiguous(memory_format=other) for tensor in tensors))
        return tuple(part.contiguous(memory_format=own) for part in (result if case.op == "argmax" else [result]))

    return Job(call, _read)
