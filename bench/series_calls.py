"""The calls by time and by group that the search for cliffs draws, beside those of `cliffs.region_call`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastpool

SERIES = (
    *(f"rolling_pool.{kind}" for kind in ("uneven", "bursts", "shuffled", "at", "ids", "places", "weights")),
    *(f"segment_pool.{kind}" for kind in ("ranks", "ranks-by-offsets", "skewed", "listed", "weights")),
)
_WEIGHABLE = ("mean", "max", "std", "argmin", "last")
_RANKS = ("median", "mode")


def series_call(function: str, x: np.ndarray, size: int, choice: int, omits_nan: bool) -> Callable[..., Any]:
    """Along the axes of `x` from 2 on, with windows or groups of about that size. `choice` picks the statistic."""
    (name, _, kind), rng = function.partition("."), np.random.default_rng(2)
    x = x.reshape(*x.shape[:2], -1)
    length = x.shape[2]
    methods: Any = _RANKS if "ranks" in kind else _WEIGHABLE if kind == "weights" else _WEIGHABLE + _RANKS
    options: dict[str, Any] = {"axis": 2, "fill_value": 0, "nan_policy": "omit" if omits_nan else "propagate"}
    options |= {"weights": rng.random(length)} if kind == "weights" else {}
    if name == "rolling_pool":
        options |= _windows(rng, kind, length, size)
    else:
        options |= _groups(rng, kind, length, max(1, length // size))
    return partial(getattr(fastpool, name), x, methods[choice % len(methods)], **options)


def _windows(rng: np.random.Generator, kind: str, length: int, size: int) -> dict[str, Any]:
    times = np.cumsum(rng.integers(3, size=length))
    if kind == "bursts":
        return {"window": size, "by": times // size * size}
    if kind == "places":
        return {"window": size, "ids": rng.integers(20, size=length)}
    if kind == "ids":
        return {"window": 20 * size, "by": times, "ids": rng.integers(20, size=length) << 40}
    at = rng.integers(length, size=length // 7) if kind == "at" else None
    return {"window": size, "by": rng.permutation(times) if kind == "shuffled" else times, "at": at}


def _groups(rng: np.random.Generator, kind: str, length: int, count: int) -> dict[str, Any]:
    ids = rng.integers(count, size=length)
    if kind == "ranks-by-offsets":
        return {"offsets": np.append(0, np.bincount(ids).cumsum())}
    if kind == "listed":
        return {"ids": ids << 32, "groups": np.arange(0, count, 2) << 32}
    return {"ids": np.where(rng.random(length) < 0.9, 0, ids) if kind == "skewed" else ids, "num_segments": count}
