"""Pooling over any axes, with borders and missing data."""

from functools import partial
from inspect import Signature, signature

import ml_dtypes
import numpy as np

from fastpool._check.arguments import NOT_GIVEN

from . import reductions, weighted
from .footprints import box_of, footprint_windows
from .reductions import is_float, narrow, pick
from .windows import Windows, as_array, deliver, per_axis, sliding_taps


class Unfilled(ValueError):
    """An integer result has no fill that tells the windows that fall short from the others."""


def axes_and_kernels(shape, kernel_size, axes):
    ndim, bare = len(shape), kernel_size is None or np.isscalar(kernel_size)
    if axes is None:
        if bare and ndim > 2:
            raise ValueError("an integer kernel_size needs axes")
        axes = range(-ndim if bare else -len(kernel_size), 0)
    axes = [int(axes)] if np.isscalar(axes) else [int(axis) for axis in axes]
    if not axes or not all(-ndim <= axis < ndim for axis in axes) or len({a % ndim for a in axes}) < len(axes):
        raise ValueError("axes must be distinct axes of the input")
    return [axis % ndim for axis in axes], per_axis(kernel_size, len(axes))


def output_shape(
    shape,
    kernel_size=NOT_GIVEN,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    *,
    footprint=None,
    axes=None,
    padding_mode=None,
):
    if footprint is not None:
        kernel_size, stride = box_of(footprint, stride)
    axes, kernels = axes_and_kernels(shape, kernel_size, axes)
    taps, _ = sliding_taps([shape[a] for a in axes], kernels, stride, padding, dilation, ceil_mode, padding_mode)
    return tuple(len(taps[axes.index(axis)]) if axis in axes else length for axis, length in enumerate(shape))


def _with_constant(array, axes, value):
    """Append the element that constant padding refers to."""
    longer = np.full([length + (axis in axes) for axis, length in enumerate(array.shape)], value, array.dtype)
    longer[tuple(map(slice, array.shape))] = array
    return longer


def over_boxes(
    reduce,
    input,
    kernel_size=NOT_GIVEN,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    *,
    footprint=None,
    axes=None,
    padding_mode=None,
    padding_value=0,
    where=None,
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    fill_value=None,
    out=None,
    threads=None,
    **own,
):
    shape = np.shape(input)
    axes, kernels = axes_and_kernels(shape, kernel_size if footprint is None else np.shape(footprint), axes)
    if footprint is None:
        windows = Windows.sliding(shape, axes, kernels, stride, padding, dilation, ceil_mode, padding_mode)
    else:
        windows = footprint_windows(shape, axes, footprint, stride, padding, dilation, ceil_mode, padding_mode)
    constant = [axis for axis, mode in zip(axes, per_axis(padding_mode, len(axes)), strict=True) if mode == "constant"]
    missing = where, nan_policy, nodata, min_count, fill_value
    over_windows = partial(reduce_windows, reduce, input, windows, constant, padding_value, *missing)
    return deliver(each_quantile(over_windows, **own) if np.ndim(own.get("q")) else over_windows(**own), out)


def each_quantile(over_windows, q, **own):
    """Stack the results of a sequence `q`. An empty one gives none of the median's."""
    results = [over_windows(q=one, **own) for one in (q if len(q) else [0.5])]
    return (np.ma.stack if np.ma.isMaskedArray(results[0]) else np.stack)(results)[: len(q)]


def beside(nodata):
    """What a valid float result becomes, where it equals this scalar."""
    limits = ml_dtypes.finfo(nodata.dtype)
    if nodata == 0:
        return limits.smallest_normal
    return np.nextafter(nodata, nodata.dtype.type(0 if nodata >= limits.max else np.inf))


def _keep_apart(result, is_valid, nodata):
    with np.errstate(over="ignore"):
        nodata = np.array(nodata).astype(result.dtype)[()]
    clashes = is_valid & (result == nodata)
    if clashes.any() and not is_float(result.dtype):
        raise Unfilled("a valid result equals nodata")
    if clashes.any():
        result[clashes] = beside(nodata)


def weighs(reduce):
    """Whether a weight means more to it than that an element of weight 0 is missing."""
    return "weights" in signature(reduce).parameters


