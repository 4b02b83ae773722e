"""The arguments that say which taps are missing, what a border holds, and what a window with too few taps gives."""

from __future__ import annotations

import math
import numbers
from typing import Any, get_args

import numpy as np

from .. import _core
from .._core import DefaultFloats
from .arguments import NanPolicy, choice, integer, real_number, shown
from .arrays import native
from .methods import by_name
from .outputs import Missing, Output, Shortfall, Variance


def checked_missing(data: np.dtype[Any], nan_policy: Any, nodata: Any, padding_value: Any = 0) -> Missing:
    data = native(data)
    omits = choice(nan_policy, "nan_policy", get_args(NanPolicy)) == "omit"
    has_nodata = _nodata_number(nodata) is not None
    if nodata is not None and not has_nodata:
        omits = True
    return Missing(
        omit_nan=omits and data.kind not in "biu",
        has_nodata=has_nodata,
        nodata=_bits(_fitted(nodata, "nodata", data, "input")) if has_nodata else 0,
        padding_value=_bits(_fitted(padding_value, "padding_value", data, "input")),
    )


def with_shortfall(
    outputs: list[Output], min_count: Any, fill_value: Any, nodata: Any, has_default: bool = False
) -> list[Output]:
    """Gives each output its rule for windows with too few valid taps.

    If `min_count` `has_default`, None stands for the least that each output allows.
    """
    fills = by_name(fill_value, "fill_value", [output.statistic for output in outputs if output.facts.takes_fill])
    ruled = []
    for output in outputs:
        least = 0 if output.facts.allows_empty else 1
        fewest = least if has_default and min_count is None else integer(min_count, "min_count", least)
        rule = _shortfall(output, fewest, fills.get(output.statistic), nodata)
        if isinstance(output.parameters, Variance):
            rule = rule._replace(ddof=output.parameters.ddof)
        ruled.append(output._replace(shortfall=rule))
    return ruled


def short_error(output: Output, of_groups: bool) -> ValueError:
    """For a window that fell short where no fill can say so."""
    fewest = output.shortfall.min_count
    if not of_groups:
        lack = f"a window has fewer than {fewest} valid taps"
    elif fewest == 1:
        lack = "a group is empty"
    else:
        lack = f"a group has fewer than {fewest} valid elements"
    advice = "give a fill_value" if of_groups else "give a fill_value, or pass a masked array"
    return ValueError(f"{lack}, and a result of dtype {output.dtype} has no NaN to say so: {advice}")


def _shortfall(output: Output, fewest: int, fill_value: Any, nodata: Any) -> Shortfall:
    if isinstance(output.parameters, Variance):
        fewest = max(fewest, math.floor(output.parameters.ddof) + 1)
    fewest = min(fewest, 2**63 - 1)
    if output.facts.result == _core.FP_GIVES_COUNT:
        return Shortfall()
    if output.facts.result == _core.FP_GIVES_POSITION:
        return Shortfall(fewest, fill=_bits(np.int64(-1)))

    stated = _stated_fill(output.dtype, fill_value, nodata)
    if stated is not None:
        rule = Shortfall(fewest, _bits(stated), stated_fill=stated)
        # An element of the input can't be its nodata.
        marks_gaps = fill_value is None and output.facts.result != _core.FP_GIVES_ELEMENT
        return _reserving_fill(rule) if marks_gaps else rule
    if output.dtype.kind in "biu":
        return Shortfall(fewest, is_error=True)
    return Shortfall(fewest, _bits(_cast(math.nan, output.dtype)))


def _reserving_fill(rule: Shortfall) -> Shortfall:
    """For a fill that is `nodata`, which a valid result then mustn't equal."""
    fill = rule.stated_fill
    if fill == 0 and not rule.min_count:  # The 0 of an empty sum stays, so it is filled in.
        rule = rule._replace(min_count=1, fills_empty=True)
    return rule._replace(reserves_fill=True, stand_in=0 if fill.dtype.kind in "iu" else _next_float(fill))


def _next_float(value: Any) -> int:
    """The bits of the next value up; beside 0, of the smallest normal one; and from the largest, of the one below."""
    infinity = _bits(_cast(math.inf, value.dtype))
    sign = 1 << 8 * value.dtype.itemsize - 1
    bits = _bits(value)
    if bits in (0, sign):
        return infinity & -infinity  # the exponent's lowest bit
    return bits + 1 if bits < infinity - 1 else bits - 1


def clash_error(output: Output) -> ValueError:
    """For a valid integer result that equals the `nodata` which marks its gaps."""
    return ValueError(
        f"a valid {output.statistic} equals nodata, {output.shortfall.stated_fill}, and would read as a gap: give a "
        "fill_value that no result has, or the same number to allow that; or ask for a float result with dtype="
    )


def overflow_error(output: Output) -> OverflowError:
    """For an integer result that doesn't fit its type. Only a sum has a choice of a wider integer."""
    dtype = output.dtype
    if output.facts.result == _core.FP_GIVES_TOTAL and dtype.itemsize < 8:
        wider = "uint64" if dtype.kind == "u" else "int64"
        return OverflowError(f"a result doesn't fit {dtype}; ask for a wider integer with dtype=np.{wider}")
    return OverflowError(f"a result doesn't fit {dtype}; ask for a float result with dtype=np.float64")


def _stated_fill(dtype: np.dtype[Any], fill_value: Any, nodata: Any) -> Any:
    if fill_value is not None:
        return _fitted(fill_value, "fill_value", dtype, "result")
    number = _nodata_number(nodata)
    return None if number is None else _cast(number, dtype)


def _nodata_number(nodata: Any) -> int | float | None:
    """None for no value, and for NaN, which is omitted instead."""
    number = None if nodata is None else _number(nodata, "nodata")
    return number if number == number else None


def _number(value: Any, name: str) -> int | float:
    """An integer of 64 bits stays exact."""
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value) if -(2**63) <= int(value) < 2**64 else real_number(int(value), name)
    return real_number(value, name)


def _cast(number: int | float, dtype: np.dtype[Any]) -> Any:
    with np.errstate(all="ignore"), DefaultFloats():
        return np.array(number).astype(dtype)[()]


def _fitted(value: Any, name: str, dtype: np.dtype[Any], of: str) -> Any:
    """A scalar of the dtype. A float may be rounded, but not to infinity."""
    number = _number(value, name)
    held = _cast(number, dtype)
    exact = not isinstance(value, numbers.Integral) or int(value) == number
    if exact and int(held) == number if dtype.kind in "biu" else math.isinf(held) == math.isinf(number):
        return held
    raise ValueError(f"{name} must fit the {of}'s dtype {dtype}, got {shown(value)}")


def _bits(scalar: Any) -> int:
    """Integers keep their sign in all 64 bits, so that a wider accumulator reads the same value."""
    return int(scalar) % 2**64 if scalar.dtype.kind in "biu" else int.from_bytes(scalar.tobytes(), "little")
