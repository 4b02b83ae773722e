"""The recipes that several families share."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._check._windows import ADAPTIVE
from .._check.arguments import Shape, Windows
from .._check.arrays import INTEGERS, Array, checked_type, gradient_shape, is_dask, native, spatial_axes
from .._check.reductions import Reduction
from .._run._call import Recipe
from .._run.masks import pool_block


def pool_any(r: Reduction, input: Any, where: Any, windows: Windows, threads: int | None, out: Any) -> Any:
    """As `pool_block`, for Dask arrays too."""
    if not (is_dask(input) or is_dask(where)):
        return pool_block(r, input, where, windows, threads, out)
    if out is not None or r.index_dtype is not None:
        what, name = "return_indices" if out is None else "out=", "input" if is_dask(input) else "where"
        raise TypeError(f"{what} can't be lazy, so {name} must not be a Dask array; compute it first")
    from .._run.lazy import build_graph  # which imports Dask

    return build_graph(input, windows, r, threads, where)


def pooling(input: Array, r: Reduction, arguments: int, axes: range = range(0)) -> Recipe:
    """Sliding windows can be cut along any chunks, so they serve Dask arrays too."""
    return Recipe(r, [input.dtype], arguments, axes, indirect=None if arguments == ADAPTIVE else pool_any)


def to_indices(
    grad_output: Array, indices: Array, input: Array | Shape, arguments: int, rank: int, channels_last: Any
) -> Recipe:
    """A gradient that goes where the indices point."""
    axes = spatial_axes(gradient_shape(grad_output, input), "input", rank, channels_last)
    checked_type(indices, "indices", INTEGERS)
    add = Reduction(_core.FP_SCATTER_ADD, native(grad_output.dtype), backward=True)
    return Recipe(add, [grad_output.dtype, indices.dtype], arguments, axes)
