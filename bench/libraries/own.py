"""fastpool itself."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from bench.case import GRADIENT_OPS, LRN_ALPHA, Case
from bench.libraries.job import Job


def bound_call(package: ModuleType, case: Case, x: np.ndarray, grad_output: Callable[[], np.ndarray]) -> partial[Any]:
    """A case's call on that data, in fastpool or in the tests' reference, which has the same signatures."""
    window = case.kernel, case.stride, case.padding

    def bound(name: str, *arguments: Any, **keywords: Any) -> partial[Any]:
        return partial(getattr(package, name), *arguments, **keywords)

    if not case.has_channels:
        options: dict[str, Any] = {"nan_policy": "omit"} if case.op == "nanmean" else {}
        if case.op in ("mean", "nanmean", "median") and not case.is_float:
            options["dtype"] = x.dtype
        return bound(f"{case.op.removeprefix('nan')}_pool", x, *window, case.dilation, **options)
    if case.op == "response_norm":
        return bound("local_response_norm", x, case.kernel[0], LRN_ALPHA)

    name = f"{case.forward_op.removesuffix('2')}_pool{case.rank}d"
    settings: tuple[Any, ...] = (case.output_size,) if case.adaptive else window
    options = {"dilation": case.dilation} if case.dilated else {}
    if case.forward_op == "lp2":
        settings = (2, case.kernel, case.stride)
        options |= {"padding": case.padding} if any(case.padding) else {}
    forward = bound(name, x, *settings, **options)

    if case.op == "unpool":
        return bound(f"max_unpool{case.rank}d", *forward(return_indices=True), *window, case.spatial)
    if case.op in GRADIENT_OPS:
        if case.op.endswith("max_backward"):
            options["indices"] = forward(return_indices=True)[1]
        return bound(f"{name}_backward", grad_output(), x, *(() if case.adaptive else settings), **options)
    return partial(forward, return_indices=True) if case.op == "argmax" else forward


def fastpool(case: Case, threads: int) -> Job:
    import fastpool as package

    package.set_num_threads(threads)
    return Job(bound_call(package, case, case.input(), case.grad_output))
