"""The forward functions with PyTorch's signatures. `n` is the number of pooled axes."""

import numpy as np

from .reductions import divide, extreme, narrow, norm, total, widen
from .windows import Planes, Windows, as_array, deliver, padding_pairs, per_axis, spatial_axes, strides_of


def sliding(n, shape, channels_last, *geometry):
    return Windows.sliding(shape, spatial_axes(n, len(shape), channels_last), *geometry)


def adaptive(n, shape, channels_last, output_size):
    return Windows.adaptive(shape, spatial_axes(n, len(shape), channels_last), output_size)


def divisors(windows, count_include_pad, divisor_override):
    if divisor_override is not None:
        return np.array([int(divisor_override)], object)
    return windows.padded_taps if count_include_pad else windows.real_taps


def checked_indices(indices, size):
    if indices.size and not 0 <= int(indices.min()) <= int(indices.max()) < size:
        raise IndexError("an index is outside the plane")
    return indices.astype(np.int64)


def channel_sums(values, axis, before, after):
    """Sum over channels c - before .. c + after, for each c."""
    values = np.moveaxis(values, axis, 0)
    sums = np.empty_like(values)
    for c in range(len(values)):
        sums[c] = values[max(c - before, 0) : c + after + 1].sum(0)
    return np.moveaxis(sums, 0, axis)


def max_pool(
    n,
    input,
    kernel_size,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    return_indices=False,
    *,
    index_dtype=np.int64,
    channels_last=False,
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = sliding(n, x.shape, channels_last, kernel_size, stride, padding, dilation, ceil_mode)
    return deliver(extreme(windows, x, True, return_indices, index_dtype), out)


def avg_pool(
    n,
    input,
    kernel_size,
    stride=None,
    padding=0,
    ceil_mode=False,
    count_include_pad=True,
    divisor_override=None,
    *,
    dilation=1,
    dtype=None,
    rounding="half_even",
    channels_last=False,
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = sliding(n, x.shape, channels_last, kernel_size, stride, padding, dilation, ceil_mode)
    sums, divisor = total(windows.gather(x), windows.real), divisors(windows, count_include_pad, divisor_override)
    return deliver(windows.result(divide(sums, divisor, x.dtype if dtype is None else dtype, rounding)), out)


def adaptive_max_pool(
    n, input, output_size, return_indices=False, *, index_dtype=np.int64, channels_last=False, out=None, threads=None
):
    x = as_array(input)
    return deliver(extreme(adaptive(n, x.shape, channels_last, output_size), x, True, return_indices, index_dtype), out)


def adaptive_avg_pool(
    n, input, output_size, *, dtype=None, rounding="half_even", channels_last=False, out=None, threads=None
):
    x = as_array(input)
    windows = adaptive(n, x.shape, channels_last, output_size)
    sums = total(windows.gather(x), windows.real)
    return deliver(windows.result(divide(sums, windows.real_taps, x.dtype if dtype is None else dtype, rounding)), out)


def lp_pool(
    n,
    input,
    norm_type,
    kernel_size,
    stride=None,
    ceil_mode=False,
    *,
    padding=0,
    dilation=1,
    channels_last=False,
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = sliding(n, x.shape, channels_last, kernel_size, stride, padding, dilation, ceil_mode)
    return deliver(windows.result(narrow(norm(windows.gather(x), windows.real, norm_type), x.dtype)), out)


def fractional_max_pool(
    n,
    input,
    kernel_size,
    output_size=None,
    output_ratio=None,
    return_indices=False,
    random_samples=None,
    *,
    rng=None,
    index_dtype=np.int64,
    channels_last=False,
    out=None,
    threads=None,
):
    x = as_array(input)
    planes = Planes(x.shape, spatial_axes(n, x.ndim, channels_last))
    if output_size is None:
        output_size = (np.multiply(planes.lengths, output_ratio)).astype(int)
    position_type = np.float64 if x.dtype == np.float64 else np.float32
    if random_samples is None:
        random_samples = np.random.default_rng(rng).random((*planes.others, n), position_type)
    samples = np.asarray(random_samples).astype(position_type).reshape(-1, n)
    if n == 2:
        samples = samples[:, ::-1]
    windows = Windows.fractional(x.shape, planes.axes, per_axis(kernel_size, n), per_axis(output_size, n), samples)
    return deliver(extreme(windows, x, True, return_indices, index_dtype), out)


def max_unpool(
    n,
    input,
    indices,
    kernel_size,
    stride=None,
    padding=0,
    output_size=None,
    *,
    channels_last=False,
    out=None,
    threads=None,
):
    x = as_array(input)
    planes = Planes(x.shape, spatial_axes(n, x.ndim, channels_last))
    if output_size is None:
        pads = padding_pairs(0 if isinstance(padding, str) and padding.lower() == "valid" else padding, n)
        geometry = zip(planes.lengths, per_axis(kernel_size, n), strides_of(stride, kernel_size, n), pads, strict=True)
        lengths = [(length - 1) * s + k - before - after for length, k, s, (before, after) in geometry]
    elif np.size(output_size) == x.ndim > n:
        lengths = [int(output_size[axis]) for axis in planes.axes]
    else:
        lengths = per_axis(output_size, n)
    values, size = planes.flatten(x), int(np.prod(lengths))
    targets = checked_indices(planes.flatten(as_array(indices)), size)
    result, rows = np.zeros((len(values), size), x.dtype), np.arange(len(values))
    for i in range(planes.size):
        result[rows, targets[:, i]] = values[:, i]
    return deliver(planes.restore(result, lengths), out)


def local_response_norm(input, size, alpha=1e-4, beta=0.75, k=1.0, *, channels_last=False, out=None, threads=None):
    x = as_array(input)
    wide = widen(x)
    with np.errstate(all="ignore"):
        squares = channel_sums(wide * wide, -1 if channels_last else 1, size // 2, (size - 1) // 2)
        return deliver(narrow(wide / (k + alpha * squares / size) ** beta, x.dtype), out)
