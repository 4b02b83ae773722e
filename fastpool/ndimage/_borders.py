"""The value of a constant border. SciPy takes any number as `cval`, and fastpool one that the input's type holds."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from .._check.arguments import real_number
from .._check.arrays import Array, native
from ._errors import ArgumentError
from ._windows import Window


def border_value(cval: Any, window: Window, result: np.dtype[Any]) -> int | float:
    """A plain number, which is 0 unless some border is constant."""
    if "constant" not in window.modes:
        return 0
    value = cval[()] if type(cval) is np.ndarray else cval
    if isinstance(value, numbers.Integral | np.bool_) and -(2**63) <= int(value) < 2**64:
        return int(value)
    number = real_number(value, "cval")
    if math.isnan(number) and result.kind in "biu":
        raise ArgumentError(f"cval is NaN, which a result of dtype {result} can't hold; pass output=float")
    return number


def nearest_held(value: int | float, dtype: np.dtype[Any]) -> int | float:
    """For an integer type or bool, it loses its fraction and stops at the type's ends. That keeps the values' order."""
    if dtype.kind not in "biu":
        with np.errstate(over="ignore"):
            return float(np.array(float(value)).astype(dtype))
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return int(min(max(value, low), high))


def is_held(value: int | float, dtype: np.dtype[Any]) -> bool:
    if math.isnan(value):
        return dtype.kind not in "biu"
    return value == 0 or nearest_held(value, dtype) == value


def working_type(input: np.dtype[Any], value: int | float, result: np.dtype[Any]) -> np.dtype[Any]:
    """The input's, or one that holds as much of a border's value as the result's does."""
    if is_held(value, input) or native(result) == native(input):
        return native(input)
    if result.kind not in "biu":
        return np.dtype(np.float64)
    return np.promote_types(input, result) if input.kind in "biu" else native(input)


def saturated(values: Array, dtype: np.dtype[Any]) -> Array:
    """For a result of that type. In an integer one, they stop at its ends."""
    if dtype.kind not in "iu":
        return values
    with np.errstate(invalid="ignore"):
        result = values.astype(dtype)
    if values.dtype.kind in "biu":
        below = values < nearest_held(np.iinfo(dtype).min, values.dtype)
        above = values > nearest_held(np.iinfo(dtype).max, values.dtype)
    else:
        floats = values.astype(np.float64, copy=False)
        below, above = floats <= float(np.iinfo(dtype).min), floats >= float(np.iinfo(dtype).max)
    result[below] = np.iinfo(dtype).min
    result[above] = np.iinfo(dtype).max
    return result
