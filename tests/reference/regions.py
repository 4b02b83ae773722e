"""Groups, areas and pyramids."""

import math
from functools import partial

import numpy as np

from . import any_axes, reductions, weighted
from .any_axes import axes_and_kernels, mean_dtype, reduce_windows
from .statistics import STATISTICS, each_statistic
from .windows import Windows, as_array, deliver


def members_of(offsets=None, ids=None, num_segments=None, groups=None):
    """Return the positions that each group holds, and the number of axes that they lie in."""
    if ids is None:
        return [np.arange(a, b) for a, b in zip(map(int, offsets[:-1]), map(int, offsets[1:]), strict=True)], 1
    found = {}
    for position, id in enumerate(np.ravel(ids).tolist()):
        found.setdefault(id, []).append(position)
    if groups is None:
        groups = range(max([-1, *found]) + 1 if num_segments is None else num_segments)
    return [found.get(int(id), []) for id in groups], np.ndim(ids)


def _as_windows(shape, members, rank, axis):
    """In these, an empty axis has one element that none holds."""
    table = np.full((len(members), max([1, *map(len, members)])), -1)
    for row, own in zip(table, members, strict=True):
        row[: len(own)] = own
    axes = range(axis % len(shape), axis % len(shape) + rank)
    longer = [max(length, a in axes) for a, length in enumerate(shape)]
    return Windows(longer, axes, (len(members), *[1] * (rank - 1)), table[None])


def reduce_members(reduce, input, members, rank, axis, *missing, **own):
    """Reduce the elements at each list of positions, which are those of `rank` axes from `axis` on."""
    shape = np.shape(input)
    windows = _as_windows(shape, members, rank, axis)
    result = reduce_windows(reduce, input, windows, [a for a in windows.axes if not shape[a]], 0, *missing, **own)
    joined = windows.axes[1:]
    return tuple(part.squeeze(joined) for part in result) if isinstance(result, tuple) else result.squeeze(joined)


def each_of(over, method, where, nan_policy, nodata, options):
    """As `each_statistic`, where `min_count` has a default. `over(reduce, *missing, **own)` reduces the windows."""

    def over_one(name, reduce, min_count, fill_value, **own):
        fewest = int(not STATISTICS[name].allows_empty) if min_count is None else min_count
        reduced = partial(over, reduce, where, nan_policy, nodata, fewest, fill_value)
        return any_axes.each_quantile(reduced, **own) if np.ndim(own.get("q")) else reduced(**own)

    return each_statistic(over_one, method, options)


def segment_pool(
    input,
    method,
    *,
    offsets=None,
    ids=None,
    num_segments=None,
    groups=None,
    axis=0,
    return_indices=False,
    q=None,
    interpolation="linear",
    ddof=0,
    dtype=None,
    rounding="half_even",
    weights=None,
    nan_policy="propagate",
    nodata=None,
    min_count=None,
    where=None,
    fill_value=None,
    out=None,
    threads=None,
):
    members, rank = members_of(offsets, ids, num_segments, groups)

    def over(reduce, *missing, **own):
        return reduce_members(reduce, input, members, rank, axis, *missing, **own)

    options = {"q": q, "interpolation": interpolation, "ddof": ddof, "dtype": dtype, "rounding": rounding}
    options |= {"weights": weights, "min_count": min_count, "fill_value": fill_value}
    if return_indices:
        options["return_indices"] = True
    return deliver(each_of(over, method, where, nan_policy, nodata, options), out)


def segment_pool_backward(grad_output, input, method, *, offsets=None, ids=None, axis=0, out=None, threads=None):
    grad, shape = as_array(grad_output), input if isinstance(input, tuple) else np.shape(input)
    if 0 in shape:
        return deliver(np.zeros(shape, grad.dtype), out)
    groups = _as_windows(shape, *members_of(offsets, ids, grad.shape[axis % len(shape)]), axis)
    shares = reductions.widen(groups.flatten(np.expand_dims(grad, groups.axes[1:])))[..., None]
    if method == "mean":
        shares = shares / np.maximum(groups.real_taps, 1)[..., None]
    elif method != "sum":
        tap = reductions.extreme_tap(groups.gather(as_array(input)), groups.real, method == "max")
        shares = np.where(np.arange(groups.offsets.shape[-1]) == tap[..., None], shares, 0)
    return deliver(reductions.narrow(groups.scatter(shares), grad.dtype), out)


