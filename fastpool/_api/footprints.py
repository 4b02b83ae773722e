"""Round footprints: disks, rings, ellipses and their like in three axes."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._check.arguments import Real, entry_count, real_number, shown
from .._check.arrays import Array
from .public import public

_RIM = 1 + 4 * sys.float_info.epsilon  # keeps the cells that lie on an ellipse, however their quotients round
_PARAMETERS = {
    "radius": ("float or a sequence of them", "The largest distance of a tap from the centre, or one for each axis."),
    "inner": ("float", "The least distance of a tap from the centre. It needs a single radius."),
}


def _checked_distance(value: Any, name: str) -> float:
    distance = real_number(value, name)
    if not 0 <= distance < math.inf:
        raise ValueError(f"{name} must be a finite number from 0 on, got {shown(value)}")
    return distance


def _empty_box(radii: list[float]) -> Array:
    try:
        return np.empty([2 * math.floor(radius) + 1 for radius in radii], bool)
    except (MemoryError, ValueError):
        raise MemoryError(f"a footprint of radius {max(radii):g} is too large to allocate") from None


def _mark_within(cells: Array, limit: float, units: Sequence[float]) -> Array:
    """Sets the cells whose squared distance from the centre, in each axis's unit, is at most the limit."""
    squares = [((np.arange(side) - side // 2) / unit) ** 2 for side, unit in zip(cells.shape, units, strict=True)]
    *outer, last = np.ix_(*squares)
    return np.less_equal(sum(outer), limit - last, out=cells)


def _largest_square(distance: float) -> int:
    """The largest integer whose root is at most the distance. Squaring ``sqrt(13)`` would give less than 13."""
    square = math.floor(distance * distance) + 1
    while math.sqrt(square) > distance:
        square -= 1
    return square


def _shell(rank: int, radius: float, inner: float) -> Array:
    if inner > radius:
        raise ValueError(f"inner must be at most radius, {radius:g}, got {inner:g}")
    units = [1] * rank
    cells = _mark_within(_empty_box([radius] * rank), _largest_square(radius), units)
    if inner:
        hole = _mark_within(np.empty_like(cells), _largest_square(math.nextafter(inner, 0)), units)
        cells[hole] = False
    return cells


def _round_footprint(rank: int, radius: Any, inner: Any) -> Array:
    least = _checked_distance(inner, "inner")
    if entry_count(radius) < 0:
        return _shell(rank, _checked_distance(radius, "radius"), least)
    if len(radius) != rank:
        raise ValueError(f"radius must be a number, or have one for each of {rank} axes, got {shown(radius)}")
    if least:
        raise ValueError(
            f"inner needs a single radius, got {shown(radius)}; for a hole, clear the cells of a smaller one"
        )
    radii = [_checked_distance(one, "each of radius") for one in radius]
    return _mark_within(_empty_box(radii), _RIM, [one or 1 for one in radii])


@public(**_PARAMETERS)
def disk(radius: Real | Sequence[Real] | Array, *, inner: Real = 0) -> Array:
    """Make a footprint of two axes: a disk, a ring or an ellipse.

    {parameters}

    Returns
    -------
    ndarray of bool
        True where ``inner <= distance <= radius``, with ``2 * floor(radius) + 1`` cells a side.

    Examples
    --------
    >>> import fastpool
    >>> fastpool.disk(1).astype(int).tolist()
    [[0, 1, 0], [1, 1, 1], [0, 1, 0]]
    >>> fastpool.disk(1.5, inner=1).astype(int).tolist()
    [[1, 1, 1], [1, 0, 1], [1, 1, 1]]
    """
    return _round_footprint(2, radius, inner)


@public(**_PARAMETERS)
def ball(radius: Real | Sequence[Real] | Array, *, inner: Real = 0) -> Array:
    """Make a footprint of three axes: a ball, a shell or an ellipsoid.

    {parameters}

    Returns
    -------
    ndarray of bool
        True where ``inner <= distance <= radius``, with ``2 * floor(radius) + 1`` cells a side.

    Examples
    --------
    >>> import fastpool
    >>> int(fastpool.ball(1).sum())
    7
    >>> fastpool.ball((1, 2.5, 2.5)).shape
    (3, 5, 5)
    """
    return _round_footprint(3, radius, inner)
