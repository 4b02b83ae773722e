"""The recipes that several families share."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._check._windows import ADAPTIVE
from .._check.arguments import Shape
from .._check.arrays import INTEGERS, Array, checked_type, gradient_shape, native, spatial_axes
from .._check.reductions import Reduction
from .._run._call import Recipe


def _lazily(*arguments: Any) -> Any:
    from .._run.lazy import build_graph  # which imports Dask

    return build_graph(*arguments)


def pooling(input: Array, r: Reduction, arguments: int, axes: range = range(0)) -> Recipe:
    """Sliding windows can be cut along any chunks, so they serve Dask arrays too."""
    return Recipe(r, [input.dtype], arguments, axes, lazily=None if arguments == ADAPTIVE else _lazily)


def to_indices(
    grad_output: Array, indices: Array, input: Array | Shape, arguments: int, rank: int, channels_last: Any
) -> Recipe:
    """A gradient that goes where the indices point."""
    axes = spatial_axes(gradient_shape(grad_output, input), "input", rank, channels_last)
    checked_type(indices, "indices", INTEGERS)
    add = Reduction(_core.FP_SCATTER_ADD, native(grad_output.dtype), backward=True)
    return Recipe(add, [grad_output.dtype, indices.dtype], arguments, axes)
