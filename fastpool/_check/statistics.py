"""From the name of a statistic and the arguments that it takes to an output, or an error.

Which arguments those are, and which type its result has, its record in the engine says.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _core
from .arguments import choice, entry_count, flag, integer, real_number, shown
from .arrays import FLOATS, Array, checked_type, native, type_of
from .outputs import STATISTICS, Mean, Output, Quantiles, Variance
from .weights import refuse_unweighable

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


def rounding_of(value: Any) -> int:
    return _ROUNDINGS[choice(value, "rounding", _ROUNDINGS)]


def as_dtype(value: Any, name: str) -> np.dtype[Any]:
    try:
        if value is None or not isinstance(value, str | type | np.dtype):
            raise TypeError
        return np.dtype(value)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(f"{name} must be a dtype, got {shown(value)}") from None


def result_dtype(dtype: Any, input: Array, default: Any, refused: str = "b", case: str = "") -> np.dtype[Any]:
    """The type of a result that has a choice: the default, the input's own or a float. It is of no `refused` kind.

    `case` tells an error what else narrows the choice.
    """
    candidates: Any = default, native(input.dtype), np.float32, np.float64
    allowed = [d for d in map(np.dtype, candidates) if d.kind not in refused]
    wanted = np.dtype(default) if dtype is None else native(as_dtype(dtype, "dtype"))
    if type_of(wanted) is None or wanted not in allowed:
        names = ", ".join(dict.fromkeys(map(str, allowed)))
        raise TypeError(f"dtype must be one of {names} for {input.dtype} input{case}, got {shown(dtype)}")
    return wanted


def _dtype_of(name: str, input: Array, dtype: Any, is_weighted: bool) -> np.dtype[Any]:
    """A statistic without a choice takes only its own type."""
    rule = STATISTICS[name].result
    is_float = checked_type(input, "input") in FLOATS
    own = native(input.dtype)
    if is_weighted and STATISTICS[name].takes_dtype:
        return result_dtype(dtype, input, own if is_float else np.float64, "biu", " with weights")
    if rule == _core.FP_GIVES_TOTAL:
        integers = np.uint64 if own.kind == "u" else np.int64
        return result_dtype(dtype, input, own if is_float else integers)
    if rule in (_core.FP_GIVES_CENTRE, _core.FP_GIVES_FLOAT):
        refused = "biu" if rule == _core.FP_GIVES_FLOAT else "b"
        return result_dtype(dtype, input, own if is_float else np.float64, refused)
    if rule != _core.FP_GIVES_ELEMENT:
        return np.dtype(np.int64)
    if dtype is not None and native(as_dtype(dtype, "dtype")) != own:
        raise TypeError(f"dtype must be the input's own for method {name!r}, {input.dtype}, got {shown(dtype)}")
    return own


def _checked_q(q: Any) -> float:
    number = real_number(q, "q")
    if not 0 <= number <= 1:
        advice = "; divide a percentile by 100" if 1 < number <= 100 else ""
        raise ValueError(f"q must be from 0 to 1, got {shown(q)}{advice}")
    return number


def _quantiles(q: Any, interpolation: Any, interpolation_name: str) -> Quantiles:
    have_axis = entry_count(q) >= 0
    if isinstance(q, np.ndarray) and q.ndim > 1:
        raise ValueError(f"q must be a number or a sequence of them, got an array of shape {q.shape}")
    numbers = [_checked_q(one) for one in (q if have_axis else [q])]
    way = _INTERPOLATIONS[choice(interpolation, interpolation_name, _INTERPOLATIONS)]
    # A linear median is its midpoint, which needs no counts.
    at_half = _core.FP_MIDPOINT if way == _core.FP_LINEAR else way
    return Quantiles(tuple([(number, at_half if number == 0.5 else way) for number in numbers]), have_axis)


def _variance(ddof: Any) -> Variance:
    number = real_number(ddof, "ddof")
    if not 0 <= number < math.inf:
        raise ValueError(f"ddof must be a finite number from 0 on, got {shown(ddof)}")
    return Variance(number)


def output_of(
    name: str,
    input: Array,
    dtype: Any = None,
    rounding: Any = "half_even",
    ddof: Any = 0,
    q: Any = None,
    interpolation: Any = "linear",
    interpolation_name: str = "interpolation",
    *,
    is_weighted: bool = False,
) -> Output:
    """Of a listed statistic, which ignores `ddof`, `q` and `interpolation` unless it takes them."""
    if is_weighted:
        refuse_unweighable(name)
    output = Output(name, _dtype_of(name, input, dtype, is_weighted), rounding=rounding_of(rounding))
    if output.facts.takes_ddof:
        return output._replace(parameters=_variance(ddof))
    if output.facts.takes_quantile:
        return output._replace(parameters=_quantiles(q, interpolation, interpolation_name))
    return output


def extreme_outputs(name: str, input: Array, return_indices: Any, index_dtype: Any) -> list[Output]:
    """The maximum or the minimum, and perhaps its index."""
    values = output_of(name, input)
    try:
        width = as_dtype(index_dtype, "index_dtype")
    except TypeError:
        width = None
    if width is None or width not in (np.dtype(np.int32), np.dtype(np.int64)):
        raise ValueError(f"index_dtype must be np.int64 or np.int32, got {shown(index_dtype)}")
    return [values, Output(f"arg{name}", width)] if flag(return_indices, "return_indices") else [values]


def average_divisor(count_include_pad: Any, divisor_override: Any) -> Mean:
    counts_padding = flag(count_include_pad, "count_include_pad")
    if divisor_override is None:
        return Mean(_core.FP_BY_PADDED_TAPS if counts_padding else _core.FP_BY_VALID_TAPS)
    divisor = integer(divisor_override, "divisor_override", -(2**63) + 1, 2**63 - 1)
    if divisor == 0:
        raise ValueError("divisor_override must be None or an integer other than 0, got 0")
    return Mean(_core.FP_BY_CONSTANT, divisor)
