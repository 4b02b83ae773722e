"""Chooses the narrowest types that keep a reduction exact, or within its error bound. Fills ``fp_math``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._codes import Divide, Family, Type, type_of
from ._reduction import Reduction
from ._windows import Window, ceil_div

# Below these magnitudes, dividing integers as floats rounds exactly: see include/kernels/divide.h.
_EXACT_IN_F32, _EXACT_IN_F64 = 2**22, 2**51


@dataclass
class Math:
    family: Family
    lanes: Type
    real: Type = Type.F64
    tally: Type = Type.I64
    limb_bits: int = 0
    small_bits: int = 0
    radix: int = 4
    doubles: bool = False
    divide: Divide = Divide.CONSTANT
    divisor: int = 1
    rounding: int = 0
    by_mulhi: bool = False
    one_by_one: bool = False
    gradient: bool = False
    divides_first: bool = False
    by_shift: bool = False
    by_pairs: bool = False
    by_own_count: bool = False
    indices: bool = False
    routes: bool = False
    seldom_meet: bool = False
    omit_nan: bool = False
    has_nodata: bool = False
    nodata: int = 0
    min_count: int = 0
    fill: int = 0
    fill_value: float = 0.0
    clamp: bool = False
    low: int = 0
    high: int = 0
    zero_point: int = 0
    power: float = 0.0
    scale: float = 0.0
    bias: float = 0.0


def stored_type(dtype: np.dtype[Any]) -> Type:
    """The type as results are stored: booleans are bytes."""
    found = type_of(dtype)
    assert found is not None
    return max(found, Type.U8)


def _bits(value: int | float, dtype: np.dtype[Any]) -> int:
    """Integers keep their sign in all 64 bits, so that wider lanes read the same value."""
    if dtype.kind in "biu":
        return int(value) % 2**64
    with np.errstate(all="ignore"):
        return int.from_bytes(np.float64(value).astype(dtype.newbyteorder("=")).tobytes(), "little")


def choose_math(r: Reduction, dtypes: Sequence[np.dtype[Any]], windows: Sequence[Window]) -> Math:
    """`dtypes` are the inputs', and `windows` the forward ones."""
    data, result = stored_type(dtypes[0]), stored_type(r.dtype)
    taps = math.prod(w.most_taps for w in windows)
    m = Math(r.family, data, rounding=r.rounding, zero_point=r.zero_point, power=r.power, scale=r.scale, bias=r.bias)
    m.gradient = r.gradient
    if r.clamp:
        m.clamp, (m.low, m.high) = True, r.clamp
    if r.skips_missing or r.min_count > 1:
        m.min_count, m.omit_nan = min(r.min_count, taps + 1), r.omit_nan
        m.tally = Type.I16 if taps < 2**15 else Type.I32 if taps < 2**31 else Type.I64
        fill = math.nan if r.nodata is None else r.nodata
        m.fill, m.fill_value = _bits(fill, r.dtype), float(fill)
        if r.nodata is not None:
            m.has_nodata, m.nodata = True, _bits(r.nodata, dtypes[0])

    if r.index_dtype is not None:
        # An index shares its value's lane. The margin is for lanes past the end of a row.
        wide = data.size == 8 or math.prod(w.length for w in windows) >= 2**31 - 64
        m.indices = True
        m.lanes = (Type.F64 if wide else Type.F32) if data.is_float else Type.I64 if wide else Type.I32
    elif r.family == Family.SUM:
        _choose_divisor(m, r, windows)
        spreads = math.prod(w.length / w.count for w in windows) > 1.9  # then there are fewer inputs to divide
        m.divides_first = m.gradient and (m.divide != Divide.CONSTANT or spreads and m.divisor != 1)
        _choose_sum_types(m, data, result, math.prod(w.kernel for w in windows) if r.zero_point else taps)
        if m.divides_first and result.size == 2 and all(w.adjoint().most_taps == 1 for w in windows):
            m.lanes = Type.I16  # sums of one share or none only copy, so half floats can go as bits
    elif r.family in (Family.MEDIAN, Family.MODE):
        all_odd = not m.min_count and not any(w.is_clipped or w.kernel % 2 == 0 for w in windows)
        m.divisor = 1 if r.family == Family.MODE or all_odd and result == data else 2
        m.real = Type.F32 if result != Type.F64 and (data.size <= 2 or data == Type.F32) else Type.F64
        m.limb_bits = 64 if data in (Type.I64, Type.U64) else 0
    elif r.family == Family.NORM:
        # A root multiplies the sum's error by 1 / p, and a high power leaves float32's range for ordinary data.
        m.lanes = Type.F32 if result != Type.F64 and (1 <= r.power <= 4 or r.power == math.inf) else Type.F64
        m.one_by_one = r.power < 2**-6
    elif r.family == Family.NORM_GRADIENT:
        m.lanes = stored_type(dtypes[1])  # the norms'
    elif r.family in (Family.RESPONSE, Family.RESPONSE_GRADIENT):
        m.lanes = Type.F64 if any(stored_type(dtype) == Type.F64 for dtype in dtypes) else Type.F32
    return m


def padded_taps(w: Window) -> int:
    """Of the last window."""
    return min(w.kernel, ceil_div(w.span + w.after - w.overhang, w.dilation))


def _choose_divisor(m: Math, r: Reduction, windows: Sequence[Window]) -> None:
    m.divide, m.divisor = r.divide, r.divisor
    if r.divide == Divide.CONSTANT:
        return
    if r.skips_missing:
        m.divide = Divide.VALID_TAPS
    elif all(padded_taps(w) == w.kernel if r.divide == Divide.PADDED_TAPS else not w.is_clipped for w in windows):
        m.divide, m.divisor = Divide.CONSTANT, math.prod(w.kernel for w in windows)
    elif r.divide == Divide.PADDED_TAPS:
        # The plan leaves out axes of length 1, so their share goes into the constant.
        m.divisor = math.prod(padded_taps(w) for w in windows if w.length == w.count == 1)


def _choose_sum_types(m: Math, data: Type, result: Type, taps: int) -> None:
    if data.is_float:
        m.lanes = Type.F64 if Type.F64 in (data, result) else Type.F32
        m.real = Type.F64 if m.min_count and taps >= _EXACT_IN_F32 else m.lanes
        if m.omit_nan and not m.has_nodata and data == m.lanes == m.real:
            m.tally = data
        return
    largest = taps * 2 ** (8 * data.size - (data in (Type.I8, Type.I16, Type.I32, Type.I64)))
    if largest >= _EXACT_IN_F64:
        m.lanes, m.limb_bits = Type.I64, 32 if taps < 2**30 else 8
        if data.size == 8 and not m.min_count:
            m.small_bits = max(0, _EXACT_IN_F64.bit_length() - 1 - taps.bit_length())
        return
    m.lanes = Type.I16 if data.size == 1 and largest <= 2**15 else Type.I32 if largest < 2**31 else Type.I64
    m.real = Type.F32 if largest < _EXACT_IN_F32 and (result.size <= 2 or result == Type.F32) else Type.F64
    uniform = m.divide == Divide.CONSTANT and not m.min_count and not m.zero_point
    m.by_mulhi = uniform and data.size == result.size == 1 and max(taps, 2) <= m.divisor <= 128
    halves = result == data and m.lanes.size == 2 * data.size <= 4 and largest < 2 ** (8 * m.lanes.size - 2)
    even = m.rounding == 0 and max(taps, 2) <= m.divisor <= largest and m.divisor.bit_count() == 1
    m.by_shift = uniform and halves and even
