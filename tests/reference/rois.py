"""Detection boxes, a sample at a time. What decides a count of pixels or samples is in the data's precision."""

import math
from itertools import product

import numpy as np

from .reductions import extreme_tap, narrow, widen
from .windows import as_array, deliver, per_axis


def _boxes(boxes):
    if isinstance(boxes, list) and boxes and np.ndim(boxes[0]) == 2:
        boxes = [[image, *box] for image, own in enumerate(boxes) for box in np.asarray(own).astype(float)]
    rows = np.asarray(boxes).astype(float).reshape(-1, 5).tolist()
    return [(int(image), (y1, y2), (x1, x2)) for image, x1, y1, x2, y2 in rows]


def _first(x, channels_last):
    return np.moveaxis(as_array(x), -1, 1) if channels_last else as_array(x)


def _result(y, dtype, channels_last, out):
    return deliver(narrow(np.moveaxis(y, 1, -1) if channels_last else y, dtype), out)


def _real(dtype):
    return np.float64 if np.dtype(dtype).itemsize == 8 else np.float32


def _bins(corners, scale, count, length, real):
    scaled = [float(real(corner) * real(scale)) for corner in corners]
    start, end = (int(math.copysign(math.floor(abs(place) + 0.5), place)) for place in scaled)
    size = real(max(end - start + 1, 1)) / real(count or 1)
    edges = [(start + math.floor(real(o) * size), start + math.ceil(real(o + 1) * size)) for o in range(count)]
    return [range(max(low, 0), min(high, length)) for low, high in edges]


def _maxima(x, boxes, size, scale):
    """Yield the place of each bin that has pixels, and for each channel the place of its maximum."""
    channels = np.arange(x.shape[1])
    for k, (image, *sides) in enumerate(boxes):
        bins = [
            _bins(side, scale, n, length, _real(x.dtype))
            for side, n, length in zip(sides, size, x.shape[2:], strict=True)
        ]
        for (i, rows), (j, columns) in product(*map(enumerate, bins)):
            if rows and columns:
                taps = x[image, :, rows.start : rows.stop, columns.start : columns.stop]
                taps = taps.reshape(len(channels), len(rows) * len(columns))
                row, column = divmod(extreme_tap(taps, np.ones(taps.shape, bool)), len(columns))
                yield (k, channels, i, j), (image, channels, rows.start + row, columns.start + column)


def roi_pool(input, boxes, output_size, spatial_scale=1.0, *, channels_last=False, out=None, threads=None):
    x, boxes, size = _first(input, channels_last), _boxes(boxes), per_axis(output_size, 2)
    y = np.zeros((len(boxes), x.shape[1], *size), x.dtype)
    for bin, winner in _maxima(x, boxes, size, spatial_scale):
        y[bin] = x[winner]
    return _result(y, x.dtype, channels_last, out)


def roi_pool_backward(grad_output, input, boxes, spatial_scale=1.0, *, channels_last=False, out=None, threads=None):
    grad, x = _first(grad_output, channels_last), _first(input, channels_last)
    sums = np.zeros(x.shape, np.longdouble)
    for bin, winner in _maxima(x, _boxes(boxes), grad.shape[2:], spatial_scale):
        sums[winner] += widen(grad[bin])
    return _result(sums, grad.dtype, channels_last, out)


def _weights(corners, scale, count, length, ratio, aligned, real):
    """A matrix with each pixel's weight in each bin."""

    def extent(real):
        start, end = (real(corner) * real(scale) - real(aligned / 2) for corner in corners)
        return start, end - start if aligned else max(end - start, real(1))

    samples = ratio if ratio > 0 else math.ceil(extent(real)[1] / real(count or 1))
    (start, size), weights = extent(float), np.zeros((count, length + 1), np.longdouble)
    for o, j in product(range(count), range(samples)):
        place = start + (o + (j + 0.5) / samples) * size / count
        if -1 <= round(place, 10) <= length:
            pixel, part = divmod(min(max(place, 0), length - 1), 1)
            weights[o, int(pixel) : int(pixel) + 2] += np.array([1 - part, part]) / samples
    return weights[:, :length]


def _matrices(boxes, size, plane, scale, *sampling):
    for image, *sides in _boxes(boxes):
        yield (
            image,
            *(_weights(side, scale, n, length, *sampling) for side, n, length in zip(sides, size, plane, strict=True)),
        )


def roi_align(
    input,
    boxes,
    output_size,
    spatial_scale=1.0,
    sampling_ratio=-1,
    aligned=False,
    *,
    channels_last=False,
    out=None,
    threads=None,
):
    x, size = _first(input, channels_last), per_axis(output_size, 2)
    matrices = _matrices(boxes, size, x.shape[2:], spatial_scale, sampling_ratio, aligned, _real(x.dtype))
    y = [down @ widen(x[image]) @ across.T for image, down, across in matrices]
    return _result(np.reshape(y, (len(y), x.shape[1], *size)), x.dtype, channels_last, out)


def roi_align_backward(
    grad_output,
    input,
    boxes,
    spatial_scale=1.0,
    sampling_ratio=-1,
    aligned=False,
    *,
    channels_last=False,
    out=None,
    threads=None,
):
    grad, like = (
        _first(grad_output, channels_last),
        np.empty(input, grad_output.dtype) if type(input) is tuple else input,
    )
    sums = np.zeros(_first(like, channels_last).shape, np.longdouble)
    sampling = spatial_scale, sampling_ratio, aligned, _real(like.dtype)
    for own, (image, down, across) in zip(
        grad, _matrices(boxes, grad.shape[2:], sums.shape[2:], *sampling), strict=True
    ):
        sums[image] += down.T @ widen(own) @ across
    return _result(sums, grad.dtype, channels_last, out)
