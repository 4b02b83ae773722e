"""The bodies of `fastpool.quantized`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import Padding, PerAxis, integer
from ._arrays import QUANTIZED, Array, Layout, checked_type, native, spatial_axes
from ._calls import Recipe, call
from ._codes import Divide, Family
from ._plan import pooling
from ._public import public
from ._reduction import Reduction, average
from ._windows import regular_windows

_OWN = {
    "input": ("array_like", "int8, uint8 or int16, of shape ``(..., H, W, C)``."),
    "activation_min": ("int, optional", "Results are raised to this, as by a fused activation."),
    "activation_max": ("int, optional", "Results are lowered to this."),
    "count_include_pad": ("bool", "Count padding, as if the input had been padded with `zero_point`."),
    "zero_point": ("int", "The integer that stands for 0."),
}


def _describe(input: Layout, window: tuple[Any, ...], low: Any, high: Any, *divisor: Any) -> Recipe:
    checked_type(input, "input", QUANTIZED)
    dtype = native(input.dtype)
    lowest, highest = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    low = lowest if low is None else integer(low, "activation_min", lowest, highest)
    high = highest if high is None else integer(high, "activation_max", lowest, highest)
    if low > high:
        raise ValueError(f"activation_min must not exceed activation_max, got {low} and {high}")
    r = Reduction(Family.MAX, dtype)
    if divisor:
        r, zero_point = (
            average(dtype, divisor[0], None, "half_away"),
            integer(divisor[1], "zero_point", lowest, highest),
        )
        r = r._replace(zero_point=zero_point if r.divide == Divide.PADDED_TAPS else 0)
    windows = regular_windows(input.shape, spatial_axes(input.shape, "input", 2, True), *window)
    return pooling(input, windows, r._replace(clamp=None if (low, high) == (lowest, highest) else (low, high)))


@public(**_OWN)
def max_pool2d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    activation_min: int | None = None,
    activation_max: int | None = None,
    out: Array | None = None,
    threads: int | None = None,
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
    return call(_describe, (input,), (window, activation_min, activation_max), out, threads)


@public(**_OWN)
def avg_pool2d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    activation_min: int | None = None,
    activation_max: int | None = None,
    count_include_pad: bool = False,
    zero_point: int = 0,
    out: Array | None = None,
    threads: int | None = None,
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
    return call(
        _describe, (input,), (window, activation_min, activation_max, count_include_pad, zero_point), out, threads
    )


max_pool2d.__module__ = avg_pool2d.__module__ = "fastpool.quantized"
