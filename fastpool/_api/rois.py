"""Pooling of detection boxes, as torchvision defines it, and its gradients."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._check._rois import checked_rois
from .._check._windows import GIVEN
from .._check.arguments import Flag, Integer, PerAxis, Real, Shape, Window, entry_count, flag, integer, shown
from .._check.arrays import FLOATS, Array, as_array, as_template, checked_type, gradient_shape, native, with_values
from .._check.reductions import Reduction
from .._run._call import Recipe, call_given
from .._threads import optional_threads
from .public import public

Boxes: TypeAlias = ArrayLike | Sequence[ArrayLike]

_BOXES = {
    "input": ("array_like", "Floats of shape ``(N, C, H, W)``, or ``(N, H, W, C)`` with `channels_last`."),
    "boxes": (
        "array_like or list of array_like",
        "Of shape ``(K, 5)``, as ``(image, x1, y1, x2, y2)``; or the ``(k, 4)`` corners for each image.",
    ),
    "output_size": ("int or a pair", "The rows and columns of bins that each box is cut into."),
    "spatial_scale": ("float", "Turns the boxes' coordinates into the input's pixels."),
    "sampling_ratio": ("int", "The samples along each side of a bin. From 0 down, its length in pixels, rounded up."),
    "aligned": ("bool", "Take a pixel's value to lie at its centre, half a pixel from its corner."),
    "out": ("ndarray, optional", "Receives the result, and is returned."),
}


@functools.cache
def _recipe(family: int, backward: bool, first: np.dtype[Any], second: np.dtype[Any] | None) -> Recipe:
    return Recipe(Reduction(family, native(first), backward=backward), [first, second, None, np.dtype(float)], GIVEN)


def _size(output_size: Any) -> Shape:
    entries = entry_count(output_size)
    if entries not in (-1, 1, 2):
        raise ValueError(f"output_size must be an integer or a pair, got {shown(output_size)}")
    size = [integer(length, "output_size", 0) for length in (output_size if entries > 0 else [output_size])]
    if max(size) >= 2**62:
        raise MemoryError(f"a result with output_size {shown(output_size)} is too large to allocate")
    return size[0], size[-1]


def _run(family: int, inputs: tuple[Any, Any], like: Any, size: Shape | None, boxes: Any, *arguments: Any) -> Array:
    """A gradient has no size. `cutting` is the scale, and roi_align's two arguments after it."""
    *cutting, channels_last, out, threads = arguments
    shape, rows = like if isinstance(like, tuple) else like.shape, 2 - flag(channels_last, "channels_last")
    if len(shape) != 4:
        raise ValueError(f"input must have the axes {'(N, C, H, W)' if rows == 2 else '(N, H, W, C)'}, got {shape}")
    if not all([0 < length < 2**31 for length in shape[rows : rows + 2]]):
        raise ValueError(f"input must have from 1 to 2**31 - 1 rows and columns, got shape {shape}")
    recipe = _recipe(family, size is None, *[None if array is None else array.dtype for array in inputs])
    size, narrow = size or inputs[0].shape[rows : rows + 2], (inputs[0] if like is shape else like).itemsize < 8
    with _core.DefaultFloats():
        rois = checked_rois(boxes, shape[0], size, narrow, *cutting)
    if recipe.reduction.backward:
        rois = rois[rois[:, 0, 0, 0].argsort(kind="stable")]
    axes = (0, _core.FP_ROIS, len(rois)), (rows, _core.FP_BINS, size[0]), (rows + 1, _core.FP_BINS, size[1])
    windows = {axis: Window(kind, shape[axis], count, shape[axis], 1, 1, 0, 0, 0) for axis, kind, count in axes}
    result: Array = call_given(recipe, (*inputs, None, rois), windows, out, optional_threads(threads), like)
    return result


def pool_boxes(family: int, input: Any, boxes: Any, output_size: Any, *arguments: Any) -> Array:
    data = as_array(input, "input")
    checked_type(data, "input", FLOATS)
    return _run(family, (data, None), data, _size(output_size), boxes, *arguments)


