"""Fractional max pooling and its gradient."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arguments import PerAxis, per_axis, real, shown
from ._arrays import FLOATS, Array, Layout, Shape, as_array, checked_type, spatial_axes
from ._calls import Recipe, call
from ._codes import Family, Kind, Type
from ._gradients import Template, full_layout, routed, template
from ._plan import plan_reduction, pooling
from ._public import RANK, SHAPE_INPUT, of_rank
from ._reduction import extreme
from ._windows import Window, Windows, kernel_sizes, pooled_length, sizes


def _ratio(value: Any) -> float:
    if not 0 < (ratio := real(value, "output_ratio")) <= 1:
        raise ValueError(f"output_ratio must be above 0 and at most 1, got {shown(value)}")
    return ratio


def _windows(shape: Shape, axes: range, kernel_size: Any, output_size: Any, output_ratio: Any) -> Windows:
    kernels, lengths = kernel_sizes(kernel_size, len(axes)), [pooled_length(shape, axis) for axis in axes]
    if (output_size is None) == (output_ratio is None):
        raise ValueError("exactly one of output_size and output_ratio must be given")
    if output_size is None:
        ratios = per_axis(output_ratio, "output_ratio", len(axes), _ratio)
        name, counts = "output_ratio", [int(length * ratio) for length, ratio in zip(lengths, ratios, strict=True)]
    else:
        name, counts = "output_size", sizes(output_size, "output_size", len(axes))
    windows = {}
    for axis, length, kernel, count in zip(axes, lengths, kernels, counts, strict=True):
        if not 1 <= count <= length - kernel + 1:
            raise ValueError(
                f"{name} asks for {count} windows on axis {axis} of length {length}, "
                f"but kernel_size {kernel} allows from 1 to {length - kernel + 1}"
            )
        windows[axis] = Window(length, kernel, 1, 1, 0, 0, count, Kind.FRACTIONAL)
    return windows


def _describe(
    input: Layout, samples: Layout, rank: int, channels_last: Any, return_indices: Any, index_dtype: Any, *window: Any
) -> Recipe:
    axes = spatial_axes(input.shape, "input", rank, channels_last)
    windows = _windows(input.shape, axes, *window)
    r = extreme(Family.MAX, input, windows, return_indices, index_dtype)
    # The samples, seen with the input's axes. As in PyTorch, their last axis is (W, H) in 2d but (D, H, W) in 3d.
    shape, strides = ((*x[: axes.start], *[1] * rank, *x[axes.start : -1]) for x in (samples.shape, samples.strides))
    offsets = [samples.strides[-1] * i for i in ((1, 0) if rank == 2 else (0, 1, 2))]
    inputs = input, Layout(shape, strides, samples.dtype)
    return Recipe(
        pooling(input, windows, r).results, lambda outputs: plan_reduction(inputs, outputs, windows, r, offsets)
    )


def _samples(given: Any, rng: Any, shape: Shape, dtype: type[np.floating[Any]]) -> Array:
    if given is None:
        try:
            generator = np.random.default_rng(rng)
        except (TypeError, ValueError) as error:
            raise type(error)(f"rng must be a seed or a Generator, got {shown(rng)}: {error}") from None
        return generator.random(shape, dtype)  # type: ignore[arg-type]
    samples = as_array(given, "random_samples")
    checked_type(samples, "random_samples", FLOATS)
    if samples.shape != shape:
        raise ValueError(f"random_samples must have shape {shape}, got {samples.shape}")
    if samples.size and not 0 <= samples.min() <= samples.max() < 1:
        raise ValueError(f"random_samples must lie in [0, 1), got values from {samples.min()} to {samples.max()}")
    return samples.astype(dtype)


def _fractional_max_poolNd(
    input: ArrayLike,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | tuple[float, ...] | None = None,
    return_indices: bool = False,
    random_samples: ArrayLike | None = None,
    *,
    rng: Any = None,
    index_dtype: DTypeLike = np.int64,
    channels_last: bool = False,
    out: Array | tuple[Array, Array] | None = None,
    threads: int | None = None,
) -> Any:
    """Take the maxima of {N}-d windows at pseudo-random strides, which differ from plane to plane.

    The same samples give PyTorch's windows.

    {parameters}

    Returns
    -------
    ndarray, or a pair with the indices
        In the input's dtype and memory order.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> x = np.array([1, 5, 4, 2, 3], ndmin={N})
    >>> fastpool.fractional_max_pool{N}d(x, {row2}, {row2}, rng=0).ravel().tolist()
    [5, 3]
    """
    array = as_array(input, "input")
    real_type = np.float64 if checked_type(array, "input") == Type.F64 else np.float32
    axes = spatial_axes(array.shape, "input", RANK, channels_last)
    planes = array.shape[: axes.start] + array.shape[axes.stop :]
    samples = _samples(random_samples, rng, (*planes, RANK), real_type)
    settings = RANK, channels_last, return_indices, index_dtype, kernel_size, output_size, output_ratio
    return call(_describe, (array, samples), settings, out, threads)


def _describe_gradient(grad_output: Layout, indices: Layout, input: Template, rank: int, channels_last: Any) -> Recipe:
    full = full_layout(grad_output, input)
    axes = spatial_axes(full.shape, "input", rank, channels_last)
    for axis, (length, count) in enumerate(zip(full.shape, grad_output.shape, strict=True)):
        if not (1 <= count <= pooled_length(full.shape, axis) if axis in axes else count == length):
            raise ValueError(f"grad_output must have a shape that input {full.shape} pools to, got {grad_output.shape}")
    return routed(grad_output, indices, full, axes, None)


def _fractional_max_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    indices: ArrayLike,
    *,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the gradient of `fractional_max_pool{N}d`.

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
    >>> grad, indices = np.array([7.0, 9], ndmin={N}), np.array([1, 4], ndmin={N})
    >>> fastpool.fractional_max_pool{N}d_backward(grad, ({ones}5,), indices).ravel().tolist()
    [0.0, 7.0, 0.0, 0.0, 9.0]
    """
    return call(_describe_gradient, (grad_output, indices), (template(input), RANK, channels_last), out, threads)


_FORWARD = {
    "output_size": ("int or sequence of int, optional", "The result's length along each pooled axis."),
    "output_ratio": ("float or sequence of float, optional", "Instead of that, its ratio to the input's length."),
    "random_samples": (
        "array_like, optional",
        "Floats in [0, 1), shaped as the axes that aren't pooled and then one of length {N}: (W, H) in 2d, "
        "but (D, H, W) in 3d.",
    ),
    "rng": ("optional", "What `numpy.random.default_rng` takes. It draws the samples if none are given."),
}

fractional_max_pool2d = of_rank(_fractional_max_poolNd, 2, **_FORWARD)
fractional_max_pool3d = of_rank(_fractional_max_poolNd, 3, **_FORWARD)
fractional_max_pool2d_backward = of_rank(_fractional_max_poolNd_backward, 2, input=SHAPE_INPUT)
fractional_max_pool3d_backward = of_rank(_fractional_max_poolNd_backward, 3, input=SHAPE_INPUT)
