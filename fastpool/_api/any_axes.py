"""Pooling in NumPy's words: any axes of any array, with missing data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _core
from .._check._windows import ANY_AXES, any_axes_windows
from .._check.arguments import Padding, PerAxis, Shape, checked_shape, entry_count
from .._check.arrays import ALL, DISCRETE, FLOATS, Array, checked_type, native
from .._check.reductions import Reduction, extreme, quantile, result_dtype, rounding_of, with_missing
from .._run._call import Recipe, call
from .public import public
from .recipes import pooling

_ANY_ARRAY = ("array_like or dask array", "Of any shape. A Dask array gives a lazy result.")


def _reduction(name: str, input: Array, *options: Any) -> Reduction:
    is_float = checked_type(input, "input", DISCRETE if name == "mode" else ALL) in FLOATS
    own = native(input.dtype)
    if name in ("max", "min"):
        return extreme(_core.FP_MAX if name == "max" else _core.FP_MIN, input, *options)
    if name == "mode":
        return Reduction(_core.FP_MODE, own)
    if name == "sum":
        default = own if is_float else np.uint64 if own.kind == "u" else np.int64
        return Reduction(_core.FP_SUM, result_dtype(options[0], input, default))
    dtype, rounding = result_dtype(options[0], input, own if is_float else np.float64), rounding_of(options[1])
    if name == "mean":
        return Reduction(_core.FP_SUM, dtype, divide=_core.FP_BY_REAL_TAPS, rounding=rounding)
    return quantile(dtype, rounding, *options[2:])


def _describe(input: Array, name: str, nan_policy: Any, nodata: Any, min_count: Any, *options: Any) -> Recipe:
    checked_type(input, "input")
    r = with_missing(_reduction(name, input, *options), input, nan_policy, nodata, min_count)
    return pooling(input, r, ANY_AXES)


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
    options = "max", nan_policy, nodata, min_count, return_indices, index_dtype
    return call(_describe, (input,), options, (axes, kernel_size, stride, padding, dilation, ceil_mode), out, threads)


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
    options = "min", nan_policy, nodata, min_count, return_indices, index_dtype
    return call(_describe, (input,), options, (axes, kernel_size, stride, padding, dilation, ceil_mode), out, threads)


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
    options = "mean", nan_policy, nodata, min_count, dtype, rounding
    return call(_describe, (input,), options, (axes, kernel_size, stride, padding, dilation, ceil_mode), out, threads)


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
    options = "sum", nan_policy, nodata, min_count, dtype
    return call(_describe, (input,), options, (axes, kernel_size, stride, padding, dilation, ceil_mode), out, threads)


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
    options = "quantile", nan_policy, nodata, min_count, dtype, rounding, 0.5, "midpoint"
    return call(_describe, (input,), options, (axes, kernel_size, stride, padding, dilation, ceil_mode), out, threads)


@public(
    input=_ANY_ARRAY,
    q=("float", "The quantile, from 0 to 1."),
    method=(
        "{{'linear', 'lower', 'higher', 'nearest', 'midpoint'}}",
        "What lies between two taps, as in `numpy.quantile`.",
    ),
)
def quantile_pool(
    input: ArrayLike,
    q: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    method: str = "linear",
    axes: PerAxis | None = None,
    nan_policy: str = "propagate",
    nodata: float | None = None,
    min_count: int = 1,
    dtype: DTypeLike | None = None,
    rounding: str = "half_even",
    out: Array | None = None,
    threads: int | None = None,
) -> Any:
    """Take a quantile of each window's valid taps.

    {parameters}

    Returns
    -------
    ndarray
        By default float64 for integers and bool, else in the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.quantile_pool([1, 9, 3, 5], 0.25, 3, stride=1).tolist()
    [2.0, 4.0]
    """
    options = "quantile", nan_policy, nodata, min_count, dtype, rounding, q, method
    return call(_describe, (input,), options, (axes, kernel_size, stride, padding, dilation, ceil_mode), out, threads)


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
    options = "mode", nan_policy, nodata, min_count
    return call(_describe, (input,), options, (axes, kernel_size, stride, padding, dilation, ceil_mode), out, threads)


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
    checked = checked_shape(shape if entry_count(shape) >= 0 else [shape], "shape")
    window = axes, kernel_size, stride, padding, dilation, ceil_mode
    try:
        windows = any_axes_windows(held := tuple([min(length, 2**62) for length in checked]), *window)
    except ValueError as error:
        raise ValueError(str(error).replace(str(held), str(checked))) from None
    # An axis that is longer than any array's loses whole strides, each of which is one window.
    lost = {a: (checked[a] - w.length) // w.stride for a, w in windows.items()}
    if max(checked) > 2**62:
        windows = any_axes_windows(
            tuple(n - lost[a] * windows[a].stride if a in lost else 1 for a, n in enumerate(checked)), *window
        )
    return tuple([windows[a].count + lost[a] if a in windows else length for a, length in enumerate(checked)])
