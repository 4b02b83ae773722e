"""Pooling in NumPy's words: any axes of any array, with borders and missing data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Never

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._check._windows import any_axes_windows
from .._check.arguments import (
    NOT_GIVEN,
    Flag,
    Integer,
    Interpolation,
    KernelSize,
    NanPolicy,
    Padding,
    PaddingMode,
    PerAxis,
    Real,
    Rounding,
    Shape,
    checked_shape,
    entry_count,
    frozen,
)
from .._check.arrays import Array
from .._check.footprints import bounding_window, checked_footprint, placed_footprint
from .._check.statistics import extreme_outputs, output_of
from .._run._call import call_masked
from .._run._operation import Operation
from .operations import any_axes_operation
from .public import public

_WINDOW_PARAMETERS = {
    "kernel_size": (
        "int, None or a sequence of them",
        "The taps of a window along each pooled axis; None is all of it. With a `footprint` it may be left out.",
    ),
    "stride": (
        "int or sequence of int, optional",
        "The distance between windows. By default `kernel_size`, or 1 with a `footprint`.",
    ),
}
ANY_AXES_PARAMETERS = {
    "input": ("array_like or dask array", "Of any shape. A masked array gives a masked result, and a Dask one a lazy."),
    **_WINDOW_PARAMETERS,
}
_FLOAT_RESULT = {
    "dtype": ("dtype, optional", "The result's type: the default one, float32 or float64."),
}


def _describe(input: Array, name: str, is_weighted: bool, *options: Any) -> Operation:
    """The first five options are those for missing data, and the others the statistic's own."""
    return any_axes_operation(input, [output_of(name, input, *options[5:], is_weighted=is_weighted)], *options[:5])


def _describe_extreme(input: Array, name: str, *options: Any) -> Operation:
    return any_axes_operation(input, extreme_outputs(name, input, *options[5:]), *options[:5])


