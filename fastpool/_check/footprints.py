"""The `footprint` argument: which cells of a box are a window's taps."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._windows import pooled_axes
from .arguments import NOT_GIVEN, Shape, entry_count, integer, shown
from .arrays import Array, as_array, checked_type


def checked_footprint(footprint: Any) -> Array:
    """Its cells as bools, in a copy that no other thread can change."""
    array = as_array(footprint, "footprint")
    if not array.ndim:
        raise ValueError(
            f"footprint must be an array with an axis for each pooled one, got {shown(footprint)}; for a box give "
            "kernel_size, and for a round window fastpool.disk(radius)"
        )
    try:
        cells = array.copy() if array.dtype.kind == "b" else _nonzero_cells(array)
    except MemoryError:
        raise MemoryError(f"a footprint of shape {array.shape} is too large to allocate") from None
    if not np.count_nonzero(cells):
        raise ValueError(f"footprint must have a true cell, but has none in its shape {cells.shape}")
    return cells


def _nonzero_cells(array: Array) -> Array:
    checked_type(array, "footprint")
    cells = np.ascontiguousarray(array != 0)
    marks = array[cells]
    if not np.isfinite(marks).all():
        raise ValueError(
            "footprint must hold bools, or zeros and one other number, but has NaN or an infinity; compare it, as in "
            "footprint == 1"
        )
    others = marks[marks != marks[:1]]
    if others.size:
        raise ValueError(
            f"footprint must hold bools, or zeros and one other number, but has {marks[0]} and {others[0]}. Its cells "
            "have no weights: for its shape alone, write footprint != 0"
        )
    return cells


def bounding_window(window: tuple[Any, ...], cells: Array | None) -> tuple[Any, ...]:
    """The window arguments of an any-axes call, with a footprint's box as the kernel, and 1 as the default stride.

    It is also for a call that has no `kernel_size`, and so must have a footprint.
    """
    if cells is None:
        raise TypeError("kernel_size or footprint must be given; kernel_size=None makes one window of a whole axis")
    axes, kernel_size, stride, *others = window
    if kernel_size is not NOT_GIVEN and kernel_size is not None:
        _refuse_other_size(kernel_size, cells.shape)
    named = entry_count(axes)
    if axes is not None and cells.ndim != (1 if named < 0 else named):
        raise ValueError(f"footprint must have an axis for each of axes={shown(axes)}, got shape {cells.shape}")
    if stride is None or entry_count(stride) == 0:
        stride = 1
    return axes, cells.shape, stride, *others, "a footprint of length"


def _refuse_other_size(kernel_size: Any, box: Shape) -> None:
    entries = [kernel_size] if entry_count(kernel_size) < 0 else kernel_size[: len(box) + 1]
    sizes = tuple([None if entry is None else integer(entry, "kernel_size") for entry in entries])
    if sizes != box and sizes * len(box) != box:
        raise ValueError(f"kernel_size must be left out, or be the shape of footprint, {box}, got {shown(kernel_size)}")


def placed_footprint(cells: Array, axes: Any, shape: Shape) -> Array | None:
    """As the engine takes it: in C order, with the axes of an input of that shape. None if it fills its box."""
    kept = len(shape) - cells.ndim
    if kept < 0:
        raise ValueError(f"footprint must have no more axes than input of shape {shape}, got shape {cells.shape}")
    if np.count_nonzero(cells) == cells.size:
        return None
    if axes is None:
        return cells.reshape((1,) * kept + cells.shape)
    pooled = pooled_axes(shape, axes)
    lengths = [cells.shape[pooled.index(axis)] if axis in pooled else 1 for axis in range(len(shape))]
    in_order = cells.transpose([pooled.index(axis) for axis in sorted(pooled)])
    return np.ascontiguousarray(in_order).reshape(lengths)