def _gradient(family: int, grad_output: Any, input: Any, *arguments: Any) -> Array:
    grad, like = as_array(grad_output, "grad_output"), as_template(input)
    shape = gradient_shape(grad, like)
    data = like if family == _core.FP_ROI_POOL else None
    return _run(family, (grad, data), shape if isinstance(like, tuple) else like, None, *arguments)


@public(**_BOXES)
def roi_pool(
    input: ArrayLike,
    boxes: Boxes,
    output_size: PerAxis,
    spatial_scale: Real = 1.0,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Take the maximum of each bin of each box, whose corners are rounded to pixels. A bin without any is 0.

    {parameters}

    Returns
    -------
    ndarray
        Of shape ``(K, C, h, w)``, or ``(K, h, w, C)``, in the input's dtype and memory order.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> image = np.arange(16.0).reshape(1, 1, 4, 4)
    >>> fastpool.roi_pool(image, [[0, 0, 0, 3, 1]], (1, 2)).tolist()
    [[[[5.0, 7.0]]]]
    """
    return pool_boxes(_core.FP_ROI_POOL, input, boxes, output_size, spatial_scale, channels_last, out, threads)


@public(**_BOXES)
def roi_align(
    input: ArrayLike,
    boxes: Boxes,
    output_size: PerAxis,
    spatial_scale: Real = 1.0,
    sampling_ratio: Integer = -1,
    aligned: Flag = False,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Take the mean of a grid of interpolated samples in each bin of each box. A sample outside the image is 0.

    {parameters}

    Returns
    -------
    ndarray
        Of shape ``(K, C, h, w)``, or ``(K, h, w, C)``, in the input's dtype and memory order.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> image = np.arange(16.0).reshape(1, 1, 4, 4)
    >>> fastpool.roi_align(image, [[0, 0, 0, 4, 2]], (1, 2), aligned=True).tolist()
    [[[[2.5, 4.5]]]]
    """
    arguments = boxes, output_size, spatial_scale, sampling_ratio, aligned, channels_last, out, threads
    return pool_boxes(_core.FP_ROI_ALIGN, input, *arguments)


@public(**_BOXES)
def roi_pool_backward(
    grad_output: ArrayLike,
    input: ArrayLike,
    boxes: Boxes,
    spatial_scale: Real = 1.0,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Compute the gradient of `roi_pool`. Each bin's goes to the pixel that `max_pool2d` would index.

    {parameters}

    Returns
    -------
    ndarray
        In the input's shape, and the dtype of `grad_output`.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> image = np.array([[[[1.0, 3.0, 2.0]]]])
    >>> fastpool.roi_pool_backward(np.ones((1, 1, 1, 2)), image, [[0, 0, 0, 2, 0]]).tolist()
    [[[[0.0, 2.0, 0.0]]]]
    """
    arguments = boxes, spatial_scale, channels_last, out, threads
    return _gradient(_core.FP_ROI_POOL, grad_output, with_values(input), *arguments)


@public(**_BOXES | {"input": ("array_like or tuple of int", "The forward function's input, or its shape.")})
def roi_align_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    boxes: Boxes,
    spatial_scale: Real = 1.0,
    sampling_ratio: Integer = -1,
    aligned: Flag = False,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Compute the gradient of `roi_align`.

    {parameters}

    Returns
    -------
    ndarray
        In the input's shape, and the dtype of `grad_output`.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.roi_align_backward(np.ones((1, 1, 1, 1)), (1, 1, 1, 3), [[0, 0, 0, 2, 1]], aligned=True).tolist()
    [[[[0.5, 0.5, 0.0]]]]
    """
    arguments = boxes, spatial_scale, sampling_ratio, aligned, channels_last, out, threads
    return _gradient(_core.FP_ROI_ALIGN, grad_output, input, *arguments)