def _shares(windows):
    """Each tap's overlap with its cell, in units in which both are whole."""
    shares = np.ones(windows.offsets.shape, np.int64)
    taps = np.unravel_index(np.maximum(windows.offsets, 0), windows.lengths)
    cells = np.indices(windows.counts).reshape(len(windows.counts), -1, 1)
    for i, o, length, count in zip(taps, cells, windows.lengths, windows.counts, strict=True):
        shares *= np.minimum((i + 1) * count, (o + 1) * length) - np.maximum(i * count, o * length)
    return shares


def reduce_areas(change, input, output_size, axes, dtype, rounding, *missing, weights=None):
    """The weighted mean of `change(values)`."""
    axes, sizes = axes_and_kernels(np.shape(input), output_size, axes)
    windows = Windows.adaptive(np.shape(input), sorted(axes), [sizes[i] for i in np.argsort(axes)])

    def reduce(values, valid, weights=None):
        if weights is not None:
            return reductions.narrow(
                weighted.mean(change(values), weights * _shares(windows)), mean_dtype(values, dtype)
            )
        weights, wide = np.where(valid, _shares(windows), 0), reductions.widen(change(values))
        with np.errstate(all="ignore"):
            sums = np.where(valid, wide * (weights if reductions.is_float(values.dtype) else weights.astype(object)), 0)
            return reductions.divide(sums.sum(-1), np.maximum(weights.sum(-1), 1), mean_dtype(values, dtype), rounding)

    return reduce_windows(reduce, input, windows, [], 0, *missing, weights=weights)


def area_pool(
    input,
    output_size,
    *,
    axes=None,
    dtype=None,
    rounding="half_even",
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    weights=None,
    where=None,
    fill_value=None,
    out=None,
    threads=None,
):
    missing = where, nan_policy, nodata, min_count, fill_value
    means = reduce_areas(lambda values: values, input, output_size, axes, dtype, rounding, *missing, weights=weights)
    return deliver(means, out)


def level_calls(input, factors, method="mean", *, axes=None, dtype=None, rounding="half_even", **options):
    """Yield the keywords with which the method's own function gives each level from the input."""
    shape, own = np.shape(input), as_array(input).dtype
    if method in ("mean", "median"):
        options["rounding"], dtype = rounding, own if dtype is None and (own.kind, method) != ("b", "mean") else dtype
    options |= {"dtype": dtype} if method in ("mean", "median", "sum") else {}
    kernel = [1] * len(shape)
    for entry in factors:
        for axis, factor in zip(*axes_and_kernels(shape, entry, axes), strict=True):
            kernel[axis] = min(kernel[axis] * (factor or math.inf), shape[axis])
        pooled = tuple(axis for axis, length in enumerate(shape) if length)
        yield options | {"kernel_size": tuple(kernel[axis] for axis in pooled), "axes": pooled, "ceil_mode": True}


def pyramid(
    input,
    factors,
    method="mean",
    *,
    axes=None,
    cascade=False,
    dtype=None,
    rounding="half_even",
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    where=None,
    fill_value=None,
    threads=None,
):
    options = {"axes": axes, "dtype": dtype, "rounding": rounding, "nan_policy": nan_policy, "nodata": nodata}
    options |= {"min_count": min_count, "fill_value": fill_value}
    function = getattr(any_axes, f"{method}_pool")
    if not cascade:
        return [function(input, **call) for call in level_calls(input, factors, method, **options, where=where)]
    levels, options = [], options | {"where": where}
    for entry in factors:
        levels += pyramid(input, [entry], method, **options)
        input, options = levels[-1], options_above(input, entry, method, options)
    return levels


def options_above(input, entry, method, options):
    """Those of a cascade's next level, where the windows that fell short are missing, and no value is."""
    gaps = {key: options[key] for key in ("axes", "nan_policy", "nodata", "where") if key in options}
    fewest = options.get("min_count", 1)
    source = np.ma.array(np.asarray(input), mask=np.ma.getmask(input))  # NumPy can't copy bfloat16's default fill
    (masked,) = pyramid(source, [entry], "max", **gaps, min_count=max(fewest, 1))
    is_valid = ~np.ma.getmaskarray(masked) | (fewest == 0)
    fill, nodata = options.get("fill_value"), options.get("nodata")
    above = options | {"where": is_valid, "nan_policy": "propagate", "nodata": None}
    if fill is not None or nodata != nodata:
        return above
    # In a plain array, no valid result equals nodata.
    return above | {"fill_value" if np.ma.isMaskedArray(input) else "nodata": nodata}
