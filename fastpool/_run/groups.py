"""Calls on groups, whose results have one axis for all those of their ids."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._check.arguments import Shape, Windows
from ._call import Recipe, call_given


def call_grouped(recipe: Recipe, inputs: tuple[Any, ...], windows: Windows, out: Any, threads: Any) -> Any:
    """As `call_given`. The engine keeps the axes of ids behind the first, with length 1."""
    first, *joined = windows
    if not joined:
        return call_given(recipe, inputs, windows, out, threads)
    if out is None:
        kept = call_given(recipe, inputs, windows, None, threads)
        return tuple(one.squeeze(tuple(joined)) for one in kept) if type(kept) is tuple else kept.squeeze(tuple(joined))
    shape = (*inputs[0].shape[:first], windows[first].count, *inputs[0].shape[joined[-1] + 1 :])
    paired = isinstance(out, tuple | list)
    views = [_expanded(one, shape, joined) for one in out] if paired else _expanded(out, shape, joined)
    call_given(recipe, inputs, windows, views, threads)
    return tuple(out) if paired else out


def _expanded(out: Any, shape: Shape, axes: list[int]) -> Any:
    """What is no plain array is left for the call to refuse."""
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        return out
    if out.shape != shape:
        raise ValueError(f"out must have the result's shape {shape}, got {out.shape}")
    return np.expand_dims(np.asarray(out), axes)
