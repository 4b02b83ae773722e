"""What is computed over each window, and the checks of the arguments that say so."""

from __future__ import annotations

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from ._arguments import choice, flag, integer, real, shown
from ._arrays import HasLayout, native
from ._codes import ROUNDINGS, Divide, Family, type_of
from ._windows import Windows


class Reduction(NamedTuple):
    family: Family
    dtype: np.dtype[Any]  # of the result
    index_dtype: np.dtype[Any] | None = None
    divide: Divide = Divide.CONSTANT
    divisor: int = 1
    rounding: int = 0
    gradient: bool = False  # the windows are those of the forward function, whose adjoint this is
    omit_nan: bool = False
    nodata: int | float | None = None
    min_count: int = 1
    clamp: tuple[int, int] | None = None
    zero_point: int = 0
    power: float = 0.0
    scale: float = 0.0
    bias: float = 0.0

    @property
    def name(self) -> str:
        return "mean" if self.divide != Divide.CONSTANT or self.divisor != 1 else self.family.name.lower()

    @property
    def skips_missing(self) -> bool:
        return self.omit_nan or self.nodata is not None


def as_dtype(value: Any, name: str) -> np.dtype[Any]:
    try:
        if value is None or not isinstance(value, str | type | np.dtype):
            raise TypeError
        return np.dtype(value)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(f"{name} must be a dtype, got {shown(value)}") from None


def extreme(family: Family, input: HasLayout, windows: Windows, return_indices: Any, index_dtype: Any) -> Reduction:
    try:
        width = as_dtype(index_dtype, "index_dtype")
    except TypeError:
        width = None
    if width is None or width not in (np.dtype(np.int32), np.dtype(np.int64)):
        raise ValueError(f"index_dtype must be np.int64 or np.int32, got {shown(index_dtype)}")
    if not flag(return_indices, "return_indices"):
        return Reduction(family, native(input.dtype))
    plane = tuple(windows[axis].length for axis in sorted(windows))
    if math.prod(plane) - 1 > np.iinfo(width).max:
        raise ValueError(f"index_dtype {width} can't index a plane of shape {plane}; use np.int64")
    return Reduction(family, native(input.dtype), width)


def result_dtype(dtype: Any, input: HasLayout, default: Any) -> np.dtype[Any]:
    """The result type of an average, a sum or a median."""
    allowed = [np.dtype(d) for d in (default, native(input.dtype), np.float32, np.float64) if np.dtype(d).kind != "b"]
    wanted = np.dtype(default) if dtype is None else as_dtype(dtype, "dtype")
    if type_of(wanted) is None or wanted not in allowed:
        names = ", ".join(dict.fromkeys(map(str, allowed)))
        raise TypeError(f"dtype must be one of {names} for {input.dtype} input, got {shown(dtype)}")
    return wanted


def average(dtype: np.dtype[Any], count_include_pad: Any, divisor_override: Any, rounding: Any) -> Reduction:
    divide = Divide.PADDED_TAPS if flag(count_include_pad, "count_include_pad") else Divide.REAL_TAPS
    mean = Reduction(Family.SUM, dtype, divide=divide, rounding=choice(rounding, "rounding", ROUNDINGS))
    if divisor_override is None:
        return mean
    divisor = integer(divisor_override, "divisor_override", -(2**63) + 1, 2**63 - 1)
    if divisor == 0:
        raise ValueError("divisor_override must be None or an integer other than 0, got 0")
    return mean._replace(divide=Divide.CONSTANT, divisor=divisor)


def with_missing(reduction: Reduction, input: HasLayout, nan_policy: Any, nodata: Any, min_count: Any) -> Reduction:
    omit = bool(choice(nan_policy, "nan_policy", ("propagate", "omit")))
    count = integer(min_count, "min_count", 1)
    if reduction.index_dtype is not None and (omit or nodata is not None or count > 1):
        raise ValueError("return_indices can't be combined with nan_policy='omit', nodata or min_count")
    value = None if nodata is None else _nodata_in(native(input.dtype), nodata)
    if value != value:
        omit, value = True, None
    if count > 1 and value is None and reduction.dtype.kind in "biu":
        raise ValueError(f"min_count={shown(count)} needs a nodata to fill a result of dtype {reduction.dtype} with")
    return reduction._replace(omit_nan=omit and input.dtype.kind not in "biu", nodata=value, min_count=count)


def _nodata_in(dtype: np.dtype[Any], nodata: Any) -> int | float:
    """The value as the dtype holds it, or NaN."""
    exact = isinstance(nodata, numbers.Integral | np.bool_)
    number = int(nodata) if exact and dtype.kind in "biu" else real(int(nodata) if exact else nodata, "nodata")
    if number != number:
        return number
    if dtype.kind in "biu":
        low, high = (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
        if low <= number <= high and number == int(number):
            return int(number)
    else:
        with np.errstate(all="ignore"):
            held = float(np.float64(number).astype(dtype))
        if math.isinf(held) == math.isinf(number):
            return held
    raise ValueError(f"nodata must fit the input's dtype {dtype}, got {shown(nodata)}")
