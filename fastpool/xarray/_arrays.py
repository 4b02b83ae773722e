"""Pools one variable's NumPy or Dask array, by xarray's rules for gaps and result types."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import fastpool

from .._check.arguments import (
    real_number,
)
from ._jobs import Job, Window


def _fewest_valid_taps(shape: tuple[int, ...], windows: dict[int, Window], taps: int, job: Job) -> int:
    """That a window without NaN is sure to have, of its `taps`."""
    if job.weights is not None or "nodata" in job.options:
        return 0
    if job.footprint is None:
        return math.prod(window.fewest_taps(shape[axis]) for axis, window in windows.items())
    return 0 if any(window.mode is None for window in windows.values()) else taps


def pool_array(data: Any, windows: dict[int, Window], weights: Any, job: Job) -> Any:
    """Pool a NumPy or Dask array along the axes of `windows`. The weights have all its axes."""
    box = math.prod(window.size for window in windows.values())
    taps = box if job.footprint is None else int(np.count_nonzero(job.footprint))
    needed = taps if job.min_count is None else job.min_count
    if job.method == "count":
        return _count(data, windows, weights, needed, job)

    options = dict(job.options)
    may_fall_short = needed > _fewest_valid_taps(data.shape, windows, taps, job)
    if data.dtype.kind not in "biu":
        nan_spoils_anyway = needed >= taps and not job.has_fill and weights is None
        if job.skips_nan and not nan_spoils_anyway:
            options |= {"nan_policy": "omit", "min_count": needed}
    elif (may_fall_short or job.floats) and not job.has_fill:
        if job.method == "sum":
            options.setdefault("dtype", np.float64)
        elif job.method in ("max", "min", "mode"):  # these keep their input's type, and must hold NaN
            data = data.astype(np.promote_types(data.dtype, np.float32))
    if may_fall_short or not needed:
        options["min_count"] = needed
    return _call_pool(data, windows, weights, options, job)


def _count(data: Any, windows: dict[int, Window], weights: Any, needed: int, job: Job) -> Any:
    """As in xarray, a count of `rolling` falls short like any other result, and one of `coarsen` never does."""
    options = job.options | {"nan_policy": "omit" if job.skips_nan else "propagate"}
    fill = options.pop("fill_value", math.nan)
    real_number(fill, "fill_value")
    counts = _call_pool(data, windows, weights, options, job)
    return np.where(counts >= needed, counts, fill) if job.floats else counts


def _call_pool(data: Any, windows: dict[int, Window], weights: Any, options: dict[str, Any], job: Job) -> Any:
    sizes, strides, padding, modes, _ = zip(*windows.values(), strict=True)
    if "constant" not in modes:  # that border is along a dimension that only other variables have
        options.pop("padding_value", None)
    if any(mode is not None for mode in modes):
        options["padding_mode"] = modes

    method: Any = job.method
    shape = [windows[axis].results(n) if axis in windows else n for axis, n in enumerate(data.shape)]
    if 0 in shape:  # fastpool refuses an axis without windows, so ask it only for the type
        one = (1,) * len(sizes)
        sample = fastpool.pool(
            np.zeros(one, data.dtype), method, one, weights=None if weights is None else 1, **options
        )
        return np.empty_like(data, sample.dtype, shape=tuple(shape))
    window: Any = {"stride": strides, "padding": padding, "footprint": job.footprint, "axes": tuple(windows)}
    return fastpool.pool(data, method, sizes, **window, weights=weights, **options)
