"""The levels of a pyramid in memory, each made from what the level before has carried on: its extremes, or its sums."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from .._check.arguments import Window, Windows
from .._check.arrays import Array, is_masked
from .._check.reductions import Reduction
from .masks import count_taps, pool_block


def can_carry(r: Reduction, data: np.dtype[Any], whole: Windows) -> bool:
    """Ranks can't be merged, an extreme that falls short isn't kept, and sums must fit their type."""
    if r.family == _core.FP_SUM:
        return data.kind not in "iu" or _taps(whole) << 8 * data.itemsize < 2**63
    return r.family in (_core.FP_MAX, _core.FP_MIN) and r.fewest == 1


def carried_levels(
    r: Reduction, input: Any, where: Any, steps: list[Windows], wholes: list[Windows], threads: int | None
) -> list[Any]:
    """`steps` are each level's windows over the level before, and `wholes` those over the input."""
    data, masked, sums = input.dtype, is_masked(input), r.family == _core.FP_SUM
    misses = masked or where is not None or r.min_count > 0
    levels: list[Any] = []
    for step, whole in zip(steps, wholes, strict=True):
        carries = len(levels) + 1 < len(steps)
        r = r._replace(total_dtype=_total_dtype(data, r.dtype, _taps(whole)) if sums and carries else None)
        if levels and not misses and r.divide != _core.FP_BY_CONSTANT:
            result = _means(r, input, step, whole, threads)
        else:
            result = pool_block(r, input, where, step, threads)
        level, carried = (result, result) if r.total_dtype is None else result
        levels.append(level)
        if masked:
            level.fill_value = _fill_of(levels[0])
        if misses and carries:
            where = count_taps(r, input, where, step, threads, np.int32 if _taps(whole) < 2**31 else np.int64)
        input = np.ma.MaskedArray(np.asarray(carried)) if masked else carried
        r = r._replace(omit_nan=False, has_nodata=False, tallied=misses)
    return levels


def _fill_of(level: Any) -> Any:
    """NumPy's default one may not fit the dtype."""
    return level.fill_value if np.asarray(level.fill_value).dtype.type == level.dtype.type else None


def _taps(windows: Windows) -> int:
    return math.prod([window.kernel for window in windows.values()])


def _total_dtype(data: np.dtype[Any], result: np.dtype[Any], taps: int) -> np.dtype[Any]:
    if data.kind not in "biu":
        return np.dtype(np.float64 if 8 in (data.itemsize, result.itemsize) else np.float32)
    bits = (taps << 8 * data.itemsize).bit_length()
    return np.dtype(np.int16 if bits < 16 else np.int32 if bits < 32 else np.int64)


def _stretches(step: Window, whole: Window) -> Iterator[tuple[slice, slice, Window, int]]:
    """The full windows, and a last one that isn't: their sums, their results, their own windows, and their taps."""
    full, rest = divmod(whole.length, whole.kernel)
    for first, count, taps in (0, full, whole.kernel), (full, int(rest > 0), rest):
        if count:
            start, stop = first * step.kernel, min((first + count) * step.kernel, step.length)
            yield slice(start, stop), slice(first, first + count), step._replace(length=stop - start, count=count), taps


def _means(r: Reduction, totals: Array, step: Windows, whole: Windows, threads: int | None) -> Any:
    """From the sums of a level without missing taps, a part of one divisor at a time."""
    shape = [step[axis].count if axis in step else length for axis, length in enumerate(totals.shape)]
    results = [np.empty_like(totals, dtype, shape=shape) for dtype in r.dtypes]
    sources, targets = [slice(None)] * totals.ndim, [slice(None)] * totals.ndim
    for part in itertools.product(*[_stretches(step[axis], whole[axis]) for axis in step]):
        windows, divisor = {}, 1
        for axis, stretch in zip(step, part, strict=True):
            sources[axis], targets[axis], windows[axis], taps = stretch
            divisor *= taps
        out = [result[tuple(targets)] for result in results]
        mean = r._replace(divide=_core.FP_BY_CONSTANT, divisor=divisor)
        pool_block(mean, totals[tuple(sources)], None, windows, threads, out if len(out) > 1 else out[0])
    return results if len(results) > 1 else results[0]
