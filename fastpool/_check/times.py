"""From the times of samples and of windows to numbers on one scale, which the engine compares exactly; or an error."""

from __future__ import annotations

import datetime
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from . import advice
from .arguments import shown
from .arrays import FLOATS, Array, as_array, is_lazy, native, type_of
from .integers import exact_integers, is_integer

_SECOND = 10**18
_DAY = 86_400 * _SECOND
# NumPy's units of a fixed length, in the shortest of them.
ATTOSECONDS = {"W": 7 * _DAY, "D": _DAY, "h": 3_600 * _SECOND, "m": 60 * _SECOND, "s": _SECOND}
ATTOSECONDS |= {"ms": 10**15, "us": 10**12, "ns": 10**9, "ps": 10**6, "fs": 10**3, "as": 1}

_NAT = -(2**63)
_MOST_YEARS = 2**63 // 366  # whose days an int64 holds
_KINDS = {"M": "dates and times", "m": "durations", "i": "numbers", "u": "numbers", "f": "numbers"}


class Times(NamedTuple):
    values: Array  # contiguous, aligned and native; perhaps the caller's own memory
    rise: bool  # whether none is less than the one before


class Timeline(NamedTuple):
    """Both arrays are int64, or both float64."""

    by: Times | None  # None if a sample's time is its place
    at: Times | None
    tick: int | None  # the attoseconds in a step of 1; None for plain numbers

    @property
    def is_empty(self) -> bool:
        return not any(times.values.size for times in (self.by, self.at) if times is not None)

    @property
    def has_floats(self) -> bool:
        return self.by is not None and self.by.values.dtype.kind == "f"


class _Column(NamedTuple):
    """One argument's times, on their own scale."""

    times: Times  # int64, uint64 or float64
    kind: str  # as an error calls it
    tick: int | None


def checked_timeline(by: Any, at: Any, length: int) -> Timeline:
    """For an axis of that length."""
    if by is None and at is None:
        return Timeline(None, None, None)
    samples = _column(np.arange(length) if by is None else by, "by")
    if len(samples.times.values) != length:
        raise ValueError(f"by must have a time for each of {length} samples, got {len(samples.times.values)}")
    if at is None:
        return Timeline(_signed(samples.times), None, samples.tick)

    windows = _column(at, "at")
    if not windows.times.values.size:
        windows = samples._replace(times=Times(samples.times.values[:0], True))
    if by is not None and not length:
        samples = windows._replace(times=Times(windows.times.values[:0], True))
    if windows.kind != samples.kind:
        reason = "without by, a sample's time is its place" if by is None else "as by does"
        raise TypeError(f"at must hold {samples.kind} ({reason}), got {windows.kind}")
    if {_has_zone(by), _has_zone(at)} == {False, True}:
        raise ValueError("by and at must both have a time zone, or neither; give the other its zone, as by tz_localize")
    if "f" in (samples.times.values.dtype.kind, windows.times.values.dtype.kind):
        return Timeline(_as_floats(samples.times, "by", "at"), _as_floats(windows.times, "at", "by"), None)
    return _on_one_scale(samples, windows)


def _has_zone(times: Any) -> bool | None:
    """None for what could have none, such as NumPy's datetime64, which stands for UTC."""
    if not (advice.is_column(times) or isinstance(times, list | tuple | np.ndarray)):
        return None
    first = next(iter(times[:1]), None)
    return first.tzinfo is not None if isinstance(first, datetime.datetime) else None


def _column(value: Any, name: str) -> _Column:
    if isinstance(value, str):
        raise TypeError(f"{name} must hold the times themselves, such as a table's column, got the text {shown(value)}")
    array = _as_times(value, name)
    if array.ndim != 1:
        hint = "; for one window, write at=[time]" if name == "at" and not array.ndim else ""
        raise ValueError(f"{name} must have one axis, got shape {array.shape}{hint}")
    kind = "f" if type_of(array.dtype) in FLOATS else array.dtype.kind
    if kind not in "mM" and (kind == "b" or type_of(array.dtype) is None):
        hint = f"; parse them first, as in np.array({name}, 'datetime64[s]')" if kind in "SU" else ""
        raise TypeError(f"{name} must hold datetime64, timedelta64, integers or floats, got {array.dtype}{hint}")
    tick = None
    if kind in "mM":
        array, tick = _in_ticks(array.astype(native(array.dtype), copy=False), name)
    wide = np.float64 if kind == "f" else np.uint64 if kind == "u" and array.itemsize == 8 else np.int64
    values = np.require(array, wide, ["C", "A"])
    times = Times(values, bool(np.all(values[:-1] <= values[1:])))
    if values.size and kind in "mMf":
        _refuse_gaps(times, name)
    return _Column(times, _KINDS[kind], tick)


def _as_times(value: Any, name: str) -> Array:
    """A time with a zone becomes that of UTC."""
    if type(value) is np.ndarray and value.dtype.kind != "O" or is_lazy(value):
        return as_array(value, name)
    dtype: Any = getattr(value, "dtype", None)
    if not isinstance(dtype, np.dtype) and getattr(dtype, "kind", None) in ("m", "M"):
        # pandas would give objects for a column with a zone, or one of Arrow's. xarray may wrap either.
        column = value.to_index() if hasattr(value, "to_index") and value.ndim == 1 else value
        return np.asarray(column, dtype.numpy_dtype if hasattr(dtype, "numpy_dtype") else dtype.base)
    try:
        array = as_array(value, name)
    except TypeError as error:
        if not advice.is_column(value):
            raise
        raise TypeError(f"{name} must hold times or numbers, got a column of {dtype}; convert it first") from error
    if array.ndim != 1 or not array.size:
        return array
    if not isinstance(value, list | tuple) and array.dtype.kind != "O":
        return array
    items = value if isinstance(value, list | tuple) else array.tolist()
    if all(map(is_integer, items)):
        return exact_integers(items, name)
    return _from_objects(items, name) if array.dtype.kind in "OmM" else array


