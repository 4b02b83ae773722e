"""Average pooling over regular and adaptive windows, and its gradient."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._check._windows import ADAPTIVE, SLIDING
from .._check.arguments import Flag, Integer, OutputSize, Padding, PerAxis, Rounding, Shape
from .._check.arrays import Array, checked_type, gradient_shape, native, spatial_axes
from .._check.outputs import Output
from .._check.statistics import average_divisor, result_dtype, rounding_of
from .._run._call import call
from .._run._operation import Operation
from .operations import pooling
from .public import RANK, SHAPE_INPUT, of_ranks


def describe(
    input: Array,
    arguments: int,
    rank: int,
    channels_last: Any,
    dtype: Any,
    count_include_pad: Any,
    divisor_override: Any,
    rounding: Any,
) -> Operation:
    checked_type(input, "input")
    result = result_dtype(dtype, input, native(input.dtype))
    mean = Output("mean", result, average_divisor(count_include_pad, divisor_override), rounding_of(rounding))
    return pooling([mean], arguments, spatial_axes(input.shape, "input", rank, channels_last))


def _avg_poolNd(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: Flag = False,
    count_include_pad: Flag = True,
    divisor_override: Integer | None = None,
    *,
    dilation: PerAxis = 1,
    dtype: DTypeLike | None = None,
    rounding: Rounding = "half_even",
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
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
    options = SLIDING, RANK, channels_last, dtype, count_include_pad, divisor_override, rounding
    return call(describe, (input,), options, (kernel_size, stride, padding, dilation, ceil_mode), out, threads)


def _adaptive_avg_poolNd(
    input: ArrayLike,
    output_size: OutputSize,
    *,
    dtype: DTypeLike | None = None,
    rounding: Rounding = "half_even",
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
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
    options = ADAPTIVE, RANK, channels_last, dtype, False, None, rounding
    return call(describe, (input,), options, (output_size,), out, threads)


def describe_gradient(
    grad_output: Array, input: Array | Shape, arguments: int, rank: int, channels_last: Any, *divisor: Any
) -> Operation:
    axes = spatial_axes(gradient_shape(grad_output, input), "input", rank, channels_last)
    gradient = Output("mean_gradient", native(grad_output.dtype), average_divisor(*divisor))
    return Operation([gradient], arguments, axes, inputs=("gradient",))


def _avg_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: Flag = False,
    count_include_pad: Flag = True,
    divisor_override: Integer | None = None,
    *,
    dilation: PerAxis = 1,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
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
    options = SLIDING, RANK, channels_last, count_include_pad, divisor_override
    window = kernel_size, stride, padding, dilation, ceil_mode
    return call(describe_gradient, (grad_output,), options, window, out, threads, input)


def _adaptive_avg_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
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
    options = ADAPTIVE, RANK, channels_last, False, None
    return call(describe_gradient, (grad_output,), options, (), out, threads, input)


avg_pool1d, avg_pool2d, avg_pool3d = of_ranks(_avg_poolNd)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = of_ranks(_adaptive_avg_poolNd)
avg_pool1d_backward, avg_pool2d_backward, avg_pool3d_backward = of_ranks(_avg_poolNd_backward, input=SHAPE_INPUT)
adaptive_avg_pool1d_backward, adaptive_avg_pool2d_backward, adaptive_avg_pool3d_backward = of_ranks(
    _adaptive_avg_poolNd_backward, input=SHAPE_INPUT
)