def reduce_windows(
    reduce,
    input,
    windows,
    constant,
    padding_value,
    where,
    nan_policy,
    nodata,
    min_count,
    fill_value,
    weights=None,
    **own,
):
    """Apply `reduce(values, valid, **own)`, which may also return the taps that it chose, and fill short windows.

    If it `weighs`, it also gets any weights, as the functions of weighted.py take them.
    """
    x, masked = as_array(input), np.ma.isMaskedArray(input)
    present = ~np.ma.getmaskarray(input) & np.broadcast_to(where is None or np.asarray(where) != 0, x.shape)
    values = windows.gather(_with_constant(x, constant, padding_value))
    valid = windows.gather(_with_constant(present, constant, True)) & windows.real
    if nan_policy == "omit" or (nodata is not None and np.isnan(nodata)):
        valid &= ~np.isnan(values)
    if nodata is not None and not np.isnan(nodata):
        valid &= values != np.array(nodata).astype(x.dtype)
    if weights is not None:
        each = np.broadcast_to(weighted.as_longdouble(as_array(weights)), x.shape)
        weights = np.where(valid, windows.gather(_with_constant(each, constant, 1)), 0)
        valid &= weights != 0

    short = (valid.sum(-1) < min_count) | (valid.sum(-1) <= own.get("ddof", -1))
    if weights is not None and "ddof" in own:
        short |= weighted.freedom(weights, own["ddof"]) <= 0
    if weights is not None and weighs(reduce):
        own["weights"] = weights
    result = reduce(values, valid & ~short[..., None], **own)
    result, tap = result if isinstance(result, tuple) else (result, None)
    if fill_value is None and nodata is not None and not np.isnan(nodata) and not masked:
        _keep_apart(result, ~short & valid.any(-1), nodata)
    fill = next(value for value in (fill_value, nodata, np.nan) if value is not None)
    if is_float(result.dtype) or not np.isnan(fill):
        result[short] = np.array(fill).astype(result.dtype)
    elif short.any() and not masked:
        raise Unfilled("fill_value is needed")
    result = np.ma.array(windows.result(result), mask=windows.result(short)) if masked else windows.result(result)
    if tap is None:
        return result
    indices = np.where(short, -1, pick(np.broadcast_to(windows.offsets, values.shape), tap))
    return result, windows.result(indices).astype(tap.dtype)


def _pooling(reduce):
    """Turn a reduction into a function that takes its arguments and those of `over_boxes`."""
    _, input, *shared, _ = signature(over_boxes).parameters.values()
    _, _, *own = signature(reduce).parameters.values()

    def function(*args, **options):
        return over_boxes(reduce, **function.__signature__.bind(*args, **options).arguments)

    function.reduce = reduce
    function.__signature__ = Signature(sorted([input, *own, *shared], key=lambda parameter: parameter.kind))
    return function


def _extreme(largest, values, valid, return_indices, index_dtype):
    tap = reductions.extreme_tap(values, valid, largest)
    return (pick(values, tap), tap.astype(index_dtype)) if return_indices else pick(values, tap)


def mean_dtype(values, dtype):
    return dtype if dtype is not None else values.dtype if is_float(values.dtype) else np.float64


@_pooling
def max_pool(values, valid, *, return_indices=False, index_dtype=np.int64):
    return _extreme(True, values, valid, return_indices, index_dtype)


@_pooling
def min_pool(values, valid, *, return_indices=False, index_dtype=np.int64):
    return _extreme(False, values, valid, return_indices, index_dtype)


@_pooling
def mean_pool(values, valid, *, weights=None, dtype=None, rounding="half_even"):
    if weights is not None:
        return narrow(weighted.mean(values, weights), mean_dtype(values, dtype))
    sums, counts = reductions.total(values, valid), np.maximum(valid.sum(-1), 1)
    return reductions.divide(sums, counts, mean_dtype(values, dtype), rounding)


@_pooling
def sum_pool(values, valid, *, weights=None, dtype=None):
    if weights is not None:
        return narrow(weighted.total(values, weights), mean_dtype(values, dtype))
    default = {"b": np.int64, "i": np.int64, "u": np.uint64}.get(values.dtype.kind, values.dtype)
    return narrow(reductions.total(values, valid), default if dtype is None else dtype)


@_pooling
def var_pool(values, valid, *, weights=None, ddof=0, dtype=None):
    if weights is not None:
        return narrow(weighted.variance(values, weights, ddof), mean_dtype(values, dtype))
    return narrow(reductions.deviation(values, valid, ddof, 2), mean_dtype(values, dtype))


@_pooling
def std_pool(values, valid, *, weights=None, ddof=0, dtype=None):
    if weights is not None:
        return narrow(np.sqrt(abs(weighted.variance(values, weights, ddof))), mean_dtype(values, dtype))
    return narrow(reductions.deviation(values, valid, ddof, 1), mean_dtype(values, dtype))


@_pooling
def median_pool(values, valid, *, dtype=None, rounding="half_even"):
    return reductions.median(values, valid, mean_dtype(values, dtype), rounding)


@_pooling
def quantile_pool(values, valid, q, *, method="linear", dtype=None, rounding="half_even"):
    return reductions.quantile(values, valid, q, method, mean_dtype(values, dtype), rounding)


@_pooling
def mode_pool(values, valid):
    return reductions.mode(values, valid)
