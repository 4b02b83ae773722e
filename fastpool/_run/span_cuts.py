"""Along the sorted samples of a Dask array: the windows by time of each result chunk, and the samples they need."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from .._check.arrays import Array
from .._check.outputs import Reach, Span
from .cuts import Cut, Run, edges_of
from .orders import Order


class Stretch(NamedTuple):
    """The samples of one block, as `pool_sorted` takes them."""

    cut: Cut
    times: Array
    ends: Array | None
    windows: range | Array

    @property
    def run(self) -> Run:
        return self.cut.runs[0]


def stretches_of(samples: Order, at: Array | None, span: Span, chunks: tuple[int, ...]) -> list[Stretch]:
    """A window goes with the chunk that holds its own sample; or for `at`, the last that isn't later."""
    edges = edges_of(chunks)
    if at is None:
        return [_around_samples(samples, span, first, stop) for first, stop in itertools.pairwise(edges)]
    starts = samples.times[[edge for edge in edges[1:] if edge < edges[-1]]]
    firsts = np.unique([0, *np.searchsorted(at, starts), len(at)]).tolist() if len(at) else [0, 0]
    return [_around_times(samples.times, span, at[first:stop]) for first, stop in itertools.pairwise(firsts)]


def _around_samples(samples: Order, span: Span, first: int, stop: int) -> Stretch:
    times = samples.times
    if first == stop:
        return Stretch(Cut((Run(0, 0),), 0), times[:0], None, range(0))
    ends = np.array([len(times)]) if samples.ends is None else samples.ends
    first_series, last_series = np.searchsorted(ends, [first, stop - 1], "right")
    start = int(ends[first_series - 1]) if first_series else 0
    low = start + _first_within(times[start:first], times[first], span.back)
    later = times[stop : stop if span.ends_at_own else ends[last_series]]
    high = stop + _count_within(later, times[stop - 1], span.ahead)
    own_ends = np.append(ends[first_series:last_series], high) - low if first_series < last_series else None
    return Stretch(Cut((Run(low, high),), first), times[low:high], own_ends, range(first - low, stop - low))


def _around_times(times: Array, span: Span, at: Array) -> Stretch:
    if not len(at):
        return Stretch(Cut((Run(0, 0),), 0), times[:0], None, at)
    low, high = _first_within(times, at[0], span.back), _count_within(times, at[-1], span.ahead)
    return Stretch(Cut((Run(low, high),), max(high - 1, 0)), times[low:high], None, at)


def _first_within(times: Array, time: np.generic, back: Reach) -> int:
    """The first of some rising times that is at most that far back. An open end only adds a few that aren't needed."""
    bound = time.item() - back.length if times.dtype.kind == "f" else max(time.item() - back.ticks, -(2**63))
    return int(np.searchsorted(times, bound))


def _count_within(times: Array, time: np.generic, ahead: Reach) -> int:
    bound = time.item() + ahead.length if times.dtype.kind == "f" else min(time.item() + ahead.ticks, 2**63 - 1)
    return int(np.searchsorted(times, bound, "right"))
