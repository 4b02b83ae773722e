"""Max pooling over regular and adaptive windows, and its gradient."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arguments import OutputSize, Padding, PerAxis
from ._arrays import Array, Layout, Shape, checked_type, spatial_axes
from ._calls import Recipe, call
from ._codes import Family
from ._gradients import Template, full_layout, routed, template, with_values
from ._plan import pooling
from ._public import RANK, of_rank
from ._recompute import blockwise, route_to_maxima
from ._reduction import extreme
from ._windows import Windows, adaptive_windows, adaptive_windows_between, regular_windows


def _describe(
    input: Layout, rank: int, channels_last: Any, return_indices: Any, index_dtype: Any, *window: Any
) -> Recipe:
    checked_type(input, "input")
    axes = spatial_axes(input.shape, "input", rank, channels_last)
    adaptive = len(window) == 1
    windows = (adaptive_windows if adaptive else regular_windows)(input.shape, axes, *window)
    return pooling(input, windows, extreme(Family.MAX, input, windows, return_indices, index_dtype), lazy=not adaptive)


def _max_poolNd(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    index_dtype: DTypeLike = np.int64,
    channels_last: bool = False,
    out: Array | tuple[Array, Array] | None = None,
    threads: int | None = None,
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
    settings = RANK, channels_last, return_indices, index_dtype, kernel_size, stride, padding, dilation, ceil_mode
    return call(_describe, (input,), settings, out, threads)


def _adaptive_max_poolNd(
    input: ArrayLike,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    index_dtype: DTypeLike = np.int64,
    channels_last: bool = False,
    out: Array | tuple[Array, Array] | None = None,
    threads: int | None = None,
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
    return call(_describe, (input,), (RANK, channels_last, return_indices, index_dtype, output_size), out, threads)


def _forward_windows(grad_output: Layout, full: Layout, rank: int, channels_last: Any, *window: Any) -> Windows:
    axes = spatial_axes(full.shape, "input", rank, channels_last)
    if window:
        return regular_windows(full.shape, axes, *window)
    return adaptive_windows_between(full.shape, grad_output.shape, axes)


def _describe_given(grad_output: Layout, indices: Layout, input: Template, *settings: Any) -> Recipe:
    full = full_layout(grad_output, input)
    windows = _forward_windows(grad_output, full, *settings)
    return routed(grad_output, indices, full, sorted(windows), windows)


def _describe_found(grad_output: Layout, input: Layout, *settings: Any) -> Recipe:
    full = full_layout(grad_output, input)
    windows = _forward_windows(grad_output, full, *settings)
    return blockwise(grad_output, full, windows, route_to_maxima)


def _backward(grad_output: Any, input: Any, indices: Any, settings: tuple[Any, ...], out: Any, threads: Any) -> Array:
    if indices is None:
        return call(
            _describe_found, (grad_output, with_values(input, " unless indices are given")), settings, out, threads
        )
    return call(_describe_given, (grad_output, indices), (template(input), *settings), out, threads)


def _max_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    indices: ArrayLike | None = None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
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
    settings = RANK, channels_last, kernel_size, stride, padding, dilation, ceil_mode
    return _backward(grad_output, input, indices, settings, out, threads)


def _adaptive_max_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    indices: ArrayLike | None = None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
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
    return _backward(grad_output, input, indices, (RANK, channels_last), out, threads)


_BACKWARD = {
    "input": ("array_like or tuple of int", "The forward function's input; its shape will do if `indices` are given."),
    "indices": ("array_like of int, optional", "As the forward function gave them. By default they are found again."),
}

max_pool1d = of_rank(_max_poolNd, 1)
max_pool2d = of_rank(_max_poolNd, 2)
max_pool3d = of_rank(_max_poolNd, 3)
adaptive_max_pool1d = of_rank(_adaptive_max_poolNd, 1)
adaptive_max_pool2d = of_rank(_adaptive_max_poolNd, 2)
adaptive_max_pool3d = of_rank(_adaptive_max_poolNd, 3)
max_pool1d_backward = of_rank(_max_poolNd_backward, 1, **_BACKWARD)
max_pool2d_backward = of_rank(_max_poolNd_backward, 2, **_BACKWARD)
max_pool3d_backward = of_rank(_max_poolNd_backward, 3, **_BACKWARD)
adaptive_max_pool1d_backward = of_rank(_adaptive_max_poolNd_backward, 1, **_BACKWARD)
adaptive_max_pool2d_backward = of_rank(_adaptive_max_poolNd_backward, 2, **_BACKWARD)
adaptive_max_pool3d_backward = of_rank(_adaptive_max_poolNd_backward, 3, **_BACKWARD)
