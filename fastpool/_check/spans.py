"""From `window`, `closed`, `center` and `ties` to how far a window reaches from its time, or an error."""

from __future__ import annotations

import datetime
import math
import numbers
import re
import sys
from fractions import Fraction
from typing import Any, get_args

import numpy as np

from .arguments import Closed, Ties, choice, flag, integer, real_number, shown
from .outputs import Reach, Span
from .times import ATTOSECONDS, Timeline

_UNITS = {"ns": "ns", "us": "us", "ms": "ms", "s": "s", "min": "m", "h": "h", "d": "D", "D": "D", "w": "W", "W": "W"}
_DURATION = re.compile(rf"\s*([+-]?(?:[0-9]{{1,40}}(?:\.[0-9]{{0,40}})?|\.[0-9]{{1,40}}))\s*({'|'.join(_UNITS)})\s*")
_SPELLINGS = (
    "a timedelta of a fixed length, or a string of a number and one of ns, us, ms, s, min, h, d or D, w or W, such as "
    "'5min'"
)
_FARTHEST = 2**64 - 1  # that two int64 times can lie apart


def checked_span(window: Any, closed: Any, center: Any, ties: Any, timeline: Timeline, has_by: bool) -> Span:
    closed = choice(closed, "closed", get_args(Closed))
    is_centred = flag(center, "center")
    is_ordered = choice(ties, "ties", get_args(Ties)) == "ordered"
    if is_ordered and (is_centred or timeline.at is not None):
        other = "center" if is_centred else "at"
        raise ValueError(f"ties='ordered' ends each window at its own sample, so it can't be combined with {other}")

    if has_by:
        is_timed = timeline.tick is not None or timeline.is_empty and _is_duration(window)  # as [] is of floats
        length = _attoseconds(window) / (timeline.tick or 1) if is_timed else _number(window)
        ahead = length / 2 if is_centred else Fraction(0)
    else:
        length = Fraction(_count(window))
        ahead = Fraction((length - 1) // 2 if is_centred else 0)
    if length <= 0:
        raise ValueError(f"window must be positive, got {shown(window)}")
    reach = _float_reach if timeline.has_floats else _integer_reach
    back = reach(length - ahead, is_open=closed in ("right", "neither"))
    return Span(back, reach(ahead, is_open=closed in ("left", "neither")), is_ordered)


def _is_duration(window: Any) -> bool:
    return isinstance(window, str | datetime.timedelta | np.timedelta64)


def _count(window: Any) -> int:
    if _is_duration(window):
        raise TypeError(f"window must be an integer, unless by gives the samples' times; got {shown(window)}")
    return integer(window, "window", 1)


def _number(window: Any) -> Fraction:
    """Infinity becomes a length of which no float holds half."""
    if _is_duration(window):
        raise TypeError(f"window must be a number, since by holds numbers; got {shown(window)}")
    if isinstance(window, numbers.Rational) and not isinstance(window, bool):
        return Fraction(int(window.numerator), int(window.denominator))
    number = real_number(window, "window")
    if not number > 0:
        return Fraction(0)
    return Fraction(2**1026 if math.isinf(number) else number)


def _attoseconds(window: Any) -> Fraction:
    given = window
    if isinstance(window, datetime.timedelta) and hasattr(window, "to_timedelta64"):  # pandas', which has nanoseconds
        window = window.to_timedelta64()
    if isinstance(window, datetime.timedelta):
        return Fraction(window // datetime.timedelta(microseconds=1) * ATTOSECONDS["us"])
    if isinstance(window, np.timedelta64) and not np.isnat(window):
        unit, count = np.datetime_data(window.dtype)
        if unit in ATTOSECONDS:
            return Fraction(int(window.astype(np.int64)) * count * ATTOSECONDS[unit])
    if isinstance(window, str) and (match := _DURATION.fullmatch(window)):
        return Fraction(match[1]) * ATTOSECONDS[_UNITS[match[2]]]
    error = ValueError if _is_duration(window) else TypeError
    raise error(f"by holds times, so window must be {_SPELLINGS}; got {shown(given)}")


def _integer_reach(distance: Fraction, is_open: bool) -> Reach:
    """No sample lies at a distance that isn't whole, so such an end is neither open nor closed."""
    if distance > _FARTHEST:
        return Reach(ticks=_FARTHEST)
    return Reach(ticks=math.floor(distance), is_open=is_open and distance.denominator == 1)


def _float_reach(distance: Fraction, is_open: bool) -> Reach:
    if distance > sys.float_info.max:
        return Reach(length=math.inf, is_open=is_open)
    return Reach(length=max(float(distance), math.ulp(0)) if distance else 0.0, is_open=is_open)
