"""What is computed over each window, and the checks of the arguments that say so."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .arguments import choice, entry_count, flag, integer, real_number, shown
from .arrays import FLOATS, Array, checked_type, native, type_of

_ROUNDINGS = {
    "half_even": _core.FP_HALF_EVEN,
    "half_away": _core.FP_HALF_AWAY,
    "trunc": _core.FP_TRUNC,
    "floor": _core.FP_FLOOR,
}
_INTERPOLATIONS = {
    "linear": _core.FP_LINEAR,
    "lower": _core.FP_LOWER,
    "higher": _core.FP_HIGHER,
    "nearest": _core.FP_NEAREST,
    "midpoint": _core.FP_MIDPOINT,
}
_NAMES = {_core.FP_MAX: "max", _core.FP_MIN: "min", _core.FP_SUM: "sum", _core.FP_NORM: "norm"}
_NAMES |= {_core.FP_QUANTILE: "quantile", _core.FP_MODE: "mode", _core.FP_VARIANCE: "var", _core.FP_DEVIATION: "std"}


class Reduction(NamedTuple):
    """The results' dtypes, what masks need to know, and an ``fp_reduction``, which documents the other fields."""

    family: int
    dtype: np.dtype[Any]
    index_dtype: np.dtype[Any] | None = None
    total_dtype: np.dtype[Any] | None = None  # of the sums before their division, if they are a result too
    fewest: int | None = None  # the `min_count` under a mask; None if the function takes no masks
    stated_fill: Any = None  # the caller's `fill_value` or `nodata`, as a result holds it
    divide: int = _core.FP_BY_CONSTANT
    divisor: int = 1
    rounding: int = _core.FP_HALF_EVEN
    backward: bool = False
    omit_nan: bool = False
    has_nodata: bool = False
    nodata: int = 0
    min_count: int = 0
    fill: int = 0
    fill_value: float = 0.0
    masked: bool = False
    tallied: bool = False
    padding: int = 0
    ddof: float = 0.0
    clamp: bool = False
    low: int = 0
    high: int = 0
    zero_point: int = 0
    power: float = 0.0
    scale: float = 0.0
    bias: float = 0.0
    quantile: float = 0.5
    interpolation: int = _core.FP_MIDPOINT

    @property
    def dtypes(self) -> tuple[np.dtype[Any], ...]:
        return tuple([dtype for dtype in (self.dtype, self.index_dtype, self.total_dtype) if dtype is not None])

    @property
    def lacks_fill(self) -> bool:
        return self.stated_fill is None and self.dtype.kind in "biu"

    @property
    def leaves_short_windows(self) -> bool:
        """Whether a window may fall short, and the engine's result for it won't do."""
        return self.min_count > 0 and (self.index_dtype is not None or self.lacks_fill)

    @property
    def name(self) -> str:
        if (self.family, self.quantile, self.interpolation) == (_core.FP_QUANTILE, 0.5, _core.FP_MIDPOINT):
            return "median"
        return "mean" if self.divide != _core.FP_BY_CONSTANT or self.divisor != 1 else _NAMES[self.family]


def rounding_of(value: Any) -> int:
    return _ROUNDINGS[choice(value, "rounding", _ROUNDINGS)]


def as_dtype(value: Any, name: str) -> np.dtype[Any]:
    try:
        if value is None or not isinstance(value, str | type | np.dtype):
            raise TypeError
        return np.dtype(value)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(f"{name} must be a dtype, got {shown(value)}") from None


def extreme(family: int, input: Array, return_indices: Any, index_dtype: Any) -> Reduction:
    try:
        width = as_dtype(index_dtype, "index_dtype")
    except TypeError:
        width = None
    if width is None or width not in (np.dtype(np.int32), np.dtype(np.int64)):
        raise ValueError(f"index_dtype must be np.int64 or np.int32, got {shown(index_dtype)}")
    return Reduction(family, native(input.dtype), width if flag(return_indices, "return_indices") else None)


