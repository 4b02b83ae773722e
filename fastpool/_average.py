"""Average pooling over regular and adaptive windows, and its gradient."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from ._arguments import OutputSize, Padding, PerAxis
from ._arrays import Array, Layout, Shape, checked_type, native, spatial_axes
from ._calls import Recipe, call
from ._gradients import Template, adjoint, full_layout, template
from ._plan import pooling
from ._public import RANK, SHAPE_INPUT, of_rank
from ._reduction import average, result_dtype
from ._windows import adaptive_windows, adaptive_windows_between, regular_windows


def _describe(
    input: Layout, rank: int, channels_last: Any, dtype: Any, divisor: tuple[Any, ...], *window: Any
) -> Recipe:
    checked_type(input, "input")
    mean = average(result_dtype(dtype, input, native(input.dtype)), *divisor)
    axes = spatial_axes(input.shape, "input", rank, channels_last)
    adaptive = len(window) == 1
    return pooling(
        input, (adaptive_windows if adaptive else regular_windows)(input.shape, axes, *window), mean, not adaptive
    )


def _avg_poolNd(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: PerAxis = 1,
    dtype: DTypeLike | None = None,
    rounding: str = "half_even",
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Take the average of each {N}-d window.

    Floats are summed in float32 or wider. Integers are summed exactly and rounded once.

    {parameters}

    Returns
    -------
    ndarray
        In the input's memory order, and in its dtype unless `dtype` is given, as it must be for bool.

    Raises
    ------
    OverflowError
        If `divisor_override` makes an integer result that doesn't fit.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.avg_pool{N}d(np.array([1, 2, 250, 255], np.uint8, ndmin={N}), {row2}).ravel().tolist()
    [2, 252]
    """
    divisor = count_include_pad, divisor_override, rounding
    settings = RANK, channels_last, dtype, divisor, kernel_size, stride, padding, dilation, ceil_mode
    return call(_describe, (input,), settings, out, threads)


def _adaptive_avg_poolNd(
    input: ArrayLike,
    output_size: OutputSize,
    *,
    dtype: DTypeLike | None = None,
    rounding: str = "half_even",
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Take the averages of {N}-d windows that are sized to give a result of a chosen shape.

    Of O windows on an axis of length L, window o is ``[floor(o*L / O), ceil((o+1)*L / O))``.

    {parameters}

    Returns
    -------
    ndarray
        In the input's memory order, and in its dtype unless `dtype` is given, as it must be for bool.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.adaptive_avg_pool{N}d(np.array([1.0, 2, 6], ndmin={N}), 1).item()
    3.0
    """
    return call(_describe, (input,), (RANK, channels_last, dtype, (False, None, rounding), output_size), out, threads)


def _describe_gradient(
    grad_output: Layout, input: Template, rank: int, channels_last: Any, divisor: tuple[Any, Any], *window: Any
) -> Recipe:
    full = full_layout(grad_output, input)
    axes = spatial_axes(full.shape, "input", rank, channels_last)
    if window:
        windows = regular_windows(full.shape, axes, *window)
    else:
        windows = adaptive_windows_between(full.shape, grad_output.shape, axes)
    return adjoint([grad_output], full, windows, average(full.dtype, *divisor, "half_even"))


def _avg_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: PerAxis = 1,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the gradient of `avg_pool{N}d`.

    {parameters}

    Returns
    -------
    ndarray
        The whole gradient of the input, in the dtype of `grad_output`.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.avg_pool{N}d_backward(np.array([2.0, 8], ndmin={N}), ({ones}5,), {row2}).ravel().tolist()
    [1.0, 1.0, 4.0, 4.0, 0.0]
    """
    divisor = count_include_pad, divisor_override
    settings = template(input), RANK, channels_last, divisor, kernel_size, stride, padding, dilation, ceil_mode
    return call(_describe_gradient, (grad_output,), settings, out, threads)


def _adaptive_avg_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    *,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the gradient of `adaptive_avg_pool{N}d`.

    {parameters}

    Returns
    -------
    ndarray
        The whole gradient of the input, in the dtype of `grad_output`.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.adaptive_avg_pool{N}d_backward(np.array([2.0, 8], ndmin={N}), ({ones}3,)).ravel().tolist()
    [1.0, 5.0, 4.0]
    """
    return call(_describe_gradient, (grad_output,), (template(input), RANK, channels_last, (False, None)), out, threads)


avg_pool1d = of_rank(_avg_poolNd, 1)
avg_pool2d = of_rank(_avg_poolNd, 2)
avg_pool3d = of_rank(_avg_poolNd, 3)
adaptive_avg_pool1d = of_rank(_adaptive_avg_poolNd, 1)
adaptive_avg_pool2d = of_rank(_adaptive_avg_poolNd, 2)
adaptive_avg_pool3d = of_rank(_adaptive_avg_poolNd, 3)
avg_pool1d_backward = of_rank(_avg_poolNd_backward, 1, input=SHAPE_INPUT)
avg_pool2d_backward = of_rank(_avg_poolNd_backward, 2, input=SHAPE_INPUT)
avg_pool3d_backward = of_rank(_avg_poolNd_backward, 3, input=SHAPE_INPUT)
adaptive_avg_pool1d_backward = of_rank(_adaptive_avg_poolNd_backward, 1, input=SHAPE_INPUT)
adaptive_avg_pool2d_backward = of_rank(_adaptive_avg_poolNd_backward, 2, input=SHAPE_INPUT)
adaptive_avg_pool3d_backward = of_rank(_adaptive_avg_poolNd_backward, 3, input=SHAPE_INPUT)
