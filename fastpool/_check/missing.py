"""The arguments that say which taps are missing, what a border holds, and what a window with too few taps gives."""

from __future__ import annotations

import math
import numbers
from typing import Any, get_args

import numpy as np

from .._core import DefaultFloats
from .arguments import NanPolicy, choice, integer, real_number, shown
from .arrays import native
from .reductions import Reduction


def with_missing(
    r: Reduction, data: np.dtype[Any], nan_policy: Any, nodata: Any, min_count: Any, fill_value: Any, padding_value: Any
) -> Reduction:
    data = native(data)
    omit = choice(nan_policy, "nan_policy", get_args(NanPolicy)) == "omit"
    fewest = integer(min_count, "min_count", 0 if r.name == "sum" else 1)
    fewest = min(max(fewest, math.floor(r.ddof) + 1 if r.ddof else 0), 2**63 - 1)
    written = None if nodata is None else _number(nodata, "nodata")
    if written != written:
        omit, written = True, None
    omit &= data.kind not in "biu"
    skipped = 0 if written is None else _bits(_fitted(nodata, "nodata", data, "input"))
    if fill_value is not None:
        stated = _fitted(fill_value, "fill_value", r.dtype, "result")
    else:
        stated = None if written is None else _cast(written, r.dtype)
    fill = _cast(0 if r.dtype.kind in "biu" else math.nan, r.dtype) if stated is None else stated
    return r._replace(
        fewest=fewest,
        stated_fill=stated,
        omit_nan=omit,
        has_nodata=written is not None,
        nodata=skipped,
        min_count=fewest if omit or written is not None or fewest > 1 else 0,
        fill=_bits(fill),
        fill_value=math.nan if math.isnan(fill) else float(fill),  # a cache finds a NaN only by its identity
        padding=_bits(_fitted(padding_value, "padding_value", data, "input")),
    )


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
