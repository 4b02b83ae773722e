"""Pooling of detection boxes, as torchvision defines it, and its gradients."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._check._rois import checked_rois
from .._check.arguments import Flag, Integer, PerAxis, Real, Shape, Window, entry_count, flag, integer, shown
from .._check.arrays import FLOATS, Array, as_array, as_template, checked_type, gradient_shape, native, with_values
from .._check.outputs import Output
from .._run._call import call_given
from .._run._operation import Operation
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
def _operation(name: str, dtype: np.dtype[Any]) -> Operation:
    return Operation([Output(name, native(dtype))])


def _size(output_size: Any) -> Shape:
    entries = entry_count(output_size)
    if entries not in (-1, 1, 2):
        raise ValueError(f"output_size must be an integer or a pair, got {shown(output_size)}")
    size = [integer(length, "output_size", 0) for length in (output_size if entries > 0 else [output_size])]
    if max(size) >= 2**62:
        raise MemoryError(f"a result with output_size {shown(output_size)} is too large to allocate")
    return size[0], size[-1]


def _run(name: str, inputs: dict[str, Any], like: Any, size: Shape | None, boxes: Any, *arguments: Any) -> Array:
    """A gradient has no size. `cutting` is the scale, and roi_align's two arguments after it."""
    *cutting, channels_last, out, threads = arguments
    shape = like if isinstance(like, tuple) else like.shape
    rows = 1 if flag(channels_last, "channels_last") else 2
    if len(shape) != 4:
        raise ValueError(f"input must have the axes {'(N, C, H, W)' if rows == 2 else '(N, H, W, C)'}, got {shape}")
    if not all([0 < length < 2**31 for length in shape[rows : rows + 2]]):
        raise ValueError(f"input must have from 1 to 2**31 - 1 rows and columns, got shape {shape}")
    is_gradient = size is None
    source = inputs["gradient" if is_gradient else "data"]
    size = size or source.shape[rows : rows + 2]
    is_narrow = (source if like is shape else like).itemsize < 8
    with _core.DefaultFloats():
        rois = checked_rois(boxes, shape[0], size, is_narrow, *cutting)
    if is_gradient:
        rois = rois[rois[:, 0, 0, 0].argsort(kind="stable")]
    axes = (0, _core.FP_ROIS, len(rois)), (rows, _core.FP_BINS, size[0]), (rows + 1, _core.FP_BINS, size[1])
    windows = {axis: Window(kind, shape[axis], count, shape[axis], 1, 1, 0, 0, 0) for axis, kind, count in axes}
    given = None if out is None else (out,)
    operation = _operation(name, source.dtype)
    result: Array = call_given(operation, {**inputs, "regions": rois}, windows, given, optional_threads(threads), like)[
        0
    ]
    return result


def pool_boxes(name: str, input: Any, boxes: Any, output_size: Any, *arguments: Any) -> Array:
    data = as_array(input, "input")
    checked_type(data, "input", FLOATS)
    return _run(name, {"data": data}, data, _size(output_size), boxes, *arguments)


def _gradient(name: str, grad_output: Any, input: Any, *arguments: Any) -> Array:
    grad = as_array(grad_output, "grad_output")
    like = as_template(input)
    shape = gradient_shape(grad, like)
    inputs = {"gradient": grad, "data": like if name == "roi_pool_gradient" else None}
    return _run(name, inputs, shape if isinstance(like, tuple) else like, None, *arguments)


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
    return pool_boxes("roi_pool", input, boxes, output_size, spatial_scale, channels_last, out, threads)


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
    return pool_boxes("roi_align", input, *arguments)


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
    return _gradient("roi_pool_gradient", grad_output, with_values(input), *arguments)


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
    return _gradient("roi_align_gradient", grad_output, input, *arguments)
