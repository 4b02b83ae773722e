"""Calls on groups, whose results have one axis for all those of their ids."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._check.arguments import Shape, Windows
from .._check.outputs import Output
from ._call import call_given
from ._operation import Operation


def call_grouped(
    operation: Operation, inputs: dict[str, Any], windows: Windows, out: tuple[Any, ...] | None, threads: Any
) -> tuple[Any, ...]:
    """As `call_given`. The engine keeps the axes of ids behind the first, with length 1."""
    if len(windows) == 1:
        return call_given(operation, inputs, windows, out, threads)
    first, *joined = windows
    lengths = inputs["data"].shape
    shape = (*lengths[:first], windows[first].count, *lengths[joined[-1] + 1 :])
    given = out or ()
    axes = tuple([axis - len(lengths) for axis in joined])  # from the end, since quantiles may have an axis in front
    views = tuple([_expanded(one, output, shape, axes) for one, output in zip(given, operation.outputs, strict=False)])
    results = call_given(operation, inputs, windows, views or None, threads)
    return given + tuple([one.squeeze(axes) for one in results[len(given) :]])


def _expanded(out: Any, output: Output, shape: Shape, axes: tuple[int, ...]) -> Any:
    """What is no plain array is left for the call to refuse."""
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        return out
    if output.layers is not None:
        shape = output.layers, *shape
    if out.shape != shape:
        raise ValueError(f"out must have the result's shape {shape}, got {out.shape}")
    return np.expand_dims(np.asarray(out), axes)
