"""Any statistic over boxes or footprints, or several in one call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Never

from numpy.typing import ArrayLike, DTypeLike

from .._check.arguments import (
    NOT_GIVEN,
    Flag,
    Integer,
    Interpolation,
    KernelSize,
    Method,
    NanPolicy,
    Padding,
    PaddingMode,
    PerAxis,
    Real,
    Rounding,
    frozen,
)
from .._check.arrays import Array
from .._check.methods import LISTED, is_list, names_of, outputs_of
from .._run._call import call_masked
from .._run._operation import Operation
from .any_axes import ANY_AXES_PARAMETERS
from .operations import any_axes_operation
from .public import public


def _describe(
    input: Array,
    method: Any,
    is_weighted: bool,
    dtype: Any,
    rounding: Any,
    ddof: Any,
    q: Any,
    interpolation: Any,
    *missing: Any,
) -> Operation:
    names = names_of(method, LISTED)
    outputs = outputs_of(names, input, dtype, rounding, ddof, q, interpolation, is_weighted=is_weighted)
    nan_policy, nodata, min_count, fill_value, padding_value = missing
    return any_axes_operation(input, outputs, nan_policy, nodata, min_count, fill_value, padding_value, is_list(method))


@public(
    method=("str or a sequence of them", f"What is taken of each window's valid taps: {', '.join(map(repr, LISTED))}."),
    q=("float or a sequence of them", "For 'quantile', from 0 to 1. A sequence gives its result a leading axis."),
    interpolation=(
        "{{'linear', 'lower', 'higher', 'nearest', 'midpoint'}}",
        "For 'quantile': what lies between two taps, as `method` says in `numpy.quantile`.",
    ),
    dtype=("dtype, or a dict of them by method", "The type of the results that have a choice, as in `mean_pool`."),
    min_count=("int", "A window with fewer valid taps falls short. Sums and counts alone may have 0."),
    fill_value=(
        "scalar, or a dict of them by method",
        "The result of a window that falls short. By default `nodata`, or else NaN. An index is -1 there.",
    ),
    out=("ndarray, or a dict of them by method", "Receives the results."),
    **ANY_AXES_PARAMETERS,
)
def pool(
    input: ArrayLike,
    method: Method | Sequence[Method],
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
    q: Real | Sequence[Real] | Array | None = None,
    interpolation: Interpolation = "linear",
    ddof: Real = 0,
    dtype: DTypeLike | Mapping[str, DTypeLike] | None = None,
    rounding: Rounding = "half_even",
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    fill_value: Real | Mapping[str, Real] | None = None,
    out: Array | Mapping[str, Array] | None = None,
    threads: Integer | None = None,
    **unknown: Never,
) -> Any:
    """Take a statistic of each window, or several from one read of the input.

    Each is what its own function gives, such as `mean_pool`. A keyword goes to the listed methods that take it.

    {parameters}

    Returns
    -------
    ndarray, or for a list of methods a dict of them in that order
        A count is int64. So is an argmin or argmax: the row-major offset within the pooled axes.

    Examples
    --------
    >>> import fastpool
    >>> fastpool.pool([3, 1, 4, 1, 5, 9], "last", 3).tolist()
    [4, 9]
    >>> results = fastpool.pool([3, 1, 4, 1, 5, 9], ["min", "mean", "argmax"], 2)
    >>> {{name: values.tolist() for name, values in results.items()}}
    {{'min': [1, 1, 5], 'mean': [2.0, 2.5, 7.0], 'argmax': [0, 2, 5]}}
    """
    own = frozen(method), weights is not None, dtype, rounding, ddof, frozen(q), interpolation
    options = *own, nan_policy, nodata, min_count, fill_value, padding_value
    window = axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return call_masked(_describe, input, where, weights, footprint, options, window, out, threads, unknown)
