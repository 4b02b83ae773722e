"""Calls on windows by time, for arrays in memory. Samples go to the engine sorted, and results come back unsorted."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._check.arguments import Window
from .._check.arrays import Array, is_masked
from .._check.outputs import Span
from ._operation import Operation
from .masks import pool_block
from .orders import Order, inverse, moved
from .pieces import gives_positions, with_positions


def regular_window(span: Span, length: int) -> Window | None:
    """The same windows as boxes, if each sample's time is its place. Each box must hold its own sample."""
    back, ahead = (min(reach.ticks - reach.is_open, length - 1) for reach in (span.back, span.ahead))
    if min(back, ahead) < 0:
        return None
    return Window(_core.FP_REGULAR, length, length, back + 1 + ahead, 1, 1, back, ahead, _core.FP_SHRINK)


def pool_spans(
    operation: Operation,
    input: Any,
    axis: int,
    samples: Order,
    at: Order | None,
    threads: int | None,
    out: Any,
    **beside: Any,
) -> tuple[Any, ...]:
    """As `pool_block`. `beside` has `where` and the weights."""
    input = moved(input, samples.places, axis)
    beside = {name: moved(without_repeats(array), samples.places, axis) for name, array in beside.items()}
    own = range(len(samples.times))
    windows = own if at is None else at.times
    results = pool_sorted(operation, input, axis, samples.times, samples.ends, windows, threads, out, **beside)
    if samples.places is not None and gives_positions(operation):
        with_positions(operation, results, inverse(samples.places))

    places = samples.places if at is None else at.places
    unsorted = tuple([moved(result, places, axis + result.ndim - input.ndim, back=True) for result in results])
    if out is None or places is None:
        return unsorted
    for given, result in zip(results, unsorted, strict=True):
        np.asarray(given)[...] = np.asarray(result)
        if is_masked(given):
            given.mask = result.mask
    return results


def pool_sorted(
    operation: Operation,
    input: Any,
    axis: int,
    times: Array,
    ends: Array | None,
    windows: range | Array,
    threads: int | None,
    out: Any = None,
    **beside: Any,
) -> tuple[Any, ...]:
    """Of samples in their `Order`. `windows` has the samples whose times they have, or rising times of their own."""
    first, at = (windows.start, None) if isinstance(windows, range) else (0, windows)
    if not len(times) and at is not None and len(at):
        input, times, beside = _one_sample(input, axis), at[:1], {"where": np.zeros((1,) * input.ndim, bool)}
    window = Window(_core.FP_SPANS, len(times), len(windows), len(times), 1, 1, first, 0, _core.FP_SHRINK)
    regions = times.reshape([len(times) if own == axis else 1 for own in range(input.ndim)])
    series = None if ends is None else np.concatenate([[len(ends)], ends], dtype=np.int64)
    return pool_block(operation, input, {axis: window}, threads, out, regions=regions, at=at, series=series, **beside)


def _one_sample(empty: Any, axis: int) -> Any:
    """The engine needs one, though it may be missing."""
    filler = np.zeros_like(np.asarray(empty), shape=(*empty.shape[:axis], 1, *empty.shape[axis + 1 :]))
    return np.ma.MaskedArray(filler) if is_masked(empty) else filler


def without_repeats(array: Array | None) -> Array | None:
    """Undoes `np.broadcast_to`."""
    return None if array is None else array[tuple([slice(None if stride else 1) for stride in array.strides])]
