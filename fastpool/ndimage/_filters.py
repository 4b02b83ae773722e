"""The filters: extremes, means and ranks."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from .._check.arguments import Integer, PerAxis, Real, integer, real_number, shown
from .._check.arrays import Array
from ._arrays import Output, checked_input, target_of
from ._docstrings import documented
from ._errors import ArgumentError
from ._statistics import maximum, mean, minimum, ranked
from ._windows import (
    Mode,
    Modes,
    Sizes,
    Window,
    box_window,
    extreme_window,
    line_window,
    refuse_several_modes,
    sorted_window,
)


@documented
def minimum_filter(
    input: ArrayLike,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Take the minimum of the window around each element.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.minimum_filter([3, 1, 4, 1, 5], 3).tolist()
    [1, 1, 1, 1, 1]
    """
    array = checked_input(input)
    window = extreme_window(array.ndim, size, footprint, None, axes, mode, origin)
    return minimum(array, window, cval, target_of(output, array))


@documented
def maximum_filter(
    input: ArrayLike,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Take the maximum of the window around each element.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.maximum_filter([3, 1, 4, 1, 5], 3).tolist()
    [3, 4, 4, 5, 5]
    """
    array = checked_input(input)
    window = extreme_window(array.ndim, size, footprint, None, axes, mode, origin)
    return maximum(array, window, cval, target_of(output, array))


@documented
def minimum_filter1d(
    input: ArrayLike,
    size: Real,
    axis: Integer = -1,
    output: Output = None,
    mode: Mode = "reflect",
    cval: Real = 0.0,
    origin: Integer = 0,
) -> Array:
    """Take the minimum of the window around each element, along one axis.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.minimum_filter1d([[3, 1, 4], [1, 5, 9]], 2).tolist()
    [[3, 1, 1], [1, 1, 5]]
    """
    array = checked_input(input)
    window = line_window(array.ndim, size, axis, mode, origin)
    return minimum(array, window, cval, target_of(output, array))


@documented
def maximum_filter1d(
    input: ArrayLike,
    size: Real,
    axis: Integer = -1,
    output: Output = None,
    mode: Mode = "reflect",
    cval: Real = 0.0,
    origin: Integer = 0,
) -> Array:
    """Take the maximum of the window around each element, along one axis.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.maximum_filter1d([[3, 1, 4], [1, 5, 9]], 2).tolist()
    [[3, 3, 4], [1, 5, 9]]
    """
    array = checked_input(input)
    window = line_window(array.ndim, size, axis, mode, origin)
    return maximum(array, window, cval, target_of(output, array))


@documented
def uniform_filter(
    input: ArrayLike,
    size: Sizes = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real | complex = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Take the mean of the box around each element. An integer one is exact, and then truncated.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.uniform_filter([3, 1, 4, 1, 5]).tolist()
    [2, 2, 2, 3, 3]
    """
    array = checked_input(input, takes_complex=True)
    window = box_window(array.ndim, size, axes, mode, origin)
    return mean(array, window, cval, target_of(output, array))


@documented
def uniform_filter1d(
    input: ArrayLike,
    size: Real,
    axis: Integer = -1,
    output: Output = None,
    mode: Mode = "reflect",
    cval: Real | complex = 0.0,
    origin: Integer = 0,
) -> Array:
    """Take the mean of the window around each element, along one axis.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.uniform_filter1d([3, 1, 4], 2, output=float).tolist()
    [3.0, 2.0, 2.5]
    """
    array = checked_input(input, takes_complex=True)
    window = line_window(array.ndim, size, axis, mode, origin)
    return mean(array, window, cval, target_of(output, array))


def _rank_filter(input: Array, place: int, window: Window, output: Any, mode: Any, cval: Any) -> Array:
    if 0 < place < window.taps - 1:
        refuse_several_modes(mode)
    return ranked(input, place, window, cval, target_of(output, input))


@documented
def median_filter(
    input: ArrayLike,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Take the median of the window around each element: for an even count of taps, the higher of the middle two.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.median_filter([3, 1, 4, 1, 5], 3).tolist()
    [3, 3, 1, 4, 5]
    """
    array = checked_input(input)
    window = sorted_window(array.ndim, size, footprint, axes, mode, origin)
    return _rank_filter(array, window.taps // 2, window, output, mode, cval)


@documented
def percentile_filter(
    input: ArrayLike,
    percentile: Real,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Take the tap of each window that has that share of the taps below it, rounded down.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.percentile_filter([3, 1, 4, 1, 5], 70, 3).tolist()
    [3, 4, 4, 5, 5]
    """
    array = checked_input(input)
    window = sorted_window(array.ndim, size, footprint, axes, mode, origin)
    share = real_number(percentile, "percentile")
    if not -100 <= share <= 100:
        raise ArgumentError(f"percentile must be from -100 to 100, got {shown(percentile)}")
    place = int(window.taps * (share + 100 if share < 0 else share) / 100)
    return _rank_filter(array, min(place, window.taps - 1), window, output, mode, cval)


@documented
def rank_filter(
    input: ArrayLike,
    rank: Integer,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Take the tap at one place among each window's sorted ones.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.rank_filter([3, 1, 4, 1, 5], -2, 3).tolist()
    [3, 3, 1, 4, 5]
    """
    array = checked_input(input)
    window = sorted_window(array.ndim, size, footprint, axes, mode, origin)
    place = integer(rank, "rank")
    if not -window.taps <= place < window.taps:
        raise ArgumentError(f"rank must be from {-window.taps} to {window.taps - 1} for this window, got {shown(rank)}")
    return _rank_filter(array, place % window.taps, window, output, mode, cval)
