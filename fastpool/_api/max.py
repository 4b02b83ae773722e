"""Max pooling over regular and adaptive windows, and its gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._check._windows import ADAPTIVE, SLIDING
from .._check.arguments import Flag, Integer, OutputSize, Padding, PerAxis, Shape
from .._check.arrays import Array, checked_type, gradient_shape, spatial_axes, with_values
from .._check.statistics import extreme_outputs
from .._run._call import call
from .._run._operation import Operation
from .._run.recompute import blockwise, to_maxima
from .operations import pooling, to_indices
from .public import RANK, of_ranks


def describe(
    input: Array, arguments: int, rank: int, channels_last: Any, return_indices: Any, index_dtype: Any
) -> Operation:
    checked_type(input, "input")
    axes = spatial_axes(input.shape, "input", rank, channels_last)
    return pooling(extreme_outputs("max", input, return_indices, index_dtype), arguments, axes)


def _max_poolNd(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    return_indices: bool = False,
    *,
    index_dtype: DTypeLike = np.int64,
    channels_last: Flag = False,
    out: Array | Sequence[Array] | None = None,
    threads: Integer | None = None,
) -> Any:
    """Take the maximum of each {N}-d window.

    Padding never competes and NaN propagates. Ties go to the first tap, and NaN to the last NaN.

    {parameters}

    Returns
    -------
    ndarray, or a pair with the indices
        In the input's dtype and memory order.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> x = np.array([1, 5, 4, 2], ndmin={N})
    >>> values, indices = fastpool.max_pool{N}d(x, {row2}, return_indices=True)
    >>> values.ravel().tolist(), indices.ravel().tolist()
    ([5, 4], [1, 2])
    """
    options = SLIDING, RANK, channels_last, return_indices, index_dtype
    return call(describe, (input,), options, (kernel_size, stride, padding, dilation, ceil_mode), out, threads)


def _adaptive_max_poolNd(
    input: ArrayLike,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    index_dtype: DTypeLike = np.int64,
    channels_last: Flag = False,
    out: Array | Sequence[Array] | None = None,
    threads: Integer | None = None,
) -> Any:
    """Take the maxima of {N}-d windows that are sized to give a result of a chosen shape.

    Of O windows on an axis of length L, window o is ``[floor(o*L / O), ceil((o+1)*L / O))``.

    {parameters}

    Returns
    -------
    ndarray, or a pair with the indices
        In the input's dtype and memory order.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.adaptive_max_pool{N}d(np.array([1, 5, 4, 2, 3], ndmin={N}), {row2}).ravel().tolist()
    [5, 4]
    """
    options = ADAPTIVE, RANK, channels_last, return_indices, index_dtype
    return call(describe, (input,), options, (output_size,), out, threads)


def _describe_found(grad_output: Array, input: Array, arguments: int, rank: int, channels_last: Any) -> Operation:
    axes = spatial_axes(gradient_shape(grad_output, input), "input", rank, channels_last)
    return blockwise(grad_output, arguments, axes, to_maxima(grad_output.dtype, input.dtype))


def _backward(grad_output: Any, input: Any, indices: Any, *rest: Any) -> Array:
    if indices is None:
        return call(_describe_found, (grad_output, with_values(input, " unless indices are given")), *rest)
    return call(to_indices, (grad_output, indices), *rest, input)


def _max_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: Flag = False,
    indices: ArrayLike | None = None,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Compute the gradient of `max_pool{N}d`.

    {parameters}

    Returns
    -------
    ndarray
        The whole gradient of the input, in the dtype of `grad_output`.

    Raises
    ------
    IndexError
        If an index lies outside the plane.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> x, grad = np.array([1.0, 5, 4, 2], ndmin={N}), np.array([10.0, 20], ndmin={N})
    >>> fastpool.max_pool{N}d_backward(grad, x, {row2}).ravel().tolist()
    [0.0, 10.0, 20.0, 0.0]
    """
    window = kernel_size, stride, padding, dilation, ceil_mode
    return _backward(grad_output, input, indices, (SLIDING, RANK, channels_last), window, out, threads)


def _adaptive_max_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    indices: ArrayLike | None = None,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Compute the gradient of `adaptive_max_pool{N}d`.

    {parameters}

    Returns
    -------
    ndarray
        The whole gradient of the input, in the dtype of `grad_output`.

    Raises
    ------
    IndexError
        If an index lies outside the plane.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> x, grad = np.array([1.0, 5, 4], ndmin={N}), np.array([10.0, 20], ndmin={N})
    >>> fastpool.adaptive_max_pool{N}d_backward(grad, x).ravel().tolist()
    [0.0, 30.0, 0.0]
    """
    return _backward(grad_output, input, indices, (ADAPTIVE, RANK, channels_last), (), out, threads)


_BACKWARD = {
    "input": ("array_like or tuple of int", "The forward function's input; its shape will do if `indices` are given."),
    "indices": ("array_like of int, optional", "As the forward function gave them. By default they are found again."),
}

max_pool1d, max_pool2d, max_pool3d = of_ranks(_max_poolNd)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = of_ranks(_adaptive_max_poolNd)
max_pool1d_backward, max_pool2d_backward, max_pool3d_backward = of_ranks(_max_poolNd_backward, **_BACKWARD)
adaptive_max_pool1d_backward, adaptive_max_pool2d_backward, adaptive_max_pool3d_backward = of_ranks(
    _adaptive_max_poolNd_backward, **_BACKWARD
)
