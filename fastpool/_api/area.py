"""Means over equal cells that tile the axes at any ratio."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._check._windows import AREAS
from .._check.arguments import Integer, NanPolicy, OutputSize, PerAxis, Real, Rounding
from .._check.arrays import Array, refuse_dask
from .._check.missing import checked_missing, with_shortfall
from .._check.statistics import output_of
from .._run._call import call_masked
from .._run._operation import Operation
from .operations import pool_any
from .public import public


def _describe(
    input: Array,
    is_weighted: bool,
    dtype: Any,
    rounding: Any,
    nan_policy: Any,
    nodata: Any,
    min_count: Any,
    fill_value: Any,
) -> Operation:
    mean = output_of("mean", input, dtype, rounding, is_weighted=is_weighted)
    missing = checked_missing(input.dtype, nan_policy, nodata)
    outputs = with_shortfall([mean], min_count, fill_value, nodata)
    return Operation(outputs, AREAS, missing=missing, splits_inputs=True, takes_masks=True, indirect=pool_any)


@public(
    input=("array_like", "Of any shape. A masked array gives a masked result."),
    axes=(
        "int or sequence of int, optional",
        "The axes to pool. By default a sequence `output_size` pools that many last axes, and an integer all axes of a "
        "1-d or 2-d array.",
    ),
    min_count=("int", "A cell that has a share of fewer valid elements falls short."),
    fill_value=("scalar, optional", "The result of a cell that falls short. By default `nodata`, or else NaN."),
    out=("ndarray, optional", "Receives the result, and is returned."),
)
def area_pool(
    input: ArrayLike,
    output_size: OutputSize,
    *,
    axes: PerAxis | None = None,
    dtype: DTypeLike | None = None,
    rounding: Rounding = "half_even",
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    fill_value: Real | None = None,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Any:
    """Take the mean of equal cells that tile the pooled axes, with each element weighted by its share of the cell.

    The grid is planar: every element has the same area. On latitudes and longitudes, give their areas as `weights`,
    which multiply the shares.

    {parameters}

    Returns
    -------
    ndarray
        By default float64 for integers and bool, else in the input's dtype.

    Examples
    --------
    >>> import fastpool
    >>> fastpool.area_pool([0, 9, 0], 2).tolist()
    [3.0, 3.0]
    """
    if type(input) is not np.ndarray or not (where is None or type(where) is np.ndarray) or weights is not None:
        refuse_dask(input=input, where=where, weights=weights)
    options = weights is not None, dtype, rounding, nan_policy, nodata, min_count, fill_value
    return call_masked(_describe, input, where, weights, None, options, (axes, output_size), out, threads, {})
