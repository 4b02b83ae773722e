"""Along one axis of a chunked array: the block that each result chunk pools, and the pieces of chunks that make it."""

from __future__ import annotations

import itertools
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._check.arguments import Window

_PERIODIC = _core.FP_REFLECT, _core.FP_SYMMETRIC, _core.FP_WRAP


class Run(NamedTuple):
    """Elements `low` to `high - 1` of the axis, as they lie in a block."""

    low: int
    high: int
    backward: bool = False


class Cut(NamedTuple):
    """The block of one result chunk, which is its runs end to end."""

    runs: tuple[Run, ...]
    home: int  # a position in the input chunk that the result chunk stands for
    window: Window | None = None  # relative to the block; None if the axis isn't pooled

    @property
    def length(self) -> int:
        return sum(run.high - run.low for run in self.runs)

    @property
    def result_length(self) -> int:
        return self.length if self.window is None else self.window.count


class Piece(NamedTuple):
    """The part of a chunk that a block needs."""

    chunk: int
    source: slice  # within the chunk
    target: slice  # within the block
    halo: bool  # whether the rest of the chunk mainly serves other blocks


def edges_of(chunks: Sequence[int]) -> list[int]:
    return [0, *itertools.accumulate(chunks)]


def cut_axis(edges: list[int], w: Window | None) -> list[Cut]:
    """Share out an axis's windows: window o goes with the chunk that holds position o * stride.

    Chunks that are multiples of the stride thus give regular result chunks, whatever the padding. But windows that lie
    beyond an end of the axis join their neighbours, so that no block is only padding.
    """
    if w is None:
        return [Cut((Run(low, high),), low) for low, high in itertools.pairwise(edges)]
    firsts = sorted({-(-edge // w.stride) for edge in edges[:-1]})
    inner = [o for o in firsts if 0 < o < w.count and w.stride - w.span < o * w.stride - w.before < w.length]
    return [_cut(w, first, stop - first) for first, stop in itertools.pairwise([0, *inner, w.count])]


def _cut(w: Window, first: int, count: int) -> Cut:
    home = first * w.stride
    start = home - w.before
    stop = min(start + (count - 1) * w.stride + w.span, w.length + w.after)  # short of the overhang of ceil_mode
    if w.border in _PERIODIC:
        period = _period(w)
        shifts = [shift for shift in (0, period, -period) if start <= shift <= stop - w.length]
        if not shifts or stop - start == w.length:
            # The block's own ends would give another border, so it holds the axis's as data.
            local = w._replace(length=stop - start, count=count, before=0, after=0, border=_core.FP_SHRINK)
            return Cut(tuple(_unfolded(w, start, stop)), home, local)
        start, stop = start - shifts[0], stop - shifts[0]  # the block is the whole axis, however wide the padding
    low, high = max(start, 0), min(max(stop, 1), w.length)  # even the last window may end before the axis starts
    local = w._replace(length=high - low, count=count, before=low - start, after=max(stop - high, 0))
    return Cut((Run(low, high),), home, local)


def _period(w: Window) -> int:
    if w.border == _core.FP_WRAP:
        return w.length
    return 2 * w.length if w.border == _core.FP_SYMMETRIC else max(2 * w.length - 2, 1)


def _unfolded(w: Window, start: int, stop: int) -> Iterator[Run]:
    """What positions `start` to `stop - 1` hold under a periodic border."""
    period = _period(w)
    while start < stop:
        phase = start % period
        if phase < w.length:
            run = Run(phase, min(phase + stop - start, w.length))
        else:
            high = period - phase + (w.border == _core.FP_REFLECT)
            run = Run(high - min(period - phase, stop - start), high, backward=True)
        yield run
        start += run.high - run.low


def pieces_of(cut: Cut, edges: list[int], has_home: bool) -> tuple[Piece, ...]:
    """Those that hold a tap. Only an array that is chunked as the input is has a home chunk for each block."""
    pieces, offset = [], 0
    for low, high, backward in cut.runs:
        for chunk in range(bisect_right(edges, low) - 1, bisect_right(edges, high - 1)):
            left, right = edges[chunk], edges[chunk + 1]
            a, b = max(left, low), min(right, high)
            start = offset + (high - b if backward else a - low)
            stop = start + b - a
            if a < b and (cut.window is None or _is_read(cut.window, start, stop)):
                target = slice(stop - 1, start - 1 if start else None, -1) if backward else slice(start, stop)
                halo = b - a < right - left and not (has_home and left <= cut.home < right)
                pieces.append(Piece(chunk, slice(a - left, b - left), target, halo))
        offset += high - low
    return tuple(pieces)


def _is_read(w: Window, start: int, stop: int) -> bool:
    """Whether a tap may read `range(start, stop)` of a block."""
    if w.border == _core.FP_EDGE:
        start, stop = start or -w.before, stop + (w.after if stop == w.length else 0)
    if w.border in _PERIODIC or stop - start >= max(w.stride, w.dilation):
        return True
    origins = np.arange(w.count, dtype=np.int64) * w.stride - w.before
    tap = np.maximum(-((origins - start) // w.dilation), 0)  # each window's first from `start` on
    return bool(np.any((tap < w.kernel) & (origins + tap * w.dilation < stop)))
