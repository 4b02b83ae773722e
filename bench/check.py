"""The check of a library's result against the tests' reference, which is given the case's data as float64."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from bench.case import Case
from bench.libraries.own import bound_call
from tests import reference
from tests.reference.windows import Windows

_TOLERANCE = {"float64": 1e-10, "float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}
_TAPS_AT_ONCE = 1_000_000  # the reference lays out every tap of every window, in about 50 bytes each


def _axis_by_axis(case: Case, pool: Any, x: np.ndarray, same: bool) -> np.ndarray:
    """A separable reduction, a few lines at a time, so that large windows fit in memory."""
    windows = zip(case.kernel, case.stride, case.padding, case.dilation, strict=True)
    for axis, (kernel, stride, padding, dilation) in enumerate(windows, -case.rank):
        moved = np.moveaxis(x, axis, -1)
        lines = moved.reshape(-1, moved.shape[-1])
        step = max(1, _TAPS_AT_ONCE // (case.pooled_shape[axis] * kernel))
        window = kernel, stride, "same" if same else padding, dilation
        pooled = [pool(lines[first : first + step], *window, axes=1) for first in range(0, len(lines), step)]
        x = np.moveaxis(np.concatenate(pooled).reshape(*moved.shape[:-1], -1), -1, axis)
    return x


def _compute(case: Case, same: bool) -> list[np.ndarray]:
    x = case.input().astype(np.float64)
    if case.op == "max":
        return [_axis_by_axis(case, reference.max_pool, x, same)]
    if case.op in ("avg", "mean"):
        sums = _axis_by_axis(case, reference.sum_pool, x, same)
        if case.op == "avg" and not same:  # which counts the padding
            return [sums / math.prod(case.kernel)]
        return [sums / _axis_by_axis(case, reference.sum_pool, np.ones(case.spatial), same)]
    result = bound_call(reference, case, x, lambda: case.grad_output().astype(np.float64))()
    return list(result) if isinstance(result, tuple) else [result]


def expected(case: Case, same: bool = False, cache: Path | None = None) -> list[np.ndarray]:
    """The values, then any indices. `same` selects TensorFlow's padding; processes can share a `cache` folder."""
    if cache is None:
        return _compute(case, same)
    path = cache / f"{case} {same}.npz"
    if not path.exists():
        np.savez(path, *_compute(case, same))
    with np.load(path) as saved:
        return list(saved.values())


def _are_equally_common(case: Case, values: np.ndarray, modes: np.ndarray) -> bool:
    """Whether each value occurs in its window as often as the window's mode does."""
    windows = Windows.sliding(
        case.shape, range(case.rank), case.kernel, case.stride, case.padding, case.dilation, False
    )
    taps = np.where(windows.real, windows.gather(case.input().astype(np.float64)), np.nan)
    votes = [(taps == windows.flatten(chosen)[..., None]).sum(-1) for chosen in (values, modes)]
    return np.array_equal(*votes)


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
        return _are_equally_common(case, values, wanted)
    if case.op in ("max", "argmax", "adaptive_max", "unpool", "mode"):
        return np.array_equal(values, wanted, equal_nan=True)
    if not case.is_float:
        return np.array_equal(values, np.rint(wanted)) if strict else bool(np.abs(values - wanted).max() <= 1)
    return np.allclose(values, wanted, _TOLERANCE[case.dtype], _TOLERANCE[case.dtype], equal_nan=True)
