"""Fractional max pooling and its gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _core
from .._check._windows import FRACTIONAL
from .._check.arguments import Flag, Integer, PerAxis, Real, Shape, shown
from .._check.arrays import FLOATS, Array, as_array, checked_type, spatial_axes
from .._check.statistics import extreme_outputs
from .._run._call import call
from .._run._operation import Operation
from .operations import to_indices
from .public import RANK, SHAPE_INPUT, of_ranks


def _describe(input: Array, samples: Array, first: int, end: int, return_indices: Any, index_dtype: Any) -> Operation:
    outputs = extreme_outputs("max", input, return_indices, index_dtype)
    return Operation(outputs, FRACTIONAL, range(first, end), inputs=("data", "samples"))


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
    with _core.DefaultFloats():
        return samples.astype(dtype)


def _fractional_max_poolNd(
    input: ArrayLike,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: Real | Sequence[Real] | None = None,
    return_indices: bool = False,
    random_samples: ArrayLike | None = None,
    *,
    rng: Any = None,
    index_dtype: DTypeLike = np.int64,
    channels_last: Flag = False,
    out: Array | Sequence[Array] | None = None,
    threads: Integer | None = None,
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
    precision = np.float64 if checked_type(array, "input") == _core.FP_F64 else np.float32
    axes = spatial_axes(array.shape, "input", RANK, channels_last)
    before, behind = array.shape[: axes.start], array.shape[axes.stop :]
    samples = _samples(random_samples, rng, (*before, *behind, RANK), precision)
    # As in PyTorch, a plane's samples are (W, H) in 2d but (D, H, W) in 3d. The engine is shown each plane's first.
    firsts = (samples[..., ::-1] if RANK == 2 else samples).flatten()[::RANK].reshape(before + (1,) * RANK + behind)
    options = axes.start, axes.stop, return_indices, index_dtype
    return call(_describe, (array, firsts), options, (kernel_size, output_size, output_ratio), out, threads)


def _fractional_max_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    indices: ArrayLike,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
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
    return call(to_indices, (grad_output, indices), (FRACTIONAL, RANK, channels_last), (), out, threads, input)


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

fractional_max_pool2d, fractional_max_pool3d = of_ranks(_fractional_max_poolNd, (2, 3), **_FORWARD)
fractional_max_pool2d_backward, fractional_max_pool3d_backward = of_ranks(
    _fractional_max_poolNd_backward, (2, 3), input=SHAPE_INPUT
)
