"""Pyramids: an array at several lower resolutions."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _core
from .._check._windows import any_axes_windows
from .._check.arguments import (
    Flag,
    Integer,
    KernelSize,
    NanPolicy,
    PerAxis,
    PyramidMethod,
    Real,
    Rounding,
    Shape,
    Window,
    Windows,
    choice,
    entry_count,
    flag,
    shown,
)
from .._check.arrays import Array, as_pooled, checked_where, is_dask, native, stand_in_for
from .._check.labels import refuse_mixed_columns, where_for
from .._check.missing import checked_missing, with_shortfall
from .._check.outputs import Missing, Output
from .._check.statistics import as_dtype, output_of
from .._run._described import described
from .._run._operation import Operation
from .._run.levels import can_carry, carried_levels
from .._threads import optional_threads
from .operations import pool_any
from .public import public


def _level(method: str, input: Array, dtype: Any, rounding: Any) -> Output:
    """By default a level has the input's dtype, but for sums and the means of bool."""
    own = native(input.dtype)
    if own.kind != "b":
        return output_of(method, input, own if dtype is None and method != "sum" else dtype, rounding)
    if method == "median" and (dtype is None or as_dtype(dtype, "dtype") == own):
        return output_of(method, input, None, rounding)._replace(dtype=own)
    return output_of(method, input, dtype, rounding)


def _describe(
    input: Array, method: Any, dtype: Any, rounding: Any, nan_policy: Any, nodata: Any, min_count: Any, fill_value: Any
) -> Operation:
    level = _level(choice(method, "method", get_args(PyramidMethod)), input, dtype, rounding)
    missing = checked_missing(input.dtype, nan_policy, nodata)
    return Operation(with_shortfall([level], min_count, fill_value, nodata), missing=missing, takes_masks=True)


def _abutting(length: int, factor: int) -> Window:
    kernel = min(factor, length)
    return Window(_core.FP_REGULAR, length, -(-length // kernel), kernel, kernel, 1, 0, 0, 0)


def _windows(shape: Shape, factors: Any, axes: Any) -> Iterator[tuple[Windows, Windows]]:
    """Of each level: over the level before, and over the input."""
    products: dict[int, int] = {}
    before = shape
    if axes is not None and not len(factors):  # then no level checks them
        any_axes_windows(shape, axes, 1, None, 0, 1, True, None)
    for level, entry in enumerate(factors):
        try:
            own = any_axes_windows(before, axes, entry, None, 0, 1, True, None)
        except (TypeError, ValueError) as error:
            raise type(error)(f"factors[{level}] is the kernel_size of a level: {error}") from None
        products |= {axis: products.get(axis, 1) * window.kernel for axis, window in own.items()}
        step = {axis: _abutting(before[axis], own[axis].kernel if axis in own else 1) for axis in products}
        yield step, {axis: _abutting(shape[axis], product) for axis, product in products.items()}
        before = tuple([step[axis].count if axis in step else length for axis, length in enumerate(before)])


def _cascaded_levels(
    operation: Operation, input: Any, where: Any, steps: list[Windows], threads: int | None
) -> list[Any]:
    """Each level is pooled from the one before. A window that fell short is missing there, and no value is."""
    (level,) = operation.outputs
    fewest = level.shortfall.min_count
    # A masked level carries its own mask.
    carries_where = fewest > 1 or fewest == 1 and (where is not None or operation.missing.skips_values)
    levels: list[Any] = []
    for step in steps:
        missing = Missing() if levels else operation.missing
        if carries_where and len(levels) + 1 < len(steps):
            taps = math.prod([window.kernel for window in step.values()])
            count = Output("count", np.dtype(np.int32 if taps < 2**31 else np.int64))
            counting = operation.with_outputs([level, count], missing=missing)
            input, counts = pool_any(counting, input, step, threads, None, where=where)
            where = counts >= fewest
        else:
            input = pool_any(operation.with_outputs([level], missing=missing), input, step, threads, None, where=where)
            where = None
        levels.append(input)
    return levels


def _levels(
    operation: Operation, input: Any, where: Any, steps: list[Windows], wholes: list[Windows], threads: int | None
) -> list[Any]:
    """Each level is that of the input itself."""
    is_in_memory = not (is_dask(input) or is_dask(where))
    if wholes and is_in_memory and can_carry(operation.outputs[0], input.dtype, wholes[-1]):
        with contextlib.suppress(FloatingPointError):  # a level's sums don't fit their type
            return carried_levels(operation, input, where, steps, wholes, threads)
    return [pool_any(operation, input, whole, threads, None, where=where) for whole in wholes]


@public(
    input=("array_like or dask array", "Of any shape. A masked array gives masked levels, and a Dask one lazy ones."),
    factors=("sequence", "For each level a `kernel_size` of `mean_pool`, relative to the level before."),
    method=("{{'mean', 'max', 'min', 'sum', 'median', 'mode'}}", "What is taken of each window."),
    axes=("int or sequence of int, optional", "The axes to pool, as in `mean_pool`."),
    cascade=("bool", "Pool each level from the valid results of the level before, and not from the input."),
    dtype=("dtype, optional", "The levels' type: one that the method's own function takes."),
)
def pyramid(
    input: ArrayLike,
    factors: Sequence[KernelSize] | Array,
    method: PyramidMethod = "mean",
    *,
    axes: PerAxis | None = None,
    cascade: Flag = False,
    dtype: DTypeLike | None = None,
    rounding: Rounding = "half_even",
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer = 1,
    where: ArrayLike | None = None,
    fill_value: Real | None = None,
    threads: Integer | None = None,
) -> list[Any]:
    """Pool an array by growing factors. Each level is that of the input itself, so rounding never piles up.

    {parameters}

    Returns
    -------
    list of ndarray
        A level for each factor, with its ragged edges. By default they have the input's dtype, but for sums and the
        means of bool.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> [level.tolist() for level in fastpool.pyramid(np.uint8([0, 1, 0, 3, 9]), [2, 2])]
    [[0, 2, 9], [1, 9]]
    """
    if entry_count(factors) < 0:
        raise TypeError(
            f"factors must be a sequence with an entry for each level, such as [2, 2, 2], got {shown(factors)}"
        )
    for factor in factors:
        refuse_mixed_columns(input, axes, factor)
    level, threads = as_pooled(input), optional_threads(threads)
    plain, options = stand_in_for(level), (method, dtype, rounding, nan_policy, nodata, min_count, fill_value)
    operation = described(_describe, (plain,), *options)
    cascade = flag(cascade, "cascade")
    where = None if where is None else checked_where(where_for(input, where), plain.shape)
    windows = list(_windows(plain.shape, factors, axes))
    steps, wholes = [step for step, _ in windows], [whole for _, whole in windows]
    try:
        if cascade:
            return _cascaded_levels(operation, level, where, steps, threads)
        return _levels(operation, level, where, steps, wholes, threads)
    except MemoryError as error:
        raise MemoryError(f"factors {shown(factors)} ask for a level that doesn't fit in memory: {error}") from None