def _from_objects(items: Iterable[Any], name: str) -> Array:
    scalars: list[Any] = []
    for item in items:
        if item is None or item != item:
            raise ValueError(f"{name} must have no NaT or NaN, but {name}[{len(scalars)}] is {item}")
        if hasattr(item, "to_numpy"):  # pandas' scalars, whose nanoseconds NumPy would drop
            scalars.append(item.to_numpy())
        elif isinstance(item, datetime.datetime) and item.utcoffset() is not None:
            scalars.append(np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(item.utcoffset()))
        elif isinstance(item, datetime.date | np.datetime64):
            scalars.append(np.datetime64(item))
        elif isinstance(item, np.timedelta64):
            scalars.append(item)
        elif isinstance(item, datetime.timedelta):
            scalars.append(_from_timedelta(item, name))
        else:
            raise TypeError(f"{name} must hold times or numbers of one kind, got {type(item).__name__} objects")
    if len({type(scalar) for scalar in scalars}) > 1:
        raise TypeError(f"{name} must hold times of one kind, got both dates and durations")
    times = np.array(scalars)  # in the finest of their units
    if any(time.astype(scalar.dtype) != scalar for time, scalar in zip(times, scalars, strict=True)):
        raise ValueError(f"{name} mixes units, and the finest, {times.dtype}, can't hold all its times")
    return times


def _from_timedelta(duration: datetime.timedelta, name: str) -> np.timedelta64:
    """NumPy would let a long one wrap around."""
    microseconds = duration // datetime.timedelta(microseconds=1)
    if abs(microseconds) >= 2**63:
        raise ValueError(f"{name} must hold durations whose microseconds fit 64 bits, got {duration}")
    return np.timedelta64(microseconds, "us")


def _in_ticks(array: Array, name: str) -> tuple[Array, int]:
    """A view of datetime64 or timedelta64 as integers, and the attoseconds in each."""
    unit, count = np.datetime_data(array.dtype)
    ticks = array.view(np.int64)
    if unit in ATTOSECONDS:
        return ticks, count * ATTOSECONDS[unit]
    known = ticks[ticks != _NAT]
    if not known.size:
        return ticks, _DAY
    if array.dtype.kind == "m" or unit == "generic":
        raise TypeError(f"{name} must have a unit of a fixed length, such as seconds or days, got {array.dtype}")
    if int(abs(known).max()) * count > _MOST_YEARS:
        raise ValueError(f"{name} must hold dates whose days fit 64 bits, got {array.dtype} beyond that")
    return array.astype("datetime64[D]").view(np.int64), _DAY


def _ends(times: Times) -> tuple[Any, Any]:
    """The least and the greatest, or NaN. There is at least one."""
    values = times.values
    return (values[0].item(), values[-1].item()) if times.rise else (values.min().item(), values.max().item())


def _refuse_gaps(times: Times, name: str) -> None:
    """For floats, or the ticks of datetime64 or timedelta64."""
    values = times.values
    if values.dtype.kind == "f":
        if not all(map(math.isfinite, _ends(times))):
            place = np.argmin(np.isfinite(values))
            raise ValueError(f"{name} must be finite, with no NaN or null, but {name}[{place}] is {values[place]}")
    elif (values[0] if times.rise else values.min()) == _NAT:
        raise ValueError(f"{name} must have no NaT or null, but {name}[{np.argmin(values)}] is one")


def _signed(times: Times) -> Times:
    """Only distances matter, so uint64 may move down into the range of int64."""
    return _rescaled(times, 1, 2**63) if times.values.dtype.kind == "u" else times


def _rescaled(times: Times, factor: int, origin: int) -> Times:
    """``values * factor - origin``, which is known to fit an int64, though the product may wrap around."""
    bits = times.values.view(np.uint64)
    if factor != 1:
        bits = bits * np.uint64(factor % 2**64)
    if origin:
        bits = bits - np.uint64(origin % 2**64)
    return times._replace(values=bits.view(np.int64))


def _as_floats(times: Times, name: str, other: str) -> Times:
    if times.values.dtype.kind != "f" and times.values.size and max(map(abs, _ends(times))) > 2**53:
        raise ValueError(
            f"{name} has integers beyond 2**53, which the floats of {other} can't be compared with exactly"
        )
    return times._replace(values=times.values.astype(np.float64, copy=False))


def _on_one_scale(samples: _Column, windows: _Column) -> Timeline:
    """Of integers, in the longest tick that divides both of theirs."""
    tick = math.gcd(samples.tick or 1, windows.tick or 1)
    scaled = [(column.times, (column.tick or 1) // tick) for column in (samples, windows)]
    ends = [end * factor for times, factor in scaled if times.values.size for end in _ends(times)]
    least, greatest = min(ends, default=0), max(ends, default=0)
    if greatest - least >= 2**64:
        raise ValueError(
            "by and at must lie within 2**64 steps of the finer of their units, to be compared exactly; convert one to "
            "the other's dtype"
        )
    origin = 0 if -(2**63) <= least and greatest < 2**63 else least + 2**63
    by, at = (_rescaled(times, factor, origin) for times, factor in scaled)
    return Timeline(by, at, None if samples.tick is None else tick)
