"""Pooling in NumPy's words: any axes of any array, with missing data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arguments import Padding, PerAxis, choice, entry_count, integer, is_sequence, shown
from ._arrays import INTEGERS, Array, Layout, Shape, checked_shape, checked_type, native
from ._calls import Recipe, call
from ._codes import ROUNDINGS, Divide, Family, Type
from ._plan import pooling
from ._public import public
from ._reduction import Reduction, extreme, result_dtype, with_missing
from ._windows import Windows, pooled_shape, regular_windows

_ANY_ARRAY = ("array_like or dask array", "Of any shape. A Dask array gives a lazy result.")


def _pooled_axes(shape: Shape, axes: Any, kernel_size: Any) -> Sequence[int]:
    rank = len(shape)
    if rank == 0:
        raise ValueError("input must have at least one axis, got shape ()")
    if axes is not None:
        if is_sequence(axes) and not 1 <= entry_count(axes) <= rank:
            raise ValueError(f"axes must name from 1 to {rank} axes, got {shown(axes)}")
        chosen = [integer(a, "each of axes", -rank, rank - 1) % rank for a in (axes if is_sequence(axes) else [axes])]
        if len(set(chosen)) < len(chosen):
            raise ValueError(f"axes must not repeat an axis, got {shown(axes)}")
        return chosen
    if is_sequence(kernel_size):
        if not 1 <= entry_count(kernel_size) <= rank:
            raise ValueError(f"kernel_size must have from 1 to {rank} entries, got {shown(kernel_size)}")
        return range(rank - len(kernel_size), rank)
    if rank > 2:
        k = shown(integer(kernel_size, "kernel_size"))
        raise ValueError(
            f"kernel_size={k} doesn't say which axes of shape {shape} to pool: write kernel_size=({k}, {k}) "
            f"for the last two, or name them, as in kernel_size={k}, axes=(0, 1)"
        )
    return range(rank)


def _windows(shape: Shape, axes: Any, kernel_size: Any, *window: Any) -> Windows:
    return regular_windows(shape, _pooled_axes(shape, axes, kernel_size), kernel_size, *window)


def _reduction(name: str, input: Layout, windows: Windows, *options: Any) -> Reduction:
    data = checked_type(input, "input", INTEGERS | {Type.BOOL} if name == "mode" else frozenset(Type))
    own = native(input.dtype)
    if name in ("max", "min"):
        return extreme(Family[name.upper()], input, windows, *options)
    if name == "mode":
        return Reduction(Family.MODE, own)
    if name == "sum":
        default = own if data.is_float else np.uint64 if own.kind == "u" else np.int64
        return Reduction(Family.SUM, result_dtype(options[0], input, default))
    dtype = result_dtype(options[0], input, own if data.is_float else np.float64)
    family, divide = (Family.SUM, Divide.REAL_TAPS) if name == "mean" else (Family.MEDIAN, Divide.CONSTANT)
    return Reduction(family, dtype, divide=divide, rounding=choice(options[1], "rounding", ROUNDINGS))


def _describe(input: Layout, name: str, window: tuple[Any, ...], missing: tuple[Any, ...], *options: Any) -> Recipe:
    checked_type(input, "input")
    windows = _windows(input.shape, *window)
    return pooling(input, windows, with_missing(_reduction(name, input, windows, *options), input, *missing), lazy=True)


@public(input=_ANY_ARRAY)
def max_pool(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    axes: PerAxis | None = None,
    nan_policy: str = "propagate",
    nodata: float | None = None,
    min_count: int = 1,
    return_indices: bool = False,
    index_dtype: DTypeLike = np.int64,
    out: Array | tuple[Array, Array] | None = None,
    threads: int | None = None,
) -> Any:
    """Take the maximum of each window.

    {parameters}

    Returns
    -------
    ndarray, or a pair with the indices
        In the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.max_pool([-1, -2, -3], 2, ceil_mode=True).tolist()
    [-1, -3]
    """
    window = axes, kernel_size, stride, padding, dilation, ceil_mode
    return call(
        _describe, (input,), ("max", window, (nan_policy, nodata, min_count), return_indices, index_dtype), out, threads
    )


@public(input=_ANY_ARRAY)
def min_pool(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    axes: PerAxis | None = None,
    nan_policy: str = "propagate",
    nodata: float | None = None,
    min_count: int = 1,
    return_indices: bool = False,
    index_dtype: DTypeLike = np.int64,
    out: Array | tuple[Array, Array] | None = None,
    threads: int | None = None,
) -> Any:
    """Take the minimum of each window.

    {parameters}

    Returns
    -------
    ndarray, or a pair with the indices
        In the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.min_pool([4, np.nan, 7, 6], 2, nan_policy="omit").tolist()
    [4.0, 6.0]
    """
    window = axes, kernel_size, stride, padding, dilation, ceil_mode
    return call(
        _describe, (input,), ("min", window, (nan_policy, nodata, min_count), return_indices, index_dtype), out, threads
    )


@public(input=_ANY_ARRAY)
def mean_pool(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    axes: PerAxis | None = None,
    nan_policy: str = "propagate",
    nodata: float | None = None,
    min_count: int = 1,
    dtype: DTypeLike | None = None,
    rounding: str = "half_even",
    out: Array | None = None,
    threads: int | None = None,
) -> Any:
    """Take the mean of each window's valid taps. Padding never counts.

    {parameters}

    Returns
    -------
    ndarray
        By default float64 for integers and bool, else in the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.mean_pool(np.array([0, 0, 4, 8], np.uint8), 4, nodata=0).tolist()
    [6.0]
    """
    window = axes, kernel_size, stride, padding, dilation, ceil_mode
    return call(_describe, (input,), ("mean", window, (nan_policy, nodata, min_count), dtype, rounding), out, threads)


@public(input=_ANY_ARRAY)
def sum_pool(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    axes: PerAxis | None = None,
    nan_policy: str = "propagate",
    nodata: float | None = None,
    min_count: int = 1,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    threads: int | None = None,
) -> Any:
    """Take the sum of each window. An integer sum is exact, or an `OverflowError`.

    {parameters}

    Returns
    -------
    ndarray
        By default in 64-bit integers for integers and bool, else in the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.sum_pool(np.array([200, 200], np.uint8), 2).tolist()
    [400]
    """
    window = axes, kernel_size, stride, padding, dilation, ceil_mode
    return call(_describe, (input,), ("sum", window, (nan_policy, nodata, min_count), dtype), out, threads)


@public(input=_ANY_ARRAY)
def median_pool(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    axes: PerAxis | None = None,
    nan_policy: str = "propagate",
    nodata: float | None = None,
    min_count: int = 1,
    dtype: DTypeLike | None = None,
    rounding: str = "half_even",
    out: Array | None = None,
    threads: int | None = None,
) -> Any:
    """Take the median of each window: for an even count, the mean of the middle two.

    {parameters}

    Returns
    -------
    ndarray
        By default float64 for integers and bool, else in the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.median_pool([1, 9, 2, 4], 3, stride=1).tolist()
    [2.0, 4.0]
    """
    window = axes, kernel_size, stride, padding, dilation, ceil_mode
    return call(_describe, (input,), ("median", window, (nan_policy, nodata, min_count), dtype, rounding), out, threads)


@public(input=_ANY_ARRAY)
def mode_pool(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    axes: PerAxis | None = None,
    nan_policy: str = "propagate",
    nodata: float | None = None,
    min_count: int = 1,
    out: Array | None = None,
    threads: int | None = None,
) -> Any:
    """Take the most frequent value of each window of integers. Ties go to the smallest.

    {parameters}

    Returns
    -------
    ndarray
        In the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.mode_pool([[7, 7, 1, 2], [3, 7, 2, 1]], 2).tolist()
    [[7, 1]]
    """
    window = axes, kernel_size, stride, padding, dilation, ceil_mode
    return call(_describe, (input,), ("mode", window, (nan_policy, nodata, min_count)), out, threads)


@public(shape=("sequence of int", "The input's shape."))
def output_shape(
    shape: Sequence[int],
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    axes: PerAxis | None = None,
) -> Shape:
    """Compute the shape that `max_pool` and its siblings would give, with the same checks.

    {parameters}

    Returns
    -------
    tuple of int

    Examples
    --------
    >>> import fastpool
    >>> fastpool.output_shape((1080, 1921, 3), 2, ceil_mode=True, axes=(0, 1))
    (540, 961, 3)
    """
    checked = checked_shape(shape if is_sequence(shape) else [shape], "shape")
    return pooled_shape(checked, _windows(checked, axes, kernel_size, stride, padding, dilation, ceil_mode))