def result_dtype(dtype: Any, input: Array, default: Any, refused: str = "b") -> np.dtype[Any]:
    """The result type of an average, a sum, a quantile or a variance. It has none of the `refused` kinds."""
    candidates: Any = default, native(input.dtype), np.float32, np.float64
    allowed = [d for d in map(np.dtype, candidates) if d.kind not in refused]
    wanted = np.dtype(default) if dtype is None else native(as_dtype(dtype, "dtype"))
    if type_of(wanted) is None or wanted not in allowed:
        names = ", ".join(dict.fromkeys(map(str, allowed)))
        raise TypeError(f"dtype must be one of {names} for {input.dtype} input, got {shown(dtype)}")
    return wanted


def average(dtype: np.dtype[Any], count_include_pad: Any, divisor_override: Any, rounding: Any) -> Reduction:
    divide = _core.FP_BY_PADDED_TAPS if flag(count_include_pad, "count_include_pad") else _core.FP_BY_REAL_TAPS
    mean = Reduction(_core.FP_SUM, dtype, divide=divide, rounding=rounding_of(rounding))
    if divisor_override is None:
        return mean
    divisor = integer(divisor_override, "divisor_override", -(2**63) + 1, 2**63 - 1)
    if divisor == 0:
        raise ValueError("divisor_override must be None or an integer other than 0, got 0")
    return mean._replace(divide=_core.FP_BY_CONSTANT, divisor=divisor)


def quantile(dtype: np.dtype[Any], rounding: int, q: Any, method: Any) -> Reduction:
    if entry_count(q) >= 0:
        raise TypeError(f"q must be one number, so make a call for each quantile; got {shown(q)}")
    share = real_number(q, "q")
    if not 0 <= share <= 1:
        advice = "; divide a percentile by 100" if 1 < share <= 100 else ""
        raise ValueError(f"q must be from 0 to 1, got {shown(q)}{advice}")
    interpolation = _INTERPOLATIONS[choice(method, "method", _INTERPOLATIONS)]
    if (share, interpolation) == (0.5, _core.FP_LINEAR):
        interpolation = _core.FP_MIDPOINT  # which is the same, and needs no counts
    return Reduction(_core.FP_QUANTILE, dtype, rounding=rounding, quantile=share, interpolation=interpolation)


def spread(family: int, dtype: np.dtype[Any], ddof: Any) -> Reduction:
    lost = real_number(ddof, "ddof")
    if not 0 <= lost < math.inf:
        raise ValueError(f"ddof must be a finite number from 0 on, got {shown(ddof)}")
    return Reduction(family, dtype, ddof=lost)


def statistic(name: str, input: Array, *options: Any) -> Reduction:
    """Of the any-axes function of that name, given the keywords that only it has."""
    is_float, own = checked_type(input, "input") in FLOATS, native(input.dtype)
    if name in ("max", "min"):
        return extreme(_core.FP_MAX if name == "max" else _core.FP_MIN, input, *options)
    if name == "mode":
        return Reduction(_core.FP_MODE, own)
    if name == "sum":
        default: Any = own if is_float else np.uint64 if own.kind == "u" else np.int64
        return Reduction(_core.FP_SUM, result_dtype(options[0], input, default))
    default = own if is_float else np.float64
    if name in ("var", "std"):
        family = _core.FP_VARIANCE if name == "var" else _core.FP_DEVIATION
        return spread(family, result_dtype(options[0], input, default, refused="biu"), options[1])
    dtype, rounding = result_dtype(options[0], input, default), rounding_of(options[1])
    if name == "mean":
        return Reduction(_core.FP_SUM, dtype, divide=_core.FP_BY_REAL_TAPS, rounding=rounding)
    return quantile(dtype, rounding, *options[2:])


def by_method(method: str, input: Array, dtype: Any, rounding: Any, return_indices: bool = False) -> Reduction:
    """As `statistic`, for a function that has one set of keywords for all its methods."""
    rounding_of(rounding)
    if method not in ("max", "min", "mode"):
        if method == "median":
            return statistic("quantile", input, dtype, rounding, 0.5, "midpoint")
        return statistic(method, input, dtype, 0 if method in ("var", "std") else rounding)
    if dtype is not None and native(as_dtype(dtype, "dtype")) != native(input.dtype):
        raise TypeError(f"dtype must be the input's own for method {method!r}, {input.dtype}, got {shown(dtype)}")
    return statistic(method, input, return_indices, np.int64)
