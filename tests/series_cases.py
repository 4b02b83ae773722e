"""Random calls of `rolling_pool` and `segment_pool` with any statistics, each as (name, arguments, keywords)."""

import datetime
import math

import numpy as np

from tests.arrays import DTYPES, INTEGERS, choose, masked, random_array
from tests.cases import flip, log_uniform, random_methods, statistics_gaps, statistics_options
from tests.reference.statistics import STATISTICS, listed
from tests.region_cases import laid_out, random_groups
from tests.weight_cases import WEIGHABLE, with_weights

CLOSED = ["right", "left", "both", "neither"]
MOST_TAPS = 60_000  # over all windows; bounds the reference's time


def random_steps(rng, length):
    """Return rising whole times from 0: even, uneven, in bursts of equal ones, or with long gaps."""
    steps = choose(rng, [
        np.ones(length, int),
        rng.integers(1, 6, length),
        rng.integers(0, 3, length),
        rng.random(length) < 0.1,
        rng.integers(0, 4, length) + 200 * (rng.random(length) < 0.05),
    ])  # fmt: skip
    return np.cumsum(steps, dtype=np.int64)


def _as_numbers(rng, by, at, reach):
    """Return the same times in a random type and place, and a window of about that reach."""
    if flip(rng, 0.3):
        scale, dtype = choose(rng, [1, 0.25, 0.1]), choose(rng, ["f8", "f8", "f4"])
        return (by * scale - 7).astype(dtype), (at * scale - 7).astype(choose(rng, [dtype, "f8", "i4"])), reach * scale
    top = int(max(by.max(initial=0), at.max(initial=0)))
    dtype = choose(rng, [t for t in INTEGERS if np.iinfo(t).max >= top] + [np.dtype("i8")] * 3)
    start = dtype.type(choose(rng, [0, np.iinfo(dtype).min, np.iinfo(dtype).max - top]))
    return by.astype(dtype) + start, at.astype(dtype) + start, reach + choose(rng, [0, 0, 0, 0.5, -0.75])


def _as_instants(rng, by, at, seconds):
    kind, (unit, ticks) = choose(rng, "MMm"), choose(rng, [("s", 1), ("ms", 1000), ("ns", 10**9), ("250ms", 4)])
    start = choose(rng, [0, -1000, 1_700_000_000])
    by = ((by + start) * ticks).astype(f"{kind}8[{unit}]")
    at = (at + start).astype(f"{kind}8[s]").astype(f"{kind}8[{choose(rng, [unit, 's', 'us', 'm'])}]")
    windows = [f"{seconds}s", f"{seconds - 0.5} s", f"{seconds * 1000}ms", datetime.timedelta(seconds=seconds)]
    return by, at, choose(rng, [*windows, np.timedelta64(seconds, "s"), np.timedelta64(seconds * 10**9 + 1, "ns")])


def random_ids(rng, length):
    """Return those of a few series or of many: interleaved or in runs, side by side or spread over their type."""
    dtype, count = choose(rng, INTEGERS), log_uniform(rng, choose(rng, [5, 100]))
    limits = np.iinfo(dtype)
    near = np.arange(count).astype(dtype) + dtype.type(choose(rng, [0, limits.min, limits.max - count + 1]))
    names = choose(rng, [near, rng.integers(limits.min, limits.max, count, dtype, endpoint=True)])
    numbers = rng.integers(count, size=length)
    return names[np.sort(numbers) if flip(rng, 0.3) else numbers]


def random_series(rng):
    """Return a shape, and the keywords that name windows along one of its axes."""
    before = choose(rng, [(), (), (), (3,), (2, log_uniform(rng, 5))])
    after = choose(rng, [(), (), (), (log_uniform(rng, 5),), (log_uniform(rng, 70),), (2, log_uniform(rng, 9))])
    room = MOST_TAPS // math.prod(before + after)
    length = min(log_uniform(rng, 500) + choose(rng, [0, 0, 20, 70]), math.isqrt(room) * 2) * flip(rng, 0.98)
    reach = log_uniform(rng, choose(rng, [8, 40, 3 * length + 1]))
    options = {"axis": len(before) - choose(rng, [0, len(before) + 1 + len(after)])}
    options["closed"] = choose(rng, ["right", *CLOSED])
    options |= choose(rng, [{}, {}, {"center": True}, {"ties": "ordered"}])

    by = random_steps(rng, length)
    by = choose(rng, [by, by, by, rng.permutation(by), by[::-1]])
    at = rng.integers(by.max(initial=0) + 9, size=log_uniform(rng, length + 3) - flip(rng, 0.05))
    at = np.sort(at) if flip(rng) else at
    if flip(rng, 0.15):
        options["window"] = reach
    else:
        by, at, options["window"] = choose(rng, [_as_numbers, _as_instants])(rng, by, at, reach)
        options["by"] = _in_any_layout(rng, by)
    if flip(rng, 0.3):
        options["ids"] = laid_out(rng, random_ids(rng, length))
    elif flip(rng, 0.3) and "ties" not in options:
        options["at"] = _in_any_layout(rng, at)
    return (*before, length, *after), options


def _in_any_layout(rng, times):
    if times.dtype.kind in "mM" and flip(rng, 0.1):
        return times.astype(times.dtype.newbyteorder())
    return laid_out(rng, times)


def with_listed_ids(rng, options):
    """Give the groups of `random_groups` other ids, of any size and sign, and list some of those and a few more."""
    dtype = choose(rng, INTEGERS)
    limits, numbers = np.iinfo(dtype), options["ids"].astype(np.int64) + 2
    names = rng.integers(limits.min, limits.max, numbers.max(initial=0) + 3, dtype, endpoint=True)
    names = choose(rng, [names, np.arange(-3, len(names) - 3).astype(dtype)])
    wanted = rng.permutation(np.unique(names))[: choose(rng, [None, None, log_uniform(rng, len(names)) - 1])]
    if flip(rng):  # which the dtype can't hold, though their bits may be those of an id
        wanted = [*wanted.tolist(), *{int(names[0]) + 2**64, int(names[-1]) - 2 ** (8 * dtype.itemsize), -(2**70)}]
    return {"axis": options["axis"], "ids": laid_out(rng, names[numbers]), "groups": wanted}


def with_values(rng, shape, options, dtype, method, weighted, make):
    if method is None:
        choices = WEIGHABLE if weighted else list(STATISTICS)
        method = choose(rng, choices) if flip(rng) else random_methods(rng, choices)
    x = laid_out(rng, make(rng, shape, choose(rng, DTYPES) if dtype is None else dtype, flip(rng, 0.3)))
    options = options | ({"fill_value": 1} if flip(rng, 0.7) else {}) | statistics_options(rng, method, x)
    options |= statistics_gaps(rng, method, x) if flip(rng, 0.4) else {}
    options = with_weights(rng, x, listed(method), options) if weighted else options
    return (masked(rng, x) if flip(rng, 0.15) else x, method), options


def rolling_call(rng, dtype=None, method=None, weighted=False, make=random_array):
    return "rolling_pool", *with_values(rng, *random_series(rng), dtype, method, weighted, make)


def grouping_call(rng, dtype=None, method=None, weighted=False, make=random_array):
    shape, options = random_groups(rng)
    if "ids" in options and flip(rng, 0.4):
        options = with_listed_ids(rng, options)
    return "segment_pool", *with_values(rng, shape, options, dtype, method, weighted, make)


def series_call(rng):
    return choose(rng, [rolling_call, grouping_call])(rng, weighted=flip(rng, 0.25))
