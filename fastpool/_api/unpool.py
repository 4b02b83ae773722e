"""Max unpooling and its gradient."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from .._check._windows import UNPOOLING
from .._check.arguments import Flag, Integer, Padding, PerAxis
from .._check.arrays import FLOATS, INTEGERS, Array, checked_type, native, spatial_axes
from .._check.outputs import Output
from .._run._call import call
from .._run._operation import Operation
from .public import RANK, of_ranks


def _describe(input: Array, indices: Array, rank: int, channels_last: Any) -> Operation:
    checked_type(input, "input")
    axes = spatial_axes(input.shape, "input", rank, channels_last)
    checked_type(indices, "indices", INTEGERS)
    return Operation([Output("unpool", native(input.dtype))], UNPOOLING, axes, inputs=("data", "indices"))


def _max_unpoolNd(
    input: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    output_size: PerAxis | None = None,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Put each value back where `max_pool{N}d` found it, and zeros elsewhere.

    Of repeated indices, the last in row-major order wins.

    {parameters}

    Returns
    -------
    ndarray
        In the input's dtype and memory order.

    Raises
    ------
    IndexError
        If an index lies outside the plane.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> values, indices = np.array([5, 4], ndmin={N}), np.array([1, 2], ndmin={N})
    >>> fastpool.max_unpool{N}d(values, indices, {row2}).ravel().tolist()
    [0, 5, 4, 0]
    """
    window = kernel_size, stride, padding, output_size
    return call(_describe, (input, indices), (RANK, channels_last), window, out, threads)


def _describe_gradient(grad_output: Array, indices: Array, rank: int, channels_last: Any) -> Operation:
    checked_type(grad_output, "grad_output", FLOATS)
    axes = spatial_axes(grad_output.shape, "grad_output", rank, channels_last)
    if indices.ndim != grad_output.ndim:
        raise ValueError(f"indices must have as many axes as grad_output {grad_output.shape}, got {indices.shape}")
    checked_type(indices, "indices", INTEGERS)
    gradient = Output("unpool_gradient", native(grad_output.dtype))
    return Operation([gradient], UNPOOLING, axes, inputs=("gradient", "indices"))


def _max_unpoolNd_backward(
    grad_output: ArrayLike,
    indices: ArrayLike,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Compute the gradient of `max_unpool{N}d`.

    Of repeated indices, only the one that won gets a gradient.

    {parameters}

    Returns
    -------
    ndarray
        The gradient of the values, in the shape of `indices` and the dtype of `grad_output`.

    Raises
    ------
    IndexError
        If an index lies outside the plane.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> grad, indices = np.array([1.0, 2, 3, 4], ndmin={N}), np.array([1, 1, 3], ndmin={N})
    >>> fastpool.max_unpool{N}d_backward(grad, indices).ravel().tolist()
    [0.0, 2.0, 4.0]
    """
    return call(_describe_gradient, (grad_output, indices), (RANK, channels_last), (), out, threads)


_FORWARD = {
    "output_size": (
        "sequence of int, optional",
        "The result's pooled lengths, or its whole shape. By default ``(L - 1) * stride + kernel_size``, less padding.",
    )
}

max_unpool1d, max_unpool2d, max_unpool3d = of_ranks(_max_unpoolNd, **_FORWARD)
max_unpool1d_backward, max_unpool2d_backward, max_unpool3d_backward = of_ranks(_max_unpoolNd_backward)