@public(**ANY_AXES_PARAMETERS)
def max_pool(
    input: ArrayLike,
    kernel_size: KernelSize = NOT_GIVEN,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    *,
    footprint: ArrayLike | None = None,
    axes: PerAxis | None = None,
    padding_mode: PaddingMode = None,
    padding_value: Real = 0,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    fill_value: Real | None = None,
    return_indices: bool = False,
    index_dtype: DTypeLike = np.int64,
    out: Array | Sequence[Array] | None = None,
    threads: Integer | None = None,
    **unknown: Never,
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
    options = "max", nan_policy, nodata, min_count, fill_value, padding_value, return_indices, index_dtype
    window = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return call_masked(_describe_extreme, input, where, None, footprint, options, window, out, threads, unknown)


@public(**ANY_AXES_PARAMETERS)
def min_pool(
    input: ArrayLike,
    kernel_size: KernelSize = NOT_GIVEN,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    *,
    footprint: ArrayLike | None = None,
    axes: PerAxis | None = None,
    padding_mode: PaddingMode = None,
    padding_value: Real = 0,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    fill_value: Real | None = None,
    return_indices: bool = False,
    index_dtype: DTypeLike = np.int64,
    out: Array | Sequence[Array] | None = None,
    threads: Integer | None = None,
    **unknown: Never,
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
    options = "min", nan_policy, nodata, min_count, fill_value, padding_value, return_indices, index_dtype
    window = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return call_masked(_describe_extreme, input, where, None, footprint, options, window, out, threads, unknown)


@public(**ANY_AXES_PARAMETERS)
def mean_pool(
    input: ArrayLike,
    kernel_size: KernelSize = NOT_GIVEN,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    *,
    footprint: ArrayLike | None = None,
    axes: PerAxis | None = None,
    padding_mode: PaddingMode = None,
    padding_value: Real = 0,
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    fill_value: Real | None = None,
    dtype: DTypeLike | None = None,
    rounding: Rounding = "half_even",
    out: Array | None = None,
    threads: Integer | None = None,
    **unknown: Never,
) -> Any:
    """Take the mean of each window's valid taps. Padding counts only with a `padding_mode`.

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
    options = "mean", weights is not None, nan_policy, nodata, min_count, fill_value, padding_value, dtype, rounding
    window = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return call_masked(_describe, input, where, weights, footprint, options, window, out, threads, unknown)


@public(**ANY_AXES_PARAMETERS)
def sum_pool(
    input: ArrayLike,
    kernel_size: KernelSize = NOT_GIVEN,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    *,
    footprint: ArrayLike | None = None,
    axes: PerAxis | None = None,
    padding_mode: PaddingMode = None,
    padding_value: Real = 0,
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    fill_value: Real | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    threads: Integer | None = None,
    **unknown: Never,
) -> Any:
    """Take the sum of each window. An integer sum is exact, or an `OverflowError`.

    {parameters}

    Returns
    -------
    ndarray
        By default in the input's dtype for floats. Integers and bool give 64-bit integers, or with weights float64.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.sum_pool(np.array([200, 200], np.uint8), 2).tolist()
    [400]
    """
    options = "sum", weights is not None, nan_policy, nodata, min_count, fill_value, padding_value, dtype
    window = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return call_masked(_describe, input, where, weights, footprint, options, window, out, threads, unknown)


@public(**ANY_AXES_PARAMETERS, **_FLOAT_RESULT)
def var_pool(
    input: ArrayLike,
    kernel_size: KernelSize = NOT_GIVEN,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    *,
    ddof: Real = 0,
    footprint: ArrayLike | None = None,
    axes: PerAxis | None = None,
    padding_mode: PaddingMode = None,
    padding_value: Real = 0,
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    fill_value: Real | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    threads: Integer | None = None,
    **unknown: Never,
) -> Any:
    """Take the variance of each window's valid taps. It is never negative, and exactly 0 for a constant window.

    {parameters}

    Returns
    -------
    ndarray
        By default float64 for integers and bool, else in the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.var_pool([30000, 30001, 30002, 30002], 2, stride=1, ddof=1).tolist()
    [0.5, 0.5, 0.0]
    """
    own = dtype, "half_even", ddof
    options = "var", weights is not None, nan_policy, nodata, min_count, fill_value, padding_value, *own
    window = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return call_masked(_describe, input, where, weights, footprint, options, window, out, threads, unknown)


@public(**ANY_AXES_PARAMETERS, **_FLOAT_RESULT)
def std_pool(
    input: ArrayLike,
    kernel_size: KernelSize = NOT_GIVEN,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    *,
    ddof: Real = 0,
    footprint: ArrayLike | None = None,
    axes: PerAxis | None = None,
    padding_mode: PaddingMode = None,
    padding_value: Real = 0,
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    fill_value: Real | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    threads: Integer | None = None,
    **unknown: Never,
) -> Any:
    """Take the standard deviation of each window's valid taps. An offset or a spike costs it no accuracy.

    {parameters}

    Returns
    -------
    ndarray
        By default float64 for integers and bool, else in the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.std_pool([1e12, 1, 5, 5], 2, stride=1).tolist()
    [499999999999.5, 2.0, 0.0]
    """
    own = dtype, "half_even", ddof
    options = "std", weights is not None, nan_policy, nodata, min_count, fill_value, padding_value, *own
    window = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return call_masked(_describe, input, where, weights, footprint, options, window, out, threads, unknown)


@public(**ANY_AXES_PARAMETERS)
def median_pool(
    input: ArrayLike,
    kernel_size: KernelSize = NOT_GIVEN,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    *,
    footprint: ArrayLike | None = None,
    axes: PerAxis | None = None,
    padding_mode: PaddingMode = None,
    padding_value: Real = 0,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    fill_value: Real | None = None,
    dtype: DTypeLike | None = None,
    rounding: Rounding = "half_even",
    out: Array | None = None,
    threads: Integer | None = None,
    **unknown: Never,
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
    options = "median", False, nan_policy, nodata, min_count, fill_value, padding_value, dtype, rounding
    window = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return call_masked(_describe, input, where, None, footprint, options, window, out, threads, unknown)


@public(
    q=("float or a sequence of them", "The quantile, from 0 to 1. Several share one sort, and give a leading axis."),
    method=(
        "{{'linear', 'lower', 'higher', 'nearest', 'midpoint'}}",
        "What lies between two taps, as in `numpy.quantile`.",
    ),
    **ANY_AXES_PARAMETERS,
)
def quantile_pool(
    input: ArrayLike,
    q: Real | Sequence[Real] | Array,
    kernel_size: KernelSize = NOT_GIVEN,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    *,
    method: Interpolation = "linear",
    footprint: ArrayLike | None = None,
    axes: PerAxis | None = None,
    padding_mode: PaddingMode = None,
    padding_value: Real = 0,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    fill_value: Real | None = None,
    dtype: DTypeLike | None = None,
    rounding: Rounding = "half_even",
    out: Array | None = None,
    threads: Integer | None = None,
    **unknown: Never,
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
    own = dtype, rounding, 0, frozen(q), method, "method"
    options = "quantile", False, nan_policy, nodata, min_count, fill_value, padding_value, *own
    window = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return call_masked(_describe, input, where, None, footprint, options, window, out, threads, unknown)


@public(**ANY_AXES_PARAMETERS)
def mode_pool(
    input: ArrayLike,
    kernel_size: KernelSize = NOT_GIVEN,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    *,
    footprint: ArrayLike | None = None,
    axes: PerAxis | None = None,
    padding_mode: PaddingMode = None,
    padding_value: Real = 0,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    fill_value: Real | None = None,
    out: Array | None = None,
    threads: Integer | None = None,
    **unknown: Never,
) -> Any:
    """Take the most frequent value of each window. Ties go to the smallest.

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
    options = "mode", False, nan_policy, nodata, min_count, fill_value, padding_value
    window = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return call_masked(_describe, input, where, None, footprint, options, window, out, threads, unknown)


@public(shape=("sequence of int", "The input's shape."), **_WINDOW_PARAMETERS)
def output_shape(
    shape: Sequence[Integer],
    kernel_size: KernelSize = NOT_GIVEN,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    *,
    footprint: ArrayLike | None = None,
    axes: PerAxis | None = None,
    padding_mode: PaddingMode = None,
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
    window: tuple[Any, ...] = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    cells = None if footprint is None else checked_footprint(footprint)
    if cells is not None or kernel_size is NOT_GIVEN:
        window = bounding_window(window, cells)
    if cells is not None:
        placed_footprint(cells, axes, checked)
    try:
        windows = any_axes_windows(held := tuple([min(length, 2**61) for length in checked]), *window)
    except ValueError as error:
        raise ValueError(str(error).replace(str(held), str(checked))) from None
    # An axis that is longer than any array's loses whole strides, each of which is one window.
    lost = {a: (checked[a] - w.length) // w.stride for a, w in windows.items()}
    if max(checked) > 2**61:
        windows = any_axes_windows(
            tuple(n - lost[a] * windows[a].stride if a in lost else 1 for a, n in enumerate(checked)), *window
        )
    return tuple([windows[a].count + lost[a] if a in windows else length for a, length in enumerate(checked)])
