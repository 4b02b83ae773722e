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
from .._check.outputs import Mean, Missing, Output
from ._call import call_given
from ._operation import Operation
from .masks import pool_block


def can_carry(level: Output, data: np.dtype[Any], whole: Windows) -> bool:
    """Ranks can't be merged, an extreme that falls short isn't kept, and sums must fit their type."""
    if level.statistic in ("sum", "mean"):
        return data.kind not in "iu" or _taps(whole) << 8 * data.itemsize < 2**63
    return level.statistic in ("max", "min") and level.shortfall.min_count == 1


def carried_levels(
    operation: Operation, input: Any, where: Any, steps: list[Windows], wholes: list[Windows], threads: int | None
) -> list[Any]:
    """`steps` are each level's windows over the level before, and `wholes` those over the input.

    Raises FloatingPointError if a level's sums overflow their type. The levels must then be taken from the input.
    """
    (level,) = operation.outputs
    data = input.dtype
    masked = is_masked(input)
    needs_counts = masked or where is not None or operation.missing.skips_values or level.shortfall.min_count > 1
    validity = {"where": where}
    levels: list[Any] = []
    for step, whole in zip(steps, wholes, strict=True):
        is_last = len(levels) + 1 == len(steps)
        outputs = [level] if is_last else [level, *_carried(level, data, _taps(whole), needs_counts)]
        if levels and level.statistic == "mean" and not needs_counts:
            results = _means(outputs, input, step, whole, threads)
        else:
            missing = Missing() if levels else operation.missing
            results = pool_block(operation.with_outputs(outputs, missing=missing), input, step, threads, **validity)
        levels.append(results[0])
        if masked:
            results[0].fill_value = _fill_of(levels[0])
        if is_last:
            break
        carried = np.asarray(results[1] if level.statistic in ("sum", "mean") else results[0])
        input = np.ma.MaskedArray(carried) if masked else carried
        validity = {"counts": results[-1] if needs_counts else None}
    return levels


def _carried(level: Output, data: np.dtype[Any], taps: int, needs_counts: bool) -> Iterator[Output]:
    """What the next level needs beside this one: its sums before any division or fill, and its counts."""
    if level.statistic in ("sum", "mean"):
        yield Output("subtotal", _total_dtype(data, level.dtype, taps))
    if needs_counts:
        yield Output("count", np.dtype(np.int32 if taps < 2**31 else np.int64))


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


def _means(outputs: list[Output], totals: Array, step: Windows, whole: Windows, threads: int | None) -> tuple[Any, ...]:
    """From the sums of a level without missing taps, a part of one divisor at a time."""
    level, *carried = outputs
    shape = [step[axis].count if axis in step else length for axis, length in enumerate(totals.shape)]
    results = [np.empty_like(totals, output.dtype, shape=shape) for output in outputs]
    sources = [slice(None)] * totals.ndim
    targets = [slice(None)] * totals.ndim
    for part in itertools.product(*[_stretches(step[axis], whole[axis]) for axis in step]):
        windows = {}
        divisor = 1
        for axis, stretch in zip(step, part, strict=True):
            sources[axis], targets[axis], windows[axis], taps = stretch
            divisor *= taps
        mean = level._replace(parameters=Mean(_core.FP_BY_CONSTANT, divisor))
        out = tuple([result[tuple(targets)] for result in results])
        call_given(Operation([mean, *carried]), {"data": totals[tuple(sources)]}, windows, out, threads)
    return tuple(results)
