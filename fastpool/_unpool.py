"""Max unpooling and its gradient."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from ._arguments import Padding, PerAxis, entry_count, integer, is_sequence, per_axis, shown
from ._arrays import FLOATS, Array, Layout, Shape, checked_shape, checked_type, new_layout, spatial_axes
from ._calls import Recipe, call
from ._codes import Family
from ._public import RANK, of_rank
from ._scatter import check_indices, plan_scatter
from ._windows import Window, kernel_sizes, paddings, pooled_length, strides_or


def _given_lengths(output_size: Any, shape: Shape, axes: range) -> list[int]:
    if is_sequence(output_size) and len(axes) < entry_count(output_size) == len(shape):
        full = checked_shape(output_size, "output_size")
        if any(full[a] != shape[a] for a in range(len(shape)) if a not in axes):
            raise ValueError(f"output_size must match input {shape} on the axes that aren't pooled, got {shown(full)}")
        output_size = full[axes.start : axes.stop]
    return per_axis(output_size, "output_size", len(axes), lambda length: integer(length, "output_size", 1))


def _describe(
    input: Layout,
    indices: Layout,
    rank: int,
    channels_last: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    output_size: Any,
) -> Recipe:
    checked_type(input, "input")
    axes = spatial_axes(input.shape, "input", rank, channels_last)
    check_indices(indices, input.shape, "input")
    kernels = kernel_sizes(kernel_size, rank)
    strides, pads = strides_or(stride, kernels), paddings(padding, rank)
    if isinstance(pads, str) and output_size is None:
        raise ValueError(f"padding={padding!r} fits several sizes, so output_size must be given")
    given = None if output_size is None else _given_lengths(output_size, input.shape, axes)
    shape, windows = list(input.shape), {}
    for i, axis in enumerate(axes):
        count, (before, after) = pooled_length(input.shape, axis), (0, 0) if isinstance(pads, str) else pads[i]
        shape[axis] = given[i] if given else (count - 1) * strides[i] + kernels[i] - before - after
        if shape[axis] < 1:
            raise ValueError(
                f"padding {(before, after)} leaves no element on axis {axis}; use less, or give output_size"
            )
        windows[axis] = Window(shape[axis], kernels[i], strides[i], 1, before, after, count)
    result = new_layout(tuple(shape), input.dtype, input)
    return Recipe(
        (result,), lambda outputs: plan_scatter(Family.SCATTER_PUT, (input, indices), outputs[0], axes, windows)
    )


def _max_unpoolNd(
    input: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    output_size: PerAxis | None = None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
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
    settings = RANK, channels_last, kernel_size, stride, padding, output_size
    return call(_describe, (input, indices), settings, out, threads)


def _describe_gradient(grad_output: Layout, indices: Layout, rank: int, channels_last: Any) -> Recipe:
    checked_type(grad_output, "grad_output", FLOATS)
    axes = spatial_axes(grad_output.shape, "grad_output", rank, channels_last)
    if len(indices.shape) != len(grad_output.shape):
        raise ValueError(f"indices must have as many axes as grad_output {grad_output.shape}, got {indices.shape}")
    shape = tuple(indices.shape[a] if a in axes else length for a, length in enumerate(grad_output.shape))
    check_indices(indices, shape, "grad_output on the axes that aren't pooled")
    if any(0 in (grad_output.shape[a], shape[a]) for a in axes):
        raise ValueError(f"the pooled axes of grad_output {grad_output.shape} and indices {shape} must not be empty")
    result = new_layout(shape, grad_output.dtype, grad_output)
    return Recipe((result,), lambda outputs: plan_scatter(Family.GATHER_LAST, (grad_output, indices), outputs[0], axes))


def _max_unpoolNd_backward(
    grad_output: ArrayLike,
    indices: ArrayLike,
    *,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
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
    return call(_describe_gradient, (grad_output, indices), (RANK, channels_last), out, threads)


_FORWARD = {
    "output_size": (
        "sequence of int, optional",
        "The result's pooled lengths, or its whole shape. By default ``(L - 1) * stride + kernel_size``, less padding.",
    )
}

max_unpool1d = of_rank(_max_unpoolNd, 1, **_FORWARD)
max_unpool2d = of_rank(_max_unpoolNd, 2, **_FORWARD)
max_unpool3d = of_rank(_max_unpoolNd, 3, **_FORWARD)
max_unpool1d_backward = of_rank(_max_unpoolNd_backward, 1)
max_unpool2d_backward = of_rank(_max_unpoolNd_backward, 2)
max_unpool3d_backward = of_rank(_max_unpoolNd_backward, 3)
