"""The right result of a case, in float64 NumPy, and the check of a library's result against it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench.case import LRN_ALPHA, Case

_TOLERANCE = {"float64": 1e-10, "float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}


def _taps(case: Case, same: bool = False) -> Iterator[tuple[int, np.ndarray]]:
    """Each pooled axis, last first, with its table [tap, window] of positions; -1 where a tap isn't real."""
    for axis in range(-1, -case.rank - 1, -1):
        length, count = case.shape[axis], case.pooled_shape[axis]
        window = np.arange(count)
        if case.adaptive:
            start, stop = window * length // count, -(-(window + 1) * length // count)
            table = start + np.arange((stop - start).max())[:, None]
            yield axis, np.where(table < stop, table, -1)
        else:
            k, s, d = case.kernel[axis], case.stride[axis], case.dilation[axis]
            before = max(0, (count - 1) * s + k - length) // 2 if same else case.padding[axis]
            table = window * s - before + d * np.arange(k)[:, None]
            yield axis, np.where((table >= 0) & (table < length), table, -1)


def _extended(x: np.ndarray, axis: int, fill: float) -> np.ndarray:
    """`x` with one more cell along `axis`, which position -1 finds."""
    return np.concatenate([x, np.full_like(x.take([0], axis), fill)], axis)


def _reduce(case: Case, x: np.ndarray, ufunc: np.ufunc, identity: float, same: bool = False) -> np.ndarray:
    for axis, table in _taps(case, same):
        source = _extended(x, axis, identity)
        x = source.take(table[0], axis)
        for tap in table[1:]:
            ufunc(x, source.take(tap, axis), out=x)
    return x


def _spread(case: Case, grad: np.ndarray) -> np.ndarray:
    """The adjoint of the window sum."""
    for axis, table in _taps(case):
        source = np.moveaxis(grad, axis, 0)
        total = np.zeros((case.shape[axis] + 1, *source.shape[1:]))
        for tap in table:
            np.add.at(total, tap, source)
        grad = np.moveaxis(total[:-1], 0, axis)
    return grad


def _argmax(case: Case, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    index = np.broadcast_to(np.arange(math.prod(case.spatial)).reshape(case.spatial), x.shape)
    for axis, table in _taps(case):
        values, offsets = _extended(x, axis, -np.inf), _extended(index, axis, -1)
        x, index = values.take(table[0], axis), offsets.take(table[0], axis)
        for tap in table[1:]:
            value = values.take(tap, axis)
            wins = (value > x) | np.isnan(value)
            x, index = np.where(wins, value, x), np.where(wins, offsets.take(tap, axis), index)
    return x, index


def _windows(case: Case, x: np.ndarray) -> np.ndarray:
    """Every tap of every window, as [tap, *pooled_shape]; NaN where a tap isn't real."""
    x = x[None]
    for axis, table in _taps(case):
        source = _extended(x, axis, np.nan)
        x = np.concatenate([source.take(tap, axis) for tap in table])
    return x


def _compute(case: Case, same: bool) -> list[np.ndarray]:
    op, x = case.op, case.input().astype(np.float64, order="C")

    def total(values: np.ndarray) -> np.ndarray:
        return _reduce(case, values, np.add, 0, same)

    if op in ("max", "adaptive_max"):
        return [_reduce(case, x, np.maximum, -np.inf, same)]
    if op == "argmax":
        return list(_argmax(case, x))
    if case.forward_op in ("avg", "adaptive_avg", "mean"):
        divisor = math.prod(case.kernel) if case.forward_op == "avg" and not same else total(np.ones(case.spatial))
        return [total(x) / divisor if op == case.forward_op else _spread(case, case.grad_output() / np.array(divisor))]
    if op == "nanmean":
        with np.errstate(invalid="ignore"):
            return [total(np.nan_to_num(x)) / total(1.0 - np.isnan(x))]
    if case.forward_op == "lp2":
        norm = np.sqrt(total(x * x))
        return [norm if op == "lp2" else x * _spread(case, case.grad_output() / np.where(norm == 0, np.inf, norm))]
    if op == "response_norm":
        k = case.kernel[0]
        sums = [(x[:, max(0, c - k // 2) : c + (k + 1) // 2] ** 2).sum(1) for c in range(x.shape[1])]
        return [x / (1 + LRN_ALPHA / k * np.stack(sums, 1)) ** 0.75]
    if op == "std":
        deviation = np.nanstd if any(case.padding) else np.std
        return [np.where(np.isnan(total(x)), np.nan, deviation(_windows(case, x), axis=0))]
    if op == "median":
        median = np.nanmedian if any(case.padding) else np.median
        return [np.where(np.isnan(total(x)), np.nan, median(_windows(case, x), axis=0))]
    if op == "mode":
        taps = np.sort(_windows(case, x), axis=0)
        votes = np.stack([(taps == tap).sum(0, np.int32) for tap in taps])
        return [np.take_along_axis(taps, votes.argmax(0)[None], 0)[0]]

    # What is left sends values to the places of the maxima.
    maxima, index = _argmax(case, x)
    planes = np.arange(0, x.size, math.prod(case.spatial)).reshape(case.shape[:2] + (1,) * case.rank)
    places, result = (planes + index).ravel(), np.zeros(x.size)
    if op == "unpool":
        result[places] = maxima.ravel()
    else:
        np.add.at(result, places, case.grad_output().astype(np.float64).ravel())
    return [result.reshape(case.shape)]


def expected(case: Case, same: bool = False, cache: Path | None = None) -> list[np.ndarray]:
    """The values, then any indices. `same` selects TensorFlow's padding; processes can share a `cache` folder."""
    if cache is None:
        return _compute(case, same)
    path = cache / f"{case} {same}.npz"
    if not path.exists():
        np.savez(path, *_compute(case, same))
    with np.load(path) as saved:
        return list(saved.values())


def is_right(case: Case, result: Any, *, strict: bool, same: bool = False, cache: Path | None = None) -> bool:
    """Whether `result` is right. Unless `strict`, indices, dtype, integer rounding and ties are the library's own."""
    values, *indices = result if isinstance(result, tuple) else (result,)
    wanted, *wanted_indices = expected(case, same, cache)
    if values.shape != wanted.shape:
        return False
    if strict and not (values.dtype == case.numpy_dtype and np.array_equal(indices, wanted_indices)):
        return False
    values = values.astype(np.float64)
    if case.op == "mode" and not strict:
        taps = _windows(case, case.input().astype(np.float64))
        return np.array_equal((taps == values).sum(0), (taps == wanted).sum(0))
    if case.op in ("max", "argmax", "adaptive_max", "unpool", "mode"):
        return np.array_equal(values, wanted, equal_nan=True)
    if not case.is_float:
        return np.array_equal(values, np.rint(wanted)) if strict else bool(np.abs(values - wanted).max() <= 1)
    return np.allclose(values, wanted, _TOLERANCE[case.dtype], _TOLERANCE[case.dtype], equal_nan=True)
