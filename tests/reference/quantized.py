"""The twins of fastpool.quantized."""

import numpy as np

from . import forward
from .reductions import divide, total
from .windows import as_array, deliver


def _clamp(result, low, high):
    limits = np.iinfo(result.dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    return np.clip(result.astype(np.int64), low, high).astype(result.dtype)


def max_pool2d(
    input,
    kernel_size,
    stride=None,
    padding=0,
    *,
    ceil_mode=False,
    activation_min=None,
    activation_max=None,
    out=None,
    threads=None,
):
    result = forward.max_pool(2, input, kernel_size, stride, padding, 1, ceil_mode, channels_last=True)
    return deliver(_clamp(result, activation_min, activation_max), out)


def avg_pool2d(
    input,
    kernel_size,
    stride=None,
    padding=0,
    *,
    ceil_mode=False,
    activation_min=None,
    activation_max=None,
    count_include_pad=False,
    zero_point=0,
    out=None,
    threads=None,
):
    x = as_array(input)
    windows = forward.sliding(2, x.shape, True, kernel_size, stride, padding, 1, ceil_mode)
    counts = forward.divisors(windows, count_include_pad, None)
    sums = total(windows.gather(x), windows.real) + int(zero_point) * (counts - windows.real_taps)
    result = windows.result(divide(sums, counts, x.dtype, "half_away"))
    return deliver(_clamp(result, activation_min, activation_max), out)
