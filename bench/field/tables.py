"""What analysts take of tables: windows by time, and statistics by group."""

from __future__ import annotations

import datetime
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import fastpool
from bench.case import Ints
from bench.field.data import gaussian
from bench.libraries.job import Job


def by_time(library: str, statistic: Any, length: int, seconds: int, series: int = 0) -> Job:
    """Of readings that come about once a second, at distinct times. Several `series` are interleaved."""
    rng, x = np.random.default_rng(1), gaussian((length,), "float64")
    times = np.cumsum(1 + rng.exponential(1e6, length).astype(np.int64)).view("datetime64[us]")
    ids = rng.integers(series, size=length) if series else None
    window = datetime.timedelta(seconds=seconds)
    if library == "fastpool":
        return Job(partial(fastpool.rolling_pool, x, statistic, window, by=times, ids=ids))
    package, options = import_module(library), {"ddof": 0} if statistic == "std" else {}
    if library == "pandas":
        column = package.Series(x, times)
        return Job(lambda: getattr(column.rolling(window), statistic)(**options))
    frame = package.DataFrame({"x": x, "time": times, "id": ids})
    rolled = getattr(package.col("x"), f"rolling_{statistic}_by")("time", window, **options)
    return Job(partial(frame.select, rolled.over("id") if series else rolled), lambda result: result["x"])


def by_group(library: str, statistic: Any, shape: Ints, groups: int, side: int = 0) -> Job:
    """Of a column with shuffled ids; or given a `side`, of an image with square zones. No group is empty."""
    x = gaussian(shape, "float32" if side else "float64")
    cells = tuple(length // (side or 1) for length in shape)
    ids = np.random.default_rng(1).permutation(np.arange(np.prod(cells)) % groups).reshape(cells)
    ids = np.kron(ids, np.ones((side, side), ids.dtype)) if side else ids
    if library == "fastpool":
        return Job(partial(fastpool.segment_pool, x, statistic, ids=ids, num_segments=groups))
    if library == "numpy":
        return Job(partial(np.bincount, ids, x, groups))
    if library == "scipy":
        return Job(partial(getattr(import_module("scipy.ndimage"), statistic), x, ids, np.arange(groups)))
    package, options = import_module(library), {"ddof": 0} if statistic == "std" else {}
    if library == "numbagg":
        return Job(partial(getattr(package, f"group_nan{statistic}"), x, ids, num_labels=groups, **options))
    frame = package.DataFrame({"x": x.ravel(), "id": ids.ravel()})
    if library == "pandas":
        return Job(lambda: getattr(frame.groupby("id")["x"], statistic)(**options))
    reduced = getattr(package.col("x"), statistic)(**options)
    return Job(lambda: frame.group_by("id").agg(reduced), lambda result: result.sort("id")["x"])
