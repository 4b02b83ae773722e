"""Windows by time. Times are Python's numbers here, so integers and instants are compared exactly."""

import datetime
import re
from bisect import bisect_left, bisect_right
from fractions import Fraction
from functools import lru_cache

import numpy as np

from .regions import each_of, reduce_members
from .windows import deliver

SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60, "s": 1}
SECONDS |= {unit: Fraction(1, 1000**power) for power, unit in enumerate(["ms", "us", "ns", "ps", "fs", "as"], 1)}
WINDOW_KEYWORDS = "window", "by", "at", "closed", "center", "ties", "ids", "axis"


def _numbers(times):
    """Instants and durations are in attoseconds."""
    times = np.asarray(times)
    if times.dtype.kind not in "mM":
        return tuple((times if times.dtype.kind in "iu" else times.astype(np.float64)).tolist())
    if np.datetime_data(times.dtype)[0] in "YM":
        times = times.astype("datetime64[D]")
    unit, count = np.datetime_data(times.dtype)
    tick = int(count * SECONDS[unit] * 10**18)
    return tuple(ticks * tick for ticks in times.astype(np.int64).tolist())


def _length(window):
    if isinstance(window, str):
        number, unit = re.fullmatch(r"([\d.]+) ?(\w+)", window).groups()
        return Fraction(number) * SECONDS[{"min": "m", "d": "D", "w": "W"}.get(unit, unit)] * 10**18
    if isinstance(window, datetime.timedelta | np.timedelta64):
        return Fraction(_numbers([np.timedelta64(window)])[0])
    return Fraction(window)


@lru_cache(maxsize=4, typed=True)
def _members(times, at, ids, back, ahead, closed, ties):
    """Return the places that each window holds, by time and then by place."""
    series = {}
    for place in sorted(range(len(times)), key=times.__getitem__):
        series.setdefault(ids[place], []).append(place)
    members = []
    for own, time in enumerate(times if at is None else at):
        places = series.get(ids[own] if at is None else 0, [])
        first = (bisect_left if closed in ("left", "both") else bisect_right)(
            places, time - back, key=times.__getitem__
        )
        stop = (bisect_right if closed in ("right", "both") else bisect_left)(
            places, time + ahead, key=times.__getitem__
        )
        if ties == "ordered":
            stop = min(stop, places.index(own) + 1)
        members.append(places[first:stop])
    return members


def members_of(shape, window, by=None, at=None, closed="right", center=False, ties="shared", ids=None, axis=0):
    ids = (0,) * shape[axis] if ids is None else tuple(np.asarray(ids).tolist())
    if by is None:
        counted = {id: iter(range(len(ids))) for id in ids}
        times, ahead = tuple(next(counted[id]) for id in ids), (window - 1) // 2 if center else 0
    else:
        times, ahead = _numbers(by), _length(window) / 2 if center else 0
    at = None if at is None else _numbers(at)
    reaches = _length(window) - ahead, ahead
    if any(isinstance(time, float) for time in times[:1] + (at or ())[:1]):
        return _members(times, at, ids, *map(float, reaches), closed, ties)
    return _members(times, at, ids, *(int(r) if r == int(r) else r for r in reaches), closed, ties)


def rolling_pool(
    input,
    method,
    window,
    *,
    by=None,
    at=None,
    closed="right",
    center=False,
    ties="shared",
    ids=None,
    axis=0,
    q=None,
    interpolation="linear",
    ddof=0,
    dtype=None,
    rounding="half_even",
    weights=None,
    where=None,
    nan_policy="propagate",
    nodata=None,
    min_count=None,
    fill_value=None,
    out=None,
    threads=None,
):
    members = members_of(np.shape(input), window, by, at, closed, center, ties, ids, axis)

    def over(reduce, *missing, **own):
        return reduce_members(reduce, input, members, 1, axis, *missing, **own)

    options = {"q": q, "interpolation": interpolation, "ddof": ddof, "dtype": dtype, "rounding": rounding}
    options |= {"weights": weights, "min_count": min_count, "fill_value": fill_value}
    return deliver(each_of(over, method, where, nan_policy, nodata, options), out)
