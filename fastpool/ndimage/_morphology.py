"""Grey morphology with flat shapes. An erosion is a minimum, and a dilation the maximum of the mirrored window."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._check.arguments import PerAxis, Real, real_number
from .._check.arrays import Array, native
from ._arrays import Output, Target, checked_input, target_of
from ._borders import border_value, is_held, working_type
from ._docstrings import documented
from ._statistics import maximum, minimum
from ._windows import Modes, Sizes, Window, extreme_window


def _interim(input: Array, window: Window, cval: Any, target: Target) -> Target:
    """For a result that is still to be added or subtracted."""
    return Target(working_type(input.dtype, border_value(cval, window, target.dtype), target.dtype))


def _refuse_overflow(values: Array, height: float, dtype: np.dtype[Any]) -> None:
    for end in (values.min().item(), values.max().item()) if values.size else ():
        if not math.isfinite(end + height) or not is_held(int(Fraction(end) + Fraction(height)), dtype):
            raise OverflowError(
                f"with the height in structure, a result doesn't fit {dtype}; pass a wider type as output=, or for a "
                "shape without a height footprint="
            )


def _raised(values: Array, height: float, dtype: np.dtype[Any]) -> Array:
    """For a result of that type. Integers stay exact."""
    if dtype.kind in "biu":
        _refuse_overflow(values, height, dtype)
    if dtype.kind not in "biu" or values.dtype.kind not in "biu" or not height.is_integer():
        return np.asarray(np.add(values, height, dtype=np.float64))
    # A sum that wraps round in 64 bits is right in any type that it fits.
    return np.asarray(np.add(values, np.uint64(int(height) % 2**64), dtype=np.uint64, casting="unsafe"))


def _extreme(
    take: Callable[..., Array], input: Array, window: Window, height: float, cval: Any, target: Target
) -> Array:
    if not height:
        return take(input, window, cval, target)
    values = take(input, window, cval, _interim(input, window, cval, target))
    return target.filled(_raised(values, height, target.dtype))


def _opened(input: Array, window: Window, cval: Any, target: Target) -> Array:
    """The two steps' heights cancel, but for the second one's border."""
    eroded = minimum(input, window, cval, Target(native(input.dtype)))
    return maximum(eroded, window.mirrored(), _moved(cval, window.height), target)


def _closed(input: Array, window: Window, cval: Any, target: Target) -> Array:
    dilated = maximum(input, window.mirrored(), cval, Target(native(input.dtype)))
    return minimum(dilated, window, _moved(cval, -window.height), target)


def _moved(cval: Any, height: float) -> Any:
    return real_number(cval, "cval") + height if height else cval


def _difference(first: Array, second: Array, dtype: np.dtype[Any], scratch: Array) -> Array:
    """For a result of that type. One of integers is exact if it fits, whether or not it fits their own type."""
    common = np.promote_types(first.dtype, second.dtype)
    if dtype == common == scratch.dtype and dtype.kind != "b":
        return np.subtract(first, second, out=scratch)
    if common.kind not in "biu":
        return np.asarray(np.subtract(first, second, dtype=np.float64))
    if dtype.kind == "b":
        return np.asarray(first != second)
    if dtype.kind in "iu":
        return np.asarray(np.subtract(first, second, dtype=native(dtype), casting="unsafe"))
    distance = np.subtract(np.maximum(first, second), np.minimum(first, second), dtype=np.uint64, casting="unsafe")
    return np.asarray(distance * np.where(first < second, -1.0, 1.0))


@documented
def grey_erosion(
    input: ArrayLike,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Shrink what is bright: the minimum of the window around each element.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.grey_erosion([0, 5, 0, 7, 7, 2], 2).tolist()
    [0, 0, 0, 0, 7, 2]
    """
    array = checked_input(input)
    window = extreme_window(array.ndim, size, footprint, structure, axes, mode, origin)
    return _extreme(minimum, array, window, -window.height, cval, target_of(output, array))


@documented
def grey_dilation(
    input: ArrayLike,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Grow what is bright: the maximum of the mirrored window around each element.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.grey_dilation([0, 5, 0, 7, 7, 2], 2).tolist()
    [5, 5, 7, 7, 7, 2]
    """
    array = checked_input(input)
    window = extreme_window(array.ndim, size, footprint, structure, axes, mode, origin)
    return _extreme(maximum, array, window.mirrored(), window.height, cval, target_of(output, array))


@documented
def grey_opening(
    input: ArrayLike,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Remove the peaks that the window doesn't fit into: an erosion, and then a dilation.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.grey_opening([0, 5, 0, 7, 7, 2], 2).tolist()
    [0, 0, 0, 7, 7, 2]
    """
    array = checked_input(input)
    window = extreme_window(array.ndim, size, footprint, structure, axes, mode, origin)
    return _opened(array, window, cval, target_of(output, array))


@documented
def grey_closing(
    input: ArrayLike,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Fill the pits that the window doesn't fit into: a dilation, and then an erosion.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.grey_closing([0, 5, 0, 7, 7, 2], 2).tolist()
    [5, 5, 5, 7, 7, 2]
    """
    array = checked_input(input)
    window = extreme_window(array.ndim, size, footprint, structure, axes, mode, origin)
    return _closed(array, window, cval, target_of(output, array))


@documented
def white_tophat(
    input: ArrayLike,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Keep the peaks that the window doesn't fit into: the input less its opening.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.white_tophat([0, 5, 0, 7, 7, 2], 2).tolist()
    [0, 5, 0, 0, 0, 0]
    """
    array = checked_input(input)
    window = extreme_window(array.ndim, size, footprint, structure, axes, mode, origin)
    target = target_of(output, array)
    opened = _opened(array, window, cval, _interim(array, window, _moved(cval, window.height), target))
    return target.filled(_difference(array, opened, target.dtype, scratch=opened))


@documented
def black_tophat(
    input: ArrayLike,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: PerAxis = 0,
    *,
    axes: PerAxis | None = None,
) -> Array:
    """Keep the pits that the window doesn't fit into: the input's closing less the input.

    {parameters}

    Returns
    -------
    ndarray

    Examples
    --------
    >>> from fastpool import ndimage
    >>> ndimage.black_tophat([0, 5, 0, 7, 7, 2], 2).tolist()
    [5, 0, 5, 0, 0, 0]
    """
    array = checked_input(input)
    window = extreme_window(array.ndim, size, footprint, structure, axes, mode, origin)
    target = target_of(output, array)
    closed = _closed(array, window, cval, _interim(array, window, _moved(cval, -window.height), target))
    return target.filled(_difference(closed, array, target.dtype, scratch=closed))
