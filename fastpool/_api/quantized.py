"""The bodies of `fastpool.quantized`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._check._windows import SLIDING
from .._check.arguments import Flag, Integer, Padding, PerAxis, integer
from .._check.arrays import QUANTIZED, Array, checked_type, native, spatial_axes
from .._check.outputs import Output
from .._check.statistics import average_divisor
from .._run._call import call
from .._run._operation import Operation
from .public import public

_OWN = {
    "input": ("array_like", "int8, uint8 or int16, of shape ``(..., H, W, C)``."),
    "activation_min": ("int, optional", "Results are raised to this, as by a fused activation."),
    "activation_max": ("int, optional", "Results are lowered to this."),
    "count_include_pad": ("bool", "Count padding, as if the input had been padded with `zero_point`."),
    "zero_point": ("int", "The integer that stands for 0."),
}


def _describe(input: Array, low: Any, high: Any, *divisor: Any) -> Operation:
    checked_type(input, "input", QUANTIZED)
    dtype = native(input.dtype)
    lowest, highest = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    low = lowest if low is None else integer(low, "activation_min", lowest, highest)
    high = highest if high is None else integer(high, "activation_max", lowest, highest)
    if low > high:
        raise ValueError(f"activation_min must not exceed activation_max, got {low} and {high}")
    output = Output("max", dtype)
    if divisor:
        mean = average_divisor(divisor[0], None)
        zero_point = integer(divisor[1], "zero_point", lowest, highest)
        if mean.divide == _core.FP_BY_PADDED_TAPS:
            mean = mean._replace(zero_point=zero_point)
        output = Output("mean", dtype, mean, _core.FP_HALF_AWAY)
    if (low, high) != (lowest, highest):
        output = output._replace(clamp=(low, high))
    return Operation([output], SLIDING, spatial_axes(input.shape, "input", 2, True))


@public(**_OWN)
def max_pool2d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: Flag = False,
    activation_min: Integer | None = None,
    activation_max: Integer | None = None,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Take the maximum of each window, then clamp it.

    {parameters}

    Returns
    -------
    ndarray
        In the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool.quantized
    >>> x = np.array([-9, -5, 100, 7], np.int8).reshape(1, 1, 4, 1)
    >>> fastpool.quantized.max_pool2d(x, (1, 2), activation_min=0).ravel().tolist()
    [0, 100]
    """
    window = kernel_size, stride, padding, 1, ceil_mode
    return call(_describe, (input,), (activation_min, activation_max), window, out, threads)


@public(**_OWN)
def avg_pool2d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: Flag = False,
    activation_min: Integer | None = None,
    activation_max: Integer | None = None,
    count_include_pad: Flag = False,
    zero_point: Integer = 0,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Average each window's raw integers, round half away from zero, then clamp.

    {parameters}

    Returns
    -------
    ndarray
        In the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool.quantized
    >>> x = np.array([2, 3, -2, -3], np.int8).reshape(1, 1, 4, 1)
    >>> fastpool.quantized.avg_pool2d(x, (1, 2)).ravel().tolist()
    [3, -3]
    """
    window = kernel_size, stride, padding, 1, ceil_mode
    options = activation_min, activation_max, count_include_pad, zero_point
    return call(_describe, (input,), options, window, out, threads)


max_pool2d.__module__ = avg_pool2d.__module__ = "fastpool.quantized"
