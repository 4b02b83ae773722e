"""From SciPy's arguments for a window to fastpool's."""

from __future__ import annotations

import math
import numbers
import warnings
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .._check.arguments import Real, integer, real_number, shown
from .._check.arrays import Array, as_array, checked_type
from ._errors import ArgumentError

Mode: TypeAlias = Literal[
    "reflect", "constant", "nearest", "mirror", "wrap", "grid-mirror", "grid-constant", "grid-wrap"
]
Modes: TypeAlias = Mode | Sequence[Mode]
Sizes: TypeAlias = Real | Sequence[Real] | Array

_PADDING_MODES = {
    "reflect": "symmetric",
    "constant": "constant",
    "nearest": "edge",
    "mirror": "reflect",
    "wrap": "wrap",
    "grid-mirror": "symmetric",
    "grid-constant": "constant",
    "grid-wrap": "wrap",
}


class Window(NamedTuple):
    """What lies around each element. Each tuple has an entry for each filtered axis."""

    axes: tuple[int, ...]
    sizes: tuple[int, ...]
    before: tuple[int, ...]  # the cells in front of the element
    modes: tuple[str, ...]  # by fastpool's names
    footprint: Array | None = None
    height: float = 0  # of a flat structure: an erosion subtracts it, and a dilation adds it

    @property
    def taps(self) -> int:
        return math.prod(self.sizes) if self.footprint is None else int(np.count_nonzero(self.footprint))

    @property
    def after(self) -> tuple[int, ...]:
        return tuple([size - 1 - before for size, before in zip(self.sizes, self.before, strict=True)])

    def mirrored(self) -> Window:
        """Turned round about its element, as a dilation needs it."""
        return self._replace(before=self.after, footprint=None if self.footprint is None else np.flip(self.footprint))

    def keywords(self) -> dict[str, Any]:
        """For `fastpool.pool`."""
        return {
            "kernel_size": self.sizes,
            "stride": 1,
            "padding": tuple(zip(self.before, self.after, strict=True)),
            "footprint": self.footprint,
            "axes": self.axes,
            "padding_mode": self.modes,
        }


def _is_sequence(value: Any) -> bool:
    return not isinstance(value, str) and np.iterable(value)


def _per_axis(value: Any, name: str, count: int) -> tuple[Any, ...]:
    if not _is_sequence(value):
        return (value,) * count
    entries = tuple(value)
    if len(entries) != count:
        raise ArgumentError(f"{name} must have an entry for each of the {count} filtered axes, got {shown(value)}")
    return entries


def _checked_axis(axis: Any, name: str, rank: int) -> int:
    number = integer(axis, name)
    if not -rank <= number < rank:
        raise ArgumentError(f"{name} is out of range: input has {rank} axes, got {shown(number)}")
    return number % rank


def _checked_axes(axes: Any, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(rank))
    chosen = tuple([_checked_axis(axis, "one of axes", rank) for axis in (axes if _is_sequence(axes) else [axes])])
    if len(set(chosen)) < len(chosen):
        raise ArgumentError(f"axes must be unique, got {shown(axes)}")
    return chosen


def _checked_size(size: Any, least: int) -> int:
    """A fraction is dropped, as in SciPy."""
    number = int(size) if isinstance(size, numbers.Integral) else real_number(_scalar(size), "size")
    if not least <= number < 2**48:
        raise ArgumentError(f"size must be from {least} to below 2**48, got {shown(size)}")
    return int(number)


def _scalar(value: Any) -> Any:
    return value[()] if type(value) is np.ndarray else value


def _padding_modes(mode: Any, count: int) -> tuple[str, ...]:
    names = _per_axis(mode, "mode", count)
    for name in names:
        if not isinstance(name, str) or name not in _PADDING_MODES:
            raise ArgumentError(f"mode must be one of {', '.join(map(repr, _PADDING_MODES))}, got {shown(name)}")
    return tuple([_PADDING_MODES[name] for name in names])


def _cells_before(size: int, origin: Any) -> int:
    before = size // 2 + integer(origin, "origin")
    if not 0 <= before < size:
        raise ArgumentError(
            f"invalid origin {shown(origin)}: for a window of length {size} it must be from {-(size // 2)} to "
            f"{(size - 1) // 2}"
        )
    return before


def _with_axes(value: Any, name: str, count: int) -> Array:
    array = as_array(value, name)
    checked_type(array, name)
    if array.ndim != count:
        raise ArgumentError(f"{name} must have an axis for each of the {count} filtered ones, got shape {array.shape}")
    return array


