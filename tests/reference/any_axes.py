"""Pooling over any axes, with missing data."""

import numpy as np

from . import reductions
from .reductions import is_float
from .windows import Windows, as_array, deliver, sliding_taps


def _pooled_axes(ndim, kernel_size, axes):
    if axes is None:
        if np.isscalar(kernel_size) and ndim > 2:
            raise ValueError("an integer kernel_size needs axes")
        axes = range(-ndim if np.isscalar(kernel_size) else -len(kernel_size), 0)
    axes = [int(axes)] if np.isscalar(axes) else [int(axis) for axis in axes]
    if not axes or not all(-ndim <= axis < ndim for axis in axes) or len({a % ndim for a in axes}) < len(axes):
        raise ValueError("axes must be distinct axes of the input")
    return tuple(axis % ndim for axis in axes)


def _windows(x, axes, kernel_size, *geometry):
    return Windows.sliding(x.shape, _pooled_axes(x.ndim, kernel_size, axes), kernel_size, *geometry)


def _pool(reduce, x, windows, nan_policy, nodata, min_count):
    """Apply `reduce(values, valid)`, then fill the windows that have too few valid taps."""
    values = windows.gather(x)
    valid = np.broadcast_to(windows.real, values.shape)
    if nan_policy == "omit" or (nodata is not None and np.isnan(nodata)):
        valid = valid & ~np.isnan(values)
    if nodata is not None and not np.isnan(nodata):
        nodata = np.array(nodata).astype(x.dtype)
        valid = valid & (values != nodata)
    enough = valid.sum(-1) >= min_count
    result = reduce(values, valid & enough[..., None])
    if not enough.all():
        result[~enough] = np.array(np.nan if nodata is None else nodata).astype(result.dtype)
    return windows.result(result)


def _extreme(largest, x, windows, missing, return_indices, index_dtype):
    def reduce(values, valid):
        return reductions.pick(values, reductions.extreme_tap(values, valid, largest))

    if return_indices:
        return reductions.extreme(windows, x, largest, True, index_dtype)
    return _pool(reduce, x, windows, *missing)


def _mean_dtype(x, dtype):
    return dtype if dtype is not None else x.dtype if is_float(x.dtype) else np.float64


def output_shape(shape, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, *, axes=None):
    axes = _pooled_axes(len(shape), kernel_size, axes)
    real, _ = sliding_taps([shape[axis] for axis in axes], kernel_size, stride, padding, dilation, ceil_mode)
    return tuple(len(real[axes.index(axis)]) if axis in axes else length for axis, length in enumerate(shape))


def max_pool(
    input,
    kernel_size,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    *,
    axes=None,
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    return_indices=False,
    index_dtype=np.int64,
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = _windows(x, axes, kernel_size, stride, padding, dilation, ceil_mode)
    return deliver(_extreme(True, x, windows, (nan_policy, nodata, min_count), return_indices, index_dtype), out)


def min_pool(
    input,
    kernel_size,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    *,
    axes=None,
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    return_indices=False,
    index_dtype=np.int64,
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = _windows(x, axes, kernel_size, stride, padding, dilation, ceil_mode)
    return deliver(_extreme(False, x, windows, (nan_policy, nodata, min_count), return_indices, index_dtype), out)


def mean_pool(
    input,
    kernel_size,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    *,
    axes=None,
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    dtype=None,
    rounding="half_even",
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = _windows(x, axes, kernel_size, stride, padding, dilation, ceil_mode)

    def reduce(values, valid):
        sums, counts = reductions.total(values, valid), np.maximum(valid.sum(-1), 1)
        return reductions.divide(sums, counts, _mean_dtype(x, dtype), rounding)

    return deliver(_pool(reduce, x, windows, nan_policy, nodata, min_count), out)


def sum_pool(
    input,
    kernel_size,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    *,
    axes=None,
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    dtype=None,
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = _windows(x, axes, kernel_size, stride, padding, dilation, ceil_mode)
    if dtype is None:
        dtype = {"b": np.int64, "i": np.int64, "u": np.uint64}.get(x.dtype.kind, x.dtype)

    def reduce(values, valid):
        return reductions.narrow(reductions.total(values, valid), dtype)

    return deliver(_pool(reduce, x, windows, nan_policy, nodata, min_count), out)


def median_pool(
    input,
    kernel_size,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    *,
    axes=None,
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    dtype=None,
    rounding="half_even",
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = _windows(x, axes, kernel_size, stride, padding, dilation, ceil_mode)

    def reduce(values, valid):
        return reductions.median(values, valid, _mean_dtype(x, dtype), rounding)

    return deliver(_pool(reduce, x, windows, nan_policy, nodata, min_count), out)


def quantile_pool(
    input,
    q,
    kernel_size,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    *,
    method="linear",
    axes=None,
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    dtype=None,
    rounding="half_even",
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = _windows(x, axes, kernel_size, stride, padding, dilation, ceil_mode)

    def reduce(values, valid):
        return reductions.quantile(values, valid, q, method, _mean_dtype(x, dtype), rounding)

    return deliver(_pool(reduce, x, windows, nan_policy, nodata, min_count), out)


def mode_pool(
    input,
    kernel_size,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    *,
    axes=None,
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = _windows(x, axes, kernel_size, stride, padding, dilation, ceil_mode)
    return deliver(_pool(reductions.mode, x, windows, nan_policy, nodata, min_count), out)
