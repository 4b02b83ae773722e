"""A statistic of the window around each element, as one call of `pool`, in the type that SciPy would give."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._api.pool import pool
from .._check.arguments import Method
from .._check.arrays import Array, native
from ._arrays import Target
from ._borders import border_value, is_held, nearest_held, saturated, working_type
from ._windows import Window


def _has_no_windows(input: Array, window: Window) -> bool:
    return not input.size or not window.axes


def _pooled(input: Array, method: Method, window: Window, value: int | float, **options: Any) -> Array:
    held = nearest_held(value, input.dtype) if value else 0
    return pool(input, method, **window.keywords(), padding_value=held, **options)


def _as_numbers(input: Array) -> Array:
    """Means and quantiles have no result of bools."""
    return input.astype(np.uint8) if input.dtype.kind == "b" else input


def _tap_at(input: Array, rank: int, window: Window, value: int | float, target: Target) -> Array:
    last = window.taps - 1
    if rank in (0, last):
        return _pooled(input, "max" if rank else "min", window, value, out=target.out_for(native(input.dtype)))
    numbers = _as_numbers(input)
    own = native(numbers.dtype)
    quantile = {"q": rank / last, "interpolation": "nearest", "dtype": own}
    return _pooled(numbers, "quantile", window, value, **quantile, out=target.out_for(own))


def ranked(input: Array, rank: int, window: Window, cval: Any, target: Target) -> Array:
    """The tap at that place among each window's sorted ones."""
    value = border_value(cval, window, target.dtype)
    if _has_no_windows(input, window):
        return target.filled(input.copy())
    if is_held(value, input.dtype) or native(input.dtype) == native(target.dtype):
        return target.filled(_tap_at(input, rank, window, value, target))
    wide = input.astype(working_type(input.dtype, value, target.dtype), copy=False)
    return target.filled(saturated(_tap_at(wide, rank, window, value, target), target.dtype))


def minimum(input: Array, window: Window, cval: Any, target: Target) -> Array:
    return ranked(input, 0, window, cval, target)


def maximum(input: Array, window: Window, cval: Any, target: Target) -> Array:
    return ranked(input, window.taps - 1, window, cval, target)


def _truncated_mean(numbers: Array, window: Window, value: int | float, target: Target) -> Array:
    own = native(numbers.dtype)
    if own.kind in "iu":
        return _pooled(numbers, "mean", window, value, dtype=own, rounding="trunc", out=target.out_for(own))
    # A true division keeps a whole mean whole. One that was a last bit too small would lose 1.
    sums = _pooled(numbers, "sum", window, value, dtype=np.float64)
    sums /= window.taps
    return sums


def _real_mean(input: Array, window: Window, cval: Any, target: Target) -> Array:
    value = border_value(cval, window, target.dtype)
    numbers = _as_numbers(input)
    rounds_like_result = target.dtype.kind not in "biu" and target.dtype == native(input.dtype)
    is_foreign = not is_held(value, numbers.dtype)
    if is_foreign and not rounds_like_result:
        numbers = numbers.astype(np.float64)
    if target.dtype.kind in "biu":
        means = _truncated_mean(numbers, window, value, target)
        return target.filled(saturated(means, target.dtype) if is_foreign else means)
    dtype = target.dtype if target.dtype in (native(numbers.dtype), np.float32) else np.dtype(np.float64)
    return target.filled(_pooled(numbers, "mean", window, value, dtype=dtype, out=target.out_for(dtype)))


def mean(input: Array, window: Window, cval: Any, target: Target) -> Array:
    if _has_no_windows(input, window):
        return target.filled(input.copy())
    if input.dtype.kind != "c":
        return _real_mean(input, window, cval, target)
    result = np.empty_like(input, target.dtype)
    _real_mean(input.real, window, np.real(cval), Target(result.real.dtype, result.real))
    _real_mean(input.imag, window, np.imag(cval), Target(result.imag.dtype, result.imag))
    return target.filled(result)