def _checked_footprint(footprint: Any, count: int) -> Array:
    cells = _with_axes(footprint, "footprint", count) != 0
    if not cells.any():
        raise ArgumentError(f"footprint must have a cell that isn't 0, but has none in its shape {cells.shape}")
    return cells


def _flat_shape(structure: Any, footprint: Any, count: int) -> tuple[Array, float]:
    """The taps of a structure, and the one height that they must have."""
    heights = _with_axes(structure, "structure", count)
    cells = _checked_footprint(np.ones(heights.shape, bool) if footprint is None else footprint, count)
    if cells.shape != heights.shape:
        raise ArgumentError(f"structure must have the shape of footprint, {cells.shape}, got {heights.shape}")
    levels = np.unique(heights[cells].astype(np.float64))
    if levels.size > 1 or not np.isfinite(levels[0]):
        raise ArgumentError(
            "structure must have one finite value at all taps, since only flat shapes are served. Its values are "
            "heights, which are added to the input: for a shape alone, pass it as footprint="
        )
    return cells, float(levels[0])


def _refuse_missing_shape(size: Any, footprint: Any) -> None:
    if size is None and footprint is None:
        raise ArgumentError("size or footprint must be given")
    if size is not None and footprint is not None:
        warnings.warn("ignoring size because footprint is set", UserWarning, stacklevel=4)


def refuse_several_modes(mode: Any) -> None:
    """For what SciPy can't filter one axis at a time."""
    if _is_sequence(mode):
        raise ArgumentError(
            f"a sequence of modes is only for means, minima and maxima over boxes, got mode={shown(mode)}; "
            "fastpool.pool takes a padding_mode for each axis"
        )


def line_window(rank: int, size: Any, axis: Any, mode: Any, origin: Any) -> Window:
    """Of a filter along one axis of an input with so many."""
    axes = (_checked_axis(axis, "axis", rank),)
    length = _checked_size(size, 1)
    return Window(axes, (length,), (_cells_before(length, origin),), _padding_modes([mode], 1))


def box_window(rank: int, size: Any, axes: Any, mode: Any, origin: Any) -> Window:
    """Of a filter that SciPy takes one axis at a time. It skips those of size 0 or 1, whatever their origin."""
    chosen = _checked_axes(axes, rank)
    sizes = tuple([max(_checked_size(one, 0), 1) for one in _per_axis(size, "size", len(chosen))])
    origins = _per_axis(origin, "origin", len(chosen))
    before = [0 if length == 1 else _cells_before(length, one) for length, one in zip(sizes, origins, strict=True)]
    return Window(chosen, sizes, tuple(before), _padding_modes(mode, len(chosen)))


def _whole_window(
    rank: int, axes: tuple[int, ...], sizes: tuple[int, ...], cells: Array | None, mode: Any, origin: Any
) -> Window:
    """Of a filter that SciPy takes over all axes at once.

    Its shape then lies along the axes in ascending order, in whichever order they are named. So do its origins, but
    only if all axes are named.
    """
    ascending = tuple(sorted(axes))
    origins = dict(zip(ascending if len(axes) == rank else axes, _per_axis(origin, "origin", len(axes)), strict=True))
    before = [_cells_before(size, origins[axis]) for axis, size in zip(ascending, sizes, strict=True)]
    modes = dict(zip(axes, _padding_modes(mode, len(axes)), strict=True))
    return Window(ascending, sizes, tuple(before), tuple([modes[axis] for axis in ascending]), cells)


def extreme_window(rank: int, size: Any, footprint: Any, structure: Any, axes: Any, mode: Any, origin: Any) -> Window:
    """Of a minimum or a maximum."""
    chosen = _checked_axes(axes, rank)
    height = 0.0
    if structure is not None:
        cells, height = _flat_shape(structure, footprint, len(chosen))
    else:
        _refuse_missing_shape(size, footprint)
        if footprint is None:
            return box_window(rank, size, chosen, mode, origin)
        cells = _checked_footprint(footprint, len(chosen))
        if cells.all():
            return box_window(rank, cells.shape, chosen, mode, origin)
    refuse_several_modes(mode)
    return _whole_window(rank, chosen, cells.shape, cells, mode, origin)._replace(height=height)


def sorted_window(rank: int, size: Any, footprint: Any, axes: Any, mode: Any, origin: Any) -> Window:
    """Of a filter that sorts its taps."""
    chosen = _checked_axes(axes, rank)
    _refuse_missing_shape(size, footprint)
    if footprint is None:
        sizes = tuple([_checked_size(one, 1) for one in _per_axis(size, "size", len(chosen))])
        return _whole_window(rank, chosen, sizes, None, mode, origin)
    cells = _checked_footprint(footprint, len(chosen))
    return _whole_window(rank, chosen, cells.shape, cells, mode, origin)
