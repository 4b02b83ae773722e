"""From boxes to the engine's own copy of them, as an ``fp_roi`` each, or an error."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .arguments import real_number, shown
from .arrays import Array, as_array, type_of

_FARTHEST = 1e150  # pixels, to which corners are held so that their distance is finite
_NARROW_PLACES = 2**31  # below which torchvision's arithmetic is defined


def _numbers(value: Any, columns: int) -> Array:
    array = as_array(value, "boxes")
    if type_of(array.dtype) is None or array.dtype.kind == "b":
        raise TypeError(f"boxes must hold integers or floats, got {array.dtype}")
    if array.shape != (0,) and (array.ndim != 2 or array.shape[1] != columns):
        raise ValueError(f"boxes must have the shape (K, 5), or be a list of (k, 4) for each image, got {array.shape}")
    return np.array(array, np.float64).reshape(-1, columns)


def checked_boxes(boxes: Any, images: int) -> Array:
    """A float64 copy, with a row of the image and the corners for each."""
    if (
        isinstance(boxes, list | tuple)
        and boxes
        and (np.ndim(first := as_array(boxes[0], "boxes")) > 1 or not first.size)
    ):
        corners = [_numbers(own, 4) for own in boxes]
        rows = np.column_stack([np.repeat(range(len(boxes)), list(map(len, corners))), np.concatenate(corners)])
    else:
        rows = _numbers(boxes, 5)
    image = rows[:, 0]
    if not (known := (image >= 0) & (image < images)).all():
        at = known.argmin()
        raise IndexError(f"boxes[{at}] names image {image[at]:g}, but input has {images}")
    if not (whole := image == np.floor(image)).all():
        raise ValueError(f"boxes must start with a whole image number, got {image[whole.argmin()]:g}")
    if not (finite := np.isfinite(rows)).all():
        at = finite.all(1).argmin()
        raise ValueError(f"boxes must have finite corners, but boxes[{at}] has {rows[at, 1:].tolist()}")
    return rows


def checked_scale(spatial_scale: Any) -> float:
    if not 0 < (scale := real_number(spatial_scale, "spatial_scale")) < math.inf:
        raise ValueError(f"spatial_scale must be positive and finite, got {shown(spatial_scale)}")
    return scale


def _rounded(values: Any, narrow: bool) -> Any:
    """torchvision computes in the data's type, and its rounding decides how many pixels and samples a bin has."""
    return np.where(np.abs(values) < _NARROW_PLACES, np.asarray(values, np.float32), values) if narrow else values


def _corners(rows: Array, scale: float, narrow: bool) -> Array:
    """In pixels, as (corner, side, box), with the rows' side first."""
    corners = _rounded(rows[:, [2, 1, 4, 3]].T.reshape(2, 2, -1), narrow)
    return np.clip(_rounded(corners * _rounded(scale, narrow), narrow), -_FARTHEST, _FARTHEST)  # type: ignore[no-any-return]


def _listed(rows: Array, *fields: Any) -> Array:
    rois = np.empty((len(rows), 1, 1, 7))
    rois[:, 0, 0, 0] = rows[:, 0]
    for i, field in enumerate(fields):
        rois[:, 0, 0, 1 + i :: 3] = np.transpose(field)
    return rois


def pooled_rois(rows: Array, size: tuple[int, ...], scale: float, narrow: bool) -> Array:
    with np.errstate(all="ignore"):
        corners = _corners(rows, scale, narrow)
        start, end = np.trunc(corners) + np.trunc(2 * (corners - np.trunc(corners)))  # halves go away from 0
        return _listed(rows, start, _rounded(np.maximum(end - start + 1, 1) / np.reshape(size, (2, 1)), narrow), 0)


def aligned_rois(rows: Array, size: tuple[int, ...], scale: float, narrow: bool, ratio: int, aligned: bool) -> Array:
    least, bins = -math.inf if aligned else 1, np.reshape(size, (2, 1))
    samples: Any = min(ratio, 2**52)
    with np.errstate(all="ignore"):
        if ratio <= 0:
            start, end = _rounded(_corners(rows, scale, narrow) - aligned / 2, narrow)
            samples = np.ceil(_rounded(np.maximum(_rounded(end - start, narrow), least) / bins, narrow)).clip(0)
        start, end = _corners(rows, scale, False) - aligned / 2
        return _listed(rows, start, np.maximum(end - start, least) / bins, samples)
